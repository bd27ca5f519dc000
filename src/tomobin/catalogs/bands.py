"""The photometric bands that are known by name."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

MIN_BANDS = 3
MAX_BANDS = 64


class Band(NamedTuple):
    wavelength_nm: float
    extinction: float
    """A / E(B-V)."""


# ugrizy: the LSST coefficients that RAIL uses. Others: a Milky Way curve with R_V = 3.1.
BANDS = {
    "u": Band(367, 4.81),
    "b": Band(440, 4.10),
    "g": Band(483, 3.64),
    "v": Band(550, 3.10),
    "r": Band(622, 2.70),
    "vis": Band(715, 2.27),
    "i": Band(755, 2.06),
    "z": Band(869, 1.58),
    "y": Band(971, 1.31),
    "j": Band(1250, 0.87),
    "h": Band(1650, 0.57),
    "ks": Band(2150, 0.37),
    "k": Band(2200, 0.35),
    "w1": Band(3400, 0.18),
    "w2": Band(4600, 0.11),
}


def split_bands(text: str) -> list[str]:
    """The bands of "griz", "grizYJHKs" or "g, r, nb816"."""
    if re.search(r"[,\s]", text.strip()):
        return re.findall(r"[^,\s]+", text)
    longest_first = "|".join(sorted(BANDS, key=len, reverse=True))
    return re.findall(f"{longest_first}|.", text.strip(), flags=re.IGNORECASE)


def blue_to_red(bands: Iterable[str]) -> tuple[str, ...]:
    """Sorted by wavelength if every band is known, and otherwise left in the given order."""
    given = tuple(bands)
    if all(band in BANDS for band in given):
        return tuple(sorted(given, key=lambda band: BANDS[band].wavelength_nm))
    return given


def nearest_to_i(bands: Sequence[str]) -> str:
    """The band that stands in for i: the nearest known one, or else the middle one."""
    known = [band for band in bands if band in BANDS]
    if not known:
        return bands[len(bands) // 2]
    return min(known, key=lambda band: abs(BANDS[band].wavelength_nm - BANDS["i"].wavelength_nm))
