"""FITS tables. astropy reads the headers; rows are streamed, since a memory map only grows."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tomobin.catalogs.containers import choose_table, open_bytes, open_memory, reading
from tomobin.catalogs.table import Batch, Table

_BLOCK_BYTES = 1 << 23


@contextmanager
def fits_hdus(path: Path) -> Iterator[Any]:
    """The file's HDUs. A truncated file is an error."""
    from astropy.io import fits

    with reading(path, "FITS"), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            with fits.open(path, lazy_load_hdus=False) as hdus:
                for warning in caught:
                    if any(word in str(warning.message) for word in ("truncated", "validating")):
                        raise OSError(warning.message)
                yield hdus
        except (fits.VerifyError, TypeError) as error:
            raise OSError(error) from error


def open_fits(path: Path, *, group: str | None) -> Table:
    from astropy.io import fits

    tables, numbered = {}, {}
    with fits_hdus(path) as hdus:
        for number, hdu in enumerate(hdus):
            if isinstance(hdu, fits.BinTableHDU):
                table = _binary_table(path, hdu)
            elif isinstance(hdu, fits.TableHDU):
                whole = {name: np.array(hdu.data[name]) for name in hdu.columns.names}
                table = replace(open_memory(whole), name=path.name)
            else:
                continue
            numbered[str(number)] = table
            tables[hdu.name if hdu.name and hdu.name not in tables else str(number)] = table
    return choose_table(numbered if group in numbered else tables, path=path, group=group)


def fits_records(path: Path, hdu: Any) -> tuple[np.dtype[Any], int, int]:
    """A binary table's row type, its first byte in the file, and its number of rows."""
    dtype = hdu.columns.dtype.newbyteorder(">")
    if dtype.itemsize != hdu.header["NAXIS1"]:
        raise ValueError(f"the columns of {path.name} do not add up to its row length")
    return dtype, hdu.fileinfo()["datLoc"], hdu.header["NAXIS2"]


def _binary_table(path: Path, hdu: Any) -> Table:
    dtype, offset, rows = fits_records(path, hdu)
    # Each element of a short vector column is a column of its own: MAG[0], MAG[1], ...
    places: dict[str, tuple[Any, int | None]] = {}
    for column in hdu.columns:
        shape = dtype[column.name].shape
        if not shape:
            places[column.name] = (column, None)
        elif len(shape) == 1 and shape[0] <= 64 and not column.format.p_format:
            places |= {f"{column.name}[{k}]": (column, k) for k in range(shape[0])}

    def batches(columns: Sequence[str], batch_rows: int, _: str | None) -> Iterator[Batch]:
        block_rows = max(1, _BLOCK_BYTES // dtype.itemsize)
        with reading(path, "FITS"), open_bytes(path) as stream:
            stream.seek(offset)
            for start in range(0, rows, batch_rows):
                stop = min(start + batch_rows, rows)
                parts: dict[str, list[NDArray[Any]]] = {name: [] for name in columns}
                for first in range(start, stop, block_rows):
                    count = min(block_rows, stop - first)
                    records = np.frombuffer(stream.read(count * dtype.itemsize), dtype, count)
                    for name, part in parts.items():
                        column, element = places[name]
                        stored = records[column.name]
                        stored = stored if element is None else stored[:, element]
                        part.append(stored.astype(stored.dtype.newbyteorder("=")))
                yield {
                    name: _physical(np.concatenate(part), places[name][0])
                    for name, part in parts.items()
                }

    units = {name: column.unit or "" for name, (column, _) in places.items()}
    return Table(path.name, tuple(places), rows, batches, units)


def _physical(stored: NDArray[Any], column: Any) -> NDArray[Any]:
    """Apply TNULL, TSCAL and TZERO. Unsigned integers stay integers."""
    if column.format.format == "L":
        return np.ma.masked_array(stored == ord("T"), mask=stored == 0)
    scale, zero = column.bscale or 1, column.bzero or 0
    integer = stored.dtype.kind in "iu"
    values: NDArray[Any]
    if integer and scale == 1 and zero == 2**63:
        values = stored.view(np.uint64) ^ np.uint64(2**63)
    elif integer and scale == 1 and zero == int(zero):
        values = stored.astype(np.int64) + int(zero)
    elif scale != 1 or zero != 0:
        values = stored.astype(np.float64) * scale + zero
    else:
        values = stored
    if integer and column.null is not None:
        return np.ma.masked_array(values, mask=stored == column.null)
    return values
