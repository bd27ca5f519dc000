"""The forecast: from the n(z) of the lens bins to scores, their gradients and parameter biases."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tomobin.errors import InputError, suggest
from tomobin.forecast import cosmology
from tomobin.forecast.analysis import Analysis, filled
from tomobin.forecast.constraints import DARK_ENERGY, STRUCTURE, SingularFisherError, marginalise
from tomobin.forecast.model import Model
from tomobin.forecast.nz import N_CELLS, Array
from tomobin.forecast.survey import METRICS, Nuisances, Spectra, Survey

__all__ = ["MAX_BINS", "Forecast", "ParameterBias", "SingularFisherError"]

MAX_BINS = 64
# Bands per e-fold of ell. Scores that draw on the baryon wiggles need the finer ones.
_COARSE, _FINE = 4, 16
_SMOOTH_METRICS = ("SNR_ww", "SNR_gg", "SNR_3x2", "FOM_DETF_3x2")
_PLAIN = (Nuisances(), Spectra())  # the settings under which those metrics are smooth in ell


@dataclass(frozen=True)
class ParameterBias:
    """The best fit minus the truth."""

    dw0: float
    dwa: float
    sigmas: float  # the Mahalanobis distance in the (w0, wa) plane


class Forecast:
    """Fisher forecasts for one survey.

    `nz` is always (n_bins, 512): unsmoothed galaxies per arcmin2 in each cell of true redshift.
    An empty bin counts as absent. `subcells` splits each cell and `step_scale` scales the steps
    of the cosmological derivatives; both serve to check convergence.
    """

    def __init__(self, survey: Survey, *, subcells: int = 1, step_scale: float = 1.0) -> None:
        self.survey = survey
        self._subcells, self._step_scale = subcells, step_scale
        self._models: dict[int, Model] = {}

    def scores(self, nz: ArrayLike, metrics: Iterable[str] = METRICS) -> dict[str, float]:
        """The scores named in `metrics`, under the Challenge's keys."""
        nz, scores = _checked(nz), {}
        analyses: dict[tuple[Model, str], Analysis] = {}
        for metric in metrics:
            kind, probe = _parse(metric)
            model = self._model(metric)
            if (model, probe) not in analyses:
                analyses[model, probe] = Analysis(model, nz, probe)
            scores[metric] = self._evaluate(analyses[model, probe], kind)[0]
        return scores

    def score(self, nz: ArrayLike, metric: str) -> float:
        """One score."""
        return self.scores(nz, [metric])[metric]

    def score_and_gradient(self, nz: ArrayLike, metric: str) -> tuple[float, Array]:
        """One score, and its derivative by every element of `nz`; that of an empty bin is 0."""
        kind, probe = _parse(metric)
        analysis = Analysis(self._model(metric), _checked(nz), probe)
        score, directions = self._evaluate(analysis, kind)
        return score, analysis.gradient(directions)

    def dark_energy_covariance(self, nz: ArrayLike) -> Array:
        """The marginalised covariance of (w0, wa) from the 3x2pt analysis: (2, 2)."""
        analysis = Analysis(self._model("FOM_DETF_3x2"), _checked(nz), "3x2")
        return marginalise(analysis.fisher, analysis.priors, DARK_ENERGY)[0]

    def parameter_bias(self, nz_true: ArrayLike, nz_assumed: ArrayLike) -> ParameterBias:
        """The shift in (w0, wa), to first order, when the 3x2pt analysis assumes the wrong n(z).

        The shift is F^-1 d' Cov^-1 (C_true - C_assumed), with the nuisances free to absorb what
        they can. Cuts and noise are the assumed ones. A bin that is empty in either is left out.
        """
        true, assumed = _checked(nz_true), _checked(nz_assumed)
        if true.shape != assumed.shape:
            raise InputError(f"The true n(z) has {len(true)} bins and the assumed {len(assumed)}.")
        both = (filled(true) & filled(assumed))[:, None]
        analysis, truth = (Analysis(self._model(), nz * both, "3x2") for nz in (assumed, true))
        pull = analysis.pull_of(truth.signal - analysis.signal)
        covariance, response = marginalise(analysis.fisher, analysis.priors, DARK_ENERGY)
        shift = pull @ response
        return ParameterBias(float(shift[0]), float(shift[1]), _mahalanobis(shift, covariance))

    def mean_z_tolerance(self, nz: ArrayLike, sigmas: float = 0.3) -> Array:
        """The error in each bin's mean redshift that alone moves (w0, wa) by `sigmas`: (n_bins,).

        It is inf for a bin that is empty or that enters no spectrum.
        """
        nz = _checked(nz)
        analysis = Analysis(self._model(), nz, "3x2", with_shifts=True)
        covariance, response = marginalise(analysis.fisher, analysis.priors, DARK_ENERGY)
        shifts = dict(zip(analysis.priors, analysis.fisher @ response, strict=True))
        per_unit = [
            _mahalanobis(shifts.get(f"lens_shift[{label}]", np.zeros(2)), covariance)
            for label in range(len(nz))
        ]
        return np.array([sigmas / moved if moved else math.inf for moved in per_unit])

    def spectra(self, nz: ArrayLike) -> tuple[Array, Array]:
        """The multipoles (n_ell,), and the noiseless, uncut spectra (n_ell, n, n).

        The tracers are the non-empty lens bins, then the source bins.
        """
        model = self._model()
        analysis = Analysis(model, _checked(nz), "3x2")
        factor = np.ones(analysis.signal.shape[:2])
        factor[:, analysis.n_lenses :] = model.shear_factor[:, None]
        return model.ell.copy(), analysis.signal * factor[:, :, None] * factor[:, None, :]

    def comoving_distance(self, z: ArrayLike) -> Array:
        """Comoving distance in Mpc, in the survey's fiducial cosmology."""
        fiducial = self.survey.cosmology
        return cosmology.comoving_distance(fiducial, np.asarray(z, dtype=np.float64)) / fiducial.h

    def _model(self, metric: str | None = None) -> Model:
        """The model with bands fine enough for `metric`, or for anything; built on first use."""
        survey = self.survey
        smooth = metric in _SMOOTH_METRICS and (survey.nuisances, survey.spectra) == _PLAIN
        resolution = _COARSE if smooth else _FINE
        if resolution not in self._models:
            self._models[resolution] = Model(
                survey,
                bands_per_e_fold=resolution,
                subcells=self._subcells,
                step_scale=self._step_scale,
            )
        return self._models[resolution]

    def _evaluate(self, analysis: Analysis, kind: str) -> tuple[float, Array | None]:
        """A score, and for a figure of merit the U for which d(score) = tr(U' dF U)."""
        if kind == "SNR":
            return analysis.signal_to_noise, None
        plane = DARK_ENERGY if kind == "FOM_DETF" else STRUCTURE
        covariance, response = marginalise(analysis.fisher, analysis.priors, plane)
        root = np.linalg.cholesky(covariance)
        ellipse = 6.17 * math.pi if self.survey.normalisation == "challenge" else 1.0
        score = float(1 / (ellipse * root[0, 0] * root[1, 1]))
        return score, math.sqrt(score / 2) * np.linalg.solve(root, response.T).T


def _parse(metric: str) -> tuple[str, str]:
    if metric not in METRICS:
        raise InputError(f"Unknown metric {metric!r}. {suggest(str(metric), METRICS)}")
    kind, _, probe = metric.rpartition("_")
    return kind, probe


def _checked(nz: ArrayLike) -> Array:
    nz = np.asarray(nz, dtype=np.float64)
    if nz.ndim != 2 or nz.shape[1] != N_CELLS:
        raise InputError(f"n(z) has shape {nz.shape}. It must be (n_bins, {N_CELLS}).")
    if not (np.isfinite(nz).all() and nz.min(initial=0.0) >= -1e-9 * nz.max(initial=0.0)):
        raise InputError("n(z) holds negative or non-finite values. Check the galaxies' weights.")
    if (count := int(filled(nz).sum())) > MAX_BINS:
        raise InputError(f"There are {count} bins. A forecast takes at most {MAX_BINS}.")
    return np.maximum(nz, 0.0)  # differences of cumulative sums leave rounding errors below 0


def _mahalanobis(shift: Array, covariance: Array) -> float:
    return math.sqrt(shift @ np.linalg.solve(covariance, shift))
