"""Fit ensembles of perceptrons with Adam."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tomobin.errors import InputError, suggest
from tomobin.parallel import map_threads
from tomobin.photoz import kernels
from tomobin.photoz.kernels import Floats, Indices
from tomobin.photoz.network import Ensemble, pack, standardise, unpack

_CHUNK_ROWS = 336  # A batch passes through in chunks whose activations stay in cache.


@dataclass(frozen=True)
class Recipe:
    """The shape of an ensemble, and how to train it.

    The defaults are the paper's network and optimiser, with a shorter stopping rule. The paper's
    own is `Recipe(patience=25, patience_steps=0, least_gain=0, averaging=0)`.
    """

    hidden: tuple[int, ...] = (100, 200, 100, 50)
    members: int = 5
    rate: float = 0.005
    """Adam's first learning rate."""
    decay_steps: int = 3500
    """With validation, the rate falls tenfold in this many steps."""
    batch: int = 1000
    """Each pass over the rows is cut into equal batches of at most this many."""
    patience: int = 4
    """Training stops after this many passes without a gain in the validation loss."""
    max_steps: int = 10_000
    weight_decay: float = 0.0
    """Each step shrinks the weights, but not the biases, by this times the rate (AdamW)."""
    activation: str = "selu"
    patience_steps: int = 40
    """The passes without a gain must also make up this many steps, which small samples need."""
    least_gain: float = 0.002
    """A gain is a fall in the validation loss by more than this share of it."""
    averaging: float = 0.1
    """Validation judges, and keeps, the weights' running mean over about this share of the steps
    so far. The mean is free of Adam's jitter, so there is no lucky pass to wait for."""

    def __post_init__(self) -> None:
        if self.activation not in kernels.ACTIVATIONS:
            advice = suggest(self.activation, kernels.ACTIVATIONS)
            raise InputError(f"There is no activation {self.activation!r}. {advice}")
        for name in ("members", "rate", "decay_steps", "batch", "patience", "max_steps"):
            if not 0 < getattr(self, name) < np.inf:
                raise InputError(f"A network's {name} must be above 0, not {getattr(self, name)}.")
        for name in ("weight_decay", "patience_steps", "least_gain", "averaging"):
            if not 0 <= getattr(self, name) < np.inf:
                raise InputError(
                    f"A network's {name} must be 0 or more, not {getattr(self, name)}."
                )
        if any(width < 1 for width in self.hidden):
            raise InputError(f"Each hidden layer needs at least one unit, not {self.hidden}.")


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows to learn from."""

    features: NDArray
    """(rows, inputs)."""
    targets: NDArray
    """(rows, outputs): probabilities, which for softmax sum to 1, or values for linear outputs."""
    weights: NDArray | None = None
    """(rows,), each row's share of the loss, on any scale."""

    def __post_init__(self) -> None:
        features, targets, weights = self.features, self.targets, self.weights
        paired = features.ndim == targets.ndim == 2 and len(features) == len(targets)
        if not (paired and features.size and targets.size):
            raise InputError(
                "A network needs features (rows, inputs) and targets (rows, outputs), with at "
                f"least one of each, not {features.shape} and {targets.shape}."
            )
        if not np.isfinite(targets).all():
            raise InputError("A network's targets must be finite. Leave the other rows out.")
        if weights is not None and not (
            weights.shape == (len(features),) and weights.min() >= 0 and 0 < weights.sum() < np.inf
        ):
            raise InputError("Give one finite weight a row: none negative, and not all zero.")


@dataclass(frozen=True, eq=False)
class _Rows:
    """Examples as the kernels take them: standardised, float32, with weights of mean 1."""

    inputs: Floats
    targets: Floats
    weights: Floats


def fit_ensemble(
    train: Examples,
    valid: Examples | None,
    *,
    output: str,
    recipe: Recipe,
    rng: np.random.Generator,
) -> Ensemble:
    """Fit `recipe.members` networks in threads. The thread count does not change the result.

    The loss is the cross-entropy for "sigmoid" and "softmax" outputs, and the squared error for
    "linear" ones. With `valid`, each member stops early and keeps its best weights. Without,
    it takes `recipe.max_steps` steps while the rate falls to zero along a cosine.
    """
    return fit_ensembles([(train, valid)], output=output, recipe=recipe, rng=rng)[0]


