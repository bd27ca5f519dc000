"""The compiled passes against plain float64 NumPy."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from tomobin.photoz import kernels
from tomobin.photoz.network import unpack

# Every remainder of the tiles' height and width, and a network without hidden layers.
SHAPES = [(3, 7, 10, 5, 2), (1, 1, 4, 3), (6, 1), (10, 100, 200, 100, 50, 1)]


def plain_forward(parameters, widths, activation, output, values):
    weights, biases = unpack(parameters[None].astype(float), widths)
    for layer, (matrix, bias) in enumerate(zip(weights, biases, strict=True)):
        if layer and activation == "relu":
            values = np.maximum(values, 0)
        elif layer:
            negative = 1.6732632423543772 * np.expm1(np.minimum(values, 0))
            values = 1.0507009873554805 * np.where(values > 0, values, negative)
        values = values @ matrix[0] + bias[0]
    return {"sigmoid": expit(values), "softmax": softmax(values, axis=1), "linear": values}[output]


def plain_loss(predicted, targets, output):
    if output == "linear":
        return ((predicted - targets) ** 2).sum() / 2
    loss = -(targets * np.log(predicted)).sum()
    return loss - ((1 - targets) * np.log1p(-predicted)).sum() if output == "sigmoid" else loss


def network(shape, rows):
    rng = np.random.default_rng(0)
    widths = np.array(shape, np.int64)
    size = ((widths[:-1] + 1) * widths[1:]).sum()
    parameters = rng.normal(0, max(shape) ** -0.5, size).astype(np.float32)
    return parameters, widths, rng.standard_normal((rows, shape[0]), np.float32)


def forward(parameters, widths, activation, output, inputs, units):
    out = np.empty((len(inputs), widths[-1]), np.float32)
    codes = kernels.ACTIVATIONS.index(activation), kernels.OUTPUTS.index(output)
    kernels.forward(parameters, widths, *codes, inputs, units, out)
    return out


@pytest.mark.parametrize("output", kernels.OUTPUTS)
@pytest.mark.parametrize("activation", kernels.ACTIVATIONS)
@pytest.mark.parametrize("shape", SHAPES)
def test_forward_matches_float64(shape, activation, output):
    parameters, widths, inputs = network(shape, 131)
    found = forward(parameters, widths, activation, output, inputs, kernels.workspace(widths, 48))
    expected = plain_forward(parameters, widths, activation, output, inputs)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


def test_small_probabilities_keep_their_digits_and_never_reach_zero():
    widths, identity = np.array([1, 1]), np.float32([1, 0])
    sums = np.float32([*np.linspace(-30, 30, 5001), -1e30, 1e30])[:, None]
    found = forward(identity, widths, "relu", "sigmoid", sums, kernels.workspace(widths, 48))
    np.testing.assert_allclose(found, expit(np.maximum(sums.astype(float), -30)), rtol=2e-6)


@pytest.mark.parametrize("output", kernels.OUTPUTS)
@pytest.mark.parametrize("activation", kernels.ACTIVATIONS)
@pytest.mark.parametrize("shape", SHAPES[:3])
def test_gradient_matches_finite_differences(shape, activation, output):
    parameters, widths, inputs = network(shape, 131)
    targets = np.random.default_rng(1).dirichlet(np.ones(shape[-1]), len(inputs))
    units, spare = kernels.workspace(widths, 96), kernels.workspace(widths, 96)
    guarded = np.zeros(len(parameters) + 64, np.float32)
    gradient = guarded[32:-32]
    code = kernels.ACTIVATIONS.index(activation)
    for rows in (slice(96), slice(96, None)):  # The second chunk leaves stale columns behind.
        predicted = forward(parameters, widths, activation, output, inputs[rows], units)
        errors = np.float32(predicted - targets[rows])
        kernels.backward(parameters, widths, code, errors, units, spare, gradient)

    def loss(moved):
        return plain_loss(plain_forward(moved, widths, activation, output, inputs), targets, output)

    steps = 1e-7 * np.eye(len(parameters))
    expected = [(loss(parameters + step) - loss(parameters - step)) / 2e-7 for step in steps]
    np.testing.assert_allclose(gradient, expected, rtol=1e-4, atol=1e-4)
    assert not guarded[:32].any() and not guarded[-32:].any()


def test_adam_matches_the_textbook():
    rng = np.random.default_rng(0)
    parameters, decay = rng.standard_normal(37, np.float32), rng.random(37, np.float32)
    moments = np.zeros((2, 37), np.float32)
    expected, mean, square = parameters.astype(float), 0, 0
    for step in range(1, 30):
        gradient = rng.standard_normal(37, np.float32)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        direction = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        expected -= 0.01 * (direction + decay * expected)
        kernels.adam(parameters, gradient, moments, decay, 0.01, step)
        assert not gradient.any()
    np.testing.assert_allclose(parameters, expected, atol=1e-5)


def test_a_dead_unit_leaves_no_denormal_numbers():
    parameters, gradient, decay = np.ones((3, 9), np.float32)
    moments = np.zeros((2, 9), np.float32)
    moments[1] = 1e-38
    gradient *= 1e-14
    for step in range(1, 1000):
        kernels.adam(parameters, gradient, moments, decay, 0.1, step)
        state = np.abs(np.vstack([parameters, moments]))
        assert ((state == 0) | (state >= np.finfo(np.float32).tiny)).all()
