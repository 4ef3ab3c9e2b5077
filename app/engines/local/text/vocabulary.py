"""A tokenizer in which no text can spell a control token."""

import json
import os
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from itertools import compress
from operator import not_
from typing import Any

from tokenizers import AddedToken, Encoding, Tokenizer

from ..passes import Tokens
from .ascii import AsciiTokenizer, Parts

MARK = "\x00"
"""Precedes a control token that is meant as one. `make_question` removes it from users' text."""

Tokenized = tuple[Tokens, range]
"""The model's ids, and the places of those that overlap the context."""


class SealedTokenizer:
    """`</s>` and `<|im_end|>` are read as their characters unless they follow `MARK`.

    The library's own switch for this is not enough: it also disarms a chat template's tokens, and
    a unigram model still finds `</s>` among its ordinary pieces.
    """

    def __init__(self, backend: Tokenizer) -> None:
        # The engine has its own threads for this. Waking the library's costs more than it saves.
        os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
        spec = json.loads(backend.to_str())
        model, added = spec["model"], spec["added_tokens"]
        controls = {token["content"]: token for token in added if _is_control(token)}
        if model["type"] == "Unigram":
            model["vocab"] = [[MARK * (p in controls) + p, score] for p, score in model["vocab"]]
        elif model["type"] == "BPE":
            model["merges"] = [pair for pair in model["merges"] if "".join(pair) not in controls]
        spec |= {"added_tokens": [], "truncation": None, "padding": None}

        self._tokenizer = Tokenizer.from_str(json.dumps(spec))
        self._ids: dict[Any, int] = {}
        for token in added:
            content = MARK * (token["content"] in controls) + token["content"]
            options = {name: token[name] for name in ("lstrip", "rstrip", "single_word")}
            normalized = token["normalized"] and token["content"] not in controls
            self._tokenizer.add_tokens([AddedToken(content, normalized=normalized, **options)])
            if (sealed := self._tokenizer.token_to_id(content)) != token["id"]:
                self._ids[sealed] = token["id"]
        self.controls: Collection[str] = controls.keys()
        sample = self._tokenizer.encode("x")
        own = [place for place, added in enumerate(sample.special_tokens_mask) if not added]
        self._frame = tuple(sample.ids[: own[0]]), tuple(sample.ids[own[-1] + 1 :])
        # No plain text holds a control token, but it could hold another added one.
        self._ascii = (
            AsciiTokenizer.of(spec, self._tokenizer) if len(controls) == len(added) else None
        )

    def ids(self, text: str) -> list[int]:
        # Unlike `encode`, the batch calls release the GIL.
        return self._unsealed(*self._tokenizer.encode_batch_fast([text], add_special_tokens=False))

    def encode(self, texts: Sequence[Parts], *, framed: bool) -> list[Tokenized]:
        """`framed` adds the model's own start or end token."""
        lead, trail = self._frame if framed else ((), ())
        cached = [self._ascii.encode(*parts) if self._ascii else None for parts in texts]
        others = self._whole([*compress(texts, map(not_, cached))])
        return [
            (lead + ids + trail, range(len(lead) + first, len(lead) + stop))
            for ids, first, stop in [encoded or next(others) for encoded in cached]
        ]

    def _whole(self, texts: list[Parts]) -> Iterator[tuple[Tokens, int, int]]:
        """In one call, which releases the GIL."""
        joined = ["".join(parts) for parts in texts]
        encodings = self._tokenizer.encode_batch(joined, add_special_tokens=False)
        for (before, context, _), encoding in zip(texts, encodings, strict=True):
            yield (
                tuple(self._unsealed(encoding)),
                *_overlapping(encoding, len(before), len(context)),
            )

    def _unsealed(self, encoding: Encoding) -> list[int]:
        ids: list[int] = encoding.ids
        return list(map(self._ids.get, ids, ids)) if self._ids else ids


def _overlapping(encoding: Encoding, start: int, length: int) -> tuple[int, int]:
    """The first token that overlaps these characters and the one past the last, by bisection."""
    span: Any = encoding.token_to_chars
    places = range(len(encoding))
    first = bisect_right(places, start, key=lambda place: span(place)[1])
    return first, bisect_left(places, start + length, first, key=lambda place: span(place)[0])


def _is_control(token: dict[str, Any]) -> bool:
    """Some, such as `<think>`, are not marked as special."""
    content = token["content"]
    return bool(token["special"]) or (content.startswith("<") and content.endswith(">"))
