"""A shortcut to the same tokens for ASCII text, in tokenizers like T5's.

Such a tokenizer encodes each word independently, and its normalizer changes nothing in ASCII. So
a word's tokens can be cached, which takes a fraction of the full pipeline's time.
"""

import re
from collections.abc import Mapping
from itertools import chain
from typing import Any, Self

from tokenizers import Tokenizer

from ..passes import Tokens

Parts = tuple[str, str, str]
"""The text before, in and after the context."""

_SPACES = " \t\n"
_PLAIN = bytes(range(33, 127)) + _SPACES.encode()
# About 20 MB when full.
_MAX_CACHED_WORDS = 100_000
# No digit or @, so that no account number or email address stays in memory.
_CACHEABLE_WORD = re.compile(r"[^0-9@]{1,24}")


class _WordCache(dict[str, Tokens]):
    """Token ids by word. It is cleared when full."""

    def __init__(self, model: Any, word_prefix: str) -> None:
        self._tokenize, self._word_prefix = model.tokenize, word_prefix

    def __missing__(self, word: str) -> Tokens:
        ids = tuple([token.id for token in self._tokenize(self._word_prefix + word)])
        if _CACHEABLE_WORD.fullmatch(word):
            if len(self) >= _MAX_CACHED_WORDS:
                self.clear()
            self[word] = ids
        return ids


class AsciiTokenizer:
    def __init__(self, model: Any, word_prefix: str) -> None:
        self._get_word_ids = _WordCache(model, word_prefix).__getitem__

    @classmethod
    def of(cls, spec: Mapping[str, Any], full: Tokenizer) -> Self | None:
        """None unless `full` leaves ASCII as it is, and reads each word by itself."""
        steps = (spec["pre_tokenizer"] or {}).get("pretokenizers", ())
        if [step["type"] for step in steps] != ["WhitespaceSplit", "Metaspace"]:
            return None
        if steps[1]["prepend_scheme"] != "always" or not steps[1]["split"]:
            return None
        # This sort maps one character at a time, so trying each once is a proof.
        if (spec["normalizer"] or {}).get("type") != "Precompiled":
            return None
        sample = "x".join(_PLAIN.decode()) + "x"
        if full.normalizer.normalize_str(sample).split() != sample.split():
            return None
        return cls(full.model, steps[1]["replacement"])

    def encode(self, before: str, context: str, after: str) -> tuple[Tokens, int, int] | None:
        """Return the token ids, and the start and stop of the context among them.

        Returns None unless the text is ASCII and its parts meet at whitespace.
        """
        other_bytes = f"{before}{context}{after}".encode().translate(None, _PLAIN)
        if other_bytes or before[-1:] not in _SPACES or after[:1] not in _SPACES:
            return None
        prefix, body, suffix = map(self._encode_words, (before, context, after))
        return prefix + body + suffix, len(prefix), len(prefix) + len(body)

    def _encode_words(self, text: str) -> Tokens:
        return tuple(chain.from_iterable(map(self._get_word_ids, text.split())))
