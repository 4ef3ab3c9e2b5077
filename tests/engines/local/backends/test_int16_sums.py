import numpy as np
import pytest
import torch
from scipy.linalg import hadamard

from howsure.engines.local.backends import onednn
from howsure.engines.local.backends.x86.int16_sums import GROUP_WORDS, INPUT_BOUNDS, WEIGHT_BOUNDS
from howsure.engines.local.backends.x86.products import build_int16_product
from howsure.engines.local.backends.x86.quantise import quantise
from tests.processor import require_instructions


@pytest.fixture(autouse=True)
def avx2():
    require_instructions(onednn.is_x86(), "AVX2")


def build_rows(width):
    """Return Gaussian rows, and rows that the rotation turns into the worst cases for overflow."""
    indices = np.arange(width)
    patterns = [
        np.ones(width),
        (-1.0) ** indices,
        indices % 4 < 2,
        indices % 4 >= 2,
        indices < 2,
        (indices % 4 < 2) & (indices < 4 * GROUP_WORDS),
    ]
    block = min(width & -width, 256)
    unrotated = (np.reshape(patterns, (-1, block)) @ hadamard(block)).reshape(-1, width)
    gaussian = np.random.default_rng(0).standard_normal((20, width))
    return np.float32([*unrotated, *-unrotated, *gaussian])


def quantize_to_integers(rows, bounds):
    quantized, _ = quantise(rows, np.ones(rows.shape[1], np.float32), 0.0, bounds)
    return quantized.astype(np.int64) - onednn.ZERO


def compute_group_norms(integers):
    return np.sqrt((integers.reshape(len(integers), -1, GROUP_WORDS, 2, 2) ** 2).sum(axis=(2, 4)))


def test_the_bounds_rule_out_overflow_and_saturation():
    assert INPUT_BOUNDS.group_norm * WEIGHT_BOUNDS.group_norm < 2**15
    assert 255 * WEIGHT_BOUNDS.pair_sum < 2**15


@pytest.mark.parametrize("bounds", [INPUT_BOUNDS, WEIGHT_BOUNDS])
@pytest.mark.parametrize("magnitude", [1e-30, 1, 1e30])
def test_quantized_rows_are_within_their_bounds_and_reach_one(bounds, magnitude):
    integers = quantize_to_integers(build_rows(1024) * np.float32(magnitude), bounds)
    fractions = [
        np.abs(integers).max(axis=1) / 127,
        compute_group_norms(integers).max(axis=(1, 2)) / bounds.group_norm,
        np.abs(integers[:, 0::2] + integers[:, 1::2]).max(axis=1) / bounds.pair_sum,
    ]
    assert np.max(fractions) <= 1
    assert np.max(fractions, axis=0).min() > 0.97


@pytest.mark.parametrize(("output_count", "width"), [(32, 64), (32, 2816), (19, 256)])
@pytest.mark.parametrize("row_count", [1, 13, 32])
def test_products_are_exact_and_write_only_their_rows(output_count, width, row_count):
    rows = build_rows(width)
    weights = quantize_to_integers(rows[:output_count], WEIGHT_BOUNDS)
    inputs = quantize_to_integers(rows[:row_count], INPUT_BOUNDS)
    multiply = build_int16_product(torch.from_numpy(np.int8(weights)), torch.ones(output_count))
    input_bytes, expected = np.uint8(inputs + onednn.ZERO), inputs @ weights.T
    np.testing.assert_array_equal(multiply(input_bytes), expected)

    output = torch.ones(row_count + 9, output_count)
    multiply(input_bytes, np.full((row_count, 1), 2, np.float32), output[1 : row_count + 1])
    np.testing.assert_array_equal(output[1 : row_count + 1], 1 + 2 * expected)
    assert (output[0] == 1).all() and (output[row_count + 1 :] == 1).all()
