import pytest
import torch
import transformers

from howsure.engines.local import loading
from howsure.errors import ModelFailure

CPU = torch.device("cpu")
T5 = transformers.T5Config(feed_forward_proj="gated-gelu")
LLAMA = transformers.LlamaConfig()


@pytest.fixture
def set_instructions(monkeypatch):
    def set_instructions(*names):
        for function, name in {"is_x86": "avx2", "has_vnni": "vnni", "has_bf16": "bf16"}.items():
            monkeypatch.setattr(loading.onednn, function, lambda name=name: name in names)

    return set_instructions


@pytest.mark.parametrize(
    ("config", "instructions", "precision", "expected"),
    [
        (T5, ["avx2"], "auto", (True, torch.float32)),
        (T5, ["avx2", "vnni", "bf16"], "auto", (True, torch.bfloat16)),
        (T5, [], "auto", (False, torch.float32)),
        (LLAMA, ["avx2"], "auto", (False, torch.float32)),
        (LLAMA, ["avx2"], "int8", (True, torch.float32)),
        (LLAMA, ["avx2", "vnni"], "auto", (True, torch.float32)),
    ],
)
def test_int8_is_the_default_wherever_it_keeps_the_fidelity_bounds(
    set_instructions, config, instructions, precision, expected
):
    set_instructions(*instructions)
    assert loading._precision(config, CPU, precision) == expected


def test_int8_without_avx2_is_refused(set_instructions):
    set_instructions()
    with pytest.raises(ModelFailure, match="AVX2"):
        loading._precision(T5, CPU, "int8")
