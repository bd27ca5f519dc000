"""Read a random part of a catalogue that is too large to hold."""

from collections import Counter
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tomobin.catalogs.columns import ColumnMap
from tomobin.catalogs.read import iter_catalog, read_catalog
from tomobin.catalogs.record import Catalog
from tomobin.catalogs.sources import open_tables


def read_thinned(
    source: Any,
    most: int,
    *,
    rng: np.random.Generator,
    columns: ColumnMap | None = None,
    photoz: Path | None = None,
) -> tuple[Catalog, NDArray[np.intp], int]:
    """At most `most` rows in the source's order, their indices, and the source's length.

    Memory holds the result and one batch. Text files do not tell their length, so are read whole.
    """
    columns = columns or ColumnMap()
    total = sum(table.rows or 0 for table in open_tables(source, group=columns.group))
    if total <= most:
        catalog = read_catalog(source, columns=columns, photoz=photoz)
        return catalog, np.arange(len(catalog)), len(catalog)

    drawn = np.sort(rng.choice(total, most, replace=False))
    arrays: dict[str, Any] = {}
    set_aside: Counter[str] = Counter()
    read = 0
    for batch in iter_catalog(source, columns=columns, photoz=photoz):
        start, stop = np.searchsorted(drawn, [read, read + len(batch)])
        part = batch.take(drawn[start:stop] - read)
        for entry in fields(part):
            if isinstance(values := getattr(part, entry.name), np.ndarray):
                arrays.setdefault(entry.name, []).append(values)
        set_aside.update(batch.provenance.set_aside)
        read += len(batch)
    note = f"Drew {most:,} of {read:,} rows at random; the counts set aside are of all rows."
    notes = (*batch.provenance.notes, note)
    provenance = replace(batch.provenance, set_aside=dict(set_aside), notes=notes)
    joined: dict[str, Any] = {name: np.concatenate(parts) for name, parts in arrays.items()}
    return replace(batch, provenance=provenance, **joined), drawn, read
