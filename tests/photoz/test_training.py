from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from tomobin import parallel
from tomobin.errors import InputError
from tomobin.photoz import kernels
from tomobin.photoz.network import pack
from tomobin.photoz.training import Examples, Recipe, fit_ensemble

SMALL = Recipe(hidden=(16, 16), members=2, batch=100, max_steps=600, rate=0.01)


def fit(train, valid=None, output="sigmoid", seed=0, **changes):
    recipe = replace(SMALL, **changes)
    return fit_ensemble(train, valid, output=output, recipe=recipe, rng=np.random.default_rng(seed))


def coin_flips(rows, seed):
    """Badly scaled features, one of them constant; outcomes; and their true probabilities."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    chance = expit(3 * x[:, :1] * x[:, 1:2])
    return Examples(x * [1e-3, 50, 0] + 25, rng.random((rows, 1)) < chance), chance


@pytest.fixture
def steps(monkeypatch):
    """The learning rate of each step taken."""
    rates, adam = [], kernels.adam
    monkeypatch.setattr(kernels, "adam", lambda *given: (rates.append(given[4]), adam(*given)))
    return rates


@pytest.mark.parametrize("activation", ["selu", "relu"])
def test_probabilities_are_recovered(activation):
    model = fit(coin_flips(5000, 0)[0], coin_flips(2000, 1)[0], activation=activation, batch=401)
    test, chance = coin_flips(2000, 2)
    assert np.abs(model.predict(test.features) - chance).mean() < 0.04


@pytest.mark.parametrize("output", ["sigmoid", "softmax", "linear"])
@pytest.mark.parametrize("validate", [False, True])
def test_soft_targets_are_learnt(output, validate):
    rows, chance = coin_flips(1000, 0)
    train = Examples(rows.features, np.hstack([chance, 1 - chance]))
    model = fit(train, train if validate else None, output)
    assert np.abs(model.predict(train.features) - train.targets).mean() < 0.035


def test_weights_set_each_rows_share():
    targets = np.arange(200)[:, None] % 2
    train = Examples(np.zeros((200, 1)), targets, 1e-9 * (1 + 3 * targets[:, 0]))
    assert fit(train).predict(np.zeros((1, 1))) == pytest.approx(0.8, abs=0.01)


def test_validation_weights_choose_the_best_pass():
    rows = coin_flips(500, 0)[0]
    both = np.vstack([rows.features] * 2), np.vstack([rows.targets, ~rows.targets])
    weighted = fit(rows, Examples(*both, np.repeat([1.0, 0.0], 500))).predict(rows.features)
    np.testing.assert_array_equal(weighted, fit(rows, rows).predict(rows.features))


def test_without_validation_the_rate_follows_a_cosine(steps):
    fit(coin_flips(300, 0)[0], members=1, max_steps=50)
    np.testing.assert_allclose(steps, 0.01 * np.cos(np.pi / 2 * np.arange(50) / 50) ** 2)


@pytest.mark.parametrize(("patience", "patience_steps", "waited"), [(7, 0, 21), (2, 40, 42)])
def test_training_stops_when_patience_ends(steps, patience, patience_steps, waited):
    rows = coin_flips(300, 0)[0]
    settings = {"patience": patience, "patience_steps": patience_steps, "decay_steps": 10}
    fit(rows, rows, members=1, least_gain=0.9, **settings)
    np.testing.assert_allclose(steps, 0.01 * 0.1 ** (np.arange(3 + waited) / 10))


def test_the_best_weights_are_kept_not_the_last():
    rows = coin_flips(300, 0)[0]
    opposite = Examples(rows.features, 1 - coin_flips(300, 0)[1])
    early = fit(rows, opposite, patience=100).predict(rows.features)
    late = fit(rows, rows, patience=100).predict(rows.features)
    assert early.std() < 0.1 < 0.25 < late.std()


@pytest.mark.parametrize(("averaging", "counted"), [(0, slice(-1, None)), (1, slice(None))])
def test_averaging_runs_from_the_last_step_to_all_steps(monkeypatch, averaging, counted):
    path, adam = [], kernels.adam
    monkeypatch.setattr(kernels, "adam", lambda now, *rest: (adam(now, *rest), path.append(+now)))
    rows = coin_flips(1000, 0)[0]
    model = fit(rows, rows, members=1, max_steps=7, averaging=averaging)
    kept = pack(model.weights, model.biases)[0]
    np.testing.assert_allclose(kept, np.mean(path[counted], axis=0), atol=1e-6)


def test_weight_decay_spares_the_biases():
    model = fit(Examples(np.zeros((50, 1)), np.full((50, 1), 0.7)), weight_decay=50)
    assert np.abs(model.weights[0]).max() < 1e-6
    assert model.predict(np.zeros((1, 1))) == pytest.approx(0.7, abs=0.01)


def test_the_seed_decides_the_weights_and_the_threads_do_not(monkeypatch):
    rows = coin_flips(500, 0)[0]

    def weights(threads, seed):
        monkeypatch.setattr(parallel, "workers", lambda: threads)
        return fit(rows, rows, members=3, max_steps=50, seed=seed).weights[1]

    np.testing.assert_array_equal(weights(1, 0), weights(3, 0))
    assert (weights(1, 0) != weights(1, 1)).all()
    assert (weights(1, 0)[0] != weights(1, 0)[1]).all()


@pytest.mark.filterwarnings("error")
def test_missing_features_do_not_spoil_the_fit():
    rows, chance = coin_flips(3000, 0)
    rows.features[:3, 0], rows.features[:, 2] = [np.nan, np.inf, 1e300], np.nan
    assert np.abs(fit(rows).predict(rows.features) - chance).mean() < 0.06


X, Y = np.zeros((4, 2)), np.ones((4, 1))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Recipe(members=0), "members must be above 0"),
        (lambda: Recipe(rate=np.nan), "rate must be above 0"),
        (lambda: Recipe(averaging=-1), "averaging must be 0 or more"),
        (lambda: Recipe(hidden=(4, 0)), "at least one unit"),
        (lambda: Recipe(activation="rely"), "Did you mean 'relu'"),
        (lambda: Examples(X, Y[:3]), r"\(4, 2\) and \(3, 1\)"),
        (lambda: Examples(X[:0], Y[:0]), "at least one"),
        (lambda: Examples(X, Y * np.nan), "finite"),
        (lambda: Examples(X, Y, np.zeros(4)), "not all zero"),
        (lambda: Examples(X, Y, np.array([1, 1, 1, -1])), "none negative"),
        (lambda: fit(Examples(X, Y), output="logit"), "no output"),
        (lambda: fit(Examples(X, Y), Examples(Y, Y)), "the same"),
        (lambda: fit(Examples(X, 2 * Y)), "between 0 and 1"),
        (lambda: fit(Examples(X, Y / 2), output="softmax"), "sum to 1"),
    ],
)
def test_bad_input_is_refused(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()
