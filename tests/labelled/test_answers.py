import csv
import datetime as dt
import io
import json
import math
import zipfile
from dataclasses import replace
from decimal import Decimal
from itertools import product

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.utils.datetime import to_excel
from python_calamine import CalamineWorkbook

from howsure.errors import InvalidBatch, InvalidRequest
from howsure.labelled.answers import check_output, write_answers
from howsure.labelled.cells import as_text, unescape
from howsure.labelled.formats import writer
from howsure.labelled.output_file import OutputFile
from howsure.labelled.questions import QuestionRow, QuestionTable
from howsure.question import make_question

SUFFIXES = ["csv", "tsv", "xlsx", "json", "jsonl", "parquet"]
FORMULAS = ["=1+1", "+44 20", "- item", "@home", "\t=A1", " =B1", "{=A1}", "-1+2"]
AWKWARD = [*FORMULAS, "'=1", "''-x", "'tis", "-5", "'-5", "Größe 赶 😀", "a\r\nb", "_x000D_", "007"]
AWKWARD += ["<r>a & b</r>", "https://example.org", {"b": [1], "a": "é"}, {"c": 1.5}, 12, True]


def table_of(columns, *rows):
    question = make_question("a", "q")
    return QuestionTable(columns, [QuestionRow(n, row, question) for n, row in enumerate(rows, 2)])


