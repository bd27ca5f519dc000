"""An n(z) for people and pipelines: sampled at nodes, with no half-cell shift."""

import numpy as np
from numpy.typing import NDArray

from tomobin.forecast.nz import Z_EDGES


def counts_at_nodes(
    labels: NDArray[np.integer], z: NDArray[np.float64], n_bins: int, weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """(n_bins, len(Z_EDGES)): each weight is shared by its two nearest nodes, keeping the mean."""
    nodes = len(Z_EDGES)
    place = np.clip(z / Z_EDGES[1], 0, nodes - 1)
    low = np.minimum(place.astype(np.intp), nodes - 2)
    index, upper = (labels.astype(np.intp) + 1) * nodes + low, (place - low) * weights
    size = (n_bins + 1) * nodes
    total = np.bincount(index, weights - upper, size) + np.bincount(index + 1, upper, size)
    return total.reshape(-1, nodes)[1:].astype(np.float64)
