"""The Tomographic Challenge's catalogues, taken as the paper takes them."""

from collections import Counter
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tomobin.catalogs.read import count_rows, iter_catalog
from tomobin.catalogs.record import Catalog
from tomobin.errors import InputError

FILES = ("training.hdf5", "validation.hdf5")
PAPER_APPLICATION_ROWS = 3_400_000

_FILE_SHARES = (0.25, 0.5)
"""The share of the simulation's galaxies in each of `FILES`."""
_GALAXIES_BY_AREA_DEG2 = {440.0: 36e6, 1120.0: 20e6}
"""CosmoDC2 and Buzzard after the Challenge's cuts (Moskowitz et al. 2023, section 2)."""
_ROW_TOLERANCE = 0.15


@dataclass(frozen=True)
class ChallengeSamples:
    """The two files of a Challenge folder."""

    training: Catalog
    """The whole training file, before any spectroscopic selection."""
    application: Catalog
    """A random draw from the validation file, in its order."""
    application_source_rows: NDArray[np.int64]
    """Each application galaxy's row in the validation file."""
    density_arcmin2: float | None
    """The simulation's galaxies per arcmin^2, or None if the files are not a whole simulation."""


def is_challenge_folder(path: str | Path) -> bool:
    """Whether `path` is a folder with `training.hdf5` and `validation.hdf5`."""
    return all((Path(path) / name).is_file() for name in FILES)


def read_challenge(
    folder: str | Path,
    *,
    rng: np.random.Generator,
    application_rows: int = PAPER_APPLICATION_ROWS,
) -> ChallengeSamples:
    """Read the training file, and at most `application_rows` of the validation file.

    Memory holds the result, one batch, and a byte for each row of the files.
    """
    if application_rows < 1:
        raise InputError(f"application_rows must be at least 1, not {application_rows}.")
    training, validation = paths = [Path(folder) / name for name in FILES]
    if missing := [path.name for path in paths if not path.is_file()]:
        raise InputError(
            f"{folder} lacks {' and '.join(missing)}. Download the Tomographic Challenge's "
            f"{' and '.join(FILES)} into one folder."
        )
    training_rows, validation_rows = _length(training), _length(validation)
    drawn = _draw_rows(validation_rows, application_rows, rng)
    return ChallengeSamples(
        training=_read_rows(training, np.ones(training_rows, dtype=bool)),
        application=_read_rows(validation, drawn),
        application_source_rows=np.flatnonzero(drawn),
        density_arcmin2=challenge_density(training_rows, validation_rows),
    )


def challenge_density(training_rows: int, validation_rows: int) -> float | None:
    """Galaxies per arcmin^2, if both files' lengths are those of one of the two simulations.

    The files do not state their area, so the simulation is known by its number of galaxies.
    """
    rows = np.array([training_rows, validation_rows])
    for area_deg2, galaxies in _GALAXIES_BY_AREA_DEG2.items():
        if np.allclose(rows / _FILE_SHARES, galaxies, rtol=_ROW_TOLERANCE):
            return float(rows.sum() / sum(_FILE_SHARES) / (3600 * area_deg2))
    return None


def _length(path: Path) -> int:
    rows = count_rows(path)
    if not rows:
        raise InputError(f"{path} is not an HDF5 table with rows in it. Download it again.")
    return rows


def _draw_rows(rows: int, wanted: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    """(rows,): a uniform draw without replacement, at one byte a row."""
    drawn = np.zeros(rows, dtype=bool)
    drawn[:wanted] = True
    rng.shuffle(drawn)
    return drawn


def _read_rows(path: Path, wanted: NDArray[np.bool_]) -> Catalog:
    """Stream the `wanted` rows into arrays that are allocated once."""
    arrays: dict[str, Any] = {}
    rows = int(wanted.sum())
    set_aside: Counter[str] = Counter()
    read = filled = 0
    for batch in iter_catalog(path):
        part = batch.take(wanted[read : read + len(batch)])
        for entry in fields(part):
            values = getattr(part, entry.name)
            if isinstance(values, np.ndarray):
                if not read:
                    arrays[entry.name] = np.empty((rows, *values.shape[1:]), values.dtype)
                arrays[entry.name][filled : filled + len(part)] = values
        set_aside.update(batch.provenance.set_aside)
        read += len(batch)
        filled += len(part)
    provenance = replace(batch.provenance, set_aside=dict(set_aside))
    if rows < read:
        note = f"{rows:,} of {read:,} rows were drawn; the counts set aside are the whole file's."
        provenance = replace(provenance, notes=(*provenance.notes, note))
    return replace(batch, provenance=provenance, **arrays)