def as_excel_shows(path):
    if path.suffix == ".xlsx":
        sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)
        return sheet.to_python()
    with path.open(encoding="utf_8_sig", newline="") as file:
        return list(csv.reader(file, delimiter="," if path.suffix == ".csv" else "\t"))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_answers_join_the_input_and_earlier_ones_are_renamed(files, tmp_path, suffix):
    table = files.questions("id,howsure_answer,text,question,Howsure_P1\n007,no,a,q,1\n8,no,,q,1")
    answers = [{"howsure_answer": "yes", "howsure_p0": 0.25}, {"howsure_error": "Blank."}]
    write_answers(OutputFile(path := tmp_path / f"out.{suffix.upper()}"), table, answers)
    written = files.questions(path.read_bytes())
    input_columns = ("id", "howsure_run1_answer", "text", "question", "Howsure_run1_P1")
    assert written.columns == (*input_columns, "howsure_answer", "howsure_p0", "howsure_error")
    assert [[as_text(cell) for cell in row.cells] for row in written.rows] == [
        ["007", "no", "a", "q", "1", "yes", "0.25", ""],
        ["8", "no", "", "q", "1", "", "", "Blank."],
    ]
    assert not list(tmp_path.glob(".*.tmp"))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_no_cell_is_lost(files, tmp_path, suffix):
    names = ("text", "question", "n", "n", "", "n_4", "mixed", "odd")
    first = ("a", "q", 2**63 + 1, 12345678901234567, " x ", Decimal("1.10"), 1, {"a": {}})
    second = ("b", "q", 1, 2, None, None, "01", {"a": {}}, "beyond the header")
    write_answers(OutputFile(path := tmp_path / f"out.{suffix}"), table_of(names, first, second))
    written = files.questions(path.read_bytes())
    for row, cells in zip(written.rows, [(*first, None), second], strict=True):
        assert list(map(as_text, row.cells)) == list(map(as_text, cells))
    keyed = ("n", "n_4_", "column_5", "n_4") if suffix in SUFFIXES[3:] else names[2:6]
    assert written.columns[2:6] == keyed


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_typed_formats_keep_types(files, tmp_path, suffix):
    cells = ("a", "q", 3, -1.5, True, dt.date(2024, 2, 1), dt.datetime(2024, 2, 1, 9, 30))
    cells += (dt.time(9, 30), dt.timedelta(hours=30))
    write_answers(
        OutputFile(path := tmp_path / f"out.{suffix}"),
        table_of(("text", "question", *"abcdefg"), cells),
    )
    assert repr(files.questions(path.read_bytes()).rows[0].cells) == repr(cells)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_bad_row_keeps_its_place(files, tmp_path, suffix):
    data = '{"text": "\\ud83d", "question": "q", "n": NaN}\n{"text": "b", "question": "q"}\n{"te'
    table = files.questions(data)
    assert [isinstance(row.question, InvalidRequest) for row in table.rows] == [True, False, True]
    write_answers(
        OutputFile(path := tmp_path / f"out.{suffix}"), table, [{"howsure_error": "x"}] * 3
    )
    assert len(files.questions(path.read_bytes()).rows) == 3
    if suffix == "json":
        assert json.loads(path.read_bytes())[0]["n"] is None


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
def test_text_is_never_a_formula_in_csv(tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    write_answers(
        OutputFile(path), table_of(("=name",), *((text,) for text in FORMULAS), (-1.5,), ("-2",))
    )
    *texts, number, other = (row[0] for row in as_excel_shows(path))
    assert not any(text.lstrip()[0] in "=+-@" for text in texts)
    assert (number, other) == ("-1.5", "-2")


def test_text_is_never_a_formula_or_link_in_xlsx(tmp_path):
    texts = [*FORMULAS, "'=already", "''-x", "https://example.org"]
    write_answers(
        OutputFile(path := tmp_path / "out.xlsx"), table_of(("=name",), *((t,) for t in texts))
    )
    assert [row[0] for row in as_excel_shows(path)] == ["=name", *texts]
    with zipfile.ZipFile(path) as archive:
        sheet = archive.read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet
    assert b"hyperlink" not in sheet


@pytest.mark.parametrize("written", ["csv", "tsv", "xlsx"])
@pytest.mark.parametrize("saved", ["csv", "xlsx"])
def test_a_sample_labelled_in_excel_hashes_as_its_source(files, tmp_path, written, saved):
    # `files.make` drops the quote prefix, which alone distinguishes such text from an escape.
    contexts = [c for c in AWKWARD if written != "xlsx" or unescape(str(c)) == str(c)]
    source = files.make("jsonl", [["context", "question"], *([c, "=q"] for c in contexts)])
    write_answers(OutputFile(path := tmp_path / f"sample.{written}"), files.questions(source))
    header, *rows = as_excel_shows(path)
    rows = [[int(c) if isinstance(c, float) else c for c in row] for row in rows]
    if saved == "csv":
        rows = [[as_text(cell) for cell in row] for row in rows]
    labelled = files.make(saved, [[*header, "label"], *([*row, "yes"] for row in rows)])
    hashes = [row.question.hash for row in files.batch(labelled).rows]
    assert hashes == [make_question(context, "=q").hash for context in contexts]


def test_a_leading_apostrophe_survives_labelling_in_a_workbook(files, tmp_path):
    contexts = ["'=already", "=1+1", "''-x", "'tis"]
    table = table_of(("text", "question", "'=name"), *((text, "q", "") for text in contexts))
    write_answers(OutputFile(path := tmp_path / "sample.xlsx"), table)
    workbook = openpyxl.load_workbook(path)
    workbook.active["D1"] = "label"
    workbook.save(path)
    labelled = files.questions(path.read_bytes())
    assert [row.cells[0] for row in labelled.rows] == contexts
    assert labelled.columns == ("text", "question", "'=name", "label")


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.text("'=+-@ \t\r\n\",;1aé\x00\x1b😀_x<>&\uffff", max_size=8), min_size=5))
def test_any_text_survives_writing_and_reading(files, tmp_path_factory, suffix, texts):
    path = tmp_path_factory.getbasetemp() / f"any.{suffix}"
    write_answers(
        OutputFile(path), table_of(("text", "question"), *((text, "q") for text in texts))
    )
    assert [as_text(row.cells[0]) for row in files.questions(path.read_bytes()).rows] == texts


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("out.txt", "End it with"),
        ("missing/out.csv", "does not exist"),
        ("folder.csv", "is a directory"),
        ("out.xlsx", "Row 3 has over 32,767 characters in column 1"),
    ],
)
def test_an_output_that_cannot_be_written_is_refused_beforehand(tmp_path, name, cause):
    (tmp_path / "folder.csv").mkdir()
    table = table_of(("text",), ("x" * 32_767,), ("x" * 32_768,))
    check_output(OutputFile(tmp_path / "fine.csv"), table)
    with pytest.raises(InvalidRequest, match=cause):
        check_output(OutputFile(tmp_path / name), table)
    assert [path.name for path in tmp_path.iterdir()] == ["folder.csv"]


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(file, *_, **__):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    (path := tmp_path / "out.csv").write_text("old")
    monkeypatch.setattr(writer, "write_delimited", fill_the_disk)
    with pytest.raises(InvalidRequest, match="No space"):
        write_answers(OutputFile(path, overwrite=True), table_of(("text",), ("a",)))
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_file_without_rows_has_nothing_to_answer(files):
    with pytest.raises(InvalidBatch, match="no rows"):
        files.questions("context,question\n")


