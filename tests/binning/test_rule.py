from dataclasses import replace

import numpy as np
import pytest

from tomobin.binning.estimates import Column
from tomobin.binning.rule import Rule

Z, A, B = Column("z"), Column("a"), Column("b")
GALAXIES = {
    Z: np.array([0.1, 0.2, 0.45, 0.5, 0.9, 1.0, 3.0]),
    A: np.array([1, 0, 1, 0, 0, 0, 0]),
    B: np.array([0, 0, 0, 1, 0, 1, 1]),
}
RULE = Rule(Z, np.array([0.2, 0.5, 1.0]), open_top=False)


def test_a_bin_holds_its_lower_edge():
    assert RULE.labels(GALAXIES).tolist() == [-1, 0, 0, 1, 1, -1, -1]


def test_an_open_top_takes_higher_photoz():
    assert replace(RULE, open_top=True).labels(GALAXIES).tolist() == [-1, 0, 0, 1, 1, 1, 1]


def test_each_bin_is_cut_on_its_own_score():
    rule = RULE.with_cuts((A, B), np.array([0.5, 0.5]))
    assert rule.labels(GALAXIES).tolist() == [-1, -1, 0, 1, -1, -1, -1]
    assert replace(rule, collects=True).labels(GALAXIES).tolist() == [1, 1, 0, 1, 1, 1, 1]


def test_a_score_that_cuts_nothing_is_never_computed():
    rule = RULE.with_cuts((Column("absent"),) * 2, np.full(2, -np.inf))
    assert rule.labels(GALAXIES).tolist() == RULE.labels(GALAXIES).tolist()


def test_cuts_must_match_the_bins():
    with pytest.raises(ValueError, match="do not match"):
        RULE.with_cuts((A,), np.zeros(1))
