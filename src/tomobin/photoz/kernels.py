"""The compiled element-wise steps of a perceptron, in float32."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float32]
F = np.float32

IDENTITY, RELU, SELU = range(3)
SELU_SCALE = F(1.0507009873554805)
SELU_DEPTH = F(1.7580993408473766)
TINY = F(1e-15)

kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "nnan", "nsz"})


@kernel
def exp_negative(x: np.float32) -> np.float32:
    """exp(x) for x <= 0, floored at exp(-30)."""
    t = max(x, F(-30)) * F(1.4426950408889634)
    shifted = F(t + F(12583039))
    r = t - (shifted - F(12583039))
    p = F(1.3400432e-3) * r + F(9.6760367e-3)
    p = p * r + F(5.5503272e-2)
    p = p * r + F(2.4022107e-1)
    p = p * r + F(6.9314718e-1)
    return (p * r + F(1)) * np.int32(shifted.view(np.int32) << 23).view(np.float32)


@kernel
def activate(values: Floats, bias: Floats, activation: int) -> None:
    for i in range(len(values)):
        for j in range(len(bias)):
            values[i, j] += bias[j]
    flat = values.reshape(values.size)
    if activation == RELU:
        for j in range(len(flat)):
            flat[j] = max(flat[j], F(0))
    elif activation == SELU:
        for j in range(len(flat)):
            x = flat[j]
            flat[j] = SELU_SCALE * max(x, F(0)) + SELU_DEPTH * (exp_negative(min(x, F(0))) - F(1))


@kernel
def times_slope(delta: Floats, values: Floats, activation: int) -> None:
    for j in range(len(delta)):
        y = values[j]
        if activation == RELU:
            delta[j] = delta[j] if y > 0 else F(0)
        else:
            delta[j] *= SELU_SCALE if y > 0 else y + SELU_DEPTH


@kernel
def adam(values: Floats, gradient: Floats, first: Floats, second: Floats, rate: F, keep: F) -> None:
    for j in range(len(values)):
        g = gradient[j] if abs(gradient[j]) > TINY else F(0)
        m = F(0.9) * first[j] + F(0.1) * g
        v = max(F(0.999) * second[j] + F(0.001) * g * g, TINY * TINY)
        w = keep * values[j] - rate * m / (np.sqrt(v) + F(1e-8))
        first[j] = m if abs(m) > TINY else F(0)
        second[j] = v
        values[j] = w if abs(w) > TINY else F(0)


def finish(values: Floats, output: str) -> None:
    if output == "sigmoid":
        values[...] = 1 / (1 + np.exp(-np.clip(values, -30, 30)))
    elif output == "softmax":
        values -= values.max(axis=-1, keepdims=True)
        np.exp(np.maximum(values, -30, out=values), out=values)
        values /= values.sum(axis=-1, keepdims=True)
