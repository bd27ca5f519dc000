import numpy as np
import pytest

from tomobin.binning.judge import Judge
from tomobin.forecast.engine import Forecast
from tomobin.forecast.survey import preset


@pytest.fixture(scope="session")
def toy():
    """A judge of 40,000 galaxies, their photo-z, and a score that knows how noisy each is."""
    rng = np.random.default_rng(0)
    z_true = rng.gamma(3, 0.3, 40_000).clip(0.01, 3)
    score = rng.random(len(z_true))
    z_phot = z_true + (0.01 + 0.2 * (1 - score) ** 4) * (1 + z_true) * rng.normal(size=len(z_true))
    density = np.full(len(z_true), 20 / len(z_true))
    judge = Judge(Forecast(preset("challenge")), "FOM_DETF_3x2", z_true, density)
    return judge, z_phot.clip(0.001, 2.9), score
