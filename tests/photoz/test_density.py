import numpy as np
import pytest

from tomobin.photoz.coverage import density_ratio, fit_density_ratio
from tomobin.photoz.density import CELLS, PEAK_WIDTH, fit_density
from tomobin.photoz.training import Recipe


def galaxies(rows, rng, reddest):
    """The first colour is the redshift, with noise; the second tells nothing."""
    z = rng.uniform(0.1, 1.0, rows)
    columns = (
        rng.uniform(20, 23, rows),
        z + rng.normal(0, 0.02, rows),
        rng.uniform(0, reddest, rows),
    )
    return np.column_stack(columns).astype(np.float32), z


@pytest.fixture(scope="module")
def case():
    rng = np.random.default_rng(0)
    (spectra, z_train), (survey, z_true) = galaxies(3000, rng, 1.0), galaxies(4000, rng, 2.0)
    return fit_density(spectra, z_train, np.ones(3000), survey, rng=rng), survey, z_true


def test_peaks_find_the_redshift_and_pdfs_are_calibrated(case):
    density, survey, z_true = case
    covered = survey[:, 2] < 1
    assert np.std(density.peak(survey)[covered, 0] - z_true[covered]) < 0.024
    pit = density.cdf(survey, z_true)[covered]
    assert np.mean(np.abs(pit - 0.5) < 0.34) == pytest.approx(0.7, abs=0.07)


def test_colours_without_spectra_score_low(case):
    density, survey, _ = case
    score = density.peak(survey)[:, 1]
    assert score[survey[:, 2] > 1.2].max() < 0.2 < 0.6 < score[survey[:, 2] < 0.9].min()


def test_one_network_ignores_the_magnitude(case):
    density, survey, _ = case
    bright, faint = (
        density.networks.map_blocks(
            survey[:50] + np.float32([dim, 0, 0]), lambda p: p.swapaxes(0, 1)
        )
        for dim in (0, 3)
    )
    np.testing.assert_array_equal(bright[:, 1], faint[:, 1])
    assert not np.array_equal(bright[:, 0], faint[:, 0])


def test_the_peak_kernel_equals_a_plain_convolution(case):
    density, survey, _ = case
    centres = (np.arange(CELLS) + 0.5) * density.cell_width
    window = np.exp(-0.5 * (np.subtract.outer(centres, centres) / PEAK_WIDTH) ** 2)
    mass = density.networks.predict(survey) @ window
    ratio = density_ratio(density.colour_coverage, survey[:, 1:])
    z_phot, score = density.peak(survey).T
    np.testing.assert_allclose(score, mass.max(axis=1) * ratio / (ratio + 0.1), atol=0.005)
    apart = np.abs(np.log1p(z_phot) - centres[mass.argmax(axis=1)]) / density.cell_width
    assert np.quantile(apart, 0.99) < 0.55


def test_the_variance_about_the_peak_predicts_the_errors(case):
    density, survey, z_true = case
    covered = survey[:, 2] < 1
    z_phot, variance = density.peak_and_variance(survey)[covered].T
    np.testing.assert_array_equal(z_phot, density.peak(survey)[covered, 0])
    squares = ((z_true[covered] - z_phot) / (1 + z_phot)) ** 2
    assert np.median(variance) == pytest.approx(squares.mean(), rel=0.5)


def test_the_density_ratio_of_two_gaussians():
    rng = np.random.default_rng(0)
    spectra, survey = (rng.normal(mean, 1, (20_000, 1)).astype(np.float32) for mean in (0, 1))
    recipe = Recipe(hidden=(16,), members=1, max_steps=800)
    x = np.linspace(-1, 2, 7, dtype=np.float32)
    found = density_ratio(fit_density_ratio(spectra, survey, recipe=recipe, rng=rng), x[:, None])
    np.testing.assert_allclose(found, np.exp(0.5 - x), rtol=0.1)
