"""Non-linear matter power: halofit with the fit of Takahashi et al. (2012), appendix A."""

import numpy as np
from scipy.interpolate import CubicSpline

from tomobin.forecast.nz import Array


def nonlinear_scale(k: Array, delta2_linear: Array) -> CubicSpline:
    """(ln R, n_eff, curvature) as a function of ln D, where D sigma(R) = 1.

    sigma^2(R) = integral of Delta^2(k) exp(-k^2 R^2) dln k, for the linear Delta^2 of today on
    the logarithmic grid `k`. R is in the inverse units of `k`.
    """
    ln_r = np.linspace(np.log(1e-3), np.log(30.0), 80)
    y2 = np.outer(np.exp(ln_r), k) ** 2
    weighted = np.exp(-np.minimum(y2, 100.0)) * delta2_linear * np.log(k[1] / k[0])
    sigma2 = weighted.sum(axis=1)
    slope = (2 * y2 * weighted).sum(axis=1) / sigma2
    curvature = slope**2 + (4 * y2 * (1 - y2) * weighted).sum(axis=1) / sigma2
    return CubicSpline(-0.5 * np.log(sigma2), np.column_stack([ln_r, slope - 3, curvature]))


def halofit(k: Array, delta2_linear: Array, scale: Array, omega_m: Array, w: Array) -> Array:
    """Non-linear Delta^2 = k^3 P / 2 pi^2 in a flat universe, with redshift on the last axis.

    `scale` is (n_z, 3) from `nonlinear_scale`; `omega_m` and `w` are their values at each redshift.
    """
    ln_r, n, c = scale.T
    dark = (1 - omega_m) * (1 + w)
    a_n = 10 ** (
        np.polyval([0.2250, 0.9903, 2.3706, 2.8553, 1.5222], n) - 0.6038 * c + 0.1749 * dark
    )
    b_n = 10 ** (np.polyval([0.5716, 0.5864, -0.5642], n) - 1.5474 * c + 0.2279 * dark)
    c_n = 10 ** (np.polyval([0.8161, 2.0404, 0.3698], n) + 0.5869 * c)
    gamma = 0.1971 - 0.0843 * n + 0.8460 * c
    alpha = np.abs(np.polyval([-0.1959, 1.3373, 6.0835], n) - 5.5274 * c)
    beta = np.polyval([0.3980, 1.2490, 0.3157, -0.7354, 2.0379], n) - 0.1682 * c
    nu = 10 ** (5.2105 + 3.6902 * n)
    f1, f2, f3 = omega_m**-0.0307, omega_m**-0.0585, omega_m**0.0743

    y = k * np.exp(ln_r)
    quasi_linear = delta2_linear * (1 + delta2_linear) ** beta / (1 + alpha * delta2_linear)
    halo = a_n * y ** (3 * f1) / (1 + b_n * y**f2 + (c_n * f3 * y) ** (3 - gamma))
    return quasi_linear * np.exp(-y / 4 - y**2 / 8) + halo / (1 + nu / y**2)
