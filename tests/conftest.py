from pathlib import Path

import pytest
from hypothesis import settings

import tomobin

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of outside reference files, beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the outside reference files are not here")
    return folder


@pytest.fixture(scope="session")
def small_run(tmp_path_factory):
    """The folder of one small study. Tests must leave it as it is."""
    folder = tmp_path_factory.mktemp("small") / "run"
    tomobin.run(
        tomobin.mock(12_000, seed=1),
        bins=4,
        selection="random",
        methods="misclassification_nnc_equal_chi,optimal",
        out=folder,
    )
    return folder
