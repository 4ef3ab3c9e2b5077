"""A check's sources in one cell: a text, or a list as JSON, Python or NumPy writes it."""

import ast
import json
import re
from contextlib import suppress

from ..question import INVISIBLE
from .cells import as_text
from .formats.table import Header, Record

_STRING = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_STRINGS = re.compile(rf"\[\s*+(?:(?:{_STRING})[\s,]*+)*+\]")
_BREAK = re.compile(r"\r\n?|\n")
# DeepEval adds no space around `|`, unlike prose and Markdown tables.
_PASSAGE_SEPARATOR = re.compile(r"(?<![\s|:-])\|(?![\s|])")
# Python's parser takes some hundred bytes for each character.
_MOST_PARSED = 200_000


def read_sources(header: Header, record: Record) -> list[str]:
    """In DeepEval's columns, a text that spells no list is split into passages at `|`."""
    cell = header.cell(record, "context")
    names = {
        re.sub("[ -]", "_", header.columns[role].casefold()) for role in ("context", "response")
    }
    is_deepeval = not names.isdisjoint({"retrieval_context", "actual_output"})
    if is_deepeval and isinstance(cell, str) and spelt_list(cell) is None:
        return _PASSAGE_SEPARATOR.split(cell)
    return as_sources(cell)


def as_sources(cell: object) -> list[str]:
    listed = spelt_list(cell) if isinstance(cell, str) else cell
    return [as_text(one) for one in (listed if isinstance(listed, list) else [cell])]


def spelt_list(text: str) -> list[object] | None:
    """The list that the text spells, if it spells one."""
    text = INVISIBLE.sub("", text).strip()
    if not (text.startswith("[") and text.endswith("]")):
        return None
    for parse in (json.loads, _python_list):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(value := parse(text), list):
                return value
    return None


def _python_list(text: str) -> object:
    # NumPy writes no commas, and Python would join such texts into one.
    if _STRINGS.fullmatch(text):
        return list(map(_unquoted, re.findall(_STRING, text)))
    return ast.literal_eval(text) if len(text) <= _MOST_PARSED else None


def _unquoted(text: str) -> object:
    return ast.literal_eval(_BREAK.sub(r"\\n", text)) if "\\" in text else text[1:-1]
