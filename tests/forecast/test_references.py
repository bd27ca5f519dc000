"""Stored outputs of independent codes."""

import json

import numpy as np
import pytest

from tomobin.forecast import srd
from tomobin.forecast.analysis import Analysis
from tomobin.forecast.engine import Forecast
from tomobin.forecast.nz import binned_counts


@pytest.mark.parametrize("case", ["photoz_12", "imag_5", "cut_6"])
def test_scores_match_the_challenges_code(shared, forecast_for, case):
    cases = np.genfromtxt(shared / "reference/challenge_cases.csv", delimiter=",", names=True)
    theirs = json.loads((shared / "reference/challenge_scores.json").read_text())[case]
    counts = binned_counts(cases[case], cases["redshift"], int(cases[case].max()) + 1)
    for metric, score in forecast_for("challenge").scores(counts * 20 / len(cases), theirs).items():
        # One probe alone is nearly degenerate, so it feels that code's coarse interpolation.
        tolerance = 0.01 if "SNR" in metric else 0.03 if "3x2" in metric else 0.05
        assert score == pytest.approx(theirs[metric], rel=tolerance), metric


def test_spectra_and_cuts_match_the_srds_data_vector(shared):
    theirs = np.loadtxt(shared / "reference/srd_y1_3x2pt.txt")[:, 1].reshape(-1, 20)
    clustering = np.loadtxt(shared / "reference/srd_y1_clustering.txt")[:, 1].reshape(-1, 20)
    pairs = [(5 + i, 5 + j) for i in range(5) for j in range(i, 5)]
    pairs += [(i, 5 + j) for i, j in [(0, 2), (0, 3), (0, 4), (1, 3), (1, 4), (2, 4), (3, 4)]]
    pairs += [(i, i) for i in range(5)]
    expected = dict(zip(pairs, [*theirs[:22], *clustering], strict=True))

    forecast, nz = Forecast(srd.survey("lsst-y1")), srd.lens_nz("lsst-y1")
    cuts = Analysis(forecast._model(), nz, "3x2")._cuts
    bands_kept = {
        (i, j): n for i, j, n in zip(cuts.i, cuts.j, cuts.weights.sum(0), strict=True) if n
    }
    assert bands_kept == {pair: np.count_nonzero(row) for pair, row in expected.items()}

    _, spectra = forecast.spectra(nz)
    for (i, j), row in expected.items():
        if i == 5:
            continue  # the nearest sources feel the SRD's alignment model, which is not ours
        kept = np.flatnonzero(row)
        np.testing.assert_allclose(spectra[kept, i, j], row[kept], rtol=0.015 if i < 5 else 0.03)


@pytest.mark.parametrize("name", srd.PUBLISHED)
def test_gaussian_figures_of_merit_lie_somewhat_above_the_srds(name):
    published = srd.PUBLISHED[name]
    for metric, score in Forecast(srd.survey(name)).scores(srd.lens_nz(name), published).items():
        assert 1.0 < score / published[metric] < 1.6, metric


def test_the_srds_biases():
    expected = [1.562, 1.733, 1.913, 2.101, 2.293]
    assert srd.survey("lsst-y1").bias.per_bin == pytest.approx(expected, abs=1e-3)
