"""Gradient ascent on the windows and cuts of all bins at once. It never touches a galaxy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tomobin.binning.windows import WindowTable

Array = NDArray[np.float64]

Z_STEP, LEVEL_STEP = 0.012, 0.04
"""Adam's first steps: in photo-z over (1 + z), and as a share of all levels."""
Z_BLUR, LEVEL_BLUR = 0.008, 0.04
"""The half-widths, in the same units, over which slopes are taken to average out sampling noise."""
PENALTY = 4.0


@dataclass(frozen=True)
class Layout:
    """Three numbers a window: where it starts, where it ends, and the score level that it needs."""

    lows: Array
    tops: Array
    levels: Array
    collects: bool
    """Whether one more bin takes all the galaxies that are in no window."""

    def nz(self, table: WindowTable) -> Array:
        windows = table.nz(self.lows, self.tops, self.levels)
        if not self.collects:
            return windows
        return np.vstack([windows, np.maximum(table.total - windows.sum(axis=0), 0.0)])


@dataclass(frozen=True)
class Term:
    """A sample's histogram, and a callable from its binned n(z) to a score and its gradient."""

    table: WindowTable
    score: Callable[[Array], tuple[float, Array]]


@dataclass(frozen=True)
class Bounds:
    z_range: tuple[float, float]
    open_top: bool
    """Whether a window that reaches the end of the range takes all higher photo-z too."""
    min_width: float
    min_density: float


@dataclass(frozen=True)
class Goal:
    """Maximise `objective`, within `bounds`, while `guard` scores at least `guard_floor`."""

    objective: Term
    bounds: Bounds
    guard: Term | None = None
    guard_floor: float = 0.0


def _opened(layout: Layout, bounds: Bounds) -> Layout:
    if not (bounds.open_top and layout.tops[-1] >= bounds.z_range[1] - 1e-9):
        return layout
    return replace(layout, tops=np.append(layout.tops[:-1], np.inf))


def _slopes(layout: Layout, table: WindowTable, by_nz: Array) -> Array:
    """(3, windows): a score's slopes in lows, tops and levels, from its gradient in n(z)."""
    by_window = by_nz[:-1] - by_nz[-1] if layout.collects else by_nz
    lows, tops, levels = layout.lows, np.minimum(layout.tops, table.z_nodes[-1]), layout.levels

    def along_z(z: Array) -> Array:
        blur = Z_BLUR * (1 + z)
        return (table.below(z + blur, levels) - table.below(z - blur, levels)) / (2 * blur[:, None])

    blur = LEVEL_BLUR * table.n_levels
    up, down = np.minimum(levels + blur, table.n_levels), np.maximum(levels - blur, 0)
    along_level = table.nz(lows, layout.tops, up) - table.nz(lows, layout.tops, down)
    changes = [-along_z(lows), along_z(tops), along_level / (up - down)[:, None]]
    return np.einsum("pbz,bz->pb", np.array(changes), by_window)


def _assess(layout: Layout, goal: Goal) -> tuple[float, float, Array]:
    """The log of the objective, how far the constraints are broken, and the penalised slopes."""
    nz = layout.nz(goal.objective.table)
    score, gradient = goal.objective.score(nz)
    density, least = np.maximum(nz.sum(axis=1), 1e-300), goal.bounds.min_density
    broken = float(np.maximum(1 - density / least, 0).sum())
    # The push starts a little inside each limit, so that the ascent settles on its right side.
    push = PENALTY * np.clip(1.15 - density / least, 0, 0.25) / np.maximum(density, least / 4)
    slopes = _slopes(layout, goal.objective.table, gradient / score + push[:, None])
    if goal.guard is not None:
        guarded, gradient = goal.guard.score(layout.nz(goal.guard.table))
        shortfall = 1 - guarded / goal.guard_floor
        broken += max(shortfall, 0.0)
        weight = PENALTY * np.clip(shortfall / 0.02 + 0.5, 0, 1)
        slopes += _slopes(layout, goal.guard.table, weight * gradient / guarded)
    return float(np.log(score)), broken, slopes


def _ordered(values: Array) -> Array:
    """A non-decreasing sequence near `values`: the mean of its upper and lower envelopes."""
    return (np.maximum.accumulate(values) + np.minimum.accumulate(values[::-1])[::-1]) / 2


def within(layout: Layout, bounds: Bounds, n_levels: int) -> Layout:
    """The nearby layout whose windows are in range, in order, and wide enough."""
    low, top = bounds.z_range
    ends = np.column_stack([layout.lows, np.minimum(layout.tops, top)]).ravel()
    reserved = (np.arange(len(ends)) + 1) // 2 * bounds.min_width
    ends = np.clip(_ordered(ends - reserved), low, top - reserved[-1]) + reserved
    levels = np.clip(layout.levels, 0, n_levels - 1)
    return _opened(
        Layout(ends[::2], np.maximum(ends[1::2], ends[::2]), levels, layout.collects), bounds
    )


@dataclass(frozen=True)
class Summit:
    layout: Layout
    log_score: float
    broken: float

    @property
    def rank(self) -> tuple[float, float]:
        return -self.broken, self.log_score


def climb(start: Layout, goal: Goal, steps: int, *, pace: float = 1.0) -> Summit:
    """The best layout met in `steps` of projected Adam, with a step size that falls to zero."""
    n_levels, top = goal.objective.table.n_levels, goal.bounds.z_range[1]
    layout, visited = within(start, goal.bounds, n_levels), []
    mean = square = np.zeros((3, len(start.lows)))
    for step in range(1, steps + 1):
        log_score, broken, slopes = _assess(layout, goal)
        visited.append(Summit(layout, log_score, broken))
        mean, square = 0.8 * mean + 0.2 * slopes, 0.95 * square + 0.05 * slopes**2
        move = mean / (1 - 0.8**step) / (np.sqrt(square / (1 - 0.95**step)) + 1e-12)
        move *= pace * (1 - step / (steps + 1))
        z_step = Z_STEP * (1 + layout.lows)
        moved = Layout(
            layout.lows + z_step * move[0],
            np.minimum(layout.tops, top) + z_step * move[1],
            layout.levels + LEVEL_STEP * n_levels * move[2],
            layout.collects,
        )
        layout = within(moved, goal.bounds, n_levels)
    return max(visited, key=lambda summit: summit.rank)


def search(starts: Sequence[Layout], goal: Goal, *, first: int = 40, second: int = 120) -> Summit:
    """Climb a little from every start, then far from the best."""
    leader = max((climb(start, goal, first) for start in starts), key=lambda summit: summit.rank)
    return max(leader, climb(leader.layout, goal, second, pace=0.7), key=lambda summit: summit.rank)
