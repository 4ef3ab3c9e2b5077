"""A file as labelled rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import BinaryIO

from ..criteria import level_choices
from ..errors import InvalidRequest
from ..question import Question, Span, normalise, with_choices
from ..response import unsupported_sentences
from .cells import as_text
from .check_labels import CheckLabels
from .choice_cells import as_json
from .formats.header import HeaderFinder
from .formats.reader import open_table
from .formats.table import Header, Record
from .label_cells import LabelReader, check_class_name
from .labels import ANSWERS, choice_label, choices_among, yes_or_no
from .limits import MAX_LABELLED_ROWS, check_choices, check_rows
from .options import FileOptions
from .picking import PickedRowDetector
from .problems import bad_file, bad_rows
from .questions import check_kind, question_in
from .rare_labels import RareLabel, find_rare_labels

MIN_ROWS = 30


@dataclass(frozen=True, slots=True)
class LabelledRow:
    number: int
    """The row in a spreadsheet, the line in JSON Lines, or the place in a list, from 1."""

    question: Question
    label: int
    """The index of the right answer among the question's choices; else 0 is yes and 1 is no."""

    unsupported: tuple[Span, ...] | None = None
    """For a check: characters of the response as it was sent. None where only the whole is
    labelled, and that as no."""

    @property
    def answer(self) -> str:
        return (self.question.choices or ANSWERS)[self.label]


@dataclass(frozen=True, slots=True)
class LabelledBatch:
    rows: list[LabelledRow]
    duplicates: int
    unlabelled_rows: list[int]
    conflicts: list[list[int]]
    """For each text that is labelled both ways, and so left out, the numbers of its rows."""

    columns: dict[str, str]
    """The column that was read for `context`, `question`, `label` and any other role."""

    choices: tuple[str, ...]
    """Those of every row, if all have the same."""

    encoding: str | None = None
    """The one that a text file was read in."""

    rare_labels: list[RareLabel] = field(default_factory=list)
    """Only where the labels themselves gave the choices."""

    refused: list[int] = field(default_factory=list)
    """The numbers of the rows that were left out later, as an engine would not score them."""

    picked: bool = False
    """Whether the labelled rows carry howsure's answers, and are no complete numbered sample."""

    @property
    def unlabelled(self) -> int:
        return len(self.unlabelled_rows)


def read_batch(
    file: BinaryIO,
    options: FileOptions,
    fixed: tuple[str, ...] = (),
    *,
    min_rows: int = MIN_ROWS,
    both_classes: bool = True,
) -> LabelledBatch:
    """`fixed` are the choices that every row must have, and is given if it has none.

    Raises `InvalidBatch`, `TooLarge`, or `InvalidRequest` for options that cannot be used.
    """
    rows, problems, unlabelled, widest = [], [], [], 0
    bare: list[tuple[int, Question, str]] = []
    with open_table(file, HeaderFinder(options, labels=True), MAX_LABELLED_ROWS) as table:
        header, reader = table.header, LabelReader(table.header, fixed)
        picking, checks = PickedRowDetector(header), CheckLabels(header)
        for record in table.records:
            try:
                cells = reader.labels_in(record)
                if not (cells or checks.has_parts(record)):
                    unlabelled.append(record.number)
                    continue
                picking.add_labelled_row(record)
                number, question = record.number, question_in(header, record)
                if question.response:
                    marks = checks.read(record, question.response, cells)
                    rows += [LabelledRow(number, question, *marked) for marked in marks]
                elif not options.has_choices:
                    rows += [LabelledRow(number, question, yes_or_no(cell)) for cell in cells]
                elif question.choices:
                    rows += [_own_choices(header, record, question, one, fixed) for one in cells]
                    check_choices(len(rows), widest := max(widest, len(question.choices)))
                else:
                    bare += [(number, question, normalise(as_text(one), "label")) for one in cells]
                check_rows(len(rows) + len(bare), MAX_LABELLED_ROWS)
            except InvalidRequest as error:
                problems.append((record.number, error.detail))
    rare_labels = []
    if bare and not fixed:
        problems += _find_invalid_class_names(bare)
    if bare and (fixed or not problems):
        choices = fixed or choices_among([label for *_, label in bare])
        check_choices(len(bare), len(choices))
        numbers = defaultdict(list)
        for number, question, text in bare:
            try:
                label = choice_label(text, choices)
                rows.append(LabelledRow(number, with_choices(question, choices), label))
                numbers[choices[label]].append(number)
            except InvalidRequest as error:
                problems.append((number, error.detail))
        rare_labels = [] if fixed else find_rare_labels(numbers)
    check_kind(header, (row.question for row in rows))
    if problems:
        raise bad_rows(problems)
    reader.check_pending(len(rows), min_rows)
    checks.check_blanks(len(unlabelled))

    distinct, conflicts = _distinct(rows)
    duplicates = len(rows) - len(distinct) - sum(map(len, conflicts))
    sets = {row.question.choices for row in distinct}
    shared = sets.pop() if len(sets) == 1 else ()
    columns = header.columns | ({"label": reader.column} if reader.column else {})
    batch = LabelledBatch(
        distinct, duplicates, unlabelled, conflicts, columns, shared, table.encoding, rare_labels
    )
    check_enough(batch, min_rows, both_classes)
    return replace(batch, picked=picking.is_picked())


