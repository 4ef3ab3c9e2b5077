"""A file as questions to answer."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, BinaryIO, Self

from ..criteria import choice_question, level_choices, noul_question
from ..errors import HowsureError, InvalidRequest
from ..question import Question, make_question
from ..response import make_check
from ..wording import is_open
from .cells import as_text
from .choice_cells import as_choices, as_json
from .formats.header import IF_A_CHECK, HeaderFinder, looks_like_a_check
from .formats.reader import open_table
from .formats.table import Format, Header, Record
from .limits import MAX_QUESTION_ROWS
from .options import FileOptions
from .problems import bad_file
from .source_cells import read_sources

_LOOKED_AT = 100


@dataclass(frozen=True, slots=True)
class QuestionRow:
    number: int
    cells: tuple[object, ...] = field(repr=False)
    """As they were read. A broken row may have more or fewer than there are columns."""

    question: Question | HowsureError
    formats: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class QuestionTable:
    columns: tuple[str, ...]
    rows: list[QuestionRow]
    read: dict[str, str] = field(default_factory=dict)
    """The column that was read for each role."""

    encoding: str | None = None
    arrow: Any = field(default=None, repr=False)
    format: Format = "jsonl"

    def sample(self, count: int, seed: int | None) -> Self:
        """In the order drawn, so that labelling only the first rows gives a random sample too."""
        return replace(self, rows=random.Random(seed).sample(self.rows, min(count, len(self.rows))))


def read_questions(
    file: BinaryIO, options: FileOptions, *, labels: bool = False, max_rows: int = MAX_QUESTION_ROWS
) -> QuestionTable:
    """A bad row keeps its place. Raises as `read_batch` does if the whole file cannot be read.

    With `labels`, it is the very table that `read_batch` reads, in a workbook of several.
    """
    finder = HeaderFinder(options, labels, written_again=True)
    with open_table(file, finder, max_rows) as table:
        rows = [
            QuestionRow(one.number, tuple(one.cells), _question(table.header, one), one.formats)
            for one in table.records
        ]
    if not rows:
        raise bad_file("The file has column names but no rows. Add the rows to answer.")
    check_kind(table.header, (row.question for row in rows))
    return QuestionTable(
        table.header.names, rows, table.header.columns, table.encoding, table.arrow, table.format
    )


def check_kind(header: Header, questions: Iterable[Question | HowsureError]) -> None:
    """A file of responses to check has all the columns of yes/no questions too."""
    options = header.options
    if options.kind_named or options.has_response or options.has_choices:
        return
    unread = [name for at, name in enumerate(header.names) if at not in header.roles.values()]
    signs = [repr(name) for name in unread if looks_like_a_check([name])]
    if "question" in header.roles and signs:
        texts = [one.text for one in islice(questions, _LOOKED_AT) if isinstance(one, Question)]
        if len(signs) > 1 or 3 * sum(map(is_open, texts)) > len(texts):
            raise bad_file(
                f"The file seems to hold responses to check, with {' and '.join(signs[:2])} beside "
                f"its questions. {IF_A_CHECK} To ask the questions as they are, set `kind=yes_no`."
            )


def question_in(header: Header, record: Record) -> Question:
    """Raises `InvalidRequest`, saying why the row holds no question."""
    if header.options.has_response:
        asked = header.options.question or as_text(header.cell(record, "question"))
        sources = read_sources(header, record)
        return make_check(sources, as_text(header.cell(record, "response")), asked)
    options, context = header.options, as_text(header.cell(record, "context"))
    text = options.question or as_text(header.cell(record, "question"))
    if options.usual_question and not (text or header.roles.keys() & {"question", "criteria"}):
        text = options.usual_question
        if options.usual_negated:
            return make_question(context, text, negated=True)
    if "choices" in header.roles:
        return make_question(context, text, as_choices(header.cell(record, "choices")))
    if "criteria" not in header.roles:
        given = None if options.choices is None else as_choices(options.choices)
        return make_question(context, text, given)
    criteria = as_json(header.cell(record, "criteria"), "criteria")
    if not options.has_choices:
        return noul_question(context, text, criteria)
    if not isinstance(criteria, list | dict):
        raise InvalidRequest(
            "The criteria are missing. Give a JSON object of choices, or a list of levels."
        )
    choices = level_choices(criteria) if isinstance(criteria, list) else criteria
    return choice_question(context, text, choices)


def _question(header: Header, record: Record) -> Question | HowsureError:
    try:
        return question_in(header, record)
    except InvalidRequest as error:
        # A traceback would keep each bad row's frames alive.
        return error.with_traceback(None)
