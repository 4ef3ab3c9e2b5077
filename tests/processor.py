"""Instruction sets: skipping where one is absent, and limiting a subprocess to AVX2."""

import pytest

AVX2_ONLY = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
}
"""The environment in which a newer processor runs only AVX2 kernels."""


def require_instructions(is_present, name):
    """Skip where the processor lacks them, in CI too."""
    if not is_present:
        pytest.skip(f"This processor lacks {name}.")
