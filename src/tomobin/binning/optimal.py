"""`optimal`: a redshift network, and a free window and cut for each bin."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from tomobin.binning import edges as families
from tomobin.binning.ascent import Bounds, Goal, Layout, Term
from tomobin.binning.augment import stand_ins
from tomobin.binning.choice import loses_realistically, objection
from tomobin.binning.coverage import COVERAGE, Coverage, spectra_weights
from tomobin.binning.estimates import Column
from tomobin.binning.judge import Judge
from tomobin.binning.models import NETWORK_SCORE, NETWORK_Z, Z_PHOT, NetworkPhotoz, ReweightedPhotoz
from tomobin.binning.options import BASELINE
from tomobin.binning.problem import Fit, Problem
from tomobin.binning.rule import Rule
from tomobin.binning.search import search
from tomobin.binning.windows import WindowTable
from tomobin.errors import InputError
from tomobin.photoz.coverage import MOST_ROWS, density_ratio
from tomobin.photoz.density import fit_density
from tomobin.photoz.features import network_features

Array = NDArray[np.float64]

Z_NODES, LEVELS = 321, 32
LEAST_WIDTH = 0.05
STRAY_ALLOWANCE = {False: 0.4, True: 0.1}
"""The share of a bin that may lie far outside its window, by whether the preset is realistic."""
WIDTH_ALLOWANCE = {False: np.inf, True: 1.5}
"""The same for a window's width in ln(1 + z), over that of equal windows across the range."""
END_CUT = 0.1
"""With reweighted spectra, the quantile of the score that the nearest bins and the last must
demand. Their outliers all lie on one side, far off, and few spectra tell how many there are."""
LEAST_GALAXIES = 60
"""In each bin of the tune split. With fewer, the search would climb the histogram's noise."""


def _fit_network(problem: Problem) -> NetworkPhotoz:
    rng, coverage = problem.rng("network"), problem.models[COVERAGE.model]
    assert isinstance(coverage, Coverage)
    survey = network_features(problem.application.sample(MOST_ROWS, rng))
    features, z_true = network_features(problem.training.catalog), problem.z_train
    # The square root goes half of the way to the survey's mix, without a few rows ruling.
    weights = np.sqrt(spectra_weights(density_ratio(coverage.classifier, features)))
    if problem.simulated is not None:
        more, z_more = stand_ins(problem.simulated, survey, coverage, z_true, rng=rng)
        features, z_true = np.vstack([features, more]), np.append(z_true, z_more)
        weights = np.append(weights, np.full(len(more), np.median(weights)))
    model = ReweightedPhotoz if problem.reweighted else NetworkPhotoz
    return model(fit_density(features, z_true, weights, survey, rng=rng))


@dataclass(frozen=True)
class _Space:
    """The rules that can be written in one photo-z and one score."""

    photoz: Column
    score: Column
    thresholds: Array
    """The score at each level."""
    goal: Goal

    def rule(self, layout: Layout) -> Rule:
        cuts = np.interp(layout.levels, np.arange(LEVELS), self.thresholds)
        cuts[layout.levels == 0] = -np.inf
        edges, bounds = layout.edges, self.goal.bounds
        if layout.collects:
            edges, cuts = np.append(edges, np.inf), np.append(cuts, -np.inf)
        if open_top := bool(np.isinf(edges[-1])):
            edges = np.append(edges[:-1], max(bounds.z_range[1], edges[-2] + bounds.min_width))
        return Rule(self.photoz, edges, open_top, (self.score,) * len(cuts), cuts, layout.collects)


def _space(problem: Problem, photoz: Column, score: Column, *, guarded: bool) -> _Space:
    limits, n_bins = problem.options.limits, problem.options.bins
    z_phot = problem.application[photoz]
    span = problem.span(float(min(z_phot.max(), 1.2 * np.quantile(z_phot, 0.999))) + 1e-3)
    if n_bins * limits.min_width > span[1] - span[0]:
        raise InputError(
            f"{n_bins} bins of width {limits.min_width} do not fit in {span[0]:.3g}-{span[1]:.3g}."
        )
    nodes = np.geomspace(1 + span[0], 1 + span[1], Z_NODES) - 1
    thresholds = np.quantile(problem.application[score], np.arange(LEVELS) / LEVELS)
    levels = np.maximum(np.searchsorted(thresholds, problem.tune[score], side="right") - 1, 0)

    def term(judge: Judge) -> Term:
        table = WindowTable.build(judge, problem.tune[photoz], nodes, levels, LEVELS)
        return Term(table, judge.score, judge.score_and_gradient)

    judge, realistic = problem.judge, problem.judge is problem.realistic
    noise_floor = min(LEAST_GALAXIES * judge.grain, judge.density.sum() / (4 * n_bins))
    bounds = Bounds(
        z_range=span,
        open_top=limits.open_top,
        min_width=max(limits.min_width, min(LEAST_WIDTH, (span[1] - span[0]) / (2 * n_bins))),
        # A little above the user's limit, which must hold on other galaxies too.
        min_density=max(1.03 * limits.min_density_arcmin2, noise_floor),
        stray_allowance=0.0 if problem.reweighted else STRAY_ALLOWANCE[realistic],
        width_allowance=WIDTH_ALLOWANCE[realistic] * np.ptp(np.log1p(span)) / n_bins,
        end_level=END_CUT * LEVELS * problem.reweighted,
    )
    goal = Goal(term(judge), bounds)
    if guarded:
        floor = problem.realistic.score(
            problem.tune_nz(problem.fits[BASELINE].rule, problem.realistic)
        )
        goal = replace(goal, guard=term(problem.realistic), guard_floor=floor)
    return _Space(photoz, score, thresholds.astype(np.float64), goal)


