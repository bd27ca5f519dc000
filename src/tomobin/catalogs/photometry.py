"""Choosing a table's magnitudes or fluxes, their errors and its total i magnitude."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from tomobin.catalogs.bands import BANDS, MIN_BANDS, blue_to_red, nearest_to_i
from tomobin.catalogs.columns import ColumnMap, PerBand
from tomobin.catalogs.families import Family, find_families, is_dereddened
from tomobin.catalogs.table import Table
from tomobin.errors import InputError

# A pattern in a flux column's unit, or else in its name, to the AB magnitude of unit flux.
_ZERO_POINT_OF_UNIT = {
    r"njy|nanojansk": 31.4,
    r"[uµμ]jy|microjansk": 23.9,
    r"nanomagg|nmgy": 22.5,
    r"^mjy$": 16.4,
    r"^jy$": 8.9,
}
_ZERO_POINT_OF_NAME = {
    r"njy|^[ugrizy]_(gaap\w+|cmodel_?|psf|kron|sersic|ap\d+|free_cmodel)flux": 31.4,
    r"ujy|^flux_\w+_(\dfwhm_aper|templfit|sersic)$": 23.9,
    r"^(c?model|petro)flux_[ugriz]$": 22.5,
}


@dataclass(frozen=True)
class Measurement:
    """The columns of one band."""

    band: str
    column: str
    error: str | None = None
    zero_point: float | None = None
    """None for a magnitude."""
    dereddened: bool = False


@dataclass(frozen=True)
class Photometry:
    convention: str
    measurements: tuple[Measurement, ...]
    """Blue to red."""
    total: Measurement
    """The source of `mag_i`: one of `measurements`, or a column of its own."""
    notes: tuple[str, ...]


def choose_photometry(table: Table, columns: ColumnMap) -> Photometry:
    """Complete the map's photometric roles from the table's column names."""
    families = [_without_redshift(table, family) for family in find_families(table.columns)]
    notes = []
    if mapped := columns.mag or columns.flux:
        family = _mapped_family(table, mapped, columns.bands)
        is_flux, convention = bool(columns.flux), "column map"
    else:
        family, others = _detect_family(table, families, columns)
        is_flux, convention = family.is_flux, family.convention
        if others:
            notes.append(f"Took {family.template}, and not {_listed(others)}.")
    bands = columns.bands or tuple(family.columns)
    _require_bands(table, family, bands)
    values = {band: _only(table, family, band) for band in bands}
    errors = _errors(
        table, family, families, bands, columns.flux_err if is_flux else columns.mag_err
    )
    if len(errors) < len(bands):
        lacking = " ".join(band for band in bands if band not in errors)
        notes.append(f"No photometric errors were taken{f': {lacking} has none' * bool(errors)}.")
        errors = {}
    measurements = tuple(
        Measurement(
            band,
            column,
            errors.get(band),
            _zero_point(table, column, columns) if is_flux else None,
            is_dereddened(column),
        )
        for band, column in values.items()
    )
    total = measurements[bands.index(nearest_to_i(bands))]
    if column := _total_column(table, total, columns):
        as_flux = "flux" in column.lower()
        zero_point = _zero_point(table, column, columns) if as_flux else None
        if column != total.column:
            band = "i" if columns.mag_i else total.band
            total = Measurement(band, column, None, zero_point, is_dereddened(column))
    if "gaap" in total.column.lower():
        notes.append("The i magnitude is an aperture's. Set columns.mag_i to a total one, if any.")
    if total.band != "i":
        notes.append(f"There is no i band, so {total.band} stands in for the i magnitude.")
    return Photometry(convention, measurements, total, tuple(notes))


def holds_redshifts(table: Table, column: str) -> bool:
    """Whether a column's first rows are redshifts, and not magnitudes."""
    values = _plausible(table.peek([column])[0])
    values = values[(values > 0) & (np.abs(values - 9.99) > 0.02)]
    return bool(values.size == 0 or np.median(values) < 8)


