"""The same galaxies, as a slightly shallower survey would measure them."""

from dataclasses import replace

import numpy as np

from tomobin.catalogs.record import UNDETECTED_MAG, Catalog

MAG_PER_LOG_FLUX = 2.5 / np.log(10)


def shallower(catalog: Catalog, loss_mag: float, *, rng: np.random.Generator) -> Catalog:
    """Add the noise that makes every flux error 10^(0.4 loss_mag) times larger.

    An undetected band stays so, and a flux that falls below zero becomes undetected.
    """
    assert catalog.mag_err is not None
    growth = 10 ** (0.4 * loss_mag)
    scatter = catalog.mag_err / MAG_PER_LOG_FLUX * np.sqrt(growth**2 - 1)
    flux_ratio = np.maximum(1 + scatter * rng.standard_normal(scatter.shape), 1e-12)
    flux_ratio[catalog.mag >= UNDETECTED_MAG] = 1.0
    mag = np.minimum(catalog.mag - 2.5 * np.log10(flux_ratio), UNDETECTED_MAG).astype(np.float32)
    # The i magnitude moves with the band that it was taken from, which is the nearest in value.
    band = np.median(np.abs(catalog.mag - catalog.mag_i[:, None]), axis=0).argmin()
    mag_err = np.minimum(catalog.mag_err * growth / flux_ratio, catalog.mag_err.max() * growth)
    return replace(
        catalog,
        mag=mag,
        mag_i=catalog.mag_i + (mag - catalog.mag)[:, band],
        mag_err=mag_err.astype(np.float32),
    )
