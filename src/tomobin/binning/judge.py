"""The link between galaxies and theory: labels to n(z) to a score."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tomobin.forecast.engine import Forecast, SingularFisherError
from tomobin.forecast.nz import Z_CENTRES, z_cells

BOOTSTRAP_GROUPS = 64
BOOTSTRAP_DRAWS = 48


@dataclass(frozen=True)
class Judge:
    """Scores labellings of one sample. It alone holds the sample's redshifts, and bins them."""

    forecast: Forecast
    metric: str
    z_true: NDArray[np.float64]
    density: NDArray[np.float64]
    """The galaxies per arcmin2 that each row stands for."""

    @cached_property
    def _cells(self) -> NDArray[np.intp]:
        return z_cells(self.z_true)

    @cached_property
    def grain(self) -> float:
        """The density of one galaxy, for a sample of equal weights that is as noisy as this one."""
        return float(self.density @ self.density / self.density.sum())

    def nz(self, labels: NDArray[np.integer], n_bins: int) -> NDArray[np.float64]:
        """(n_bins, cells) in galaxies per arcmin2. Negative labels are left out."""
        index = np.maximum(labels.astype(np.intp) + 1, 0) * len(Z_CENTRES) + self._cells
        counts = np.bincount(index, self.density, minlength=(n_bins + 1) * len(Z_CENTRES))
        return counts.reshape(n_bins + 1, -1)[1:].astype(np.float64, copy=False)

    def nz_by(
        self, labels: NDArray[np.integer], n_bins: int, groups: NDArray[np.integer], n_groups: int
    ) -> NDArray[np.float64]:
        """(n_groups, n_bins, cells): the n(z) of each group of rows."""
        joint = np.where(labels >= 0, groups.astype(np.intp) * n_bins + labels, -1)
        return self.nz(joint, n_groups * n_bins).reshape(n_groups, n_bins, -1)

    def score(self, nz: NDArray[np.float64]) -> float:
        """The metric, or 0 for bins that leave a parameter unconstrained."""
        try:
            return self.forecast.score(nz, self.metric)
        except SingularFisherError:
            return 0.0

    def score_and_gradient(self, nz: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        try:
            return self.forecast.score_and_gradient(nz, self.metric)
        except SingularFisherError:
            return 0.0, np.zeros_like(nz)

    @cached_property
    def _draws(self) -> dict[bytes, NDArray[np.float64]]:
        """Bootstraps so far. Where no cut helps, several methods give the same labels."""
        return {}

    @cached_property
    def _resampling(self) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        rng = np.random.default_rng(0)
        groups = rng.permutation(len(self.z_true)) % BOOTSTRAP_GROUPS
        chances = np.full(BOOTSTRAP_GROUPS, 1 / BOOTSTRAP_GROUPS)
        repeats = rng.multinomial(BOOTSTRAP_GROUPS, chances, size=BOOTSTRAP_DRAWS)
        totals = repeats @ np.bincount(groups, self.density, minlength=BOOTSTRAP_GROUPS)
        return groups, repeats * (self.density.sum() / np.maximum(totals, 1e-300))[:, None]

    def bootstrap(self, labels: NDArray[np.integer], n_bins: int) -> NDArray[np.float64]:
        """The score of each resample. Every labelling meets the same resamples, so errors pair.

        Rows are dealt at random into groups, and the groups are drawn with replacement. That
        has the variance of drawing rows, and needs one pass over them.
        """
        key = hashlib.sha256(labels.tobytes()).digest()
        if key not in self._draws:
            groups, weights = self._resampling
            draws = np.tensordot(weights, self.nz_by(labels, n_bins, groups, BOOTSTRAP_GROUPS), 1)
            self._draws[key] = np.array([self.score(nz) for nz in draws])
        return self._draws[key]


def ratio_error(draws: NDArray[np.float64], reference: NDArray[np.float64]) -> float:
    """The paired bootstrap error of one score divided by another."""
    return float(np.std(draws / np.maximum(reference, 1e-300), ddof=1))
