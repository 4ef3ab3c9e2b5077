"""The embedding model, all-MiniLM-L6-v2: its files, its tokenizer and its backend."""

import json
import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import (
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from numpy.typing import NDArray
from safetensors.torch import load_file
from tokenizers import Tokenizer

from .backends import onednn
from .backends.torch import Backend
from .backends.tuned import find_tuned_backend
from .device import choose_device, count_cores
from .networks.bert import BertEncoder

_MAX_TEXT_TOKENS = 256
# On a CPU, a larger batch's activations would not fit in the L2 cache.
_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS = 256, 16_384
_HUB_TIMEOUT_SECONDS = 5
_MIN_CHECK_SIMILARITY = 0.99
_CHECK_TEXTS = "Is it late?", "The ferry leaves the north pier at six, unless it is windy. " * 6


class MiniLm:
    def __init__(self, tokenizer: Tokenizer, encoder: BertEncoder, device: torch.device) -> None:
        self._tokenizer, self._encoder = tokenizer, encoder
        self._batch_tokens = _CPU_BATCH_TOKENS if device.type == "cpu" else _GPU_BATCH_TOKENS

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return a unit vector for the first _MAX_TEXT_TOKENS tokens of each text."""
        # Unlike `encode`, the batch call releases the GIL.
        sequences = [encoding.ids for encoding in self._tokenizer.encode_batch_fast(list(texts))]
        vectors = np.empty((len(texts), self._encoder.width), np.float32)
        start = token_count = 0
        for stop, sequence in enumerate(sequences, 1):
            token_count += len(sequence)
            if token_count >= self._batch_tokens or stop == len(sequences):
                vectors[start:stop] = self._encoder.embed_batch(sequences[start:stop])
                start, token_count = stop, 0
        return vectors

    def reserve_memory(self) -> None:
        """Run the largest batch. On a GPU, the graphs of smaller batches then reuse its memory."""
        text_count = self._batch_tokens // _MAX_TEXT_TOKENS + 1
        self._encoder.embed_batch([[0] * _MAX_TEXT_TOKENS] * text_count)


def load_minilm(name: str, device_name: str, precision: str = "auto") -> tuple[MiniLm, int]:
    """Return the model, and the number of threads that should call it concurrently.

    It runs in fp16 on a GPU. On an x86 CPU it runs in int8, unless `precision` names a float type.
    """
    config = json.loads(Path(_fetch_file(name, "config.json")).read_bytes())
    weights = load_file(_fetch_file(name, "model.safetensors"))
    tokenizer = Tokenizer.from_file(_fetch_file(name, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MAX_TEXT_TOKENS)
    tokenizer.encode_special_tokens = True

    def build_model(backend: Backend) -> MiniLm:
        return MiniLm(tokenizer, BertEncoder(config, weights, backend), device)

    device = choose_device(device_name)
    dtype, thread_count = torch.float16, 2
    if device.type == "cpu":
        dtype = torch.bfloat16 if onednn.has_bf16() and precision != "fp32" else torch.float32
        thread_count = max(count_cores() // 2, 1)
    plain = Backend(device, dtype)
    model, int8 = build_model(plain), precision in ("auto", "int8")
    if tuned := find_tuned_backend(plain, config["hidden_size"], int8):
        model = _prefer_verified(lambda: build_model(tuned.build()), tuned.name, model)
    return model, thread_count


def _prefer_verified(build_model: Callable[[], MiniLm], name: str, plain: MiniLm) -> MiniLm:
    """Return the result of `build_model` if it loads and agrees with `plain`, or else `plain`."""
    expected = plain(_CHECK_TEXTS)
    try:
        model = build_model()
        model.reserve_memory()
        # On a GPU, the second call replays the graph that the first one captured.
        similarity = np.min([(model(_CHECK_TEXTS) * expected).sum(axis=1) for _ in range(2)])
        if not similarity >= _MIN_CHECK_SIMILARITY:
            raise ArithmeticError(f"its cosine similarity to plain torch is {similarity:.3f}")
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        message = "Embedding on plain torch. Could not use %s (%s: %s)."
        logging.warning(message, name, type(error).__name__, cause)
        return plain
    return model


def _fetch_file(name: str, filename: str) -> str:
    if isinstance(cached := try_to_load_from_cache(name, filename), str):
        return cached
    # One short try, since a download retries for minutes where there is no network.
    get_hf_file_metadata(hf_hub_url(name, filename), timeout=_HUB_TIMEOUT_SECONDS)
    return hf_hub_download(name, filename)
