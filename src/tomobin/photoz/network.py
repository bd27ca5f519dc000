"""A fitted ensemble of perceptrons, and its predictions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tomobin.parallel import map_threads
from tomobin.photoz import kernels
from tomobin.photoz.kernels import Floats

ACTIVATIONS = {"selu": kernels.SELU, "relu": kernels.RELU}
BLOCK = 512


def standardise(features: NDArray, mean: Floats, scale: Floats) -> Floats:
    with np.errstate(over="ignore"):
        values = (np.asarray(features, np.float32) - mean) / scale
    return np.ascontiguousarray(np.nan_to_num(np.clip(values, -100, 100)))


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Perceptrons of one shape; weights are (members, inputs, outputs) for each layer."""

    mean: Floats
    scale: Floats
    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]
    activation: str
    output: str

    def predict(self, features: NDArray) -> Floats:
        """(rows, outputs): the members' mean, after the output function."""
        return self.map_blocks(features, lambda outputs: outputs.mean(axis=0))

    def map_blocks(self, features: NDArray, summarise: Callable[[Floats], NDArray]) -> NDArray:
        """Join `summarise((members, block rows, outputs))` over blocks of rows."""

        def run(start: int) -> NDArray:
            rows = features[start : start + BLOCK]
            block = np.zeros((BLOCK, len(self.mean)), np.float32)
            block[: len(rows)] = standardise(rows, self.mean, self.scale)
            outputs = []
            for member in range(len(self.weights[0])):
                values = block
                for weights, bias in zip(self.weights, self.biases, strict=True):
                    values = values @ weights[member]
                    last = weights is self.weights[-1]
                    kernels.activate(
                        values, bias[member], 0 if last else ACTIVATIONS[self.activation]
                    )
                kernels.finish(values, self.output)
                outputs.append(values[: len(rows)])
            return summarise(np.stack(outputs))

        return np.concatenate(map_threads(run, range(0, max(len(features), 1), BLOCK)))
