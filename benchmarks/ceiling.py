"""The highest figure of merit that any binning reaches when true redshifts are known.

Usage: python benchmarks/ceiling.py [--bins 9] [--like cosmodc2]

Each of the forecast's redshift cells is shared freely among the bins, or dropped, by gradient
ascent from several starts. Bins may have any shape, two peaks included. Photometry can only
blur such an assignment, so no method should score higher.
"""

import argparse

import numpy as np
from numpy.typing import NDArray
from printing import print_table

import tomobin
from tomobin.binning.edges import bin_index, equal_chi_edges
from tomobin.forecast.engine import Forecast
from tomobin.forecast.nz import Z_CENTRES, binned_counts
from tomobin.forecast.survey import preset


def ascend(forecast: Forecast, nz: NDArray[np.float64], labels: NDArray, n_bins: int) -> float:
    """Adam on each cell's softmax over the bins and a last choice, to drop the galaxies."""
    logits = 4.0 * (np.arange(n_bins + 1)[:, None] == labels)
    mean = square = np.zeros_like(logits)
    for step in range(1, 601):
        shares = np.exp(logits - logits.max(axis=0))
        shares /= shares.sum(axis=0)
        score, gradient = forecast.score_and_gradient(shares[:-1] * nz, "FOM_DETF_3x2")
        gradient = np.vstack([gradient * nz, np.zeros_like(nz)])
        slope = shares * (gradient - (shares * gradient).sum(axis=0))
        mean, square = 0.9 * mean + 0.1 * slope, 0.99 * square + 0.01 * slope**2
        logits += 0.15 * mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-12)
    return score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--bins", type=int, default=9)
    parser.add_argument("--like", default="cosmodc2")
    flags = parser.parse_args()
    forecast, n_bins = Forecast(preset("challenge")), flags.bins
    z_true = tomobin.mock(500_000, like=flags.like, seed=1)["redshift"].to_numpy()
    (counts,) = binned_counts(np.zeros(len(z_true), dtype=int), z_true, 1)
    nz = counts * forecast.survey.density_arcmin2 / counts.sum()
    rows = []
    for top in (1.5, 2.0, 2.5):
        for slices in (n_bins, n_bins + 3, 2 * n_bins):
            edges = equal_chi_edges((0, top), slices, forecast.comoving_distance)
            score = ascend(forecast, nz, bin_index(Z_CENTRES, edges) % n_bins, n_bins)
            rows.append([f"{slices} slices up to z = {top}", f"{score:.1f}"])
    print_table([f"Start, dealt into {n_bins} bins", "FoM"], rows)


if __name__ == "__main__":
    main()
