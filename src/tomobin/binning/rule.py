"""A Rule: the few numbers that turn per-galaxy estimates into labels."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tomobin.binning.edges import bin_index
from tomobin.binning.estimates import Column, Estimates, Subset

UNASSIGNED = -1


@dataclass(frozen=True)
class Rule:
    """Bin b takes the galaxies with edges[b] <= photo-z < tops[b] whose score passes its cut."""

    photoz: Column
    edges: NDArray[np.float64]
    """(bins + 1,)"""
    tops: NDArray[np.float64]
    """(bins,): at most the next edge. A last top of infinity admits all higher photo-z."""
    scores: tuple[Column, ...] = ()
    """One per bin, or none."""
    cuts: NDArray[np.float64] | None = None
    """(bins,): the least score."""
    collects: bool = False
    """Whether the last bin also takes every galaxy that no other bin does."""

    def __post_init__(self) -> None:
        n_cuts = 0 if self.cuts is None else len(self.cuts)
        if len(self.edges) != self.n_bins + 1 or not n_cuts == len(self.scores) in (0, self.n_bins):
            raise ValueError("A rule's edges, tops, scores and cuts do not match in length.")

    @classmethod
    def from_edges(cls, photoz: Column, edges: NDArray[np.float64], *, open_top: bool) -> Self:
        """Touching bins with no cuts. With `open_top`, higher photo-z join the last bin."""
        return cls(photoz, edges, np.append(edges[1:-1], np.inf if open_top else edges[-1]))

    @property
    def n_bins(self) -> int:
        return len(self.tops)

    def with_cuts(self, scores: tuple[Column, ...], cuts: NDArray[np.float64]) -> Self:
        return replace(self, scores=scores, cuts=cuts)

    def windows(self) -> NDArray[np.float64]:
        """(bins, 2): each bin's nominal photo-z interval."""
        return np.column_stack([self.edges[:-1], np.minimum(self.tops, self.edges[1:])])

    def labels(self, galaxies: Estimates | Subset) -> NDArray[np.int16]:
        z_phot = galaxies[self.photoz]
        bins = bin_index(z_phot, self.edges)
        keep = (z_phot >= self.edges[0]) & (z_phot < self.tops[bins])
        if self.cuts is not None:
            for column in dict.fromkeys(self.scores):
                cuts = np.where([score == column for score in self.scores], self.cuts, -np.inf)
                if np.isfinite(cuts).any():
                    keep &= galaxies[column] >= cuts[bins]
        return np.where(keep, bins, np.int16(self.n_bins - 1 if self.collects else UNASSIGNED))
