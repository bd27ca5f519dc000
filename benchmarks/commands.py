"""Time every other command and public function, on a small and a large input.

Usage: python benchmarks/commands.py WORK_FOLDER

Run benchmarks/stages.py on the same folder first: this uses its smallest and largest studies.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from printing import print_table
from timing import command, timed

SIZES = (30_000, 3_700_000)


def commands(work: Path, rows: int) -> dict[str, float]:
    run, out = work / f"run_{rows}", work / "out"
    shutil.rmtree(out, ignore_errors=True)
    catalog = work / f"mock_{rows}.parquet"
    words = {
        "`tomobin score`": ("score", run / "assignments.parquet", "--bin-column", "optimal"),
        "`tomobin mock`": ("mock", "--rows", rows, "--out", out / "mock.parquet"),
        "`tomobin apply`": ("apply", run, catalog, "--out", out / "bins.parquet"),
        "`tomobin export --to txpipe`": ("export", run, "--to", "txpipe", "--out", out / "a.h5"),
        "`tomobin export --to sacc`": ("export", run, "--to", "sacc", "--out", out / "a.sacc"),
        "`tomobin report`": ("report", run),
    }
    return {title: command(*line)[0] for title, line in words.items()}


def functions(work: Path, rows: int) -> dict[str, float]:
    import tomobin

    run, out = work / f"run_{rows}", work / "out"
    study, table = tomobin.load(run), tomobin.mock(rows)
    labels, z_true = (study.assignments[name].to_numpy() for name in ("optimal", "z_true"))
    calls = {
        "`score`": lambda: tomobin.score(labels, z_true),
        "`nz`": lambda: tomobin.nz(labels, z_true),
        "`mock`": lambda: tomobin.mock(rows),
        "`load`": lambda: tomobin.load(run),
        "`Selector.assign`": lambda: study.selector.assign(table),
        "`export`, to txpipe": lambda: tomobin.export(
            run, to="txpipe", out=out / "b.h5", overwrite=True
        ),
        "`Study.save`": lambda: study.save(out / "run", overwrite=True),
    }
    return {title: min(timed(call)[0] for _ in range(2)) for title, call in calls.items()}


def main() -> None:
    work = Path(sys.argv[1])
    bundled = ("run", "--out", work / "bundled", "--overwrite")
    with tempfile.TemporaryDirectory() as empty:
        os.environ["NUMBA_CACHE_DIR"] = empty
        cold, warm = command(*bundled), command(*bundled)
        del os.environ["NUMBA_CACHE_DIR"]
    fixed = {
        "`tomobin --help`": min(command("--help") for _ in range(5)),
        "The bundled study, the first time, which compiles the kernels": cold,
        "The bundled study, later": warm,
    }
    print_table(
        ["", "Seconds", "Peak GB"], [[k, f"{s:.2f}", f"{g:.2f}"] for k, (s, g) in fixed.items()]
    )
    found = [[measure(work, rows) for rows in SIZES] for measure in (commands, functions)]
    print_table(
        ["Seconds", *(f"{rows:,} rows" for rows in SIZES)],
        [[k, f"{small[k]:.2f}", f"{large[k]:.2f}"] for small, large in found for k in small],
    )


if __name__ == "__main__":
    main()
