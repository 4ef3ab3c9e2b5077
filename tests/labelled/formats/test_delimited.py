import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from howsure.errors import TooLarge
from howsure.labelled.limits import MAX_BLANK_ROWS, MAX_ROW_CHARACTERS

HEAD = "context,question,label\n"
ROWS = [["context", "question", "label"], ['A, b; "c"\nd', "q", "yes"], ["e", "r", "no"]]
READ = [('A, b; "c"\nd', "q?", 0), ("e", "r?", 1)]


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_any_delimiter_line_end_and_quoting(files, delimiter, end, quoting):
    data = files.delimited(ROWS, delimiter=delimiter, lineterminator=end, quoting=quoting)
    assert files.read(data) == READ


@pytest.mark.parametrize(
    ("above", "first"),
    [
        ("Labels, March\n\n", 4),
        ('"Q3" labels, 5" disks;;\n;;\n', 4),
        ("[Draft] labels\n", 3),
        ("sep=;\n", 2),
        ('"A title\nin two lines";;\n', 3),
    ],
)
def test_rows_below_a_title_have_their_spreadsheet_numbers(files, above, first):
    data = above + files.delimited([*ROWS[:2], [], ["", "", ""], ROWS[2]], delimiter=";")
    assert files.read(data) == READ
    assert files.numbers(data) == [first, first + 3]


@pytest.mark.parametrize(
    "data",
    [
        'context, question, label\n"a, b", "q", yes\n',
        'context,question,label,\n"a, b",q,yes,\n',
        'context,question,label\n"a, b",q,yes,\n',
        'context,question,label,\n"a, b",q,yes\n',
        '"Row\nid",context,question,label\n1,"a, b",q,yes',
    ],
)
def test_spaces_trailing_separators_and_wrapped_names_change_nothing(files, data):
    assert files.read(data) == [("a, b", "q?", 0)]


def test_a_very_long_cell_is_read_whole(files):
    text = "word, " * 500_000 + "end"
    assert files.read(f'{HEAD}"{text}",q,yes\n')[0][0] == text


@pytest.mark.parametrize(
    ("rows", "bad", "cause"),
    [
        ("a, b,q,yes\n", [3], "4 cells"),
        ("a,q,no,yes\n", [3], "4 cells"),
        ("a,q,no,\n", [3], "4 cells"),
        ("first half\nsecond half,q,yes\n", [3], "only 1 of 3"),
        ("a,q", [3], "only 2 of 3"),
        ('"a,q,yes\nb,q,no\n', [3], "not closed"),
        ('"a,q,yes\nb,q,no\n"c",q,no\n', [3], "not closed"),
        ('"Hello" she said,q,yes\n', [3], "not closed"),
        ("#NAME?,q,yes\n", [3], "#NAME?"),
    ],
)
def test_a_broken_row_is_named(files, rows, bad, cause):
    problems = files.bad_rows(f"{HEAD}fine,q,yes\n{rows}")
    assert list(problems) == bad
    assert cause in problems[bad[0]]


@pytest.mark.parametrize(
    "text",
    [
        "Levels of 1,2-dichloroethane and N,N-diethylamide\n\nWe found N,N-diethylamide.",
        "Dear Sir,\nthanks, Bob",
        "a,q,yes\nb,q,no\nsize 5",
        "A pasted table:\ncontext,question,label\n1,2,3\n",
    ],
)
def test_a_quoted_cell_may_hold_delimiters_and_line_breaks(files, text):
    data = files.delimited([["id", "text", "label"], [1, text, "yes"], [2, "Plain.", "no"]])
    assert [row.cells[1] for row in files.questions(data, question="q").rows] == [text, "Plain."]
    assert files.numbers(data, question="q") == [2, 3]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.text('ab ,;"\r\n\t|1', max_size=20), min_size=1, max_size=4), st.integers(1, 3))
def test_any_rfc_4180_file_is_read_exactly(files, texts, width):
    rows = [[f"x{text}"] * width for text in texts]
    table = files.questions(files.delimited([["text", "b", "c"][:width], *rows]), question="q")
    assert [list(row.cells) for row in table.rows] == rows


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_a_one_column_file_is_read_whatever_its_writer_quoted(files, delimiter):
    texts = ["Late, wet; cold", "a|b\tc", 'Two\n"lines"']
    data = files.delimited([["text"], *([text] for text in texts)], delimiter=delimiter)
    assert [row.cells[0] for row in files.questions(data, question="q").rows] == texts


@pytest.mark.parametrize(
    "rows",
    [
        lambda: "x" * (MAX_ROW_CHARACTERS + 1),
        lambda: '"' + ("x" * 1023 + "\n") * (MAX_ROW_CHARACTERS // 1024 + 1),
        lambda: ('"' + ("x" * 1023 + "\n") * 1024 + '",') * 9,
        lambda: "," * 20_000,
        lambda: "\n" * (MAX_BLANK_ROWS + 1),
    ],
)
def test_endless_rows_are_refused(files, rows):
    with pytest.raises(TooLarge):
        files.batch(HEAD + rows())
