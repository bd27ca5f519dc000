"""Gradient ascent on the edges and cuts of all bins at once. It never touches a galaxy."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tomobin.binning.windows import WindowTable
from tomobin.forecast.nz import Z_CENTRES

Array = NDArray[np.float64]

Z_STEP, LEVEL_STEP = 0.012, 0.04
"""Adam's first steps: in photo-z over (1 + z), and as a share of all levels."""
Z_BLUR, LEVEL_BLUR = 0.008, 0.04
"""The half-widths, in the same units, over which slopes are taken to average out sampling noise."""
PUSH = 4.0
"""The slope of the log score with which a broken constraint pushes back."""
NEAR_Z = 0.2
STRAY_DZ = 0.15
"""A galaxy strays if its true redshift is this many (1 + z) outside its bin's window."""
STRAY_COST = 0.3
"""The log score that a window loses per unit of its share of strays beyond the allowance."""


@dataclass(frozen=True)
class Layout:
    """Touching windows in photo-z, and the score level that each demands."""

    edges: Array
    """(windows + 1,). The last may be infinite."""
    levels: Array
    collects: bool
    """Whether one more bin takes all the galaxies that no window does."""

    def nz(self, table: WindowTable) -> Array:
        windows = table.nz(self.edges, self.levels)
        if not self.collects:
            return windows
        return np.vstack([windows, np.maximum(table.total - windows.sum(axis=0), 0.0)])


@dataclass(frozen=True)
class Term:
    """A sample's histogram, and callables that score its binned n(z)."""

    table: WindowTable
    score: Callable[[Array], float]
    score_and_gradient: Callable[[Array], tuple[float, Array]]


@dataclass(frozen=True)
class Bounds:
    z_range: tuple[float, float]
    open_top: bool
    """Whether a window that reaches the end of the range takes all higher photo-z too."""
    min_width: float
    min_density: float
    stray_allowance: float
    width_allowance: float
    """In ln(1 + z). Each window but the last pays for more width with as much log score."""
    end_level: float = 0.0
    """The least level of the last window, and of those that start below NEAR_Z."""


@dataclass(frozen=True)
class Goal:
    """Maximise `objective`, within `bounds`, while `guard` scores at least `guard_floor`."""

    objective: Term
    bounds: Bounds
    guard: Term | None = None
    guard_floor: float = 1.0


@dataclass(frozen=True)
class Summit:
    layout: Layout
    merit: float
    """The score, less the costs of strays and of wide windows."""
    broken: float
    """How far the constraints are from being met; 0 when they are."""

    @property
    def rank(self) -> tuple[float, float]:
        return -self.broken, self.merit

    @property
    def promise(self) -> float:
        """For layouts that are yet to be climbed from, where a small breach is soon mended."""
        return self.merit * float(np.exp(-self.broken / 10))


def _ordered(values: Array) -> Array:
    """A non-decreasing sequence near `values`: the mean of its upper and lower envelopes."""
    return (np.maximum.accumulate(values) + np.minimum.accumulate(values[::-1])[::-1]) / 2


def _within(layout: Layout, goal: Goal) -> Layout:
    """The nearby layout whose windows are in range and wide enough."""
    bounds, (low, end) = goal.bounds, goal.bounds.z_range
    reserved = np.arange(len(layout.edges)) * bounds.min_width
    free = _ordered(np.minimum(layout.edges, end) - reserved)
    edges = np.clip(free, low, end - reserved[-1]) + reserved
    if bounds.open_top and not layout.collects and edges[-1] > end - 1e-9:
        edges[-1] = np.inf
    least = bounds.end_level * np.append(edges[:-2] < NEAR_Z, True)
    levels = np.clip(layout.levels, least, goal.objective.table.n_levels - 1)
    return Layout(edges, levels, layout.collects)


def _strays(layout: Layout, nz: Array, goal: Goal) -> tuple[float, Array]:
    """The cost of strays, and its gradient in n(z).

    Forecasts count any known n(z) as information, so without this the search would make
    two-peaked bins, or a low bin out of distant galaxies that have wrong photo-z.
    """
    log_edges, log_z = np.log1p(layout.edges)[:, None], np.log1p(Z_CENTRES)
    astray = (log_z < log_edges[:-1] - STRAY_DZ) | (log_z > log_edges[1:] + STRAY_DZ)
    windows, gradient = nz[: len(astray)], np.zeros_like(nz)
    density = np.maximum(windows.sum(axis=1, keepdims=True), 1e-300)
    share = (windows * astray).sum(axis=1, keepdims=True) / density
    excess = np.maximum(share - goal.bounds.stray_allowance, 0)
    gradient[: len(astray)] = np.minimum(excess / 0.02, 1) * (astray - share) / density
    return STRAY_COST * excess.sum(), STRAY_COST * gradient


