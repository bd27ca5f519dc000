"""The column map: what a user says about a catalogue's columns."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from tomobin.catalogs.bands import MAX_BANDS, MIN_BANDS, blue_to_red, split_bands
from tomobin.errors import InputError

Result = TypeVar("Result")
PerBand = str | dict[str, str]
"""A template such as "mag_{band}", or a table from band to column."""


class ColumnMap(BaseModel):
    """Which column plays which role. What is left out is detected; "" switches a role off."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    bands: tuple[str, ...] | None = Field(
        default=None,
        description='The bands to use, such as "griz". List unknown names blue to red.',
    )
    mag: PerBand | None = Field(
        default=None,
        description='Magnitudes: a template such as "mag_{band}", or a band-to-column table.',
    )
    mag_err: PerBand | None = Field(
        default=None, description="Magnitude errors, given as `mag` is."
    )
    flux: PerBand | None = Field(default=None, description="Fluxes, in place of `mag`.")
    flux_err: PerBand | None = Field(default=None, description="Flux errors, given as `flux` is.")
    zero_point: float | None = Field(
        default=None,
        allow_inf_nan=False,
        description="The AB magnitude of unit flux: 31.4 for nJy, 23.9 for uJy.",
    )
    mag_i: str | None = Field(default=None, description="The total i magnitude, or its flux.")
    z_true: str | None = Field(default=None, description="The true or spectroscopic redshift.")
    size: str | None = Field(default=None, description="A size, in any unit.")
    weight: str | None = Field(default=None, description="A weight per galaxy, zero or more.")
    id: str | None = Field(default=None, description="An identifier, kept as it is.")
    z_phot: str | None = Field(default=None, description="Your own photo-z. Never detected.")
    z_sigma: str | None = Field(default=None, description="The error of `z_phot`.")
    z_conf: str | None = Field(
        default=None, description="The confidence of `z_phot`, such as BPZ's ODDS."
    )
    extendedness: str | None = Field(default=None, description="0 for a star and 1 for a galaxy.")
    ebv: str | None = Field(
        default=None, description="Galactic E(B-V), to deredden the magnitudes."
    )
    group: str | None = Field(
        default=None, description="The HDF5 group, or the FITS HDU's name or number."
    )

    @field_validator("bands", mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        return split_bands(value) if isinstance(value, str) else value

    @field_validator("bands")
    @classmethod
    def _canonical(cls, value: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if value is None:
            return None
        _check_bands(value)
        return blue_to_red(band.lower() for band in value)

    @field_validator("group", mode="before")
    @classmethod
    def _hdu_number(cls, value: Any) -> Any:
        return str(value) if type(value) is int else value

    @field_validator("mag", "mag_err", "flux", "flux_err")
    @classmethod
    def _per_band(cls, value: PerBand | None) -> PerBand | None:
        if isinstance(value, dict):
            _check_bands(tuple(value))
            if len(set(value.values())) < len(value):
                raise ValueError("two bands have the same column; give each its own")
        elif value and not re.fullmatch(r"[^{}]*\{band\}[^{}]*", value):
            raise ValueError(f'{value!r} must hold {{band}} once, as in "mag_{{band}}"')
        return value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.mag or self.mag_err) and (self.flux or self.flux_err):
            raise ValueError("give either mag and mag_err, or flux and flux_err, not both")
        if (self.z_sigma and not self.z_phot) or (self.z_conf and not self.z_sigma):
            raise ValueError("z_sigma needs z_phot, and z_conf needs both; map them too")
        if self.z_phot and self.z_phot == self.z_true:
            raise ValueError(f"{self.z_phot!r} cannot be both z_phot and z_true")
        return self


def _check_bands(bands: tuple[str, ...]) -> None:
    if not MIN_BANDS <= len(bands) <= MAX_BANDS:
        raise ValueError(f"give {MIN_BANDS} to {MAX_BANDS} bands, not {len(bands)}")
    if len({band.lower() for band in bands if band}) < len(bands):
        raise ValueError(f"each band needs its own name, whatever the case: {', '.join(bands)}")


def first_that_reads(maps: Sequence[ColumnMap], read: Callable[[ColumnMap], Result]) -> Result:
    """What `read` gives with the first map that suits, or else the first map's error."""
    errors = []
    for columns in maps:
        try:
            return read(columns)
        except InputError as error:
            errors.append(error)
    raise errors[0]
