"""Smooth measures of a bin's n(z), and the ways in which it may be wrong.

`p` is always (n_bins, n_z): the share of each bin's galaxies in each cell. Every function returns
its value and a pullback, which turns a score's gradient with respect to that value into its
gradient with respect to `p`.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from tomobin.forecast.nz import Array

Pullback = Callable[[Array], Array]

OUTLIER_DISTANCE = 0.15  # from the bin's centre, in ln(1 + z)
_OUTLIER_SOFTNESS = 0.02
_NEAR_SIDE_DRAWS = 5


def sum_beyond(values: Array) -> Array:
    """The sum over each cell and all farther ones."""
    return np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]


def row_dot(a: Array, b: Array) -> Array:
    """The sum of a b over the cells, as a column."""
    return (a * b).sum(axis=-1, keepdims=True)


def normalised(counts: Array) -> tuple[Array, Pullback]:
    """Each row over its sum."""
    total = counts.sum(axis=1, keepdims=True)
    p = counts / total
    return p, lambda bar: (bar - row_dot(bar, p)) / total


def mean(p: Array, x: Array) -> tuple[Array, Pullback]:
    """The mean of `x` (n_z,) in each bin, as a column."""
    return row_dot(p, x), lambda bar: bar * x


def centre(p: Array, x: Array) -> tuple[Array, Pullback]:
    """A smooth median of increasing `x`: the expected middle one of five galaxies, as a column."""
    s, dx = sum_beyond(p), np.diff(x, prepend=0.0)
    value = row_dot(s * s * s * (10 - 15 * s + 6 * s * s), dx)
    return value, lambda bar: bar * np.cumsum(30 * (s * (1 - s)) ** 2 * dx, axis=1)


def outlier_flag(p: Array, z: Array, side: int) -> tuple[Array, Pullback]:
    """Near 1 in the cells far below (`side` -1) or far above (+1) each bin's centre, else near 0."""
    x = np.log1p(z)
    middle, pull_middle = centre(p, x)
    flag = expit((side * (x - middle) - OUTLIER_DISTANCE) / _OUTLIER_SOFTNESS)
    return flag, lambda bar: pull_middle(row_dot(bar, flag * (flag - 1)) * side / _OUTLIER_SOFTNESS)


def near_side(p: Array, z: Array, chi: Array) -> tuple[Array, Pullback]:
    """The expected distance of the nearest of five galaxies: a smooth 17th percentile, as a column.

    High outliers are left out, so that they cannot push a scale cut outwards.
    """
    flag, pull_flag = outlier_flag(p, z, +1)
    kept, pull_kept = normalised(p * (1 - flag))
    s, dchi = sum_beyond(kept), np.diff(chi, prepend=0.0)
    slope = s ** (_NEAR_SIDE_DRAWS - 1) * dchi

    def pullback(bar: Array) -> Array:
        kept_bar = pull_kept(bar * _NEAR_SIDE_DRAWS * np.cumsum(slope, axis=1))
        return kept_bar * (1 - flag) - pull_flag(kept_bar * p)

    return row_dot(s, slope), pullback


def shift(p: Array, z: Array) -> tuple[Array, Pullback]:
    """dp per unit of redshift added to every galaxy: -dp/dz, with no flow off the grid."""
    two_dz = 2 * (z[1] - z[0])
    flow = np.zeros((len(p), len(z) + 1))
    flow[:, 1:-1] = (p[:, 1:] + p[:, :-1]) / two_dz

    def pullback(bar: Array) -> Array:
        flow_bar = np.zeros_like(flow)
        flow_bar[:, 1:-1] = np.diff(bar) / two_dz
        return flow_bar[:, 1:] + flow_bar[:, :-1]

    return -np.diff(flow), pullback


def stretch(p: Array, z: Array) -> tuple[Array, Pullback]:
    """dp per unit of fractional stretch about the mean: -d[(z - mean) p]/dz."""
    offset = z - row_dot(p, z)
    change, pull_shift = shift(offset * p, z)

    def pullback(bar: Array) -> Array:
        moved = pull_shift(bar)
        return moved * offset - row_dot(moved, p) * z

    return change, pullback


def outliers(p: Array, z: Array, side: int) -> tuple[Array, Pullback]:
    """dp per unit of fractional growth of the low (`side` -1) or high (+1) outliers."""
    flag, pull_flag = outlier_flag(p, z, side)
    excess = flag - row_dot(p, flag)

    def pullback(bar: Array) -> Array:
        along = row_dot(bar, p)
        return bar * excess - along * flag + pull_flag((bar - along) * p)

    return p * excess, pullback
