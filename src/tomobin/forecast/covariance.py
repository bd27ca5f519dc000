"""Information in Gaussian spectra: F_ab = sum over bands of d_a' Cov^-1 d_b, where

    Cov(C_ij, C_mn) = (C_im C_jn + C_in C_jm) / modes,

and C (n_ell, n, n) is signal plus noise. Each function returns F and a pullback. The pullback
takes U (n_parameters, r) and gives the gradients of tr(U' F U).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dpotrf

from tomobin.errors import InputError
from tomobin.forecast.limber import Index, all_pairs
from tomobin.forecast.nz import Array


@dataclass(frozen=True)
class Gradients:
    derivatives: Array  # (r, n_ell, n, n), by the derivative of the spectra along each column of U
    observed: Array  # (n_ell, n, n), by C
    weights: Array | None  # (n_ell, n_pairs)


Information = tuple[Array, Callable[[Array], Gradients]]


def _gradients(solved: Array, observed: Array, modes: Array) -> tuple[Array, Array]:
    """Gradients by derivatives and by C, from Cov^-1 d spread over symmetric matrices."""
    scaled = 2 * modes[:, None, None] * solved
    return scaled, -2 * (scaled @ observed @ solved).sum(axis=0)


def complete_information(observed: Array, derivatives: Array, modes: Array) -> Information:
    """With every pair kept, F_ab = sum of modes / 2 x Tr(C^-1 dC_a C^-1 dC_b).

    `derivatives` is (n_parameters, n_ell, n_pairs), in the order of `all_pairs`.
    """
    scale = np.einsum("lii->li", observed) ** -0.5
    scale = scale[:, :, None] * scale[:, None, :]
    inverse = np.linalg.inv(observed * scale) * scale
    ratios = inverse @ derivatives.take(all_pairs(observed.shape[1])[2], axis=2)
    transposed = np.multiply(ratios.swapaxes(2, 3), modes[:, None, None] / 2, order="C")
    fisher = ratios.reshape(len(ratios), -1) @ transposed.reshape(len(ratios), -1).T

    def pullback(directions: Array) -> Gradients:
        solved = np.tensordot(directions.T, ratios, 1) @ inverse / 2
        return Gradients(*_gradients(solved, observed, modes), None)

    return (fisher + fisher.T) / 2, pullback


def selected_information(
    observed: Array, derivatives: Array, modes: Array, i: Index, j: Index, weights: Array
) -> Information:
    """F from the pairs (i, j) alone, each with a weight (n_ell, n_pairs) between 0 and 1.

    A spectrum's variance is divided by its weight, so it fades out smoothly at a cut.
    """
    fisher = np.zeros((len(derivatives),) * 2)
    bands = []
    for band in np.flatnonzero(weights.any(axis=1)):
        kept = np.flatnonzero(weights[band])
        a, b = i[kept], j[kept]
        with_a, with_b = observed[band].take(a, axis=1), observed[band].take(b, axis=1)
        covariance = with_a[a] * with_b[b]
        covariance += with_b[a] * with_a[b]
        covariance.flat[:: len(kept) + 1] /= weights[band, kept]
        factor, failed = dpotrf(covariance.T, lower=True, overwrite_a=True, clean=False)
        if failed:
            raise InputError("The spectra's covariance is singular. Lower the galaxy density.")
        whitened = dtrsm(1.0, factor, derivatives[:, band, kept], side=1, lower=True, trans_a=True)
        fisher += modes[band] * (whitened @ whitened.T)
        bands.append((band, kept, factor, whitened))

    def pullback(directions: Array) -> Gradients:
        solved = np.zeros((directions.shape[1], *weights.shape))
        for band, kept, factor, whitened in bands:
            solved[:, band, kept] = dtrsm(1.0, factor, directions.T @ whitened, side=1, lower=True)
        n = observed.shape[1]
        derivatives_bar, observed_bar = _gradients(_spread(solved, i, j, n), observed, modes)

        # The variance that the weights add, (C_ii C_jj + C_ij^2) (1 / weight - 1).
        power, cross = np.einsum("lii->li", observed), observed[:, i, j]
        per_weight = modes[:, None] * ((solved / np.where(weights, weights, 1)) ** 2).sum(axis=0)
        added_bar = _spread(per_weight * weights * (weights - 1), i, j, n)
        observed_bar += 2 * added_bar * observed
        observed_bar[:, range(n), range(n)] += 2 * np.einsum("lij,lj->li", added_bar, power)
        weights_bar = per_weight * (power[:, i] * power[:, j] + cross**2)
        return Gradients(derivatives_bar, observed_bar, weights_bar)

    return fisher, pullback


def _spread(values: Array, i: Index, j: Index, n: int) -> Array:
    """Values by pair as symmetric (n, n) matrices, with half of each on either side."""
    matrices = np.zeros((*values.shape[:-1], n, n))
    matrices[..., i, j] = values / 2
    return matrices + matrices.swapaxes(-1, -2)
