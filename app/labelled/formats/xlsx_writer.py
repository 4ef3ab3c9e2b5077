"""Writing an Excel workbook."""

import datetime as dt
import io
import math
import re
from functools import cache
from itertools import zip_longest
from typing import Any, BinaryIO

from openpyxl.utils.datetime import to_excel
from xlsxwriter import Workbook

from ...errors import InvalidRequest
from ..cells import as_valid_text, looks_like_formula
from ..limits import MAX_COLUMNS
from .table import OutputTable, Record

_MAX_CHARACTERS = 32_767
# These exist only after the scoring, when a refusal would waste it.
_TRUNCATED_COLUMN = re.compile(r"howsure_(run[0-9]+_)?(sentences|unsupported|unsure_sentences)")
_MAX_DIGITS = 10**15
_INSTEAD = "Write .csv, .jsonl or .parquet instead."
_FIRST_DAY = dt.date(1900, 3, 1)
_TIME_FORMATS: dict[type, str] = {
    dt.date: "yyyy-mm-dd",
    dt.datetime: "yyyy-mm-dd hh:mm:ss",
    dt.time: "hh:mm:ss",
    dt.timedelta: "[h]:mm:ss",
}


def write_xlsx(file: BinaryIO, table: OutputTable) -> None:
    if len(table.names) > MAX_COLUMNS:
        raise InvalidRequest(f"xlsx holds {MAX_COLUMNS:,} columns at most. {_INSTEAD}")
    # In memory, because otherwise the users' text passes through named temporary files.
    packed = io.BytesIO()
    workbook = Workbook(packed, {"in_memory": True})
    sheet = workbook.add_worksheet()
    sheet.freeze_panes(1, 0)

    @cache
    def style(number_format: str, literal: bool = False) -> object:
        # The hidden quote prefix keeps text as text even after the cell is edited.
        return workbook.add_format({"num_format": number_format, "quote_prefix": literal})

    ours = [_TRUNCATED_COLUMN.fullmatch(name) for name in table.names]
    records = (Record(0, table.names), *table.records)
    for row, record in enumerate(records):
        for column, (cell, own) in enumerate(zip_longest(record.cells, record.formats)):
            shown = own or _TIME_FORMATS.get(type(cell), "General")
            if isinstance(cell, bool):
                sheet.write_boolean(row, column, cell)
            # What comes from a workbook fits in one.
            elif isinstance(cell, int | float) and (own or _is_exact_number(cell)):
                sheet.write_number(row, column, cell, style(shown))
            elif type(cell) in _TIME_FORMATS and (own or _is_exact_time(cell)):
                serial = to_excel(cell)  # type: ignore[no-untyped-call]
                sheet.write_number(row, column, serial, style(shown))
            elif text := _text(_cut(cell) if ours[column] else cell, record.number, column):
                sheet.write_string(row, column, text, style(shown, looks_like_formula(text)))
    for column in range(len(table.names)):
        widest = max(len(as_valid_text(record.cells[column])) for record in records[:100])
        sheet.set_column(column, column, min(max(widest, 8) + 2, 60))
    workbook.close()
    # Written here, so that a full disk is an OSError, and not one of XlsxWriter's own.
    file.write(packed.getbuffer())


def _cut(cell: object) -> str:
    text = as_valid_text(cell)
    kept = text.encode("utf_16_le")[: 2 * (_MAX_CHARACTERS - 2)].decode("utf_16_le", "ignore")
    return text if kept == text else f"{kept}…"


def _text(cell: object, number: int, column: int) -> str:
    text = as_valid_text(cell)
    if len(text.encode("utf_16_le")) > 2 * _MAX_CHARACTERS:
        raise InvalidRequest(
            f"{f'Row {number}' if number else 'The header'} has over {_MAX_CHARACTERS:,} "
            f"characters in column {column + 1}, more than an xlsx cell holds. {_INSTEAD}"
        )
    return text


def _is_exact_number(cell: object) -> bool:
    """Excel keeps 15 digits, so a longer integer goes in as text."""
    if isinstance(cell, int):
        return abs(cell) < _MAX_DIGITS
    return isinstance(cell, float) and math.isfinite(cell)


def _is_exact_time(cell: Any) -> bool:
    """Excel has milliseconds, no time zones, and a February 1900 of its own."""
    if isinstance(cell, dt.timedelta):
        return cell >= dt.timedelta() and not cell.microseconds % 1000
    if isinstance(cell, dt.datetime | dt.time) and (cell.tzinfo or cell.microsecond % 1000):
        return False
    return isinstance(cell, dt.time) or cell.toordinal() >= _FIRST_DAY.toordinal()
