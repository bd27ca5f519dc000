import numpy as np
import pytest

from tomobin.forecast import shapes
from tomobin.forecast.nz import Z_CENTRES as Z


def peak(mean, width=0.04):
    return shapes.normalised(np.exp(-0.5 * ((Z[None] - mean) / width) ** 2))[0]


def mixture(*, width=0.04, low=0.05, high=0.1, far=2.0):
    return (1 - low - high) * peak(0.8, width) + low * peak(0.2) + high * peak(far)


def assert_is_derivative(change, family):
    expected = (family(1e-4) - family(-1e-4)) / 2e-4
    np.testing.assert_allclose(change, expected, atol=0.05 * np.abs(expected).max())


def test_each_template_is_the_change_that_it_names():
    p = mixture()
    parts = shapes.split(p, Z)
    assert [part.sum() for part, _ in parts] == pytest.approx([0.05, 0.85, 0.1], abs=3e-3)
    assert_is_derivative(shapes.shift(peak(0.8), Z)[0], lambda x: peak(0.8 + x))
    assert_is_derivative(shapes.stretch(parts.core, Z)[0], lambda x: mixture(width=0.04 * (1 + x)))
    assert_is_derivative(shapes.drift(parts.high, Z)[0], lambda x: mixture(far=3 * np.exp(x) - 1))
    assert_is_derivative(
        shapes.swell(parts.low, p)[0], lambda x: shapes.normalised(p + 0.05 * x * peak(0.2))[0]
    )


def test_the_near_side_follows_low_outliers_but_not_high_ones():
    def near(p):
        return shapes.near_side(p, shapes.split(p, Z).high, Z)[0].item()

    clean = near(peak(0.8))
    assert clean == pytest.approx(0.8 - 1.163 * 0.04, abs=1e-3)  # the least of five normal draws
    assert near(mixture(low=0, high=0.2)) == pytest.approx(clean, abs=1e-3)
    assert near(mixture(low=0.05, high=0)) < clean - 0.1
