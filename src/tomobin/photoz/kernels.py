"""The compiled passes of one perceptron, in float32. They hold no GIL and allocate nothing.

`widths` counts the inputs, each hidden layer's units and the outputs. `parameters` is flat: for
each layer a matrix (outputs, inputs + 1), whose last column is the bias. `units` comes from
`workspace`: a column per galaxy, and for each layer its values followed by a row of ones.
Callers answer for the shapes, since nothing here checks bounds.

There is no fast-math, so a loop's vector body and scalar tail round alike. LLVM turns an in-place
`max` into a masked store, which is slow on AMD, so the two here are written in roundabout ways.
"""

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy.typing import NDArray

from tomobin.photoz.kernels_simd import (
    TILE_GALAXIES,
    TILE_HEIGHT,
    TILE_WIDTH,
    dot_tile,
    multiply_add,
    product_tile,
)

F = np.float32
Floats = NDArray[np.float32]
Indices = NDArray[np.int64]
Bytes = int | np.int64

ACTIVATIONS = ("selu", "relu")
OUTPUTS = ("sigmoid", "softmax", "linear")
_SELU, _SIGMOID, _SOFTMAX = 0, 0, 1

COLUMN_STEP = 48
"""A workspace's columns come in multiples of this: whole tiles on any CPU."""

_LOG2_E = F(np.log2(np.e))
_SELU_SLOPE = F(1.0507009873554805)
_SELU_DEPTH = F(1.7580993408473766)
# Smaller numbers are flushed to zero before they turn denormal, which stalls some CPUs.
_TINY = F(1e-15)

_kernel = njit(cache=True, nogil=True, error_model="numpy")
_part = register_jitable(error_model="numpy")  # Compiled without a wrapper, which is quicker.


