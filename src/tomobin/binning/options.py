"""The names of the methods, and the settings that shape them."""

import math
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

PAPER_METHODS = (
    "equal_z",
    "equal_chi",
    "equal_number",
    "alpha_beta",
    "outlier_nnc",
    "misclassification_nnc",
    "combined_nnc",
    "outlier_nnc_equal_chi",
    "misclassification_nnc_equal_chi",
    "combined_nnc_equal_chi",
)
METHODS = (*PAPER_METHODS, "funbins", "srd", "maglim", "optimal")
YARDSTICKS = ("representative", "true_z")
BASELINE = "equal_chi"
"""The method that gains are measured against. Every study runs it."""


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class ForestOptions(Options):
    trees: int = Field(100, ge=1, le=1000, description="Trees in the forest.")
    min_leaf: int = Field(30, ge=1, le=10_000, description="The fewest galaxies in a leaf.")
    triplets: bool = Field(False, description="Add the differences of neighbouring colours.")
    conf_width: float = Field(
        0.0,
        ge=0,
        le=1,
        description="z_conf is the mass within this times (1+z) of z_phot; 0 means the PDF's "
        "own width, as in the paper.",
    )


class ClassifierOptions(Options):
    accuracy: float = Field(
        0.07, gt=0, le=1, description="The largest |dz|/(1+z) of an accurate photo-z."
    )
    per_bin: bool = Field(
        True, description="One Misclassification classifier per bin, or one for all bins."
    )
    members: int = Field(5, ge=1, le=50, description="Networks averaged in each classifier.")


class Limits(Options):
    z_min: float = Field(0.0, ge=0, lt=4, description="The lowest photo-z of any bin.")
    z_max: float = Field(math.inf, gt=0, description="The highest photo-z of any bin.")
    min_width: float = Field(0.0, ge=0, le=4, description="The least photo-z width of a bin.")
    min_density_arcmin2: float = Field(
        0.0, ge=0, le=1000, description="The fewest galaxies per arcmin2 in a bin."
    )
    collector: bool = Field(
        True,
        description="Whether `optimal` may spend its last bin on the galaxies that the others "
        "reject. It does so only where the lenses are also the sources, with no redshift limits, "
        "and when the n(z) does not rest on reweighted spectra.",
    )

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not self.z_min < self.z_max:
            raise ValueError(f"z_max ({self.z_max}) must be above z_min ({self.z_min})")
        return self

    @property
    def open_top(self) -> bool:
        """Whether photo-z above the top edge join the last bin."""
        return math.isinf(self.z_max)


class MethodOptions(Options):
    bins: int = Field(12, ge=1, le=40, description="The number of bins.")
    seed: int = Field(0, ge=0, lt=2**63, description="Fixes every random draw.")
    edges_nz: Literal["true", "photoz", "smoothed"] = Field(
        "true", description="The n(z) in the (alpha, beta) family of edges."
    )
    forest: ForestOptions = ForestOptions()
    classifiers: ClassifierOptions = ClassifierOptions()
    limits: Limits = Limits()
