"""Smooth measures of a bin's n(z), and the ways in which it may be wrong.

`p` is always (n_bins, n_z): the share of each bin's galaxies in each cell. Every function returns
its value and a pullback, which turns a score's gradient with respect to that value into its
gradient with respect to `p`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tomobin.forecast.nz import Array

Pullback = Callable[[Array], Array]
Traced = tuple[Array, Pullback]

OUTLIER_DISTANCE = 0.15  # from the bin's centre, in ln(1 + z)
_OUTLIER_SOFTNESS = 0.02


def sum_beyond(values: Array) -> Array:
    """The sum over each cell and all farther ones."""
    return np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]


def row_dot(a: Array, b: Array) -> Array:
    """The sum of a b over the cells, as a column."""
    return np.vecdot(a, b)[..., None]


def normalised(counts: Array) -> Traced:
    """Each row over its sum."""
    total = counts.sum(axis=1, keepdims=True)
    p = counts / total
    return p, lambda bar: (bar - row_dot(bar, p)) / total


def mean(p: Array, x: Array) -> Traced:
    """The mean of `x` (n_z,) in each bin, as a column."""
    return row_dot(p, x), lambda bar: bar * x


def centre(p: Array, x: Array) -> Traced:
    """A smooth median of increasing `x`: the expected middle one of five galaxies, as a column."""
    s, dx = sum_beyond(p), np.diff(x, prepend=0.0)
    value = (s * s * s * (10 + s * (6 * s - 15))) @ dx
    return value[:, None], lambda bar: bar * np.cumsum(30 * (s * (1 - s)) ** 2 * dx, axis=1)


class Parts(NamedTuple):
    """Each bin's galaxies, split softly by their distance from its centre. They add up to p."""

    low: Traced
    core: Traced
    high: Traced


def split(p: Array, z: Array) -> Parts:
    """The low outliers, the core and the high outliers of each bin."""
    x = np.log1p(z)
    middle, pull_middle = centre(p, x)
    odds = np.exp(x / _OUTLIER_SOFTNESS) * np.exp(-middle / _OUTLIER_SOFTNESS)
    threshold = np.exp(OUTLIER_DISTANCE / _OUTLIER_SOFTNESS)
    low, high = 1 / (1 + odds * threshold), odds / (odds + threshold)
    low_slope, high_slope = low * (1 - low), high * (high - 1)  # by middle, times the softness

    def part(share: Array, slope: Array) -> Traced:
        return (
            p * share,
            lambda bar: bar * share + pull_middle(row_dot(bar * p, slope) / _OUTLIER_SOFTNESS),
        )

    core = part(1 - low - high, -low_slope - high_slope)
    return Parts(part(low, low_slope), core, part(high, high_slope))


def near_side(p: Array, high: Traced, chi: Array) -> Traced:
    """The expected distance of the nearest of five galaxies: a smooth 17th percentile, as a column.

    The `high` outliers are left out, so that they cannot push a scale cut outwards.
    """
    outliers, pull_outliers = high
    kept, pull_kept = normalised(p - outliers)
    s = sum_beyond(kept)
    slope = np.square(s * s) * np.diff(chi, prepend=0.0)

    def pullback(bar: Array) -> Array:
        kept_bar = pull_kept(5 * bar * np.cumsum(slope, axis=1))
        return kept_bar - pull_outliers(kept_bar)

    return row_dot(s, slope), pullback


def shift(p: Array, z: Array) -> Traced:
    """dp per unit of redshift added to every galaxy: -dp/dz, with no flow off the grid."""
    two_dz = 2 * (z[1] - z[0])
    flow = np.zeros((len(p), len(z) + 1))
    flow[:, 1:-1] = (p[:, 1:] + p[:, :-1]) / two_dz

    def pullback(bar: Array) -> Array:
        flow_bar = np.zeros_like(flow)
        flow_bar[:, 1:-1] = np.diff(bar) / two_dz
        return flow_bar[:, 1:] + flow_bar[:, :-1]

    return -np.diff(flow), pullback


def stretch(part: Traced, z: Array) -> Traced:
    """dp per unit of fractional stretch of `part` about its own mean."""
    q, pull_q = part
    total = q.sum(axis=1, keepdims=True) + 1e-9  # a two-peaked bin may have no core
    offset = z - row_dot(q, z) / total
    change, pull_shift = shift(offset * q, z)

    def pullback(bar: Array) -> Array:
        moved = pull_shift(bar)
        return pull_q((moved - row_dot(moved, q) / total) * offset)

    return change, pullback


def drift(part: Traced, z: Array) -> Traced:
    """dp per unit of ln(1 + z) added to the galaxies of `part`."""
    q, pull_q = part
    change, pull_shift = shift(q * (1 + z), z)
    return change, lambda bar: pull_q(pull_shift(bar) * (1 + z))


def swell(part: Traced, p: Array) -> Traced:
    """dp per unit of fractional growth of `part`, with the bin's total held."""
    q, pull_q = part
    share = q.sum(axis=1, keepdims=True)
    return q - share * p, lambda bar: pull_q(bar - row_dot(bar, p)) - share * bar
