import contextlib
import io
import random
import subprocess
import sys
import tempfile

import pytest

from howsure.errors import InvalidBatch, InvalidRequest, TooLarge
from howsure.labelled import batch
from howsure.labelled.batch import read_batch
from howsure.labelled.options import FileOptions
from howsure.labelled.problems import bad_rows

HEADER = ["context", "question", "label"]


def table(labels):
    return [HEADER, *([f"Text {i}", "Is it?", label] for i, label in enumerate(labels))]


def test_every_format_gives_the_same_rows(files, kind):
    rows = [
        ["Question", "title", " ANSWER ", "passage"],
        ["is it open", "Hours", True, 'The café said "no", twice;\r\nthen\t€5 😀'],
        ["Is it shut?", "", False, " 007 "],
    ]
    data = files.make(kind, rows)
    assert files.read(data) == [
        ('The café said "no", twice;\nthen\t€5 😀', "is it open?", 0),
        ("007", "Is it shut?", 1),
    ]
    columns = {"context": "passage", "question": "Question", "label": "ANSWER"}
    assert files.batch(data).columns == columns
    assert files.numbers(data) == ([2, 3] if kind in ("csv", "tsv", "xlsx") else [1, 2])


def test_a_nameless_file_is_read_from_its_start_and_left_open(files, kind):
    with tempfile.TemporaryFile() as file:
        file.write(files.make(kind, table(["yes", "no"] * 15)))
        assert len(read_batch(file, FileOptions()).rows) == 30
        assert not file.closed


def test_labels_are_read_as_people_type_them(files):
    yes = ["yes", " Yes ", "Y", "TRUE", True, 1, 1.0, "1.0", "1,00"]
    no = ["no", "NO\u00a0", "n", "False", False, 0, 0.0, "0.0"]
    for kind in ("csv", "jsonl", "xlsx"):
        labels = [label for *_, label in files.read(files.make(kind, table(yes + no)))]
        assert labels == [0] * len(yes) + [1] * len(no)


@pytest.mark.parametrize("label", ["maybe", 2, -1, 0.5, "10", "yes?", "N/A", [1, 0], "#N/A"])
def test_any_other_label_is_named_by_its_row(files, label):
    assert list(files.bad_rows(files.make("jsonl", table(["yes", label, "no"])))) == [2]


def test_blank_labels_are_counted_and_skipped(files):
    read = files.batch(files.make("jsonl", table(["yes", "", " ", None, float("nan")])))
    assert (len(read.rows), read.unlabelled) == (1, 4)


def test_repeats_count_once_and_conflicts_are_left_out(files):
    read = files.batch("context,question,label\na,q,y\nb,q,y\n a ,q?,1\nb,q,n\nb,q,y\nc,q,n\n")
    assert [row.number for row in read.rows] == [2, 7]
    assert (read.duplicates, read.conflicts) == (1, [[3, 5, 6]])


def test_the_first_twenty_bad_rows_are_listed_and_all_are_counted(files):
    data = files.make("csv", table(["yes"] + ["perhaps"] * 25))
    assert list(files.bad_rows(data)) == list(range(3, 23))
    assert files.refusal(data).startswith("25 rows cannot be used. The first is row 3")


def test_bad_rows_are_ordered_by_number():
    errors = bad_rows(iter([(9, "b"), (4, "a")])).problem()["errors"]
    assert errors == [{"row": 4, "detail": "a"}, {"row": 9, "detail": "b"}]


def test_a_labelled_row_without_text_is_named(files, kind):
    problems = files.bad_rows(files.make(kind, [HEADER, ["", "q", "yes"], ["a", " ", "no"]]))
    assert [detail.split(".")[0] for detail in problems.values()] == [
        "The context is blank",
        "The question is blank",
    ]


def test_messages_hold_none_of_the_users_text(files):
    text = "A private remark that is longer than any column name"
    assert "private" not in files.refusal(f"context,question,label\na,q,{text}\n")
    assert "private" not in files.refusal(f"{text},q,yes\n")


