"""The Selector: all that is needed to label new galaxies."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tomobin.binning.drift import drift, photometry_counts
from tomobin.binning.estimates import Column, Estimates, Model
from tomobin.binning.rule import UNASSIGNED, Rule
from tomobin.catalogs.columns import ColumnMap
from tomobin.catalogs.read import read_catalog
from tomobin.catalogs.record import Catalog
from tomobin.errors import InputError, suggest


@dataclass(frozen=True)
class Gate:
    """The conditions that a galaxy must meet before any rule may assign it."""

    mag_limit: float = np.inf
    coverage: Column | None = None
    """Where the n(z) rests on the spectra alone: how well they cover a galaxy's photometry."""
    least_coverage: float = -np.inf

    def admits(self, galaxies: Estimates) -> NDArray[np.bool_]:
        bright = galaxies.catalog.mag_i < self.mag_limit
        return bright if self.coverage is None else bright & self.covers(galaxies)

    def covers(self, galaxies: Estimates) -> NDArray[np.bool_]:
        if self.coverage is None:
            return np.ones(len(galaxies), dtype=bool)
        return galaxies[self.coverage] >= self.least_coverage


@dataclass(frozen=True, repr=False)
class Selector:
    """The models and rules of every method of a study."""

    best: str
    rules: dict[str, Rule]
    models: dict[str, Model]
    gate: Gate
    bands: tuple[str, ...]
    uses_size: bool
    columns: ColumnMap
    """The column map that the study's catalogue was read with."""
    photometry: NDArray[np.int64]
    """The `photometry_counts` of the study's catalogue."""
    nz: dict[str, NDArray[np.float64]]
    """Per method, (bins, nodes): the study's galaxies per arcmin2 at each of `Z_EDGES`."""

    def __repr__(self) -> str:
        return f"Selector(best={self.best!r}, methods={self.methods}, bands={self.bands})"

    @property
    def methods(self) -> tuple[str, ...]:
        return tuple(self.rules)

    def rule(self, method: str | None = None) -> Rule:
        """The rule of `method`; by default, of the best one."""
        name = method or self.best
        if name not in self.rules:
            raise InputError(f"This selector has no method {name!r}. {suggest(name, self.rules)}")
        return self.rules[name]

    def column_maps(self, columns: ColumnMap | None = None) -> list[ColumnMap]:
        """The maps to try on a new catalogue: `columns`, or the study's and then detection."""
        maps = [self.columns, ColumnMap()] if columns is None else [columns]
        fixed = {"bands": self.bands, "z_true": ""}
        return [ColumnMap(**{**one.model_dump(exclude_defaults=True), **fixed}) for one in maps]

    def labels(self, catalog: Catalog, method: str | None = None) -> NDArray[np.int16]:
        """One label per row of a catalogue that was read with one of `column_maps`."""
        rule = self.rule(method)
        if not self.uses_size:
            catalog = replace(catalog, size=None)
        elif catalog.size is None and any("_nnc" in s.model for s in rule.scores):
            raise InputError(
                f"This method's classifier uses galaxy sizes, and {catalog.provenance.name} has "
                "none. Map the size column, or choose another method."
            )
        labels = np.full(len(catalog), UNASSIGNED, dtype=np.int16)
        if catalog.usable.any():
            galaxies = Estimates(catalog.usable_rows(), self.models)
            admitted = self.gate.admits(galaxies)
            labels[catalog.usable] = np.where(admitted, rule.labels(galaxies), UNASSIGNED)
        return labels

    def assign(
        self,
        table: Any,
        method: str | None = None,
        *,
        columns: ColumnMap | None = None,
        photoz: Any = None,
    ) -> NDArray[np.int16]:
        """Label a table or file: one bin per row, from 0, with -1 for unassigned.

        Warns when the photometry lies far from what the selector was built on.
        """
        errors = []
        for column_map in self.column_maps(columns):
            try:
                catalog = read_catalog(table, columns=column_map, photoz=photoz)
            except InputError as error:
                errors.append(error)
                continue
            for sentence in drift(self.photometry, photometry_counts(catalog), self.bands):
                warnings.warn(sentence, stacklevel=2)
            return self.labels(catalog, method)
        raise errors[0]
