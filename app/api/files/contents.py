"""A file as the items of `/ask/batch`, and that route's results as a file again."""

import base64
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from pydantic_core import to_json

from ...errors import EncodingError, HowsureError, InvalidRequest, TooLarge
from ...labelled.answers import as_file, column_names
from ...labelled.formats.table import Format
from ...labelled.limits import check_shape
from ...labelled.options import FileOptions
from ...labelled.preview import Preview, read_preview
from ...labelled.questions import QuestionTable, read_questions
from ...question import Question
from ...service.answering.answer import Answer
from ...service.answering.columns import answer_columns
from ..bodies import ASKING_LIMIT, MB
from ..requests import as_item
from ..responses import Failure

FILE_LIMIT = 64 * MB
ANSWERED_LIMIT = 256 * MB
"""For a file and its results together."""

MOST_ROWS = 200_000
_ANSWER_BYTES, _SHARE_BYTES, _SENTENCE_BYTES = 600, 30, 230
_RESULT: TypeAdapter[Answer | Failure] = TypeAdapter(Answer | Failure)


class Item(BaseModel):
    context: str | list[str]
    question: str
    response: str | None = None
    choices: dict[str, str] = {}


class ItemRow(BaseModel):
    row: int
    item: Item


class FailedRow(Failure):
    row: int


class Items(BaseModel):
    format: Format
    columns: dict[str, str] = Field(description="The column that was read for each role.")
    rows: list[ItemRow | FailedRow] = Field(description="In order, without the blank ones.")


def preview_of(file: BinaryIO, options: FileOptions, labels: bool) -> Preview:
    try:
        return read_preview(file, replace(options, max_bytes=FILE_LIMIT), labels=labels)
    except EncodingError as error:
        error.extra["excerpts"] = [
            {"line": line, "base64": base64.b64encode(content).decode()}
            for line, content in error.excerpts
        ]
        raise


def items_in(file: BinaryIO, options: FileOptions, choices: tuple[str, ...]) -> bytes:
    """`Items` as JSON. `choices` are the calibration's, which each answer will list."""
    table = _read(file, options)
    _check_cells(table, table.format)
    _check_size(table, choices)
    rows: list[dict[str, object]] = []
    for row in table.rows:
        item = as_item(row.question)
        member = {"error": item.problem()} if isinstance(item, HowsureError) else {"item": item}
        rows.append({"row": row.number, **member})
    return to_json({"format": table.format, "columns": table.read, "rows": rows})


def with_answers(
    file: BinaryIO, results: BinaryIO | None, options: FileOptions, format: Format | None
) -> tuple[bytes, Format]:
    table, answers = _read(file, options), []
    format = format or table.format
    _check_cells(table, format)
    if results:
        answers = answer_columns(_results(results, len(table.rows)), table, sample=False)
    return as_file(format, table, answers), format


def _read(file: BinaryIO, options: FileOptions) -> QuestionTable:
    return read_questions(file, replace(options, max_bytes=FILE_LIMIT), max_rows=MOST_ROWS)


def _check_cells(table: QuestionTable, format: Format) -> None:
    """Each row is written at the full width, and in JSON with every name, however short it was."""
    names = column_names(table)
    check_shape(len(table.rows), len(names))
    if format in ("json", "jsonl") and len(table.rows) * len("".join(names)) > ANSWERED_LIMIT:
        raise TooLarge(
            f"In JSON the columns' names alone would take over {ANSWERED_LIMIT // MB} MB. "
            "Shorten them, or split the file."
        )


def _check_size(table: QuestionTable, fixed: tuple[str, ...]) -> None:
    """Refuses now, and not after hours of answering, what could not be sent back to be written."""
    questions = (row.question for row in table.rows if isinstance(row.question, Question))
    size = _ANSWER_BYTES * len(table.rows)
    for question in questions:
        choices = question.choices or fixed
        size += len(question.original_context) + len(question.text)
        size += len("".join((*choices, *question.descriptions)).encode())
        size += _SHARE_BYTES * len(choices)
        size += _SENTENCE_BYTES * len(question.response.sentences) if question.response else 0
    if size > ANSWERED_LIMIT - FILE_LIMIT:
        raise TooLarge(
            f"The texts and their answers would take over {(ANSWERED_LIMIT - FILE_LIMIT) // MB} "
            "MB. Split the file, or use `howsure predict`."
        )


def _results(file: BinaryIO, rows: int) -> Iterator[Answer | HowsureError]:
    count = 0
    for count, line in enumerate(iter(lambda: file.readline(ASKING_LIMIT), b""), 1):
        if count > rows:
            break
        try:
            result = _RESULT.validate_json(line)
        except ValidationError:
            raise InvalidRequest(
                f"Line {count:,} of `results` is neither an answer nor an error. Put each "
                "result of `/ask/batch` on a line of its own."
            ) from None
        yield result if isinstance(result, Answer) else HowsureError(result.error.detail)
    if count != rows:
        raise InvalidRequest(
            f"The file has {rows:,} rows, and `results` has {'more' if count > rows else count} "
            "lines. Send one for each row of `/files/questions`, with the same file and options."
        )
