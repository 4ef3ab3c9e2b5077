"""The input's rows and columns, with answers beside them, as a file."""

import re
import tempfile
from collections.abc import Mapping, Sequence

from .formats.table import Format, OutputTable, Record
from .formats.writer import as_bytes, get_writer, keys
from .output_file import OutputFile
from .questions import QuestionTable

_ANSWER_COLUMN = re.compile(
    "howsure_(answer|p_single|p0|p1|confidence|unsure|unsure_because|score|excerpts|probabilities"
    "|calibration|version|error|wrong|sample|unsupported|unsure_sentences|sentences)"
)
_RUN_PREFIX = re.compile(r"\s*howsure_run([0-9]{1,9})_", re.IGNORECASE)

Answers = Sequence[Mapping[str, object]]
"""Each row's added cells by their full column name. A name that a row lacks is an empty cell."""


def check_output(output: OutputFile, table: QuestionTable) -> None:
    """Raise now the `InvalidRequest` that `write_answers` would raise after the scoring."""
    output.check_writable()
    # The temporary file has no name, so even SIGKILL leaves no text on disk.
    directory = output.path.resolve().parent
    with output.translate_os_errors(), tempfile.TemporaryFile(dir=directory) as file:
        get_writer(output.path)(file, _join_answers(table, ()))


def write_answers(output: OutputFile, table: QuestionTable, answers: Answers = ()) -> None:
    output.write(lambda file: get_writer(output.path)(file, _join_answers(table, answers)))


def as_file(format: Format, table: QuestionTable, answers: Answers = ()) -> bytes:
    return as_bytes(format, _join_answers(table, answers))


def as_dicts(table: QuestionTable, answers: Answers = ()) -> list[dict[str, object]]:
    joined = _join_answers(table, answers)
    names = keys(joined.names)
    return [dict(zip(names, record.cells, strict=True)) for record in joined.records]


def is_answer_column(name: str) -> bool:
    """Any other that begins with `howsure_` is the user's own."""
    return bool(_ANSWER_COLUMN.fullmatch(name.strip().lower()))


def rename_earlier_answers(names: Sequence[str]) -> dict[str, str]:
    """Map each answer column in `names` to `howsure_runN_…`, with the next unused N."""
    run = 1 + max((int(match[1]) for match in map(_RUN_PREFIX.match, names) if match), default=0)
    return {name: name.replace("_", f"_run{run}_", 1) for name in names if is_answer_column(name)}


def column_names(table: QuestionTable) -> list[str]:
    """Cells beyond the header get columns without a name."""
    width = max([len(table.columns), *(len(row.cells) for row in table.rows)])
    return [*table.columns, *[""] * (width - len(table.columns))]


def _join_answers(table: QuestionTable, answers: Answers) -> OutputTable:
    names = column_names(table)
    new_names = rename_earlier_answers(names) if answers else {}
    added = list(dict.fromkeys(name for answer in answers for name in answer))
    records = [
        Record(
            row.number,
            [*row.cells, *[None] * (len(names) - len(row.cells)), *map(answer.get, added)],
            formats=row.formats,
        )
        for row, answer in zip(table.rows, answers or [{}] * len(table.rows), strict=True)
    ]
    return OutputTable([new_names.get(name, name) for name in names] + added, records, table.arrow)
