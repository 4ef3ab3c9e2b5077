"""The steps of a layer with 8-bit products, which are twice as fast as bf16 on a CPU."""

import numpy as np
import torch
from torch import Tensor

from .. import onednn
from ..onednn import ZERO
from ..torch import (
    SIGMOID_TERMS,
    Activation,
    Addition,
    Backend,
    FeedForward,
    Product,
)
from .backend import X86Backend
from .int16_sums import INPUT_BOUNDS, WEIGHT_BOUNDS, QuantizationBounds
from .products import build_int16_product, int8_product
from .quantise import Bytes, Singles, quantise, quantise_gated


class _Weights:
    """Rotated, rounded weights, and the gain to give their input before the same rotation."""

    def __init__(self, *weights: Tensor, gain: Tensor | None = None) -> None:
        matrices = [weight.float().numpy() for weight in weights]
        # Channels with large weights hand part of their size to the input, which evens out both.
        # Random signs keep a constant row from collecting in one channel.
        sizes = sum(np.einsum("ij,ij->j", matrix, matrix) for matrix in matrices)
        balance = np.clip(sizes / max(np.median(sizes), 1e-30), 1e-4, 1e4) ** 0.25
        balance *= np.random.default_rng(0).choice([-1, 1], len(balance))
        if onednn.has_vnni():
            build_product = int8_product
            self.input_bounds = weight_bounds = QuantizationBounds()
        else:
            build_product = build_int16_product
            self.input_bounds, weight_bounds = INPUT_BOUNDS, WEIGHT_BOUNDS
        parts = [quantise(matrix, 1 / balance, 0.0, weight_bounds) for matrix in matrices]
        rounded, scales = (torch.from_numpy(np.concatenate(p)) for p in zip(*parts, strict=True))
        self.times = build_product(rounded.sub_(ZERO).view(torch.int8), scales.flatten())
        self.gain = balance if gain is None else balance * gain.float().numpy()

    def quantize_input(self, x: Tensor, epsilon: float = 0.0) -> tuple[Bytes, Singles]:
        """Return the bytes and row scales of `x`, RMS-normalized first if `epsilon` is above 0."""
        return quantise(x.float().contiguous().numpy(), self.gain, epsilon, self.input_bounds)


class Int8Backend(X86Backend):
    """`dtype` is that of attention, which stays in floats. Its own results are float32."""

    def __init__(self, device: torch.device, dtype: torch.dtype, cores: int = 1) -> None:
        super().__init__(device, dtype, cores)
        self.has_reduced_range = not onednn.has_vnni()

    def floats(self) -> Backend:
        return X86Backend(self.device, self.dtype, self.cores)

    def _normed_product(self, gain: Tensor, epsilon: float, *weights: Tensor) -> Product:
        fused = _Weights(*weights, gain=gain)
        return lambda x: fused.times(*fused.quantize_input(x, epsilon))

    def build_linear(self, weight: Tensor, bias: Tensor) -> Product:
        weights, bias = _Weights(weight), self.keep(bias, torch.float32)
        return lambda x: weights.times(*weights.quantize_input(x)).add_(bias)

    def addition(self, weight: Tensor) -> Addition:
        weights = _Weights(weight)

        def add(x: Tensor, h: Tensor) -> None:
            weights.times(*weights.quantize_input(h), x)

        return add

    def feed_forward(
        self,
        gain: Tensor,
        epsilon: float,
        activation: Activation,
        *,
        gate: Tensor,
        up: Tensor,
        down: Tensor,
    ) -> FeedForward:
        widen, narrow = _Weights(gate, up, gain=gain), _Weights(down)
        terms = SIGMOID_TERMS[activation]

        def feed(x: Tensor) -> None:
            rounded, scales = widen.quantize_input(x, epsilon)
            wide = widen.times(rounded).numpy()
            narrow.times(*quantise_gated(wide, scales, narrow.gain, *terms, narrow.input_bounds), x)

        return feed
