"""From what a user names (files, globs, folders, a table) to open Tables."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tomobin.catalogs import containers
from tomobin.catalogs.fits_tables import open_fits
from tomobin.catalogs.table import Table
from tomobin.errors import InputError

PathLike = str | os.PathLike[str]


def source_files(sources: PathLike | Iterable[PathLike]) -> list[Path]:
    """The files of each source in turn. Globs and folders expand in natural order (2 before 10)."""
    files: list[Path] = []
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        if source == "":
            raise InputError("A catalogue's name is empty. Name a file, a glob or a folder.")
        path = Path(source).expanduser()
        matches = [path] if os.path.exists(path) else _matches(path)
        for match in matches:
            files += _folder_files(match) if match.is_dir() else [match]
    if not files:
        raise InputError("No catalogue was given. Name a file, a glob or a folder.")
    seen = set()
    for file in files:
        if (real := file.resolve()) in seen:
            raise InputError(f"{file} is given twice, so its rows would count twice. Give it once.")
        seen.add(real)
    return files


def names_files(source: Any) -> bool:
    """Whether `source` is a path or a list of paths, and so not a table in memory."""
    items = source if isinstance(source, list | tuple) else [source]
    return all(isinstance(item, str | os.PathLike) for item in items)


def open_table(source: Any, *, group: str | None = None) -> Table:
    """One file, or a table in memory."""
    if not isinstance(source, str | os.PathLike):
        return containers.open_memory(source)
    path = Path(source)
    match containers.file_format(path):
        case "Parquet":
            return containers.open_parquet(path)
        case "HDF5":
            return containers.open_hdf5(path, group=group)
        case "FITS":
            return open_fits(path, group=group)
    from tomobin.catalogs.text import open_text

    return open_text(path)


def open_tables(source: Any, *, group: str | None = None) -> list[Table]:
    """The tables of a source that have rows, in order."""
    parts = source_files(source) if names_files(source) else [source]
    tables = [open_table(part, group=group) for part in parts]
    filled = [table for table in tables if table.rows != 0]
    if not filled:
        name = tables[0].name if names_files(source) else "The table"
        raise InputError(f"{name} is empty: it has no rows. Give a table with galaxies in it.")
    return filled


def count_rows(path: PathLike, *, group: str | None = None) -> int | None:
    """The number of rows, from the file's metadata. None for text."""
    if containers.file_format(Path(path)) == "text":
        return None
    return open_table(path, group=group).rows


def glob_pattern(path: Path) -> Path:
    """`path` as a glob, in which the part that exists stands for itself, brackets and all."""
    literal = next((part for part in (path, *path.parents) if os.path.exists(part)), path)
    return Path(glob.escape(str(literal))) / path.relative_to(literal)


def _matches(pattern: Path) -> list[Path]:
    if not glob.has_magic(str(pattern)):
        raise InputError(f"{pattern} does not exist. Check the path.")
    matches = [Path(match) for match in glob.glob(str(glob_pattern(pattern)), recursive=True)]
    if not matches:
        raise InputError(f"No file matches {pattern}. Check the pattern.")
    return sorted(matches, key=_natural)


def _folder_files(folder: Path) -> list[Path]:
    collection = folder / "collection.properties"
    if collection.is_file():
        # A HATS collection also holds margins and indexes, which repeat the main table's rows.
        text = collection.read_text(errors="replace")
        if main := re.search(r"^hats_primary_table_url\s*=\s*(\S+)", text, flags=re.MULTILINE):
            folder = folder / Path(main[1]).name
    roots = [*folder.glob("dataset/Norder=*"), *folder.glob("Norder=*")] or [folder]
    files = [
        path
        for root in roots
        for path in root.rglob("*")
        if containers.format_by_name(path)
        and not any(part.startswith((".", "_")) for part in path.relative_to(root).parts)
        and not path.name.lower().startswith(("readme", "licen"))
        and not path.is_dir()
        and not (path.parent != root and (path.parent / "selector.h5").exists())  # a run folder
    ]
    kinds = sorted({str(containers.format_by_name(path)) for path in files})
    if not kinds:
        raise InputError(f"The folder {folder} holds no Parquet, HDF5, FITS or text catalogue.")
    if len(kinds) > 1:
        raise InputError(
            f"The folder {folder} mixes {' and '.join(kinds)} files. "
            f"Choose with a glob, such as '{folder / ('*' + min(files).suffix)}'."
        )
    return sorted(files, key=_natural)


def _natural(path: Path) -> tuple[list[Any], str]:
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(piece) if k % 2 else piece for k, piece in enumerate(pieces)], str(path)
