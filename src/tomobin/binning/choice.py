"""Choose among rules, from the tune split alone."""

import numpy as np

from tomobin.binning.judge import ratio_error
from tomobin.binning.options import BASELINE
from tomobin.binning.problem import Problem
from tomobin.binning.rule import Rule
from tomobin.errors import InputError

SLACK = 1e-9


def _breaks_limits(problem: Problem, rule: Rule) -> str | None:
    limits = problem.options.limits
    if rule.edges[0] < limits.z_min - SLACK or rule.limits[-1] > limits.z_max + SLACK:
        return f"Its bins leave the redshift range {limits.z_min}-{limits.z_max}."
    if np.diff(rule.edges).min() < limits.min_width - SLACK:
        return f"It has a bin narrower than {limits.min_width}."
    if problem.tune_nz(rule).sum(axis=1).min() < limits.min_density_arcmin2:
        return f"It has a bin with under {limits.min_density_arcmin2} galaxies per arcmin2."
    return None


def loses_realistically(problem: Problem, rule: Rule) -> str | None:
    judge, rules = problem.realistic, (rule, problem.fits[BASELINE].rule)
    score, baseline = (judge.score(problem.tune_nz(one, judge)) for one in rules)
    if score >= baseline:
        return None
    error = ratio_error(*(judge.bootstrap(one.labels(problem.tune), one.n_bins) for one in rules))
    if score / baseline >= 1 - error:
        return None
    return (
        f"Under {judge.forecast.survey.name} it scores {score / baseline:.3f} ± {error:.3f} "
        f"times {BASELINE} on the tune split."
    )


def objection(problem: Problem, rule: Rule) -> str | None:
    """Why a rule may not be the study's best, if anything speaks against it."""
    return _breaks_limits(problem, rule) or loses_realistically(problem, rule)


def choose(problem: Problem, rules: dict[str, Rule]) -> tuple[str, dict[str, str]]:
    """The highest-scoring rule with no objection, and the objections to the others."""
    objections = {name: why for name, rule in rules.items() if (why := objection(problem, rule))}
    allowed = [name for name in rules if name not in objections]
    if not allowed:
        name, why = next(reversed(objections.items()))
        raise InputError(
            f"No method gives acceptable bins. For {name}: {why} Loosen [limits], ask for fewer "
            "bins, or add methods."
        )
    best = max(allowed, key=lambda name: problem.judge.score(problem.tune_nz(rules[name])))
    return best, objections
