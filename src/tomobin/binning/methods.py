"""Every method by name."""

from tomobin.binning import base_methods, cut_methods
from tomobin.binning.models import Z_PHOT
from tomobin.binning.optimal import optimal
from tomobin.binning.problem import Fit, Problem


def fit_method(problem: Problem, name: str) -> Fit:
    """Fit one method and those that it builds on, each once.

    Raises InputError, with the reason, if the method cannot work on this catalogue.
    """
    if Z_PHOT.model not in problem.models:
        base_methods.fit_photoz(problem)
    if name not in problem.fits:
        problem.fits[name] = _fit(problem, name)
    return problem.fits[name]


def _fit(problem: Problem, name: str) -> Fit:
    classifier, has_cut, suffix = name.partition("_nnc")
    if not has_cut:
        return optimal(problem) if name == "optimal" else getattr(base_methods, name)(problem)
    if classifier == "combined":
        parts = (fit_method(problem, f"{c}_nnc{suffix}") for c in ("outlier", "misclassification"))
        return cut_methods.combined(problem, *parts)
    base = fit_method(problem, "equal_chi" if suffix else "alpha_beta")
    if classifier == "outlier":
        return cut_methods.outlier(problem, base)
    return cut_methods.misclassification(problem, base, name)