def _plausible(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Without NaN and sentinels such as 99 and -9999."""
    return values[np.abs(values) < 90]


def _without_redshift(table: Table, family: Family) -> Family:
    """Bare `z`, or `z_true` beside `r_true`, is the band only if it does not hold redshifts."""
    if family.template.lower() not in ("{band}", "{band}_true") or "z" not in family.columns:
        return family
    kept = [
        column
        for column in family.columns["z"]
        if not holds_redshifts(table, column) or not _plausible(table.peek([column])[0]).size
    ]
    columns = family.columns | {"z": kept}
    return replace(family, columns={band: names for band, names in columns.items() if names})


def _holds_photometry(table: Table, family: Family) -> bool:
    if family.is_standard or family.is_flux:
        return True
    values = _plausible(np.concatenate(table.peek([c[0] for c in family.columns.values()])))
    values = values[values != 0]
    return bool(8 < np.median(values) < 40) if values.size else family.is_labelled


def _detect_family(
    table: Table, families: Sequence[Family], columns: ColumnMap
) -> tuple[Family, list[Family]]:
    """The best family, and the labelled ones that it beat."""
    candidates = [
        family
        for family in families
        if family.is_measurement
        and len(family.columns) >= MIN_BANDS
        and not (family.is_flux and (columns.mag_err or columns.flux == ""))
        and (family.is_flux or not (columns.flux_err or columns.mag == ""))
    ]
    wanted = set(columns.bands or ())
    complete = [family for family in candidates if wanted <= family.columns.keys()]
    ranked = sorted(complete or candidates, key=lambda family: family.rank)
    for _, tied in groupby(ranked, key=lambda family: family.rank):
        best = [family for family in tied if _holds_photometry(table, family)]
        if len(best) > 1 and (complete or not wanted):
            raise InputError(
                f"{table.name} has several sets of photometry: {_listed(best)}. Choose one in the "
                f'column map, as in {"flux" if best[0].is_flux else "mag"} = "{best[0].template}".'
            )
        if best:
            return best[0], [f for f in ranked if f.is_labelled and f is not best[0]]
    shown = ", ".join(table.columns[:30]) + (", ..." if len(table.columns) > 30 else "")
    raise InputError(
        f"Found no magnitudes or fluxes in {MIN_BANDS} or more bands in {table.name}, whose "
        f'columns are: {shown}. Name them in a column map, as in mag = "mag_{{band}}".'
    )


def _listed(families: Sequence[Family]) -> str:
    shown = [f"{family.template} ({' '.join(family.columns)})" for family in families[:12]]
    return ", ".join(shown) + (f" and {len(families) - 12} more" if len(families) > 12 else "")


def _mapped_family(table: Table, mapped: PerBand, bands: Sequence[str] | None) -> Family:
    if isinstance(mapped, dict):
        given = {band.lower(): column for band, column in mapped.items()}
        used = [band for band in blue_to_red(given) if not bands or band in bands]
        found = {band: [table.find(given[band], role=f"band {band}")] for band in used}
        return Family("the column map", found)
    found = {}
    for band in bands or BANDS:
        name = mapped.replace("{band}", band)
        exact = [column for column in table.columns if column == name]
        if matches := exact or [c for c in table.columns if c.lower() == name.lower()]:
            found[band] = matches
    if not bands and len(found) < MIN_BANDS:
        known = _listed(find_families(table.columns)) or "none"
        raise InputError(
            f"{mapped!r} matches {len(found)} known bands in {table.name}, and {MIN_BANDS} are "
            f"needed. Its families of columns are: {known}. Correct the template, or list the "
            "band names in columns.bands."
        )
    return _without_redshift(table, Family(mapped, found))


def _require_bands(table: Table, family: Family, bands: Sequence[str]) -> None:
    if missing := [band for band in bands if band not in family.columns]:
        raise InputError(
            f"{table.name} lacks the {', '.join(missing)} band{'s' * (len(missing) > 1)}: "
            f"{family.template} gives {' '.join(family.columns) or 'none'} of {' '.join(bands)}. "
            "Give a catalogue with every band, or map the columns."
        )
    if len(bands) < MIN_BANDS:
        raise InputError(
            f"{table.name} has only the bands {' '.join(bands)}. Give {MIN_BANDS} or more."
        )


def _only(table: Table, family: Family, band: str) -> str:
    if len(choices := family.columns[band]) > 1:
        raise InputError(
            f"{table.name} has several columns for band {band}: {', '.join(choices)}. "
            "Rename all but one, or give a band-to-column table in the column map."
        )
    return choices[0]


def _errors(
    table: Table,
    family: Family,
    families: Sequence[Family],
    bands: Sequence[str],
    mapped: PerBand | None,
) -> dict[str, str]:
    """Band to error column, for the bands that have one."""
    if mapped:
        chosen = _mapped_family(table, mapped, bands)
        _require_bands(table, chosen, bands)
        return {band: _only(table, chosen, band) for band in bands}
    if mapped == "":
        return {}
    found = {}
    for band in bands:
        # Band by band, since a mapped table may draw on several families.
        column = family.columns[band][0]
        own = next((f for f in families if column in f.columns.get(band, ())), None)
        if own is None:
            continue
        errors = [f for f in families if f.is_error and band in f.columns]
        matches = [f for f in errors if f.subject == own.subject]
        if not matches and own.subject in ("", "model"):  # SDSS has three names for one magnitude
            matches = [f for f in errors if f.subject in ("", "model")]
        if not matches:
            continue
        same_state = is_dereddened(own.template)
        best = min(matches, key=lambda f: (is_dereddened(f.template) != same_state, f.template))
        found[band] = _only(table, best, band)
    return found


def _total_column(table: Table, nearest: Measurement, columns: ColumnMap) -> str | None:
    """GAaP apertures give colours but miss light, so the total comes from cModel."""
    if columns.mag_i is not None:
        return table.find(columns.mag_i, role="mag_i") if columns.mag_i else None
    if "gaap" not in nearest.column.lower():
        return None
    names = [
        f"{nearest.band}_cmodel{kind}{state}"
        for state in ("_dered", "")
        for kind in ("flux", "mag")
    ]
    by_lower = {column.lower(): column for column in table.columns}
    return next((by_lower[name] for name in names if name in by_lower), None)


def _zero_point(table: Table, column: str, columns: ColumnMap) -> float:
    if columns.zero_point is not None:
        return columns.zero_point
    clues = (_ZERO_POINT_OF_UNIT, table.units.get(column, "")), (_ZERO_POINT_OF_NAME, column)
    for patterns, clue in clues:
        for pattern, zero_point in patterns.items():
            if re.search(pattern, clue.lower()):
                return zero_point
    if {"flux_ivar_r", "mw_transmission_r"} <= {name.lower() for name in table.columns}:
        return 22.5  # the Legacy Surveys
    raise InputError(
        f"The unit of the flux column {column!r} in {table.name} is not known. Set "
        "columns.zero_point: 31.4 for nJy, 23.9 for uJy, 22.5 for nanomaggies."
    )
