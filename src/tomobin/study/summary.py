"""The parts of the results that describe a study's inputs."""

import math
import platform
from importlib.metadata import version

from tomobin.catalogs.read import describe
from tomobin.study.diagnostics import sample_colour
from tomobin.study.inputs import Inputs
from tomobin.study.results import MethodResult, SampleSummary, SurveySummary
from tomobin.study.splits import Splits
from tomobin.study.stage import Stage

LIBRARIES = ("tomobin", "numpy", "scipy", "numba", "pyccl", "pyarrow", "h5py")


def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in LIBRARIES}}


def surveys(stage: Stage) -> dict[str, SurveySummary]:
    used = {name: judge.forecast.survey for name, judge in stage.test.judges.items()}
    return {
        name: SurveySummary(
            convention=survey.convention,
            area_deg2=survey.area_deg2,
            density_arcmin2=survey.density_arcmin2,
            density_assumed=stage.density_assumed,
            mag_limit=survey.mag_limit if math.isfinite(survey.mag_limit) else None,
            halofit=survey.halofit,
        )
        for name, survey in used.items()
    }


def sample(inputs: Inputs, splits: Splits, stage: Stage) -> SampleSummary:
    catalog, reference = inputs.catalog, splits.reference.provenance.name
    sources = {
        "Catalogue": catalog,
        "Training": inputs.training,
        "Calibration": inputs.calibration,
        "Simulation": inputs.simulated,
    }
    reading = [
        f"{role}: {line}"
        for role, source in sources.items()
        if source is not None
        for line in describe(source.provenance)
    ]
    descriptions = {
        "truth": f"the true redshifts of {reference}",
        "calibration": f"the calibration sample {reference}",
        "spectra": f"held-out spectra from {reference}, reweighted to the photometric sample",
    }
    return SampleSummary(
        name=catalog.provenance.name,
        bands=list(catalog.bands),
        colour="-".join(sample_colour(catalog.bands)),
        selection=inputs.selection_name.rpartition("/")[2],
        source_rows=inputs.source_rows,
        rows=len(catalog),
        train=len(splits.training),
        tune=len(splits.tune),
        test=len(splits.test),
        set_aside=int((~catalog.usable).sum()),
        uncovered=int((~stage.gate.covers(stage.galaxies)).sum()),
        nz_source=splits.nz_source,
        nz_description=descriptions[splits.nz_source],
        reading=reading,
    )


def recovered_share(methods: dict[str, MethodResult]) -> dict[str, float]:
    """The share of the loss to a non-representative sample that each method wins back.

    Empty unless that loss is well above its error.
    """
    if not {"alpha_beta", "representative"} <= methods.keys():
        return {}
    start, goal = methods["alpha_beta"], methods["representative"]
    loss = goal.fom - start.fom
    if loss < 3 * math.hypot(start.fom_error, goal.fom_error):
        return {}
    return {name: (m.fom - start.fom) / loss for name, m in methods.items() if not m.yardstick}
