"""Parquet files, HDF5 files and tables in memory, each opened as a Table."""

import csv
import gzip
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from tomobin.catalogs.bands import MIN_BANDS
from tomobin.catalogs.families import find_families
from tomobin.catalogs.table import Batch, Table
from tomobin.errors import InputError, suggest

FORMAT_OF_SUFFIX = {
    **dict.fromkeys((".parquet", ".pq", ".parq"), "Parquet"),
    **dict.fromkeys((".hdf5", ".h5", ".hdf", ".hf5"), "HDF5"),
    **dict.fromkeys((".fits", ".fit", ".fts"), "FITS"),
    **dict.fromkeys((".csv", ".tsv", ".ecsv", ".txt", ".dat", ".cat"), "text"),
}
_SIGNATURES = {b"PAR1": "Parquet", b"\x89HDF": "HDF5", b"SIMPLE  =": "FITS"}
_USUAL_GROUPS = ("photometry", "objects", "ldac_objects")


def format_by_name(path: Path) -> str | None:
    """The format that the file's name claims."""
    return FORMAT_OF_SUFFIX.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def open_bytes(path: Path) -> Any:
    """The file's bytes, unpacked on the fly if its name ends in .gz."""
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn a library's complaint about a file into an InputError."""
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"Cannot open {path}: {error.strerror}. Check the path.") from error
    except (OSError, ValueError, KeyError, EOFError, RuntimeError, zlib.error, csv.Error) as error:
        cause = " ".join(str(error).split())[:160]
        raise InputError(
            f"{path} cannot be read as {kind}: it is truncated or corrupt ({cause}). "
            "Copy or write it again."
        ) from error


def file_format(path: Path) -> str:
    """Parquet, HDF5, FITS or text: by the file's first bytes, and failing that by its name."""
    with reading(path, "a catalogue"), open_bytes(path) as stream:
        start = stream.read(16)
    if not start:
        raise InputError(f"{path} is empty. Give a file with rows in it.")
    for signature, kind in _SIGNATURES.items():
        if start.startswith(signature):
            return kind
    return format_by_name(path) or "text"


def choose_table(tables: Mapping[str, Table], *, path: Path, group: str | None) -> Table:
    """The catalogue among a file's HDF5 groups or FITS tables."""
    if not tables:
        raise InputError(f"{path.name} holds no table, or is truncated. Give a whole catalogue.")
    by_lower = {name.lower().strip("/"): table for name, table in tables.items()}
    if group:
        if group.lower().strip("/") not in by_lower:
            raise InputError(f"{path.name} has no table {group!r}. {suggest(group, tables)}")
        return by_lower[group.lower().strip("/")]
    if "meta" in by_lower and "pdf_name" in by_lower["meta"].columns:
        raise InputError(
            f"{path.name} is a qp file of photo-z PDFs. Give it as the photo-z of a catalogue."
        )
    for name in _USUAL_GROUPS:
        if name in by_lower:
            return by_lower[name]
    names = [name for name, table in tables.items() if find_families(table.columns)]
    names = names or [name for name, table in tables.items() if len(table.columns) >= MIN_BANDS]
    names = names or list(tables)
    if len(names) > 1:
        raise InputError(
            f"{path.name} holds several tables: {', '.join(names)}. Set columns.group to one."
        )
    return tables[names[0]]


def open_parquet(path: Path) -> Table:
    import pyarrow.parquet as pq

    def batches(columns: Sequence[str], batch_rows: int, _: str | None) -> Iterator[Batch]:
        # With a buffer and no pre-buffering, pages are read as needed, not by the row group.
        with (
            reading(path, "Parquet"),
            pq.ParquetFile(
                path, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
            ) as file,
        ):
            for batch in file.iter_batches(batch_rows, columns=columns, use_threads=False):
                yield {column: batch.column(column) for column in columns}

    with reading(path, "Parquet"), pq.ParquetFile(path) as file:
        return Table(path.name, tuple(file.schema_arrow.names), file.metadata.num_rows, batches)


