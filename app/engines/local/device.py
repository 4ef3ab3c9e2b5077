"""Which device runs the model and, where a GPU cannot, why not and what would mend it."""

import logging
import os
import shutil

import joblib
import torch

from ...errors import ModelFailure

# The first driver of each major version of CUDA, by NVIDIA's table of compatibility.
_LEAST_DRIVER = {"12": 525, "13": 580}
_INSTALL = "as docs/deploy.md shows under GPUs (TORCH_INDEX)"


def choose_device(name: str) -> torch.device:
    """`auto` falls to the CPU, and says why if there is a GPU that this torch cannot use."""
    device = torch.device("cuda" if name == "auto" else name)
    if device.type != "cuda":
        return device
    try:
        # Only a kernel shows that the build has code for this GPU.
        torch.ones(1, device=device).item()
        return device
    except (AssertionError, RuntimeError) as error:
        cause = str(error).strip().partition("\n")[0]
    mismatch = _mismatch(cause)
    if name != "auto" or (torch.cuda.is_available() and not mismatch):
        reason = (mismatch or cause).rstrip(".")
        raise ModelFailure(f"Could not use {device}. {reason}. Or use --device cpu.")
    if not _has_no_gpu(cause):
        logging.warning("Running on the CPU, as the GPU cannot be used. %s", mismatch or cause)
    return torch.device("cpu")


def count_cores() -> int:
    """joblib counts within the container's CPU quota."""
    return int(os.environ.get("OMP_NUM_THREADS") or joblib.cpu_count(only_physical_cores=True))


def _mismatch(cause: str) -> str | None:
    build, cuda = f"torch {torch.__version__}", torch.version.cuda
    if "not compiled with CUDA" in cause:
        return f"This build, {build}, is for CPUs alone. Install one for CUDA, {_INSTALL}."
    if "driver on your system is too old" in cause:
        least = _LEAST_DRIVER.get(str(cuda).partition(".")[0])
        return (
            f"The NVIDIA driver is too old for {build}, which is built for CUDA {cuda}. Update the "
            f"driver{f' to {least} or later' if least else ''}, or install a build for an older "
            f"CUDA, {_INSTALL}."
        )
    if "no kernel image" in cause:
        return (
            f"This build, {build} for CUDA {cuda}, has no code for this GPU. Install a build that "
            f"has, {_INSTALL}."
        )
    return None


def _has_no_gpu(cause: str) -> bool:
    if "not compiled with CUDA" in cause:
        return not shutil.which("nvidia-smi")
    return "no NVIDIA driver" in cause or "GPUs are available" in cause
