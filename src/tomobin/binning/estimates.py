"""Per-galaxy numbers that rules are written in, each computed once and only when asked for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from tomobin.catalogs.record import Catalog


@dataclass(frozen=True)
class Column:
    """One output of one named model."""

    model: str
    index: int = 0


class Model(Protocol):
    def estimate(self, galaxies: "Estimates") -> NDArray[np.float32]:
        """(rows,) or (rows, outputs). A model may read other models' outputs from `galaxies`."""
        ...


class Estimates:
    """The outputs of `models` for a catalogue of usable rows.

    Models added to the mapping later are seen too.
    """

    def __init__(self, catalog: Catalog, models: Mapping[str, Model]) -> None:
        self.catalog = catalog
        self._models = models
        self._outputs: dict[str, NDArray[np.float32]] = {}

    def __len__(self) -> int:
        return len(self.catalog)

    def __getitem__(self, column: Column) -> NDArray[np.float32]:
        return self.outputs(column.model)[:, column.index]

    def outputs(self, model: str) -> NDArray[np.float32]:
        """(rows, outputs) of one model."""
        if model not in self._outputs:
            values = self._models[model].estimate(self)
            self._outputs[model] = values if values.ndim == 2 else values[:, None]
        return self._outputs[model]


@dataclass(frozen=True)
class Subset:
    """Some rows of an `Estimates`, sharing its outputs."""

    whole: Estimates
    rows: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, column: Column) -> NDArray[np.float32]:
        return self.whole[column][self.rows]

    def photometry(self, rows: NDArray[np.integer] | slice = slice(None)) -> Catalog:
        return self.whole.catalog.take(self.rows[rows])

    def sample(self, most: int, rng: np.random.Generator) -> Catalog:
        """The photometry of at most `most` rows, drawn at random."""
        return self.photometry(rng.choice(len(self), min(most, len(self)), replace=False))
