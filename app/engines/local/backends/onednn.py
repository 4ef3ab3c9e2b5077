"""Matrix products on prepacked weights. Every private torch call is in this module."""

import os
from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor
from torch.nn.functional import linear

Product = Callable[[Tensor], Tensor]

ZERO = 128
"""The byte that stands for 0 in a quantised row: oneDNN is fast only on unsigned inputs."""

BLOCK = 64
"""Quantised rows are a whole number of blocks wide."""

_TYPICAL_ROWS = 128


def limit_kept_kernels(workers: int = 2) -> None:
    """Call before the first product. Each length of question gets kernels of its own, and the
    default caches, of 1,024 for each thread, grow to gigabytes. These hold a batch each."""
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", str(80 * max(workers, 2)))
    os.environ.setdefault("LRU_CACHE_CAPACITY", "80")


def float_product(weight: Tensor) -> Product:
    """x ↦ x Wᵀ. Torch's public product repacks the weights on every call, so it is the fallback."""
    if weight.is_cpu and is_x86():
        try:
            packed = torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_ROWS)

            def product(x: Tensor) -> Tensor:
                y: Tensor = torch.ops.mkldnn._linear_pointwise(x, packed, None, "none", [], "")
                return y

            product(weight[:1])
        except (AttributeError, RuntimeError):
            pass
        else:
            return product
    return partial(linear, weight=weight.clone())


def int8_product(weight: Tensor, scales: Tensor) -> Product:
    """x ↦ (x − ZERO) Wᵀ · scales, in float32, for uint8 rows and int8 weights."""
    packed = torch.ops.onednn.qlinear_prepack(weight, [_TYPICAL_ROWS, weight.shape[1]])
    zeros = torch.zeros(len(scales), dtype=torch.int32)
    multiply = torch.ops.onednn.qlinear_pointwise.default

    def product(x: Tensor) -> Tensor:
        y: Tensor = multiply(
            x, 1.0, ZERO, packed, scales, zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return y

    return product


@cache
def has_vnni() -> bool:
    """Whether full-range int8 products are fast and exact. Without VNNI, oneDNN's saturate."""
    if not _has("avx512_vnni", "avx_vnni", "amx_int8"):
        return False
    try:
        product = int8_product(torch.full((16, 64), 127, dtype=torch.int8), torch.ones(16))
        sums = product(torch.full((2, 64), ZERO + 127, dtype=torch.uint8))
    except (AttributeError, RuntimeError):
        return False
    return bool((sums == 64 * 127 * 127).all())


def has_bf16() -> bool:
    return _has("avx512_bf16", "amx_bf16")


def has_amx() -> bool:
    return _has("amx_int8")


def is_x86() -> bool:
    return _has("avx2")


def _has(*features: str) -> bool:
    """With ONEDNN_MAX_CPU_ISA=AVX2, oneDNN uses no later instruction set, so none counts."""
    capabilities = torch.cpu.get_capabilities()
    if os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() == "AVX2":
        features = tuple(feature for feature in features if feature == "avx2")
    return any(capabilities.get(feature) for feature in features)
