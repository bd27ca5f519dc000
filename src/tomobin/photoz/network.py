"""A fitted ensemble of perceptrons, and its predictions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tomobin.errors import InputError
from tomobin.parallel import map_threads, workers
from tomobin.photoz import kernels
from tomobin.photoz.kernels import Floats, Indices

BLOCK_ROWS = 20 * kernels.COLUMN_STEP
FEATURE_LIMIT = 100.0
"""Standardised features are clipped to this many standard deviations."""

_BLOCKS_PER_JOB = 32


def standardise(features: NDArray, mean: Floats, scale: Floats) -> Floats:
    """(features - mean) / scale within `FEATURE_LIMIT`; NaN counts as the mean."""
    with np.errstate(over="ignore"):
        values = np.array(features, np.float32, order="C")
        values -= mean
        values /= scale
    values[np.isnan(values)] = 0
    return np.clip(values, -FEATURE_LIMIT, FEATURE_LIMIT, out=values)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Perceptrons of one shape, whose outputs are averaged. All arrays are float32.

    A row's outputs do not depend, even in the last bit, on the rows that come with it.
    """

    mean: Floats
    """(inputs,), subtracted from the features."""
    scale: Floats
    """(inputs,), which divides them."""
    weights: tuple[Floats, ...]
    """For each layer, (members, its inputs, its outputs)."""
    biases: tuple[Floats, ...]
    """For each layer, (members, its outputs)."""
    activation: str
    """Of the hidden layers: "selu" or "relu"."""
    output: str
    """Of the last layer: "sigmoid", "softmax" or "linear"."""

    def __post_init__(self) -> None:
        if self.activation not in kernels.ACTIVATIONS or self.output not in kernels.OUTPUTS:
            raise ValueError(f"Unknown network functions {self.activation!r}, {self.output!r}.")
        for array in (self.mean, self.scale, *self.weights, *self.biases):
            if not (isinstance(array, np.ndarray) and array.dtype == np.float32 and array.size):
                raise ValueError("A network's arrays must be float32, and not empty.")
            if not np.isfinite(array).all():
                raise ValueError("A network's arrays must be finite.")
        if self.mean.ndim != 1 or self.scale.shape != self.mean.shape or self.scale.min() <= 0:
            raise ValueError("A network needs one mean and one positive scale for each input.")
        if not self.weights or len(self.weights) != len(self.biases):
            raise ValueError("A network needs at least one layer, and biases for each.")
        inputs = len(self.mean)
        for weights, biases in zip(self.weights, self.biases, strict=True):
            fits = biases.ndim == 2 and len(biases) == len(self.biases[0])
            if not fits or weights.shape != (len(biases), inputs, biases.shape[1]):
                raise ValueError(
                    f"Weights {weights.shape} and biases {biases.shape} do not fit the layer below."
                )
            inputs = biases.shape[1]

    @property
    def widths(self) -> Indices:
        """The number of inputs, of units in each hidden layer, and of outputs."""
        return np.array([len(self.mean), *(biases.shape[1] for biases in self.biases)], np.int64)

    def predict(self, features: NDArray) -> Floats:
        """(rows, outputs): the members' mean, after the output function."""
        return self.map_blocks(features, lambda outputs: outputs.mean(axis=0))

    def map_blocks(self, features: NDArray, summarise: Callable[[Floats], NDArray]) -> NDArray:
        """Reduce the members' outputs a block at a time, in threads, and join the results.

        `summarise` maps (members, BLOCK_ROWS, outputs), which it may overwrite, to
        (BLOCK_ROWS, ...), and must treat each row alone. A short block is padded with copies of
        its last row, so that `summarise` always meets one shape and rounds in one way.
        """
        if features.ndim != 2 or features.shape[1] != len(self.mean):
            raise InputError(
                f"The network takes rows of {len(self.mean)} features, not an array of shape "
                f"{features.shape}. Give it the features that it was trained on."
            )
        if len(features) == 0:
            return self.map_blocks(self.mean[None], summarise)[:0]
        members, widths = pack(self.weights, self.biases), self.widths
        activation = kernels.ACTIVATIONS.index(self.activation)
        output = kernels.OUTPUTS.index(self.output)

        def run(rows: NDArray) -> NDArray:
            units = kernels.workspace(widths, kernels.COLUMN_STEP)
            outputs = np.empty((len(members), BLOCK_ROWS, widths[-1]), np.float32)
            summaries = []
            for start in range(0, len(rows), BLOCK_ROWS):
                inputs = standardise(rows[start : start + BLOCK_ROWS], self.mean, self.scale)
                for parameters, out in zip(members, outputs, strict=True):
                    kernels.forward(parameters, widths, activation, output, inputs, units, out)
                outputs[:, len(inputs) :] = outputs[:, len(inputs) - 1, None]
                # A copy, since the summary may be a view of `outputs`.
                summaries.append(summarise(outputs)[: len(inputs)].copy())
            return np.concatenate(summaries)

        # Equal jobs, as many for each thread, and none so long that Ctrl-C has to wait.
        rounds = -(-len(features) // (BLOCK_ROWS * _BLOCKS_PER_JOB * workers()))
        jobs = min(rounds * workers(), -(-len(features) // BLOCK_ROWS))
        return np.concatenate(map_threads(run, np.array_split(features, jobs)))


def pack(weights: tuple[Floats, ...], biases: tuple[Floats, ...]) -> Floats:
    """(members, parameters), in the kernels' order."""
    layers = [
        np.concatenate([matrix.mT, bias[..., None]], axis=2).reshape(len(bias), -1)
        for matrix, bias in zip(weights, biases, strict=True)
    ]
    return np.ascontiguousarray(np.hstack(layers))


def unpack(members: Floats, widths: Indices) -> tuple[tuple[Floats, ...], tuple[Floats, ...]]:
    """The weights and the biases that `pack` joined."""
    ends = np.cumsum((widths[:-1] + 1) * widths[1:])
    layers = [
        flat.reshape(len(members), outputs, -1)
        for flat, outputs in zip(np.split(members, ends[:-1], axis=1), widths[1:], strict=True)
    ]
    return (
        tuple(layer[..., :-1].mT.copy() for layer in layers),
        tuple(layer[..., -1].copy() for layer in layers),
    )
