"""The density of spectra relative to that of the survey, learnt by telling the two apart."""

import numpy as np
from numpy.typing import NDArray

from tomobin.photoz.network import Ensemble
from tomobin.photoz.training import Examples, Recipe, fit_ensemble

MOST_ROWS = 200_000


def fit_density_ratio(
    spectra: NDArray[np.float32],
    survey: NDArray[np.float32],
    *,
    recipe: Recipe,
    rng: np.random.Generator,
    survey_weights: NDArray[np.float32] | None = None,
) -> Ensemble:
    """A classifier for `density_ratio`, from the features of both samples."""
    spectra = spectra[rng.permutation(len(spectra))[:MOST_ROWS]]
    weights = np.ones(len(survey)) if survey_weights is None else survey_weights
    examples = Examples(
        np.vstack([spectra, survey]),
        np.repeat(np.array([[1], [0]], np.float32), [len(spectra), len(survey)], axis=0),
        np.concatenate([np.full(len(spectra), 1 / len(spectra)), weights / weights.sum()]),
    )
    return fit_ensemble(examples, None, output="sigmoid", recipe=recipe, rng=rng)


def density_ratio(classifier: Ensemble, features: NDArray[np.float32]) -> NDArray[np.float32]:
    """p(features | spectra) / p(features | survey): 1 for representative spectra, 0 for none."""
    chance = np.clip(classifier.predict(features)[:, 0], 1e-6, 1 - 1e-6)
    return chance / (1 - chance)
