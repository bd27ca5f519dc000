"""Measure the quality of the bins over several seeds, and print Markdown tables.

Usage: python benchmarks/quality.py WORK_FOLDER [TABLE ...] [--rows 500000] [--seeds 1 2 3]

Each study's results are kept in the work folder, so an interrupted run goes on where it stopped,
and two processes can share the tables between them. Empty the folder after changing tomobin.
"""

import argparse
import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from printing import print_table

import tomobin
from tomobin.binning.options import PAPER_METHODS
from tomobin.catalogs.read import read_catalog
from tomobin.catalogs.selection import hsc_grid, select_training
from tomobin.study.results import Results

CATALOGUES = {"cosmodc2": "CosmoDC2 mock", "buzzard": "Buzzard mock", "real": "Real CosmoDC2 rows"}
MOCKS = ("cosmodc2", "buzzard")
BASELINES = "equal_z,equal_number,alpha_beta,funbins"


@dataclass(frozen=True)
class Bench:
    work: Path
    rows: int
    seeds: Sequence[int]

    def study(self, like: str, seed: int, **settings: Any) -> Results:
        key = hashlib.sha256(repr((like, seed, self.rows, settings)).encode()).hexdigest()
        path = self.work / f"{key[:16]}.json"
        if not path.exists():
            table = None if like == "real" else tomobin.mock(self.rows, like=like, seed=seed)
            if other := settings.pop("augment", None):
                noise = "low" if like == "cosmodc2" else 1.0
                settings["augment"] = tomobin.mock(200_000, like=other, noise=noise, seed=seed + 50)
            path.write_text(tomobin.run(table, seed=seed, **settings).results.model_dump_json())
        return Results.model_validate_json(path.read_text())

    def studies(self, like: str, **settings: Any) -> list[Results]:
        return [self.study(like, seed, **settings) for seed in self.seeds]


def fom(runs: Iterable[Results], *names: str) -> float:
    """The mean over the runs of the highest test score among `names`."""
    return float(np.mean([max(run.methods[name].fom for name in names) for run in runs]))


def mean(runs: Iterable[Results], measure: Callable[[Results], float]) -> float:
    return float(np.mean([measure(run) for run in runs]))


def other_gain(run: Results) -> float:
    other = next(name for name in run.surveys if name != run.preset)
    return run.methods["optimal"].presets[other].gain


def headline(bench: Bench) -> None:
    gains, stability, photoz = [], [], []
    methods = ",".join([*PAPER_METHODS, "funbins", "optimal", "true_z"])
    for selection in ("hsc-rail", "hsc"):
        for like, title in CATALOGUES.items():
            runs, case = (
                bench.studies(like, selection=selection, methods=methods),
                (title, selection),
            )
            best, rivals = fom(runs, "optimal"), [("equal_chi",), PAPER_METHODS, ("funbins",)]
            ratios = [best / fom(runs, *names) for names in [*rivals, ("true_z",)]]
            ratios.append(mean(runs, other_gain))
            gains.append([*case, f"{best:.1f}", *(f"{ratio:.2f}" for ratio in ratios)])
            optimal = [run.methods["optimal"] for run in runs]
            shares = (
                np.std([m.fom for m in optimal], ddof=1) / best,
                np.mean([m.fom_error / m.fom for m in optimal]),
                max(abs(m.fom_tune / m.fom - 1) for m in optimal),
                np.std([run.methods["equal_chi"].fom for run in runs], ddof=1)
                / fom(runs, "equal_chi"),
            )
            stability.append([*case, *(f"{share:.1%}" for share in shares)])
            pairs = [
                [np.mean([getattr(r.photoz[m], key) for r in runs]) for m in ("network", "forest")]
                for key in ("scatter", "outlier_fraction", "coverage_68", "pit_distance")
            ]
            photoz.append([*case, *(f"{ours:.3f} / {forest:.3f}" for ours, forest in pairs)])
    case = ("Catalogue", "Spectra")
    over = ["over `equal_chi`", "over the paper's best", "over `funbins`", "over `true_z`"]
    print_table([*case, "`optimal`", *over, "over `equal_chi`, under `lsst-y10`"], gains)
    spread = ["Scatter between seeds", "Stated error", "Largest gap, tune to test"]
    print_table([*case, *spread, "Scatter of `equal_chi`"], stability)
    print_table([*case, "Scatter", "Outliers", "In the 68% interval", "PIT distance"], photoz)


def representative(bench: Bench) -> None:
    rows = []
    for like, title in CATALOGUES.items():
        for bands in ("griz", "ugrizy"):
            settings = {"selection": "random", "bins": 9, "columns": {"bands": bands}}
            runs = bench.studies(like, methods="funbins,optimal,true_z", **settings)
            scores = [fom(runs, name) for name in ("funbins", "optimal", "true_z")]
            rows.append(
                [title, bands, *(f"{x:.1f}" for x in scores), f"{scores[1] / scores[0]:.2f}"]
            )
    print_table(["Catalogue", "Bands", "`funbins`", "`optimal`", "`true_z`", "Gain"], rows)


