"""From a batch of raw columns to a Catalog. Each row is cleaned on its own."""

import math
from collections import Counter
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tomobin.catalogs.bands import BANDS
from tomobin.catalogs.layout import PHOTOZ_ROLES, Layout
from tomobin.catalogs.photometry import Measurement
from tomobin.catalogs.record import UNDETECTED_MAG, Catalog, Provenance
from tomobin.catalogs.redshifts import MAX_Z, clean_redshifts
from tomobin.catalogs.table import Batch, Table, identifiers

MIN_MAG_ERR = 1e-4
MAX_MAG_ERR = 2.5 / math.log(10)
"""The error at a signal-to-noise ratio of 1, which undetected bands are given."""

_LARGEST_MAG = 100.0
"""99 means undetected, even after dereddening; 999 and 9999 mean no measurement."""
_FLUX_SENTINELS = (-99.0, -999.0, -9999.0, -99999.0, -9.999e9)

Mask = NDArray[np.bool_]
Floats = NDArray[np.float32]


@np.errstate(all="ignore")
def clean(
    table: Table, layout: Layout, batch: Batch, photoz: Floats | None
) -> tuple[Catalog, Counter[str]]:
    """The batch as a Catalog, and per band the rows that lack it but have another.

    `photoz` (rows, 3) comes from a qp file, in place of the layout's photo-z columns.
    """
    measurements, total = layout.photometry.measurements, layout.photometry.total
    values = {
        role: table.numbers(batch, column, np.float32)
        for role, column in layout.roles.items()
        if role not in ("id", "z_true")
    }
    # Reason to the rows that it affects. A row is counted under its first.
    faults: dict[str, Mask] = {}
    if "extendedness" in values:
        faults["star"] = _stars(values["extendedness"], layout.roles["extendedness"])
    if (ebv := values.get("ebv")) is not None:
        faults["invalid E(B-V)"] = ~((ebv >= 0) & (ebv < 90))

    mags, errors, observed = zip(
        *(_magnitudes(table, batch, each, ebv) for each in measurements), strict=True
    )
    anywhere: Mask = reduce(np.logical_or, observed)
    faults["no measurement in any band"] = ~anywhere
    for each, seen in zip(measurements, observed, strict=True):
        faults[f"no measurement in {each.band}"] = ~seen
    if total in measurements:
        mag_i = mags[measurements.index(total)]
    else:
        mag_i, _, seen = _magnitudes(table, batch, total, ebv)
        faults["no total magnitude"] = ~seen
    faults["detected in no band"] = reduce(np.minimum, mags) >= UNDETECTED_MAG
    mag_err = None
    if measurements[0].error:
        for each, error in zip(measurements, errors, strict=True):
            faults[f"invalid error in {each.band}"] = ~(error >= 0)
        mag_err = np.stack(errors, axis=1)
        np.fmax(np.fmin(mag_err, MAX_MAG_ERR, out=mag_err), MIN_MAG_ERR, out=mag_err)

    if (size := values.get("size")) is not None:
        size, faults["invalid size"] = _within(size, -98.0, 1e30)
    if (weight := values.get("weight")) is not None:
        weight, faults["invalid weight"] = _within(weight, 0.0, 1e30)
    if "z_phot" in values:
        photoz = np.stack([values[role] for role in PHOTOZ_ROLES if role in values], axis=1)
    if photoz is not None:
        photoz, invalid = _within(photoz, 0.0, 1e30)
        invalid[:, 0] |= photoz[:, 0] >= MAX_Z
        faults["invalid photo-z"] = reduce(np.logical_or, invalid.T)
        photoz[faults["invalid photo-z"]] = 0

    usable, set_aside = np.ones(len(mag_i), dtype=bool), {}
    for reason, affected in faults.items():
        if count := int(np.count_nonzero(affected & usable)):
            set_aside[reason] = count
            usable &= ~affected
    z_column, id_column = layout.roles.get("z_true"), layout.roles.get("id")
    catalog = Catalog(
        bands=layout.bands,
        mag=np.stack(mags, axis=1),
        mag_i=mag_i,
        usable=usable,
        mag_err=mag_err,
        z_true=clean_redshifts(table.numbers(batch, z_column, np.float64)) if z_column else None,
        size=size,
        weight=weight,
        ids=identifiers(batch[id_column]) if id_column else None,
        own_photoz=photoz,
        provenance=Provenance(
            table.name, layout.photometry.convention, layout.columns, set_aside, layout.notes
        ),
    )
    lacking = (int(np.count_nonzero(anywhere & ~seen)) for seen in observed)
    return catalog, Counter(dict(zip(layout.bands, lacking, strict=True)))


def _magnitudes(
    table: Table, batch: Batch, measurement: Measurement, ebv: Floats | None
) -> tuple[Floats, Any, Mask]:
    """One band's finite magnitudes, its unclipped errors or None, and where it was observed."""
    if measurement.zero_point is None:
        mag = table.numbers(batch, measurement.column, np.float32)
        error = table.numbers(batch, measurement.error, np.float32) if measurement.error else None
        observed = (mag > 0) & ((mag <= _LARGEST_MAG) | (mag == np.inf))
    else:
        mag, error, observed = _from_flux(table, batch, measurement, measurement.zero_point)
    detected = observed & (mag < UNDETECTED_MAG)
    if ebv is not None and not measurement.dereddened:
        extinction = np.float32(BANDS[measurement.band].extinction)
        mag = mag - extinction * np.fmin(np.fmax(ebv, 0), 90)
    if error is not None:
        error = np.where(detected, error, np.float32(MAX_MAG_ERR))
    return np.where(detected, mag, np.float32(UNDETECTED_MAG)), error, observed


def _from_flux(
    table: Table, batch: Batch, measurement: Measurement, zero_point: float
) -> tuple[Floats, Floats | None, Mask]:
    """m = zero_point - 2.5 log10(flux), and sigma_m = 2.5 / ln(10) sigma_flux / flux."""
    flux = np.ascontiguousarray(table.numbers(batch, measurement.column, np.float32))
    # The floor makes a flux of zero or less an ordinary, very faint magnitude.
    mag = zero_point - 2.5 * np.log10(np.maximum(flux, np.finfo(np.float32).tiny))
    observed = np.isfinite(flux) & (mag > 0)
    for sentinel in _FLUX_SENTINELS:
        observed &= flux != np.float32(sentinel)
    if not measurement.error:
        return mag, None, observed
    sigma = table.numbers(batch, measurement.error, np.float32)
    if "ivar" in measurement.error.lower():
        sigma = 1 / np.sqrt(sigma)
    # A flux of exactly 0 without a real error is a placeholder.
    observed &= (sigma != np.inf) & ((flux != 0) | (sigma > 0))
    return mag, MAX_MAG_ERR * sigma / flux, observed


def _stars(extendedness: Floats, column: str) -> Mask:
    """Only rows known to be stars. DES counts classes 0 and 1 as stars, and -9 as unknown."""
    is_des_class = column.lower().startswith(("extended_class", "ext_"))
    return (extendedness >= 0) & (extendedness < (1.5 if is_des_class else 0.5))


def _within(values: Floats, low: float, high: float) -> tuple[Floats, Mask]:
    """The values, with 0 in place of those that are out of range, and which those are."""
    valid = (values >= low) & (values <= high)
    return np.where(valid, values, np.float32(0)), ~valid