def workspace(widths: Indices, columns: int) -> Floats:
    """Ones, (sum(widths + 1), at least `columns`), starting on a cache line."""
    shape = (int(widths.sum()) + len(widths), -(-columns // COLUMN_STEP) * COLUMN_STEP)
    memory = np.ones(shape[0] * shape[1] + 16, F)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + shape[0] * shape[1]].reshape(shape)


@_part
def _flush(x: F) -> F:
    return F(0) if abs(x) < _TINY else x


@_part
def _exp(x: F) -> F:
    """exp(x) for x <= 0, to a few parts in 1e6 and floored at exp(-30), in a form that vectorises.

    With x / ln 2 = n + r, a polynomial gives 2^r, and n goes straight into the exponent's bits.
    """
    x = x if x > F(-30) else F(-30)
    rounder = F(1.5 * 2**23 + 127)  # Adding it leaves n + 127 in the lowest bits.
    rounded = F(multiply_add(x, _LOG2_E, rounder))
    r = multiply_add(x, _LOG2_E, rounder - rounded)
    series = multiply_add(F(1.3400432e-3), r, F(9.6760367e-3))
    series = multiply_add(multiply_add(series, r, F(0.055503272)), r, F(0.24022107))
    series = multiply_add(multiply_add(series, r, F(0.69314718)), r, F(1))
    return series * np.int32(rounded.view(np.int32) << 23).view(np.float32)


@_part
def _multiply(a: np.int64, a_row: Bytes, a_step: Bytes, b: Floats, c: Floats) -> None:
    """c = a @ b, for the matrix at address `a` with strides (a_row, a_step) in bytes."""
    stride = b.strides[0]
    for column in range(0, stride, 4 * TILE_GALAXIES):
        source, target = np.int64(b.ctypes.data) + column, np.int64(c.ctypes.data) + column
        for i in range(0, len(c), TILE_HEIGHT):
            product_tile(
                a + i * a_row,
                a_row,
                a_step,
                source,
                target + i * stride,
                stride,
                len(c) - i,
                len(b),
            )


@_part
def _activate(values: Floats, activation: int) -> None:
    flat = values.ravel()
    if activation == _SELU:
        for j in range(len(flat)):
            x = flat[j]
            negative = multiply_add(_SELU_DEPTH, _exp(x), -_SELU_DEPTH)
            flat[j] = _SELU_SLOPE * x if x > F(0) else negative
    else:
        for j in range(len(flat)):
            flat[j] = F(0.5) * (flat[j] + abs(flat[j]))


@_part
def _softmax(values: Floats, spare: Floats) -> None:
    height, width = values.shape
    for g in range(width):
        spare[g] = values[0, g]
    for i in range(height):
        for g in range(width):
            spare[g] = (values[i, g] if values[i, g] > spare[g] else spare[g]) + F(0)
    for i in range(height):
        for g in range(width):
            values[i, g] = _exp(values[i, g] - spare[g])
    for g in range(width):
        spare[g] = 0
    for i in range(height):
        for g in range(width):
            spare[g] += values[i, g]
    for i in range(height):
        for g in range(width):
            values[i, g] /= spare[g]


@_part
def _sigmoid(values: Floats) -> None:
    flat = values.ravel()
    for j in range(len(flat)):
        small = _exp(-abs(flat[j]))
        flat[j] = (F(1) if flat[j] > F(0) else small) / (F(1) + small)


@_kernel
def forward(
    parameters: Floats,
    widths: Indices,
    activation: int,
    output: int,
    inputs: Floats,
    units: Floats,
    out: Floats,
) -> None:
    """Fill `out` (rows, outputs) from standardised `inputs`, a workspace of rows at a time."""
    for start in range(0, len(inputs), units.shape[1]):
        count = min(units.shape[1], len(inputs) - start)
        for g in range(count):
            for i in range(inputs.shape[1]):
                units[i, g] = inputs[start + g, i]
        matrix, row = np.int64(parameters.ctypes.data), 0
        for layer in range(1, len(widths)):
            below = units[row : row + widths[layer - 1] + 1]
            row += len(below)
            values = units[row : row + widths[layer]]
            _multiply(matrix, 4 * len(below), np.int64(4), below, values)
            matrix += 4 * len(below) * len(values)
            if layer < len(widths) - 1:
                _activate(values, activation)
        if output == _SOFTMAX:
            _softmax(values, units[-1])  # No layer reads the last row of ones.
        elif output == _SIGMOID:
            _sigmoid(values)
        for g in range(count):
            for i in range(len(values)):
                out[start + g, i] = values[i, g]


@_kernel
def backward(
    parameters: Floats,
    widths: Indices,
    activation: int,
    errors: Floats,
    units: Floats,
    spare: Floats,
    gradient: Floats,
) -> None:
    """Add to `gradient`, for the rows that `forward` has left in `units`.

    `errors` (rows, outputs) is the loss's derivative by the last layer's sums. Each layer's
    values are overwritten by its own such derivative. `spare` is a second workspace.
    """
    stride = units.strides[0]
    offset, row = 4 * len(parameters), len(units) - 1 - widths[-1]
    for g in range(units.shape[1]):
        for i in range(errors.shape[1]):
            units[row + i, g] = _flush(errors[g, i]) if g < len(errors) else F(0)
    for layer in range(len(widths) - 1, 0, -1):
        height, width = widths[layer], widths[layer - 1] + 1
        delta, values = units[row : row + height], units[row - width : row - 1]
        offset, row = offset - 4 * height * width, row - width
        for i in range(0, height, TILE_HEIGHT):
            a = np.int64(delta.ctypes.data) + i * stride
            c = np.int64(gradient.ctypes.data) + offset + 4 * i * width
            for j in range(0, width, TILE_WIDTH):
                b = np.int64(values.ctypes.data) + j * stride
                dot_tile(a, b, stride, c + 4 * j, 4 * width, height - i, width - j)
        if layer > 1:
            matrix = np.int64(parameters.ctypes.data) + offset
            _multiply(matrix, np.int64(4), 4 * width, delta, spare[: len(values)])
            flat, passed = values.ravel(), spare.ravel()
            for j in range(len(flat)):
                if activation == _SELU:
                    slope = _SELU_SLOPE if flat[j] > F(0) else flat[j] + _SELU_DEPTH
                else:
                    slope = F(1) if flat[j] > F(0) else F(0)
                flat[j] = _flush(passed[j] * slope)


@_kernel
def adam(
    parameters: Floats, gradient: Floats, moments: Floats, decay: Floats, rate: float, step: int
) -> None:
    """Step number `step` (from 1) of AdamW; `moments` is (2, parameters). Zeroes `gradient`."""
    size = F(rate * np.sqrt(1 - 0.999**step) / (1 - 0.9**step))
    for j in range(len(parameters)):
        g = _flush(gradient[j])
        mean = _flush(F(0.9) * moments[0, j] + F(0.1) * g)
        square = F(0.999) * moments[1, j] + F(0.001) * (g * g + _TINY * _TINY)
        change = size * mean / (np.sqrt(square) + F(1e-8)) + F(rate) * decay[j] * parameters[j]
        parameters[j] = _flush(parameters[j] - change)
        gradient[j], moments[0, j], moments[1, j] = 0, mean, square
