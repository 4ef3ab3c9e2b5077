import sys

import numpy as np
import pytest
import torch

from howsure.engines.local import selection
from howsure.engines.local.backends.torch import Backend
from howsure.engines.local.backends.tuned import TunedBackend
from howsure.engines.local.networks.any_decoder import AnyDecoder
from howsure.engines.local.passes import Output
from tests.engines.local.networks.test_any_decoder import decoder
from tests.engines.local.samples import CPU, assert_same, by_transformers, cuda, passes, t5
from tests.processor import require_instructions

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
PLAIN, SEQUENTIAL = "batched plain torch", "transformers, one question at a time"
WORK = passes(longest=20)


def served(read_model):
    """The way that is chosen, once it is seen to compute the model rightly."""
    network, way = selection.select(read_model, Backend(CPU, torch.float32), False, [WORK[:2]])
    assert_same(network(WORK[2:4]), by_transformers(read_model(), WORK[2:4]))
    return way


def shallow_t5():
    return t5(num_layers=1, num_heads=2)[1]


@pytest.fixture
def triton(monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("These run the kernels under Triton's interpreter.")
    backend = cuda(torch.float32)
    monkeypatch.setattr(
        selection, "_find_backend", lambda *_: TunedBackend("Triton", lambda: backend)
    )
    return sys.modules["howsure.engines.local.backends.cuda.rows"]


def test_kernels_that_agree_serve_with_no_warning(triton, caplog):
    assert served(shallow_t5) == "Triton"
    assert not caplog.records


def fails_to_compile(*arguments):
    raise RuntimeError("Failed to find C compiler.\nPlease specify one.")


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (lambda both, *_: both.chunk(2, dim=1)[1], "from plain torch's"),
        (lambda both, *_: both.chunk(2, dim=1)[1] * torch.nan, "nan%"),
        (fails_to_compile, "RuntimeError: Failed to find C compiler."),
    ],
)
def test_a_broken_kernel_gives_way_to_plain_torch(triton, monkeypatch, caplog, broken, cause):
    monkeypatch.setattr(triton, "gated", broken)
    assert served(shallow_t5) == PLAIN
    (line,) = caplog.messages
    assert line.startswith(f"Serving on {PLAIN}") and cause in line and "\n" not in line


def test_a_decoder_that_was_tuned_wrongly_is_read_again(monkeypatch, caplog):
    require_instructions(selection.onednn.is_x86(), "AVX2")

    def tune(backend, model, layers):
        layers[0].mlp.down_proj.weight.mul_(-9)

    monkeypatch.setattr(selection.PrepackedBackend, "tune", tune)
    assert served(lambda: decoder("qwen3")) == PLAIN
    assert "oneDNN" in caplog.text


def test_recurrent_layers_are_read_one_question_at_a_time_even_if_nothing_names_them(monkeypatch):
    def hybrid():
        return decoder("lfm2", layer_types=["conv", "full_attention"] * 2)

    assert served(hybrid) == SEQUENTIAL
    monkeypatch.setattr(AnyDecoder, "packs", lambda model: True)
    assert served(hybrid) == SEQUENTIAL


def test_a_head_that_swaps_yes_and_no_does_not_agree():
    states = np.ones(4), np.ones(4)
    right, swapped = (Output([np.array(pair)], *states, 23.1) for pair in ([23, 21], [21, 23]))
    assert selection._distance(swapped, right) > selection._TOLERANCE
