"""From a model's name or folder to its tokenizer and the fastest network that suits it."""

import ctypes
import gc
import platform
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from transformers.utils.hub import cached_file

from ...errors import ModelFailure
from ...question import make_question
from ..prompts import default_recipe
from . import checkpoints
from .backends import onednn
from .backends.torch import Backend
from .device import choose_device, count_cores
from .networks.layers import ROBUST_WIDTH
from .networks.llama import Llama
from .passes import Fork, Network, Pass
from .selection import own_network, select
from .text.tokenizer import PromptTokenizer

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
_HUB_SECONDS = 5
_CHECKED_TEXT = (
    "The ferry leaves the north pier at six, unless the wind is over thirty knots. Tickets are "
    "sold on board, and children under five travel free. Bicycles go on the lower deck, behind "
    "the cars. In winter there is no crossing on Sundays, and the harbour office shuts at noon. "
)


@dataclass(frozen=True, slots=True)
class Loaded:
    tokenizer: PromptTokenizer
    network: Network
    revision: str | None


def load(name: str, device_name: str, precision: str, report: Callable[[str], None]) -> Loaded:
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    onednn.limit_kept_kernels(count_cores())
    checkpoints.refuse_gguf(name)
    device = choose_device(device_name)
    report(f"downloading or reading {name}")
    source: checkpoints.Source = {"local_files_only": _cached_and_hub_is_down(name)}
    # All files come from one commit, even if the hub's branch moves meanwhile.
    snapshot = Path(str(cached_file(name, "config.json", **source))).parent
    revision = None if Path(name).is_dir() else snapshot.name
    source |= {"revision": revision, "trust_remote_code": False}
    config = checkpoints.read_config(name, source)
    theirs = checkpoints.read_tokenizer(name, source, config)
    # An instruction-tuned T5Gemma is prompted as a chat model is.
    chats = config.model_type == "t5gemma" and theirs.chat_template
    tokenizer = PromptTokenizer(
        theirs,
        encoder_decoder=config.is_encoder_decoder and not chats,
        positions=getattr(config.get_text_config(), "max_position_embeddings", None),
    )
    int8, dtype = _precision(config, device, precision)

    def read_model() -> Any:
        stored = "auto" if own_network(config) else dtype
        return checkpoints.read_model(name, source, config, stored, device)

    cores = count_cores()
    torch.set_num_threads(cores)
    plain = Backend(device, dtype, cores)
    network, way = select(read_model, plain, int8, _checks(tokenizer, device))
    report(f"running on {way}, with {str(dtype).removeprefix('torch.')} on {device}")
    gc.collect()
    tune_allocator()
    return Loaded(tokenizer, network, revision)


def _cached_and_hub_is_down(name: str) -> bool:
    """One short try. transformers would retry for minutes over each optional file, or give up."""
    if Path(name).is_dir() or not isinstance(try_to_load_from_cache(name, "config.json"), str):
        return False
    try:
        get_hf_file_metadata(hf_hub_url(name, "config.json"), timeout=_HUB_SECONDS)
    except Exception:
        return True
    return False


def _precision(config: Any, device: torch.device, precision: str) -> tuple[bool, torch.dtype]:
    """Whether products are in int8, and the type of all else."""
    own, on_cpu = own_network(config), device.type == "cpu"
    widths = own.widths(config) if own else None
    int8 = on_cpu and widths and not any(w % onednn.BLOCK for w in widths) and onednn.is_x86()
    fast_floats = "bf16" if _has_bf16(device) else "fp32"
    if precision == "auto":
        # Without VNNI, int8 moves the scores of SmolLM2-1.7B by over 4% of their spread.
        precision = "int8" if int8 and (own is not Llama or onednn.has_vnni()) else fast_floats
        # On a CPU, an untried model keeps its own precision, and a tiny decoder the highest.
        # Even bf16 moves the scores of SmolLM2-135M, 576 wide, by 6% of their spread.
        delicate = own is Llama and config.hidden_size < ROBUST_WIDTH
        if on_cpu and (delicate or (not own and config.dtype != torch.bfloat16)):
            precision = "fp32"
    if precision == "int8" and not int8:
        raise ModelFailure(
            "--precision int8 needs a Flan-T5 or Llama model on an x86 processor with AVX2. "
            "Use --precision auto."
        )
    return precision == "int8", _DTYPES[fast_floats if precision == "int8" else precision]


def _checks(tokenizer: PromptTokenizer, device: torch.device) -> list[list[Pass]]:
    """Prompts of mixed lengths, then one that has an earlier context and answers of two tokens."""
    recipe = default_recipe(tokenizer.family, "yes_no", tokenizer.context_budget)

    def work(context: str, question: str, *depths: int) -> Pass:
        prompt, _ = tokenizer.encode(make_question(context, question), recipe)
        words = prompt[1][:2]
        return Pass(*prompt, tuple(Fork(words[:depth], words) for depth in depths))

    # A GPU's kernels take more tokens at a time, and it has time for them.
    long, short = _CHECKED_TEXT * (1 if device.type == "cpu" else 3), _CHECKED_TEXT[:40]
    first = [work(long, "Do bicycles go on the ferry", 0), work(short, "Is it late", 0)]
    return [first, [work(short, "Where does it leave from", 0, 1, 2)]]


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and onednn.has_bf16()


def tune_allocator() -> None:
    """Return the checkpoint's memory, then have glibc reuse freed blocks rather than remap them."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.malloc_trim(0)
        libc.mallopt(mmap_threshold, 32 << 20)
        libc.mallopt(trim_threshold, 256 << 20)
