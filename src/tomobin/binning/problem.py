"""All that a method may see, and what it hands back."""

import zlib
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from tomobin.binning.estimates import Estimates, Model, Subset
from tomobin.binning.judge import Judge
from tomobin.binning.options import MethodOptions
from tomobin.binning.rule import Rule
from tomobin.catalogs.record import Catalog
from tomobin.errors import InputError


def stream(seed: int, purpose: str) -> np.random.Generator:
    """A random stream of its own for each purpose, so that no step disturbs another."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])


@dataclass(frozen=True)
class Fit:
    """A method's rule, and the scan that chose it."""

    rule: Rule
    chosen: dict[str, float] = field(default_factory=dict)
    scan: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    cut_to_show: Rule | None = None
    """For a classifier: its rule, or where no cut pays, the one that the paper illustrates."""


@dataclass(frozen=True)
class Problem:
    """No redshift of a test galaxy is in here, and those of `tune` are behind the judges."""

    options: MethodOptions
    models: dict[str, Model]
    """Filled by the methods, and shared with every `Estimates` below."""
    training: Estimates
    z_train: NDArray[np.float64]
    application: Subset
    """The photometry of the galaxies that may be assigned."""
    tune: Subset
    judge: Judge
    """Scores labels of `tune` under the objective."""
    realistic: Judge
    """The same under the realistic preset; it is `judge` when that is the objective."""
    reweighted: bool
    """Whether the judges hold reweighted spectra, which miss part of each bin's tails."""
    simulated: Catalog | None = None
    """Galaxies that may stand in for spectra where there are none."""
    fits: dict[str, Fit] = field(default_factory=dict)

    def rng(self, purpose: str) -> np.random.Generator:
        return stream(self.options.seed, purpose)

    def span(self, top: float) -> tuple[float, float]:
        """The redshifts from 0 to `top`, within the user's limits."""
        limits = self.options.limits
        if top <= limits.z_min:
            raise InputError(
                f"The redshift estimates reach only {top:.3g}, and the bins start at "
                f"{limits.z_min}. Lower limits.z_min, or check the training redshifts."
            )
        return limits.z_min, min(top, limits.z_max)

    def distance(self, z: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.judge.forecast.comoving_distance(z)

    def tune_nz(self, rule: Rule, judge: Judge | None = None) -> NDArray[np.float64]:
        return (judge or self.judge).nz(rule.labels(self.tune), rule.n_bins)
