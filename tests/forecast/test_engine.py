import tomllib
from pathlib import Path

import numpy as np
import pytest

from tomobin.errors import InputError
from tomobin.forecast.analysis import Analysis
from tomobin.forecast.engine import MAX_BINS, Forecast, SingularFisherError
from tomobin.forecast.nz import Z_CENTRES, binned_counts, z_cells
from tomobin.forecast.samples import scattered_bins, smail_nz
from tomobin.forecast.survey import HALOFITS, METRICS, Nuisances, preset

FOM = "FOM_DETF_3x2"
BOTH = pytest.mark.parametrize("name", ["challenge", "lsst-y10"])
EVERY_NUISANCE = dict.fromkeys(Nuisances.model_fields, 0.05)
SURVEYS = {
    "challenge": preset("challenge"),
    "lsst-y10": preset("lsst-y10"),
    "shared sample with nuisances": preset(
        "challenge", {"nuisances": EVERY_NUISANCE, "sources": {"alignment": 1}}
    ),
    "shared sample with cuts": preset(
        "lsst-y10", {"sources": {"kind": "lenses"}, "spectra": {"clustering": "all"}}
    ),
    "no scale cut": preset("challenge", {"spectra": {"lensing": "behind"}, "priors": {"h": 0}}),
}


@pytest.mark.parametrize("survey", SURVEYS.values(), ids=SURVEYS)
def test_gradients_match_finite_differences(survey, nz):
    forecast, rng = Forecast(survey), np.random.default_rng(0)
    step = 1e-4 * nz * (rng.normal(size=nz.shape) + np.sin(5 * Z_CENTRES + rng.random((4, 1))))
    up, down = forecast.scores(nz + step), forecast.scores(nz - step)
    for metric in METRICS:
        score, gradient = forecast.score_and_gradient(nz, metric)
        assert score == forecast.score(nz, metric)
        expected = (up[metric] - down[metric]) / 2
        assert np.vdot(gradient, step) == pytest.approx(expected, rel=1e-4, abs=1e-10 * score), (
            metric
        )


@BOTH
def test_the_gradient_holds_in_cells_without_galaxies(forecast_for, name, nz):
    nz[:, 200:] = 0
    step = np.zeros_like(nz)
    step[1, 195:260] = 1e-8
    score, gradient = forecast_for(name).score_and_gradient(nz, FOM)
    change = forecast_for(name).score(nz + step, FOM) - score
    assert np.vdot(gradient, step) == pytest.approx(change, rel=1e-3)


def test_the_trace_formula_equals_the_explicit_covariance(forecast_for, nz):
    model = forecast_for("challenge")._model()
    trace, explicit = Analysis(model, nz, "3x2"), Analysis(model, nz, "3x2")
    assert trace._cuts.weights is None
    explicit._cuts.weights = np.ones((len(model.ell), 36))
    np.testing.assert_allclose(trace.fisher, explicit.fisher, rtol=1e-7)


def test_merged_bands_equal_all_hundred(forecast_for, nz):
    # A cut beyond the last band changes nothing, except that no bands are merged.
    hundred = Forecast(preset("challenge", {"spectra": {"shear_ell_max": 1e4}}))
    assert len(hundred.spectra(nz)[0]) == 100
    assert forecast_for("challenge").scores(nz) == pytest.approx(hundred.scores(nz), rel=0.01)


@BOTH
@pytest.mark.parametrize("finer", [{"subcells": 2}, {"step_scale": 0.5}])
def test_convergence(forecast_for, name, finer, nz):
    coarse, fine = forecast_for(name).scores(nz), Forecast(preset(name), **finer).scores(nz)
    assert fine != coarse
    assert fine == pytest.approx(coarse, rel=0.01)


def test_the_halofit_conventions_differ_in_derivatives_alone(nz):
    first, second = (Forecast(preset("challenge", {"halofit": h})).scores(nz) for h in HALOFITS)
    assert first["SNR_3x2"] == pytest.approx(second["SNR_3x2"], rel=2e-3)
    assert abs(first[FOM] / second[FOM] - 1) > 0.05


@BOTH
def test_an_empty_bin_equals_its_absence(forecast_for, name, nz):
    forecast, padded = forecast_for(name), np.insert(nz, 1, 0, axis=0)
    assert forecast.scores(padded) == forecast.scores(nz)
    expected = np.insert(forecast.score_and_gradient(nz, FOM)[1], 1, 0, axis=0)
    np.testing.assert_array_equal(forecast.score_and_gradient(padded, FOM)[1], expected)
    expected = np.insert(forecast.mean_z_tolerance(nz), 1, np.inf)
    np.testing.assert_array_equal(forecast.mean_z_tolerance(padded), expected)


@BOTH
def test_the_order_of_the_bins_does_not_matter(forecast_for, name, nz):
    assert forecast_for(name).scores(nz[::-1]) == pytest.approx(forecast_for(name).scores(nz))


@BOTH
@pytest.mark.parametrize("cell", [0, 64, 511])
@pytest.mark.parametrize("density", [1e-11, 20 / 3.7e7, 1.0])
def test_a_bin_one_cell_wide_is_harmless(forecast_for, name, cell, density, nz):
    forecast, wider = forecast_for(name), np.vstack([nz, density * np.eye(512)[cell]])
    score, gradient = forecast.score_and_gradient(wider, FOM)
    assert np.isfinite(gradient).all()
    assert np.isfinite(list(forecast.scores(wider).values())).all()
    if density < 1e-6 and cell:
        assert score == pytest.approx(forecast.score(nz, FOM), rel=0.01)