def bin_counts(bench: Bench) -> None:
    counts, rows = (3, 6, 20), []
    for like, title in CATALOGUES.items():
        row = [title]
        for bins in counts:
            run = bench.study(like, bench.seeds[0], bins=bins, methods=f"{BASELINES},optimal")
            rival = fom([run], "equal_chi", *BASELINES.split(","))
            optimal = run.methods["optimal"]
            row.append(f"{optimal.fom / rival:.3f} ± {optimal.fom_error / rival:.3f}")
        rows.append(row)
    print_table(["Catalogue", *(f"{bins} bins" for bins in counts)], rows)


def realistic(bench: Bench) -> None:
    rows, methods = [], ",".join([*PAPER_METHODS, "srd", "maglim", "funbins", "optimal"])
    columns = {f"`{name}`": (name,) for name in ("srd", "equal_chi", "funbins", "maglim")}
    columns |= {"The paper's best": PAPER_METHODS, "`optimal`": ("optimal",)}
    for like in MOCKS:
        runs = bench.studies(like, preset="lsst-y10", bins=10, methods=methods)
        scores = [fom(runs, *names) for names in columns.values()]
        kept = mean(runs, lambda run: run.methods["optimal"].retained_fraction)
        ratios = scores[-1] / scores[0], kept, mean(runs, other_gain)
        rows.append(
            [CATALOGUES[like], *(f"{x:.1f}" for x in scores), *(f"{x:.2f}" for x in ratios)]
        )
    ratios = ["over `srd`", "Kept", "over `equal_chi`, under `challenge`"]
    print_table(["Catalogue", *columns, *ratios], rows)


def augmented(bench: Bench) -> None:
    rows = []
    for like, other in zip(MOCKS, MOCKS[::-1], strict=True):
        settings = {"selection": "hsc-rail", "methods": "optimal"}
        pair = bench.studies(like, **settings), bench.studies(like, augment=other, **settings)
        scores = (f"{fom(runs, 'optimal'):.1f}" for runs in pair)
        outliers = (mean(runs, lambda r: r.photoz["network"].outlier_fraction) for runs in pair)
        rows.append([CATALOGUES[like], CATALOGUES[other], *scores, *(f"{x:.3f}" for x in outliers)])
    columns = ["FoM without", "FoM with", "Outliers without", "Outliers with"]
    print_table(["Catalogue", "Augmented with", *columns], rows)


def _against_hidden_truth(table: pa.Table, selection: str, seed: int) -> dict[str, list[float]]:
    rng = np.random.default_rng(seed)
    chosen = select_training(read_catalog(table), hsc_grid(selection), rng=rng)
    spectra, survey = table.filter(chosen), table.filter(~chosen)
    study = tomobin.run(
        survey.drop_columns("redshift"), training=spectra, methods="optimal", seed=seed
    )
    z_true, bright = survey["redshift"].to_numpy(), survey["mag_i_lsst"].to_numpy() < 24.1
    found = {}
    for name, result in study.results.methods.items():
        labels = study.assignments[name].to_numpy()
        truths = {b: z_true[labels == b].mean() for b in np.unique(labels[labels >= 0])}
        errors = [abs((result.mean_z[b] or 0) - z) / (1 + z) for b, z in truths.items()]
        true_fom = tomobin.score(labels, z_true, "FOM_DETF_3x2")["FOM_DETF_3x2"]
        found[name] = [max(errors), abs(result.fom / true_fom - 1), (labels[bright] >= 0).mean()]
    return found


def no_truth(bench: Bench) -> None:
    rows = []
    for selection in ("hsc", "hsc-rail"):
        for like in MOCKS:
            tables = {seed: tomobin.mock(bench.rows, like=like, seed=seed) for seed in bench.seeds}
            runs = [_against_hidden_truth(table, selection, seed) for seed, table in tables.items()]
            for name in runs[0]:
                mean_z, score, assigned = np.array([run[name] for run in runs]).T
                each = ", ".join(f"{error:.3f}" for error in mean_z)
                cells = each, f"{score.max():.1%}", f"{assigned.mean():.0%}"
                rows.append([CATALOGUES[like], selection, f"`{name}`", *cells])
    errors = ["Worst bin's mean z, by seed", "FoM, worst seed", "Assigned at i < 24.1"]
    print_table(["Catalogue", "Spectra", "Method", *errors], rows)


TABLES = {
    table.__name__: table
    for table in (headline, representative, bin_counts, realistic, augmented, no_truth)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("tables", nargs="*", help=f"of {', '.join(TABLES)}; default: all")
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    flags = parser.parse_args()
    flags.work.mkdir(parents=True, exist_ok=True)
    for name in flags.tables or TABLES:
        print(f"## {name}\n")
        TABLES[name](Bench(flags.work, flags.rows, flags.seeds))


if __name__ == "__main__":
    main()
