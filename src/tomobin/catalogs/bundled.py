"""The data that ship with the package. `data/README.md` credits their sources."""

from pathlib import Path

DATA_FOLDER = Path(__file__).resolve().parents[1] / "data"


def bundled_path() -> Path:
    """A Parquet file of 30,674 CosmoDC2 galaxies, in RAIL's columns, with 10-year noise."""
    return DATA_FOLDER / "cosmodc2.parquet"
