"""What a workbook would take in memory, found out before it is loaded.

calamine holds a sheet as a full rectangle, with a copy of a shared string in every cell that uses
it, so a file of a few kilobytes can ask for gigabytes.
"""

from array import array
from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise
from xml.parsers import expat
from zipfile import ZipFile, ZipInfo

from ..limits import MAX_BYTES, MAX_CELLS, check_bytes, check_shape


def check_size(archive: ZipFile, max_bytes: int) -> None:
    check_bytes(sum(part.file_size for part in archive.infolist()), MAX_BYTES)
    footprint = _Footprint(max_bytes)
    # The strings come first, because the sheets refer to them.
    for part in sorted(archive.infolist(), key=_is_strings, reverse=True):
        if _is_strings(part) or _may_be_sheet(_blocks(archive, part)):
            parser = expat.ParserCreate()
            parser.buffer_text = True
            parser.StartElementHandler = footprint.start
            parser.CharacterDataHandler = footprint.text
            for block in _blocks(archive, part):
                parser.Parse(block)
                footprint.check()
            # expat may put off a long tag until it is told that no more follows.
            parser.Parse(b"", True)
            footprint.check()


def _is_strings(part: ZipInfo) -> bool:
    return part.filename.lower().endswith("sharedstrings.xml")


def _may_be_sheet(blocks: Iterator[bytes]) -> bool:
    """A sheet may have any name, and calamine reads XML that expat rejects, so bytes decide."""
    return any(b"sheetData" in one + two for one, two in pairwise(chain([b""], blocks)))


def _blocks(archive: ZipFile, part: ZipInfo) -> Iterator[bytes]:
    with archive.open(part) as file:
        yield from iter(partial(file.read, 2**16), b"")


class _Footprint:
    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._string_sizes = array("Q")
        self._text_bytes = self._shared_bytes = 0
        self._in_strings = False
        self._shared = False
        self._tag = ""
        self._row = self._column = self._rows = self._columns = self._cells = 0

    def start(self, name: str, attributes: dict[str, str]) -> None:
        self._tag = tag = name.rpartition(":")[2]
        if tag == "c":
            self._cell(attributes)
        elif tag in ("v", "is"):
            # Only cells with a value count: formatting often runs to the sheet's last row.
            self._rows = max(self._rows, self._row)
            self._columns = max(self._columns, self._column)
        elif tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), 0
        elif tag == "si":
            self._string_sizes.append(0)
            self._in_strings = True
        elif tag == "sheetData":
            self.check()
            self._in_strings = self._shared = False
            self._row = self._rows = self._columns = self._cells = 0

    def text(self, text: str) -> None:
        size = len(text) if text.isascii() else len(text.encode())
        if self._in_strings:
            self._string_sizes[-1] += size
            self._shared_bytes += size
        elif self._shared and self._tag == "v" and text.strip():
            self._text_bytes += self._string_sizes[int(text)]
        else:
            self._text_bytes += size

    def check(self) -> None:
        check_bytes(max(self._text_bytes, self._shared_bytes), self._max_bytes)
        check_shape(self._rows, self._columns)
        if (cells := max(self._cells, len(self._string_sizes))) > MAX_CELLS:
            check_shape(cells, 1)

    def _cell(self, attributes: dict[str, str]) -> None:
        self._shared = attributes.get("t") == "s"
        self._cells += 1
        self._column += 1
        if reference := attributes.get("r"):
            letters = reference.rstrip("0123456789")
            self._row, self._column = int(reference[len(letters) :]), 0
            for letter in letters.upper():
                self._column = self._column * 26 + ord(letter) - ord("A") + 1
