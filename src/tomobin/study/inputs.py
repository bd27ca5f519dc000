"""Read a study's catalogues, and make them agree in bands and sizes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tomobin.binning.problem import stream
from tomobin.catalogs.bundled import bundled_path
from tomobin.catalogs.challenge import (
    CHALLENGE_FILES,
    PAPER_APPLICATION_ROWS,
    challenge_density,
    is_challenge_folder,
)
from tomobin.catalogs.columns import ColumnMap, first_that_reads
from tomobin.catalogs.read import read_catalog, read_thinned
from tomobin.catalogs.record import Catalog
from tomobin.catalogs.redshifts import COMPLETE_SHARE
from tomobin.catalogs.selection import (
    SelectionGrid,
    grid_from_samples,
    hsc_grid,
    is_grid_file,
    load_grid,
)
from tomobin.errors import InputError, suggest
from tomobin.study.settings import IN_MEMORY, NAMED_SELECTIONS, Settings


@dataclass(frozen=True)
class Inputs:
    catalog: Catalog
    rows: NDArray[np.intp]
    """Where each row of `catalog` is in the source."""
    source_rows: int
    training: Catalog | None
    calibration: Catalog | None
    simulated: Catalog | None
    selection_name: str
    selection: SelectionGrid | Literal["random"] | None
    """None takes every galaxy that has a redshift."""
    density_arcmin2: float | None = None
    """Of the whole catalogue, where the source itself tells it."""


def has_redshift(catalog: Catalog) -> NDArray[np.bool_]:
    if catalog.z_true is None:
        return np.zeros(len(catalog), dtype=bool)
    return catalog.usable & (catalog.z_true >= 0)


def weights_of(catalog: Catalog) -> NDArray[np.float64]:
    return np.ones(len(catalog)) if catalog.weight is None else catalog.weight.astype(np.float64)


def has_truth(catalog: Catalog) -> bool:
    return bool(has_redshift(catalog).sum() >= COMPLETE_SHARE * catalog.usable.sum())


def _source(settings: Settings, tables: Mapping[str, Any], name: str) -> Any:
    value = getattr(settings, name)
    if name not in tables and value in (IN_MEMORY, (IN_MEMORY,)):
        raise InputError(f"These settings came from a run whose {name} was in memory. Give it.")
    return tables.get(name, list(value) if isinstance(value, tuple) else value)


def _path(text: str) -> Path | None:
    return Path(text) if text else None


def _borrowed_maps(columns: ColumnMap) -> list[ColumnMap]:
    """The maps to try on another file: the catalogue's, its photometry alone, then detection."""
    own_names = ("id", "weight", "extendedness", "size", "group")
    detected = dict.fromkeys(["z_true", *(role for role in own_names if getattr(columns, role))])
    maps = [columns, columns.model_copy(update=detected), ColumnMap()]
    return [one for place, one in enumerate(maps) if one not in maps[:place]]


def _spectra(source: Any, maps: list[ColumnMap], photoz: Path | None = None) -> Catalog:
    """The rows with a redshift, by the first map that finds any."""

    def read(columns: ColumnMap) -> Catalog:
        catalog = read_catalog(source, columns=columns, photoz=photoz)
        if not has_redshift(catalog).any():
            raise InputError(
                f"{catalog.provenance.name} has no known redshift. "
                "Name its redshift column with z_true in the column map."
            )
        return catalog.take(has_redshift(catalog))

    return first_that_reads(maps, read)


def _noted(catalog: Catalog, note: str) -> Catalog:
    provenance = catalog.provenance
    return replace(catalog, provenance=replace(provenance, notes=(*provenance.notes, note)))


def _read_with_redshifts(
    settings: Settings, tables: Mapping[str, Any], name: str, bands: tuple[str, ...]
) -> Catalog | None:
    """The rows with a redshift of an optional catalogue, in the main catalogue's bands."""
    if not getattr(settings, name):
        return None
    source, photoz = _source(settings, tables, name), getattr(settings, f"{name}_photoz", "")
    own_map = getattr(settings, f"{name}_columns", ColumnMap())
    maps = _borrowed_maps(settings.columns) if own_map == ColumnMap() else [own_map]
    try:
        maps = [columns.model_copy(update={"bands": bands}) for columns in maps]
        return _spectra(source, maps, _path(photoz))
    except InputError as error:
        hint = f" It needs the bands {', '.join(bands)}; `bands` under [columns] restricts those."
        raise InputError(
            f"The {name} catalogue cannot be used. {error}{hint * ('band' in str(error))}"
        ) from None


