from dataclasses import replace

import numpy as np
import pytest

from tomobin.forecast.survey import METRICS
from tomobin.report import forecast_figures, nz_figures, search_figures, tables, wording

pytestmark = pytest.mark.usefixtures("styled")


def test_smoothing_keeps_a_bins_density_and_mean(run):
    fine = run.arrays["axes/z"]
    spike = np.zeros_like(fine)
    spike[67] = 3.0
    z, (nz,) = nz_figures.curves(replace(run, arrays=run.arrays | {"spike": spike}), "spike")
    assert z[1] > fine[1]
    assert np.trapezoid(nz, z) == pytest.approx(3.0)
    assert nz @ z / nz.sum() == pytest.approx(fine[67])


def test_the_contour_holds_68_per_cent(run):
    score = run.results.methods["optimal"]
    cross = score.correlation * score.sigma_w0 * score.sigma_wa
    covariance = np.array([[score.sigma_w0**2, cross], [cross, score.sigma_wa**2]])
    points = forecast_figures.contour(score)
    chi2 = np.sum(points * np.linalg.solve(covariance, points), axis=0)
    assert chi2 == pytest.approx(2.30, abs=0.01)


def test_each_gain_is_drawn_on_its_methods_row(run):
    (ax,) = search_figures.gains(run).axes
    rows = [text.get_text() for text in ax.texts]
    assert set(rows) == set(run.results.methods)
    for preset in run.results.surveys:
        (line,) = (line for line in ax.lines if line.get_label() == f"Under {preset}")
        drawn = {rows[round(row)]: gain for gain, row in line.get_xydata()}
        assert drawn == {name: m.presets[preset].gain for name, m in run.results.methods.items()}


def test_leakage_rows_are_shares_of_the_assigned_bin(run):
    counts = np.array([[3.0, 1, 0, 0], [0, 0, 0, 0], [0, 0, 5, 0], [2, 0, 0, 8]])
    figure = nz_figures.leakage(replace(run, arrays=run.arrays | {"leakage/equal_chi": counts}))
    shown = figure.axes[0].images[0].get_array().tolist()
    assert shown == [[75, 25, 0, 0], [0, 0, 0, 0], [0, 0, 100, 0], [20, 0, 0, 80]]


def test_the_same_bins_share_a_halofit_rank(run):
    model = run.results.methods["optimal"]
    scores = {"a": (10.0, 9.0), "b": (10.0 + 1e-12, 9.0), "c": (8.0, 11.0), "true_z": (20.0, 20.0)}
    methods = {
        name: model.model_copy(
            update={"fom": fom, "fom_other_halofit": other, "yardstick": name == "true_z"}
        )
        for name, (fom, other) in scores.items()
    }
    ranks = wording.halofit_ranks(run.results.model_copy(update={"methods": methods}))
    assert ranks == {"a": (1, 2), "b": (1, 2), "c": (3, 1)}


def test_the_bin_table_shows_windows_and_the_collector(run):
    edges = [0.0, 0.2, 0.5, 0.9, 1.0]
    changes = {"edges": edges, "collects": True, "counts": [], "mean_z": [0.1, None, 0.7, 1.0]}
    table = tables.bins(run.results.methods["optimal"].model_copy(update=changes))
    columns = dict(zip(table.headers, zip(*table.rows, strict=True), strict=True))
    assert columns["Photo-z window"][::3] == ("0.000 to 0.200", "all the rest")
    assert columns["Photo-z window"][1] == "0.200 to 0.500"
    assert columns["Mean z"] == ("0.100", tables.MISSING, "0.700", "1.000")
    assert "Galaxies" not in columns

    results = [run.results.model_copy(update={"objective": metric}) for metric in METRICS]
    assert len(set(map(wording.objective_text, results))) == 9
