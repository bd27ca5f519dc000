"""Redshift PDFs reduced to (rows, 3): z_phot, z_sigma and z_conf.

They are the mean, the half-width of the central 68% interval, and the probability within
z_sigma (1 + z_phot) of the mean, as for the forest. A grid is (1, points) or (rows, points).
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_LOW, _HIGH = 0.158655, 0.841345
_BISECTIONS = 24


def summarise_histograms(edges: Floats, density: Floats) -> Floats:
    """PDFs that are constant between `edges`."""
    return _summarise_cells(edges, np.maximum(density, 0) * np.diff(edges))


def summarise_interpolated(z: Floats, density: Floats) -> Floats:
    """PDFs that are sampled at `z`, integrated by the trapezoid rule."""
    density = np.maximum(density, 0)
    return _summarise_cells(z, (density[:, :-1] + density[:, 1:]) * np.diff(z))


def summarise_quantiles(levels: Floats, z: Floats) -> Floats:
    """PDFs whose CDF reaches `levels` at `z`. Tails beyond the outer levels sit at those."""
    finite = np.isfinite(z)
    z = np.clip(
        z,
        np.min(z, axis=1, keepdims=True, where=finite, initial=np.inf),
        np.max(z, axis=1, keepdims=True, where=finite, initial=-np.inf),
    )
    mass = np.diff(levels, prepend=0.0, append=1.0)
    return _summarise_cells(np.pad(z, ((0, 0), (1, 1)), mode="edge"), mass.repeat(len(z), axis=0))


def summarise_mixtures(means: Floats, sigmas: Floats, weights: Floats | None = None) -> Floats:
    """Sums of Gaussians, each argument (rows, components)."""
    from scipy.special import ndtr

    shares = np.ones_like(means) if weights is None else weights
    shares = shares / shares.sum(axis=1, keepdims=True)
    sigmas = np.where(sigmas >= 0, np.maximum(sigmas, 1e-9), np.nan)

    def cdf(z: Floats) -> Floats:
        return (shares * ndtr((z[:, None] - means) / sigmas)).sum(axis=1)

    def quantile(level: float) -> Floats:
        low, high = (means - 2 * sigmas).min(axis=1), (means + 2 * sigmas).max(axis=1)
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            below = cdf(middle) < level
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return (low + high) / 2

    mean = (shares * means).sum(axis=1)
    sigma = (quantile(_HIGH) - quantile(_LOW)) / 2
    reach = sigma * (1 + mean)
    return np.column_stack([mean, sigma, cdf(mean + reach) - cdf(mean - reach)])


def _summarise_cells(edges: Floats, mass: Floats) -> Floats:
    """`mass` (rows, cells) is spread evenly within each cell, and need not add up to 1."""
    cdf = np.zeros((len(mass), mass.shape[1] + 1))
    np.cumsum(mass, axis=1, out=cdf[:, 1:])
    total = cdf[:, -1]
    mean = (mass * ((edges[:, :-1] + edges[:, 1:]) / 2)).sum(axis=1) / total
    edges = np.broadcast_to(edges, cdf.shape)
    sigma = (_interpolate(_HIGH * total, cdf, edges) - _interpolate(_LOW * total, cdf, edges)) / 2
    reach = sigma * (1 + mean)
    inside = _interpolate(mean + reach, edges, cdf) - _interpolate(mean - reach, edges, cdf)
    return np.column_stack([mean, sigma, inside / total])


def _interpolate(x: Floats, xs: Floats, ys: Floats) -> Floats:
    """np.interp, row by row."""
    rows = np.arange(len(x))
    upper = np.clip(np.count_nonzero(xs < x[:, None], axis=1), 1, xs.shape[1] - 1)
    x0, x1, y0, y1 = xs[rows, upper - 1], xs[rows, upper], ys[rows, upper - 1], ys[rows, upper]
    return y0 + (y1 - y0) * np.clip((x - x0) / np.maximum(x1 - x0, 1e-300), 0, 1)