@pytest.mark.parametrize(
    ("labels", "cause"),
    [(["yes", "no"] * 14 + ["no", ""], "has 29 .* 1 with nothing under"), (["no"] * 30, "is no")],
)
def test_too_few_rows_or_one_class_will_do_only_for_an_append(files, labels, cause):
    data = files.make("csv", table(labels))
    with pytest.raises(InvalidBatch, match=cause):
        read_batch(io.BytesIO(data), FileOptions())
    assert len(files.read(data)) >= 29


def test_the_usual_names_have_an_order_and_options_override_it(files):
    data = "text,context,question,answer,label\nt,c,q,no,yes\n"
    assert files.read(data) == [("c", "q?", 0)]
    assert files.read(data, context_column="TEXT", label_column="answer") == [("t", "q?", 1)]


def test_one_question_serves_a_file_without_that_column(files, kind):
    data = files.make(kind, [["text", "label"], ["a", "yes"]])
    assert files.read(data, question="Is it spam") == [("a", "Is it spam?", 0)]
    assert "`question`" in files.refusal(data)


@pytest.mark.parametrize(
    ("header", "options", "cause"),
    [
        ("context,question,label,Label", {}, "Columns 3 and 4"),
        ("context,question,verdict,x", {}, "`label_column`.*'verdict'"),
        ("context,question,label,x", {"label_column": "gold"}, "No column is named 'gold'"),
        ("context,question,label,x", {"question": "Is it?"}, "has a question column"),
        ("a,b,label,x", {"context_column": "a", "question_column": "a"}, "two purposes"),
    ],
)
def test_missing_or_ambiguous_columns_are_named(files, header, options, cause):
    with pytest.raises(InvalidBatch, match=cause):
        files.batch(f"{header}\na,q,yes,no\n", **options)


def test_an_exact_name_tells_two_spellings_apart(files):
    assert files.read("text,question,label,Label\na,q,y,n\n", label_column="Label")[0][2] == 1


@pytest.mark.parametrize("options", [{"question": " "}, {"question": "q", "question_column": "q"}])
def test_unusable_options_are_one_error(files, options):
    with pytest.raises(InvalidRequest):
        files.batch("context,label\na,yes\n", **options)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf\r\n", "empty"),
        (b"[]", "empty"),
        (b"\x1f\x8b\x08\x00", "gzip"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", ".xls"),
        (b"```csv\ncontext,question,label\n", "code fence"),
        ("context,question,label".encode("utf_16_le"), "UTF-8"),
    ],
)
def test_what_is_not_a_table_is_named(files, data, cause):
    assert cause in files.refusal(data)


def test_too_many_rows_or_bytes_are_refused(files, kind, monkeypatch):
    monkeypatch.setattr(batch, "MAX_LABELLED_ROWS", 5)
    assert len(files.read(files.make(kind, table(["y"] * 5)))) == 5
    with pytest.raises(TooLarge, match="over 5 rows"):
        files.batch(files.make(kind, table(["y"] * 6)))
    with pytest.raises(TooLarge, match="MB"):
        files.batch(files.make(kind, table(["y"] * 5)), max_bytes=50)


def test_a_truncated_file_never_gives_a_changed_row(files, kind):
    data = files.make(kind, [HEADER, ["Café, open", "q", "yes"], ["Shut\nnow", "r", "no"]])
    whole = files.read(data)
    for end in range(0, len(data), 1 + len(data) // 200):
        with contextlib.suppress(InvalidBatch):
            read = files.read(data[:end])
            assert read == whole[: len(read)]


def test_damage_is_never_an_internal_error(files, kind):
    data, chance, refused = files.make(kind, table(["yes", "no"])), random.Random(0), 0
    for _ in range(150):
        damaged = bytearray(data)
        damaged[chance.randrange(len(data))] = chance.randrange(256)
        try:
            files.batch(bytes(damaged))
        except (InvalidBatch, TooLarge):
            refused += 1
    assert refused


def test_heavy_libraries_wait_for_their_format():
    code = "import sys, howsure.labelled.batch, howsure.labelled.answers; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert not {b"pyarrow", b"python_calamine", b"xlsxwriter"} & set(loaded.split())
