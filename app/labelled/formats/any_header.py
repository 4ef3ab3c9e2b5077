"""The header of a file whose column names are not known yet."""

from collections.abc import Sequence

from ..cells import as_text
from .header import HeaderFinder, find_first_full_row, get_width
from .table import Header


class AnyHeader(HeaderFinder):
    """Requires no role, and reports those that have their usual names."""

    def is_header(self, row: Sequence[object]) -> bool:
        return get_width(row) > 0

    def header(self, row: Sequence[object]) -> Header:
        if not self.is_header(row):
            raise self.lacks(row)
        roles = {role: columns[0] for role, columns in self._candidates(row).items() if columns}
        return Header(tuple(map(as_text, row)), roles, self.options)

    def find_header_row(self, rows: Sequence[Sequence[object]]) -> Sequence[object]:
        return find_first_full_row(rows)
