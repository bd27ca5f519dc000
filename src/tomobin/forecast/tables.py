"""All that the Limber integrals need from cosmology, with derivatives, tabulated once.

With p the share of a bin's galaxies in each redshift cell, the spectrum of two tracers is

    C_ij(l) = sum over cells of K_i K_j limber(l),   limber = H P(k, z) / (c chi^2 dz),

at k = (l + 1/2) / chi. A lens has K = p b. A source has K = lensing x (the sum over farther cells
of p' (1 - chi / chi')) + A alignment x p. Where the bias moves with the cosmology, that change is
carried by `limber` and undone in the sources' factors, so a lens kernel never has a derivative.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tomobin.forecast import cosmology as theory
from tomobin.forecast.nz import N_CELLS, Z_MAX, Array
from tomobin.forecast.survey import Cosmology, Halofit

STEPS = dict(Omega_m=0.002, Omega_b=0.0005, h=0.004, n_s=0.005, sigma8=0.005, w0=0.02, wa=0.04)
PARAMETERS = tuple(STEPS)
GEOMETRY = ("Omega_m", "w0", "wa")  # all that distances in Mpc/h and growth depend on
_C1_RHO_CRIT = 0.0138768  # the NLA normalisation, 5e-14 / (h^2 Msun Mpc^-3) x rho_crit


@dataclass(frozen=True)
class Tables:
    """Index 0 of each stack is the fiducial value; the rest are derivatives."""

    z: Array  # (n_z,) cell centres
    limber: Array  # (1 + 7, n_ell, n_z), by PARAMETERS
    chi: Array  # (1 + 3, n_z) in Mpc/h, by GEOMETRY
    lensing: Array  # (1 + 3, n_z), by GEOMETRY
    alignment: Array  # (1 + 3, n_z), by GEOMETRY


@lru_cache(maxsize=16)
def tabulate(
    fiducial: Cosmology,
    halofit: Halofit,
    ell: tuple[float, ...],
    *,
    bias_moves: bool,
    subcells: int,
    step_scale: float,
) -> Tables:
    """The tables at multipoles `ell`, on the n(z) grid with each cell split into `subcells`."""
    dz = Z_MAX / (N_CELLS * subcells)
    z = (np.arange(N_CELLS * subcells) + 0.5) * dz

    def bias_change(c: Cosmology) -> Array | float:
        return theory.growth(fiducial, z) / theory.growth(c, z) if bias_moves else 1.0

    def chi(c: Cosmology) -> Array:
        return theory.comoving_distance(c, z)

    def limber(c: Cosmology) -> Array:
        distance = chi(c)
        k = (np.array(ell)[:, None] + 0.5) / distance
        power = theory.matter_power(c, k, z, convention=halofit, fiducial=fiducial)
        volume = theory.HUBBLE_DISTANCE * distance**2 * dz / theory.expansion_rate(c, z)
        return power * bias_change(c) ** 2 / volume

    def lensing(c: Cosmology) -> Array:
        depth = dz / (theory.HUBBLE_DISTANCE * theory.expansion_rate(c, z))
        return 1.5 * c.Omega_m * (1 + z) * chi(c) * depth / bias_change(c)

    def alignment(c: Cosmology) -> Array:
        return -_C1_RHO_CRIT * c.Omega_m / theory.growth(c, z) / bias_change(c)

    def with_derivatives(function: Callable[[Cosmology], Array], names: Sequence[str]) -> Array:
        stack = [function(fiducial)]
        for name in names:
            step = STEPS[name] * step_scale
            up, down = (
                function(fiducial.model_copy(update={name: getattr(fiducial, name) + move}))
                for move in (step, -step)
            )
            stack.append((up - down) / (2 * step))
        return np.array(stack)

    return Tables(
        z=z,
        limber=with_derivatives(limber, PARAMETERS),
        chi=with_derivatives(chi, GEOMETRY),
        lensing=with_derivatives(lensing, GEOMETRY),
        alignment=with_derivatives(alignment, GEOMETRY),
    )
