"""CSV and TSV, quoted as in RFC 4180."""

import codecs
import csv
import io
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import BinaryIO, TextIO

from ..cells import as_valid_text, escape, is_blank, unescape
from ..limits import MAX_COLUMNS, MAX_ROW_CHARACTERS, check_shape, row_too_long
from ..problems import bad_rows
from .header import HEADER_ROWS, HeaderFinder, get_width
from .table import Header, OutputTable, Record, Table

_DELIMITERS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}
_HEAD_CHARACTERS = 2**20
# A lone surrogate, which strict decoding never yields.
_NO_DELIMITER = "\ud800"


def read_delimited(text: TextIO, finder: HeaderFinder) -> Table:
    """The delimiter is the one that yields a header, and the most rows of the header's length."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    head = text.read(_HEAD_CHARACTERS)
    rows = {delimiter: _parse_head(head, delimiter) for delimiter in _DELIMITERS}
    headers = {delimiter: finder.find_header_row([*rows[delimiter].values()]) for delimiter in rows}

    def rank_delimiter(delimiter: str) -> tuple[bool, int, int]:
        length = len(headers[delimiter])
        row_count = sum(len(row) == length > 1 for row in rows[delimiter].values())
        return finder.is_header(headers[delimiter]), row_count, length

    delimiter = max(_DELIMITERS, key=rank_delimiter)
    if not finder.is_header(names := headers[delimiter]):
        raise finder.lacks(finder.find_header_row([*headers.values()]))
    index = [*rows[delimiter].values()].index(names)
    line = [*rows[delimiter]][index]
    # Excel hides a first line such as `sep=;`, and numbers the rows without it.
    row_number = index + 1 - head.lower().startswith("sep=")

    text.seek(0)
    lines = islice(_lines(text), line - 1, None)
    header_line = next(lines)
    spaced = header_line.count(f"{delimiter} ") >= len(names) - 1 > 0
    # Under a one-column header, a comma is text: a spreadsheet quotes only its own delimiter.
    separator = delimiter if len(names) > 1 else _NO_DELIMITER
    table_rows = _rows(chain([header_line], lines), separator, spaced, line, row_number)
    header = finder.header(next(table_rows)[1])
    records = _records(table_rows, header, delimiter)
    return Table(header, records, "tsv" if separator == "\t" else "csv")


def write_delimited(file: BinaryIO, table: OutputTable, delimiter: str) -> None:
    # Without the byte-order mark, Excel takes UTF-8 for the local code page.
    writer = csv.writer(codecs.getwriter("utf_8_sig")(file), delimiter=delimiter)
    rows = chain([table.names], (record.cells for record in table.records))
    writer.writerows([escape(as_valid_text(cell)) for cell in row] for row in rows)


def _parse_head(head: str, delimiter: str) -> dict[int, Sequence[object]]:
    """Return the first rows by the number of the line on which each starts."""
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows: dict[int, Sequence[object]] = {}
    for _ in range(HEADER_ROWS):
        line = reader.line_num + 1
        rows[line] = next(reader, [])[: MAX_COLUMNS + 1]
    return rows


def _lines(text: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_ROW_CHARACTERS), ""), 1):
        if len(line) == MAX_ROW_CHARACTERS:
            raise row_too_long(number)
        yield line


def _rows(
    lines: Iterator[str], delimiter: str, spaced: bool, first_line: int, number: int
) -> Iterator[tuple[int, list[str]]]:
    """Rows by the number that a spreadsheet gives them, the header first."""
    line, size = first_line, 0

    def bounded() -> Iterator[str]:
        nonlocal size
        for text in lines:
            if (size := size + len(text)) > MAX_ROW_CHARACTERS:
                raise row_too_long(line)
            yield text

    reader = csv.reader(bounded(), delimiter=delimiter, skipinitialspace=spaced, strict=True)
    try:
        for cells in reader:
            if len(cells) > MAX_COLUMNS:
                check_shape(1, len(cells))
            yield number, [unescape(cell) for cell in cells]
            number, line, size = number + 1, first_line + reader.line_num, 0
    except csv.Error:
        # Nothing after a broken quote can be trusted, so reading stops here.
        detail = (
            f"A quoted cell that starts at line {line:,} is not closed properly, or the file is "
            'cut short. End the cell with a quote, and write each quote inside it as "".'
        )
        raise bad_rows([(number, detail)]) from None


def _records(
    rows: Iterator[tuple[int, list[str]]], header: Header, delimiter: str
) -> Iterator[Record]:
    named = get_width(header.names)
    width = 0
    for number, cells in rows:
        if all(map(is_blank, cells)):
            yield Record(number, ())
            continue
        if not width:
            # Some programs end each row with a separator, or only the header.
            padded = len(cells) >= named and all(map(is_blank, cells[named:]))
            width = len(cells) if padded else len(header.names)
        yield Record(number, cells, _describe_width_error(cells, width, delimiter))


def _describe_width_error(cells: list[str], width: int, delimiter: str) -> str | None:
    if len(cells) > width:
        return (
            f"It has {len(cells)} cells where {width} are expected. "
            f"Put quotes around text that holds a {_DELIMITERS[delimiter]}."
        )
    if len(cells) < width:
        return (
            f"It has only {len(cells)} of {width} cells. Add the missing ones, put quotes around "
            "text that holds a line break, or check that the file is not cut short."
        )
    return None
