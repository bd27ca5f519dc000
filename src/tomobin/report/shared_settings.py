"""A run's settings, fit to be shown to others."""

import tomllib
from pathlib import PureWindowsPath
from typing import Any

from tomobin.errors import InputError
from tomobin.study.settings import PATHS

MOST_FILES = 20


def _file_name(path: str) -> str:
    return PureWindowsPath(path).name  # which splits at either kind of slash


def shared_settings(settings_toml: str) -> dict[str, Any]:
    """The settings with each path cut to its file name, and a long list of files cut short."""
    try:
        values = tomllib.loads(settings_toml)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"The run's study.toml is damaged ({error}). Repeat the run.") from None
    files = values.get("catalog", [])
    values["catalog"] = [_file_name(path) for path in files[:MOST_FILES]]
    if len(files) > MOST_FILES:
        values["catalog"].append(f"and {len(files) - MOST_FILES:,} more")
    for key in values.keys() & PATHS:
        values[key] = _file_name(values[key])
    if "file" in (sources := values.get("survey", {}).get("sources", {})):
        sources["file"] = _file_name(sources["file"])
    return values
