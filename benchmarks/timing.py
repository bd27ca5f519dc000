"""Clocks and inputs that the benchmarks share. Nothing heavy is imported here."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def command(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak GB of a whole `tomobin` process.

    Call it before any heavy import: a child's peak memory starts at its parent's.
    """
    words = [sys.executable, "-m", "tomobin", *map(str, arguments)]
    start = time.perf_counter()
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"Failed: {' '.join(words)}")
    unit_bytes = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit_bytes / 1e9


def mock_file(folder: Path, rows: int) -> Path:
    path = folder / f"mock_{rows}.parquet"
    if not path.exists():
        command("mock", "--rows", rows, "--seed", 1, "--out", path)
    return path
