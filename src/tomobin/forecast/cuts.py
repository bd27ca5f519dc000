"""Which spectra an analysis keeps, and with what weight in each band of multipoles."""

import math

import numpy as np

from tomobin.forecast import shapes
from tomobin.forecast.bands import Bands
from tomobin.forecast.kernels import Sample
from tomobin.forecast.limber import all_pairs
from tomobin.forecast.nz import Array
from tomobin.forecast.survey import Spectra

_BEHIND_RATIO = 1.4  # of the mean distances of source and lens; gives the SRD's seven Y1 pairs
_BEHIND_TAPER = 0.2  # half-width in ln(ratio)
_LEAST_WEIGHT = 1e-12


def _ramp(x: Array, *, sharp: bool) -> tuple[Array, Array]:
    """A step from 0 at x = -1 to 1 at x = 1, and its slope.

    The slope is a triangle, so steps one unit apart add up to a straight line, with no ripple.
    """
    if sharp:
        return (x >= 0).astype(np.float64), np.zeros_like(x)
    slope = np.maximum(1 - np.abs(x), 0)
    return np.where(x < 0, slope**2 / 2, 1 - slope**2 / 2), slope


class Cuts:
    """The kept pairs of tracers (`i` <= `j`) and their `weights` (n_ell, n_pairs).

    `p` is (n_tracers, n_z), lenses first. `weights` is None when nothing at all is cut.
    """

    def __init__(
        self, spectra: Spectra, bands: Bands, chi: Array, p: Array, lenses: Sample, n_lenses: int
    ) -> None:
        ell = bands.ell
        i, j, _ = all_pairs(len(p))
        clustering, shear = j < n_lenses, i >= n_lenses
        lensing = ~clustering & ~shear
        kept = (
            clustering & ((spectra.clustering == "all") | (spectra.clustering == "auto") & (i == j))
            | lensing & (spectra.lensing != "none")
            | shear & (spectra.shear != "none")
        )
        self.i, self.j = i, j = i[kept], j[kept]
        self.weights: Array | None = None
        limited = n_lenses > 0 and spectra.k_max_h_mpc < math.inf
        behind = lensing[kept] & (spectra.lensing == "behind")
        shear_cut = shear[kept] & (ell[:, None] > spectra.shear_ell_max)
        if kept.all() and not (limited or behind.any() or shear_cut.any()):
            return

        sharp = spectra.cut_at == "mean"
        self._p, self._chi, self._n_lenses = p, chi, n_lenses
        self._reach = np.ones((len(ell), len(p)))
        self._pull_near: shapes.Pullback | None = None
        if limited:
            near, self._pull_near = (
                shapes.mean(lenses.p, chi)
                if sharp
                else shapes.near_side(lenses.p, lenses.parts.high, chi)
            )
            band = bands.ln_width[:, None]
            room = np.log(spectra.k_max_h_mpc * near.T / ell[:, None]) / band
            self._reach[:, :n_lenses], slope = _ramp(room, sharp=sharp)
            self._reach_slope = slope / (band * near.T)

        self._mean = p @ chi
        gap = np.log(self._mean[j] / self._mean[i] / _BEHIND_RATIO) / _BEHIND_TAPER
        order, slope = _ramp(gap, sharp=sharp)
        self._order = np.where(behind, order, 1.0) * ~shear_cut
        self._order_slope = behind * slope / _BEHIND_TAPER
        self._second = np.where(i == j, 1.0, self._reach[:, j])
        weights = self._reach[:, i] * self._second * self._order
        self.weights = np.where(weights > _LEAST_WEIGHT, weights, 0.0)

    def pullback(self, weights_bar: Array) -> Array:
        """The gradient by `p`, given the one by `weights`."""
        i, j, one_hot = self.i, self.j, np.eye(len(self._p))
        first = self._reach[:, i]
        gap_bar = (weights_bar * first * self._second).sum(axis=0) * self._order_slope
        p_bar = np.outer(gap_bar @ (one_hot[j] - one_hot[i]) / self._mean, self._chi)
        if self._pull_near is None:
            return p_bar
        scaled = weights_bar * self._order
        reach_bar = (scaled * self._second) @ one_hot[i] + (scaled * first * (i != j)) @ one_hot[j]
        near_bar = (reach_bar[:, : self._n_lenses] * self._reach_slope).sum(axis=0)
        p_bar[: self._n_lenses] += self._pull_near(near_bar[:, None])
        return p_bar
