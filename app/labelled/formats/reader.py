"""Any file as a table. The format is told by content, since a request's body has no name."""

import io
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import BinaryIO, TextIO

from ...errors import TooLarge
from ..cells import is_blank, is_empty
from ..limits import MAX_BLANK_ROWS, check_bytes, check_rows
from ..problems import bad_file
from .archives import GZIP, ZIP, unpacked
from .decoding import open_text
from .delimited import read_delimited
from .header import HeaderFinder
from .json_rows import read_json
from .table import Header, Record, Table

_FORMATS = "CSV, TSV, JSON, JSON Lines, xlsx or Parquet"
_PARQUET = b"PAR1"
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or has a password",
    GZIP: "compressed twice",
    b"BZh9": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"%PDF-": "a PDF",
}
# A title such as "[Draft] labels" does not make a CSV file JSON.
_JSON = re.compile(r"""\s*(?:\{\s*["'}]|\[\s*[\[\]{"]|[\[{]\s*$)""")
_WRAPPING = re.compile(r"\s*(?:```|(?://|/\*).*\s*[\[{])")


@contextmanager
def open_table(file: BinaryIO, finder: HeaderFinder, max_rows: int) -> Iterator[Table]:
    """The table, without its blank rows. Raises `InvalidBatch` or `TooLarge`, also while read."""
    finder.options.check()
    check_bytes(file.seek(0, io.SEEK_END), finder.options.max_bytes)
    with unpacked(file, finder.options.max_bytes) as inner, ExitStack() as stack:
        table = _read(inner, finder, max_rows, stack, packed=inner is not file)
        if len(indices := finder.find_source_columns(table.header.names)) > 1:
            name = _select_source_column(table.header, _filled(table.records, max_rows), indices)
            finder = replace(finder, options=replace(finder.options, context_column=name))
            table = _read(inner, finder, max_rows, stack, packed=inner is not file)
        yield replace(table, records=_filled(table.records, max_rows))


def _select_source_column(header: Header, records: Iterator[Record], indices: list[int]) -> str:
    """Return the name of the only column among `indices` that has content."""
    rows = (record.cells for record in records if not record.problem)
    filled = sorted({index for cells in rows for index in indices if not is_empty(cells[index])})
    if len(filled) > 1:
        raise bad_file(
            f"The columns {header.names[filled[0]]!r} and {header.names[filled[1]]!r} could each "
            "hold the sources. Choose one with `context_column`."
        )
    return header.names[(filled or indices)[0]]


def _read(
    file: BinaryIO, finder: HeaderFinder, max_rows: int, stack: ExitStack, packed: bool
) -> Table:
    file.seek(0)
    magic = file.read(8)
    if packed and magic.startswith((ZIP, _PARQUET)):
        # These are read out of order, and each step back would unpack from the start.
        file = io.BytesIO(magic + file.read())
    if magic.startswith(ZIP):
        from .xlsx import read_xlsx

        return read_xlsx(file, finder)
    if magic.startswith(_PARQUET):
        from .parquet import read_parquet

        return read_parquet(file, finder, max_rows)
    for signature, kind in _OTHER_FORMATS.items():
        if magic.startswith(signature):
            raise bad_file(f"The file is {kind}. Save it as plain {_FORMATS}.")
    text, encoding = stack.enter_context(open_text(file, finder.options.encoding))
    return replace(_read_text(text, finder, max_rows), encoding=encoding)


def _read_text(text: TextIO, finder: HeaderFinder, max_rows: int) -> Table:
    start = text.read(4096)
    text.seek(0)
    if _JSON.match(start):
        return read_json(text, finder, max_rows)
    if _WRAPPING.match(start):
        raise bad_file("The file starts with a code fence or a comment. Remove it.")
    if "\x00" in start[:8]:
        raise bad_file(
            "The file is not text, or is UTF-16 without a byte-order mark. "
            f"Save it as UTF-8 {_FORMATS}, or set `encoding` to utf-16-le or utf-16-be."
        )
    return read_delimited(text, finder)


def _filled(records: Iterator[Record], max_rows: int) -> Iterator[Record]:
    rows = 0
    for seen, record in enumerate(records, 1):
        if record.problem or not all(map(is_blank, record.cells)):
            rows += 1
            check_rows(rows, max_rows)
            yield record
        elif seen - rows > MAX_BLANK_ROWS:
            raise TooLarge(f"The file has over {MAX_BLANK_ROWS:,} blank rows. Delete them.")
