"""Time `tomobin apply` with `optimal`, beside scikit-learn's forest prediction alone.

Usage: python benchmarks/apply.py RUN_FOLDER WORK_FOLDER [--rows 3e6 30e6]

The run must be one on a CosmoDC2 catalogue in ugrizy. Mock catalogues of each size are made in
the work folder if they are missing; 30 million rows take about 2 GB there.
"""

import argparse
import time
from pathlib import Path

from timing import command, mock_file

SURVEY_ROWS = 4e9


def forest_seconds(training_rows: int, rows: int, cores: int) -> float:
    """The best of three predictions, on features that are already in memory."""
    from sklearn.ensemble import RandomForestRegressor

    import tomobin
    from tomobin.catalogs.read import read_catalog
    from tomobin.photoz.features import forest_features

    catalog = read_catalog(tomobin.mock(training_rows + rows, seed=2))
    features = forest_features(catalog)
    forest = RandomForestRegressor(
        100, min_samples_leaf=30, max_features=6, n_jobs=cores, random_state=0
    )
    forest.fit(features[:training_rows], catalog.z_true[:training_rows])
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        forest.predict(features[training_rows:])
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def main() -> None:
    def count(text: str) -> int:
        return int(float(text))

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--rows", type=count, nargs="+", default=[3_000_000, 30_000_000])
    parser.add_argument("--training-rows", type=count, default=130_000, help="of the forest")
    parser.add_argument("--forest-rows", type=count, default=400_000, help="that it predicts")
    flags = parser.parse_args()

    out = flags.work / "bins.parquet"
    options = "--method", "optimal", "--out", out, "--overwrite"
    files = {rows: mock_file(flags.work, rows) for rows in sorted(flags.rows)}
    warm_up = mock_file(flags.work, 10_000)
    command("apply", flags.run, warm_up, *options)
    # The commands go before any heavy import, as a child's peak memory starts at its parent's.
    commands = {rows: command("apply", flags.run, path, *options) for rows, path in files.items()}
    timings = [("`tomobin apply`, whole process", rows, *cost) for rows, cost in commands.items()]

    import tomobin
    from tomobin.parallel import workers

    tomobin.apply(flags.run, warm_up, out, method="optimal", overwrite=True)
    for rows, path in files.items():
        start = time.perf_counter()
        tomobin.apply(flags.run, path, out, method="optimal", overwrite=True)
        timings.append(("`tomobin.apply`, after imports", rows, time.perf_counter() - start, None))
    cores = workers()
    plain = forest_seconds(flags.training_rows, flags.forest_rows, cores)
    timings.append(("scikit-learn's forest, `predict` alone", flags.forest_rows, plain, None))

    print(f"| Work, on {cores} cores | Rows | Seconds | Rows/s | Against the forest | Peak GB |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, rows, seconds, peak_gb in timings:
        rate = rows / seconds
        print(
            f"| {name} | {rows:,} | {seconds:.1f} | {rate:,.0f} | "
            f"{rate * plain / flags.forest_rows:.1f}x | {f'{peak_gb:.2f}' if peak_gb else ''} |"
        )
    largest = max(commands)
    hours = SURVEY_ROWS * commands[largest][0] / largest / 3600
    print(
        f"\nAt the command's rate on {largest:,} rows, 4 billion rows take {hours:.1f} hours on "
        f"{cores} cores: {hours * cores:.1f} core-hours."
    )


if __name__ == "__main__":
    main()
