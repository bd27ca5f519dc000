"""The report's tables, as text."""

from collections.abc import Sequence
from dataclasses import dataclass

from tomobin.report import wording
from tomobin.study.results import MethodResult, Results, Score

MISSING = "\N{EN DASH}"


@dataclass(frozen=True)
class Table:
    headers: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, columns: dict[str, Sequence[str]]) -> "Table":
        """A table of those columns that have anything in them."""
        kept = {name: cells for name, cells in columns.items() if set(cells) - {MISSING}}
        return cls(list(kept), [list(row) for row in zip(*kept.values(), strict=True)])


def _cells(values: Sequence[float | None], spec: str) -> list[str]:
    return [
        MISSING if value is None else format(value, spec).replace("-", "\N{MINUS SIGN}")
        for value in values
    ]


def _scores(results: Results, names: Sequence[str], preset: str) -> list[Score]:
    return [results.methods[name].presets[preset] for name in names]


def _labels(results: Results, names: Sequence[str]) -> list[str]:
    return [wording.method_label(results, name) for name in names]


def methods(results: Results) -> Table:
    names = wording.ranked(results)
    found = [results.methods[name] for name in names]
    gains = {
        f"Gain under\n{preset}": list(
            map(wording.gain_text, names, _scores(results, names, preset))
        )
        for preset in wording.presets(results)
    }
    return Table.of(
        {
            "Method": _labels(results, names),
            results.objective: [m.fom_text for m in found],
            **gains,
            "Kept": _cells([m.retained_fraction for m in found], ".1%"),
            "Contamination": _cells([m.contamination_fraction for m in found], ".0%"),
            "Outliers": _cells([m.outlier_fraction for m in found], ".0%"),
            "Loss\nrecovered": _cells([results.recovered_share.get(n) for n in names], "z.0%"),
        }
    )


def bins(method: MethodResult) -> Table:
    windows = [f"{low:.3f} to {high:.3f}" for low, high in method.windows]
    if method.collects:
        windows[-1] = "all the rest"
    bias, depth = method.parameter_bias, method.depth
    changes = zip(depth.density_change, depth.density_error, strict=True) if depth else ()
    return Table.of(
        {
            "Bin": [str(index) for index in range(len(windows))],
            "Photo-z window": windows,
            "Galaxies": _cells(method.counts, ","),
            "Per arcmin²": _cells(method.density_arcmin2, ".2f"),
            "Mean z": _cells(method.mean_z, ".3f"),
            "Tolerance\non mean z": _cells(method.mean_z_tolerance, ".4f"),
            "Error of the\nspectra's mean z": _cells(bias.mean_z_error if bias else [], "+z.4f"),
            "Density change\nif shallower": [
                MISSING
                if change is None
                else " ± ".join(_cells([change], "+z.1%") + _cells([error], ".1%"))
                for change, error in changes
            ],
            "Mean z change\nif shallower": _cells(depth.mean_z_change if depth else [], "+z.4f"),
        }
    )


def constraints(results: Results) -> Table:
    names = wording.ranked(results)
    columns: dict[str, Sequence[str]] = {"Method": _labels(results, names)}
    for preset in wording.presets(results):
        scores = _scores(results, names, preset)
        columns[f"{results.objective}\n{preset}"] = [score.fom_text for score in scores]
        columns[f"Error of w₀\n{preset}"] = _cells([score.sigma_w0 for score in scores], "#.3g")
        columns[f"Error of wₐ\n{preset}"] = _cells([score.sigma_wa for score in scores], "#.3g")
    biases = [results.methods[name].parameter_bias for name in names]
    columns["Bias\nin w₀"] = _cells([bias.dw0 if bias else None for bias in biases], "+z.2f")
    columns["Bias\nin wₐ"] = _cells([bias.dwa if bias else None for bias in biases], "+z.2f")
    columns["Bias in\nsigmas"] = _cells([bias.sigmas if bias else None for bias in biases], ".1f")
    return Table.of(columns)


def halofit(results: Results) -> Table:
    ranks = wording.halofit_ranks(results)
    names = sorted(ranks, key=ranks.__getitem__)
    found, used = [results.methods[name] for name in names], results.surveys[results.preset].halofit
    return Table.of(
        {
            "Method": names,
            f"{results.objective}\n{used}": _cells([m.fom for m in found], "#.4g"),
            f"{results.objective}\nother convention": _cells(
                [m.fom_other_halofit for m in found], "#.4g"
            ),
            f"Rank\n{used}": [str(ranks[name][0]) for name in names],
            "Rank\nother convention": [str(ranks[name][1]) for name in names],
        }
    )


def photoz(results: Results) -> Table:
    found = results.photoz.values()
    return Table.of(
        {
            "Photo-z": list(results.photoz),
            "Bias": _cells([q.bias for q in found], "+z.4f"),
            "Scatter": _cells([q.scatter for q in found], ".4f"),
            "Outliers": _cells([q.outlier_fraction for q in found], ".1%"),
            "Inside the 68% interval": _cells([q.coverage_68 for q in found], ".1%"),
            "PIT distance": _cells([q.pit_distance for q in found], ".3f"),
        }
    )


def bin_scan(results: Results) -> Table:
    points = results.bin_scan
    names = list(points[0].methods) if points else []
    return Table.of(
        {
            "Bins": [str(point.bins) for point in points],
            **{name: [point.methods[name].fom_text for point in points] for name in names},
            "Gain of optimal": [point.methods["optimal"].gain_text for point in points],
        }
    )


def surveys(results: Results) -> Table:
    names = wording.presets(results)
    found = [results.surveys[name] for name in names]
    return Table.of(
        {
            "Preset": names,
            "Area, deg²": _cells([s.area_deg2 for s in found], ",.0f"),
            "Galaxies per arcmin²": [
                f"{s.density_arcmin2:.3g}{' (assumed)' * s.density_assumed}" for s in found
            ],
            "Magnitude limit": _cells([s.mag_limit for s in found], "g"),
            "Halofit": [s.halofit for s in found],
            "Figure of merit": [s.convention for s in found],
        }
    )
