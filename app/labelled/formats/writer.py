"""A table as a file, in the format of the file name's suffix."""

import io
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ...errors import InvalidRequest
from ..cells import is_blank
from .delimited import write_delimited
from .json_rows import write_json, write_json_lines
from .table import Format, OutputTable, Record

_Write = Callable[[BinaryIO, OutputTable], None]
# Such as `00000` for a postcode, or `000\\-00\\-0000`.
_PADDED = re.compile(r"00(?:0|\\?[- ])*")


def as_bytes(format: Format, table: OutputTable) -> bytes:
    file = io.BytesIO()
    get_writer(Path(f"table.{format}"))(file, table)
    return file.getvalue()


def get_writer(path: Path) -> _Write:
    match path.suffix.lower():
        case ".csv":
            return _unformatted(partial(write_delimited, delimiter=","))
        case ".tsv":
            return _unformatted(partial(write_delimited, delimiter="\t"))
        case ".json":
            return _keyed(write_json)
        case ".jsonl" | ".ndjson":
            return _keyed(write_json_lines)
        case ".parquet":
            from .parquet import write_parquet

            return _keyed(write_parquet)
        case ".xlsx":
            from .xlsx_writer import write_xlsx

            return write_xlsx
    raise InvalidRequest(
        f"The name {path.name!r} does not tell which format to write. "
        "End it with .csv, .tsv, .xlsx, .json, .jsonl or .parquet."
    )


def _unformatted(write: _Write) -> _Write:
    """For the formats that have no number formats."""
    return lambda file, table: write(file, replace(table, records=[*map(_padded, table.records)]))


def _padded(record: Record) -> Record:
    """A workbook's `00123` is a number, whose format supplies the zeros."""
    cells = list(record.cells)
    for column, (cell, pattern) in enumerate(zip(cells, record.formats, strict=False)):
        if type(cell) is int and cell >= 0 and _PADDED.fullmatch(pattern):
            places = pattern.count("0")
            digits = f"{cell:0{places}}"
            template = pattern.replace("\\", "").replace("0", "{}")
            cells[column] = digits[:-places] + template.format(*digits[-places:])
    return Record(record.number, cells) if record.formats else record


def _keyed(write: _Write) -> _Write:
    """For the formats in which each column also needs a name of its own."""
    return _unformatted(lambda file, table: write(file, replace(table, names=keys(table.names))))


def keys(names: Sequence[str]) -> list[str]:
    taken = set(names)
    distinct: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        if is_blank(name) or name in distinct:
            name = f"{name.strip() or 'column'}_{position}"
            while name in taken:
                name += "_"
            taken.add(name)
        distinct[name] = None
    return list(distinct)
