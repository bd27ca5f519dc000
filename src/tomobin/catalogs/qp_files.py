"""Photo-z PDFs in qp's HDF5 and FITS layouts, reduced to three numbers a galaxy."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tomobin.catalogs.containers import file_format, open_bytes, reading
from tomobin.catalogs.fits_tables import fits_hdus, fits_records
from tomobin.catalogs.pdfs import (
    summarise_histograms,
    summarise_interpolated,
    summarise_mixtures,
    summarise_quantiles,
)
from tomobin.errors import InputError

Floats = NDArray[np.float64]
Rows = Callable[[int, int], dict[str, NDArray[Any]]]

_CHUNK_ROWS = 2048
# qp's name for a kind, to its summary and that function's arguments: shared ones, then per row.
_KINDS: dict[str, tuple[Callable[..., Floats], tuple[str, ...], tuple[str, ...]]] = {
    "interp": (summarise_interpolated, ("xvals",), ("yvals",)),
    "interp_irregular": (summarise_interpolated, (), ("xvals", "yvals")),
    "hist": (summarise_histograms, ("bins",), ("pdfs",)),
    "quant": (summarise_quantiles, ("quants",), ("locs",)),
    "mixmod": (summarise_mixtures, (), ("means", "stds", "weights")),
    "norm": (summarise_mixtures, (), ("loc", "scale")),
}


@dataclass(frozen=True)
class Ensemble:
    path: Path
    kind: str
    rows: int
    meta: dict[str, NDArray[Any]]
    read_rows: Rows

    def check_rows(self, catalog_rows: int, *, so_far: bool = False) -> None:
        if catalog_rows != self.rows:
            raise InputError(
                f"{self.path.name} has {self.rows:,} PDFs, and the catalogue has "
                f"{'at least ' * so_far}{catalog_rows:,} rows. Give one PDF per row, in order."
            )

    def summarise(self, start: int, stop: int) -> NDArray[np.float32]:
        """(stop - start, 3): z_phot, z_sigma and z_conf. NaN where a PDF is empty or invalid."""
        if stop > self.rows:
            self.check_rows(stop, so_far=True)
        summary, shared, per_row = _KINDS[self.kind]
        result = np.empty((stop - start, 3), dtype=np.float32)
        with reading(self.path, "a qp file"), np.errstate(all="ignore"):
            grids = [self.meta[name].astype(np.float64).reshape(1, -1) for name in shared]
            for first in range(start, stop, _CHUNK_ROWS):
                last = min(first + _CHUNK_ROWS, stop)
                data = self.read_rows(first, last)
                arrays = [data[n].astype(np.float64).reshape(last - first, -1) for n in per_row]
                result[first - start : last - start] = summary(*grids, *arrays)
        return result


def open_ensemble(path: Path) -> Ensemble:
    opener = {"HDF5": _open_hdf5, "FITS": _open_fits}.get(file_format(path))
    opened = opener(path) if opener else None
    if opened is None or "pdf_name" not in opened[0]:
        raise InputError(
            f"{path.name} is not a qp file: it needs the tables meta and data, in HDF5 or FITS. "
            "For photo-z in a catalogue's columns, set columns.z_phot."
        )
    meta, rows, read_rows = opened
    kind = meta["pdf_name"].astype(str).ravel()[0].strip()
    if kind not in _KINDS:
        raise InputError(
            f"{path.name} holds PDFs of the kind {kind!r}. Convert them with qp to one of: "
            f"{', '.join(_KINDS)}."
        )
    return Ensemble(path, kind, rows, meta, read_rows)


def _open_hdf5(path: Path) -> tuple[dict[str, NDArray[Any]], int, Rows] | None:
    import h5py

    def read_rows(start: int, stop: int) -> dict[str, NDArray[Any]]:
        with h5py.File(path, "r") as file:
            return {name: values[start:stop] for name, values in file["data"].items()}

    with reading(path, "a qp file"), h5py.File(path, "r") as file:
        if not all(isinstance(file.get(name), h5py.Group) for name in ("meta", "data")):
            return None
        meta = {name: np.asarray(values[()]) for name, values in file["meta"].items()}
        return meta, min(len(values) for values in file["data"].values()), read_rows


def _open_fits(path: Path) -> tuple[dict[str, NDArray[Any]], int, Rows] | None:
    with fits_hdus(path) as hdus:
        if "META" not in hdus or "DATA" not in hdus:
            return None
        meta = {name: np.array(hdus["META"].data[name]) for name in hdus["META"].columns.names}
        dtype, offset, rows = fits_records(path, hdus["DATA"])

    def read_rows(start: int, stop: int) -> dict[str, NDArray[Any]]:
        with open_bytes(path) as stream:
            stream.seek(offset + start * dtype.itemsize)
            data = stream.read((stop - start) * dtype.itemsize)
        records = np.frombuffer(data, dtype, stop - start)
        return {name: records[name] for name in dtype.names or ()}

    return meta, rows, read_rows
