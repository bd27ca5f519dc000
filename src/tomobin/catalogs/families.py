"""Families of columns named <prefix>band<suffix>, and what their names say about them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tomobin.catalogs.bands import BANDS, MIN_BANDS, blue_to_red

_DEREDDENED = re.compile(r"_?(?:dered(?:dened)?|corrected|extcorr|corr)_?")
_ERROR = re.compile(
    r"err(?:ors?|s)?|sig(?:ma|\b|_)|unc(?:ertainty|\b|_)|ivar|^[ed]_|^[ed](?=\{)|_e$"
)
_NO_MEASUREMENT = re.compile(
    r"flag|lim|depth|extinc|transmi|mask|snr|s2n|abs|rest|frac|rad|chi|std|npt|nobs|epoch|zero"
    r"|m5|sky|extended|weight|magnif|image|correction|apcorr|(?:min|max)$"
)

# Template, without any word for "dereddened", to the convention's name and its tier.
# A lower tier wins. Rubin's fluxes beat its magnitudes, which lose the negative ones.
_CONVENTIONS = {
    "{band}_gaap1p0flux": ("Rubin GAaP fluxes", 0),
    "{band}_gaap1p0mag": ("Rubin GAaP magnitudes", 1),
    "mag_gaap_{band}": ("KiDS", 1),
    "{band}_cmodelflux": ("Rubin cModel fluxes", 2),
    "{band}_cmodelmag": ("Rubin cModel magnitudes", 3),
    "{band}_mag": ("Tomographic Challenge", 3),
    "mag_{band}_lsst": ("RAIL", 3),
    "mag_{band}": ("TXPipe or DES", 3),
    "lsst_obs_{band}": ("Roman-Rubin", 3),
    "sof_cm_mag_{band}": ("DES", 3),
    "{band}_cmodel_mag": ("HSC", 3),
    "modelmag_{band}": ("SDSS", 3),
    "{band}": ("bare band names", 4),
}
_OTHER_MAG, _OTHER_FLUX, _UNLABELLED = 5, 6, 7


@dataclass(frozen=True)
class Family:
    template: str
    """As the source spells it, such as "MAG_AUTO_{band}"."""
    columns: dict[str, list[str]]
    """Band, blue to red, to its columns: several if they differ only in letter case."""

    @cached_property
    def _plain(self) -> str:
        bare = _DEREDDENED.sub("_", self.template.lower())
        return bare.strip("_") if is_dereddened(self.template) else bare

    @cached_property
    def is_flux(self) -> bool:
        return "flux" in self._plain

    @cached_property
    def is_error(self) -> bool:
        return bool(_ERROR.search(self._plain))

    @cached_property
    def is_measurement(self) -> bool:
        return not self.is_error and not _NO_MEASUREMENT.search(self.template.lower())

    @cached_property
    def is_labelled(self) -> bool:
        """Whether the name alone says that these are magnitudes or fluxes."""
        return self._tier != _UNLABELLED

    @cached_property
    def is_standard(self) -> bool:
        """Whether a known survey names its photometry so."""
        return self.template.lower() in _CONVENTIONS and self.template != "{band}"

    @cached_property
    def convention(self) -> str:
        if self.template.lower() == "dered_{band}":
            return "SDSS"
        return _CONVENTIONS.get(self._plain, (f"columns {self.template}",))[0]

    @cached_property
    def subject(self) -> str:
        """What is measured: the same for a family and for its errors."""
        return re.sub(r"\{band\}|mag|[^a-z0-9]", "", _ERROR.sub("", self._plain))

    @cached_property
    def rank(self) -> tuple[bool, bool, int]:
        """Lower is better for galaxy colours: observed, not point-source, dereddened, known."""
        unfit = bool(re.search(r"psf|true|fib(?:er|re)", self._plain)) or not self.is_labelled
        return unfit, not is_dereddened(self.template), self._tier

    @cached_property
    def _tier(self) -> int:
        if self._plain in _CONVENTIONS:
            return _CONVENTIONS[self._plain][1]
        if self.is_flux:
            return _OTHER_FLUX
        return _OTHER_MAG if re.search(r"mag|_ab$", self._plain) else _UNLABELLED


def is_dereddened(name: str) -> bool:
    return bool(_DEREDDENED.search(name.lower())) and "uncorr" not in name.lower()


def find_families(columns: Sequence[str]) -> list[Family]:
    """Every set of three or more columns whose names differ only in a known band."""
    members: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    spelling: dict[str, str] = {}
    for column in columns:
        for band in BANDS:
            for match in re.finditer(band, column, flags=re.IGNORECASE):
                template = f"{column[: match.start()]}{{band}}{column[match.end() :]}"
                spelling.setdefault(template.lower(), template)
                members[template.lower()][band].append(column)
    families = []
    for key, found in members.items():
        if key == "{band}" and "v" not in found:
            found.pop("b", None)  # Galactic latitude
        if len(found) >= MIN_BANDS:
            families.append(Family(spelling[key], {b: found[b] for b in blue_to_red(found)}))
    return families
