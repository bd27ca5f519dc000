"""Which numbers in a redshift column are redshifts."""

import numpy as np
from numpy.typing import NDArray

from tomobin.catalogs.record import UNKNOWN_Z

MAX_Z = 9.9
"""From here up a value is a code for "unknown", such as 9.99 or 99."""
COMPLETE_SHARE = 0.99
"""A catalogue with fewer known redshifts than this holds spectra, not the truth."""


def clean_redshifts(z: NDArray[np.float64]) -> NDArray[np.float64]:
    """`UNKNOWN_Z` in place of NaN, of 0 or less, and of `MAX_Z` or more."""
    return np.where((z > 0) & (z < MAX_Z - 1e-6), z, UNKNOWN_Z)
