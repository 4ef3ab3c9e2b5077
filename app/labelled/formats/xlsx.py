"""Reading an Excel workbook."""

import warnings
import zlib
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from typing import Any, BinaryIO
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile, ZipFile

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from ..cells import unescape
from ..problems import bad_file
from .any_header import AnyHeader
from .archives import WORKBOOK
from .header import HEADER_ROWS, HeaderFinder
from .table import Record, Table
from .xlsx_size import check_size

_DAMAGE = (CalamineError, BadZipFile, ExpatError, zlib.error, EOFError, OSError)
# What `check_size` and zipfile raise on references, offsets and flags that make no sense.
_NONSENSE = (ValueError, LookupError, RuntimeError)


def read_xlsx(file: BinaryIO, finder: HeaderFinder) -> Table:
    try:
        with ZipFile(file) as archive:
            if WORKBOOK not in archive.namelist():
                raise bad_file("The file is an archive within an archive. Unpack it first.")
            check_size(archive, finder.options.max_bytes)
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as workbook:
            sheet, sheets = _choose_sheet(workbook, finder), workbook.sheet_names
    except (*_DAMAGE, *_NONSENSE):
        raise bad_file("The workbook is damaged or cut short. Save it again as xlsx.") from None
    # It needs a second, slower pass, so it runs only if some cell looks escaped.
    find_literals = cache(partial(_find_literal_cells, file, sheet))
    records = _records(sheet, find_literals)
    if finder.written_again:
        records = _with_formats(records, file, sheet)
    names = finder.find_header_row(
        [row.cells for row in islice(_records(sheet, find_literals), HEADER_ROWS)]
    )
    header = next(record for record in records if record.cells == names)
    return Table(finder.header(header.cells), records, "xlsx", sheet=sheet.name, sheets=sheets)


def _choose_sheet(workbook: CalamineWorkbook, finder: HeaderFinder) -> CalamineSheet:
    """The one sheet that has the header or, where any header will do, the longest."""
    chosen, fitting, headers = None, [], []
    for name in _sheet_names(workbook, finder.options.sheet):
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        headers.append(header := _header_row(sheet, finder))
        if finder.is_header(header):
            chosen = sheet if chosen is None or sheet.height > chosen.height else chosen
            fitting.append(name)
        del sheet
    if len(fitting) > 1 and not isinstance(finder, AnyHeader):
        raise bad_file(
            f"The sheets {_listed(fitting)} each have the columns. Choose one with `sheet`."
        )
    if chosen is None:
        raise finder.lacks(finder.find_header_row(headers))
    return chosen


def _header_row(sheet: CalamineSheet, finder: HeaderFinder) -> Sequence[object]:
    return finder.find_header_row([row.cells for row in islice(_records(sheet), HEADER_ROWS)])


def _sheet_names(workbook: CalamineWorkbook, asked: str | None) -> list[str]:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if asked is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    names = [sheet.name for sheet in sheets]
    alike = [name for name in names if name.strip().casefold() == asked.strip().casefold()]
    if not alike:
        raise bad_file(f"No sheet is named {asked!r}. Set `sheet` to one of {_listed(names)}.")
    return [asked] if asked in alike else alike


def _records(
    sheet: CalamineSheet, find_literals: Callable[[], Container[tuple[int, int]]] = set
) -> Iterator[Record]:
    """A cell merged over several rows gives its value to each of them."""
    if sheet.start is None:
        return
    merges = defaultdict(list)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        merges[top].append((left - sheet.start[1], bottom))
    running: dict[int, tuple[int, object]] = {}
    # The rows start at the sheet's first, and the columns at the first that has a value.
    for index, row in enumerate(sheet.iter_rows(preserve_errors=True, empty_as_none=True)):
        cells = [_value(cell) for cell in row]
        for column, cell in enumerate(row):
            is_unescaped = isinstance(cell, str) and cell != cells[column]
            if is_unescaped and (index, column) in find_literals():
                cells[column] = cell
        running = {column: merge for column, merge in running.items() if merge[0] >= index}
        for column, (_, value) in running.items():
            cells[column] = value
        for column, bottom in merges.get(index, ()):
            if 0 <= column < len(cells):
                running[column] = bottom, cells[column]
        yield Record(index + 1, cells)


def _with_formats(
    records: Iterator[Record], file: BinaryIO, sheet: CalamineSheet
) -> Iterator[Record]:
    """calamine does not tell a cell's number format, which is what shows 123 as 00123."""
    rows = _read_styled_rows(file, sheet)
    interned: dict[tuple[str, ...], tuple[str, ...]] = {}
    for record in records:
        formats: tuple[str, ...] = ()
        with suppress(LookupError):
            formats = tuple(cell.number_format or "General" for cell in next(rows, ()))
        yield Record(record.number, record.cells, formats=interned.setdefault(formats, formats))


def _find_literal_cells(file: BinaryIO, sheet: CalamineSheet) -> set[tuple[int, int]]:
    """Excel's hidden quote prefix already marks these as text, so their apostrophe is content."""
    positions = set()
    with suppress(LookupError):
        for row_index, row in enumerate(_read_styled_rows(file, sheet)):
            for column_index, cell in enumerate(row):
                if str(cell.value).startswith("'") and cell.style_array.quotePrefix:
                    positions.add((row_index, column_index))
    return positions


def _read_styled_rows(file: BinaryIO, sheet: CalamineSheet) -> Iterator[Sequence[Any]]:
    from openpyxl import load_workbook

    # It warns of each feature that it would drop, were it to save the workbook.
    warnings.filterwarnings("ignore", module="openpyxl")
    left = (sheet.start or (0, 0))[1]
    # openpyxl is the stricter, and fails in many ways. Each value has been read all the same.
    with suppress(Exception):
        workbook = load_workbook(file, read_only=True, data_only=True, keep_links=False)
        yield from workbook[sheet.name].iter_rows(1, 2**20, left + 1, left + sheet.width)


def _value(cell: object) -> object:
    if isinstance(cell, str):
        return unescape(cell)
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return cell.value if isinstance(cell, CellError) else cell


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))