def fit_ensembles(
    tasks: Sequence[tuple[Examples, Examples | None]],
    *,
    output: str,
    recipe: Recipe,
    rng: np.random.Generator,
) -> list[Ensemble]:
    """`fit_ensemble` for each (train, valid), with all their members sharing the threads."""
    if output not in kernels.OUTPUTS:
        raise InputError(f"There is no output {output!r}. {suggest(output, kernels.OUTPUTS)}")
    scalings = [_mean_and_scale(train.features) for train, _ in tasks]
    jobs = []
    for (train, valid), scaling in zip(tasks, scalings, strict=True):
        _check_task(train, valid, output)
        rows = _prepare(train, *scaling), None if valid is None else _prepare(valid, *scaling)
        jobs += [(*rows, output, recipe, stream) for stream in rng.spawn(recipe.members)]
    members = iter(map_threads(lambda job: _fit_member(*job), jobs))
    ensembles = []
    for (train, _), scaling in zip(tasks, scalings, strict=True):
        stack = np.stack([next(members) for _ in range(recipe.members)])
        widths = _widths(train.features, train.targets, recipe)
        ensembles.append(Ensemble(*scaling, *unpack(stack, widths), recipe.activation, output))
    return ensembles


def _check_task(train: Examples, valid: Examples | None, output: str) -> None:
    sets = [train] if valid is None else [train, valid]
    shapes = [(rows.features.shape[1], rows.targets.shape[1]) for rows in sets]
    if shapes[0] != shapes[-1]:
        raise InputError(f"Training and validation need the same (inputs, outputs), not {shapes}.")
    for targets in (rows.targets for rows in sets):
        if output != "linear" and not -1e-3 < targets.min() <= targets.max() < 1 + 1e-3:
            raise InputError(f"The targets of a {output} output must lie between 0 and 1.")
        if output == "softmax" and not np.allclose(targets.sum(axis=1), 1, atol=1e-3):
            raise InputError("The targets of a softmax output must sum to 1 in each row.")


def _mean_and_scale(features: NDArray) -> tuple[Floats, Floats]:
    """Of each feature's finite values. A constant feature has scale 1."""
    usable = np.abs(features) <= np.finfo(np.float32).max
    count = np.maximum(usable.sum(axis=0), 1)
    mean = np.sum(features, axis=0, where=usable, dtype=np.float64) / count
    scale = np.sqrt(np.sum(np.where(usable, features - mean, 0) ** 2, axis=0) / count)
    varies = scale > 1e-7 * np.abs(mean) + np.finfo(np.float32).tiny
    return mean.astype(np.float32), np.where(varies, scale, 1).astype(np.float32)


def _prepare(examples: Examples, mean: Floats, scale: Floats) -> _Rows:
    weights = np.ones(len(examples.targets)) if examples.weights is None else examples.weights
    return _Rows(
        standardise(examples.features, mean, scale),
        np.ascontiguousarray(examples.targets, np.float32),
        (weights / weights.mean(dtype=np.float64)).astype(np.float32),
    )


def _widths(features: NDArray, targets: NDArray, recipe: Recipe) -> Indices:
    return np.array([features.shape[1], *recipe.hidden, targets.shape[1]], np.int64)


