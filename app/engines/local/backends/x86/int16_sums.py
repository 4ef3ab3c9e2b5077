"""Exact int8 matrix multiplication without VNNI, with partial sums in 16-bit lanes.

`vpmaddubsw` multiplies unsigned input bytes by signed weights, and adds each adjacent pair into a
16-bit lane. Widening each result to 32 bits costs a second multiplication, so a lane first
accumulates a group of GROUP_WORDS results. Quantization keeps that exact:

- No two adjacent weights sum to more than 128 in magnitude, so `vpmaddubsw` cannot saturate.
- A lane starts at −ZERO times its weights' sum, modulo 2¹⁶, which cancels the inputs' zero point.
- The remaining signed dot product is at most the product of the two groups' Euclidean norms
  (Cauchy–Schwarz), and the bounds on those multiply to less than 2¹⁵.

After the Hadamard rotation, these bounds add about 30% to the error of full-range int8.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..onednn import ZERO
from .vectors import LANES, Matrix, Place, Vector, loop

GROUP_WORDS = 8


class QuantizationBounds(NamedTuple):
    """Upper bounds on a quantized row's integers, in addition to ±127. Infinity disables one."""

    group_norm: float = np.inf
    pair_sum: float = np.inf


INPUT_BOUNDS = QuantizationBounds(group_norm=202.0)
WEIGHT_BOUNDS = QuantizationBounds(group_norm=162.0, pair_sum=128.0)


def compute_lane_offsets(weight: NDArray[np.int8]) -> NDArray[np.int32]:
    """Return [outputs, groups] words, each with the initial values of its two 16-bit lanes."""
    pairs = weight[:, 0::2].astype(np.int16) + weight[:, 1::2]
    sums = np.einsum("ogwl->ogl", pairs.reshape(len(weight), -1, GROUP_WORDS, 2))
    offsets: NDArray[np.int32] = np.ascontiguousarray(sums * np.int16(-ZERO)).view(np.int32)
    return offsets[..., 0]


def emit_tile_sums(
    builder: Any,
    inputs: Matrix,
    rows: Sequence[Any],
    panel: Matrix,
    lane_offsets: Matrix,
    panel_index: Any,
    prefetch: Callable[[Any], None],
) -> dict[tuple[int, int], Vector]:
    """Emit the int32 sums of `rows` of `inputs` times `panel`, keyed by row and column offset."""
    columns, group_words = (0, LANES), panel.rows.type(GROUP_WORDS)
    keys = [(row_index, column) for row_index in range(len(rows)) for column in columns]
    totals, partials = ({key: Place.variable(builder, 0) for key in keys} for _ in range(2))
    group_count = builder.udiv(panel.rows, group_words)
    with loop(builder, group_count) as group:
        offset_row = builder.add(builder.mul(panel_index, group_count), group)
        for (_, column), partial in partials.items():
            partial.set(lane_offsets.at(offset_row, None, across=column).get())
        with loop(builder, group_words) as word:
            step = builder.add(builder.mul(group, group_words), word)
            prefetch(step)
            weights = {column: panel.at(step, None, across=column).get() for column in columns}
            for row_index, row in enumerate(rows):
                values = inputs.at(row, step).first()
                for column in columns:
                    partial = partials[row_index, column]
                    partial.set(partial.get().add_pair_products(values, weights[column]))
        for key, total in totals.items():
            total.set(total.get().add_widened(partials[key].get()))
    return {key: total.get() for key, total in totals.items()}
