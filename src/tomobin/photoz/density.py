"""Networks that give each galaxy's redshift PDF, built to reach beyond the spectra."""

from dataclasses import dataclass, replace

import numba
import numpy as np
from numpy.typing import NDArray

from tomobin.photoz.coverage import density_ratio, fit_density_ratio
from tomobin.photoz.network import Ensemble
from tomobin.photoz.training import Examples, Recipe, fit_ensembles

Floats = NDArray[np.float32]

CELLS = 96
PEAK_WIDTH = 0.035
"""In ln(1 + z): the Gaussian window whose probability measures how sharp a PDF's peak is."""
HALF_COVERED = 0.1
"""The density of spectra at a galaxy's colours, relative to the survey's, that halves its score."""
COLOUR_RECIPE = Recipe(hidden=(48, 48), members=1, max_steps=2500, batch=512, activation="relu")


@numba.njit(cache=True, nogil=True)
def _peaks(pdfs: Floats, window: Floats) -> Floats:
    """(rows, 2): the place, in cells, and the height of the top of each windowed mean PDF."""
    members, rows, cells = pdfs.shape
    reach = len(window) // 2
    peaks = np.empty((rows, 2), np.float32)
    padded, mass = np.zeros(cells + 2 * reach, np.float32), np.empty(cells, np.float32)
    mean = padded[reach : reach + cells]
    for row in range(rows):
        for cell in range(cells):
            mean[cell], mass[cell] = 0, 0
        for member in range(members):
            pdf = pdfs[member, row]
            for cell in range(cells):
                mean[cell] += pdf[cell]
        for tap in range(len(window)):
            shifted, weight = padded[tap : tap + cells], window[tap]
            for cell in range(cells):
                mass[cell] += weight * shifted[cell]
        top, height = 0, mass[0]
        for cell in range(cells):
            if mass[cell] > height:
                top, height = cell, mass[cell]
        # The vertex of the parabola through the three highest cells.
        left, right = mass[max(top - 1, 0)], mass[min(top + 1, cells - 1)]
        peaks[row, 0] = top + 0.5 + 0.5 * (right - left) / max(2 * height - left - right, 1e-12)
        peaks[row, 1] = height / members
    return peaks


@dataclass(frozen=True)
class RedshiftDensity:
    """PDFs on equal cells of ln(1 + z) from 0. Features are the i magnitude, then colours."""

    networks: Ensemble
    cell_width: float
    colour_coverage: Ensemble

    def _peaks(self, pdfs: Floats) -> Floats:
        """(rows, 2): the redshift of each mean PDF's peak, and the probability near it."""
        reach = min(int(2.5 * PEAK_WIDTH / self.cell_width) + 1, CELLS)
        offsets = np.arange(-reach, reach + 1) * self.cell_width
        peaks = _peaks(pdfs, np.exp(-0.5 * (offsets / PEAK_WIDTH) ** 2).astype(np.float32))
        peaks[:, 0] = np.expm1(peaks[:, 0].astype(np.float64) * self.cell_width)
        return peaks

    def peak(self, features: Floats) -> Floats:
        """(rows, 2): the redshift of each PDF's peak, and a score for how far to trust it.

        The score is the probability near the peak, lowered where no spectra share the galaxy's
        colours: there the networks extrapolate, and their confidence means little.
        """
        peaks = self.networks.map_blocks(features, self._peaks)
        covered = density_ratio(self.colour_coverage, features[:, 1:])
        peaks[:, 1] *= covered / (covered + HALF_COVERED)
        return peaks

    def peak_and_variance(self, features: Floats) -> Floats:
        """(rows, 2): each PDF's peak, and its mean of ((z - peak) / (1 + peak))^2."""
        centres = np.expm1((np.arange(CELLS) + 0.5) * self.cell_width).astype(np.float32)

        def summarise(pdfs: Floats) -> Floats:
            z_peak = self._peaks(pdfs)[:, :1]
            squares = np.square(centres - z_peak) * pdfs.mean(axis=0)
            return np.hstack([z_peak, squares.sum(axis=1, keepdims=True) / (1 + z_peak) ** 2])

        return self.networks.map_blocks(features, summarise)

    def cdf(self, features: Floats, z: NDArray[np.float64]) -> NDArray[np.float64]:
        """Each PDF's mass below that row's `z`."""
        pdf = self.networks.predict(features)
        below = np.log1p(z)[:, None] / self.cell_width - np.arange(pdf.shape[1])
        return (pdf * below.clip(0, 1)).sum(axis=1)


def _joined(full: Ensemble, colours_only: Ensemble) -> Ensemble:
    """One ensemble of both, in which the second's members give the magnitude no weight."""
    first = np.pad(colours_only.weights[0], ((0, 0), (1, 0), (0, 0)))
    layers = zip(full.weights, (first, *colours_only.weights[1:]), strict=True)
    biases = zip(full.biases, colours_only.biases, strict=True)
    return replace(
        full, weights=tuple(map(np.concatenate, layers)), biases=tuple(map(np.concatenate, biases))
    )


def fit_density(
    features: Floats,
    z_true: NDArray[np.float64],
    weights: NDArray[np.float64],
    survey_features: Floats,
    *,
    rng: np.random.Generator,
) -> RedshiftDensity:
    """Fit to weighted spectra. `survey_features` is a sample of the photometry to be binned.

    One network sees the magnitude, which is a strong prior where there are spectra. The other
    sees colours alone, which carry over to galaxies fainter than any spectrum.
    """
    log_z = np.log1p(np.minimum(z_true, np.quantile(z_true, 0.9999)))
    cell_width = float(log_z.max() + 0.02) / CELLS
    # Each redshift is spread over about a cell, which teaches the network the cells' order.
    offsets = np.subtract.outer(log_z / cell_width, np.arange(CELLS) + 0.5, dtype=np.float32)
    targets = np.exp(-0.5 * np.minimum(offsets**2, 50))
    targets /= targets.sum(axis=1, keepdims=True)
    recipe = Recipe(
        hidden=(64, 64, 64),
        members=1,
        batch=256,
        max_steps=int(np.clip(len(z_true) // 2, 2000, 30_000)),
        weight_decay=0.03,
    )
    tasks = [(Examples(x, targets, weights), None) for x in (features, features[:, 1:])]
    networks = _joined(*fit_ensembles(tasks, output="softmax", recipe=recipe, rng=rng))
    coverage = fit_density_ratio(
        features[:, 1:], survey_features[:, 1:], recipe=COLOUR_RECIPE, rng=rng
    )
    return RedshiftDensity(networks, cell_width, coverage)
