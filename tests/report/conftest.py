import pytest

from tomobin.report import canvas
from tomobin.study.storage import load_run


@pytest.fixture(scope="session")
def run(small_run):
    return load_run(small_run)


@pytest.fixture
def styled():
    with canvas.house_style():
        yield
