"""Derive the bundled CosmoDC2 catalogue and HSC selection grid from their sources.

Usage: python scripts/bundle_tables.py SOURCE_FOLDER

`src/tomobin/data/README.md` lists the files that the folder must hold.
"""

import argparse
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tomobin.catalogs.bundled import DATA_FOLDER, bundled_path
from tomobin.catalogs.selection import load_grid

BANDS = "ugrizy"
MEASURED = [
    "redshift",
    *(f"mag_{band}_lsst" for band in BANDS),
    *(f"mag_err_{band}_lsst" for band in BANDS),
]


def read_rail(path: Path) -> pa.Table:
    with h5py.File(path) as file:
        return pa.table({name: file["photometry"][name][:] for name in ["id", *MEASURED]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the folder of source files")
    source = parser.parse_args().source

    parts = [
        read_rail(source / f"test_dc2_{part}_9816.hdf5") for part in ("training", "validation")
    ]
    pq.write_table(
        pa.concat_tables(parts),
        bundled_path(),
        compression="zstd",
        use_dictionary=False,
        use_byte_stream_split=MEASURED,
    )
    grid = load_grid(source / "hsc_ratios_and_specz.hdf5")
    np.savez_compressed(
        DATA_FOLDER / "hsc_grid.npz", probability=grid.probability, z_max=grid.z_max
    )


if __name__ == "__main__":
    main()
