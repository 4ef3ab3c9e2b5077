"""Products with a layer's weights, each by the fastest means that the device has."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from .. import onednn
from ..onednn import ZERO
from . import tiles
from .int16_sums import compute_lane_offsets
from .quantise import Bytes, Singles
from .vectors import MULTIPLIES

_UNSIGNED = {4: torch.uint32, 2: torch.uint16}


class Int8Product(Protocol):
    def __call__(
        self, x: Bytes, scales: Singles | None = None, onto: Tensor | None = None
    ) -> Tensor:
        """(x − ZERO) Wᵀ in float32, its rows times `scales`, and added `onto` what is there."""


def bits(floats: Tensor) -> NDArray[Any]:
    """NumPy has no bf16."""
    return floats.contiguous().view(_UNSIGNED[floats.itemsize]).numpy()


def tiled_product(weight: Tensor) -> Callable[[Tensor], Tensor] | None:
    """x ↦ x Wᵀ in float32, if tiles suit W. If it is [heads, out, in], each head has its own."""
    if not _suits_tiles(weight):
        return None
    panels = _Panels(weight, torch.ones(weight.shape[:-1].numel()))
    return lambda x: panels(bits(x))


def int8_product(weight: Tensor, by_column: Tensor) -> Int8Product:
    if _suits_tiles(weight):
        return _Panels(weight, by_column)
    return _add_row_scaling(onednn.int8_product(weight, by_column))


def build_int16_product(weight: Tensor, by_column: Tensor) -> Int8Product:
    """As `int8_product`, without VNNI, for operands within the bounds of `int16_sums`."""
    if not (padding := -len(weight) % tiles.COLUMNS):
        return _Panels(weight, by_column, int16_sums=True)
    padded = build_int16_product(pad(weight, (0, 0, 0, padding)), pad(by_column, (0, padding)))
    return _add_row_scaling(lambda x: padded(x.numpy())[:, :-padding].contiguous())


def _add_row_scaling(unscaled: onednn.Product) -> Int8Product:
    def product(x: Bytes, scales: Singles | None = None, onto: Tensor | None = None) -> Tensor:
        y = unscaled(torch.from_numpy(x))
        if scales is not None:
            y *= torch.from_numpy(scales)
        return y if onto is None else onto.add_(y)

    return product


def _suits_tiles(weight: Tensor) -> bool:
    """Whether the processor multiplies this dtype's words directly. With AMX, oneDNN is faster."""
    columns, depth = weight.shape[-2:]
    whole = columns % tiles.COLUMNS == 0 and depth * weight.itemsize % 4 == 0
    capable = MULTIPLIES[8 * weight.itemsize]
    bettered = weight.itemsize < 4 and onednn.has_amx()
    return weight.is_cpu and whole and capable and not bettered


class _Panels:
    """Weights in the order in which `tiles.multiply` reads them."""

    def __init__(self, weight: Tensor, by_column: Tensor, *, int16_sums: bool = False) -> None:
        self._panels = _pack_panels(weight.contiguous().view(torch.int32))
        self._lane_offsets = None
        offsets = np.zeros(len(by_column), np.int32)
        if int16_sums:
            lane_offsets = torch.from_numpy(compute_lane_offsets(weight.numpy()))
            self._lane_offsets = _pack_panels(lane_offsets).reshape(-1, tiles.COLUMNS)
        elif weight.dtype == torch.int8:
            offsets -= ZERO * weight.numpy().sum(1, np.int32)
        self._by_column = np.stack([by_column.numpy(), offsets.view(np.float32)])

    def __call__(
        self, x: NDArray[Any], scales: Singles | None = None, onto: Tensor | None = None
    ) -> Tensor:
        out = torch.empty(len(x), self._by_column.shape[1]) if onto is None else onto
        by_row = np.ones((len(x), 1), np.float32) if scales is None else scales
        operands = x, self._panels, by_row, self._by_column
        tiles.multiply(*operands, out.numpy(), onto is not None, self._lane_offsets)
        return out


def _pack_panels(words: Tensor) -> NDArray[np.uint32]:
    """Transpose [outputs, depth] words to [panels, depth, COLUMNS]."""
    panels = words.view(-1, tiles.COLUMNS, words.shape[-1]).mT
    return bits(panels.clone(memory_format=torch.contiguous_format))
