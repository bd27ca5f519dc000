"""Finding the columns that hold one value per galaxy: redshift, identifier, size and so on."""

from collections.abc import Collection

from tomobin.catalogs.table import Table
from tomobin.errors import InputError

# Role to its lower-case names, in tiers. The first tier with a match decides, and two matches
# within one tier are ambiguous. No photo-z is named here.
_NAMES = {
    "z_true": (
        "z_true ztrue true_z truez redshift_true true_redshift",
        "redshift z_spec zspec specz spec_z zs specz_redshift redshift_spec spec_redshift",
        "z",
    ),
    "id": (
        "objectid",
        "object_id",
        "coadd_object_id",
        "objid",
        "id",
        "galaxy_id",
        "galtileid",
        "source_id",
    ),
    "size": ("mcal_t size",),
    "weight": ("weight", "lens_weight"),
    "extendedness": (
        "refextendedness",
        "extendedness",
        "i_extendedness i_extendedness_value",
        "r_extendedness r_extendedness_value",
        "extended_class_mash_sof ext_mash",
        "extended_class_coadd ext_coadd",
    ),
    "ebv": ("ebv", "e(b-v) e_bv ebv_mw", "ebv_sfd98 ebv_sfd"),
    "mag_i": ("mag_i", "i_mag", "mag_i_lsst", "i"),
}


def find_role(
    table: Table, role: str, *, mapped: str | None, taken: Collection[str] = (), option: str = ""
) -> str | None:
    """The column for `role`: the mapped one, none if that is "", or else one known by name.

    `option` is the setting that an ambiguous choice is referred to.
    """
    if mapped is not None:
        return table.find(mapped, role=role) if mapped else None
    for tier in _NAMES.get(role, ()):
        matches = [c for c in table.columns if c.lower() in tier.split() and c not in taken]
        if len(matches) > 1:
            raise InputError(
                f"{table.name} has several columns that could be {role}: {', '.join(matches)}. "
                f"Choose one with {option or f'columns.{role}'}."
            )
        if matches:
            return matches[0]
    return None
