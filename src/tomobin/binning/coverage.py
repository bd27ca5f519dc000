"""How well the spectra cover each galaxy's photometry, and the weights that follow."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tomobin.binning.estimates import Column, Estimates, Subset
from tomobin.catalogs.record import Catalog
from tomobin.photoz.coverage import MOST_ROWS, density_ratio, fit_density_ratio
from tomobin.photoz.features import network_features
from tomobin.photoz.network import Ensemble
from tomobin.photoz.training import Recipe

COVERAGE = Column("coverage")
RECIPE = Recipe(hidden=(32, 32), members=2, max_steps=2500, batch=512, activation="relu")
COVERED_SHARE = 0.05
WEIGHT_CAP = 20.0


@dataclass(frozen=True)
class Coverage:
    """The density of spectra over that of the survey, at a galaxy's magnitude and colours."""

    classifier: Ensemble

    def estimate(self, galaxies: Estimates) -> NDArray[np.float32]:
        return density_ratio(self.classifier, network_features(galaxies.catalog))


def fit_coverage(spectra: Catalog, survey: Subset, *, rng: np.random.Generator) -> Coverage:
    sample = survey.sample(MOST_ROWS, rng)
    features = network_features(spectra), network_features(sample)
    return Coverage(
        fit_density_ratio(*features, recipe=RECIPE, rng=rng, survey_weights=sample.weight)
    )


def least_coverage(spectra: Estimates) -> float:
    """The coverage below which the spectra say too little about a galaxy's redshift.

    It is a share of the coverage at the median spectrum, so it does not move with the depth of
    the survey, and representative spectra cover nearly everything. Where spectra are much rarer
    than usual, the few that succeeded are no fair sample of their neighbours.
    """
    return max(COVERED_SHARE * float(np.median(spectra[COVERAGE])), 1 / WEIGHT_CAP)


def spectra_weights(coverage: NDArray[np.float32]) -> NDArray[np.float64]:
    """Weights that make spectra resemble the survey, capped where it is not covered."""
    return 1 / np.maximum(coverage.astype(np.float64), 1 / WEIGHT_CAP)
