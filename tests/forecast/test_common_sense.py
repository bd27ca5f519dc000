"""Under the realistic presets, worse data or less knowledge never score higher."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tomobin.forecast import shapes, srd
from tomobin.forecast.engine import Forecast
from tomobin.forecast.nz import Z_CENTRES
from tomobin.forecast.samples import scattered_bins, smail_nz
from tomobin.forecast.survey import Nuisances, Priors, preset

FOM = "FOM_DETF_3x2"
presets = st.sampled_from(["lsst-y1", "lsst-y10"])
seeds = st.integers(0, 2**32 - 1)


def random_bins(seed):
    rng = np.random.default_rng(seed)
    parent, edges = 30 * smail_nz(0.28, 0.9), np.sort(rng.uniform(0, 2, rng.integers(3, 9)))
    bins = scattered_bins(parent, edges, rng.uniform(0.005, 0.08))
    return bins + rng.uniform(0, 0.02, (len(bins), 1)) * parent


def usual_bins(forecast, kind):
    name = forecast.survey.name
    if kind == "srd":
        return srd.lens_nz(name)
    z = np.linspace(0, 1.5, 200)
    chi = forecast.comoving_distance(z)
    edges = np.interp(np.linspace(0, chi[-1], kind + 1), chi, z)
    return scattered_bins(smail_nz(0.28, 0.9) * forecast.survey.density_arcmin2, edges, 0.03)


@given(presets, seeds, st.floats(0.01, 0.99))
def test_fewer_galaxies_never_help(forecast_for, name, seed, factor):
    nz, forecast = random_bins(seed), forecast_for(name)
    one_thinned = np.vstack([factor * nz[:1], nz[1:]])
    scores = [forecast.score(bins, FOM) for bins in (factor * nz, one_thinned, nz)]
    assert scores[0] < scores[1] <= scores[2] * (1 + 1e-9)


@pytest.mark.parametrize("nuisance", Nuisances.model_fields)
def test_every_nuisance_costs_something(forecast_for, nuisance, nz):
    without = Forecast(preset("lsst-y10", {"nuisances": {nuisance: 0}}))
    assert forecast_for("lsst-y10").score(nz, FOM) < without.score(nz, FOM) * (1 - 1e-6)


widths = [("nuisances", n) for n in Nuisances.model_fields]
widths += [("priors", n) for n in Priors.model_fields]


@given(presets, seeds, st.sampled_from(widths), st.floats(0, 10))
def test_a_wider_prior_never_helps(forecast_for, name, seed, setting, factor):
    (table, key), nz = setting, random_bins(seed)
    width = max(factor * getattr(getattr(preset(name), table), key), 1e-8)
    changed = Forecast(preset(name, {table: {key: width}})).score(nz, FOM)
    assert (changed / forecast_for(name).score(nz, FOM) - 1) * (factor - 1) <= 1e-8


def test_wider_nz_priors_cost(nz):
    scores = [Forecast(preset("lsst-y1").with_nz_priors(f)).score(nz, FOM) for f in (0, 0.3, 1, 3)]
    assert (np.diff(scores) < 0).all()


@pytest.mark.parametrize("kind", ["srd", 5, 12])
@given(presets, st.floats(0.05, 0.3))
def test_scrambling_galaxies_lowers_the_score(forecast_for, kind, name, share):
    forecast = forecast_for(name)
    nz = usual_bins(forecast, kind)
    scrambled = (1 - share) * nz + share * nz.mean(axis=0)
    assert forecast.score(scrambled, FOM) < 0.97 * forecast.score(nz, FOM)


@pytest.mark.parametrize("kind", ["srd", 5, 12])
@given(presets, st.floats(0.05, 0.3), st.floats(0.8, 1.1), st.integers(1, 3))
def test_folding_distant_galaxies_lowers_the_score(forecast_for, kind, name, share, beyond, into):
    forecast = forecast_for(name)
    nz = usual_bins(forecast, kind)
    moved = share * nz * (beyond < Z_CENTRES)
    folded = nz - moved
    folded[:into] += moved.sum(axis=0) / into
    assert forecast.score(folded, FOM) < forecast.score(nz, FOM)


def test_a_free_ascent_finds_sensible_bins(forecast_for):
    """Any share of any photo-z slice may go to any bin, yet bins stay compact and well filled."""
    forecast, n_bins = forecast_for("lsst-y10"), 5
    slices = scattered_bins(48 * smail_nz(0.28, 0.9), np.linspace(0, 2.4, 49), 0.03)
    distance = np.abs(np.linspace(0, 2.4, 48)[:, None] - np.linspace(0.3, 1.1, n_bins))
    logits = np.column_stack([-distance / 0.1, np.full(48, -2.0)]).clip(-4)
    for _ in range(80):
        shares = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
        nz = shares[:, :n_bins].T @ slices
        score, gradient = forecast.score_and_gradient(nz, FOM)
        pull = np.column_stack([slices @ gradient.T, np.zeros(48)])
        logits += 0.1 * np.sign(pull - shapes.row_dot(shares, pull))
    assert score > forecast.score(
        scattered_bins(slices.sum(0), np.linspace(0.2, 1.2, 6), 0.03), FOM
    )
    core = shapes.split(shapes.normalised(nz)[0], Z_CENTRES).core[0].sum(axis=1)
    assert core.min() > 0.8 and nz.sum(axis=1).min() > 0.5


def test_narrow_bins_gain_nothing_from_where_the_bands_fall(forecast_for):
    nz = scattered_bins(48 * smail_nz(0.28, 0.9), np.linspace(0.1, 1.6, 11), 0.01)
    for spectra in ({"ell_min": 23}, {"ell_bands": 120}):
        moved = Forecast(preset("lsst-y10", {"spectra": spectra})).score(nz, FOM)
        assert moved == pytest.approx(forecast_for("lsst-y10").score(nz, FOM), rel=0.015)
