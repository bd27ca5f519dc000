from functools import partial

import h5py
import numpy as np
import pytest

from tomobin.catalogs import challenge
from tomobin.catalogs.challenge import challenge_density, is_challenge_folder, read_challenge
from tomobin.catalogs.mock import mock
from tomobin.catalogs.read import iter_catalog, read_catalog
from tomobin.catalogs.record import UNDETECTED_MAG
from tomobin.catalogs.selection import hsc_grid, select_training
from tomobin.errors import InputError


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ugrizy")
    table = mock(15_000, sizes=True)
    for name, rows in [("training", table[:5000]), ("validation", table[5000:])]:
        with h5py.File(folder / f"{name}.hdf5", "w") as file:
            file["redshift_true"], file["mcal_T"] = rows["redshift"], rows["mcal_T"]
            file["ra"] = file["dec"] = file["mcal_s2n"] = np.full(len(rows), 20.0)
            for band in "ugrizy":
                mag = rows[f"mag_{band}_lsst"].to_numpy()
                file[f"{band}_mag"] = np.where(mag == 99, np.inf, mag)
                file[f"{band}_mag_err"] = np.where(mag == 99, np.inf, rows[f"mag_err_{band}_lsst"])
    return folder


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(challenge, "iter_catalog", partial(iter_catalog, batch_rows=1300))


def read(folder, seed=0, **options):
    return read_challenge(folder, rng=np.random.default_rng(seed), **options)


def test_streamed_samples_equal_the_files_read_whole(folder):
    samples = read(folder, application_rows=3000)
    rows = samples.application_source_rows
    assert len(rows) == 3000
    assert (np.diff(rows) > 0).all()
    assert rows.mean() == pytest.approx(5000, abs=150)
    for found, expected in [
        (samples.training, read_catalog(folder / "training.hdf5")),
        (samples.application, read_catalog(folder / "validation.hdf5").take(rows)),
    ]:
        assert found.bands == tuple("ugrizy")
        assert found.provenance.columns["size"] == "mcal_T"
        assert (found.mag == UNDETECTED_MAG).any()
        for name in ("mag", "mag_i", "mag_err", "z_true", "size", "usable"):
            np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))


def test_the_seed_sets_the_draw(folder):
    first, same, other = (
        read(folder, seed, application_rows=50).application_source_rows for seed in (1, 1, 2)
    )
    assert list(first) == list(same) != list(other)


def test_short_files_are_taken_whole_and_give_no_density(folder):
    samples = read(folder)
    assert len(samples.application) == 10_000
    assert samples.density_arcmin2 is None


def test_the_selection_is_capped_by_the_application_sample(folder):
    samples = read(folder, application_rows=2000)
    rng = np.random.default_rng(0)
    training = select_training(
        samples.training, hsc_grid("hsc-rail"), rng=rng, application_rows=2000
    )
    assert training.sum() == 152


@pytest.mark.parametrize(
    ("training", "validation", "expected"),
    [(9e6, 18e6, 22.73), (5e6, 10e6, 4.96), (9e6, 10e6, None), (1e6, 2e6, None)],
)
def test_density_is_given_only_for_a_whole_simulation(training, validation, expected):
    assert challenge_density(training, validation) == pytest.approx(expected, abs=0.01)


def test_a_missing_file_is_named(folder, tmp_path):
    (tmp_path / "training.hdf5").symlink_to(folder / "training.hdf5")
    assert is_challenge_folder(folder)
    assert not is_challenge_folder(tmp_path)
    assert not is_challenge_folder(folder / "training.hdf5")
    with pytest.raises(InputError, match=r"lacks validation\.hdf5"):
        read(tmp_path)


@pytest.mark.parametrize("kept_bytes", [0, 5000])
def test_a_broken_download_is_named(folder, tmp_path, kept_bytes):
    (tmp_path / "training.hdf5").symlink_to(folder / "training.hdf5")
    (tmp_path / "validation.hdf5").write_bytes(
        (folder / "validation.hdf5").read_bytes()[:kept_bytes]
    )
    with pytest.raises(InputError, match=r"validation\.hdf5"):
        read(tmp_path)
