import numpy as np
import pytest
import torch

from howsure.engines.local.backends.onednn import ZERO
from howsure.engines.local.backends.torch import SIGMOID_TERMS
from howsure.engines.local.backends.x86.int16_sums import INPUT_BOUNDS, QuantizationBounds
from howsure.engines.local.backends.x86.quantise import quantise, quantise_gated

UNBOUNDED = QuantizationBounds()


def restored(rounded, scales):
    return (rounded.astype(np.float32) - ZERO) * scales


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@pytest.mark.parametrize("width", [64, 256, 576])
def test_an_outlier_does_half_the_harm_that_it_would_without_the_rotation(width):
    x, weights, ones = normal(8, width), normal(16, width, seed=1), np.ones(width, np.float32)
    x[:, 5], weights[:, 5] = 60, 0
    product = (
        restored(*quantise(x, ones, 0.0, UNBOUNDED))
        @ restored(*quantise(weights, ones, 0.0, UNBOUNDED)).T
    )
    exact, step = x @ weights.T, 60 / 127
    unrotated = (x / step).round() * step @ weights.T
    assert np.abs(product - exact).mean() < np.abs(unrotated - exact).mean() / 2


@pytest.mark.parametrize("bounds", [UNBOUNDED, INPUT_BOUNDS])
def test_a_row_of_zeros_stays_zero_and_an_overflow_is_not_hidden(bounds):
    x = np.zeros((3, 64), np.float32)
    x[1, 3], x[2, 3] = np.inf, np.nan
    rounded, scales = quantise(x, np.ones(64, np.float32), 0.0, bounds)
    assert (rounded[0] == ZERO).all()
    assert np.isfinite(scales[:, 0]).tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("name", "activation"),
    [("silu", torch.nn.SiLU()), ("gelu_new", torch.nn.GELU(approximate="tanh"))],
)
def test_the_fused_activation_is_torchs(name, activation):
    x, ones = normal(4, 512), np.ones(256, np.float32)
    scales = np.float32([[0.1], [1], [10], [1000]])
    gates, ups = torch.from_numpy(x * scales).chunk(2, dim=1)
    exact, steps = quantise((activation(gates) * ups).numpy(), ones, 0.0, UNBOUNDED)
    rounded, found = quantise_gated(x, scales, ones, *SIGMOID_TERMS[name], UNBOUNDED)
    np.testing.assert_allclose(found, steps, rtol=1e-4)
    assert np.abs(rounded.astype(int) - exact).max() <= 1
