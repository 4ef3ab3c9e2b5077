"""What every format is read into."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ...errors import InvalidRequest
from ..cells import SPREADSHEET_ERRORS
from ..options import FileOptions

Format = Literal["csv", "tsv", "xlsx", "json", "jsonl", "parquet"]


@dataclass(frozen=True, slots=True)
class Record:
    number: int
    cells: Sequence[object]
    problem: str | None = None
    """Why the cells cannot be trusted to lie under their columns."""

    formats: Sequence[str] = ()
    """Each cell's number format in a workbook, if it is to be written again."""


@dataclass(frozen=True, slots=True)
class Header:
    names: tuple[str, ...]
    roles: Mapping[str, int]
    """The column of `context`, and of each other role that is read."""

    options: FileOptions

    @property
    def columns(self) -> dict[str, str]:
        """The name of the column that is read for each role."""
        return {role: self.names[column].strip() for role, column in self.roles.items()}

    def cell(self, record: Record, role: str) -> object:
        """Raises `InvalidRequest` if the row is broken, or the cell is a spreadsheet's error."""
        if record.problem:
            raise InvalidRequest(record.problem)
        cell = record.cells[self.roles[role]] if role in self.roles else None
        if isinstance(cell, str) and cell in SPREADSHEET_ERRORS:
            raise InvalidRequest(
                f"The {role} is the spreadsheet error {cell}. Put its value back, as text."
            )
        return cell


@dataclass(frozen=True, slots=True)
class Table:
    header: Header
    records: Iterator[Record]
    """The rows below the header, read as they are asked for."""

    format: Format
    encoding: str | None = None
    """That of a text file."""

    sheet: str | None = None
    sheets: Sequence[str] = ()
    """All of a workbook's, read or not."""

    arrow: bytes | None = None
    """A Parquet file's content, if its columns are to be written again with their own types."""


@dataclass(frozen=True, slots=True)
class OutputTable:
    """What every format is written from."""

    names: Sequence[str]
    records: Sequence[Record]
    arrow: bytes | None = None
    """The Parquet file that has the first columns, for a record's number to look up."""
