"""CUDA graphs: a whole forward pass as one launch, with one copy in and one copy out.

A graph's shapes are fixed, so a batch is padded to those of one that was captured before.
"""

import logging
import math
import threading
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..torch import Forward, Tables

Shapes = dict[str, tuple[int, ...]]

_MOST_GRAPHS = 512
# For so few, the thread spins: waking it would add a tenth to the time.
_BRIEF_TOKENS = 1024
_LEAST_ROWS, _LEAST_STEP = 16, 32
# A graph holds its results for good. More than these are whole vocabularies, for a study.
_MOST_RESULTS = 1 << 22
# Shared by the language model and the embedding model: a capture changes process-wide torch state.
_LAUNCH_LOCK = threading.Lock()


def padded_shapes(tables: Tables) -> Shapes:
    """Tokens, which take the time, grow by an eighth at most. Other tables get room to vary."""
    rows = {
        name: len(table) and max(1 << (len(table) * 5 // 4).bit_length(), _LEAST_ROWS)
        for name, table in tables.items()
    }
    tokens = len(tables["tokens"])
    step = max(1 << tokens.bit_length() >> 4, _LEAST_STEP)
    rows["tokens"] = math.ceil(tokens / step) * step
    return {name: (rows[name], *table.shape[1:]) for name, table in tables.items()}


def pack(tables: Tables, shapes: Shapes, *, pinned: bool) -> Tensor:
    """All the tables, padded with zeros, in one buffer."""
    starts = _starts(shapes)
    packed = torch.empty(starts[-1], dtype=torch.int64, pin_memory=pinned)
    words = packed.numpy()
    for name, (start, stop) in zip(shapes, pairwise(starts), strict=True):
        end = start + tables[name].size
        words[start:end], words[end:stop] = tables[name].ravel(), 0
    return packed


def unpack(packed: Tensor, shapes: Shapes) -> dict[str, Tensor]:
    return {
        name: packed[start : start + math.prod(shape)].view(shape)
        for (name, shape), start in zip(shapes.items(), _starts(shapes), strict=False)
    }


def _starts(shapes: Shapes) -> list[int]:
    """Every table has an even size, so each starts on 16 bytes, as Triton compiles for."""
    return list(accumulate(map(math.prod, shapes.values()), initial=0))


@dataclass(frozen=True, slots=True)
class _Results:
    flat: Tensor
    shapes: list[torch.Size]

    @classmethod
    def of(cls, results: Sequence[Tensor]) -> "_Results":
        return cls(torch.cat([one.flatten() for one in results]), [one.shape for one in results])


@dataclass(frozen=True, slots=True)
class _Graph:
    shapes: Shapes
    packed: Tensor
    captured: torch.cuda.CUDAGraph
    results: _Results

    def holds(self, tables: Tables) -> bool:
        return all(len(tables[name]) <= shape[0] for name, shape in self.shapes.items())


class Graphs:
    """One network's. They share their memory, so its largest batch should come first."""

    def __init__(self, device: torch.device, may_synchronize: bool) -> None:
        """`may_synchronize` is for transformers' layers, which may read results on the host."""
        self._device, self._stream = device, torch.cuda.Stream(device)
        self._may_synchronize = may_synchronize
        self._pool = torch.cuda.graph_pool_handle()
        # Apart: pinned memory that another thread frees would put an event into the capture.
        self._capturing = torch.cuda.Stream(device)
        self._alike: dict[tuple[int, ...], list[_Graph]] = defaultdict(list)
        """By their tokens, and which tables are empty. Each holds what the last one does."""
        self._room: int | None = None

    def run(self, forward: Forward, tables: Tables) -> list[NDArray[np.float32]]:
        """While one thread waits for its batch, another can queue the next."""
        with _LAUNCH_LOCK, torch.cuda.stream(self._stream):
            results = self._launch(forward, tables)
            flat = torch.empty(len(results.flat), pin_memory=True)
            flat.copy_(results.flat, non_blocking=True)
            done = torch.cuda.Event(blocking=len(tables["tokens"]) > _BRIEF_TOKENS)
            done.record()
        done.synchronize()
        # A copy, as a reading that is kept must not hold pinned memory.
        parts = np.split(
            flat.numpy().copy(), np.cumsum([shape.numel() for shape in results.shapes])
        )
        return [part.reshape(shape) for part, shape in zip(parts, results.shapes, strict=False)]

    def _launch(self, forward: Forward, tables: Tables) -> _Results:
        shapes = padded_shapes(tables)
        graphs = self._alike[shapes["tokens"][0], *(len(table) > 0 for table in tables.values())]
        for graph in graphs:
            if graph.holds(tables):
                graph.packed.copy_(pack(tables, graph.shapes, pinned=True), non_blocking=True)
                graph.captured.replay()
                return graph.results

        if graphs:
            shapes = {name: max(shape, graphs[-1].shapes[name]) for name, shape in shapes.items()}
        if self._room is None:
            # The weights were written on another stream.
            self._stream.wait_stream(torch.cuda.default_stream(self._device))
        packed = pack(tables, shapes, pinned=True).to(self._device, non_blocking=True)
        inputs = unpack(packed, shapes)
        # This also compiles whatever these shapes need, which cannot be done during a capture.
        results = _Results.of(forward(inputs))
        if self._room is None:
            capturable = not self._may_synchronize or _never_waits(forward, inputs)
            self._room = _MOST_GRAPHS if capturable else 0
        if self._room and len(results.flat) <= _MOST_RESULTS:
            try:
                graphs.append(_Graph(shapes, packed, *self._capture(forward, inputs)))
                self._room -= 1
            except RuntimeError as error:
                self._room = 0
                logging.warning("No more CUDA graphs, so new sizes of batch are slower: %r", error)
        return results

    def _capture(
        self, forward: Forward, inputs: dict[str, Tensor]
    ) -> tuple[torch.cuda.CUDAGraph, _Results]:
        """`torch.cuda.graph` would first wait for the GPU, and empty its cache."""
        captured = torch.cuda.CUDAGraph()
        with torch.cuda.stream(self._capturing):
            captured.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                return captured, _Results.of(forward(inputs))
            finally:
                captured.capture_end()


def _never_waits(forward: Forward, inputs: dict[str, Tensor]) -> bool:
    """A pass that reads results on the host, as some routing to experts does, has no graph."""
    with warnings.catch_warnings(action="ignore"):
        torch.cuda.set_sync_debug_mode("error")
    try:
        forward(inputs)
    except RuntimeError:
        return False
    finally:
        torch.cuda.set_sync_debug_mode("default")
    return True
