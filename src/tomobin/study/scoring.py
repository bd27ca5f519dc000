"""Score binnings on the test split."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tomobin.binning.judge import Judge, ratio_error
from tomobin.binning.options import BASELINE
from tomobin.forecast.engine import SingularFisherError
from tomobin.study.results import Score
from tomobin.study.stage import Stage
from tomobin.study.yardsticks import Binning

OUTLIER_DZ = 0.15


def finite(values: NDArray[np.floating]) -> list[float | None]:
    """A list for JSON, which has no NaN or infinity."""
    return [float(value) if np.isfinite(value) else None for value in values]


def per_bin_mean(
    labels: NDArray[np.integer], n_bins: int, values: NDArray[np.floating], weights: NDArray[Any]
) -> NDArray[np.float64]:
    """The weighted mean of `values` in each bin; NaN in an empty one."""
    total, count = (np.bincount(labels + 1, w, n_bins + 1)[1:] for w in (values * weights, weights))
    return np.divide(total, count, out=np.full(n_bins, np.nan), where=count > 0)


def _ellipse(judge: Judge, nz: NDArray[np.float64]) -> dict[str, float]:
    try:
        covariance = judge.forecast.dark_energy_covariance(nz)
    except SingularFisherError:
        return {}
    w0, wa = np.sqrt(np.diag(covariance))
    return {"sigma_w0": w0, "sigma_wa": wa, "correlation": covariance[0, 1] / (w0 * wa)}


def scores(stage: Stage, binnings: dict[str, Binning], preset: str) -> dict[str, Score]:
    """Each binning's score under one preset, with its gain over the baseline."""
    test, tune = stage.test.judges[preset], stage.tune.judges[preset]
    base = binnings[BASELINE]
    # Settings under which even the baseline constrains nothing are an error, with the cause.
    base_fom = test.forecast.score(test.nz(base.test, base.rule.n_bins), test.metric)
    draws = {name: test.bootstrap(one.test, one.rule.n_bins) for name, one in binnings.items()}
    found = {}
    for name, binning in binnings.items():
        nz = test.nz(binning.test, binning.rule.n_bins)
        fom = test.score(nz)
        found[name] = Score(
            fom=fom,
            fom_error=float(draws[name].std(ddof=1)),
            gain=fom / base_fom,
            gain_error=ratio_error(draws[name], draws[BASELINE]),
            fom_tune=tune.score(tune.nz(binning.tune, binning.rule.n_bins)),
            **_ellipse(test, nz),
        )
    return found


def sample_statistics(judge: Judge, binning: Binning) -> dict[str, Any]:
    """The fields of a MethodResult that describe the bins and the test galaxies in them."""
    rule, labels, z_true = binning.rule, binning.test, judge.z_true
    weights = judge.density * (labels >= 0)
    assigned = max(weights.sum(), 1e-300)
    outside = (z_true < rule.edges[labels]) | (z_true >= rule.limits[labels + 1])
    outliers = np.abs(binning.z_phot - z_true) > OUTLIER_DZ * (1 + z_true)
    return {
        "edges": rule.edges.tolist(),
        "windows": np.column_stack([rule.edges[:-1], rule.edges[1:]]).tolist(),
        "collects": rule.collects,
        "retained_fraction": weights.sum() / judge.forecast.survey.density_arcmin2,
        "contamination_fraction": weights[outside].sum() / assigned,
        "outlier_fraction": weights[outliers].sum() / assigned,
        "density_arcmin2": np.bincount(labels + 1, weights, rule.n_bins + 1)[1:].tolist(),
        "mean_z": finite(per_bin_mean(labels, rule.n_bins, z_true, weights)),
    }
