"""Flan-T5 and its kin (T5 1.1, T0), on packed rows: the encoder, which does most of the work."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..backends.attention import Scoring, Sequences
from ..backends.torch import Addition, Backend, FeedForward, Projection, normalised
from ..passes import Network, Output, Pass
from .layers import ROBUST_WIDTH, LanguageModelHead, integers, packed, sequence_table, sums
from .t5_decoder import T5Decoder, feed_forward, position_bias


@dataclass(frozen=True, slots=True)
class _Layer:
    query_key_value: Projection
    add_attended: Addition
    feed_forward: FeedForward


class T5(Network):
    shares_contexts = False
    tokens_a_fork = 2

    @staticmethod
    def widths(config: Any) -> tuple[int, ...] | None:
        """The widths of the products' inputs, or None if this network is not that model's."""
        if config.model_type == "t5" and config.feed_forward_proj == "gated-gelu":
            return config.d_model, config.d_ff, config.num_heads * config.d_kv
        return None

    def __init__(self, model: Any, backend: Backend) -> None:
        config, encoder = model.config, model.encoder
        self._backend, self.capacity = backend, backend.capacity
        self._heads, self._head_width = config.num_heads, config.d_kv
        self._epsilon = config.layer_norm_epsilon
        self._embeddings = backend.keep(encoder.embed_tokens.weight, torch.float32)
        self._gain = backend.keep(encoder.final_layer_norm.weight, torch.float32)
        self.signature = self._gain.cpu().numpy()
        self._scoring = Scoring(self._heads, bias=position_bias(encoder, backend))
        self._layers = backend.each(lambda block: self._layer(*block.layer), encoder.block)
        # The decoder's rounding errors do not average out over tokens. They are too large in a
        # narrow model, and with a reduced integer range.
        tolerates_rounding = config.d_model >= ROBUST_WIDTH and not backend.has_reduced_range
        decoding = backend if tolerates_rounding else backend.floats()
        self._decoder = T5Decoder(model, self._embeddings, decoding)
        self._head = LanguageModelHead(backend.keep(model.lm_head.weight, torch.float32), backend)

    def _layer(self, attending: Any, feeding: Any) -> _Layer:
        attention = attending.SelfAttention
        weights = attention.q.weight, attention.k.weight, attention.v.weight
        return _Layer(
            self._backend.projection(attending.layer_norm.weight, self._epsilon, *weights),
            self._backend.addition(attention.o.weight),
            feed_forward(feeding, self._backend),
        )

    def __call__(self, passes: Sequence[Pass]) -> list[Output]:
        lengths = integers(map(len, passes))
        steps, readout = self._decoder.plan(passes, lengths)
        tables = {
            "tokens": integers(chain.from_iterable(work.prompt for work in passes)),
            "prompts": sequence_table(lengths, lengths),
            "shown": integers(
                rows.start + place
                for rows, work in zip(packed(lengths), passes, strict=True)
                for place in work.shown
            ),
        }
        totals, shown, *results = self._backend.run(
            self._forward, {**tables, **steps, **readout.tables}
        )
        features = np.divide(totals[: len(passes)], lengths[:, None], dtype=np.float32)
        outputs = readout.outputs(results, features)
        owned = packed(len(work.shown) for work in passes)
        return [
            replace(output, shown=shown[rows]) if work.shown else output
            for work, output, rows in zip(passes, outputs, owned, strict=True)
        ]

    def _forward(self, batch: Mapping[str, Tensor]) -> list[Tensor]:
        last, earlier = self._encode(batch)
        encoded = normalised(last, self._epsilon, self._gain)
        shown = torch.cat([encoded[batch["shown"]], normalised(earlier, self._epsilon)], dim=1)
        states = self._decoder(batch, encoded)
        return [sums(encoded, batch["prompts"][:, 1]), shown, *self._head(states, batch)]

    def _encode(self, batch: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Every token's last state, and the shown tokens' five sixths of the way up."""
        backend, heads, width = self._backend, self._heads, self._head_width
        x = self._embeddings.index_select(0, batch["tokens"])
        qkv = x.new_empty((len(x), 3 * heads, width), dtype=backend.dtype)
        attended = x.new_zeros((len(x), heads, width), dtype=backend.attended_dtype)
        attend = backend.attention(Sequences(batch["prompts"]), self._scoring)
        qkv_rows, attended_rows = qkv.flatten(1), attended.flatten(1)

        def advance(done: _Layer | None, following: _Layer | None, rows: slice) -> None:
            """One layer's output projection and feed-forward, then the next one's QKV."""
            own = x[rows]
            if done:
                done.add_attended(own, attended_rows[rows])
                done.feed_forward(own)
            if following:
                following.query_key_value(own, qkv_rows[rows])

        steps = zip([None, *self._layers], [*self._layers, None], strict=True)
        for depth, (done, following) in enumerate(steps):
            backend.each(partial(advance, done, following), backend.rows(0, len(x)))
            if depth == len(self._layers) * 5 // 6:
                earlier = x[batch["shown"]]
            if following:
                attend(qkv, qkv, attended)
        return x, earlier