def _family_starts(problem: Problem, space: _Space, *, collects: bool) -> list[Layout]:
    """Touching windows from the (alpha, beta) family, over several ranges and cuts."""
    z_phot, (low, end) = problem.application[space.photoz], space.goal.bounds.z_range
    n_windows, starts = problem.options.bins - collects, []
    for top in np.unique(np.clip(np.quantile(z_phot, [0.9, 0.99, 1.0]), (low + end) / 2, end)):
        grid = families.redshift_grid((low, top))
        coarse = np.histogram(z_phot, 32, (low, top))[0]
        nz = np.repeat(coarse, families.GRID_CELLS // len(coarse)).astype(np.float64)
        for alpha, beta, cut in product((0.0, 0.4), (0.0, 1.0, 2.0, 3.0), (0.0, 0.15)):
            edges = families.alpha_beta_edges(
                grid, nz, problem.distance, n_bins=n_windows, alpha=alpha, beta=beta
            )
            levels = np.full(n_windows, LEVELS * (cut + 0.1 * collects))
            edges[-1] = top if collects else end
            starts.append(Layout(edges, levels, collects))
    return starts


def _searched(problem: Problem, rival: Rule, *, guarded: bool) -> Rule:
    """Search on the network's photo-z, and from the best earlier method's bins on its own."""
    limits = problem.options.limits
    network = _space(problem, NETWORK_Z, NETWORK_SCORE, guarded=guarded)
    groups = [(network, _family_starts(problem, network, collects=False))]
    # Rejected galaxies are worth a bin only as sources, keep to no redshift range, and have
    # the least certain n(z).
    shears = problem.judge.forecast.survey.sources.kind == "lenses"
    allowed = limits.collector and limits.open_top and not (limits.z_min or problem.reweighted)
    if shears and allowed and rival.n_bins > 2:
        groups.append((network, _family_starts(problem, network, collects=True)))
    same_edges = Layout(rival.limits, np.zeros(rival.n_bins), False)
    groups.append((network, [same_edges]))
    if rival.photoz == Z_PHOT:
        score = rival.scores[rival.n_bins // 2] if rival.scores else NETWORK_SCORE
        space = _space(problem, Z_PHOT, score, guarded=guarded)
        if rival.cuts is not None:
            levels = np.interp(rival.cuts, space.thresholds, np.arange(LEVELS))
            same_edges = replace(same_edges, levels=levels)
        groups.append((space, [same_edges]))
    winner, layout = search([(space.goal, starts) for space, starts in groups])
    return groups[winner][0].rule(layout)


def optimal(problem: Problem) -> Fit:
    if NETWORK_Z.model not in problem.models:
        problem.models[NETWORK_Z.model] = _fit_network(problem)

    def merit(rule: Rule) -> float:
        return problem.judge.score(problem.tune_nz(rule))

    rivals = sorted(problem.fits, key=lambda name: merit(problem.fits[name].rule), reverse=True)
    allowed = next((n for n in rivals if not objection(problem, problem.fits[n].rule)), None)
    rival = problem.fits[allowed or rivals[0]].rule
    rule, notes = _searched(problem, rival, guarded=False), []
    if problem.realistic is not problem.judge and loses_realistically(problem, rule):
        rule = _searched(problem, rival, guarded=True)
        survey = problem.realistic.forecast.survey
        notes.append(f"The search was held to score as well as {BASELINE} under {survey.name}.")
    if allowed and (objection(problem, rule) or merit(rule) < merit(rival)):
        return Fit(rival, notes=(f"The search found nothing better than {allowed}'s bins.",))
    return Fit(rule, notes=tuple(notes))
