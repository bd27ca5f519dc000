"""`optimal`: a redshift network, and a free window and cut for each bin."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tomobin.binning.choice import objection
from tomobin.binning.edges import equal_chi_edges, equal_number_edges
from tomobin.binning.estimates import Column
from tomobin.binning.judge import Judge
from tomobin.binning.models import NETWORK_SCORE, NETWORK_Z, NetworkPhotoz
from tomobin.binning.options import BASELINE
from tomobin.binning.problem import Fit, Problem
from tomobin.binning.rule import Rule
from tomobin.binning.search import Bounds, Goal, Layout, Term, search
from tomobin.binning.windows import WindowTable
from tomobin.photoz.density import fit_density

Z_NODES, LEVELS = 257, 40
LEAST_GALAXIES = 50


def searched(problem: Problem, photoz: Column, score: Column, guarded: bool = False) -> Rule:
    limits, n_bins = problem.options.limits, problem.options.bins
    z_phot = problem.application[photoz]
    span = problem.span(float(np.quantile(z_phot, 0.999)))
    nodes = np.linspace(*span, Z_NODES)
    thresholds = np.quantile(problem.application[score], np.arange(LEVELS) / LEVELS)
    levels = np.maximum(np.searchsorted(thresholds, problem.tune[score], side="right") - 1, 0)

    def term(judge: Judge) -> Term:
        table = WindowTable.build(judge, problem.tune[photoz], nodes, levels, LEVELS)
        return Term(table, lambda nz: judge.forecast.score_and_gradient(nz, judge.metric))

    bounds = Bounds(
        span,
        limits.open_top,
        max(limits.min_width, 0.02),
        max(limits.min_density_arcmin2, LEAST_GALAXIES * problem.judge.grain),
    )
    goal = Goal(term(problem.judge), bounds)
    if guarded:
        judge = problem.realistic
        floor = judge.score(problem.tune_nz(problem.fits[BASELINE].rule, judge))
        goal = replace(goal, guard=term(judge), guard_floor=floor)
    starts = []
    for collects in (
        (False, True) if problem.judge.forecast.survey.sources.kind == "lenses" else (False,)
    ):
        n = n_bins - collects
        for edges in (
            equal_chi_edges(span, n, problem.distance),
            equal_number_edges(span, n, z_phot),
        ):
            starts.append(
                Layout(edges[:-1], edges[1:], np.full(n, LEVELS * (0.1 + 0.2 * collects)), collects)
            )
    layout = search(starts, goal).layout
    cuts: NDArray[np.float64] = np.interp(layout.levels, np.arange(LEVELS), thresholds)
    cuts[layout.levels == 0] = -np.inf
    lows, tops = layout.lows, layout.tops
    if layout.collects:
        end = min(tops[-1], span[1])
        lows, tops, cuts = np.append(lows, end), np.append(tops, np.inf), np.append(cuts, -np.inf)
    edges = np.append(lows, min(tops[-1], span[1]))
    return Rule(photoz, edges, tops, (score,) * n_bins, cuts, layout.collects)


def optimal(problem: Problem) -> Fit:
    if NETWORK_Z.model not in problem.models:
        density = fit_density(problem.training.catalog, problem.z_train, rng=problem.rng("network"))
        problem.models[NETWORK_Z.model] = NetworkPhotoz(density)
    rule = searched(problem, NETWORK_Z, NETWORK_SCORE)
    if objection(problem, rule):
        rule = searched(problem, NETWORK_Z, NETWORK_SCORE, True)
    return Fit(rule)
