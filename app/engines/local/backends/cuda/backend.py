"""The backend for NVIDIA GPUs: cuBLAS's products, with fused kernels between them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import linear

from ...passes import Capacity
from ..attention import Attention, Scoring, Sequences
from ..torch import (
    SIGMOID_TERMS,
    Activation,
    Addition,
    Backend,
    Forward,
    Product,
    Projection,
    RotaryProjection,
    Tables,
)
from . import rows
from .attention import FlashAttention
from .graphs import Graphs

# Its pool of compiling processes would stay, each with a copy of torch.
_INDUCTOR: dict[str, Any] = {"compile_threads": 1}
_LEAST_BUDGET = 4096
# Tokens times the model's width, for each multiprocessor: 16,384 of flan-t5-large's on an H100,
# where 4,096 would cost a fifth of the rate.
_ACTIVATIONS = 1 << 17


class CudaBackend(Backend):
    def __init__(self, device: torch.device, dtype: torch.dtype, width: int) -> None:
        """`width` is the model's."""
        super().__init__(device, dtype)
        self._may_synchronize = False
        if device.type == "cuda":
            processors = torch.cuda.get_device_properties(device).multi_processor_count
            filling = max(processors * _ACTIVATIONS // width, _LEAST_BUDGET)
            budget = 1 << filling.bit_length() - 1
            # The second worker prepares a batch while the first one's runs.
            self.capacity = Capacity(2, budget, budget)

    @cached_property
    def _graphs(self) -> Graphs:
        return Graphs(self.device, self._may_synchronize)

    def run(self, forward: Forward, tables: Tables) -> list[NDArray[np.float32]]:
        with torch.inference_mode():
            return self._graphs.run(forward, tables)

    def tune(self, model: torch.nn.Module, layers: Sequence[torch.nn.Module]) -> None:
        """Inductor fuses each layer's norms, rotation and activation. Like layers share code."""
        self._may_synchronize = True
        for layer in layers:
            layer.forward = torch.compile(layer.forward, dynamic=True, options=_INDUCTOR)

    def copy_rows(self, target: Tensor, to: Tensor, source: Tensor, source_rows: Tensor) -> None:
        rows.copy_rows(target, to, source, source_rows)

    def attention(self, sequences: Sequences, scoring: Scoring) -> Attention:
        return FlashAttention(sequences, scoring)

    def projection(self, gain: Tensor, epsilon: float, *weights: Tensor) -> Projection:
        gain, transposed = self.keep(gain, torch.float32), self._joined(weights).T

        def project(x: Tensor, out: Tensor) -> None:
            torch.mm(self._normalised(x, epsilon, gain), transposed, out=out)

        return project

    def rotary_projection(
        self, gain: Tensor, epsilon: float, query: Tensor, key: Tensor, value: Tensor
    ) -> RotaryProjection:
        unturned, turned = self.projection(gain, epsilon, query, key, value), len(query) + len(key)

        def project(x: Tensor, out: Tensor, turns: Tensor) -> None:
            unturned(x, out)
            rows.rotate(out[:, :turned], turns)

        return project

    def head_product(self, weight: Tensor) -> Product:
        own = self.keep(weight).mT

        def product(x: Tensor) -> Tensor:
            parts, out = x.view(len(x), len(own), -1), x.new_empty(len(x), len(own), own.shape[2])
            torch.bmm(parts.transpose(0, 1), own, out=out.transpose(0, 1))
            return out.flatten(1)

        return product

    def build_linear(self, weight: Tensor, bias: Tensor) -> Product:
        """cuBLAS adds the bias in the same kernel."""
        weight, bias = self.keep(weight), self.keep(bias)
        return lambda x: linear(x.to(self.dtype), weight, bias)

    def addition(self, weight: Tensor) -> Addition:
        """cuBLAS adds its float32 sums straight to the residual stream."""
        transposed = weight.to(self.device, self.dtype).T
        widened = () if self.dtype == torch.float32 else (torch.float32,)

        def add(x: Tensor, h: Tensor) -> None:
            torch.addmm(x, h.to(self.dtype), transposed, *widened, out=x)

        return add

    def _gated(self, gates_ups: Tensor, activation: Activation) -> Tensor:
        return rows.gated(gates_ups, *SIGMOID_TERMS[activation])

    def _normalised(self, x: Tensor, epsilon: float, gain: Tensor) -> Tensor:
        return rows.normalised(x, epsilon, gain, self.dtype)
