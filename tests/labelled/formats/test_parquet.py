import os
import subprocess
import sys
import venv

import pyarrow as pa
import pytest

from howsure.errors import TooLarge
from howsure.labelled.formats import parquet_size

LIMIT = 16 * 2**20
TEXT = "x" * 10_000


def test_columns_of_any_type_are_read(files):
    table = pa.table(
        {
            "context": pa.array(["é".encode(), b"b", b"c"]),
            "question": pa.array(["q"] * 3).dictionary_encode(),
            "label": pa.array([1.0, 0.0, float("nan")], pa.float32()),
            "at": pa.array([1, 2, None], pa.timestamp("ns")),
            "log": pa.array([[1000], [], None], pa.list_(pa.timestamp("ns"))),
            "tags": pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.int8())),
        }
    )
    data = files.parquet(table, row_group_size=2)
    assert files.read(data) == [("é", "q?", 0), ("b", "q?", 1)]
    assert files.questions(data).rows[0].cells[3] == "1970-01-01 00:00:00.000000001"


def test_nanoseconds_within_a_column_are_read_as_text(files):
    kind = pa.map_(pa.string(), pa.list_(pa.struct([("at", pa.time64("ns"))])))
    log = pa.array([[("k", [{"at": 1}])]], kind)
    data = files.parquet(pa.table({"context": ["a"], "question": ["q"], "log": log}))
    assert files.questions(data).rows[0].cells[2] == [("k", [{"at": "00:00:00.000000001"}])]


def repeat_value(value, count):
    return pa.DictionaryArray.from_arrays(pa.repeat(0, count), pa.array(value))


def wrap_in_one_row(values):
    return pa.ListArray.from_arrays([0, len(values)], values)


DELTA = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
EXPANDING_COLUMNS = {
    "dictionary": (lambda: repeat_value([TEXT], 100_000), {"store_schema": False}),
    "dictionary type": (lambda: repeat_value([TEXT], 100_000), {}),
    "nested dictionary": (lambda: wrap_in_one_row(repeat_value([TEXT], 100_000)), {}),
    "fixed width": (lambda: pa.repeat(pa.scalar(TEXT.encode(), pa.binary(len(TEXT))), 3000), {}),
    "view": (lambda: pa.repeat(TEXT, 3000).cast(pa.string_view()), {}),
    "delta": (lambda: pa.repeat(TEXT, 3000), DELTA),
    "nested delta": (lambda: wrap_in_one_row(pa.repeat(TEXT, 3000)), DELTA),
    "run of nulls": (lambda: wrap_in_one_row(pa.nulls(3_000_000)), {}),
    "field name": (lambda: wrap_in_one_row(pa.array([{TEXT: True}] * 3000)), {}),
    "compressed": (lambda: pa.array([TEXT * 3000]), {"use_dictionary": False}),
}


@pytest.mark.parametrize("name", EXPANDING_COLUMNS)
def test_a_small_file_that_decodes_past_the_limit_is_rejected(files, name):
    build_column, settings = EXPANDING_COLUMNS[name]
    data = files.parquet(pa.table({"text": build_column()}), compression="zstd", **settings)
    assert len(data) < 100_000
    pool = pa.default_memory_pool()
    allocated_before = pool.total_bytes_allocated()
    with pytest.raises(TooLarge, match="over 16 MB"):
        files.questions(data, question="q", max_bytes=LIMIT)
    assert pool.total_bytes_allocated() - allocated_before < 2**20


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces RLIMIT_AS.")
def test_the_child_process_stays_small_on_one_row_of_a_gigabyte(files):
    column = wrap_in_one_row(repeat_value([TEXT], 100_000))
    data = files.parquet(pa.table({"text": column}), store_schema=False)
    # Linux carries a parent's peak over to its child, so a small process is put between the two.
    script = (
        "import resource, subprocess, sys; code = subprocess.call(sys.argv[1:]); "
        "print(code, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", script, sys.executable, parquet_size.__file__, str(LIMIT)]
    environment = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system"}
    output = subprocess.check_output(command, input=data, env=environment)
    exit_code, peak_kilobytes = map(int, output.split())
    assert exit_code == parquet_size.EXIT_TOO_LARGE
    assert peak_kilobytes < 200 * 1024


@pytest.mark.parametrize("settings", [{}, DELTA])
def test_a_file_just_below_the_limit_is_read(files, settings):
    texts = [f"{index}{TEXT * 7}" for index in range(230)]
    data = files.parquet(pa.table({"text": texts}), **settings)
    rows = files.questions(data, question="q", max_bytes=LIMIT).rows
    assert [row.cells[0] for row in rows] == texts


def test_a_repeated_text_below_the_limit_is_not_copied_for_each_row(files):
    data = files.parquet(pa.table({"text": ["a"] * 1000, "policy": [TEXT] * 1000}))
    allocated_before = pa.total_allocated_bytes()
    table = files.questions(data, question="q")
    assert pa.total_allocated_bytes() - allocated_before < 2**20
    assert len({id(row.cells[1]) for row in table.rows}) < 10


def test_the_child_process_finds_packages_that_were_added_to_sys_path(files, monkeypatch, tmp_path):
    venv.create(tmp_path / "empty", symlinks=True)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "empty/bin/python"))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    data = files.parquet(pa.table({"text": ["a"]}))
    assert [row.cells for row in files.questions(data, question="q").rows] == [("a",)]
