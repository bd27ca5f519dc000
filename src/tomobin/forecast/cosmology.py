"""Distances, growth and matter power of one flat w0-wa cosmology, in Mpc/h.

Growth and the Eisenstein-Hu power come from pyccl. Each is memoised on just the parameters that
it depends on, so the neighbours needed for derivatives share most of the work.
"""

from functools import lru_cache

import numpy as np
import pyccl
from scipy.interpolate import CubicSpline

from tomobin.forecast.halofit import NonlinearScale, halofit
from tomobin.forecast.nz import Array
from tomobin.forecast.survey import Cosmology, Halofit

HUBBLE_DISTANCE = 2997.92458  # c / H0 in Mpc/h
_Z_LAST_SCATTERING = (
    1020.0  # the drag epoch; dark energy is too small there for its value to matter
)
_Z_EARLY = 99.0  # growth is proportional to a here
_K_H_MPC = np.geomspace(1e-5, 1e5, 2304)
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)


def _dark_energy(z: Array, omega_m: float, w0: float | Array, wa: float) -> Array:
    """Dark-energy density over today's critical density."""
    return (1 - omega_m) * (1 + z) ** (3 * (1 + w0 + wa)) * np.exp(-3 * wa * z / (1 + z))


def _expansion(z: Array, omega_m: float, w0: float | Array, wa: float) -> Array:
    return np.sqrt(omega_m * (1 + z) ** 3 + _dark_energy(z, omega_m, w0, wa))


def _distance(near: Array, far: Array, omega_m: float, w0: float | Array, wa: float) -> Array:
    """Comoving distance between two redshifts, by Gauss quadrature in sqrt(a)."""
    start, stop = (1 + far) ** -0.5, (1 + near) ** -0.5
    root_a = start + np.multiply.outer((_NODES + 1) / 2, stop - start)
    integrand = root_a**-3 / _expansion(root_a**-2 - 1, omega_m, w0, wa)
    return HUBBLE_DISTANCE * (stop - start) * np.tensordot(_WEIGHTS, integrand, 1)


def expansion_rate(cosmology: Cosmology, z: Array) -> Array:
    """H(z) / H0."""
    return _expansion(z, cosmology.Omega_m, cosmology.w0, cosmology.wa)


def comoving_distance(cosmology: Cosmology, z: Array) -> Array:
    """Comoving distance in Mpc/h."""
    return _distance(np.zeros_like(z), z, cosmology.Omega_m, cosmology.w0, cosmology.wa)


def growth(cosmology: Cosmology, z: Array) -> Array:
    """Linear growth D(z), with D(0) = 1."""
    return np.exp(_ln_growth(cosmology.Omega_m, cosmology.w0, cosmology.wa)(np.log1p(z)))


def early_growth(cosmology: Cosmology, z: Array) -> Array:
    """Linear growth G(z), equal to the scale factor at early times."""
    return growth(cosmology, z) / growth(cosmology, np.array(_Z_EARLY)) / (1 + _Z_EARLY)


def matter_power(
    cosmology: Cosmology, k_h_mpc: Array, z: Array, *, convention: Halofit, fiducial: Cosmology
) -> Array:
    """Non-linear power in (Mpc/h)^3 at `k_h_mpc` (..., n_z) and `z` (n_z,).

    The Challenge's convention holds only for a `cosmology` at or near `fiducial`.
    """
    c = cosmology
    ln_delta2, finder, amplitude = _linear(c, z)
    if convention == "challenge":
        _, fiducial_finder, fiducial_amplitude = _linear(fiducial, z)
        scale = finder.by_secant(amplitude, fiducial_finder.exact(fiducial_amplitude)[0])
        w, expansion = c.w0 + c.wa * z / (1 + z), expansion_rate(c, z)
    else:
        scale = finder.exact(amplitude)
        w = _distance_matched_w(c, z) if c.wa else np.full_like(z, c.w0)
        expansion = _expansion(z, c.Omega_m, w, 0.0)
    linear = amplitude**2 * np.exp(ln_delta2(np.log(k_h_mpc)))
    delta2 = halofit(k_h_mpc, linear, scale, c.Omega_m * (1 + z) ** 3 / expansion**2, w)
    return 2 * np.pi**2 * delta2 / k_h_mpc**3


def _linear(c: Cosmology, z: Array) -> tuple[CubicSpline, NonlinearScale, Array]:
    """The shape of the linear power, and its amplitude sigma8 D(z)."""
    return *_linear_shape(c.Omega_m, c.Omega_b, c.h, c.n_s), c.sigma8 * growth(c, z)


def _distance_matched_w(c: Cosmology, z: Array) -> Array:
    """The constant w that gives the same distance from each z to last scattering.

    This is the mapping of Casarini et al. (2016), solved by Newton's method.
    """
    far = np.full_like(z, _Z_LAST_SCATTERING)
    target = _distance(z, far, c.Omega_m, c.w0, c.wa)
    w = c.w0 + c.wa * (0.3 + z) / (1 + z)
    for _ in range(6):
        distance = _distance(z, far, c.Omega_m, w, 0.0)
        slope = (_distance(z, far, c.Omega_m, w + 1e-4, 0.0) - distance) / 1e-4
        w = w - (distance - target) / slope
    return w


def _ccl(
    omega_m: float, omega_b: float, h: float, n_s: float, w0: float, wa: float
) -> pyccl.Cosmology:
    return pyccl.Cosmology(
        Omega_c=omega_m - omega_b,
        Omega_b=omega_b,
        h=h,
        n_s=n_s,
        sigma8=1.0,
        w0=w0,
        wa=wa,
        Omega_g=0.0,
        Neff=0.0,
        transfer_function="eisenstein_hu",
    )


@lru_cache(maxsize=128)
def _ln_growth(omega_m: float, w0: float, wa: float) -> CubicSpline:
    """ln D against ln(1 + z). Without radiation it depends on no other parameter."""
    ln_1pz = np.linspace(0, np.log1p(_Z_EARLY), 128)
    model = _ccl(omega_m, 0.05, 0.7, 1.0, w0, wa)
    return CubicSpline(ln_1pz, np.log(model.growth_factor(np.exp(-ln_1pz))))


@lru_cache(maxsize=128)
def _linear_shape(
    omega_m: float, omega_b: float, h: float, n_s: float
) -> tuple[CubicSpline, NonlinearScale]:
    """Today's ln Delta^2 against ln k for sigma8 = 1, and its non-linear scale."""
    k = _K_H_MPC
    power = _ccl(omega_m, omega_b, h, n_s, -1.0, 0.0).linear_matter_power(k * h, 1.0)
    delta2 = power * (k * h) ** 3 / (2 * np.pi**2)
    return CubicSpline(np.log(k), np.log(delta2)), NonlinearScale(k[::4], delta2[::4])
