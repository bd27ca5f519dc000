"""One binning under one survey: kernels, spectra, cuts and information, and back to n(z)."""

import math
from functools import cached_property

import numpy as np

from tomobin.errors import InputError
from tomobin.forecast import shapes
from tomobin.forecast.constraints import SingularFisherError
from tomobin.forecast.covariance import Information, complete_information, selected_information
from tomobin.forecast.cuts import Cuts
from tomobin.forecast.kernels import Kernels, Sample, lens_blocks, source_blocks
from tomobin.forecast.limber import Limber
from tomobin.forecast.model import Model
from tomobin.forecast.nz import N_CELLS, Array

_ARCMIN2_PER_SR = (60 * math.degrees(1)) ** 2
_LEAST_DENSITY_ARCMIN2 = 1e-12  # far below one galaxy on the whole sky
MAX_SELECTED_SPECTRA = 2000


def filled(nz: Array) -> np.ndarray:
    """Which bins are not empty."""
    return nz.sum(axis=1) > _LEAST_DENSITY_ARCMIN2


class Analysis:
    """The spectra of `nz` for one probe ("ww", "gg" or "3x2"), and what they constrain.

    Shear spectra are held without their factor of ell, which is moved into the noise.
    """

    def __init__(self, model: Model, nz: Array, probe: str, *, with_shifts: bool = False) -> None:
        self._model, self._n_bins = model, len(nz)
        survey, tables = model.survey, model.tables
        labels = np.flatnonzero(filled(nz)).tolist()
        if not labels:
            raise SingularFisherError("Every bin is empty. Assign some galaxies to a bin.")
        p, self._pull_p = shapes.normalised(
            np.ascontiguousarray((model.smoothing @ nz[labels].T).T)
        )
        self._lenses = lenses = Sample(labels, tables.z, p, nz[labels].sum(axis=1))

        blocks, samples, noise = [], [], []
        if probe != "ww":
            bias = model.bias(labels, len(nz))
            blocks += lens_blocks(survey, bias, lenses, with_shifts=with_shifts)
            samples.append(lenses)
            noise.append(np.outer(np.ones_like(model.ell), 1 / lenses.density_arcmin2))
        if probe != "gg":
            sources = model.sources or lenses
            blocks += model.source_blocks or source_blocks(
                survey, tables, model.lensing, sources, with_shifts=with_shifts
            )
            samples.append(sources)
            variance = (survey.sources.sigma_e / model.shear_factor) ** 2
            noise.append(np.outer(variance, 1 / sources.density_arcmin2))

        self._kernels = kernels = Kernels(survey, blocks)
        self.priors, self.n_lenses = kernels.priors, kernels.n_lenses
        every_p = np.concatenate([sample.p for sample in samples])
        self._cuts = Cuts(
            survey.spectra, model.bands, tables.chi[0], every_p, lenses, self.n_lenses
        )
        self._check_size(probe)
        self._limber = Limber(kernels, tables.limber)
        self.signal = self._limber.signal
        self._noise = np.hstack(noise) / _ARCMIN2_PER_SR
        self._observed = self.signal + self._noise[:, :, None] * np.eye(len(every_p))

    def _check_size(self, probe: str) -> None:
        count = len(self._cuts.i)
        if count == 0:
            raise InputError(f"survey.spectra keeps no spectrum for the {probe} scores.")
        if self._cuts.weights is not None and count > MAX_SELECTED_SPECTRA:
            raise InputError(
                f"These bins give {count} spectra; with cuts the limit is {MAX_SELECTED_SPECTRA}. "
                "Use fewer bins, or survey.spectra.clustering = 'auto'."
            )

    def _information(self, derivatives: Array) -> Information:
        cuts, modes = self._cuts, self._model.modes
        if cuts.weights is None:
            return complete_information(self._observed, derivatives, modes)
        return selected_information(
            self._observed, derivatives, modes, cuts.i, cuts.j, cuts.weights
        )

    def _as_row(self, spectra: Array) -> Array:
        return spectra[None, :, self._cuts.i, self._cuts.j]

    @cached_property
    def _derivatives(self) -> Array:
        return self._limber.derivatives(self._cuts.i, self._cuts.j)

    @cached_property
    def _on_parameters(self) -> Information:
        return self._information(self._derivatives)

    @cached_property
    def _on_amplitude(self) -> Information:
        return self._information(self._as_row(self.signal))

    @property
    def fisher(self) -> Array:
        """The Fisher matrix without priors, in the order of `priors`."""
        return self._on_parameters[0]

    @property
    def signal_to_noise(self) -> float:
        """sqrt(C' Cov^-1 C)."""
        return math.sqrt(self._on_amplitude[0][0, 0])

    def pull_of(self, residual: Array) -> Array:
        """d' Cov^-1 residual for each parameter; `residual` is shaped like `signal`."""
        rows = np.concatenate([self._derivatives, self._as_row(residual)])
        return self._information(rows)[0][-1, :-1]

    def gradient(self, directions: Array | None) -> Array:
        """The gradient by `nz` of tr(U' F U) for U = `directions`, or of the S/N for None."""
        limber = self._limber
        if directions is None:
            snr = self.signal_to_noise
            scale = (2 * snr) ** -0.5 if snr else 0.0
            bar = self._on_amplitude[1](np.array([[scale]]))
            values_bar = limber.pull_signal(bar.observed + scale * bar.derivatives[0])
            changes_bar = None
        else:
            bar = self._on_parameters[1](directions)
            values_bar, changes_bar = limber.pull_derivatives(directions, bar.derivatives)
            values_bar += limber.pull_signal(bar.observed)

        lenses = self._lenses
        cuts_bar = None if bar.weights is None else self._cuts.pullback(bar.weights)
        noise_bar = np.einsum("lii,li->i", bar.observed, self._noise)
        p_bar, density_bar = np.zeros_like(lenses.p), np.zeros(len(lenses.p))
        roles = [(False, slice(0, self.n_lenses))] if self.n_lenses else []
        if self._model.sources is None and len(noise_bar) > self.n_lenses:
            roles.append((True, slice(self.n_lenses, None)))
        for of_sources, rows in roles:
            p_bar += self._kernels.pullback(values_bar, changes_bar, of_sources=of_sources)
            if cuts_bar is not None:
                p_bar += cuts_bar[rows]
            density_bar -= noise_bar[rows] / lenses.density_arcmin2

        gradient = np.zeros((self._n_bins, N_CELLS))
        by_shape = (self._model.unsmoothing @ self._pull_p(p_bar).T).T
        gradient[lenses.labels] = by_shape + density_bar[:, None]
        return gradient
