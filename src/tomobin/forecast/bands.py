"""The bands of multipoles in which spectra are evaluated."""

import math
from typing import NamedTuple

import numpy as np

from tomobin.forecast.nz import Array
from tomobin.forecast.survey import Spectra

# Narrow lens bins keep the baryon wiggles, whose period in ln(ell) is shortest at their scale cut.
_WIGGLE_DISTANCE_MPC_H = 1700.0
_WIGGLE_LN_WIDTH = 0.65
_WIGGLE_BANDS_PER_E_FOLD = 6.5


class Bands(NamedTuple):
    ell: Array  # geometric centres
    width: Array
    ln_width: Array


def bands(spectra: Spectra, farthest_mpc_h: float, *, per_e_fold: int) -> Bands:
    """The bands of `spectra`, without those that no spectrum can reach.

    With no scale cut the bands only serve an integral over ell, so `per_e_fold` of them suffice.
    """
    count = spectra.ell_bands
    if spectra.k_max_h_mpc == spectra.shear_ell_max == math.inf:
        count = min(count, math.ceil(per_e_fold * math.log(spectra.ell_max / spectra.ell_min)))
    reach = max(spectra.shear_ell_max, spectra.k_max_h_mpc * farthest_mpc_h, 1.1 * spectra.ell_min)
    if spectra.k_max_h_mpc < math.inf and spectra.cut_at == "near-side":
        edges = _resolving_wiggles(spectra, min(reach, spectra.ell_max))
    else:
        edges = np.geomspace(spectra.ell_min, spectra.ell_max, count + 1)
        edges = edges[: 1 + np.count_nonzero(edges[:-1] < reach)]
    return Bands(np.sqrt(edges[1:] * edges[:-1]), np.diff(edges), np.diff(np.log(edges)))


def _resolving_wiggles(spectra: Spectra, top: float) -> Array:
    """Edges up to `top`, with extra bands around the lenses' scale cuts.

    Without them a search gains up to 7% by lining its bins' wiggles up with the bands' centres.
    """
    ln_ell = np.linspace(math.log(spectra.ell_min), math.log(top), 1000)
    offset = (ln_ell - math.log(spectra.k_max_h_mpc * _WIGGLE_DISTANCE_MPC_H)) / _WIGGLE_LN_WIDTH
    density = _WIGGLE_BANDS_PER_E_FOLD * np.exp(-0.5 * offset**2)
    density += spectra.ell_bands / math.log(spectra.ell_max / spectra.ell_min)
    position = np.append(0, np.cumsum(density[1:] * np.diff(ln_ell)))
    steps = np.linspace(0, position[-1], max(round(position[-1]), 1) + 1)
    return np.exp(np.interp(steps, position, ln_ell))
