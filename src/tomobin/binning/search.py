"""The global search: many starts, and moves that gradients cannot make."""

from collections.abc import Sequence

import numpy as np

from tomobin.binning.ascent import Goal, Layout, Summit, assess, climb

STARTS_PER_GROUP = 2
SHORT_CLIMB, LONG_CLIMB = 30, 80
MOVES = 5


def _ranked(layouts: Sequence[Layout], goal: Goal) -> list[int]:
    """The indices of `layouts`, the most promising first."""
    return sorted(range(len(layouts)), key=lambda index: -assess(layouts[index], goal).promise)


def _merged(layout: Layout, index: int) -> Layout:
    """Window `index` joined with the next."""
    levels = np.delete(layout.levels, index)
    levels[index] = layout.levels[index : index + 2].mean()
    return Layout(np.delete(layout.edges, index + 1), levels, layout.collects)


def _halved(layout: Layout, index: int, end: float) -> Layout:
    """Window `index` cut in two."""
    middle = np.minimum(layout.edges[index : index + 2], end).mean()
    levels = np.insert(layout.levels, index, layout.levels[index])
    return Layout(np.insert(layout.edges, index + 1, middle), levels, layout.collects)


def _relocate(summit: Summit, goal: Goal) -> Summit:
    """Take a bin from where it is worth least to where it is worth most, while that helps.

    The score has many local maxima, which differ in how many bins each redshift range gets.
    """
    n_windows, end = len(summit.layout.levels), goal.bounds.z_range[1]
    untried: list[int] = []
    for _ in range(MOVES if n_windows > 2 else 0):
        merges = [_merged(summit.layout, index) for index in range(n_windows - 1)]
        untried = untried or _ranked(merges, goal)
        joined = untried.pop(0)
        moves = [_halved(merges[joined], i, end) for i in range(n_windows - 1) if i != joined]
        trial = climb(moves[_ranked(moves, goal)[0]], goal, SHORT_CLIMB)
        if trial.rank > summit.rank:
            summit, untried = trial, []
    return summit


def search(groups: Sequence[tuple[Goal, Sequence[Layout]]]) -> tuple[int, Layout]:
    """The best layout found from groups of starts, and the index of the group that led to it."""
    summits = [
        (index, climb(starts[start], goal, SHORT_CLIMB, pace=1.5))
        for index, (goal, starts) in enumerate(groups)
        for start in _ranked(starts, goal)[:STARTS_PER_GROUP]
    ]
    winner, summit = max(summits, key=lambda entry: entry[1].rank)
    goal = groups[winner][0]
    summit = _relocate(summit, goal)
    polished = climb(summit.layout, goal, LONG_CLIMB, pace=0.7)
    return winner, max(summit, polished, key=lambda one: one.rank).layout
