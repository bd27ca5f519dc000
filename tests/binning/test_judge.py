from dataclasses import replace

import numpy as np
import pytest

from tomobin.binning.edges import bin_index
from tomobin.binning.judge import ratio_error

EDGES = np.array([0, 0.3, 0.6, 1.0, 3.0])


def test_the_grouped_bootstrap_has_the_error_of_drawing_rows(toy):
    judge, z_phot, _ = toy
    labels, rng, plain = bin_index(z_phot, EDGES), np.random.default_rng(1), []
    for _ in range(100):
        rows = rng.integers(len(labels), size=len(labels))
        plain.append(judge.score(replace(judge, z_true=judge.z_true[rows]).nz(labels[rows], 4)))
    assert judge.bootstrap(labels, 4).std() == pytest.approx(np.std(plain), rel=0.35)


def test_pairing_shrinks_the_error_of_a_gain(toy):
    judge, z_phot, _ = toy
    first, second = (judge.bootstrap(bin_index(z_phot, EDGES + d), 4) for d in (0, 0.002))
    assert 0 < ratio_error(first, second) < 0.5 * first.std() / first.mean()


def test_an_edge_moved_by_1e_4_stays_within_the_error(toy):
    judge, z_phot, _ = toy
    labels, moved = (bin_index(z_phot, EDGES + d) for d in (0, 1e-4))
    change = judge.score(judge.nz(moved, 4)) - judge.score(judge.nz(labels, 4))
    assert 0 < abs(change) < judge.bootstrap(labels, 4).std()


def test_unassigned_galaxies_cost_density(toy):
    judge, _, score = toy
    assert judge.nz(np.where(score > 0.75, 0, -1), 1).sum() == pytest.approx(5, rel=0.03)
