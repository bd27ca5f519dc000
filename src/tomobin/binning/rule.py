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
    """Bin b takes the galaxies with edges[b] <= photo-z < edges[b + 1] that pass its cut."""

    photoz: Column
    edges: NDArray[np.float64]
    """(bins + 1,)"""
    open_top: bool
    """Whether photo-z above the last edge join the last bin."""
    scores: tuple[Column, ...] = ()
    """One per bin, or none."""
    cuts: NDArray[np.float64] | None = None
    """(bins,): the least score."""
    collects: bool = False
    """Whether the last bin also takes every galaxy that no other bin does."""

    def __post_init__(self) -> None:
        n_cuts = 0 if self.cuts is None else len(self.cuts)
        if not n_cuts == len(self.scores) in (0, self.n_bins):
            raise ValueError("A rule's edges, scores and cuts do not match in length.")

    @property
    def n_bins(self) -> int:
        return len(self.edges) - 1

    @property
    def limits(self) -> NDArray[np.float64]:
        """The edges as they act: the last is infinite if the top is open."""
        return np.append(self.edges[:-1], np.inf) if self.open_top else self.edges

    def with_cuts(self, scores: tuple[Column, ...], cuts: NDArray[np.float64]) -> Self:
        return replace(self, scores=scores, cuts=cuts)

    def labels(self, galaxies: Estimates | Subset) -> NDArray[np.int16]:
        z_phot = galaxies[self.photoz]
        bins = bin_index(z_phot, self.edges)
        keep = (z_phot >= self.edges[0]) & (z_phot < self.limits[-1])
        if self.cuts is not None:
            for column in dict.fromkeys(self.scores):
                cuts = np.where([score == column for score in self.scores], self.cuts, -np.inf)
                if np.isfinite(cuts).any():
                    keep &= galaxies[column] >= cuts[bins]
        return np.where(keep, bins, np.int16(self.n_bins - 1 if self.collects else UNASSIGNED))
