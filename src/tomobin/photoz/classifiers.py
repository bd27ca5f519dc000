"""The paper's two classifiers, which say how far to trust each galaxy's photo-z.

Moskowitz et al. (2023), sections 3.5 (Outlier) and 3.6 (Misclassification).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tomobin.errors import InputError
from tomobin.photoz.kernels import Floats
from tomobin.photoz.network import Ensemble
from tomobin.photoz.training import Examples, Recipe, fit_ensemble, fit_ensembles

Mask = NDArray[np.bool_]

LEAST_GALAXIES = (20, 10)
"""The training and validation galaxies that a classifier needs."""

LEAST_GALAXIES_IN_BIN = (200, 50)
"""The training and validation galaxies that a bin needs for an ensemble of its own. With fewer,
one trained on all bins predicts better."""

STAND_IN_GALAXIES_PER_BIN = 500
"""The stand-in for sparse bins trains, and validates, on at most this many from each bin. More
would cost as much as all the other ensembles together, and drown the bins that it serves."""


@dataclass(frozen=True, eq=False)
class OutlierClassifier:
    """Judges whether a galaxy's photo-z is accurate."""

    ensemble: Ensemble

    def __post_init__(self) -> None:
        _check_ensembles([self.ensemble])

    def confidence(self, features: NDArray) -> Floats:
        """(rows,): the probability of an accurate photo-z."""
        return self.ensemble.predict(features)[:, 0]


@dataclass(frozen=True, eq=False)
class MisclassificationClassifier:
    """Judges whether a galaxy's photo-z puts it in its true bin."""

    by_bin: tuple[Ensemble | None, ...]
    """Each bin's own ensemble, or None where `pooled` serves."""
    pooled: Ensemble | None
    """Trained on galaxies of all bins."""
    sparse_bins: tuple[int, ...]
    """The bins that were meant to have an ensemble of their own, and lacked the galaxies."""

    def __post_init__(self) -> None:
        _check_ensembles([own or self.pooled for own in self.by_bin])
        if not set(self.sparse_bins) <= {b for b, own in enumerate(self.by_bin) if own is None}:
            raise ValueError("A sparse bin must be one without an ensemble of its own.")

    def confidence(self, features: NDArray, bins: NDArray[np.integer]) -> Floats:
        """(rows,): the probability that `bins`, from the photo-z, is the true bin."""
        _check_rows(features, bins=bins)
        _check_bins(bins, len(self.by_bin))
        result = np.empty(len(bins), np.float32)
        for index, own in enumerate(self.by_bin):
            ensemble = own or self.pooled
            assert ensemble is not None
            rows = np.flatnonzero(bins == index)
            if len(rows):
                result[rows] = ensemble.predict(features.take(rows, axis=0))[:, 0]
        return result


def fit_outlier(
    features: NDArray,
    z_phot: NDArray,
    z_true: NDArray,
    is_valid: Mask,
    *,
    accuracy: float = 0.07,
    recipe: Recipe,
    rng: np.random.Generator,
) -> OutlierClassifier:
    """Learn whether |z_phot - z_true| / (1 + z_true) < accuracy.

    The rows of `is_valid` only decide when training stops.
    """
    _check_rows(features, z_phot=z_phot, z_true=z_true, is_valid=is_valid)
    _check_split(is_valid)
    if not 0 < accuracy < np.inf:
        raise InputError(f"The photo-z accuracy is {accuracy}. Give one above 0, such as 0.07.")
    if not (np.isfinite(z_phot).all() and np.isfinite(z_true).all()):
        raise InputError("The classifiers need finite redshifts. Leave the other galaxies out.")
    accurate = np.abs(z_phot - z_true) < accuracy * (1 + z_true)
    task = _task(features, accurate, ~is_valid, is_valid)
    return OutlierClassifier(fit_ensemble(*task, output="sigmoid", recipe=recipe, rng=rng))


