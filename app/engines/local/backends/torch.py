"""The plain backend: public torch operations, in fp32 or bf16, on any device.

Each other backend does some of its steps in a faster way. The residual stream `x` is always
float32: T5's reaches tens of thousands.
"""

import math
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Literal, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import gelu, linear, rms_norm, silu

from ..passes import Capacity
from .attention import Attention, GroupedAttention, Scoring, Sequences

Item = TypeVar("Item")
Result = TypeVar("Result")

Activation = Literal["gelu_new", "silu"]
Product = Callable[[Tensor], Tensor]
Projection = Callable[[Tensor, Tensor], None]
RotaryProjection = Callable[[Tensor, Tensor, Tensor], None]
Addition = Callable[[Tensor, Tensor], None]
FeedForward = Callable[[Tensor], None]
Tables = Mapping[str, NDArray[np.int64]]
"""A batch. A backend may add rows of zeros to any table that has rows; `tokens` sets its size."""

Forward = Callable[[Mapping[str, Tensor]], Sequence[Tensor]]

# Both activations are g · sigmoid(linear · g + cubic · g³).
_GELU = math.sqrt(8 / math.pi)
SIGMOID_TERMS = {"silu": (1.0, 0.0), "gelu_new": (_GELU, 0.044715 * _GELU)}

# More would queue for the GIL.
_MOST_WORKERS = 32


def normalised(x: Tensor, epsilon: float, gain: Tensor | None = None) -> Tensor:
    return rms_norm(x, x.shape[-1:], gain, epsilon)


class Backend:
    """On a CPU, each core takes a batch of its own, and batches share the cores that are idle."""

    has_reduced_range = False
    """Whether its integer operands use less than the full range of a byte."""

    def __init__(self, device: torch.device, dtype: torch.dtype, cores: int = 1) -> None:
        self.device, self.dtype, self.cores = device, dtype, cores
        self.attended_dtype = dtype
        self.capacity = Capacity(1, 8192, 8192)
        if device.type == "cpu":
            # Under 256 tokens, much of a batch's time goes on fetching the weights.
            self.capacity = Capacity(min(cores, _MOST_WORKERS), 256, 4096)
        self._busy, self._counting = 0, threading.Lock()

    def floats(self) -> "Backend":
        """The backend for steps that cannot bear any coarser rounding."""
        return self

    def run(self, forward: Forward, tables: Tables) -> list[NDArray[np.float32]]:
        """`forward`'s results, which may have rows for the padding."""
        with self.working():
            inputs = {name: torch.from_numpy(one).to(self.device) for name, one in tables.items()}
            return [result.cpu().numpy() for result in forward(inputs)]

    @contextmanager
    def working(self) -> Iterator[None]:
        with self._counting:
            self._busy += 1
        try:
            self._take_cores()
            with torch.inference_mode():
                yield
        finally:
            with self._counting:
                self._busy -= 1

    def _take_cores(self) -> None:
        """Set torch's threads, for the calling thread, to this batch's share."""
        if torch.get_num_threads() != (share := max(self.cores // max(self._busy, 1), 1)):
            torch.set_num_threads(share)

    def each(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        return list(map(work, items))

    def rows(self, start: int, stop: int) -> list[slice]:
        """The parts in which to do `each` step for which no row needs another."""
        return [slice(start, stop)] if stop > start else []

    def tune(self, model: torch.nn.Module, layers: Sequence[torch.nn.Module]) -> None:
        """Make transformers' own layers faster, in place."""

    def keep(self, weight: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        """A copy, so that the checkpoint's memory can be released."""
        return weight.to(
            self.device, dtype or self.dtype, copy=True, memory_format=torch.contiguous_format
        )

    def copy_rows(self, target: Tensor, to: Tensor, source: Tensor, source_rows: Tensor) -> None:
        target[to] = source[source_rows]

    def attention(self, sequences: Sequences, scoring: Scoring) -> Attention:
        """For all the layers of one batch. It fills an `out` of `attended_dtype`."""
        grouped = GroupedAttention(sequences, scoring, self.dtype)

        def attend(queries: Tensor, keys_values: Tensor, out: Tensor) -> None:
            # Other batches may have begun or ended since the last layer.
            self._take_cores()
            grouped(queries, keys_values, out)

        return attend

    def projection(self, gain: Tensor, epsilon: float, *weights: Tensor) -> Projection:
        """(x, out) ↦ out = the products of norm(x) with each weight, side by side."""
        product = self._normed_product(gain, epsilon, *weights)

        def project(x: Tensor, out: Tensor) -> None:
            out.copy_(product(x))

        return project

    def rotary_projection(
        self, gain: Tensor, epsilon: float, query: Tensor, key: Tensor, value: Tensor
    ) -> RotaryProjection:
        """(x, out, turns) ↦ as `projection`, with each pair of a query's or key's coordinates
        multiplied, as a complex number, by that row's `turns`, [rows, 1, a head's pairs]."""
        product = self._normed_product(gain, epsilon, query, key, value)
        pairs = (len(query) + len(key)) // 2

        def project(x: Tensor, out: Tensor, turns: Tensor) -> None:
            projected = product(x).float()
            turned = projected.view(torch.complex64)[:, :pairs]
            turned.view(len(x), -1, turns.shape[2]).mul_(turns)
            out.copy_(projected)

        return project

    def head_product(self, weight: Tensor) -> Product:
        """x ↦ each head's part of x times its own Wᵀ, where W is [heads, out, in]."""
        own = self.keep(weight)

        def product(x: Tensor) -> Tensor:
            parts = x.to(own.dtype).view(len(x), len(own), -1)
            return torch.einsum("rhi,hoi->rho", parts, own).flatten(1)

        return product

    def build_linear(self, weight: Tensor, bias: Tensor) -> Product:
        """Return x ↦ x Wᵀ + bias, in `dtype` or float32."""
        product, bias = self._product(self.keep(weight)), self.keep(bias, torch.float32)
        return lambda x: product(x.to(self.dtype)).add_(bias)

    def addition(self, weight: Tensor) -> Addition:
        """(x, h) ↦ x += h Wᵀ."""
        product = self._product(weight.to(self.device, self.dtype))

        def add(x: Tensor, h: Tensor) -> None:
            x += product(h.to(self.dtype))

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
        """x += down(activation(gate(norm(x))) · up(norm(x)))."""
        widen, add = self._normed_product(gain, epsilon, gate, up), self.addition(down)
        return lambda x: add(x, self._gated(widen(x), activation))

    def _gated(self, gates_ups: Tensor, activation: Activation) -> Tensor:
        gates, ups = gates_ups.chunk(2, dim=1)
        return (silu(gates) if activation == "silu" else gelu(gates, approximate="tanh")).mul_(ups)

    def _normed_product(self, gain: Tensor, epsilon: float, *weights: Tensor) -> Product:
        gain = self.keep(gain, torch.float32)
        product = self._product(self._joined(weights))
        return lambda x: product(self._normalised(x, epsilon, gain))

    def _joined(self, weights: Sequence[Tensor]) -> Tensor:
        return torch.cat([weight.to(self.device, self.dtype) for weight in weights])

    def _normalised(self, x: Tensor, epsilon: float, gain: Tensor) -> Tensor:
        return normalised(x, epsilon, gain).to(self.dtype)

    def _product(self, weight: Tensor) -> Product:
        """x ↦ x Wᵀ, in W's precision or better."""
        return partial(linear, weight=weight)
