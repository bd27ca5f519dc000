"""The histograms behind the report and the exports. Their size does not grow with the rows."""

import numpy as np
from numpy.typing import NDArray

from tomobin.binning.edges import bin_index
from tomobin.binning.models import NETWORK_Z, Z_PHOT, ForestPhotoz, NetworkPhotoz
from tomobin.catalogs.record import Catalog
from tomobin.forecast.nodes import counts_at_nodes
from tomobin.forecast.nz import Z_EDGES
from tomobin.photoz.features import forest_features, network_features
from tomobin.study.results import OUTLIER_DZ, PhotozQuality
from tomobin.study.scoring import pooled_nz
from tomobin.study.stage import Stage
from tomobin.study.yardsticks import Binning

Arrays = dict[str, NDArray[np.float64]]
Axis = tuple[float, float, int]

PHOTOZ_AXIS: Axis = (0.0, 3.0, 150)
MAG_AXIS: Axis = (12.0, 28.0, 128)
COLOUR_AXIS: Axis = (-2.0, 6.0, 100)
QUALITY_ROWS = 100_000
PIT_CELLS = 50


def _edges(axis: Axis) -> NDArray[np.float64]:
    return np.linspace(axis[0], axis[1], axis[2] + 1)


def _histogram(
    x: NDArray[np.floating],
    y: NDArray[np.floating],
    axes: tuple[Axis, Axis],
    weights: NDArray[np.float64] | None = None,
) -> NDArray[np.float64]:
    """Counts indexed [x, y]. Values off the grid land on its border."""
    i, j = (
        np.clip((values - low) * (cells / (high - low)), 0, cells - 1).astype(np.intp)
        for values, (low, high, cells) in zip((x, y), axes, strict=True)
    )
    shape = axes[0][2], axes[1][2]
    return np.bincount(i * shape[1] + j, weights, shape[0] * shape[1]).reshape(shape).astype(float)


def binning_arrays(stage: Stage, name: str, binning: Binning) -> Arrays:
    """A binning's n(z) from tune and test together; its leakage and photo-z on test."""
    n_bins, test, labels = binning.rule.n_bins, stage.test.judge, binning.test
    kept = test.density * (labels >= 0)
    pairs = np.maximum(labels, 0).astype(np.intp) * n_bins + bin_index(
        test.z_true, binning.rule.edges
    )
    return {
        f"nz/{name}": pooled_nz(stage, binning),
        f"leakage/{name}": np.bincount(pairs, kept, n_bins**2).reshape(n_bins, -1).astype(float),
        f"photoz/{name}": _histogram(test.z_true, binning.z_phot, (PHOTOZ_AXIS,) * 2, kept),
    }


def sample_colour(bands: tuple[str, ...]) -> tuple[str, str]:
    """The two bands of the colour-magnitude diagrams."""
    return ("g", "z") if {"g", "z"} <= set(bands) else (bands[0], bands[-1])


def sample_arrays(stage: Stage) -> Arrays:
    """The training and application samples in colour, magnitude and redshift."""

    def diagram(catalog: Catalog) -> NDArray[np.float64]:
        blue, red = (catalog.mag[:, catalog.bands.index(b)] for b in sample_colour(catalog.bands))
        return _histogram(catalog.mag_i, blue - red, (MAG_AXIS, COLOUR_AXIS))

    def redshifts(z: NDArray[np.float64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
        return counts_at_nodes(np.zeros(len(z), dtype=np.intp), z, 1, weights)[0]

    problem, test = stage.problem, stage.test.judge
    return {
        "axes/z": Z_EDGES,
        "axes/photoz": _edges(PHOTOZ_AXIS),
        "axes/magnitude": _edges(MAG_AXIS),
        "axes/colour": _edges(COLOUR_AXIS),
        "colour_magnitude/training": diagram(problem.training.catalog),
        "colour_magnitude/application": diagram(problem.application.photometry()),
        "redshift/training": redshifts(problem.z_train, np.ones(len(problem.z_train))),
        "redshift/application": redshifts(test.z_true, test.density),
    }


def _quality(
    z_phot: NDArray[np.floating],
    z_true: NDArray[np.float64],
    pit: NDArray[np.floating] | None,
) -> PhotozQuality:
    dz = (z_phot - z_true) / (1 + z_true)
    calibration: dict[str, float] = {}
    if pit is not None:
        calibration["coverage_68"] = float(np.mean(np.abs(pit - 0.5) < 0.34))
        calibration["pit_distance"] = np.abs(np.sort(pit) - np.linspace(0, 1, len(pit))).max()
    return PhotozQuality(
        bias=np.median(dz),
        scatter=1.4826 * np.median(np.abs(dz - np.median(dz))),
        outlier_fraction=float(np.mean(np.abs(dz) > OUTLIER_DZ)),
        **calibration,
    )


def photoz_quality(stage: Stage) -> tuple[dict[str, PhotozQuality], Arrays]:
    """The errors and calibration of each photo-z, on test galaxies drawn by their weights."""
    test, models = stage.test, stage.problem.models
    chance = test.judge.density / test.judge.density.sum()
    rng = stage.problem.rng("quality")
    if np.ptp(chance[chance > 0]) > 0:
        rows = rng.choice(len(chance), QUALITY_ROWS, p=chance)
    else:
        rows = rng.permutation(np.flatnonzero(chance))[:QUALITY_ROWS]
    catalog, z_true = (
        test.galaxies.whole.catalog.take(test.galaxies.rows[rows]),
        test.judge.z_true[rows],
    )

    found: dict[str, tuple[NDArray[np.floating], NDArray[np.floating] | None]] = {}
    if isinstance(base := models[Z_PHOT.model], ForestPhotoz):
        features = forest_features(catalog, triplets=base.triplets)
        found["forest"] = test.galaxies[Z_PHOT][rows], base.forest.cdf(features, z_true)
    else:
        found["own"] = test.galaxies[Z_PHOT][rows], None
    if isinstance(network := models.get(NETWORK_Z.model), NetworkPhotoz):
        found["network"] = (
            test.galaxies[NETWORK_Z][rows],
            network.density.cdf(network_features(catalog), z_true),
        )

    arrays = {}
    for name, (z_phot, pit) in found.items():
        arrays[f"photoz_all/{name}"] = _histogram(z_true, z_phot, (PHOTOZ_AXIS,) * 2)
        if pit is not None:
            arrays[f"pit/{name}"] = np.histogram(pit.clip(0, 1), PIT_CELLS, (0, 1), density=True)[0]
    return {name: _quality(z, z_true, pit) for name, (z, pit) in found.items()}, arrays
