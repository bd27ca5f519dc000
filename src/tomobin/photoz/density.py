"""A network that gives each galaxy's redshift PDF."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tomobin.catalogs.record import Catalog
from tomobin.photoz.features import network_features
from tomobin.photoz.network import Ensemble
from tomobin.photoz.training import Examples, Recipe, fit_ensemble


@dataclass(frozen=True)
class RedshiftDensity:
    network: Ensemble
    cells: NDArray[np.float64]

    def peak(self, catalog: Catalog) -> NDArray[np.float32]:
        centres = (self.cells[1:] + self.cells[:-1]) / 2

        def summarise(outputs: NDArray[np.float32]) -> NDArray[np.float32]:
            pdf = outputs.mean(axis=0)
            near = np.exp(-0.5 * (np.subtract.outer(centres, centres) / 0.025) ** 2)
            mass = pdf @ near
            best = mass.argmax(axis=1)
            local = pdf * near[best]
            z = np.expm1(local @ centres / local.sum(axis=1))
            return np.column_stack([z, mass.max(axis=1)]).astype(np.float32)

        return self.network.map_blocks(network_features(catalog), summarise)

    def cdf(self, catalog: Catalog, z: NDArray[np.float64]) -> NDArray[np.float64]:
        pdf = self.network.predict(network_features(catalog))
        share = np.clip((np.log1p(z)[:, None] - self.cells[:-1]) / np.diff(self.cells), 0, 1)
        return (pdf * share).sum(axis=1)


def fit_density(
    spectra: Catalog, z: NDArray[np.float64], *, rng: np.random.Generator
) -> RedshiftDensity:
    cells = np.linspace(0, np.log1p(z.max()) + 0.02, 97)
    centres = (cells[1:] + cells[:-1]) / 2
    targets = np.exp(-0.5 * (np.subtract.outer(np.log1p(z), centres) / cells[1]) ** 2)
    targets = (targets / targets.sum(axis=1, keepdims=True)).astype(np.float32)
    recipe = Recipe(hidden=(64, 64, 64), members=2, max_steps=3000, batch=256, activation="relu")
    examples = Examples(network_features(spectra), targets)
    network = fit_ensemble(examples, None, output="softmax", recipe=recipe, rng=rng)
    return RedshiftDensity(network, cells)
