"""Limber spectra and their derivatives as matrix products, and the way back for gradients."""

from functools import lru_cache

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
    """The spectra of a set of kernels. `table` is (1 + 7, n_ell, n_z), as in `Tables.limber`."""

    def __init__(self, kernels: Kernels, table: Array) -> None:
        self._kernels, self._table = kernels, table
        values = kernels.values
        n, n_z = values.shape
        self._products = np.empty((n * (n + 1) // 2, n_z))
        position = all_pairs(n)[2]
        for row in range(n):
            start = position[row, row]
            np.multiply(values[row], values[row:], out=self._products[start : start + n - row])
        self.signal: Array = (table[0] @ self._products.T)[:, position]  # (n_ell, n, n)
        self._weighted: Array | None = None

    def _weighted_kernels(self) -> Array:
        """K_j(z) limber(l, z), as (n_ell x n, n_z)."""
        if self._weighted is None:
            self._weighted = _outer(self._table[0], self._kernels.values)
        return self._weighted

    def derivatives(self, i: Index, j: Index) -> Array:
        """dC_ij / d(each parameter of the kernels): (n_parameters, n_ell, n_pairs)."""
        kernels, (n_tables, n_ell, n_z) = self._kernels, self._table.shape
        n = len(kernels.values)
        products = self._products
        if len(i) < len(products):
            products = products[all_pairs(n)[2][i, j]]
        result = np.zeros((len(kernels.priors), n_ell, len(i)))
        cosmological = result[: n_tables - 1].reshape(-1, len(i))
        np.matmul(self._table[1:].reshape(-1, n_z), products.T, out=cosmological)
        if len(kernels.changes):
            crossed = (kernels.changes @ self._weighted_kernels().T).reshape(-1, n_ell, n)
            for changed, other in ((i, j), (j, i)):
                row, pair = np.nonzero(kernels.tracer[:, None] == changed)
                result[kernels.parameter[row], :, pair] += crossed[row, :, other[pair]]
        return result

    def pull_signal(self, signal_bar: Array) -> Array:
        """The gradient by the kernels, given a symmetric one by `signal`."""
        return 2 * _rows(signal_bar) @ self._weighted_kernels()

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
        return values_bar, mixing.T @ (rows @ self._weighted_kernels())


def _outer(table: Array, kernels: Array) -> Array:
    return (table[:, None] * kernels).reshape(-1, table.shape[-1])


def _rows(matrices: Array) -> Array:
    """(n_ell, n, n) as (n, n_ell x n)."""
    return matrices.transpose(1, 0, 2).reshape(matrices.shape[1], -1)