def _own_choices(
    header: Header, record: Record, question: Question, cell: object, fixed: tuple[str, ...]
) -> LabelledRow:
    if fixed and question.choices != fixed:
        raise InvalidRequest(
            "Its choices are not the calibration's fixed set. Use that set, or fit all of your "
            "rows again without `append`."
        )
    text = normalise(as_text(cell), "label")
    # A score's criteria list its choices from the lowest level to the highest.
    criteria = as_json(header.cell(record, "criteria"), "criteria")
    levels = list(level_choices(criteria)) if isinstance(criteria, list) else []
    return LabelledRow(record.number, question, choice_label(text, question.choices, levels))


def _find_invalid_class_names(bare: list[tuple[int, Question, str]]) -> Iterator[tuple[int, str]]:
    names = {text.casefold() for *_, text in bare}
    for number, _, text in bare:
        try:
            check_class_name(text, names)
        except InvalidRequest as error:
            yield number, error.detail


def _distinct(rows: Iterable[LabelledRow]) -> tuple[list[LabelledRow], list[list[int]]]:
    firsts: dict[tuple[int, int], LabelledRow] = {}
    repeats: dict[tuple[int, int], list[LabelledRow]] = {}
    for row in rows:
        first = firsts.setdefault(row.question.identity, row)
        if first is not row:
            repeats.setdefault(row.question.identity, [first]).append(row)
    conflicts = []
    for key, alike in repeats.items():
        if len({row.label for row in alike}) > 1:
            conflicts.append([row.number for row in alike])
            del firsts[key]
        else:
            firsts[key] = _agreed(alike)
    return list(firsts.values()), sorted(conflicts)


def _agreed(alike: list[LabelledRow]) -> LabelledRow:
    """Where rows mark different sentences as unsupported, only the whole's label stands."""
    marked = {
        tuple(unsupported_sentences(row.question.response, row.unsupported))
        for row in alike
        if row.question.response and row.unsupported
    }
    # Whichever way the file is sorted, the same spelling is the one that is scored.
    row = min(
        alike, key=lambda one: (not one.unsupported, one.question.hash, one.unsupported or ())
    )
    return replace(row, unsupported=None) if len(marked) > 1 else row


def check_enough(batch: LabelledBatch, min_rows: int, both_classes: bool) -> None:
    column = batch.columns.get("label") or batch.columns["unsupported"]
    if len(batch.rows) < min_rows:
        left_out = {
            f"with nothing under {column!r}": batch.unlabelled,
            "repeated": batch.duplicates,
            "labelled both ways": sum(map(len, batch.conflicts)),
        }
        causes = ", ".join(f"{count:,} {cause}" for cause, count in left_out.items() if count)
        raise bad_file(
            f"Too few labelled rows: the file has {len(batch.rows):,} and needs at least "
            f"{min_rows:,}{f' (left out: {causes})' if causes else ''}. Label more rows."
        )
    answers = {row.answer for row in batch.rows}
    if both_classes and len(answers) == 1:
        raise bad_file(
            f"Every label under {column!r} is {answers.pop()[:20]}, and two classes are needed. "
            "Add rows with another label; a blank one does not count."
        )
