from dataclasses import replace

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest

from tomobin.catalogs.bundled import DATA_FOLDER, bundled_path
from tomobin.catalogs.read import read_catalog
from tomobin.catalogs.record import UNKNOWN_Z, Catalog
from tomobin.catalogs.selection import (
    SelectionGrid,
    grid_from_samples,
    hsc_grid,
    is_grid_file,
    load_grid,
    select_training,
)
from tomobin.errors import InputError

NO_CAP = 10**9


@pytest.fixture(scope="module")
def galaxies():
    return read_catalog(bundled_path())


def select(catalog, selection, seed=0, **options):
    return select_training(catalog, selection, rng=np.random.default_rng(seed), **options)


def points(mag_i, colour, z_true):
    mag_i, colour, z_true = np.broadcast_arrays(mag_i, colour, z_true)
    mag = np.column_stack([mag_i + colour, mag_i, mag_i]).astype(np.float32)
    return Catalog(("g", "i", "z"), mag, mag[:, 1], np.ones(len(mag), bool), z_true=z_true)


def only(catalog, bands):
    mag = catalog.mag[:, [catalog.bands.index(band) for band in bands]]
    return replace(catalog, bands=tuple(bands), mag=mag, mag_err=None)


def summary(catalog):
    colour = catalog.mag[:, 1] - catalog.mag[:, 4]
    return np.median(catalog.mag_i), np.median(colour), np.mean(catalog.z_true > 1)


def test_bundled_rows_are_the_source_rows(shared):
    table = pq.read_table(bundled_path())
    for rows, part in [(table[:10_225], "training"), (table[10_225:], "validation")]:
        with h5py.File(shared / "data" / f"test_dc2_{part}_9816.hdf5") as file:
            for name, values in file["photometry"].items():
                np.testing.assert_array_equal(rows[name].to_numpy(), values[:], strict=True)


def test_bundled_data_stay_under_3_mb():
    assert sum(path.stat().st_size for path in DATA_FOLDER.rglob("*")) < 3e6


def test_bundled_grid_is_the_source_grid(shared):
    source = load_grid(shared / "data" / "hsc_ratios_and_specz.hdf5")
    np.testing.assert_allclose(hsc_grid("hsc").probability, source.probability)
    np.testing.assert_allclose(hsc_grid("hsc").z_max, source.z_max)


@pytest.mark.parametrize(
    ("name", "mag_i", "colour", "distant"),
    [("hsc", 21.98, 1.72, 0.157), ("hsc-rail", 21.35, 2.19, 0.013)],
)
def test_hsc_samples_have_the_expected_medians(galaxies, name, mag_i, colour, distant):
    found = summary(galaxies.take(select(galaxies, hsc_grid(name))))
    assert found[:2] == pytest.approx((mag_i, colour), abs=0.15)
    assert found[2] == pytest.approx(distant, abs=0.02)


def test_a_grid_obeys_its_cells_limits_and_edges():
    grid = SelectionGrid(np.array([[1.0, 0.0], [1.0, 1.0]]), np.array([[0.5, 9.0], [1.0, 2.0]]))
    rows = [
        (15, 0, 0.4, True),
        (15, 0, 0.6, False),
        (24, 0, 0.4, False),
        (15, 4, 0.9, True),
        (24, 4, 1.9, True),
        (12, 4, 0.1, False),
        (27, 4, 0.1, False),
        (24, 7, 0.1, False),
        (15, -3, 0.1, False),
    ]
    *columns, expected = np.transpose(rows)
    assert list(select(points(*columns), grid, application_rows=NO_CAP)) == list(expected == 1)


def test_the_cap_thins_every_cell_alike():
    catalog = points(np.tile([15.0, 24.0], 50_000), 0.0, 0.5)
    grid = SelectionGrid(np.array([[0.9, 0.3]]), np.ones((1, 2)))
    training = select(catalog, grid)
    assert 0.0759 < training.sum() / (~training).sum() <= 0.076
    assert training[::2].sum() / training[1::2].sum() == pytest.approx(3, rel=0.08)
    assert select(catalog, grid, application_rows=10_000).sum() == 760


