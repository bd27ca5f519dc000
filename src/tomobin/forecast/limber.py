"""Limber spectra and their derivatives as matrix products, and the way back for gradients."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tomobin.forecast.kernels import Kernels
from tomobin.forecast.nz import Array

Index = NDArray[np.intp]

_CELLS_IN_CACHE = 128


@lru_cache(maxsize=64)
def all_pairs(n_tracers: int) -> tuple[Index, Index, Index]:
    """The pairs i <= j, and the (n, n) table of each pair's position in that list."""
    i, j = np.triu_indices(n_tracers)
    position = np.empty((n_tracers, n_tracers), dtype=np.intp)
    position[i, j] = position[j, i] = np.arange(len(i))
    return i, j, position


class Limber:
    """The spectra of a set of kernels. `table` is (1 + 7, n_ell, n_z), as in `Tables.limber`.

    `signal` is (n_ell, n_tracers, n_tracers).
    """

    def __init__(self, kernels: Kernels, table: Array) -> None:
        self._kernels, self._table = kernels, table
        # Cells behind the last galaxy add nothing to any spectrum.
        self._depth = depth = 1 + np.flatnonzero(kernels.values.any(axis=0)).max(initial=0)
        values = kernels.values[:, :depth].copy()
        n = len(values)
        self._products = np.empty((n * (n + 1) // 2, depth))
        position = all_pairs(n)[2]
        for row, start in enumerate(position.diagonal().tolist()):
            np.multiply(values[row], values[row:], out=self._products[start : start + n - row])
        self.signal: Array = (table[0, :, :depth] @ self._products.T).take(position, axis=1)

    def derivatives(self, i: Index, j: Index) -> Array:
        """dC_ij / d(each parameter of the kernels): (n_parameters, n_ell, n_pairs)."""
        kernels, depth, (n_tables, n_ell, n_z) = self._kernels, self._depth, self._table.shape
        n = len(kernels.values)
        products = self._products
        if len(i) < len(products):
            products = products[all_pairs(n)[2][i, j]]
        result = np.zeros((len(kernels.priors), n_ell, len(i)))
        cosmological = result[: n_tables - 1].reshape(-1, len(i))
        np.matmul(self._table[1:].reshape(-1, n_z)[:, :depth], products.T, out=cosmological)
        if len(kernels.changes):
            crossed = np.zeros((len(kernels.changes), n_ell * n))
            for cells, weighted in _weighted(self._table[0], kernels.values, depth):
                crossed += kernels.changes[:, cells] @ weighted.T
            by_band = crossed.reshape(-1, n_ell, n)
            for changed, other in ((i, j), (j, i)):
                row, pair = np.divmod(np.flatnonzero(kernels.tracer[:, None] == changed), len(i))
                result[kernels.parameter[row], :, pair] += by_band[row, :, other[pair]]
        return result

    def pull_signal(self, signal_bar: Array) -> Array:
        """The gradient by the kernels, given a symmetric one by `signal`."""
        return _contract(2 * _rows(signal_bar), self._table[0], self._kernels.values, self._depth)

    def pull_derivatives(self, directions: Array, bars: Array) -> tuple[Array, Array]:
        """The gradients by the kernels and by their changes.

        `bars` (r, n_ell, n, n) holds the symmetric gradients by the derivative of the spectra
        along each column of `directions` (n_parameters, r).
        """
        kernels, table = self._kernels, self._table
        values_bar, changes_bar = np.zeros_like(kernels.values), np.zeros_like(kernels.changes)
        for direction, bar in zip(directions.T, bars, strict=True):
            mixing = np.zeros((len(kernels.values), len(kernels.changes)))
            mixing[kernels.tracer, np.arange(len(kernels.changes))] = direction[kernels.parameter]
            table_change = np.tensordot(direction[: len(table) - 1], table[1:], 1)
            rows = 2 * _rows(bar)
            values_bar += _contract(rows, table_change, kernels.values, self._depth)
            # A shift carries galaxies one cell beyond the last.
            values_bar += _contract(rows, table[0], mixing @ kernels.changes, self._depth + 1)
            changes_bar += mixing.T @ self.pull_signal(bar)
        return values_bar, changes_bar


def _weighted(table: Array, kernels: Array, depth: int) -> Iterator[tuple[slice, Array]]:
    """K_j(z) table(l, z) as (n_ell x n, cells), for the first `depth` cells, a few at a time."""
    for start in range(0, min(depth, table.shape[1]), _CELLS_IN_CACHE):
        cells = slice(start, min(start + _CELLS_IN_CACHE, depth))
        product = np.einsum("lz,jz->ljz", table[:, cells], kernels[:, cells])
        yield cells, product.reshape(-1, product.shape[-1])


def _contract(rows: Array, table: Array, kernels: Array, depth: int) -> Array:
    """The sum over l and j of rows[i, (l, j)] table[l, z] kernels[j, z]."""
    result = np.zeros_like(kernels)
    for cells, weighted in _weighted(table, kernels, depth):
        result[:, cells] = rows @ weighted
    return result


def _rows(matrices: Array) -> Array:
    """(n_ell, n, n) as (n, n_ell x n)."""
    return matrices.transpose(1, 0, 2).reshape(matrices.shape[1], -1)
