"""A BERT encoder with mean pooling, on packed rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import gelu, layer_norm

from ..backends.attention import Scoring, Sequences
from ..backends.torch import Backend, Product
from .layers import Singles, integers, sequence_table, sums


@dataclass(frozen=True, slots=True)
class _Layer:
    query_key_value: Product
    attention_output: Product
    attention_norm: Callable[[Tensor], Tensor]
    intermediate: Product
    output: Product
    output_norm: Callable[[Tensor], Tensor]


class BertEncoder:
    def __init__(
        self, config: Mapping[str, Any], weights: Mapping[str, Tensor], backend: Backend
    ) -> None:
        """`config` and `weights` are a checkpoint's config.json and state dict."""

        def build_norm(path: str) -> Callable[[Tensor], Tensor]:
            gain, bias = (
                backend.keep(weights[f"{path}.LayerNorm.{name}"], torch.float32)
                for name in ("weight", "bias")
            )
            return lambda x: layer_norm(x, gain.shape, gain, bias, config["layer_norm_eps"])

        def build_linear(*paths: str) -> Product:
            weight, bias = (
                torch.cat([weights[f"{path}.{name}"] for path in paths])
                for name in ("weight", "bias")
            )
            return backend.build_linear(weight, bias)

        def build_layer(path: str) -> _Layer:
            return _Layer(
                build_linear(*(f"{path}.attention.self.{n}" for n in ("query", "key", "value"))),
                build_linear(f"{path}.attention.output.dense"),
                build_norm(f"{path}.attention.output"),
                build_linear(f"{path}.intermediate.dense"),
                build_linear(f"{path}.output.dense"),
                build_norm(f"{path}.output"),
            )

        self._backend = backend
        self.width: int = config["hidden_size"]
        head_count = config["num_attention_heads"]
        self._head_width = self.width // head_count
        self._scoring = Scoring(head_count, scale=self._head_width**-0.5)
        self._words = backend.keep(weights["embeddings.word_embeddings.weight"], torch.float32)
        self._positions = backend.keep(
            weights["embeddings.position_embeddings.weight"]
            + weights["embeddings.token_type_embeddings.weight"][0],
            torch.float32,
        )
        self._embedding_norm = build_norm("embeddings")
        self._layers = [
            build_layer(f"encoder.layer.{index}") for index in range(config["num_hidden_layers"])
        ]

    def embed_batch(self, sequences: Sequence[Sequence[int]]) -> Singles:
        """Return a unit vector for each sequence of token ids. None depends on the others."""
        lengths = integers(map(len, sequences))
        table = sequence_table(lengths, lengths)
        tokens = integers(chain.from_iterable(sequences))
        positions = np.arange(len(tokens)) - np.repeat(table[:, 0], lengths)
        tables = {"tokens": np.stack([tokens, positions], axis=1), "sequences": table}
        vectors = self._backend.run(self._forward, tables)[0][: len(sequences)]
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))

    def _forward(self, batch: Mapping[str, Tensor]) -> list[Tensor]:
        backend, (tokens, positions) = self._backend, batch["tokens"].unbind(1)
        x = self._embedding_norm(self._words[tokens] + self._positions[positions])
        attend = backend.attention(Sequences(batch["sequences"]), self._scoring)
        attended = x.new_zeros(x.shape, dtype=backend.attended_dtype)
        head_shape = len(x), -1, self._head_width
        for layer in self._layers:
            qkv = layer.query_key_value(x).to(backend.dtype).view(head_shape)
            attend(qkv, qkv, attended.view(head_shape))
            x = layer.attention_norm(x.add_(layer.attention_output(attended)))
            x = layer.output_norm(x.add_(layer.output(gelu(layer.intermediate(x)))))
        return [sums(x, batch["sequences"][:, 1])]
