from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.special import softmax

from tomobin.errors import InputError
from tomobin.photoz.network import BLOCK_ROWS, Ensemble


def ensemble(output="softmax", activation="relu", widths=(4, 13, 6, 3), members=3):
    rng = np.random.default_rng(0)
    shapes = list(pairwise(widths))
    return Ensemble(
        mean=rng.standard_normal(widths[0], np.float32),
        scale=rng.random(widths[0], np.float32) + 0.5,
        weights=tuple(rng.standard_normal((members, n, m), np.float32) / n**0.5 for n, m in shapes),
        biases=tuple(rng.standard_normal((members, m), np.float32) for _, m in shapes),
        activation=activation,
        output=output,
    )


def features(rows):
    return np.random.default_rng(1).standard_normal((rows, 4), np.float32)


def test_members_and_their_mean_match_float64():
    model, rows = ensemble(), features(2 * BLOCK_ROWS + 7)
    values = (rows.astype(float) - model.mean) / model.scale
    for weights, biases in zip(model.weights, model.biases, strict=True):
        sums = values @ weights + biases[:, None]
        values = np.maximum(sums, 0)
    expected = softmax(sums, axis=2)
    assert model.predict(rows).dtype == np.float32
    np.testing.assert_allclose(model.predict(rows), expected.mean(axis=0), atol=1e-5)
    np.testing.assert_allclose(model.map_blocks(rows, lambda out: out[1]), expected[1], atol=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        ensemble(),
        ensemble("linear", widths=(4, 1), members=9),
        ensemble("sigmoid", "selu", (4, 100, 200, 100, 50, 1)),
    ],
)
def test_a_row_has_the_same_bits_in_any_batch(model, monkeypatch):
    rows = features(3000)
    whole = model.predict(rows)
    order = np.random.default_rng(2).permutation(len(rows))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    for part in np.split(order, [1, 3, 26, 75, 75 + BLOCK_ROWS]):
        np.testing.assert_array_equal(model.predict(rows[part]), whole[part])
    np.testing.assert_array_equal(model.predict(np.asfortranarray(rows, float)), whole)


def test_summaries_always_meet_whole_blocks_of_real_rows():
    def summarise(outputs):
        assert outputs.shape == (3, BLOCK_ROWS, 3)
        np.testing.assert_allclose(outputs.sum(axis=2), 1, rtol=1e-5)
        return outputs[0].argmax(axis=1)

    for rows in (0, 5, BLOCK_ROWS + 1):
        assert ensemble().map_blocks(features(rows), summarise).shape == (rows,)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("output", ["sigmoid", "softmax", "linear"])
def test_wild_features_give_finite_outputs(output):
    wild = [np.nan, np.inf, -np.inf, 1e300, -3e38, 1e-44, 99.0]
    model = ensemble(output, "selu")
    assert np.isfinite(model.predict(np.random.default_rng(0).choice(wild, (200, 4)))).all()
    missing = model.predict(np.full((1, 4), np.nan))
    np.testing.assert_array_equal(missing, model.predict(model.mean[None]))


def test_the_wrong_number_of_features_is_refused():
    with pytest.raises(InputError, match=r"4 features.*\(5, 3\)"):
        ensemble().predict(features(5)[:, :3])


GOOD = ensemble()


@pytest.mark.parametrize(
    "change",
    [
        {"output": "tanh"},
        {"activation": "tanh"},
        {"mean": GOOD.mean[:3]},
        {"mean": GOOD.mean[:3], "scale": GOOD.scale[:3]},
        {"mean": GOOD.mean.astype(float)},
        {"mean": GOOD.mean * np.nan},
        {"mean": 1.0},
        {"scale": GOOD.scale * 0},
        {"weights": (), "biases": ()},
        {"weights": GOOD.weights[:2]},
        {"weights": GOOD.weights[::-1]},
        {"biases": tuple(biases[0] for biases in GOOD.biases)},
        {"biases": (*GOOD.biases[:2], GOOD.biases[2][:2])},
    ],
)
def test_a_malformed_ensemble_is_refused(change):
    with pytest.raises(ValueError, match=r"network|layer"):
        replace(GOOD, **change)
