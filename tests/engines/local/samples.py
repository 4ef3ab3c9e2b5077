"""Small models with random weights, batches for them, and each backend."""

import copy
import os
from importlib.util import find_spec

import numpy as np
import pytest
import torch
import transformers

from howsure.engines.local.backends import onednn
from howsure.engines.local.backends.torch import Backend
from howsure.engines.local.backends.x86.backend import X86Backend
from howsure.engines.local.backends.x86.int8 import Int8Backend
from howsure.engines.local.networks.llama import Llama
from howsure.engines.local.networks.sequential import Sequential
from howsure.engines.local.networks.t5 import T5
from howsure.engines.local.passes import Fork, Pass
from tests.processor import require_instructions

CPU = torch.device("cpu")
GPUS = [torch.device("cuda")] * torch.cuda.is_available()
FORKS = Fork((), (3, 4)), Fork((3,), (5, 6, 7)), Fork((4, 9, 9), (1, 2)), Fork((), None)
DECODER = {
    "vocab_size": 50,
    "hidden_size": 64,
    "intermediate_size": 320,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.1,
    "pad_token_id": 0,
}


def x86(dtype, cores=2):
    return X86Backend(CPU, dtype, cores)


def int8(dtype):
    require_instructions(onednn.is_x86(), "AVX2")
    return Int8Backend(CPU, dtype, 2)


def cuda(dtype):
    """Without a GPU: under Triton's interpreter, and padded as for a graph."""
    if not find_spec("triton"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Triton is not installed.")
    from howsure.engines.local.backends.cuda import graphs
    from howsure.engines.local.backends.cuda.backend import CudaBackend

    class Interpreted(CudaBackend):
        @torch.inference_mode()
        def run(self, forward, tables):
            shapes = graphs.padded_shapes(tables)
            inputs = graphs.unpack(graphs.pack(tables, shapes, pinned=False), shapes)
            return [result.numpy() for result in forward(inputs)]

    return CudaBackend(GPUS[0], dtype, 64) if GPUS else Interpreted(CPU, dtype, 64)


def random_model(config):
    torch.manual_seed(0)
    two_stacks = config.is_encoder_decoder
    auto = transformers.AutoModelForSeq2SeqLM if two_stacks else transformers.AutoModelForCausalLM
    model = auto.from_config(config).eval().requires_grad_(False)
    for name, parameter in model.named_parameters():
        if "norm" in name:
            parameter.uniform_(0.5, 1.5)
        elif name.endswith("proj.bias"):
            parameter.normal_(0, 0.1)
    return model


def t5(**changes):
    shape = {"d_model": 64, "d_kv": 32, "num_heads": 4, "d_ff": 320, "num_layers": 3} | changes
    options = {"vocab_size": 50, "feed_forward_proj": "gated-gelu", "decoder_start_token_id": 0}
    return T5, random_model(transformers.T5Config(**shape, **options))


def llama(**changes):
    return Llama, random_model(transformers.LlamaConfig(**DECODER | changes))


def passes(longest=400):
    def tokens(n):
        return tuple(random.integers(1, 50, n).tolist())

    random = np.random.default_rng(0)
    opening, shared = tokens(3), tokens(40)
    return [
        Pass(opening, shared, tokens(5), FORKS),
        Pass(opening, tokens(longest), tokens(9), FORKS[:1]),
        Pass(opening, shared, tokens(1), FORKS[:1]),
        Pass(tokens(1), shared, tokens(2), FORKS[1:3]),
        Pass(tokens(1), (), tokens(2), FORKS[:1]),
    ]


def by_transformers(model, work):
    model = copy.deepcopy(model)
    # Its default attention has no soft cap.
    model.set_attn_implementation("eager")
    return Sequential(model, Backend(CPU, torch.float32))(work)


def logits(outputs):
    return np.concatenate([logits for output in outputs for logits in output.logits])


def assert_same(found, expected, tolerance=1e-4):
    np.testing.assert_allclose(logits(found), logits(expected), atol=tolerance)
    for ours, theirs in zip(found, expected, strict=True):
        for name in "features", "state", "normaliser":
            np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=tolerance)