def _fit_member(
    train: _Rows, valid: _Rows | None, output: str, recipe: Recipe, rng: np.random.Generator
) -> Floats:
    """One network's flat parameters."""
    steps = np.arange(recipe.max_steps)
    if valid is None:
        rates = recipe.rate * (1 + np.cos(np.pi * steps / recipe.max_steps)) / 2
        *_, parameters = _descend(train, output, recipe, rates, rng)
        return parameters

    rates = recipe.rate * 0.1 ** (steps / recipe.decay_steps)
    steps_per_pass = -(-len(train.inputs) // recipe.batch)
    patience = max(recipe.patience * steps_per_pass, recipe.patience_steps)
    best_loss, loss_to_beat, last_gain = np.inf, np.inf, 0
    for step, parameters in enumerate(_descend(train, output, recipe, rates, rng), start=1):
        if step == 1:
            best, average = parameters.copy(), parameters.copy()
        average += (parameters - average) / np.float32(1 + recipe.averaging * (step - 1))
        if step % steps_per_pass and step < recipe.max_steps:
            continue
        loss = _loss(average, valid, output, recipe)
        if loss < best_loss:
            best, best_loss = average.copy(), loss
        if loss < loss_to_beat:
            loss_to_beat, last_gain = loss * (1 - recipe.least_gain), step
        if step - last_gain >= patience:
            break
    return best


def _descend(
    train: _Rows, output: str, recipe: Recipe, rates: NDArray, rng: np.random.Generator
) -> Iterator[Floats]:
    """The flat parameters after each step of Adam: one array, changed in place."""
    widths = _widths(train.inputs, train.targets, recipe)
    form = widths, kernels.ACTIVATIONS.index(recipe.activation), kernels.OUTPUTS.index(output)
    parameters = _first_parameters(widths, rng)
    decay = recipe.weight_decay * (parameters != 0).astype(np.float32)  # Only biases start at 0.
    gradient, moments = np.zeros_like(parameters), np.zeros((2, len(parameters)), np.float32)

    n_rows = len(train.inputs)
    n_batches = -(-n_rows // recipe.batch)
    batch = -(-n_rows // n_batches)
    chunk = -(-batch // -(-batch // _CHUNK_ROWS))
    units, spare = kernels.workspace(widths, chunk), kernels.workspace(widths, chunk)
    predicted = np.empty((chunk, widths[-1]), np.float32)
    weights = train.weights[:, None] / np.float32(batch)
    for step, rate in enumerate(rates):
        if step % n_batches == 0:
            order = rng.permutation(n_rows)
        chosen = order[step % n_batches :: n_batches]
        for start in range(0, len(chosen), chunk):
            rows = chosen[start : start + chunk]
            errors = predicted[: len(rows)]
            kernels.forward(parameters, *form, train.inputs.take(rows, axis=0), units, errors)
            # For each of the three losses, this is the derivative by the last layer's sums.
            errors -= train.targets.take(rows, axis=0)
            errors *= weights.take(rows, axis=0)
            kernels.backward(parameters, *form[:2], errors, units, spare, gradient)
        kernels.adam(parameters, gradient, moments, decay, rate, step + 1)
        yield parameters


def _first_parameters(widths: Indices, rng: np.random.Generator) -> Floats:
    """LeCun's normal weights, as SELU needs; a tenth of that in the last layer, to start calm."""
    shapes = list(pairwise(widths.tolist()))
    weights = [rng.standard_normal((1, n, m), np.float32) / n**0.5 for n, m in shapes]
    weights[-1] /= 10
    return pack(tuple(weights), tuple(np.zeros((1, m), np.float32) for _, m in shapes))[0]


def _loss(parameters: Floats, rows: _Rows, output: str, recipe: Recipe) -> float:
    """The weighted mean over the rows of the cross-entropy, or of the squared error."""
    widths = _widths(rows.inputs, rows.targets, recipe)
    form = widths, kernels.ACTIVATIONS.index(recipe.activation), kernels.OUTPUTS.index(output)
    predicted, targets = np.empty_like(rows.targets), rows.targets
    units = kernels.workspace(widths, kernels.COLUMN_STEP)
    kernels.forward(parameters, *form, rows.inputs, units, predicted)
    if output == "linear":
        losses = (predicted - targets) ** 2
    elif output == "softmax":
        losses = -targets * np.log(predicted)
    else:
        complement = np.maximum(1 - predicted, np.finfo(np.float32).epsneg)
        losses = -targets * np.log(predicted) - (1 - targets) * np.log(complement)
    return float(np.mean(losses.sum(axis=1) * rows.weights, dtype=np.float64))
