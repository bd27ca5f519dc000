"""Redshift distributions that come from the settings, not from a catalogue."""

import numpy as np
from scipy.special import ndtr

from tomobin.errors import InputError
from tomobin.forecast.nz import Z_CENTRES, Z_EDGES, Z_MAX, Array
from tomobin.forecast.survey import Sources


def smail_nz(z0: float, alpha: float) -> Array:
    """The share of galaxies in each cell, for dn/dz proportional to z^2 exp(-(z / z0)^alpha)."""
    nz = Z_CENTRES**2 * np.exp(-((Z_CENTRES / z0) ** alpha))
    return nz / nz.sum()


def scattered_bins(nz: Array, edges: Array, scatter: float) -> Array:
    """`nz` (512,) cut at photo-z `edges`, for Gaussian errors of scatter (1 + z): (n_bins, 512)."""
    below = ndtr((edges[:, None] - Z_CENTRES) / (scatter * (1 + Z_CENTRES)))
    return nz * np.diff(below, axis=0)


def source_nz(sources: Sources) -> Array:
    """Sources per arcmin2 in each bin and cell, (n_bins, 512), for the kinds 'srd' and 'table'."""
    if sources.kind == "srd":
        parent = smail_nz(sources.z0, sources.alpha)
        shares = np.linspace(0, 1, sources.n_bins + 1)
        edges = np.interp(shares, np.append(0, parent.cumsum()), Z_EDGES)
        nz = scattered_bins(parent, edges, sources.scatter)
        nz /= nz.sum(axis=1, keepdims=True)
    else:
        nz = np.array([_in_cells(np.array(sources.z), np.array(row)) for row in sources.nz])
        if not nz.any(axis=1).all():
            raise InputError(f"A source bin has no galaxies below z = {Z_MAX:g}. Leave it out.")
    return nz * sources.density_arcmin2 / nz.sum()


def _in_cells(z: Array, dn_dz: Array) -> Array:
    """The integral over each cell of the straight lines through (z, dn_dz)."""
    knots = np.union1d(z, np.clip(Z_EDGES, z[0], z[-1]))
    values = np.interp(knots, z, dn_dz)
    below = np.append(0, np.cumsum(np.diff(knots) * (values[1:] + values[:-1]) / 2))
    return np.diff(np.interp(Z_EDGES, knots, below))
