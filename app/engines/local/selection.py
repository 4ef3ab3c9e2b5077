"""The fastest network and backend that can be shown, at start, to compute a model rightly."""

import gc
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from .backends import onednn
from .backends.prepacked import PrepackedBackend
from .backends.torch import Backend
from .backends.tuned import TunedBackend, find_tuned_backend
from .networks.any_decoder import AnyDecoder
from .networks.llama import Llama
from .networks.sequential import Sequential
from .networks.t5 import T5
from .passes import Network, Output, Pass

Build = Callable[[Any, Backend], Network]

# Of a result's length. Coarse rounding moves one by a few hundredths, and a wrong kernel by tenths.
_TOLERANCE, _FP32_TOLERANCE = 0.15, 0.005


def own_network(config: Any) -> type[T5] | type[Llama] | None:
    """The network that is written here for this model, if there is one."""
    if getattr(config, "quantization_config", None):
        return None
    return next((network for network in (T5, Llama) if network.widths(config)), None)


def select(
    read_model: Callable[[], Any], plain: Backend, int8: bool, checks: Sequence[Sequence[Pass]]
) -> tuple[Network, str]:
    """The network, and what to call it. Each way is tried on the batches `checks`, best first,
    and has to agree with the plainest."""
    model = read_model()
    own = own_network(model.config)
    ways: list[tuple[str, Build, Callable[[], Backend]]] = []
    if packed := own or (AnyDecoder if AnyDecoder.packs(model) else None):
        if tuned := _find_backend(plain, model.config, own is not None, int8):
            ways.append((tuned.name, packed, tuned.build))
        ways.append(("batched plain torch", packed, lambda: plain))
    if not own:
        ways.append(("transformers, one question at a time", Sequential, lambda: plain))

    last, plainest, _ = ways[-1]
    expected = _outputs(plainest(model, plain), checks) if ways[1:] else []
    tolerance = _FP32_TOLERANCE if plain.dtype == torch.float32 and not int8 else _TOLERANCE
    failures, network = [], None
    for name, build, backend in ways[:-1]:
        _release(plain.device)
        try:
            network = _checked(build(model, backend()), plain.device, checks, expected, tolerance)
            break
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            failures.append(f"{name} ({type(error).__name__}: {cause})")
        if not own:
            model = None
            _release(plain.device)
            model = read_model()
    else:
        _release(plain.device)
        name, network = last, plainest(model, plain)
    if failures:
        logging.warning("Serving on %s. Could not use %s.", name, ", or ".join(failures))
    return network, name


def _find_backend(plain: Backend, config: Any, own: bool, int8: bool) -> TunedBackend | None:
    """The x86 kernels apply only to our own networks, and not to transformers' layers."""
    if not own and plain.device.type == "cpu" and onednn.is_x86():
        return TunedBackend(
            "oneDNN", partial(PrepackedBackend, plain.device, plain.dtype, plain.cores)
        )
    return find_tuned_backend(plain, config.get_text_config().hidden_size, int8)


def _checked(
    network: Network,
    device: torch.device,
    checks: Sequence[Sequence[Pass]],
    expected: list[Output],
    tolerance: float,
) -> Network:
    if device.type != "cpu":
        # A full batch shows that one fits, and sets aside the memory that smaller ones reuse.
        work = max(checks[0], key=len)
        unshared = replace(work, context=(), rest=work.context + work.rest)
        network([unshared] * (network.capacity.most_tokens // len(work)))
    # On a GPU, by the third time contexts are remembered and graphs are replayed.
    for _ in range(1 if device.type == "cpu" else 3):
        distance = np.max(list(map(_distance, _outputs(network, checks), expected)))
        if not distance <= tolerance:
            raise ArithmeticError(f"its results are {distance:.0%} from plain torch's")
    return network


def _outputs(network: Network, checks: Sequence[Sequence[Pass]]) -> list[Output]:
    return [output for batch in checks for output in network(batch)]


def _distance(found: Output, expected: Output) -> float:
    """The worst relative error. Only logits' differences count, and those may all be near 0."""
    pairs = (found.features, expected.features), (found.state, expected.state)
    errors: list[Any] = [np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs]
    errors.append(abs(found.normaliser - expected.normaliser) / (5 + abs(expected.normaliser)))
    for ours, theirs in zip(found.logits, expected.logits, strict=True):
        errors.append(np.ptp(ours - theirs) / (5 + np.ptp(theirs)))
    return float(np.max(errors))


def _release(device: torch.device) -> None:
    if device.type == "cuda":
        gc.collect()
        torch.cuda.empty_cache()
