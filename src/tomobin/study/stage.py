"""Set the stage: the galaxies as models see them, and the judges of tune and test."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tomobin.binning.coverage import COVERAGE, fit_coverage, least_coverage, spectra_weights
from tomobin.binning.estimates import Estimates, Model, Subset
from tomobin.binning.judge import Judge
from tomobin.binning.problem import Problem, stream
from tomobin.binning.rule import UNASSIGNED, Rule
from tomobin.binning.selector import Gate
from tomobin.catalogs.record import Catalog
from tomobin.errors import InputError
from tomobin.forecast.engine import Forecast
from tomobin.forecast.survey import Survey, preset
from tomobin.study.inputs import Inputs, weights_of
from tomobin.study.settings import Settings
from tomobin.study.splits import LEAST_PER_BIN, Splits, check_fill, redshifts_of

LEAST_PER_BIN_SECOND = 5
"""Under the second preset, which only gives an opinion."""
COUNTING_WEIGHTS = (0.5, 2.0)
"""Weights whose mean lies outside this range are no counts of galaxies."""


@dataclass(frozen=True)
class Sample:
    """Galaxies with redshifts, and their judge under each preset."""

    galaxies: Subset
    weights: NDArray[np.float64]
    admitted: NDArray[np.bool_]
    judges: dict[str, Judge]

    @property
    def judge(self) -> Judge:
        """Under the study's own preset."""
        return next(iter(self.judges.values()))

    def labels(self, rule: Rule) -> NDArray[np.int16]:
        return np.where(self.admitted, rule.labels(self.galaxies), np.int16(UNASSIGNED))

    def random_rows(self, most: int, rng: np.random.Generator) -> NDArray[np.int64]:
        return rng.choice(len(self.galaxies), min(most, len(self.galaxies)), replace=False)


@dataclass(frozen=True)
class Stage:
    problem: Problem
    galaxies: Estimates
    """The usable rows of the catalogue."""
    gate: Gate
    tune: Sample
    test: Sample
    realistic: str
    """The name of the realistic preset."""
    density_assumed: bool


def _check_bright(rows: int, least: int, survey: Survey, where: str) -> None:
    """Refuse a magnitude limit that leaves too few galaxies for an n(z)."""
    if rows < least:
        raise InputError(
            f"Only {rows} galaxies {where} are brighter than i = {survey.mag_limit}, the limit "
            f"under {survey.name}, and the study needs at least {least}. Check the magnitudes and "
            "their zero point. For so faint a sample, use --preset lsst-y10 and raise mag_limit "
            "under [survey]."
        )


def _fitted_survey(survey: Survey, settings: Settings, inputs: Inputs, splits: Splits) -> Survey:
    """The survey with the catalogue's own density, where known, and the chosen area."""
    catalog = inputs.catalog
    weights = weights_of(catalog) * catalog.usable
    bright = weights * (catalog.mag_i < survey.mag_limit)
    _check_bright(int((bright[splits.application] > 0).sum()), 1, survey, "of the catalogue")
    density, area = survey.density_arcmin2, survey.area_deg2
    if settings.catalog_area_deg2:
        mean = weights[weights > 0].mean()
        if not COUNTING_WEIGHTS[0] <= mean <= COUNTING_WEIGHTS[1]:
            raise InputError(
                f"The weights average {mean:.3g}, so their sum over --catalog-area is no density "
                "of galaxies. Scale them to a mean of 1, or leave out --catalog-area and set "
                "density_arcmin2 under [survey]."
            )
        thinning = inputs.source_rows / len(catalog)
        density = bright.sum() * thinning / (3600 * settings.catalog_area_deg2)
    elif inputs.density_arcmin2:
        density = inputs.density_arcmin2 * bright.sum() / weights.sum()
    if settings.area == "sample":
        area = bright[splits.application].sum() / (3600 * density)
    elif settings.area == "lsst":
        area = preset("lsst-y10").area_deg2
    return survey.model_copy(update={"density_arcmin2": float(density), "area_deg2": float(area)})


