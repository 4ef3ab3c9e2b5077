"""A program that compiles, without a GPU, each kernel that the networks launch, and names it."""

from functools import partial

import torch
import transformers
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.jit import KernelInterface, mangle_type

from howsure.engines.local.backends.cuda.backend import CudaBackend
from howsure.engines.local.backends.torch import Backend
from howsure.engines.local.networks.bert import BertEncoder
from tests.engines.local.backends.test_cuda import FAMILIES
from tests.engines.local.samples import CPU, passes

# The least that a GPU since Ampere gives a block.
SHARED_BYTES = 99 * 1024


class WithoutCublas(CudaBackend):
    run, tune, addition = Backend.run, Backend.tune, Backend.addition


def compile_for_gpus(kernel, *arguments, **named):
    options = {name: value for name, value in named.items() if name not in kernel.arg_names}
    given = dict(zip(kernel.arg_names, arguments, strict=False)) | named
    constant = [p.name for p in kernel.params if p.is_constexpr or given[p.name] is None]
    types = {n: "constexpr" if n in constant else mangle_type(given[n]) for n in kernel.arg_names}
    source = ASTSource(kernel, types, {name: given[name] for name in constant})
    for capability in 80, 90:
        compiled = triton.compile(source, GPUTarget("cuda", capability, 32), options)
        assert compiled.asm["cubin"] and compiled.metadata.shared <= SHARED_BYTES
        print(kernel.__name__, capability)


KernelInterface.__getitem__ = lambda kernel, grid: partial(compile_for_gpus, kernel)
for make in FAMILIES.values():
    network, model = make()
    network(model.bfloat16(), WithoutCublas(CPU, torch.bfloat16, 64))(passes())
# The embedding model's attention: fp16, heads of 32, and no bias.
config = transformers.BertConfig(vocab_size=50, hidden_size=384, num_hidden_layers=1)
checkpoint = config.to_dict(), transformers.BertModel(config).state_dict()
BertEncoder(*checkpoint, WithoutCublas(CPU, torch.float16, 384)).embed_batch([[1, 2, 3]])