def _excess_width(layout: Layout, goal: Goal) -> Array:
    """(windows,). A wide window with a hard cut breaks up into several peaks."""
    widths = np.append(np.diff(np.log1p(layout.edges[:-1])), 0)
    return np.maximum(widths - goal.bounds.width_allowance, 0)


def _summit(layout: Layout, goal: Goal, nz: Array, score: float, guarded: float) -> Summit:
    thin = np.maximum(1 - nz.sum(axis=1) / goal.bounds.min_density, 0).sum()
    merit = score * np.exp(-_strays(layout, nz, goal)[0] - _excess_width(layout, goal).sum())
    return Summit(layout, merit, thin + max(1 - guarded / goal.guard_floor, 0.0))


def assess(layout: Layout, goal: Goal) -> Summit:
    """The merit of a layout, once it is moved within the bounds."""
    layout = _within(layout, goal)
    nz, guard = layout.nz(goal.objective.table), goal.guard
    guarded = guard.score(layout.nz(guard.table)) if guard else np.inf
    return _summit(layout, goal, nz, goal.objective.score(nz), guarded)


def slopes(layout: Layout, table: WindowTable, by_nz: Array) -> Array:
    """A function's slopes in the edges and then the levels, from its gradient in n(z)."""
    by_window = by_nz[:-1] - by_nz[-1] if layout.collects else by_nz
    edges, levels = np.minimum(layout.edges, table.z_nodes[-1]), layout.levels

    def along_z(z: Array) -> Array:
        blur = Z_BLUR * (1 + z)
        change = table.below(z + blur, levels) - table.below(z - blur, levels)
        return (change * by_window).sum(axis=1) / (2 * blur)

    blur = LEVEL_BLUR * table.n_levels
    up, down = np.minimum(levels + blur, table.n_levels), np.maximum(levels - blur, 0)
    change = table.nz(layout.edges, up) - table.nz(layout.edges, down)
    by_edge = np.append(0, along_z(edges[1:])) - np.append(along_z(edges[:-1]), 0)
    return np.append(by_edge, (change * by_window).sum(axis=1) / (up - down))


def _assess_with_slopes(layout: Layout, goal: Goal) -> tuple[Summit, Array]:
    """The slopes are those of the log of the merit, plus pushes towards the constraints."""
    nz, guarded = layout.nz(goal.objective.table), np.inf
    score, gradient = goal.objective.score_and_gradient(nz)
    density, least = nz.sum(axis=1), goal.bounds.min_density
    # Each push starts a little inside its limit, so that the ascent settles on the right side.
    push = PUSH * np.clip(1.15 - density / least, 0, 0.25) / np.maximum(density, least / 4)
    gradient = gradient / (score or 1.0) + push[:, None] - _strays(layout, nz, goal)[1]
    total = slopes(layout, goal.objective.table, gradient)
    wide = np.minimum(_excess_width(layout, goal) / 0.01, 1)
    total[: len(layout.edges)] += np.diff(wide, prepend=0, append=0) / (1 + layout.edges)
    if goal.guard is not None:
        guarded, gradient = goal.guard.score_and_gradient(layout.nz(goal.guard.table))
        weight = PUSH * np.clip((1.01 - guarded / goal.guard_floor) / 0.02, 0, 1)
        total += slopes(layout, goal.guard.table, weight * gradient / (guarded or 1.0))
    return _summit(layout, goal, nz, score, guarded), total


def climb(start: Layout, goal: Goal, steps: int, *, pace: float = 1.0) -> Summit:
    """The best layout met in `steps` of projected Adam, with a step size that falls to zero."""
    layout, visited = _within(start, goal), []
    mean = square = np.zeros(len(start.edges) + len(start.levels))
    for step in range(1, steps + 1):
        summit, slope = _assess_with_slopes(layout, goal)
        visited.append(summit)
        mean, square = 0.8 * mean + 0.2 * slope, 0.95 * square + 0.05 * slope**2
        move = mean / (1 - 0.8**step) / (np.sqrt(square / (1 - 0.95**step)) + 1e-12)
        by_edge, by_level = np.split(move * pace * (1 - step / (steps + 1)), [len(start.edges)])
        edges = np.minimum(layout.edges, goal.bounds.z_range[1])
        levels = layout.levels + LEVEL_STEP * goal.objective.table.n_levels * by_level
        layout = _within(
            Layout(edges + Z_STEP * (1 + edges) * by_edge, levels, start.collects), goal
        )
    return max(visited, key=lambda summit: summit.rank)