def check_forecast(settings: Settings) -> None:
    """Refuse settings under which no bins can be scored or told apart."""
    survey = settings.surveys()[settings.preset]
    if (given := len(survey.bias.per_bin)) not in (0, settings.bins):
        raise InputError(
            f"survey.bias.per_bin has {given} values for {settings.bins} bins. Give one each."
        )
    if settings.objective.endswith("_ww") and survey.sources.kind != "lenses":
        raise InputError(
            f"{settings.objective} uses only the sources, which are fixed under {survey.name}, so "
            "all bins score alike. Choose a gg or 3x2 objective, or --preset challenge."
        )


def set_stage(settings: Settings, inputs: Inputs, splits: Splits) -> Stage:
    surveys = {
        name: _fitted_survey(survey, settings, inputs, splits)
        for name, survey in settings.surveys().items()
    }
    forecasts = {name: Forecast(survey) for name, survey in surveys.items()}
    models: dict[str, Model] = {}

    def blind(catalog: Catalog) -> Estimates:
        return Estimates(replace(catalog, z_true=None), models)

    galaxies, training = blind(inputs.catalog.usable_rows()), blind(splits.training)
    reference = galaxies if splits.nz_source == "truth" else blind(splits.reference)
    application = Subset(galaxies, np.flatnonzero(splits.application[inputs.catalog.usable]))
    gate = Gate(surveys[settings.preset].mag_limit)
    models[COVERAGE.model] = fit_coverage(
        splits.training, application, rng=stream(settings.seed, "coverage")
    )
    weights = weights_of(reference.catalog)
    if splits.nz_source == "spectra":
        gate = replace(gate, coverage=COVERAGE, least_coverage=least_coverage(training))
        weights = spectra_weights(reference[COVERAGE]) * gate.covers(reference)

    # Uncovered galaxies count towards the density and are never assigned, so they cost shot noise.
    photometric = weights_of(galaxies.catalog)[application.rows]
    covered = gate.covers(galaxies)[application.rows]
    mag_i = galaxies.catalog.mag_i[application.rows]
    admitted = gate.admits(reference)

    def sample(rows: NDArray[np.intp]) -> Sample:
        which = " and weights above 0" if gate.coverage is None else " that may be assigned"
        check_fill(int((weights[rows] > 0).sum()), settings.bins, which)
        judges: dict[str, Judge] = {}
        for name, survey in surveys.items():
            parent = weights[rows] * (reference.catalog.mag_i[rows] < survey.mag_limit)
            least = (LEAST_PER_BIN_SECOND if judges else LEAST_PER_BIN) * settings.bins
            where = f"in the tune or test split, for {settings.bins} bins,"
            _check_bright(int((parent > 0).sum()), least, survey, where)
            share = np.average(covered, weights=photometric * (mag_i < survey.mag_limit))
            density = parent * (survey.density_arcmin2 * share / parent.sum()) * admitted[rows]
            z_true = redshifts_of(splits.reference)[rows]
            judges[name] = Judge(forecasts[name], settings.objective, z_true, density)
        return Sample(Subset(reference, rows), weights[rows], admitted[rows], judges)

    tune, test = sample(splits.tune), sample(splits.test)
    realistic = next(name for name in surveys if name != "challenge")
    problem = Problem(
        options=settings,
        models=models,
        training=training,
        z_train=redshifts_of(splits.training),
        application=Subset(galaxies, application.rows[gate.admits(galaxies)[application.rows]]),
        tune=tune.galaxies,
        judge=tune.judge,
        realistic=tune.judges[realistic],
        reweighted=splits.nz_source == "spectra",
        simulated=splits.simulated,
    )
    assumed = not (settings.catalog_area_deg2 or inputs.density_arcmin2)
    return Stage(problem, galaxies, gate, tune, test, realistic, assumed)
