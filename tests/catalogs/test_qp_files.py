"""qp files, written by qp itself."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

from tomobin.catalogs.columns import ColumnMap
from tomobin.catalogs.pdfs import summarise_interpolated, summarise_mixtures
from tomobin.catalogs.read import iter_catalog, read_catalog
from tomobin.errors import InputError

qp = pytest.importorskip("qp")

MEAN = np.array([[0.4], [0.9], [1.5]])
SIGMA = np.array([[0.05], [0.1], [0.2]])
GRID = np.linspace(0, 3, 601)
LEVELS = np.linspace(0.001, 0.999, 199)
KINDS = {
    "interp": {"xvals": GRID, "yvals": norm.pdf(GRID, MEAN, SIGMA)},
    "hist": {"bins": GRID, "pdfs": np.diff(norm.cdf(GRID, MEAN, SIGMA))},
    "quant": {"quants": LEVELS, "locs": norm.ppf(LEVELS, MEAN, SIGMA)},
    "mixmod": {"means": MEAN.repeat(2, 1), "stds": SIGMA.repeat(2, 1), "weights": np.ones((3, 2))},
    "norm": {"loc": MEAN, "scale": SIGMA},
    "interp_irregular": {"xvals": np.tile(GRID, (3, 1)), "yvals": norm.pdf(GRID, MEAN, SIGMA)},
}


def galaxies(rows):
    return {f"mag_{band}": np.full(rows, 22.0) for band in "gri"}


def write(kind, path):
    qp.Ensemble(getattr(qp.stats, kind), data=dict(KINDS[kind])).write_to(str(path))
    return path


@pytest.mark.parametrize("suffix", ["hdf5", "fits"])
@pytest.mark.parametrize("kind", KINDS)
def test_gaussians_of_every_kind(kind, suffix, tmp_path):
    path = write(kind, tmp_path / f"pz.{suffix}")
    photoz = read_catalog(galaxies(3), photoz=path).own_photoz
    assert_allclose(photoz, np.hstack([MEAN, SIGMA, 2 * norm.cdf(1 + MEAN) - 1]), rtol=3e-3)
    parts = iter_catalog(galaxies(3), photoz=path, batch_rows=2)
    assert_array_equal(np.vstack([part.own_photoz for part in parts]), photoz)


def test_two_peaks_agree_between_grid_and_mixture():
    means, sigmas, weights = np.array([[[0.4, 2.0]], [[0.05, 0.1]], [[0.7, 0.3]]])
    density = weights @ norm.pdf(GRID, means.T, sigmas.T)
    mixture = summarise_mixtures(means, sigmas, weights)
    assert mixture[0, 0] == pytest.approx(0.88)
    assert_allclose(summarise_interpolated(GRID[None], density), mixture, rtol=1e-3)


def test_a_pdf_peaked_at_an_end_stays_inside_the_grid():
    summary = summarise_interpolated(GRID[None], np.eye(len(GRID))[[0, -1]])
    assert_allclose(summary[:, 0], [0.0025, 2.9975])
    assert np.isfinite(summary).all()


def test_an_empty_pdf_sets_its_row_aside(tmp_path):
    path = write("interp", tmp_path / "pz.hdf5")
    with h5py.File(path, "a") as file:
        file["data/yvals"][1] = 0
    catalog = read_catalog(galaxies(3), photoz=path)
    assert catalog.usable.tolist() == [True, False, True]
    assert np.isfinite(catalog.own_photoz).all()


def test_mismatches_are_refused(tmp_path):
    path = write("hist", tmp_path / "pz.hdf5")
    text = tmp_path / "a.csv"
    for rows in (2, 4):
        text.write_text("g,r,i\n" + "22,22,22\n" * rows)
        for source in (galaxies(rows), text):
            with pytest.raises(InputError, match=f"3 PDFs.* {rows} rows"):
                read_catalog(source, photoz=path)
    with pytest.raises(InputError, match="not a qp file"):
        read_catalog(galaxies(3), photoz=text)
    with pytest.raises(InputError, match="is a qp file"):
        read_catalog(path)
    with pytest.raises(InputError, match="Drop one"):
        read_catalog(galaxies(3), photoz=path, columns=ColumnMap(z_phot="mag_g"))


@pytest.mark.parametrize("suffix", ["hdf5", "fits"])
def test_bpz_output_agrees_with_a_plain_integral(shared, suffix):
    path = shared / f"data/formats/output_BPZ_lite.{suffix}"
    ensemble = qp.read(str(path))
    photoz = read_catalog(galaxies(10), photoz=path).own_photoz
    # Integrated here: qp's own mean leaves the grid for PDFs that peak at its end.
    z = np.linspace(0, 3, 3001)
    density = ensemble.pdf(z)
    density /= density.sum(axis=1, keepdims=True)
    low, high = np.array([np.interp([0.1587, 0.8413], row.cumsum(), z) for row in density]).T
    assert_allclose(photoz[:, 0], density @ z, atol=2e-3)
    assert_allclose(photoz[:, 1], (high - low) / 2, atol=2e-3)
