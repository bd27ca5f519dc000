"""Score binnings on the test split."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tomobin.binning.judge import Judge, ratio_error
from tomobin.binning.options import BASELINE
from tomobin.forecast.engine import SingularFisherError
from tomobin.forecast.nodes import counts_at_nodes
from tomobin.forecast.nz import Z_EDGES
from tomobin.study.results import OUTLIER_DZ, Score
from tomobin.study.stage import Stage
from tomobin.study.yardsticks import Binning

Array = NDArray[np.float64]


def finite(values: NDArray[np.floating]) -> list[float | None]:
    """A list for JSON, which has no NaN or infinity."""
    return [float(value) if np.isfinite(value) else None for value in values]


def per_bin_sum(labels: NDArray[np.integer], n_bins: int, values: Array) -> Array:
    return np.bincount(labels + 1, values, n_bins + 1)[1:].astype(np.float64)


def share(part: Array, whole: Array) -> Array:
    """`part / whole`, and NaN where a bin is empty."""
    return part / np.where(whole > 0, whole, np.nan)


def _ellipse(judge: Judge, nz: Array) -> dict[str, float]:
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


def pooled_nz(stage: Stage, binning: Binning) -> Array:
    """(bins, nodes) in galaxies per arcmin2: the best estimate, from tune and test together."""
    halves = (binning.tune, stage.tune.judge), (binning.test, stage.test.judge)
    n_bins = binning.rule.n_bins
    return np.mean([counts_at_nodes(b, j.z_true, n_bins, j.density) for b, j in halves], axis=0)


def sample_statistics(stage: Stage, binning: Binning) -> dict[str, Any]:
    """The fields of a MethodResult that describe the bins and the galaxies in them."""
    judge, nz = stage.test.judge, pooled_nz(stage, binning)
    density = nz.sum(axis=1)
    rule, labels, z_true = binning.rule, binning.test, judge.z_true
    weights = judge.density * (labels >= 0)
    assigned = max(weights.sum(), 1e-300)
    outside = (z_true < rule.edges[labels]) | (z_true >= rule.limits[labels + 1])
    outliers = np.abs(binning.z_phot - z_true) > OUTLIER_DZ * (1 + z_true)
    return {
        "edges": rule.edges.tolist(),
        "collects": rule.collects,
        "retained_fraction": weights.sum() / judge.forecast.survey.density_arcmin2,
        "contamination_fraction": weights[outside].sum() / assigned,
        "outlier_fraction": weights[outliers].sum() / assigned,
        "density_arcmin2": density.tolist(),
        "mean_z": finite(share(nz @ Z_EDGES, density)),
    }
