import math
import tomllib

import numpy as np
import pytest
import tomli_w
from pydantic import BaseModel

from tomobin.errors import InputError
from tomobin.forecast.nz import Z_CENTRES
from tomobin.forecast.samples import source_nz
from tomobin.forecast.survey import PRESETS, Survey, preset


@pytest.mark.parametrize("name", PRESETS)
def test_settings_survive_toml_and_hash(name):
    survey = preset(name, {"bias": {"per_bin": [1.0, 2.0]}})
    again = preset("challenge", tomllib.loads(tomli_w.dumps(survey.model_dump(mode="json"))))
    assert again == survey and hash(again) == hash(survey)


def test_every_setting_is_described():
    tables = [value for _, value in Survey() if isinstance(value, BaseModel)]
    for table in (Survey, *map(type, tables)):
        assert all(field.description for field in table.model_fields.values())


def test_overrides_merge_table_by_table():
    survey = preset("lsst-y10", {"cosmology": {"Omega_m": 0.25}})
    assert (survey.cosmology.Omega_m, survey.cosmology.sigma8) == (0.25, 0.831)
    assert preset("lsst-y10").cosmology.Omega_m == 0.3156


def test_nz_priors_scale_alone():
    base = preset("lsst-y1", {"nuisances": {"lens_width": math.inf}})
    doubled, fixed = base.with_nz_priors(2).nuisances, base.with_nz_priors(0).nuisances
    assert (doubled.lens_shift, doubled.lens_outliers, doubled.lens_bias) == (0.01, 2, 0.64)
    assert fixed.lens_width == 0


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"area": 5}, "Unknown setting 'survey.area'. Did you mean 'area_deg2'"),
        ({"cosmology": {"omega_m": 0.3}}, "survey.cosmology.omega_m.*Did you mean 'Omega_m'"),
        ({"Omega_m": 0.3}, "Did you mean 'cosmology.Omega_m'"),
        ({"area_deg2": -1}, "survey.area_deg2 = -1: it should be greater"),
        ({"area_deg2": math.nan}, "survey.area_deg2 = nan"),
        ({"nuisances": {"lens_bias": math.nan}}, "survey.nuisances.lens_bias = nan"),
        ({"halofit": "camb"}, "'challenge' or 'ccl'"),
        ({"cosmology": 3}, "should be a table"),
        ({"cosmology": {"w0": -0.5, "wa": 0.6}}, r"w0 \+ wa is 0.1"),
        ({"spectra": {"ell_min": 5000}}, "must be below ell_max"),
        ({"sources": {"file": "missing.txt"}}, "cannot read missing.txt"),
        ({"sources": {"z": [0, 1], "nz": [[1, 1]]}}, "need kind = 'table'"),
        ({"sources": {"kind": "table", "z": [1, 0], "nz": [[1, 1]]}}, "increasing"),
        ({"sources": {"kind": "table", "z": [0, 1], "nz": [[1]]}}, "1 values for 2"),
        ({"sources": {"kind": "table", "z": [0, 1], "nz": [[0, 0]]}}, "bin 0 is empty"),
    ],
)
def test_bad_settings_get_one_clear_message(overrides, message):
    with pytest.raises(InputError, match=message):
        preset("challenge", overrides)


def test_an_unknown_preset_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'lsst-y10'"):
        preset("lsst_y10")


def test_a_source_file_becomes_part_of_the_settings(tmp_path):
    path = tmp_path / "nz.txt"
    path.write_text("# z bin0 bin1\n0 0 0\n0.5 1 0\n1 0 3\n1.5 0 0\n")
    survey = preset("lsst-y1", {"sources": {"file": str(path), "density_arcmin2": 8}})
    path.unlink()
    nz = source_nz(preset("lsst-y1", survey.model_dump(mode="json")).sources)
    np.testing.assert_allclose(nz.sum(axis=1), [2, 6])
    np.testing.assert_allclose(nz @ Z_CENTRES / nz.sum(axis=1), [0.5, 1.0])
