from functools import cache

import numpy as np
import pytest
import torch
import transformers

from howsure.engines.embedder import EMBEDDING_MODEL
from howsure.engines.local import minilm
from howsure.engines.local.backends.torch import Backend
from howsure.engines.local.backends.tuned import TunedBackend
from howsure.engines.local.networks.bert import BertEncoder
from tests.engines.local.samples import CPU, GPUS, cuda

TEXTS = ["Where is my card?", "My card has not come yet.", "The tenant may keep pets. " * 100]


@cache
def embed_with_transformers(text):
    tokenizer = transformers.AutoTokenizer.from_pretrained(EMBEDDING_MODEL)
    model = transformers.AutoModel.from_pretrained(EMBEDDING_MODEL)
    tokens = tokenizer(text, truncation=True, max_length=256, return_tensors="pt")
    with torch.inference_mode():
        mean = model(**tokens).last_hidden_state[0].mean(0).numpy()
    return mean / np.linalg.norm(mean)


def assert_similar_to_transformers(vectors, min_similarity):
    for text, vector in zip(TEXTS, vectors, strict=True):
        assert vector @ embed_with_transformers(text) > min_similarity


@pytest.mark.parametrize(
    ("device", "precision", "min_similarity"),
    [("cpu", "auto", 0.999), ("cpu", "fp32", 0.99999), *[("cuda", "auto", 0.9999)] * len(GPUS)],
)
def test_embeddings_match_transformers_whatever_else_is_in_the_batch(
    device, precision, min_similarity, caplog
):
    model, _ = minilm.load_minilm(EMBEDDING_MODEL, device, precision)
    assert "Could not use" not in caplog.text
    vectors = model(TEXTS * 3)
    assert_similar_to_transformers(vectors[3:6], min_similarity)
    np.testing.assert_allclose([model([text])[0] for text in TEXTS * 3], vectors, atol=2e-3)


def test_a_backend_that_disagrees_is_replaced_by_plain_torch(monkeypatch, caplog):
    class BrokenBackend(Backend):
        def build_linear(self, weight, bias):
            return super().build_linear(-weight, bias)

    broken = TunedBackend("broken kernels", lambda: BrokenBackend(CPU, torch.float32))
    monkeypatch.setattr(minilm, "find_tuned_backend", lambda *arguments: broken)
    model, _ = minilm.load_minilm(EMBEDDING_MODEL, "cpu")
    assert "Could not use broken kernels (ArithmeticError" in caplog.text
    assert_similar_to_transformers(model(TEXTS), 0.999)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_cuda_backend_computes_the_same_vectors_from_padded_tables():
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=50,
        hidden_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=128,
        initializer_range=0.2,
    )
    checkpoint = config.to_dict(), transformers.BertModel(config).state_dict()
    sequences = [[1, 2, 3], list(range(50)) * 2, [7]]
    backends = cuda(torch.float16 if GPUS else torch.float32), Backend(CPU, torch.float32)
    actual, expected = (BertEncoder(*checkpoint, b).embed_batch(sequences) for b in backends)
    np.testing.assert_allclose(actual, expected, atol=3e-3 if GPUS else 1e-5)
