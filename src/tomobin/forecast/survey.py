"""The settings of a forecast, and the presets."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

from tomobin.errors import InputError, suggest
from tomobin.validation import validated

Halofit = Literal["challenge", "ccl"]
HALOFITS: tuple[Halofit, ...] = get_args(Halofit)
METRICS = tuple(
    f"{score}_{probe}" for score in ("SNR", "FOM", "FOM_DETF") for probe in ("ww", "gg", "3x2")
)
SKY_DEG2 = 4 * math.pi * math.degrees(1) ** 2
MAX_SOURCE_BINS = 20

Finite = Annotated[float, Field(allow_inf_nan=False)]
NonNegative = Annotated[Finite, Field(ge=0)]
Positive = Annotated[Finite, Field(gt=0)]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="constants")


class Cosmology(_Table):
    """The fiducial flat w0-wa cosmology, with no radiation and no massive neutrinos."""

    Omega_m: float = Field(
        default=0.315, ge=0.1, le=0.7, description="Matter density, baryons included."
    )
    Omega_b: float = Field(default=0.045, ge=0.01, le=0.09, description="Baryon density.")
    h: float = Field(default=0.67, ge=0.4, le=1.0, description="H0 over 100 km/s/Mpc.")
    n_s: float = Field(default=0.96, ge=0.8, le=1.2, description="Primordial spectral index.")
    sigma8: float = Field(
        default=0.8404844953840714, ge=0.5, le=1.3, description="Linear amplitude."
    )
    w0: float = Field(default=-1.0, ge=-2.0, le=-0.4, description="Equation of state today.")
    wa: float = Field(default=0.0, ge=-2.0, le=1.0, description="w(a) = w0 + wa (1 - a).")

    @model_validator(mode="after")
    def _matter_dominates_early(self) -> Self:
        if self.w0 + self.wa > -0.3:
            raise ValueError(f"w0 + wa is {self.w0 + self.wa:g}. Keep it at or below -0.3.")
        return self


class Priors(_Table):
    """Widths of Gaussian priors on the cosmology: inf is no prior, 0 fixes the parameter."""

    Omega_m: float = Field(default=math.inf, ge=1e-8, description="Prior on Omega_m; cannot be 0.")
    Omega_b: float = Field(default=math.inf, ge=0, description="Prior on Omega_b.")
    h: float = Field(default=math.inf, ge=0, description="Prior on h.")
    n_s: float = Field(default=math.inf, ge=0, description="Prior on n_s.")
    sigma8: float = Field(default=math.inf, ge=1e-8, description="Prior on sigma8; cannot be 0.")
    w0: float = Field(default=math.inf, ge=1e-8, description="Prior on w0; cannot be 0.")
    wa: float = Field(default=math.inf, ge=1e-8, description="Prior on wa; cannot be 0.")


class Nuisances(_Table):
    """Widths of Gaussian priors on the nuisances: 0 leaves one out, inf leaves it free."""

    lens_bias: float = Field(
        default=0.0, ge=0, description="Offset of each lens bin's linear bias."
    )
    lens_shift: float = Field(default=0.0, ge=0, description="Shift in redshift of each lens bin.")
    lens_width: float = Field(
        default=0.0, ge=0, description="Fractional stretch of each lens bin's core."
    )
    lens_outliers: float = Field(
        default=0.0,
        ge=0,
        description="Fractional error on each lens bin's low and high outlier share.",
    )
    lens_outlier_shift: float = Field(
        default=0.0,
        ge=0,
        description="Shift in ln(1 + z) of each lens bin's low and high outliers.",
    )
    source_shift: float = Field(
        default=0.0, ge=0, description="Shift in redshift of each source bin."
    )
    shear_calibration: float = Field(
        default=0.0, ge=0, description="Shear bias m of each source bin."
    )
    alignment_amplitude: float = Field(default=0.0, ge=0, description="NLA amplitude at z = 0.62.")
    alignment_slope: float = Field(
        default=0.0, ge=0, description="Slope of that amplitude in ln(1 + z)."
    )
    alignment_high_z_slope: float = Field(
        default=0.0, ge=0, description="Extra slope above z = 0.75."
    )


class Bias(_Table):
    """The fiducial linear bias of the lenses."""

    model: Literal["inverse-growth", "fixed"] = Field(
        default="inverse-growth",
        description="'inverse-growth': amplitude / D(z), with D(0) = 1, moving with the cosmology. "
        "'fixed': amplitude / G(z) of the fiducial cosmology, with G = a at early times.",
    )
    amplitude: float = Field(default=1.0, ge=0.1, le=10, description="The numerator of the bias.")
    per_bin: tuple[Positive, ...] = Field(
        default=(), description="One constant bias per lens bin, in place of the model."
    )


class Sources(_Table):
    """The galaxies whose shapes are measured."""

    kind: Literal["lenses", "srd", "table"] = Field(
        default="lenses",
        description="'lenses': the lens bins themselves. 'srd': equal-number bins of "
        "z^2 exp(-(z/z0)^alpha). 'table': `z` and `nz`, or `file`.",
    )
    sigma_e: float = Field(default=0.26, ge=0.01, le=1, description="Shape noise per component.")
    alignment: float = Field(default=0.0, ge=-10, le=10, description="Fiducial NLA amplitude.")
    density_arcmin2: float = Field(
        default=10.0, ge=1e-6, le=1000, description="Sources in all bins ('srd' and 'table')."
    )
    n_bins: int = Field(default=5, ge=1, le=MAX_SOURCE_BINS, description="Number of bins ('srd').")
    z0: float = Field(default=0.13, ge=0.01, le=2, description="Scale of the distribution ('srd').")
    alpha: float = Field(
        default=0.78, ge=0.3, le=3, description="Exponent of the distribution ('srd')."
    )
    scatter: float = Field(
        default=0.05, ge=0.001, le=0.5, description="Photo-z error / (1 + z) ('srd')."
    )
    z: tuple[NonNegative, ...] = Field(default=(), description="Increasing redshifts ('table').")
    nz: tuple[tuple[NonNegative, ...], ...] = Field(
        default=(),
        description="dn/dz at `z`, a row per bin. The rows' integrals share out the density.",
    )
    file: str = Field(
        default="",
        description="A text file with columns z, bin 0, bin 1, ...; read into `z` and `nz`.",
    )

    @model_validator(mode="before")
    @classmethod
    def _read_file(cls, data: Any) -> Any:
        if not (isinstance(data, Mapping) and data.get("file")):
            return data
        import numpy as np

        try:
            z, *nz = np.loadtxt(str(data["file"]), ndmin=2, encoding="utf-8-sig").T.tolist()
        except (OSError, ValueError) as error:
            raise ValueError(
                f"cannot read {data['file']} as columns of numbers split by spaces ({error})."
            ) from None
        return {**data, "kind": "table", "z": z, "nz": nz, "file": ""}

    @model_validator(mode="after")
    def _table_is_whole(self) -> Self:
        if self.kind != "table":
            if self.z or self.nz:
                raise ValueError(f"`z` and `nz` need kind = 'table', not {self.kind!r}.")
            return self
        if not 1 <= len(self.nz) <= MAX_SOURCE_BINS:
            raise ValueError(f"n(z) has {len(self.nz)} bins. Give 1 to {MAX_SOURCE_BINS}.")
        if len(self.z) < 2 or any(a >= b for a, b in zip(self.z, self.z[1:], strict=False)):
            raise ValueError("`z` must hold two or more redshifts, in increasing order.")
        for index, row in enumerate(self.nz):
            if len(row) != len(self.z):
                raise ValueError(f"bin {index} has {len(row)} values for {len(self.z)} redshifts.")
            if not any(row):
                raise ValueError(f"bin {index} is empty. Leave it out.")
        return self


class Spectra(_Table):
    """Which spectra the analysis uses, and over which scales."""

    clustering: Literal["all", "auto", "none"] = Field(
        default="all", description="Lens-lens spectra: every pair, each bin with itself, or none."
    )
    lensing: Literal["all", "behind", "none"] = Field(
        default="all",
        description="Lens-source spectra: every pair, sources well behind the lens, or none.",
    )
    shear: Literal["all", "none"] = Field(default="all", description="Source-source spectra.")
    ell_min: float = Field(default=100.0, ge=2, le=1e5, description="Lower edge of the first band.")
    ell_max: float = Field(default=2000.0, ge=2, le=1e5, description="Upper edge of the last band.")
    ell_bands: int = Field(
        default=100, ge=1, le=200, description="Logarithmic bands; tapered cuts add more."
    )
    shear_ell_max: float = Field(
        default=math.inf, ge=2, description="Largest multipole of shear spectra."
    )
    k_max_h_mpc: float = Field(
        default=math.inf,
        ge=1e-3,
        description="Spectra with a lens stop at ell = k_max chi; k in h/Mpc.",
    )
    cut_at: Literal["near-side", "mean"] = Field(
        default="near-side",
        description="'near-side': chi is the near side of the lens bin, and cuts are tapered. "
        "'mean': chi is its mean, and cuts are sharp, as in the SRD; do not search with it.",
    )

    @model_validator(mode="after")
    def _something_is_left(self) -> Self:
        if self.ell_min >= self.ell_max:
            raise ValueError(
                f"ell_min ({self.ell_min:g}) must be below ell_max ({self.ell_max:g})."
            )
        if self.clustering == self.lensing == self.shear == "none":
            raise ValueError("clustering, lensing and shear are all 'none'. Keep at least one.")
        return self


class Survey(_Table):
    """Everything that a forecast needs besides the n(z) of the lens bins."""

    name: str = Field(default="challenge", min_length=1, description="The name shown in outputs.")
    area_deg2: float = Field(
        default=SKY_DEG2 / 4, ge=1e-3, le=41253, description="Area of the survey."
    )
    density_arcmin2: float = Field(
        default=20.0,
        ge=1e-6,
        le=1e4,
        description="Lenses within the magnitude limit, assigned or not.",
    )
    mag_limit: float = Field(default=math.inf, ge=10, description="Faintest i magnitude of a lens.")
    halofit: Halofit = Field(
        default="challenge",
        description="Whose halofit to follow: the Challenge's, with w(a), or CCL's, with w0.",
    )
    normalisation: Literal["challenge", "srd"] = Field(
        default="challenge",
        description="FoM = 1 / (6.17 pi sqrt(det)), or the SRD's 1 / sqrt(det).",
    )
    nz_smoothing: float = Field(
        default=4 / 512,
        ge=0,
        le=0.1,
        description="Width in z of the Gaussian that smooths the lens n(z).",
    )
    cosmology: Cosmology = Field(default=Cosmology(), description="The fiducial cosmology.")
    priors: Priors = Field(default=Priors(), description="Priors on the cosmology.")
    nuisances: Nuisances = Field(default=Nuisances(), description="Priors on the nuisances.")
    bias: Bias = Field(default=Bias(), description="The bias of the lenses.")
    sources: Sources = Field(default=Sources(), description="The source sample.")
    spectra: Spectra = Field(default=Spectra(), description="Spectra and scale cuts.")

    @property
    def convention(self) -> str:
        """How the figures of merit are normalised."""
        if self.normalisation == "challenge":
            return "1 / (6.17 pi sqrt(det)), as in the Tomographic Challenge"
        return "1 / sqrt(det), as in the DESC SRD"

    def with_nz_priors(self, factor: float) -> "Survey":
        """This survey, with the priors on the lenses' shifts, widths and outliers scaled."""
        if not 0 <= factor < math.inf:
            raise InputError(f"The factor on the n(z) priors is {factor}. Give 0 or more.")
        scaled = {
            name: factor and factor * getattr(self.nuisances, name)
            for name in ("lens_shift", "lens_width", "lens_outliers", "lens_outlier_shift")
        }
        return self.model_copy(update={"nuisances": self.nuisances.model_copy(update=scaled)})