def fit_misclassification(
    features: NDArray,
    bins: NDArray[np.integer],
    true_bins: NDArray[np.integer],
    is_valid: Mask,
    n_bins: int,
    *,
    per_bin: bool = True,
    recipe: Recipe,
    rng: np.random.Generator,
) -> MisclassificationClassifier:
    """Learn whether `bins` (0 to n_bins - 1, from the photo-z) equals `true_bins`.

    There is an ensemble for each bin, or without `per_bin` one for all. A bin is sparse if it has
    fewer galaxies than `LEAST_GALAXIES_IN_BIN`, or if its training galaxies are all right or all
    wrong. One ensemble, trained on galaxies of every bin, stands in for the sparse bins.
    """
    _check_rows(features, bins=bins, true_bins=true_bins, is_valid=is_valid)
    _check_split(is_valid)
    _check_bins(bins, n_bins)
    right = bins == true_bins
    roles = ~is_valid, is_valid
    if not per_bin:
        task = _task(features, right, *roles)
        pooled = fit_ensemble(*task, output="sigmoid", recipe=recipe, rng=rng)
        return MisclassificationClassifier((None,) * n_bins, pooled, ())

    rows = [[np.flatnonzero(role & (bins == b)) for role in roles] for b in range(n_bins)]
    tasks: dict[int | None, tuple[Examples, Examples]] = {
        b: _task(features, right, train, valid)
        for b, (train, valid) in enumerate(rows)
        if _enough(len(train), len(valid), LEAST_GALAXIES_IN_BIN) and 0 < right[train].mean() < 1
    }
    sparse_bins = tuple(b for b in range(n_bins) if b not in tasks)
    if sparse_bins:
        drawn = [
            np.concatenate([rng.permutation(part)[:STAND_IN_GALAXIES_PER_BIN] for part in role])
            for role in zip(*rows, strict=True)
        ]
        tasks[None] = _task(features, right, *drawn)
    ensembles = fit_ensembles(list(tasks.values()), output="sigmoid", recipe=recipe, rng=rng)
    fitted = dict(zip(tasks, ensembles, strict=True))
    by_bin = tuple(fitted.get(b) for b in range(n_bins))
    return MisclassificationClassifier(by_bin, fitted.get(None), sparse_bins)


def _task(
    features: NDArray, good: Mask, train: NDArray, valid: NDArray
) -> tuple[Examples, Examples]:
    targets = good[:, None]
    return Examples(features[train], targets[train]), Examples(features[valid], targets[valid])


def _enough(n_train: int, n_valid: int, least: tuple[int, int]) -> bool:
    return n_train >= least[0] and n_valid >= least[1]


def _check_rows(features: NDArray, **columns: NDArray) -> None:
    for name, column in columns.items():
        if column.shape != (len(features),):
            raise InputError(
                f"`{name}` has shape {column.shape}. Give one value for each of the "
                f"{len(features)} galaxies."
            )


def _check_split(is_valid: Mask) -> None:
    if is_valid.dtype != bool:
        raise InputError(f"`is_valid` must be a mask of booleans, not of {is_valid.dtype}.")
    n_train, n_valid = int((~is_valid).sum()), int(is_valid.sum())
    if not _enough(n_train, n_valid, LEAST_GALAXIES):
        raise InputError(
            f"The classifiers have {n_train} training and {n_valid} validation galaxies, and need "
            f"at least {LEAST_GALAXIES[0]} and {LEAST_GALAXIES[1]}. Give more galaxies with "
            "spectra, or choose methods without a classifier."
        )


def _check_bins(bins: NDArray[np.integer], n_bins: int) -> None:
    if bins.dtype.kind not in "iu":
        raise InputError(f"Bins must be whole numbers, not {bins.dtype}.")
    if len(bins) and not 0 <= bins.min() <= bins.max() < n_bins:
        raise InputError(
            f"The bins run from {bins.min()} to {bins.max()}. Give bins from 0 to {n_bins - 1}."
        )


def _check_ensembles(ensembles: list[Ensemble | None]) -> None:
    forms = {
        (one.output, int(one.widths[-1]), len(one.mean)) if isinstance(one, Ensemble) else ()
        for one in ensembles
    }
    if len(forms) != 1 or forms.pop()[:2] != ("sigmoid", 1):
        raise ValueError("A classifier needs ensembles with equal inputs and one sigmoid output.")
