import copy
from dataclasses import replace

import numpy as np
import pytest

from tomobin.photoz.trees import LEAF, Trees, sort_keys
from tomobin.photoz.trees_grow import grow_trees

DRAW = np.random.default_rng(0)
FEATURES = DRAW.normal(size=(300, 3)).astype(np.float32)
FEATURES[:, 1] = FEATURES[:, 1].round()  # ties, and both signs of zero
Z = (FEATURES.sum(axis=1) + DRAW.normal(size=300)).astype(np.float32)


def grow(target, *, features=FEATURES, trees=1, min_leaf=5, classes=0):
    rng = np.random.default_rng(1)
    options = {"trees": trees, "min_leaf": min_leaf, "classes": classes}
    return grow_trees(features, target, rng=rng, split_features=3, draws=4, **options)


def first_bag(target):
    """The rows of the first tree's bootstrap sample, with repeats."""
    own = np.random.default_rng(np.random.default_rng(1).integers(2**63))
    return np.argsort(target, kind="stable")[own.integers(len(target), size=len(target))]


def descend(trees, features, rows):
    """Yield each node of each tree in preorder as (its rows, which go left or None at a leaf)."""
    columns, thresholds = iter(trees.feature), iter(trees.threshold)

    def visit(rows):
        column = next(columns)
        left = None if column == LEAF else features[rows, column] <= next(thresholds)
        yield rows, left
        if left is not None:
            yield from visit(rows[left])
            yield from visit(rows[~left])

    for _ in range(len(trees)):
        yield from visit(rows)


@pytest.mark.parametrize(("classes", "min_leaf"), [(0, 8), (4, 1)])
def test_every_split_is_the_best_that_a_full_search_finds(classes, min_leaf):
    target = np.digitize(Z, [-1, 0, 1]) if classes else Z
    # Gini impurity is the variance of the labels' indicator vectors.
    vectors = np.eye(classes)[target] if classes else Z[:, None].astype(float)
    grown = grow(target, min_leaf=min_leaf, classes=classes)

    def impurity(rows, left):
        sides = rows[left], rows[~left]
        if min(len(set(side)) for side in sides) < min_leaf:
            return np.inf
        return sum(len(side) * vectors[side].var(axis=0).sum() for side in sides)

    leaves = []
    for rows, left in descend(grown.trees, FEATURES, first_bag(target)):
        cuts = [column <= value for column in FEATURES[rows].T for value in set(column)]
        best = min(impurity(rows, cut) for cut in cuts)
        if left is None:
            assert best == np.inf or len(set(target[rows])) == 1
            leaves.append(target[rows])
        else:
            assert impurity(rows, left) == pytest.approx(best, abs=1e-9) and best < np.inf
    np.testing.assert_allclose(grown.leaf_mean, [leaf.mean() for leaf in leaves], atol=1e-5)
    for leaf, draws in zip(leaves, grown.leaf_draws, strict=True):
        assert set(draws) <= set(leaf)
        assert np.all((leaf <= draws[:, None]).mean(axis=1) > np.arange(4) / 4)
        assert np.all((leaf < draws[:, None]).mean(axis=1) < np.arange(1, 5) / 4)


@pytest.mark.parametrize("rows", [1, 5, 6, 7, 300])
def test_the_walk_reaches_the_leaves_that_plain_recursion_does(rows):
    trees = grow(Z, trees=3, min_leaf=1).trees
    features = FEATURES[:rows].copy()
    features[::2] = np.random.default_rng(2).choice(trees.threshold, features[::2].shape)
    reached = trees.leaves(sort_keys(features), 0, 3)
    ends = [found for found, left in descend(trees, features, np.arange(rows)) if left is None]
    for leaf, found in enumerate(ends):
        np.testing.assert_array_equal(np.nonzero(reached == leaf)[1], found)
    np.testing.assert_array_equal(trees.leaves(sort_keys(features), 1, 3), reached[1:])


def test_neighbouring_floats_are_told_apart():
    low = np.nextafter(np.float32(1), np.float32(2))
    features = np.tile([low, np.nextafter(low, np.float32(2))], 20)[:, None]
    grown = grow(np.tile([0.0, 1.0], 20), features=features)
    leaves = grown.trees.leaves(sort_keys(features[:2]), 0, 1)[0]
    np.testing.assert_array_equal(grown.leaf_mean[leaves], [0, 1])


def test_a_copy_leaves_the_linked_nodes_behind():
    trees = grow(Z).trees
    reached = trees.leaves(sort_keys(FEATURES), 0, 1)
    sent = copy.deepcopy(trees)
    assert "_linked" in vars(trees) and "_linked" not in vars(sent)
    np.testing.assert_array_equal(sent.leaves(sort_keys(FEATURES), 0, 1), reached)


@pytest.mark.parametrize(
    "change",
    [
        {"n_features": 1},
        {"n_features": 999},
        {"leaf_counts": np.array([1, 2])},
        {"leaf_counts": np.array([4, -1])},
        {"leaf_counts": np.array([[2, 1]])},
        {"leaf_counts": np.array([], np.int64)},
        {"feature": np.array([LEAF, 1, LEAF, LEAF], np.uint8)},
        {"feature": np.array([1, 1, LEAF, LEAF], np.uint8)},
        {"feature": np.array([1, LEAF, LEAF, LEAF])},
        {"threshold": np.array([np.inf], np.float32)},
        {"threshold": np.zeros(0, np.float32)},
    ],
)
def test_malformed_trees_are_refused(change):
    feature = np.array([1, LEAF, LEAF, LEAF], np.uint8)
    sound = Trees(2, np.array([2, 1]), feature, np.zeros(1, np.float32))
    with pytest.raises(ValueError, match=r"tree|forest"):
        replace(sound, **change)