def _selection(
    name: str, settings: Settings, tables: Mapping[str, Any], catalog: Catalog
) -> SelectionGrid | Literal["random"] | None:
    if name in NAMED_SELECTIONS:
        return None if name == "all" else "random" if name == "random" else hsc_grid(name)
    if not Path(name).exists():
        raise InputError(
            f"The selection {Path(name).name!r} is neither a known name nor a file. "
            f"{suggest(Path(name).name, NAMED_SELECTIONS)}"
        )
    if is_grid_file(Path(name)):
        return load_grid(Path(name))
    maps = _borrowed_maps(settings.columns)
    if settings.selection_photometry:
        parent = _source(settings, tables, "selection_photometry")
        catalog = first_that_reads(maps, lambda columns: read_catalog(parent, columns=columns))
    return grid_from_samples(_spectra(name, maps), catalog)


def _in_common(catalog: Catalog, others: list[Catalog]) -> list[Catalog]:
    """Keep sizes only if all have them, and of users' photo-z the outputs that all have."""
    everything = [catalog, *others]
    sizes = all(one.size is not None for one in everything)
    given = [one.own_photoz.shape[1] for one in everything if one.own_photoz is not None]

    def agreed(one: Catalog) -> Catalog:
        own = None if catalog.own_photoz is None else one.own_photoz
        own = None if own is None else own[:, : min(given)]
        return replace(one, size=one.size if sizes else None, own_photoz=own)

    return [agreed(one) for one in everything]


def read_inputs(settings: Settings, tables: Mapping[str, Any]) -> Inputs:
    """Read all that `settings` names. `tables` holds the catalogues that are in memory."""
    rng = stream(settings.seed, "thinning")
    source = _source(settings, tables, "catalog") if settings.catalog else bundled_path()
    folder = Path(settings.catalog[0]) if len(settings.catalog) == 1 else None
    training, density, default_selection = None, None, "all"
    most = settings.max_rows
    if folder and "catalog" not in tables and is_challenge_folder(folder):
        training_file, source = (folder / name for name in CHALLENGE_FILES)
        training = read_catalog(training_file, columns=settings.columns)
        most = min(most, PAPER_APPLICATION_ROWS)
    catalog, rows, source_rows = read_thinned(
        source, most, rng=rng, columns=settings.columns, photoz=_path(settings.photoz)
    )
    if not weights_of(catalog)[catalog.usable].any():
        raise InputError(
            f"Every weight in column {catalog.provenance.columns['weight']!r} is 0. "
            'Correct them, or set weight = "" under [columns].'
        )
    if training is not None:
        density, default_selection = challenge_density(len(training), source_rows), "hsc"

    others = {
        name: _read_with_redshifts(settings, tables, name, catalog.bands)
        for name in ("training", "calibration", "augment")
    }
    calibration = others["calibration"]
    if calibration is not None and calibration.weight is None and catalog.weight is not None:
        note = "It has no weights, so the n(z) assumes that the catalogue's do not depend on z."
        others["calibration"] = _noted(calibration, note)
    if (spectra := others["training"]) is not None:
        default_selection = "all"
        if spectra.weight is not None:
            others["training"] = _noted(spectra, "Its weights are not used: every spectrum counts.")
    elif training is not None:
        others["training"] = training
    elif has_truth(catalog):
        default_selection = "hsc"
    name = default_selection if settings.selection == "auto" else settings.selection

    simulated = others.pop("augment")
    present = {key: other for key, other in others.items() if other is not None}
    catalog, *agreed = _in_common(catalog, list(present.values()))
    present = dict(zip(present, agreed, strict=True))
    return Inputs(
        catalog=catalog,
        rows=rows,
        source_rows=source_rows,
        training=present.get("training"),
        calibration=present.get("calibration"),
        simulated=simulated,
        selection_name=name,
        selection=_selection(name, settings, tables, catalog),
        density_arcmin2=density,
    )
