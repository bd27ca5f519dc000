"""Reading a table of bin labels and true redshifts, to be scored."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tomobin.catalogs.record import UNDETECTED_MAG
from tomobin.catalogs.redshifts import COMPLETE_SHARE, clean_redshifts
from tomobin.catalogs.roles import find_role
from tomobin.catalogs.sources import open_tables
from tomobin.catalogs.table import Table
from tomobin.errors import InputError, suggest

_BATCH_ROWS = 1 << 20


@dataclass(frozen=True)
class Labelled:
    """One entry per row of the source."""

    labels: NDArray[np.int64]
    """From 0; -1 is unassigned."""
    z_true: NDArray[np.float64]
    """`UNKNOWN_Z` where it is not known."""
    mag_i: NDArray[np.float32] | None = None
    """Infinite where it was not measured, so that the row fails any magnitude limit."""
    weight: NDArray[np.float32] | None = None


def with_redshifts(table: Labelled) -> Labelled:
    """`table` without the few assigned rows that have no redshift. Many are refused."""
    assigned = table.labels >= 0
    lacking = assigned & (table.z_true < 0)
    if lacking.sum() > (1 - COMPLETE_SHARE) * assigned.sum():
        raise InputError(
            f"{lacking.sum():,} of {assigned.sum():,} assigned galaxies have no redshift, so the "
            "rest need not represent their bins. Score labels of a simulation or of a calibration "
            "sample. A run's own scores are in its results.json."
        )
    return Labelled(**{k: v[~lacking] for k, v in vars(table).items() if v is not None})


def read_labels(source: Any, *, bin_column: str = "bin", z_column: str | None = None) -> Labelled:
    """Labels and redshifts, with the i magnitude and the weight if there are any."""
    parts: dict[str, list[NDArray[Any]]] = {}
    for table in open_tables(source):
        roles = _roles(table, bin_column, z_column)
        if parts and roles.keys() != parts.keys():
            raise InputError(f"{table.name} has other columns than the files before it.")
        for batch in table.batches(list(dict.fromkeys(roles.values())), _BATCH_ROWS, None):
            for role, column in roles.items():
                parts.setdefault(role, []).append(table.numbers(batch, column, np.float64))
    values = {role: np.concatenate(pieces) for role, pieces in parts.items()}

    labels, z = values["labels"], values["z_true"]
    whole = (labels == np.rint(labels)) & (np.abs(labels) < 2**31)
    _require(whole, labels, roles["labels"], "whole numbers, with -1 for unassigned")
    z_true = clean_redshifts(z)
    if not (z_true > 0).any():
        raise InputError(
            f"Column {roles['z_true']!r} holds no redshifts (its first value is {z[0]:g}). "
            "Name the redshift column with --z-column."
        )
    mag_i, weight = values.get("mag_i"), values.get("weight")
    if mag_i is not None:
        mag_i = np.where(mag_i > 0, np.fmin(mag_i, UNDETECTED_MAG), np.inf)
    if weight is not None:
        _require(np.isfinite(weight) & (weight >= 0), weight, roles["weight"], "zero or more")
    return Labelled(
        np.maximum(labels, -1).astype(np.int64),
        z_true,
        None if mag_i is None else mag_i.astype(np.float32),
        None if weight is None else weight.astype(np.float32),
    )


def _roles(table: Table, bin_column: str, z_column: str | None) -> dict[str, str]:
    labels = table.find(bin_column, role="the bin labels (--bin-column)")
    z_true = find_role(table, "z_true", mapped=z_column, taken=[labels], option="--z-column")
    if z_true is None:
        raise InputError(
            f"{table.name} has no true-redshift column. Name it with --z-column. "
            + suggest("z_true", [name for name in table.columns if "phot" not in name.lower()])
        )
    roles = {"labels": labels, "z_true": z_true}
    # A lone `i` is an index, not a magnitude.
    taken = [labels] if "r" in map(str.lower, table.columns) else [labels, "i", "I"]
    for role in ("mag_i", "weight"):
        if column := find_role(table, role, mapped=None, taken=taken):
            roles[role] = column
    return roles


def _require(valid: NDArray[np.bool_], values: NDArray[Any], column: str, rule: str) -> None:
    if not valid.all():
        row = int(np.argmin(valid))
        raise InputError(
            f"Column {column!r} holds {values[row]:g} in data row {row + 1:,}. "
            f"Its values must be {rule}."
        )