def test_a_users_own_howsure_column_is_kept(files, tmp_path):
    table = files.questions("text,question,howsure_note,howsure_probabilities\na,q,checked,{}")
    write_answers(OutputFile(path := tmp_path / "out.csv"), table, [{"howsure_answer": "no"}])
    assert as_excel_shows(path) == [
        ["text", "question", "howsure_note", "howsure_run1_probabilities", "howsure_answer"],
        ["a", "q", "checked", "{}", "no"],
    ]


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0]])
def test_parquets_columns_come_back_with_their_own_types(files, tmp_path, order):
    columns = {
        "text": pa.array(["a", "b", "c"], pa.large_string()),
        "question": pa.array(["q"] * 3).dictionary_encode(),
        "at": pa.array([1, 2, None], pa.timestamp("ns", "Europe/Paris")),
        "took": pa.array([1, 2, 3], pa.duration("ns")),
        "id": pa.array([2**64 - 1, 1, 2], pa.uint64()),
        "small": pa.array([1, 2, 3], pa.int8()),
        "share": pa.array([0.1, math.nan, None], pa.float32()),
        "price": pa.array([Decimal("1.10"), None, None], pa.decimal128(9, 2)),
        "tags": pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.int8())),
        "log": pa.array([[1], [], None], pa.list_(pa.timestamp("ns"))),
        "view": pa.array(["x", "y", "z"], pa.string_view()),
        "none": pa.array([None] * 3, pa.date32()),
    }
    source = pa.table({"howsure_answer": ["no"] * 3} | columns, metadata={"owner": "me"})
    table = files.questions(data := files.parquet(source, row_group_size=2))
    table = replace(table, rows=[table.rows[place] for place in order])
    write_answers(
        OutputFile(path := tmp_path / "out.parquet"),
        table,
        [{"howsure_answer": "yes"}] * len(order),
    )
    written, read = pq.read_table(path), pq.read_table(io.BytesIO(data)).select(list(columns))
    assert written.select(list(columns)).schema.equals(read.schema, check_metadata=True)
    assert written["howsure_answer"].to_pylist() == ["yes"] * len(order)
    for name, (row, place) in product(columns, enumerate(order)):
        assert shown(written[name], row) == shown(read[name], place)


def shown(column, row):
    """As text, in which NaN equals itself."""
    return str(column.slice(row, 1).combine_chunks())


FORMATTED = [
    (123, "00000", "00123"),
    (1234567, "000\\-00\\-0000", "001-23-4567"),
    ("00123", "@", "00123"),
    (0.25, "0.0%", "0.25"),
    (10**16, "General", "1e+16"),
    (0.375, "h:mm AM/PM", "09:00:00"),
    (1.25, "[h]:mm:ss", "30:00:00"),
    (-0.25, "[h]:mm", "-6:00:00"),
    (1.5, "h:mm:ss", "1900-01-01 12:00:00"),
    (45000.5, "dd/mm/yyyy hh:mm", "2023-03-15 12:00:00"),
]


@pytest.fixture
def formatted(files):
    """Below a title and beside a margin, so that the formats must be looked up in their place."""

    def fill(book):
        for column, (value, number_format, _) in enumerate(FORMATTED, 3):
            style = book.add_format({"num_format": number_format})
            book.worksheets()[1].write(3, column, value, style)

    rows = [[], [None, "Tickets"], [None, "text", "question", *"abcdefghij"], [None, "a", "q"]]
    return files.questions(files.workbook({"Notes": [["Read me"]], "Data": rows}, fill))


def test_a_workbooks_cells_come_back_with_their_values_and_formats(formatted, tmp_path):
    write_answers(OutputFile(path := tmp_path / "out.xlsx"), formatted, [{"howsure_answer": "yes"}])
    book = openpyxl.load_workbook(path)
    for cell, (value, number_format, _) in zip(book.active[2][2:-1], FORMATTED, strict=True):
        stored = to_excel(cell.value) if cell.is_date else cell.value
        assert (stored, cell.number_format) == (value, number_format)


def test_a_workbooks_zeros_and_durations_reach_csv(formatted, tmp_path):
    write_answers(OutputFile(path := tmp_path / "out.csv"), formatted)
    written = [cell.removeprefix("'") for cell in as_excel_shows(path)[1][2:]]
    assert written == [text for *_, text in FORMATTED]


def test_whole_numbers_of_64_bits_stay_numbers_in_parquet(tmp_path):
    write_answers(
        OutputFile(path := tmp_path / "out.parquet"), table_of(("id",), (2**64 - 1,), (None,))
    )
    assert pq.read_table(path)["id"].to_pylist() == [2**64 - 1, None]
