"""How well the spectra cover each galaxy's photometry."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tomobin.binning.estimates import Column, Estimates, Subset
from tomobin.catalogs.record import Catalog
from tomobin.photoz.features import network_features
from tomobin.photoz.network import Ensemble
from tomobin.photoz.training import Examples, Recipe, fit_ensemble

COVERAGE = Column("coverage")
MOST_ROWS = 100_000


@dataclass(frozen=True)
class Coverage:
    """The density of spectra over that of the survey, each normalised, at a galaxy's photometry."""

    classifier: Ensemble

    def estimate(self, galaxies: Estimates) -> NDArray[np.float32]:
        chance = self.classifier.predict(network_features(galaxies.catalog))[:, 0]
        chance = np.clip(chance, 1e-6, 1 - 1e-6)
        return chance / (1 - chance)


def fit_coverage(
    spectra: Catalog, survey: Subset, *, rng: np.random.Generator
) -> tuple[Coverage, float]:
    rows = rng.choice(survey.rows, min(len(survey), MOST_ROWS), replace=False)
    parts = spectra.take(rng.permutation(len(spectra))[:MOST_ROWS]), survey.whole.catalog.take(rows)
    features = np.vstack([network_features(part) for part in parts])
    targets = np.concatenate([np.full(len(p), k, np.float32) for p, k in zip(parts, (1, 0))])
    weights = np.concatenate([np.full(len(p), 1 / len(p)) for p in parts])
    recipe = Recipe(hidden=(32, 32), members=2, max_steps=1500, batch=512, activation="relu")
    examples = Examples(features, targets[:, None], weights)
    return Coverage(fit_ensemble(examples, None, output="sigmoid", recipe=recipe, rng=rng)), 0.05


def spectra_weights(spectra: Estimates) -> NDArray[np.float64]:
    return 1 / np.maximum(spectra[COVERAGE].astype(np.float64), 0.02)
