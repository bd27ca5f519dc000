"""Whether new photometry resembles that which a selector was built on."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tomobin.catalogs.record import Catalog
from tomobin.photoz.features import colours

CELLS = 600
MAG_RANGE, COLOUR_RANGE = (5.0, 35.0), (-7.5, 7.5)
LARGEST_GAP = 0.15
"""The distance between two cumulative distributions that counts as far, beyond sampling noise."""


class DriftWarning(UserWarning):
    """The photometry lies far from what the selector was built on."""


def photometry_counts(catalog: Catalog) -> NDArray[np.int64]:
    """(bands, cells): histograms of the i magnitude and of each colour, over the usable rows.

    The counts of several batches add up.
    """
    columns = [(catalog.mag_i, MAG_RANGE), *((c, COLOUR_RANGE) for c in colours(catalog).T)]
    counts = []
    for values, (low, high) in columns:
        cells = np.clip((values[catalog.usable] - low) * (CELLS / (high - low)), 0, CELLS - 1)
        counts.append(np.bincount(cells.astype(np.intp), minlength=CELLS))
    return np.array(counts)


def drift(
    built_on: NDArray[np.int64], seen: NDArray[np.int64], bands: tuple[str, ...]
) -> list[str]:
    """One sentence for each magnitude or colour whose distribution is far from `built_on`."""
    if not seen.any():
        return []
    names = ["magnitude", *(f"{blue}-{red}" for blue, red in pairwise(bands))]
    noise = 2 * np.sqrt(1 / built_on[0].sum() + 1 / seen[0].sum())
    sentences = []
    for index, name in enumerate(names):
        pair = np.cumsum([built_on[index], seen[index]], axis=1, dtype=np.float64)
        pair /= pair[:, -1:]
        if np.abs(pair[0] - pair[1]).max() > LARGEST_GAP + noise:
            tops = np.linspace(*(COLOUR_RANGE if index else MAG_RANGE), CELLS + 1)[1:]
            before, now = (np.interp(0.5, cumulative, tops) for cumulative in pair)
            sentences.append(
                f"The {name} distribution is far from the one that the selector was built on "
                f"(median {now:.2f} against {before:.2f}), so its n(z) and scores may not hold."
            )
    return sentences
