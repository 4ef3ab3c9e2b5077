"""The content of a gzip file or a zip archive."""

import gzip
import io
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import BinaryIO, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from ..limits import check_bytes
from ..problems import bad_file

GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
WORKBOOK = "xl/workbook.xml"
# The last two are what zipfile raises on offsets and flags that make no sense, or for a password.
_DAMAGE = (BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError)


@contextmanager
def unpacked(file: BinaryIO, max_bytes: int) -> Iterator[BinaryIO]:
    """Any other file, a workbook too, is given as it is. Nothing is written to disk."""
    try:
        inner = _open_content(file, max_bytes)
        # A first pass, so that a file that is damaged or too large is refused before any row.
        while inner is not file and inner.read(2**22):
            check_bytes(inner.tell(), max_bytes)
    except _DAMAGE:
        raise bad_file(
            "The workbook, zip or gzip file is damaged, cut short or has a password. "
            "Save or download it again."
        ) from None
    try:
        yield inner
    finally:
        if inner is not file:
            inner.close()


def _open_content(file: BinaryIO, max_bytes: int) -> BinaryIO:
    file.seek(0)
    magic = file.read(len(ZIP))
    file.seek(0)
    if magic.startswith(GZIP):
        return cast(BinaryIO, gzip.GzipFile(fileobj=file, mode="rb"))
    if magic != ZIP:
        return file
    with ZipFile(file) as archive:
        # zipfile expands a block of bzip2 or LZMA whole, however large that makes it.
        if any(part.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for part in archive.infolist()):
            raise bad_file("The zip archive is compressed in an unusual way. Unpack it first.")
        if WORKBOOK in archive.namelist():
            return file
        parts = list(filter(_is_content, archive.infolist()))
        if len(parts) == 1:
            return cast(BinaryIO, archive.open(parts[0]))
        check_bytes(sum(part.file_size for part in parts), max_bytes)
        return _concat_members(archive, sorted(parts, key=lambda part: part.filename))


def _concat_members(archive: ZipFile, members: list[ZipInfo]) -> BinaryIO:
    """doccano exports one file for each annotator, which is empty if the annotator has no rows."""
    suffixes = {PurePosixPath(member.filename).suffix.lower() for member in members}
    has_header = suffixes <= {".csv", ".tsv"}
    if len(suffixes) != 1 or not (has_header or suffixes <= {".json", ".jsonl"}):
        raise bad_file(
            f"The file is a zip archive of {len(members):,} files, which are neither an xlsx "
            "workbook nor all CSV, TSV, JSON or JSON Lines. Unpack it and send one."
        )
    combined, headers = io.BytesIO(), set[bytes]()
    for member in members:
        content = archive.open(member).read(member.file_size).removeprefix(BOM_UTF8).rstrip(b"\r\n")
        if has_header and content.strip(b'"'):
            header, _, rows = content.partition(b"\n")
            content = rows if headers else content
            headers.add(header.strip())
        if len(headers) > 1:
            raise bad_file(
                f"The first line of {member.filename!r} differs from that of the zip archive's "
                "other files. Give them the same columns, or send one."
            )
        combined.write(content and content + b"\n")
    return combined


def _is_content(part: ZipInfo) -> bool:
    """macOS adds hidden files of its own."""
    return not part.is_dir() and not part.filename.rpartition("/")[2].startswith(".")
