"""From a Fisher matrix and priors to marginalised errors."""

from collections.abc import Mapping

import numpy as np
from scipy.linalg.blas import dsymm
from scipy.linalg.lapack import dpotrf, dpotri

from tomobin.errors import InputError
from tomobin.forecast.nz import Array
from tomobin.forecast.tables import PARAMETERS

# Marginalising may inflate a variance this much before rounding errors decide the answer.
_MAX_INFLATION = 1e12
_NARROWEST_PRIOR = 1e-100

_UNIT = dict(zip(PARAMETERS, np.eye(len(PARAMETERS)), strict=True))
DARK_ENERGY = np.array([_UNIT["w0"], _UNIT["wa"]])
STRUCTURE = np.array([_UNIT["Omega_m"] - _UNIT["Omega_b"], _UNIT["sigma8"]])  # (Omega_c, sigma8)


class SingularFisherError(InputError):
    """The spectra and priors leave some parameters unconstrained."""


def marginalise(fisher: Array, priors: Mapping[str, float], plane: Array) -> tuple[Array, Array]:
    """The covariance (2, 2) in `plane` (2, 7), and every parameter's covariance with it (n, 2).

    `priors` holds a width for each row of `fisher`: 0 fixes the parameter and inf leaves it free.
    """
    widths = np.array(list(priors.values()))
    free = np.flatnonzero(widths > _NARROWEST_PRIOR)
    total = fisher[free][:, free] + np.diag(widths[free] ** -2.0)
    scale = np.sqrt(np.where(total.diagonal() > 0, total.diagonal(), 1.0))
    scale = np.outer(scale, scale)
    factor, failed = dpotrf(total / scale)
    inverse = None if failed else dpotri(factor)[0]
    if inverse is None or not inverse.diagonal().max() < _MAX_INFLATION:
        raise _singular(total / scale, np.array(list(priors))[free])
    padded = np.zeros((2, len(fisher)))
    padded[:, : plane.shape[1]] = plane
    response = np.zeros((len(fisher), 2))
    response[free] = dsymm(1.0, inverse / scale, padded[:, free].T)  # reads the upper triangle
    return padded @ response, response


def _singular(correlation: Array, names: np.ndarray) -> SingularFisherError:
    values, vectors = np.linalg.eigh(correlation)
    flat = values <= max(values[0], 1 / _MAX_INFLATION)
    loose = names[(vectors[:, flat] ** 2).sum(axis=1) > 1e-3]
    return SingularFisherError(
        f"The Fisher matrix is singular: the spectra do not constrain {', '.join(loose)}. "
        "Give them priors under survey.priors or survey.nuisances, or keep more spectra."
    )