@BOTH
def test_a_slightly_moved_edge_moves_the_score_slightly(forecast_for, name):
    def score(edge):
        edges = np.array([0.2, edge, 0.8, 1.2])
        return forecast_for(name).score(scattered_bins(20 * smail_nz(0.28, 0.9), edges, 0.03), FOM)

    scores = np.array([score(edge) for edge in np.arange(0.4, 0.6, 0.005)])
    assert np.abs(np.diff(scores, 2)).max() < 1e-3 * scores.mean()
    assert score(0.5001) == pytest.approx(score(0.5), rel=2e-4)


def test_omega_m_reaches_distances_and_scores(forecast_for, nz):
    usual = forecast_for("challenge")
    lighter = Forecast(preset("challenge", {"cosmology": {"Omega_m": 0.25}}))
    assert lighter.comoving_distance(1.0) > 1.02 * usual.comoving_distance(1.0)
    assert lighter.score(nz, "SNR_ww") < 0.9 * usual.score(nz, "SNR_ww")


def test_the_figure_of_merit_grows_with_the_area(forecast_for, nz):
    area = preset("challenge").area_deg2
    half = Forecast(preset("challenge", {"area_deg2": area / 2}))
    assert half.score(nz, FOM) == pytest.approx(forecast_for("challenge").score(nz, FOM) / 2)


@BOTH
def test_a_shift_of_the_tolerated_size_biases_by_the_stated_sigmas(forecast_for, name):
    def bins(shift):
        means = np.array([[0.3], [0.6 + shift], [0.9]])
        return 0.2 * np.exp(-0.5 * ((Z_CENTRES - means) / 0.06) ** 2)

    forecast = forecast_for(name)
    tolerance = forecast.mean_z_tolerance(bins(0), sigmas=0.003)[1]
    assert forecast.parameter_bias(bins(tolerance), bins(0)).sigmas == pytest.approx(
        0.003, rel=0.03
    )
    assert forecast.parameter_bias(2 * bins(0), bins(0)).sigmas == 0


def test_a_singular_matrix_names_the_loose_parameters(nz):
    free = {"lens_bias": np.inf, "shear_calibration": np.inf}
    spectra = {"clustering": "none", "shear": "none", "lensing": "all"}
    overrides = {"nuisances": free, "spectra": spectra, "bias": {"per_bin": [1.5] * 4}}
    with pytest.raises(SingularFisherError) as error:
        Forecast(preset("lsst-y1", overrides)).score(nz, FOM)
    assert "lens_bias[3]" in str(error.value) and "shear_calibration[0]" in str(error.value)
    assert "w0" not in str(error.value)


def test_too_few_data_are_singular(nz):
    with pytest.raises(SingularFisherError, match="w0, wa"):
        Forecast(preset("challenge", {"spectra": {"ell_bands": 2}})).score(nz[:1], "FOM_gg")


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.zeros((3, 512)), "Every bin is empty"),
        (np.ones(512), "shape"),
        (np.ones((3, 100)), "shape"),
        (np.full((2, 512), np.nan), "non-finite"),
        (-np.ones((2, 512)), "negative"),
        (np.ones((MAX_BINS + 1, 512)), "at most 64"),
    ],
)
def test_bad_nz_is_refused(forecast_for, bad, message):
    with pytest.raises(InputError, match=message):
        forecast_for("challenge").score(bad, FOM)


def test_impossible_requests_are_refused(forecast_for, nz):
    with pytest.raises(InputError, match="Did you mean 'FOM_DETF_3x2'"):
        forecast_for("challenge").score(nz, "fom_detf_3x2pt")
    with pytest.raises(InputError, match="no spectrum for the ww"):
        Forecast(preset("challenge", {"spectra": {"shear": "none"}})).score(nz, "SNR_ww")
    with pytest.raises(InputError, match="2 values for 4 bins"):
        Forecast(preset("lsst-y1", {"bias": {"per_bin": [1, 2]}})).score(nz, FOM)
    with pytest.raises(InputError, match="the limit is 2000"):
        Forecast(SURVEYS["shared sample with cuts"]).score(np.ones((40, 512)), FOM)


def test_the_des_example_is_weaker_than_lsst(forecast_for, nz):
    example = tomllib.loads((Path(__file__).parents[2] / "examples/des-y3.toml").read_text())
    des = Forecast(preset(example["preset"], example["survey"]))
    assert 1 < des.score(nz, FOM) < forecast_for("lsst-y1").score(nz, FOM)


def test_binned_counts():
    counts = binned_counts([0, 2, 2, -1], [0.5, 9.0, 0.0, np.nan], 3, weights=[1, 2, 3, 4])
    assert counts.shape == (3, 512) and counts.sum() == 6
    assert (counts[0, 64], counts[2, 511], counts[2, 0]) == (1, 2, 3)
    assert z_cells([-0.01, np.inf]).tolist() == [0, 511]
    with pytest.raises(InputError, match="between -1"):
        binned_counts([3], [0.5], 3)
    with pytest.raises(InputError, match="NaN"):
        binned_counts([0], [np.nan], 1)
