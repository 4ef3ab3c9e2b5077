"""Matrix products a tile at a time, with the tile's sums in registers.

An operand's word holds one fp32 value, two in bf16 or four bytes, and one instruction multiplies
any of those. Unlike oneDNN's, these kernels serve every number of rows, and fetch weights ahead.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from . import int16_sums
from .jit import kernel
from .vectors import LANES, Matrix, Place, Vector, loop

# With AVX-512, tiles of 6 × 64 or 12 × 32 run at half this speed or less.
ROWS, COLUMNS = LANES // 2, 2 * LANES
HALVES = 0, LANES
_PANEL_STEP, _CACHE_LINE = 4 * COLUMNS, 64


def sum_tile(
    builder: Any,
    like: Any,
    a: Matrix,
    rows: Sequence[Any],
    b: Matrix,
    column: Any,
    meanwhile: Callable[[Any], None] = lambda step: None,
) -> dict[tuple[int, int], Vector]:
    """These rows of a, times COLUMNS columns of b, by row and half. Words hold `like`'s values."""
    sums = {(r, c): Place.variable(builder, 0) for r in range(ROWS) for c in HALVES}
    with loop(builder, b.rows) as step:
        meanwhile(step)
        rights = {c: b.at(step, column, across=c).get() for c in HALVES}
        for r, row in enumerate(rows):
            left = a.at(row, step).first()
            for c, right in rights.items():
                sums[r, c].set(sums[r, c].get().plus_products(left, right, like.dtype.bitwidth))
    return {place: total.get() for place, total in sums.items()}


def _emit_tile(
    _: Any,
    arrays: Any,
    row: Any,
    ahead: Any,
    stride: Any,
    add: Any,
    like: Any,
    lane_offsets: Any,
    panel_index: Any,
) -> Any:
    """One tile of `multiply`. Each step fetches `stride` bytes further `ahead` of its panel."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        x, panel, by_row, by_column, out = Matrix.each(context, builder, arrays, args[0])
        row, ahead, stride, adding = args[1:5]
        # Past the last row, a tile repeats it. So all of `out` is read before any is written.
        rows = [x.nearest_row(builder.add(row, row.type(r))) for r in range(ROWS)]

        def fetch(step: Any) -> None:
            panel.prefetch(builder.add(ahead, builder.mul(step, stride)))

        if lane_offsets == types.none:
            totals = sum_tile(builder, like, x, rows, panel, None, fetch)
        else:
            offsets = Matrix(context, builder, lane_offsets, args[6])
            totals = int16_sums.emit_tile_sums(builder, x, rows, panel, offsets, args[7], fetch)
        results = {}
        for (r, c), total in totals.items():
            scale, offset = (by_column.at(None, None, i, c).get() for i in range(2))
            if like.dtype == types.uint8:
                total = total.whole_plus(offset)
            results[r, c] = total * scale * by_row.at(rows[r], None).first()
        places = {(r, c): out.at(rows[r], None, across=c) for r, c in results}
        with builder.if_else(adding) as (add, replace):
            with add:
                sums = {at: place.get() + results[at] for at, place in places.items()}
                for at, place in places.items():
                    place.set(sums[at])
            with replace:
                for at, place in places.items():
                    place.set(results[at])

    return types.void(arrays, row, ahead, stride, add, like, lane_offsets, panel_index), emit


_tile: Any = intrinsic(_emit_tile)


@kernel
def multiply(
    x: NDArray[Any],
    panels: NDArray[np.uint32],
    by_row: NDArray[np.float32],
    by_column: NDArray[np.float32],
    out: NDArray[np.float32],
    adding: bool,
    lane_offsets: NDArray[np.uint32] | None,
) -> None:
    """out (+)= x W · by_row · by_column[0], where W is [panels, words, COLUMNS].

    For bytes, by_column[1] holds integers to add to the sums first. If x is several times as wide
    as W is deep, each part of it meets its own share of the panels. `lane_offsets`,
    [panels · groups, COLUMNS], selects the byte arithmetic of `int16_sums`.
    """
    words, depth = x.view(np.uint32), panels.shape[1]
    parts, tiles = words.shape[1] // depth, -(-len(x) // ROWS)
    # Between them, a panel's tiles fetch the next panel from memory.
    stride = min(-(-_PANEL_STEP // max(tiles, 1)), _CACHE_LINE)
    for p in range(len(panels)):
        part, columns = words[:, p * parts // len(panels) * depth :], slice(p * COLUMNS, None)
        arrays = part, panels[p], by_row, by_column[:, columns], out[:, columns]
        for tile in range(tiles):
            ahead = depth * (_PANEL_STEP + tile * stride)
            _tile(arrays, tile * ROWS, ahead, stride, adding, x, lane_offsets, p)
