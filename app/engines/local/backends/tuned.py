"""Which backend with custom kernels applies to a device and dtype."""

from collections.abc import Callable
from typing import NamedTuple

import torch

from . import onednn
from .torch import Backend


class TunedBackend(NamedTuple):
    name: str
    build: Callable[[], Backend]
    """Imports the backend, which raises where Numba or Triton cannot load."""


def find_tuned_backend(plain: Backend, model_width: int, int8: bool) -> TunedBackend | None:
    """Return the faster equivalent of `plain`, if there is one. `int8` applies only on x86."""
    device, dtype = plain.device, plain.dtype

    def build_cuda() -> Backend:
        from .cuda.backend import CudaBackend

        return CudaBackend(device, dtype, model_width)

    def build_x86() -> Backend:
        from .x86.backend import X86Backend
        from .x86.int8 import Int8Backend

        return (Int8Backend if int8 else X86Backend)(device, dtype, plain.cores)

    if device.type == "cuda" and dtype != torch.float32:
        return TunedBackend("Triton kernels and CUDA graphs", build_cuda)
    if device.type == "cpu" and onednn.is_x86():
        return TunedBackend("x86 kernels in int8" if int8 else "x86 kernels", build_x86)
    return None
