"""The paper's classifier cuts, each with its scan over the retained fraction."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tomobin.binning.base_methods import training_roles
from tomobin.binning.edges import bin_index
from tomobin.binning.estimates import Column
from tomobin.binning.models import Z_PHOT, MisclassificationScore, OutlierScore, classifier_inputs
from tomobin.binning.problem import Fit, Problem
from tomobin.binning.rule import Rule
from tomobin.errors import InputError
from tomobin.photoz.classifiers import fit_misclassification, fit_outlier
from tomobin.photoz.training import Recipe

FRACTIONS = np.linspace(1.0, 0.1, 19)
SHOWN_FRACTION = 0.75
OUTLIER = Column("outlier_nnc")


def _examples(
    problem: Problem,
) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.float64], NDArray[np.bool_]]:
    """Features, z_phot, z_true and the validation mask of the classifiers' training rows."""
    if (
        isinstance(problem.application.whole.catalog.own_photoz, np.ndarray)
        and problem.training.catalog.own_photoz is None
    ):
        raise InputError(
            "The classifiers learn from your photo-z of the training galaxies, which have none. "
            "Map them under [training_columns], or pass --training-photoz."
        )
    rows, validates = training_roles(problem)
    features = classifier_inputs(problem.training)[rows]
    return features, problem.training[Z_PHOT][rows], problem.z_train[rows], validates[rows]


def _recipe(problem: Problem) -> Recipe:
    return Recipe(members=problem.options.classifiers.members)


def scan_fractions(problem: Problem, rule: Rule, score: Column, scanned: NDArray[np.bool_]) -> Fit:
    """Cut the `scanned` bins of `rule` at the best common quantile of `score`.

    The confidences of all bins are pooled. The other bins keep the cuts that they have.
    """
    n_bins = rule.n_bins
    thresholds = np.quantile(problem.application[score], 1 - FRACTIONS).astype(np.float64)
    thresholds[0] = -np.inf
    scores = tuple(score if scanned[b] else rule.scores[b] for b in range(n_bins))
    fixed = np.zeros(n_bins) if rule.cuts is None else rule.cuts
    rules = [rule.with_cuts(scores, np.where(scanned, cut, fixed)) for cut in thresholds]

    labels = rules[0].labels(problem.tune)
    last_passed = np.searchsorted(thresholds, problem.tune[score], side="right") - 1
    last_passed[~scanned[labels]] = len(FRACTIONS) - 1
    by_level = problem.judge.nz_by(labels, n_bins, last_passed, len(FRACTIONS))
    nz = np.cumsum(by_level[::-1], axis=0)[::-1]
    fom = np.array([problem.judge.score(one) for one in nz])
    # What the same cuts would give if they cost no shot noise.
    refill = nz[0].sum() / np.maximum(nz.sum(axis=(1, 2)), 1e-300)
    free = np.array([problem.judge.score(one * k) for one, k in zip(nz, refill, strict=True)])
    best = int(fom.argmax())
    return Fit(
        rules[best],
        chosen={"fraction": round(FRACTIONS[best], 2)},
        scan={"fraction": FRACTIONS, "fom": fom, "fom_fixed_density": free},
        cut_to_show=rules[best or int(np.abs(FRACTIONS - SHOWN_FRACTION).argmin())],
    )


def outlier(problem: Problem, base: Fit) -> Fit:
    """Drop the galaxies whose photo-z is least likely to be accurate."""
    if OUTLIER.model not in problem.models:
        classifier = fit_outlier(
            *_examples(problem),
            accuracy=problem.options.classifiers.accuracy,
            recipe=_recipe(problem),
            rng=problem.rng("outlier"),
        )
        problem.models[OUTLIER.model] = OutlierScore(classifier)
    return scan_fractions(problem, base.rule, OUTLIER, np.ones(base.rule.n_bins, dtype=bool))


def misclassification(problem: Problem, base: Fit, name: str) -> Fit:
    """Drop the galaxies that are least likely to be in the right bin."""
    edges, n_bins = base.rule.edges, base.rule.n_bins
    features, z_phot, z_true, validates = _examples(problem)
    classifier = fit_misclassification(
        features,
        bin_index(z_phot, edges),
        bin_index(z_true, edges),
        validates,
        n_bins,
        per_bin=problem.options.classifiers.per_bin,
        recipe=_recipe(problem),
        rng=problem.rng("misclassification"),
    )
    problem.models[name] = MisclassificationScore(classifier, edges)
    fit = scan_fractions(problem, base.rule, Column(name), np.ones(n_bins, dtype=bool))
    if not classifier.sparse_bins:
        return fit
    note = (
        f"Bins {', '.join(map(str, classifier.sparse_bins))} have too few training galaxies for "
        "a classifier of their own; one trained on all bins stands in."
    )
    return replace(fit, notes=(note,))


def combined(problem: Problem, outlier_fit: Fit, misclassification_fit: Fit) -> Fit:
    """The Outlier cut in the first and last bins, and a Misclassification cut between them."""
    rule = outlier_fit.rule
    if rule.n_bins < 3:
        raise InputError("The combined classifier needs at least 3 bins.")
    inner = np.ones(rule.n_bins, dtype=bool)
    inner[[0, -1]] = False
    return scan_fractions(problem, rule, misclassification_fit.rule.scores[0], inner)
