"""Two binnings that no survey could make, to show how much there is to gain."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tomobin.binning.edges import bin_index, equal_chi_edges
from tomobin.binning.estimates import Estimates, Model, Subset
from tomobin.binning.methods import fit_method
from tomobin.binning.models import Z_PHOT
from tomobin.binning.rule import UNASSIGNED, Rule
from tomobin.errors import InputError
from tomobin.study.stage import Sample, Stage

TRUE_Z_TOP = 1.5


@dataclass(frozen=True)
class Binning:
    """A rule's outcome on the galaxies that have redshifts."""

    rule: Rule
    tune: NDArray[np.int16]
    test: NDArray[np.int16]
    z_phot: NDArray[np.floating]
    """Of the test galaxies."""

    @classmethod
    def of(cls, rule: Rule, tune: Sample, test: Sample) -> Self:
        return cls(rule, tune.labels(rule), test.labels(rule), test.galaxies[rule.photoz])


def true_z(stage: Stage, n_bins: int) -> Binning:
    """Equal-distance bins on true redshifts up to 1.5, with higher ones in the last bin."""
    edges = equal_chi_edges((0.0, TRUE_Z_TOP), n_bins, stage.problem.distance)
    tune, test = (
        np.where(sample.admitted, bin_index(sample.judge.z_true, edges), np.int16(UNASSIGNED))
        for sample in (stage.tune, stage.test)
    )
    return Binning(Rule(Z_PHOT, edges, open_top=True), tune, test, stage.test.judge.z_true)


def representative(stage: Stage) -> Binning:
    """`alpha_beta`, with a forest trained on an equally large random draw from tune."""
    problem = stage.problem
    if stage.gate.coverage is not None:
        raise InputError("There is no representative sample with redshifts to draw from.")
    if problem.tune.whole.catalog.own_photoz is not None:
        raise InputError("Your own photo-z cannot be retrained here.")
    models: dict[str, Model] = {}
    fresh = {
        id(s.whole): Estimates(s.whole.catalog, models) for s in (problem.application, problem.tune)
    }

    def renewed(subset: Subset) -> Subset:
        return Subset(fresh[id(subset.whole)], subset.rows)

    size = min(len(problem.training), len(problem.tune))
    draw = problem.rng("representative").choice(len(problem.tune), size, replace=False)
    ideal = replace(
        problem,
        models=models,
        training=Estimates(problem.tune.whole.catalog.take(problem.tune.rows[draw]), models),
        z_train=problem.judge.z_true[draw],
        application=renewed(problem.application),
        tune=renewed(problem.tune),
        fits={},
    )
    samples = (replace(s, galaxies=renewed(s.galaxies)) for s in (stage.tune, stage.test))
    return Binning.of(fit_method(ideal, "alpha_beta").rule, *samples)
