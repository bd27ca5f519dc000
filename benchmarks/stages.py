"""Time a whole study, and each stage beside a plain scikit-learn and NumPy version.

Usage: python benchmarks/stages.py WORK_FOLDER [--rows 3e4 3.7e5 3.7e6]
"""

import argparse
from pathlib import Path

from printing import print_table
from timing import command, mock_file, timed

STAGES = {
    "photoz": ("Forest: fit and predict", ["photo-z"]),
    "edges": (
        "Edges and their grid search",
        ["equal_z", "equal_chi", "equal_number", "alpha_beta"],
    ),
    "outlier": ("Outlier classifier and scans", ["outlier_nnc", "outlier_nnc_equal_chi"]),
    "misclassification": (
        "Misclassification classifiers and scans",
        ["misclassification_nnc", "misclassification_nnc_equal_chi"],
    ),
    "funbins": ("FunBins", ["funbins"]),
}
"""Each stage of the plain version, its title, and the same steps of tomobin."""


def side_by_side(path: Path) -> tuple[float, dict[str, float], dict[str, float]]:
    """The seconds of `tomobin.run`, of its steps, and of the plain stages on the same splits."""
    import numpy as np
    from plain import PlainStudy

    import tomobin
    from tomobin.catalogs.read import read_catalog
    from tomobin.forecast.engine import Forecast
    from tomobin.forecast.survey import preset
    from tomobin.photoz.features import forest_features

    seconds, study = timed(lambda: tomobin.run(path))
    catalog, split = read_catalog(path), study.assignments["split"].to_numpy()
    train, tune = (np.flatnonzero(split == name) for name in ("train", "tune"))
    forecast = Forecast(preset("challenge"))
    plain = PlainStudy(forest_features(catalog), catalog.z_true, train, tune, forecast)
    return seconds, study.results.seconds, {name: timed(getattr(plain, name))[0] for name in STAGES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("--rows", type=float, nargs="+", default=[3e4, 3.7e5, 3.7e6])
    flags = parser.parse_args()
    files = {int(rows): mock_file(flags.work, int(rows)) for rows in flags.rows}
    runs = [
        command("run", f, "--out", flags.work / f"run_{n}", "--overwrite") for n, f in files.items()
    ]

    import tomobin

    tomobin.run(tomobin.mock(8000), bins=3)  # loads the compiled kernels
    api, ours, plain = zip(*map(side_by_side, files.values()), strict=True)
    sizes = [f"{rows:,} rows" for rows in files]
    whole = [
        ["`tomobin run`: seconds", *(f"{seconds:.0f}" for seconds, _ in runs)],
        ["`tomobin run`: peak GB", *(f"{peak:.2f}" for _, peak in runs)],
        ["`tomobin.run`, no files written: seconds", *(f"{seconds:.0f}" for seconds in api)],
        ["of which `optimal`", *(f"{steps['optimal']:.0f}" for steps in ours)],
    ]
    print_table(["Every method", *sizes], whole)

    def cell(mine: dict[str, float], theirs: dict[str, float], stages: list[str]) -> str:
        fast = sum(mine[step] for stage in stages for step in STAGES[stage][1])
        slow = sum(theirs[stage] for stage in stages)
        return f"{fast:.1f} / {slow:.1f} = {slow / fast:.1f}x"

    groups = {title: [name] for name, (title, _) in STAGES.items()} | {"All": list(STAGES)}
    print_table(
        ["Seconds: tomobin / plain", *sizes],
        [
            [title, *(cell(*pair, group) for pair in zip(ours, plain, strict=True))]
            for title, group in groups.items()
        ],
    )


if __name__ == "__main__":
    main()
