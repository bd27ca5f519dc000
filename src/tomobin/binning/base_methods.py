"""Methods that need no classifier: the paper's families of edges, and the peers' choices."""

import numpy as np
from numpy.typing import NDArray

from tomobin.binning import edges as families
from tomobin.binning.estimates import Column
from tomobin.binning.models import Z_PHOT, ForestPhotoz, FunBinsPhotoz, MagLimMargin, OwnPhotoz
from tomobin.binning.problem import Fit, Problem
from tomobin.binning.rule import Rule
from tomobin.binning.windows import WindowTable
from tomobin.errors import InputError
from tomobin.forecast.nz import Z_CENTRES
from tomobin.photoz.features import forest_features
from tomobin.photoz.forest import fit_bin_forest, fit_forest

ALPHAS = np.linspace(-0.5, 2.0, 11)
BETAS = np.linspace(-0.5, 3.0, 15)
SMOOTHING_Z = 0.05
"""The width of the Gaussian that smooths the photo-z n(z)."""
TOP_QUANTILE = 0.999
"""Where edges end for a photo-z that is not bounded by the training redshifts."""


def training_roles(problem: Problem) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which training rows the classifiers get, and which of those they validate on.

    As in the paper, the forest has half of the rows, and a third of the other half validate.
    With the user's own photo-z there is no forest, and the classifiers get every row.
    """
    order = problem.rng("training roles").permutation(len(problem.training))
    own = problem.training.catalog.own_photoz is not None
    return (order % 2 == 1) | own, order % 3 == 0


def fit_photoz(problem: Problem) -> None:
    """Add the model behind `Z_PHOT`."""
    own = problem.application.whole.catalog.own_photoz
    if own is not None:
        problem.models[Z_PHOT.model] = OwnPhotoz(own.shape[1])
        return
    options = problem.options.forest
    rows = ~training_roles(problem)[0]
    forest = fit_forest(
        forest_features(problem.training.catalog.take(rows), triplets=options.triplets),
        problem.z_train[rows],
        rng=problem.rng("forest"),
        trees=options.trees,
        min_leaf=options.min_leaf,
        conf_width=options.conf_width or None,
    )
    problem.models[Z_PHOT.model] = ForestPhotoz(forest, options.triplets)


def _span(problem: Problem) -> tuple[float, float]:
    z_phot = problem.application[Z_PHOT]
    bounded = isinstance(problem.models[Z_PHOT.model], ForestPhotoz)
    return problem.span(float(z_phot.max() if bounded else np.quantile(z_phot, TOP_QUANTILE)))


def _rule(problem: Problem, edges: NDArray[np.float64], photoz: Column = Z_PHOT) -> Rule:
    return Rule(photoz, edges, open_top=problem.options.limits.open_top)


def equal_z(problem: Problem) -> Fit:
    return Fit(_rule(problem, np.linspace(*_span(problem), problem.options.bins + 1)))


def equal_chi(problem: Problem) -> Fit:
    edges = families.equal_chi_edges(_span(problem), problem.options.bins, problem.distance)
    return Fit(_rule(problem, edges))


def _binnable_photoz(problem: Problem) -> NDArray[np.float32]:
    z_phot, limits = problem.application[Z_PHOT], problem.options.limits
    inside = z_phot[(z_phot >= limits.z_min) & (z_phot < limits.z_max)]
    if not len(inside):
        raise InputError(f"No photo-z lies in {limits.z_min}-{limits.z_max}. Widen the limits.")
    return inside


def equal_number(problem: Problem) -> Fit:
    z_phot = _binnable_photoz(problem)
    edges = families.equal_number_edges(_span(problem), problem.options.bins, z_phot)
    return Fit(_rule(problem, edges))


def _family_nz(problem: Problem, grid: NDArray[np.float64]) -> NDArray[np.float64]:
    """The n(z) that the (alpha, beta) family weighs, on the cells of `grid`."""
    centres = (grid[:-1] + grid[1:]) / 2
    if problem.options.edges_nz == "true":
        (true_nz,) = problem.judge.nz(np.zeros(len(problem.tune), dtype=np.int16), 1)
        return np.interp(centres, Z_CENTRES, true_nz)
    cells = families.bin_index(_binnable_photoz(problem), grid)
    counts = np.bincount(cells, minlength=len(centres)).astype(np.float64)
    if problem.options.edges_nz == "photoz":
        return counts
    kernel = np.exp(-0.5 * (np.subtract.outer(centres, centres) / SMOOTHING_Z) ** 2)
    return kernel @ counts / kernel.sum(axis=1)


def alpha_beta(problem: Problem) -> Fit:
    """The best of the paper's grid of edge families."""
    grid = families.redshift_grid(_span(problem))
    nz = _family_nz(problem, grid)

    def rule_at(alpha: float, beta: float) -> Rule:
        n_bins = problem.options.bins
        edges = families.alpha_beta_edges(
            grid, nz, problem.distance, n_bins=n_bins, alpha=alpha, beta=beta
        )
        return _rule(problem, edges)

    rules = [rule_at(alpha, beta) for alpha in ALPHAS for beta in BETAS]
    nodes = np.unique([rule.edges for rule in rules])
    table = WindowTable.build(problem.judge, problem.tune[Z_PHOT], nodes)
    scores = np.array([problem.judge.score(table.nz(r.limits)) for r in rules])
    best = int(scores.argmax())
    return Fit(
        rules[best],
        chosen={"alpha": ALPHAS[best // len(BETAS)], "beta": BETAS[best % len(BETAS)]},
        scan={"alpha": ALPHAS, "beta": BETAS, "fom": scores.reshape(len(ALPHAS), len(BETAS))},
    )


def funbins(problem: Problem) -> Fit:
    """The Challenge's joint winner: a forest that classifies into equal-distance bins."""
    n_bins, limits, z_train = problem.options.bins, problem.options.limits, problem.z_train
    edges = families.equal_chi_edges(problem.span(z_train.max()), n_bins, problem.distance)
    # Galaxies outside the user's limits get a class of their own on either side.
    classes = np.concatenate([[edges[0] - 1], edges, [edges[-1] + 1]])
    labels = families.bin_index(z_train, edges) + 1
    labels[z_train < limits.z_min], labels[z_train >= limits.z_max] = 0, n_bins + 1
    features = forest_features(problem.training.catalog)
    forest = fit_bin_forest(features, labels, n_bins + 2, rng=problem.rng("funbins"))
    problem.models["funbins"] = FunBinsPhotoz(forest, classes)
    return Fit(_rule(problem, edges, Column("funbins")))


def srd(problem: Problem) -> Fit:
    """The DESC Science Requirements Document's lens bins: equal widths over 0.2-1.2."""
    edges = np.linspace(*families.SRD_RANGE, problem.options.bins + 1)
    return Fit(Rule(Z_PHOT, edges, open_top=False))


def maglim(problem: Problem) -> Fit:
    """The DES lens sample."""
    n_bins = problem.options.bins
    problem.models["maglim"] = MagLimMargin()
    rule = Rule(Z_PHOT, families.maglim_edges(n_bins), open_top=False)
    return Fit(rule.with_cuts((Column("maglim"),) * n_bins, np.zeros(n_bins)))