@pytest.mark.parametrize(
    ("rows", "application_rows", "expected"),
    [(1000, None, 500), (100_000, None, 20_000), (400_000, None, 28_252), (10**5, 10**6, 76_000)],
)
def test_random_draws_the_share_or_its_floor(rows, application_rows, expected):
    catalog = points(np.linspace(20, 25, rows), 1.0, 0.5)
    training = select(catalog, "random", application_rows=application_rows)
    assert training.sum() == expected
    assert catalog.mag_i[training].mean() == pytest.approx(22.5, abs=0.15)


@pytest.mark.parametrize("name", ["hsc", "random"])
def test_bad_rows_and_unknown_redshifts_never_train(galaxies, name):
    row = np.arange(len(galaxies))
    z_true = np.where(row % 3 == 1, UNKNOWN_Z, galaxies.z_true)
    spoiled = replace(galaxies, usable=row % 3 != 0, z_true=z_true)
    training = select(spoiled, name if name == "random" else hsc_grid(name))
    assert set(row[training] % 3) == {2}


def test_a_rows_fate_does_not_move_with_other_rows(galaxies):
    grid = hsc_grid("hsc-rail")
    usable = np.arange(len(galaxies)) % 7 != 0
    before = select(galaxies, grid, application_rows=NO_CAP)
    after = select(replace(galaxies, usable=usable), grid, application_rows=NO_CAP)
    np.testing.assert_array_equal(after, before & usable)
    assert (select(galaxies, grid, seed=1, application_rows=NO_CAP) != before).any()


def test_what_a_selection_lacks_is_named(galaxies):
    with pytest.raises(InputError, match=r"lacks g\. Use --selection random"):
        select(only(galaxies, "rizy"), hsc_grid("hsc"))
    with pytest.raises(InputError, match="no redshift column"):
        select(replace(galaxies, z_true=None), "random")
    with pytest.raises(InputError, match="Did you mean 'hsc-rail'"):
        hsc_grid("hsc_rail")
    with pytest.raises(InputError, match="at least 20 usable"):
        grid_from_samples(galaxies.take(slice(5)), galaxies)
    with pytest.raises(InputError, match="two bands"):
        grid_from_samples(only(galaxies, "ugr"), only(galaxies, "izy"))


@pytest.mark.parametrize(("spectra", "bands"), [(1500, "ugrizy"), (200, "ugrizy"), (1500, "riy")])
def test_a_grid_from_samples_repeats_the_spectroscopic_sample(galaxies, spectra, bands):
    rng = np.random.default_rng(1)
    pool = np.flatnonzero(select(galaxies, hsc_grid("hsc-rail")))
    spectroscopic = galaxies.take(rng.permutation(pool)[:spectra])
    grid = grid_from_samples(only(spectroscopic, bands), galaxies)
    drawn = galaxies.take(
        np.concatenate([select(galaxies, grid, s).nonzero()[0] for s in range(5)])
    )
    assert len(drawn) / 5 == pytest.approx(len(spectroscopic), rel=0.2)
    assert summary(drawn)[:2] == pytest.approx(summary(spectroscopic)[:2], abs=0.25)
    assert summary(drawn)[2] < 0.04


def test_a_small_photometric_sample_does_not_flatten_the_grid(galaxies):
    spectroscopic = galaxies.take(select(galaxies, hsc_grid("hsc")))
    grid = grid_from_samples(spectroscopic, galaxies.take(slice(None, None, 30)))
    drawn = galaxies.take(select(galaxies, grid))
    assert summary(drawn)[0] == pytest.approx(summary(spectroscopic)[0], abs=0.3)


def test_load_grid_indexes_by_colour_then_magnitude(tmp_path):
    path = tmp_path / "grid.hdf5"
    with h5py.File(path, "w") as file:
        file["ratios"] = [[0.1, np.nan], [0.9, 0.0]]
        file["data/block0_values"] = [(15.0, 4.0, z) for z in np.linspace(0, 1, 101)]
    assert is_grid_file(path)
    grid = load_grid(path)
    np.testing.assert_allclose(grid.probability, [[0.1588, 0], [1, 0]])
    np.testing.assert_allclose(grid.z_max, [[0, 0], [0.99, 0]])


def test_other_files_are_not_grids(tmp_path):
    path = tmp_path / "catalog.hdf5"
    with h5py.File(path, "w") as file:
        file["redshift"] = [0.5]
    for other in (path, bundled_path(), tmp_path, tmp_path / "absent.hdf5"):
        assert not is_grid_file(other)
        with pytest.raises(InputError, match="needs `ratios`"):
            load_grid(other)
