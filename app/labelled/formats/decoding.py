"""Strict decoding of a text file, as UTF-8 unless `encoding` is given."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, TextIO

from ...errors import EncodingError

_BLOCK_CHARACTERS = 2**20
_EXCERPT_MARGIN = 30
# The error handler `surrogateescape` maps each invalid byte to this range.
_INVALID_BYTE = re.compile("[\udc80-\udcff]")
_VALID_NON_ASCII_LINE = re.compile("^[^\n\x80-\U0010ffff]*+([^\n\udc80-\udcff]++)$", re.MULTILINE)


@contextmanager
def open_text(file: BinaryIO, encoding: str | None) -> Iterator[tuple[TextIO, str]]:
    """Yield the text and Python's name for its encoding. Reading raises `EncodingError`."""
    name = codecs.lookup(encoding or "utf-8").name.removesuffix("-sig")
    file.seek(0)
    text = io.TextIOWrapper(file, "utf-8-sig" if name == "utf-8" else name, newline="")
    # Each read drops the GIL for an instant, which restarts a waiting thread's timer without
    # letting it run. With the usual 8 KB reads, the event loop can starve for half a second.
    text._CHUNK_SIZE = 4 * 2**20  # type: ignore[attr-defined]
    try:
        yield text, name
    except UnicodeError:
        text.seek(0)
        text.reconfigure(errors="surrogateescape", newline=None)
        raise _build_error(text, name) from None
    finally:
        text.detach()


def _build_error(text: TextIO, encoding: str) -> EncodingError:
    first_line, block = 1, ""
    with suppress(UnicodeError):
        while block := text.read(_BLOCK_CHARACTERS) + text.readline(_BLOCK_CHARACTERS):
            if _INVALID_BYTE.search(block):
                break
            first_line, block = first_line + block.count("\n"), ""

    def get_excerpt(index: int) -> tuple[int, bytes]:
        before = block[max(index - _EXCERPT_MARGIN, 0) : index].rpartition("\n")[2]
        after = block[index : index + 2 * _EXCERPT_MARGIN].partition("\n")[0]
        content = (before + after).encode(encoding, "surrogateescape")
        return first_line + block.count("\n", 0, index), content

    invalid = _INVALID_BYTE.search(block)
    excerpts = [get_excerpt(invalid.start() if invalid else 0)]
    detail = (
        f"Line {excerpts[0][0]:,} is not valid {encoding}. Save the file as CSV UTF-8 or xlsx, or "
        "pass its encoding, such as `encoding=cp1252` for Western Windows."
    )
    if encoding == "utf-8" and (valid := _VALID_NON_ASCII_LINE.search(block)):
        excerpts.append(get_excerpt(valid.start(1)))
        detail += (
            f" Line {excerpts[1][0]:,} has valid UTF-8 characters, which another encoding would "
            f"garble. If the file mixes encodings, retype line {excerpts[0][0]:,} instead."
        )
    return EncodingError(detail, excerpts)
