"""Fit ensembles of perceptrons with Adam."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tomobin.parallel import map_threads
from tomobin.photoz import kernels
from tomobin.photoz.kernels import F, Floats
from tomobin.photoz.network import ACTIVATIONS, Ensemble, standardise


@dataclass(frozen=True)
class Recipe:
    """The shape of an ensemble and how to train it. The defaults are the paper's."""

    hidden: tuple[int, ...] = (100, 200, 100, 50)
    members: int = 5
    rate: float = 0.005
    decay_steps: int = 3500
    batch: int = 1000
    patience: int = 25
    max_steps: int = 10_000
    weight_decay: float = 0.0
    activation: str = "selu"


@dataclass(frozen=True, eq=False)
class Examples:
    """Features (rows, inputs), targets (rows, outputs) and any weights (rows,)."""

    features: NDArray
    targets: NDArray
    weights: NDArray | None = None


def _fit(
    train: Examples, valid: Examples | None, output: str, recipe: Recipe, rng: np.random.Generator
) -> list:
    x, t = train.features, np.asarray(train.targets, F)
    w = (
        np.ones(len(x), F)
        if train.weights is None
        else (train.weights / train.weights.mean()).astype(F)
    )
    shapes = list(pairwise([x.shape[1], *recipe.hidden, t.shape[1]]))
    ws = [(rng.standard_normal(s) / np.sqrt(s[0])).astype(F) for s in shapes]
    ws[-1] *= F(0.1)
    bs = [np.zeros(s[1], F) for s in shapes]
    ps = ws + bs
    ms, vs = ([np.zeros(p.size, F) for p in ps] for _ in "mv")
    act = ACTIVATIONS[recipe.activation]

    def forward(rows: Floats) -> list:
        layers = [rows]
        for a, b in zip(ws, bs, strict=True):
            layers.append(layers[-1] @ a)
            kernels.activate(layers[-1], b, 0 if a is ws[-1] else act)
        kernels.finish(layers[-1], output)
        return layers

    per_epoch = -(-len(x) // recipe.batch)
    best, best_loss, waited = ps, np.inf, 0
    for step in range(recipe.max_steps):
        if step % per_epoch == 0:
            batches = np.array_split(rng.permutation(len(x)), per_epoch)
        rows = batches[step % per_epoch]
        layers = forward(x[rows])
        delta = (layers[-1] - t[rows]) * (w[rows, None] / F(len(rows)))
        rate = recipe.rate * (
            (1 + np.cos(np.pi * step / recipe.max_steps)) / 2
            if valid is None
            else 0.1 ** (step / recipe.decay_steps)
        )
        size = F(rate * np.sqrt(1 - 0.999 ** (step + 1)) / (1 - 0.9 ** (step + 1)))
        for k in reversed(range(len(ws))):
            gw, gb = layers[k].T @ delta, np.ones(len(rows), F) @ delta
            if k:
                delta = delta @ ws[k].T
                kernels.times_slope(delta.ravel(), layers[k].ravel(), act)
            kernels.adam(
                ws[k].ravel(), gw.ravel(), ms[k], vs[k], size, F(1 - rate * recipe.weight_decay)
            )
            kernels.adam(bs[k], gb, ms[k + len(ws)], vs[k + len(ws)], size, F(1))
        if valid is not None and (step + 1) % min(per_epoch, 30) == 0:
            p, y = forward(valid.features)[-1].astype(float), valid.targets
            each = (p - y) ** 2 if output == "linear" else -y * np.log(p)
            if output == "sigmoid":
                each -= (1 - y) * np.log(np.maximum(1 - p, 1e-8))
            loss = np.average(each.sum(axis=1), weights=valid.weights)
            waited += 1
            if loss < best_loss:
                best, best_loss, waited = [p.copy() for p in ps], loss, 0
            if waited >= recipe.patience:
                break
    return best


def fit_ensemble(
    train: Examples,
    valid: Examples | None,
    *,
    output: str,
    recipe: Recipe,
    rng: np.random.Generator,
) -> Ensemble:
    """Fit `recipe.members` networks, each in its own thread."""
    mean = train.features.mean(axis=0, dtype=float).astype(F)
    scale = train.features.std(axis=0, dtype=float).astype(F)
    scale[scale < 1e-6] = 1
    train = Examples(standardise(train.features, mean, scale), train.targets, train.weights)
    if valid is not None:
        valid = Examples(standardise(valid.features, mean, scale), valid.targets, valid.weights)
    fits: Sequence = map_threads(
        lambda r: _fit(train, valid, output, recipe, r), rng.spawn(recipe.members)
    )
    stacks = tuple(np.stack(p) for p in zip(*fits, strict=True))
    n = len(stacks) // 2
    return Ensemble(mean, scale, stacks[:n], stacks[n:], recipe.activation, output)
