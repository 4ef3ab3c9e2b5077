"""Rows of floats to rows of bytes, each in one pass through the cache.

A few channels of a transformer's activations are hundreds of times larger than the rest, and would
use up the whole range of a byte. A Hadamard rotation spreads them over their neighbours first. The
weights get the same rotation, so the product is unchanged. Each row has its own scale, taken from
that row alone: no sample text sets it, and no other question affects it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from ..onednn import BLOCK, ZERO
from .int16_sums import GROUP_WORDS, QuantizationBounds
from .jit import kernel, scratch

Singles = NDArray[np.float32]
Bytes = NDArray[np.uint8]

_WIDE_BLOCK = 256
_GROUP_BYTES = 4 * GROUP_WORDS
# Rounding moves each integer by up to a half, which adds 2 to a group's norm and 1 to a pair's sum.
_NORM_MARGIN, _PAIR_MARGIN = 2.01, 1.01
_f32 = np.float32


def _emit_hadamard(_: Any, row: Any, start: Any, size: Any) -> Any:
    """The unnormalised transform of row[start : start + size], in vector registers."""
    n = size.literal_value
    floats, lanes = ir.VectorType(ir.FloatType(), n), ir.VectorType(ir.IntType(32), n)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        data = context.make_array(row)(context, builder, args[0]).data
        block = builder.bitcast(builder.gep(data, [args[1]]), floats.as_pointer())
        x = builder.load(block, align=4)
        for bit in (1 << stage for stage in range(n.bit_length() - 1)):
            partners = builder.shuffle_vector(x, x, lanes([i ^ bit for i in range(n)]))
            signed = builder.fmul(x, floats([-1.0 if i & bit else 1.0 for i in range(n)]))
            x = builder.fadd(partners, signed)
        builder.store(x, block, align=4)

    return types.void(row, start, size), emit


_hadamard: Any = intrinsic(prefer_literal=True)(_emit_hadamard)


def _emit_squared_norm(_: Any, row: Any, start: Any, scale: Any) -> Any:
    """The larger squared norm of the two lanes' groups in scale · row[start:][:_GROUP_BYTES]."""
    floats = ir.VectorType(ir.FloatType(), _GROUP_BYTES)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        def select(vector: Any, indices: Sequence[int]) -> Any:
            mask = ir.VectorType(cgutils.int32_t, len(indices))(list(indices))
            return builder.shuffle_vector(vector, vector, mask)

        data = context.make_array(row)(context, builder, args[0]).data
        pointer = builder.bitcast(builder.gep(data, [args[1]]), floats.as_pointer())
        factor = builder.insert_element(floats(None), args[2], cgutils.int32_t(0))
        values = builder.fmul(builder.load(pointer, align=4), select(factor, [0] * _GROUP_BYTES))
        sums = builder.fmul(values, values)
        while (half := sums.type.count // 2) >= 4:
            sums = builder.fadd(select(sums, range(half)), select(sums, range(half, 2 * half)))
        sums = builder.fadd(select(sums, [0, 2]), select(sums, [1, 3]))
        low, high = (builder.extract_element(sums, cgutils.int32_t(lane)) for lane in range(2))
        return builder.select(builder.fcmp_ordered(">", low, high), low, high)

    return types.float32(row, start, types.float32), emit


_compute_squared_norm: Any = intrinsic(_emit_squared_norm)


@kernel
def _compute_excess(row: Singles, scale: np.float32, bounds: QuantizationBounds) -> np.float32:
    """Return the factor, at least 1, by which scale · row must shrink to round within `bounds`."""
    squared_norm = pair_sum = _f32(0)
    if bounds.group_norm < np.inf:
        for start in range(0, len(row), _GROUP_BYTES):
            squared_norm = max(squared_norm, _compute_squared_norm(row, start, scale))
    if bounds.pair_sum < np.inf:
        for pair in range(len(row) // 2):
            pair_sum = max(pair_sum, abs(row[2 * pair] + row[2 * pair + 1]) * scale)
    norm_excess = np.sqrt(squared_norm) / (bounds.group_norm - _NORM_MARGIN)
    return _f32(max(1.0, norm_excess, pair_sum / (bounds.pair_sum - _PAIR_MARGIN)))


@kernel
def _rotate_and_round(row: Singles, out: Bytes, bounds: QuantizationBounds) -> np.float32:
    wide = len(row) - len(row) % _WIDE_BLOCK
    for start in range(0, wide, _WIDE_BLOCK):
        _hadamard(row, start, _WIDE_BLOCK)
    for start in range(wide, len(row), BLOCK):
        _hadamard(row, start, BLOCK)
    for j in range(len(row) - wide):
        row[wide + j] *= _f32(2)  # To the wide blocks' gain.
    # Floats without their sign order as integers do, and an integer maximum vectorises.
    bits = row.view(np.int32)
    largest = np.int32(16 << 23)  # 2⁻¹¹¹, so that the inverse of a zero row's step is finite.
    for j in range(len(row)):
        largest = max(largest, np.int32(bits[j] & np.int32(0x7FFFFFFF)))
    step = np.int32(largest).view(np.float32) / _f32(127)
    step *= _compute_excess(row, _f32(1) / step, bounds)
    inverse = _f32(1) / step
    for j in range(len(row)):
        out[j] = np.int32(row[j] * inverse + _f32(ZERO + 0.5))
    return step / _f32(_WIDE_BLOCK**0.5)


@kernel
def quantise(
    x: Singles, gain: Singles, epsilon: float, bounds: QuantizationBounds
) -> tuple[Bytes, Singles]:
    """Bytes and scales of x · gain, rotated. With `epsilon` above 0, x is RMS-normalised first."""
    rows, width = x.shape
    out, scales = np.empty((rows, width), np.uint8), np.empty((rows, 1), np.float32)
    row = scratch(1, width)[0].view(np.float32)
    for i in range(rows):
        squares = _f32(0)
        for j in range(width):
            squares += x[i, j] * x[i, j]
            row[j] = x[i, j] * gain[j]
        scales[i, 0] = _rotate_and_round(row, out[i], bounds)
        if epsilon > 0:
            scales[i, 0] /= np.sqrt(squares / width + epsilon)
    return out, scales


@kernel
def quantise_gated(
    x: Singles,
    x_scales: Singles,
    gain: Singles,
    linear: float,
    cubic: float,
    bounds: QuantizationBounds,
) -> tuple[Bytes, Singles]:
    """As `quantise`, of g · sigmoid(linear · g + cubic · g³) · u, where x · x_scales is [g, u]."""
    rows, width = len(x), len(gain)
    out, scales = np.empty((rows, width), np.uint8), np.empty((rows, 1), np.float32)
    row = scratch(1, width)[0].view(np.float32)
    a, b, limit = _f32(-linear / 64), _f32(-cubic / 64), _f32(20 / 64)
    for i in range(rows):
        gates, ups, scale = x[i, :width], x[i, width:], x_scales[i, 0]
        for j in range(width):
            g = gates[j] * scale
            # exp(y) as exp(y / 64)⁶⁴: a call to the C library would stop the loop vectorising.
            y = min(max(g * (a + b * g * g), -limit), limit)
            e = _f32(1) + y * (_f32(1) + y * (_f32(1 / 2) + y * (_f32(1 / 6) + y * _f32(1 / 24))))
            for _ in range(6):
                e *= e
            row[j] = g * ups[j] * scale * gain[j] / (_f32(1) + e)
        scales[i, 0] = _rotate_and_round(row, out[i], bounds)
    return out, scales
