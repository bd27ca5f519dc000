"""Reading a catalogue, whole or in batches."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tomobin.catalogs.bands import MIN_BANDS
from tomobin.catalogs.cleaning import clean
from tomobin.catalogs.columns import ColumnMap
from tomobin.catalogs.labels import Labelled, read_labels
from tomobin.catalogs.layout import Layout, detect_layout
from tomobin.catalogs.qp_files import open_ensemble
from tomobin.catalogs.record import UNKNOWN_Z, Catalog, Provenance
from tomobin.catalogs.sources import count_rows, open_tables, source_files
from tomobin.catalogs.table import Table
from tomobin.errors import InputError

__all__ = [
    "Labelled",
    "count_rows",
    "describe",
    "iter_catalog",
    "read_catalog",
    "read_labels",
    "read_thinned",
    "source_files",
]

BATCH_ROWS = 65_536


def read_catalog(
    source: Any, *, columns: ColumnMap | None = None, photoz: Path | None = None
) -> Catalog:
    """Every row of `source`: a path, a glob, a folder, a list of those, or a table in memory.

    `photoz` is a qp file with one PDF per row. A band that most rows lack is left out, unless
    `columns.bands` lists it.
    """
    columns = columns or ColumnMap()
    return _read_rows(open_tables(source, group=columns.group), columns, photoz, None)


def read_thinned(
    source: Any,
    most: int,
    *,
    rng: np.random.Generator,
    columns: ColumnMap | None = None,
    photoz: Path | None = None,
) -> tuple[Catalog, NDArray[np.intp], int]:
    """At most `most` random rows in the source's order, their indices, and the source's length.

    Memory does not grow with the source. Text files do not tell their length, so are read whole.
    """
    columns = columns or ColumnMap()
    tables = open_tables(source, group=columns.group)
    total = sum(table.rows or 0 for table in tables)
    if total <= most or any(table.rows is None for table in tables):
        catalog = _read_rows(tables, columns, photoz, None)
        return catalog, np.arange(len(catalog)), len(catalog)
    drawn = np.sort(rng.choice(total, most, replace=False))
    return _read_rows(tables, columns, photoz, drawn), drawn, total


def _read_rows(
    tables: Sequence[Table],
    columns: ColumnMap,
    photoz: Path | None,
    drawn: NDArray[np.intp] | None,
) -> Catalog:
    catalog, lacking, rows = _joined(tables, columns, photoz, drawn)
    notes = []
    if drawn is not None:
        notes.append(f"Drew {len(drawn):,} of {rows:,} rows at random, good and bad alike.")
    measured = rows - catalog.provenance.set_aside.get("no measurement in any band", 0)
    sparse = [band for band in catalog.bands if lacking[band] > measured / 2]
    if sparse and not columns.bands:
        kept = tuple(band for band in catalog.bands if band not in sparse)
        if len(kept) < MIN_BANDS:
            shown = ", ".join(catalog.provenance.columns[band] for band in sparse)
            raise InputError(
                f"Most rows of {catalog.provenance.name} have no valid measurement in {shown}, "
                f"which leaves fewer than {MIN_BANDS} bands. If these are fluxes, map them as flux."
            )
        notes += [
            f"Left out band {band}, which {lacking[band]:,} of {rows:,} rows lack."
            for band in sparse
        ]
        del catalog
        catalog, *_ = _joined(tables, columns.model_copy(update={"bands": kept}), photoz, drawn)
    provenance = catalog.provenance
    if not catalog.usable.any():
        raise InputError(
            f"No row of {provenance.name} is usable: {_reasons(provenance)}. Check those columns, "
            'or change the column map ("" switches a role off).'
        )
    if catalog.z_true is not None and (unknown := np.count_nonzero(catalog.z_true == UNKNOWN_Z)):
        notes.append(f"The redshift is unknown in {unknown:,} of {len(catalog):,} rows.")
    return replace(catalog, provenance=replace(provenance, notes=(*provenance.notes, *notes)))


def iter_catalog(
    source: Any,
    *,
    columns: ColumnMap | None = None,
    photoz: Path | None = None,
    batch_rows: int = BATCH_ROWS,
) -> Iterator[Catalog]:
    """The rows of `read_catalog`, at most `batch_rows` at a time, in bounded memory.

    No band is left out, so give `columns.bands` to match an earlier reading. Each batch's
    provenance counts its own rows.
    """
    if batch_rows < 1:
        raise InputError(f"batch_rows must be 1 or more, not {batch_rows}.")
    columns = columns or ColumnMap()
    tables = open_tables(source, group=columns.group)
    for catalog, _ in _stream(tables, columns, photoz, batch_rows):
        yield catalog


def describe(provenance: Provenance) -> list[str]:
    """Lines that say which columns were taken, and how many rows were set aside and why."""
    columns = provenance.columns
    roles = list(columns)
    photometry = roles[: roles.index("mag_i")] if "mag_i" in columns else []
    groups = {
        "Bands": [role for role in photometry if not role.endswith("_err")],
        "Errors": [role for role in photometry if role.endswith("_err")],
        "Other columns": roles[len(photometry) :],
    }
    convention = f" ({provenance.convention})" if provenance.convention else ""
    lines = [f"Read {provenance.name}{convention}."]
    lines += [
        f"{title}: {', '.join(f'{role} = {columns[role]}' for role in group)}."
        for title, group in groups.items()
        if group
    ]
    if total := sum(provenance.set_aside.values()):
        lines.append(f"Set aside {total:,} row{'s' * (total > 1)}: {_reasons(provenance)}.")
    else:
        lines.append("Set aside no rows.")
    return [*lines, *provenance.notes]


def _reasons(provenance: Provenance) -> str:
    ranked = sorted(provenance.set_aside.items(), key=lambda item: (-item[1], item[0]))
    return ", ".join(f"{reason} ({count:,})" for reason, count in ranked)


def _stream(
    tables: Sequence[Table], columns: ColumnMap, photoz: Path | None, batch_rows: int
) -> Iterator[tuple[Catalog, Counter[str]]]:
    if photoz is not None and columns.z_phot:
        raise InputError("Both a qp file and columns.z_phot give a photo-z. Drop one.")
    layouts = _layouts(tables, columns)
    ensemble = None if photoz is None else open_ensemble(Path(photoz))
    if ensemble and all(table.rows is not None for table in tables):
        ensemble.check_rows(sum(table.rows or 0 for table in tables))
    start = 0
    for table, layout in zip(tables, layouts, strict=True):
        needed = list(dict.fromkeys(layout.columns.values()))
        if ensemble:
            note = f"The photo-z comes from {ensemble.path.name}."
            layout = replace(layout, notes=(*layout.notes, note))
        for batch in table.batches(needed, batch_rows, layout.roles.get("id")):
            stop = start + len(batch[needed[0]])
            yield clean(table, layout, batch, ensemble.summarise(start, stop) if ensemble else None)
            start = stop
    if ensemble:
        ensemble.check_rows(start)


def _layouts(tables: Sequence[Table], columns: ColumnMap) -> list[Layout]:
    """One layout per table. All must fill the same roles."""
    by_names: dict[tuple[str, ...], Layout] = {}
    for table in tables:
        if table.columns not in by_names:
            layout = by_names[table.columns] = detect_layout(table, columns)
            if differing := layout.columns.keys() ^ by_names[tables[0].columns].columns.keys():
                raise InputError(
                    f"Only one of {tables[0].name} and {table.name} has "
                    f"{', '.join(sorted(differing))}. Give files with the same columns, or use the "
                    'column map: bands restricts the bands, and "" switches a role off.'
                )
    return [by_names[table.columns] for table in tables]


def _joined(
    tables: Sequence[Table],
    columns: ColumnMap,
    photoz: Path | None,
    drawn: NDArray[np.intp] | None,
) -> tuple[Catalog, Counter[str], int]:
    """The `drawn` rows, or all; how many rows lack each band; and how many were read."""
    parts, lacking, rows = [], Counter[str](), 0
    for batch, counts in _stream(tables, columns, photoz, BATCH_ROWS):
        part = batch
        if drawn is not None:
            start, stop = np.searchsorted(drawn, [rows, rows + len(batch)])
            part = batch.take(drawn[start:stop] - rows)
        parts.append(part)
        lacking += counts
        rows += len(batch)
    arrays: dict[str, Any] = {}
    for entry in fields(Catalog):
        pieces = [getattr(part, entry.name) for part in parts]
        if isinstance(pieces[0], np.ndarray):
            if len({piece.dtype.kind for piece in pieces}) > 1:
                # NumPy would join signed and unsigned identifiers as floats.
                pieces = [piece.astype(str) for piece in pieces]
            arrays[entry.name] = np.concatenate(pieces)
    set_aside = sum((Counter(part.provenance.set_aside) for part in parts), Counter[str]())
    more = len(tables) - 1
    name = tables[0].name + (f" and {more:,} more file{'s' * (more > 1)}" if more else "")
    provenance = replace(parts[0].provenance, name=name, set_aside=dict(set_aside))
    return replace(parts[0], **arrays, provenance=provenance), lacking, rows
