import io

import pytest

from howsure.errors import InvalidBatch
from howsure.labelled.options import FileOptions
from howsure.labelled.preview import read_preview

NAMES = ["Ticket", "What they wrote", "Refund?"]
ROWS = [
    [
        f"T-{n}",
        f"Order {n} came late, damaged, and wet.\nSend another; now",
        "yes" if n % 3 else "no",
    ]
    for n in range(12)
]


def preview(data, **options):
    return read_preview(io.BytesIO(data), FileOptions(**options))


def test_every_format_shows_its_columns_whatever_they_are_called(files, kind):
    shown = preview(files.make(kind, [NAMES, *ROWS]))
    assert (shown.format, shown.rows) == (kind.replace("items", "json"), 12)
    assert [column.name for column in shown.columns] == NAMES
    assert shown.columns[1].examples == [row[1] for row in ROWS[:5]]
    assert shown.columns[2].values == {"yes": 8, "no": 4}
    assert [column.yes_no for column in shown.columns] == [0, 0, 12]
    assert shown.roles == {"context": "What they wrote", "label": "Refund?"}


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "above", [[], [["Tickets"]], [["Tickets", "", ""], []], [["Tickets, March"], ["By", "Ana"]]]
)
def test_titles_above_the_header_are_passed_over_as_the_reader_will(files, above, delimiter):
    rows = [*above, NAMES, *([cell.replace("\n", " ") for cell in row] for row in ROWS)]
    for data in (files.delimited(rows, delimiter=delimiter).encode(), files.make("xlsx", rows)):
        shown = preview(data)
        assert ([column.name for column in shown.columns], shown.rows) == (NAMES, 12)
        read = files.questions(data, context_column=shown.roles["context"], question="Late?")
        assert len(read.rows) == 12


def test_one_column_of_prose_is_not_split_at_its_punctuation(files):
    rows = [["Review"], ["Good; very good"], *([f"Fine, number {n}"] for n in range(6))]
    [column] = preview(files.make("csv", rows)).columns
    assert (column.name, column.examples[0]) == ("Review", "Good; very good")


def test_commas_in_every_text_do_not_hide_a_header_with_semicolons(files):
    rows = [["Id", "Body"], *([n, f"Order {n} came late, damaged, and wet"] for n in range(9))]
    shown = preview(files.delimited(rows, delimiter=";").encode())
    assert [column.name for column in shown.columns] == ["Id", "Body"]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Id,,Body", "1,unnamed column,Late"),
        ("Body", '"Hello\nwell, it is late\nthanks, Bo"'),
        ("Id,Body", '1,"Pasted:\ntext,question,label\nend"'),
        ("Id,Kind,Body", "1,text,question"),
    ],
)
def test_cells_are_never_taken_for_the_header(header, row):
    shown = preview("\n".join([header, *[row] * 9]).encode())
    expected_names = [name for name in header.split(",") if name]
    assert ([column.name for column in shown.columns], shown.rows) == (expected_names, 9)


def test_commas_in_a_name_do_not_hide_the_semicolons():
    shown = preview(b"Id;Body, in full, raw\n1;a\n2;b\n")
    assert [column.name for column in shown.columns] == ["Id", "Body, in full, raw"]


def test_pandas_index_is_no_column_and_a_usual_name_beats_a_guess(files):
    rows = [["", "text", "notes"], *([n, "short", "a far longer note"] for n in range(3))]
    shown = preview(files.make("csv", rows))
    assert [column.name for column in shown.columns] == ["text", "notes"]
    assert shown.roles == {"context": "text"}


def test_a_workbook_shows_its_longest_sheet_unless_told_another(files):
    data = files.workbook({"Read me": [["About"], ["These are tickets"]], "March": [NAMES, *ROWS]})
    assert (preview(data).sheet, preview(data).sheets) == ("March", ["Read me", "March"])
    assert preview(data, sheet="Read me").columns[0].name == "About"


def test_free_text_is_cut_short_and_not_counted(files):
    [column] = preview(files.make("csv", [["Letter"], ["x" * 5000]])).columns
    assert (column.examples, column.values) == (["x" * 200], None)


@pytest.mark.parametrize(("data", "cause"), [(b"", "empty"), (b"[]", "empty"), (b"a,b", "no rows")])
def test_a_file_with_nothing_to_show_is_refused(data, cause):
    with pytest.raises(InvalidBatch, match=cause):
        preview(data)


def test_the_only_column_of_categories_is_taken_for_the_labels(files):
    rows = [[*row[:2], ("billing", "sales", "support")[n % 3]] for n, row in enumerate(ROWS)]
    assert preview(files.make("csv", [NAMES, *rows])).roles["label"] == "Refund?"


@pytest.mark.parametrize(
    "roles",
    [
        {"context": "text", "choices": "choices"},
        {"context": "retrieved_contexts", "response": "response", "question": "user_input"},
    ],
)
def test_the_usual_names_of_every_kind_are_known(files, roles):
    assert preview(files.make("csv", [[*roles.values()], ["a"] * len(roles)])).roles == roles
