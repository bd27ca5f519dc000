"""One histogram over (photo-z, score, true z), from which any bin's n(z) is read off."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tomobin.binning.judge import Judge

Array = NDArray[np.float64]


@dataclass(frozen=True)
class WindowTable:
    """The n(z) of the galaxies below each photo-z node and at or above each score level.

    Between nodes and levels the table is interpolated, so an n(z) is continuous in both.
    """

    z_nodes: Array
    """Increasing. One more node, at infinity, is implied."""
    cumulative: Array
    """(nodes + 1, levels + 1, cells)"""

    @classmethod
    def build(
        cls,
        judge: Judge,
        z_phot: NDArray[np.floating],
        z_nodes: Array,
        levels: NDArray[np.integer] | None = None,
        n_levels: int = 1,
    ) -> Self:
        """Histogram the judge's sample. `levels` ranks each row from 0, the first to be cut."""
        below = np.searchsorted(z_nodes, z_phot, side="right")
        levels = np.zeros_like(below) if levels is None else levels
        table = judge.nz_by(levels, n_levels + 1, below, len(z_nodes) + 1)
        for node in range(1, len(table)):
            table[node] += table[node - 1]
        for level in reversed(range(n_levels)):
            table[:, level] += table[:, level + 1]
        return cls(z_nodes, table)

    @property
    def n_levels(self) -> int:
        return self.cumulative.shape[1] - 1

    @property
    def total(self) -> Array:
        """The n(z) of the whole sample."""
        return self.cumulative[-1, 0]

    def below(self, z_phot: Array, level: Array) -> Array:
        """(len(z_phot), cells): the n(z) below each photo-z and above each fractional level."""
        n_nodes, n_levels = len(self.z_nodes), self.n_levels
        node = np.where(np.isinf(z_phot), n_nodes, np.interp(z_phot, self.z_nodes, range(n_nodes)))
        level = np.clip(level, 0, n_levels)
        i = np.minimum(node.astype(np.intp), n_nodes - 1)
        j = np.minimum(level.astype(np.intp), n_levels - 1)
        u, v = (node - i)[:, None], (level - j)[:, None]
        table = self.cumulative
        near = table[i, j] * (1 - v) + table[i, j + 1] * v
        far = table[i + 1, j] * (1 - v) + table[i + 1, j + 1] * v
        return near * (1 - u) + far * u

    def nz(self, edges: Array, levels: Array | None = None) -> Array:
        """(windows, cells): the n(z) between each two photo-z edges, above that window's level."""
        levels = np.zeros(len(edges) - 1) if levels is None else levels
        return np.maximum(self.below(edges[1:], levels) - self.below(edges[:-1], levels), 0.0)