def open_hdf5(path: Path, *, group: str | None) -> Table:
    import h5py

    def table_at(place: str, lengths: dict[str, int]) -> Table:
        rows = Counter(lengths.values()).most_common(1)[0][0]

        def batches(columns: Sequence[str], batch_rows: int, _: str | None) -> Iterator[Batch]:
            _check_lengths(path.name, {column: lengths[column] for column in columns}, rows)
            # The cache holds a compressed chunk that spans several batches.
            with reading(path, "HDF5"), h5py.File(path, "r", rdcc_nbytes=1 << 25) as file:
                node = file[place]
                if isinstance(node, h5py.Dataset):
                    for start in range(0, rows, batch_rows):
                        records = node.fields(list(columns))[start : start + batch_rows]
                        yield {column: records[column] for column in columns}
                else:
                    yield from _slices({name: node[name] for name in columns}, rows, batch_rows)

        return Table(path.name, tuple(lengths), rows, batches)

    found: dict[str, dict[str, int]] = {}

    def visit(name: str, node: Any) -> None:
        if not (isinstance(name, str) and isinstance(node, h5py.Group)):
            return
        for column, child in node.items():
            if not (isinstance(column, str) and isinstance(child, h5py.Dataset)) or child.ndim != 1:
                continue
            if child.dtype.names:
                found[f"{name}/{column}".lstrip("/")] = dict.fromkeys(child.dtype.names, len(child))
            else:
                found.setdefault(name, {})[column] = len(child)

    with reading(path, "HDF5"), h5py.File(path, "r") as file:
        visit("/", file)
        file.visititems(visit)
    tables = {place: table_at(place, lengths) for place, lengths in found.items()}
    return choose_table(tables, path=path, group=group)


def open_memory(source: Any) -> Table:
    """A DataFrame, an astropy or Arrow table, a dict of arrays or a structured array."""
    if isinstance(source, Mapping):
        keys = list(source)
    elif hasattr(source, "column_names"):
        keys = source.column_names
    elif getattr(getattr(source, "dtype", None), "names", None):
        keys = source.dtype.names
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        named_index = source.index.name is not None and source.index.name not in source.columns
        source = source.reset_index() if named_index else source
        keys = list(source.columns)
    else:
        raise InputError(
            f"Cannot read a catalogue from a {type(source).__name__}. Give a path, a DataFrame, "
            "an astropy or Arrow table, a dict of arrays or a structured array."
        )
    names = tuple(str(key) for key in keys)
    held = {str(key): source[key] for key in keys if names.count(str(key)) == 1}
    lengths = {name: len(values) for name, values in held.items() if _is_sequence(values)}
    rows = Counter(lengths.values()).most_common(1)[0][0] if lengths else 0

    def batches(columns: Sequence[str], batch_rows: int, _: str | None) -> Iterator[Batch]:
        _check_lengths("The table", {column: lengths.get(column, 1) for column in columns}, rows)
        return _slices({name: _as_array(name, held[name]) for name in columns}, rows, batch_rows)

    units = {name: str(getattr(values, "unit", None) or "") for name, values in held.items()}
    return Table("table", names, rows, batches, units)


def _is_sequence(values: Any) -> bool:
    return hasattr(values, "__len__") and getattr(values, "ndim", 1) > 0


def _as_array(name: str, values: Any) -> Any:
    if hasattr(values, "null_count") and hasattr(values, "type"):
        return values
    if hasattr(values, "iloc") and (
        not isinstance(values.dtype, np.dtype) or values.dtype.kind == "O"
    ):
        import pyarrow as pa

        try:
            return pa.array(values)
        except (pa.ArrowException, OverflowError):
            return values.to_numpy(dtype=object, na_value=None)
    array = np.asarray(getattr(values, "unmasked", values))
    if array.ndim != 1:
        raise InputError(f"Column {name!r} has shape {array.shape}. Give one value per row.")
    mask = getattr(values, "mask", None)
    return np.ma.masked_array(array, mask=mask) if isinstance(mask, np.ndarray) else array


def _slices(arrays: Mapping[str, Any], rows: int, batch_rows: int) -> Iterator[Batch]:
    for start in range(0, rows, batch_rows):
        yield {name: array[start : start + batch_rows] for name, array in arrays.items()}


def _check_lengths(name: str, lengths: Mapping[str, int], rows: int) -> None:
    for column, length in lengths.items():
        if length != rows:
            raise InputError(
                f"{name} has {length:,} rows in column {column!r} and {rows:,} in the others. "
                "Give columns of one length."
            )
