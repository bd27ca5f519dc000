"""The Tomographic Challenge's files: how to know them, and their density."""

from pathlib import Path

import numpy as np

CHALLENGE_FILES = ("training.hdf5", "validation.hdf5")
PAPER_APPLICATION_ROWS = 3_400_000

_FILE_SHARES = (0.25, 0.5)
"""The share of the simulation's galaxies in each of `CHALLENGE_FILES`."""
_GALAXIES_BY_AREA_DEG2 = {440.0: 36e6, 1120.0: 20e6}
"""CosmoDC2 and Buzzard after the Challenge's cuts (Moskowitz et al. 2023, section 2)."""
_ROW_TOLERANCE = 0.15


def is_challenge_folder(path: str | Path) -> bool:
    """Whether `path` is a folder with `training.hdf5` and `validation.hdf5`."""
    return all((Path(path) / name).is_file() for name in CHALLENGE_FILES)


def challenge_density(training_rows: int, validation_rows: int) -> float | None:
    """Galaxies per arcmin^2, if both files' lengths are those of one of the two simulations.

    The files do not state their area, so the simulation is known by its number of galaxies.
    """
    rows = np.array([training_rows, validation_rows])
    for area_deg2, galaxies in _GALAXIES_BY_AREA_DEG2.items():
        if np.allclose(rows / _FILE_SHARES, galaxies, rtol=_ROW_TOLERANCE):
            return float(rows.sum() / sum(_FILE_SHARES) / (3600 * area_deg2))
    return None
