"""The `howsure` command, with both models' forward passes replaced by a sleep.

Tokenizing, batching, the head and HTTP are real, so the process's CPU time is all that surrounds
the models. The vectors encode a text's length, which a head can learn. `front_end.py` runs this
file under each checkout's Python.
"""

import time

import numpy as np

from howsure.cli import main
from howsure.engines.local import loading, minilm
from howsure.engines.local.passes import Capacity, Network, Output

# About what flan-t5-large and its embedding model take on an H200.
BATCH_SECONDS, TOKEN_SECONDS, EMBEDDING_SECONDS = 0.003, 1.5e-6, 0.0005
VECTOR_COUNT = 2048


def build_vectors(width, seed):
    """Return one vector for each length: noise, plus a component that grows with the length."""
    vectors = np.random.default_rng(seed).standard_normal((VECTOR_COUNT, width), np.float32)
    vectors[:, : width // 8] += np.log1p(np.arange(VECTOR_COUNT, dtype=np.float32))[:, None]
    return vectors


MEAN_STATES, LAST_STATES, EMBEDDINGS = map(build_vectors, (1024, 1024, 384), range(3))
# A refit requires that the answer words, "no" and "yes" in Flan-T5's vocabulary, are the likeliest.
VOCABULARY_LOGITS = np.where(
    np.isin(np.arange(32_128), (150, 4273)), np.float32(0), np.float32(-20)
)


class SleepingNetwork(Network):
    capacity, shares_contexts, tokens_a_fork = Capacity(2, 16_384, 16_384), False, 2

    def __call__(self, passes):
        time.sleep(BATCH_SECONDS + TOKEN_SECONDS * sum(map(len, passes)))
        return list(map(build_output, passes))


def build_output(request):
    index = len(request.context) % VECTOR_COUNT
    logits = [
        MEAN_STATES[index, -len(fork.candidates) :] / 4 if fork.candidates else VOCABULARY_LOGITS
        for fork in request.forks
    ]
    return Output(logits, MEAN_STATES[index], LAST_STATES[index], 2.0)


def embed_texts(texts):
    time.sleep(EMBEDDING_SECONDS)
    return EMBEDDINGS[[len(text) % VECTOR_COUNT for text in texts]]


if __name__ == "__main__":
    loading.select = lambda *arguments: (SleepingNetwork(), "a sleep")
    minilm.load_minilm = lambda *arguments: (embed_texts, 2)
    main()