def _merged(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in overrides.items():
        both_tables = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if both_tables else value
    return merged


_LSST_Y1: dict[str, Any] = {
    "area_deg2": 12300,
    "density_arcmin2": 18,
    "mag_limit": 24.1,
    "halofit": "ccl",
    "normalisation": "srd",
    "cosmology": dict(Omega_m=0.3156, Omega_b=0.0492, h=0.6727, n_s=0.9645, sigma8=0.831),
    "priors": dict(
        Omega_m=0.096, Omega_b=0.0032, h=0.08, n_s=0.064, sigma8=0.128, w0=0.32, wa=0.832
    ),
    "nuisances": {
        "lens_bias": 0.64,
        "lens_shift": 0.005,
        "lens_width": 0.1,
        "lens_outliers": 1.0,
        "lens_outlier_shift": 0.1,
        "source_shift": 0.002,
        "shear_calibration": 0.013,
        "alignment_amplitude": 1.6,
        "alignment_slope": 1.5,
        "alignment_high_z_slope": 0.5,
    },
    "bias": {"model": "fixed", "amplitude": 1.05},
    "sources": {"kind": "srd", "density_arcmin2": 10, "z0": 0.13, "alpha": 0.78},
    "spectra": {
        "clustering": "auto",
        "lensing": "behind",
        "ell_min": 20,
        "ell_max": 15000,
        "ell_bands": 20,
        "shear_ell_max": 3000,
        "k_max_h_mpc": 0.3,
    },
}
_Y10_CHANGES: dict[str, Any] = {
    "area_deg2": 14300,
    "density_arcmin2": 48,
    "mag_limit": 25.3,
    "bias": {"amplitude": 0.95},
    "sources": {"density_arcmin2": 27, "z0": 0.11, "alpha": 0.68},
}
_PRESETS = {"challenge": {}, "lsst-y1": _LSST_Y1, "lsst-y10": _merged(_LSST_Y1, _Y10_CHANGES)}
PRESETS = tuple(_PRESETS)


def preset(name: str, overrides: Mapping[str, Any] | None = None) -> Survey:
    """The named preset, with `overrides` merged into it table by table."""
    if name not in _PRESETS:
        raise InputError(f"Unknown preset {name!r}. {suggest(str(name), PRESETS)}")
    return validated(
        Survey, _merged({"name": name, **_PRESETS[name]}, overrides or {}), where="survey"
    )
