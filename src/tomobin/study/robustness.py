"""How the results fare when the assumptions behind them do not hold."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tomobin.binning.coverage import COVERAGE, spectra_weights
from tomobin.binning.estimates import Estimates
from tomobin.binning.judge import Judge
from tomobin.binning.rule import UNASSIGNED, Rule
from tomobin.catalogs.depth import shallower
from tomobin.errors import InputError
from tomobin.forecast.engine import Forecast, SingularFisherError
from tomobin.forecast.nz import Z_CENTRES
from tomobin.forecast.survey import HALOFITS
from tomobin.study.results import DepthShift, ParameterBias
from tomobin.study.scoring import finite, per_bin_sum, share
from tomobin.study.stage import Stage
from tomobin.study.yardsticks import Binning

DEPTH_LOSS_MAG = 0.1
DEPTH_ROWS = 100_000
PRIOR_FACTORS = np.array([0.1, 0.3, 1.0, 3.0, 10.0])


def other_halofit(judge: Judge, binnings: dict[str, Binning]) -> dict[str, float]:
    """Each binning's test score under the halofit convention that the study did not use."""
    survey = judge.forecast.survey
    other = next(name for name in HALOFITS if name != survey.halofit)
    second = replace(judge, forecast=Forecast(survey.model_copy(update={"halofit": other})))
    return {name: second.score(judge.nz(b.test, b.rule.n_bins)) for name, b in binnings.items()}


def against_priors(judge: Judge, binnings: dict[str, Binning]) -> dict[str, NDArray[np.float64]]:
    """Each binning's test score with the lens n(z) priors scaled by each of PRIOR_FACTORS."""
    survey = judge.forecast.survey
    judges = [replace(judge, forecast=Forecast(survey.with_nz_priors(k))) for k in PRIOR_FACTORS]
    nz = {name: judge.nz(b.test, b.rule.n_bins) for name, b in binnings.items()}
    return {name: np.array([one.score(nz[name]) for one in judges]) for name in binnings}


def mean_z_tolerance(judge: Judge, binning: Binning) -> list[float | None]:
    try:
        return finite(judge.forecast.mean_z_tolerance(judge.nz(binning.test, binning.rule.n_bins)))
    except SingularFisherError:
        return []


def parameter_bias(stage: Stage, binning: Binning) -> ParameterBias | None:
    """The shift in (w0, wa) when each bin's n(z) is taken from its reweighted spectra.

    Each bin keeps its true density, which a survey counts from its photometry.
    """
    judge, problem, n_bins = stage.test.judges[stage.realistic], stage.problem, binning.rule.n_bins
    training = problem.training
    try:
        labels = binning.rule.labels(training)
    except InputError:  # the rule needs the user's photo-z, which the spectra lack
        return None
    bright = training.catalog.mag_i < judge.forecast.survey.mag_limit
    weights = spectra_weights(training[COVERAGE]) * bright * stage.gate.admits(training)
    spectra = replace(judge, z_true=problem.z_train, density=weights)
    assumed, true = (
        spectra.nz(labels, n_bins),
        judge.nz(binning.test, n_bins),
    )
    known = assumed.any(axis=1) & true.any(axis=1)
    assumed = assumed[known] * (true.sum(axis=1)[known] / assumed.sum(axis=1)[known])[:, None]
    try:
        shift = judge.forecast.parameter_bias(true[known], assumed)
    except SingularFisherError:
        return None
    error = np.full(n_bins, np.nan)
    error[known] = (assumed - true[known]) @ Z_CENTRES / assumed.sum(axis=1)
    return ParameterBias(
        dw0=shift.dw0,
        dwa=shift.dwa,
        sigmas=shift.sigmas,
        mean_z_error=finite(error),
        bins_without_spectra=np.flatnonzero(true.any(axis=1) & ~known).tolist(),
    )


def depth_shifts(stage: Stage, rules: dict[str, Rule]) -> dict[str, DepthShift]:
    """Label some test galaxies again, with the noise of a survey that is 0.1 mag shallower.

    Needs photometric errors, and photo-z that can be recomputed.
    """
    test, rng = stage.test, stage.problem.rng("depth")
    rows = test.random_rows(DEPTH_ROWS, rng)
    catalog = test.galaxies.whole.catalog.take(test.galaxies.rows[rows])
    if catalog.mag_err is None or catalog.own_photoz is not None:
        return {}
    noisier = Estimates(shallower(catalog, DEPTH_LOSS_MAG, rng=rng), stage.problem.models)
    admitted, z_true, weights = (
        stage.gate.admits(noisier),
        test.judge.z_true[rows],
        test.weights[rows],
    )
    return {
        name: _depth_shift(
            rule.n_bins,
            (test.labels(rule)[rows], np.where(admitted, rule.labels(noisier), UNASSIGNED)),
            z_true,
            weights,
        )
        for name, rule in rules.items()
    }


def _depth_shift(
    n_bins: int,
    before_and_after: tuple[NDArray[np.int16], NDArray[np.int16]],
    z_true: NDArray[np.float64],
    weights: NDArray[np.float64],
) -> DepthShift:
    moved = np.not_equal(*before_and_after) * weights**2
    counts, z_sums, variances = (
        [per_bin_sum(labels, n_bins, values) for labels in before_and_after]
        for values in (weights, weights * z_true, moved)
    )
    return DepthShift(
        density_change=finite(share(counts[1], counts[0]) - 1),
        density_error=finite(share(np.sqrt(variances[0] + variances[1]), counts[0])),
        mean_z_change=finite(share(z_sums[1], counts[1]) - share(z_sums[0], counts[0])),
    )
