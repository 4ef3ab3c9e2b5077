"""Which column holds a check's sources, and how DeepEval's exports spell them."""

import io
import json

import pytest

from howsure.errors import InvalidBatch
from howsure.labelled.options import FileOptions
from howsure.labelled.preview import read_preview
from howsure.response import make_check

PASSAGES = ["It opens at nine.", "Dogs are banned."]
HEADER = ["input", "actual_output", "expected_output", "retrieval_context", "context"]


def export_deepeval(files, kind, retrieval_context, context):
    """DeepEval writes lists in JSON, and joins them with `|` in CSV and JSON Lines."""
    cells = [retrieval_context, context]
    if kind not in ("json", "items", "parquet"):
        cells = [cell and "|".join(cell) for cell in cells]
    return files.make(kind, [HEADER, ["When?", "At nine.", "Nine.", *cells]])


def get_preview_roles(data):
    return read_preview(io.BytesIO(data), FileOptions()).roles


@pytest.mark.parametrize("column", ["retrieval_context", "context"])
def test_the_only_filled_source_column_is_read(files, kind, column):
    cells = {"retrieval_context": None, "context": None, column: PASSAGES}
    data = export_deepeval(files, kind, **cells)
    table = files.questions(data, has_response=True)
    expected_columns = {"context": column, "question": "input", "response": "actual_output"}
    assert table.read == get_preview_roles(data) == expected_columns


@pytest.mark.parametrize("kind", ["json", "parquet"])
def test_an_empty_list_does_not_fill_a_column(files, kind):
    [row] = files.questions(export_deepeval(files, kind, [], PASSAGES), has_response=True).rows
    assert row.question == make_check(PASSAGES, "At nine.", "When?")


def test_two_filled_source_columns_require_context_column(files, kind):
    data = export_deepeval(files, kind, PASSAGES[1:], PASSAGES[:1])
    with pytest.raises(InvalidBatch, match=r"'retrieval_context' and 'context'.*`context_column`"):
        files.questions(data, has_response=True)
    assert "context" not in get_preview_roles(data)
    [row] = files.questions(data, has_response=True, context_column="context").rows
    assert row.question == make_check(PASSAGES[:1], "At nine.", "When?")


def test_source_columns_that_are_filled_in_different_rows_require_it_too(files):
    rows = [{"context": "A.", "response": "A."}, {"sources": "B.", "response": "B."}]
    with pytest.raises(InvalidBatch, match="`context_column`"):
        files.questions(json.dumps(rows), has_response=True)


def test_input_is_the_question_only_beside_actual_output(files):
    table = files.questions("input,context,response\na,b,c\n", has_response=True)
    assert "question" not in table.read


def test_every_deepeval_export_gives_the_same_passages(files, kind):
    [row] = files.questions(export_deepeval(files, kind, PASSAGES, None), has_response=True).rows
    assert row.question.response.sources == tuple(PASSAGES)


def test_a_markdown_table_is_not_split_into_passages(files):
    passages = ["Hours | Museum", "Times:\n| day | opens |\n|---|:-:|\n| Monday | 9 |\nAsk us."]
    [row] = files.questions(export_deepeval(files, "csv", passages, None), has_response=True).rows
    assert row.question.response.sources == tuple(passages)


def test_a_bar_is_text_outside_deepeval_columns(files):
    [row] = files.questions("context,response\na|b,c\n", has_response=True).rows
    assert row.question.response.sources == ("a|b",)


def test_deepeval_columns_may_be_retyped_as_words(files):
    [row] = files.questions("Retrieval Context,Actual Output\na|b,c\n", has_response=True).rows
    assert row.question.response.sources == ("a", "b")
