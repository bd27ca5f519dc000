"""The Layout record: every role's column in one table, after detection."""

from dataclasses import dataclass

from tomobin.catalogs.bands import BANDS
from tomobin.catalogs.columns import ColumnMap
from tomobin.catalogs.photometry import Photometry, choose_photometry, holds_redshifts
from tomobin.catalogs.roles import find_role
from tomobin.catalogs.table import Table
from tomobin.errors import InputError

PHOTOZ_ROLES = ("z_phot", "z_sigma", "z_conf")
_ROLES = (*PHOTOZ_ROLES, "z_true", "id", "size", "weight", "extendedness", "ebv")


@dataclass(frozen=True)
class Layout:
    photometry: Photometry
    roles: dict[str, str]
    """Role to column, for the roles that are not photometry."""
    notes: tuple[str, ...]

    @property
    def bands(self) -> tuple[str, ...]:
        return tuple(measurement.band for measurement in self.photometry.measurements)

    @property
    def columns(self) -> dict[str, str]:
        """Role (`g`, `g_err`, `mag_i`, `z_true`, ...) to column, for all that is read."""
        measurements = self.photometry.measurements
        return {
            **{each.band: each.column for each in measurements},
            **{f"{each.band}_err": each.error for each in measurements if each.error},
            "mag_i": self.photometry.total.column,
            **self.roles,
        }


def detect_layout(table: Table, columns: ColumnMap) -> Layout:
    """Complete a column map from the table's names."""
    photometry = choose_photometry(table, columns)
    measurements = (*photometry.measurements, photometry.total)
    taken = {each.column for each in measurements}
    taken |= {table.find(name, role=role) for role in _ROLES if (name := getattr(columns, role))}
    if columns.z_true is None:
        taken |= {
            column
            for column in set(table.columns) - taken
            if column.lower() in ("z", "z_true") and not holds_redshifts(table, column)
        }
    roles = {
        role: column
        for role in _ROLES
        if (column := find_role(table, role, mapped=getattr(columns, role), taken=taken))
    }
    if clash := [each for each in measurements if each.column == roles.get("z_true")]:
        raise InputError(
            f"Column {clash[0].column!r} of {table.name} cannot be both z_true and the "
            f"{clash[0].band} band. Correct columns.z_true, or leave the band out of columns.bands."
        )

    notes = list(photometry.notes)
    if zero_points := {each.zero_point for each in measurements if each.zero_point is not None}:
        shown = ", ".join(f"{value:g}" for value in sorted(zero_points))
        notes.append(f"Fluxes became AB magnitudes with zero point {shown}.")
    if "extendedness" not in roles:
        notes.append("No extendedness column was taken, so any stars count as galaxies.")
    reddened = [each.band for each in measurements if not each.dereddened]
    unknown = [band for band in reddened if band not in BANDS]
    if not reddened:
        roles.pop("ebv", None)
        notes.append("The photometry is already dereddened, by its column names.")
    elif "ebv" not in roles:
        notes.append("No E(B-V) column was taken, so the photometry is used as it is.")
    elif unknown:
        raise InputError(
            f"{table.name} has E(B-V) in {roles['ebv']!r}, but the extinction in band "
            f'{unknown[0]} is not known. Deredden the photometry yourself and set columns.ebv = "".'
        )
    else:
        notes.append(
            f'Dereddened with {roles["ebv"]}. If that was already done, set columns.ebv = "".'
        )
    return Layout(photometry, roles, tuple(notes))
