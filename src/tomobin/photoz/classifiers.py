"""The paper's two classifiers, which say how far to trust each galaxy's photo-z.

Moskowitz et al. (2023), sections 3.5 (Outlier) and 3.6 (Misclassification).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tomobin.errors import InputError
from tomobin.photoz.kernels import Floats
from tomobin.photoz.network import Ensemble
from tomobin.photoz.training import Examples, Recipe, fit_ensemble

LEAST_TRAINING = 20
LEAST_VALIDATION = 10


@dataclass(frozen=True, eq=False)
class OutlierClassifier:
    ensemble: Ensemble

    def confidence(self, features: NDArray) -> Floats:
        return self.ensemble.predict(features)[:, 0]


@dataclass(frozen=True, eq=False)
class MisclassificationClassifier:
    by_bin: tuple[Ensemble | None, ...]
    pooled: Ensemble | None
    sparse_bins: tuple[int, ...]

    def confidence(self, features: NDArray, bins: NDArray) -> Floats:
        result = np.empty(len(bins), np.float32)
        for index, own in enumerate(self.by_bin):
            rows = np.flatnonzero(bins == index)
            ensemble = own or self.pooled
            assert ensemble is not None
            result[rows] = ensemble.predict(features[rows])[:, 0]
        return result


def _fit(
    features: NDArray, good: NDArray, is_valid: NDArray, recipe: Recipe, rng: np.random.Generator
) -> Ensemble:
    if (~is_valid).sum() < LEAST_TRAINING or is_valid.sum() < LEAST_VALIDATION:
        raise InputError(f"Too few galaxies: {len(is_valid)}.")
    train, valid = (
        Examples(features[m], good[m, None].astype(np.float32)) for m in (~is_valid, is_valid)
    )
    return fit_ensemble(train, valid, output="sigmoid", recipe=recipe, rng=rng)


def fit_outlier(
    features: NDArray,
    z_phot: NDArray,
    z_true: NDArray,
    is_valid: NDArray,
    *,
    accuracy: float = 0.07,
    recipe: Recipe,
    rng: np.random.Generator,
) -> OutlierClassifier:
    good = np.abs(z_phot - z_true) < accuracy * (1 + z_true)
    return OutlierClassifier(_fit(features, good, is_valid, recipe, rng))


def fit_misclassification(
    features: NDArray,
    bins: NDArray,
    true_bins: NDArray,
    is_valid: NDArray,
    n_bins: int,
    *,
    per_bin: bool = True,
    recipe: Recipe,
    rng: np.random.Generator,
) -> MisclassificationClassifier:
    good = bins == true_bins
    by_bin = []
    for index in range(n_bins):
        m = bins == index
        enough = (
            per_bin
            and (m & ~is_valid).sum() >= 100
            and (m & is_valid).sum() >= 30
            and 0 < good[m].mean() < 1
        )
        by_bin.append(_fit(features[m], good[m], is_valid[m], recipe, rng) if enough else None)
    sparse = tuple(index for index, own in enumerate(by_bin) if own is None)
    pooled = _fit(features, good, is_valid, recipe, rng) if sparse else None
    return MisclassificationClassifier(tuple(by_bin), pooled, sparse if per_bin else ())
