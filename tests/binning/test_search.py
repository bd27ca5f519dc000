from dataclasses import replace

import numpy as np
import pytest

from tomobin.binning import ascent
from tomobin.binning.ascent import Bounds, Goal, Layout, Term, assess, climb
from tomobin.binning.edges import bin_index
from tomobin.binning.search import search
from tomobin.binning.windows import WindowTable

NODES, LEVELS = np.linspace(0, 3, 301), 10
START = Layout(np.array([0, 0.8, 1.2, 1.6, 3.0]), np.full(4, 5.0), False)


@pytest.fixture(scope="module")
def goal(toy):
    judge, z_phot, score = toy
    table = WindowTable.build(judge, z_phot, NODES, (score * LEVELS).astype(int), LEVELS)
    bounds = Bounds((0, 3), True, 0.05, 0.01, stray_allowance=1, width_allowance=np.inf)
    return Goal(Term(table, judge.score, judge.score_and_gradient), bounds)


@pytest.mark.parametrize("collects", [False, True])
def test_the_table_gives_the_nz_of_labelling_every_galaxy(toy, goal, collects):
    judge, z_phot, score = toy
    layout = Layout(NODES[[10, 50, 90, 200]], np.array([0.0, 3.0, 7.0]), collects)
    bins = bin_index(z_phot, layout.edges)
    kept = (z_phot >= NODES[10]) & (z_phot < NODES[200]) & (score * LEVELS >= layout.levels[bins])
    plain = judge.nz(np.where(kept, bins, 3 if collects else -1), 3 + collects)
    np.testing.assert_allclose(layout.nz(goal.objective.table), plain, atol=1e-10)


@pytest.mark.parametrize("collects", [False, True])
def test_slopes_agree_with_differences_of_the_score(goal, collects):
    term, values = goal.objective, np.array([0.2, 0.5, 0.9, 1.4, 3.5, 2.5, 4.5])

    def layout(x):
        return Layout(x[:4], x[4:], collects)

    steps = np.diag([*(ascent.Z_BLUR * (1 + values[:4])), 0.4, 0.4, 0.4])
    up, down = (
        np.array([term.score(layout(values + sign * step).nz(term.table)) for step in steps])
        for sign in (1, -1)
    )
    gradient = term.score_and_gradient(layout(values).nz(term.table))[1]
    found = ascent.slopes(layout(values), term.table, gradient) * steps.diagonal()
    np.testing.assert_allclose(found, (up - down) / 2, atol=0.05 * np.abs(up - down).max())


def test_the_search_beats_its_start_and_a_plain_climb(goal):
    _, layout = search([(goal, [START])])
    assert assess(layout, goal).merit > climb(START, goal, 30).merit > assess(START, goal).merit


def test_limits_hold(goal):
    bounds = replace(
        goal.bounds, z_range=(0.2, 1.3), open_top=False, min_width=0.2, min_density=2.5
    )
    _, layout = search([(replace(goal, bounds=bounds), [START])])
    assert layout.edges[0] >= 0.2
    assert layout.edges[-1] <= 1.3 + 1e-9
    assert np.diff(layout.edges).min() >= 0.2 - 1e-9
    assert layout.nz(goal.objective.table).sum(axis=1).min() >= 2.5


def test_a_guard_is_kept_at_a_price(goal):
    def first_bin(nz):
        gradient = np.zeros_like(nz)
        gradient[0] = 1
        return nz[0].sum(), gradient

    table = goal.objective.table
    free = climb(START, goal, 120)
    floor = 1.5 * free.layout.nz(table)[0].sum()
    guard = Term(table, lambda nz: first_bin(nz)[0], first_bin)
    held = climb(free.layout, replace(goal, guard=guard, guard_floor=floor), 80)
    assert held.layout.nz(table)[0].sum() >= floor
    assert 0.5 * free.merit < held.merit < free.merit


def test_strays_and_width_cost_merit(goal):
    layout = replace(START, levels=np.zeros(4))
    for change in ({"stray_allowance": 0}, {"width_allowance": 0.3}):
        strict = replace(goal, bounds=replace(goal.bounds, **change))
        assert assess(layout, strict).merit < 0.999 * assess(layout, goal).merit
