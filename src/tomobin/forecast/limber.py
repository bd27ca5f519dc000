"""Limber spectra and their derivatives as matrix products, and the way back for gradients."""

from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from tomobin.forecast.kernels import Kernels
from tomobin.forecast.nz import Array

Index = NDArray[np.intp]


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

    @cached_property
    def _weighted_kernels(self) -> Array:
        """K_j(z) limber(l, z), as (n_ell x n, depth)."""
        return _outer(self._table[0, :, : self._depth], self._kernels.values[:, : self._depth])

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
            crossed = (kernels.changes[:, :depth] @ self._weighted_kernels.T).reshape(-1, n_ell, n)
            for changed, other in ((i, j), (j, i)):
                row, pair = np.nonzero(kernels.tracer[:, None] == changed)
                result[kernels.parameter[row], :, pair] += crossed[row, :, other[pair]]
        return result

    def _against_kernels(self, rows: Array) -> Array:
        result = np.zeros_like(self._kernels.values)
        result[:, : self._depth] = rows @ self._weighted_kernels
        return result

    def pull_signal(self, signal_bar: Array) -> Array:
        """The gradient by the kernels, given a symmetric one by `signal`."""
        return self._against_kernels(2 * _rows(signal_bar))

    def pull_derivative(self, direction: Array, bar: Array) -> tuple[Array, Array]:
        """The gradients by the kernels and by their changes.

        `bar` (n_ell, n, n) is the symmetric gradient by the derivative of the spectra along
        `direction` (n_parameters,).
        """
        kernels, table = self._kernels, self._table
        amounts = direction[kernels.parameter]
        mixing = np.zeros((len(kernels.values), len(amounts)))
        mixing[kernels.tracer, np.arange(len(amounts))] = amounts
        table_change = np.tensordot(direction[: len(table) - 1], table[1:], 1)
        rows = 2 * _rows(bar)
        values_bar = rows @ _outer(table_change, kernels.values)
        values_bar += rows @ _outer(table[0], mixing @ kernels.changes)
        return values_bar, amounts[:, None] * self._against_kernels(rows)[kernels.tracer]


def _outer(table: Array, kernels: Array) -> Array:
    return (table[:, None] * kernels).reshape(-1, table.shape[-1])


def _rows(matrices: Array) -> Array:
    """(n_ell, n, n) as (n, n_ell x n)."""
    return matrices.transpose(1, 0, 2).reshape(matrices.shape[1], -1)
