import gzip
import io
import random
import zipfile
from contextlib import suppress

import pytest

from howsure.errors import InvalidBatch, TooLarge
from tests.exports import zip_members

ROWS = [["context", "question", "label"], ["Café", "q", "yes"], ["b", "q", "no"]]
READ = [("Café", "q?", 0), ("b", "q?", 1)]


def zipped(data, others=("__MACOSX/._all", "folder/"), method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.writestr("all", data)
        for name in others:
            archive.writestr(name, "")
    return file.getvalue()


@pytest.fixture(params=[gzip.compress, zipped])
def pack(request):
    return request.param


def test_a_packed_file_gives_the_rows_of_the_plain_one(files, kind, pack):
    data = files.make(kind, ROWS)
    assert (files.read(pack(data)), files.numbers(pack(data))) == (READ, files.numbers(data))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "jsonl"])
@pytest.mark.parametrize("prefix", [b"", b"\xef\xbb\xbf"])
def test_zip_members_are_one_table_in_order_of_name(files, suffix, prefix):
    members = {
        f"dee.{suffix}": prefix + files.make(suffix, [ROWS[0], ROWS[2]]),
        f"cy.{suffix}": files.make(suffix, ROWS[:1]),
        f"bo.{suffix}": prefix + files.make(suffix, ROWS[:2]).rstrip(),
        f"admin.{suffix}": b"[]" if suffix == "json" else b"\n",
    }
    clean_file = files.make(suffix, ROWS)
    assert files.read(zip_members(members)) == READ
    assert files.numbers(zip_members(members)) == files.numbers(clean_file)


def test_the_size_limit_applies_to_the_sum_of_zip_members(files):
    data = zip_members({f"{index}.jsonl": b" " * 2**19 for index in range(3)})
    with pytest.raises(TooLarge, match="over 1 MB"):
        files.batch(data, max_bytes=2**20)


def test_the_limit_on_size_holds_once_unpacked(files, pack):
    data = pack(files.make("csv", ROWS) + b"\n" * 2**21)
    assert len(data) < 2**13
    with pytest.raises(TooLarge, match="decompressed"):
        files.batch(data, max_bytes=2**20)


def test_a_bad_byte_is_named_by_its_line_within(files, pack):
    data = pack(files.make("csv", ROWS) + b"\xe9,q,y\n")
    assert files.refusal(data, encoding="utf-8").startswith("Line 4 ")


def test_damage_never_changes_a_row(files, pack):
    data, chance = pack(files.make("csv", ROWS)), random.Random(0)
    for end in range(4, len(data)):
        assert "cut short" in files.refusal(data[:end])
    for _ in range(300):
        damaged = bytearray(data)
        damaged[chance.randrange(4, len(data))] = chance.randrange(256)
        with suppress(InvalidBatch):
            assert files.read(bytes(damaged)) == READ


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (zipped(b"text", others=["other"]), "archive of 2 files"),
        (zip_members({"a.csv": b"text\na", "b.txt": b"b"}), "archive of 2 files"),
        (
            zip_members({"a.csv": b"text,label\na,y", "b.csv": b"label,text\ny,b"}),
            "'b.csv' differs",
        ),
        (zipped(b"text", method=zipfile.ZIP_BZIP2), "Unpack it"),
        (gzip.compress(gzip.compress(b"text")), "compressed twice"),
        (gzip.compress(zipped(b"text")), "within an archive"),
    ],
    ids=range(6),
)
def test_an_archive_that_is_not_one_file_is_named(files, data, cause):
    assert cause in files.refusal(data)
