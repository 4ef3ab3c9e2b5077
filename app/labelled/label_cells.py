"""The labels in a row, as people type them and as labelling tools export them."""

import re
from collections.abc import Collection, Container, Iterator
from contextlib import suppress

from ..errors import InvalidRequest
from ..question import normalise
from .cells import NO, as_label, as_text, is_blank
from .choice_cells import as_choices, as_json
from .formats.nested import ANNOTATIONS, CONTROLS, RESPONSES
from .formats.table import Header, Record
from .limits import MAX_DEPTH
from .problems import bad_file

_VERDICTS = ("accept", "reject", "ignore")
_TYPED_SEPARATOR = re.compile("[,;|]")
# How R, pandas and databases write a missing value. `NA` may also be North America.
_MISSING_VALUE_MARKERS = ("NA", "<NA>", "NaN", "nan", "NULL", "\\N")


class LabelReader:
    def __init__(self, header: Header, fixed: Container[str]) -> None:
        self._header, self._fixed = header, fixed
        self._columns = {name.strip().casefold(): at for at, name in enumerate(header.names)}
        self.column = header.columns.get("label", "")
        """The column that the labels have come from, which Prodigy's rows can change."""

        self._name = self.column.casefold()
        self._hashed = not self._columns.keys().isdisjoint({"_input_hash", "_task_hash"})
        unchosen = header.options.label_column is None
        self._judged = "answer" in self._columns and (
            self._name in ("answer", "accept")
            or (self._name == "label" and (unchosen or self._hashed))
        )
        self._subject: str | None = None
        self._pending_count = 0

    def labels_in(self, record: Record) -> list[object]:
        """One for each annotator who gave one."""
        cell = self._header.cell(record, "label")
        if self._name.endswith((ANNOTATIONS, RESPONSES)):
            answers = self._submitted(record, cell)
            self._pending_count += not answers and self._has_pending_response(record)
        elif self._judged and (verdict := self._cell(record, "answer")) in _VERDICTS:
            answers = [self._prodigy(record, cell, verdict)]
        else:
            answers = [cell]
        labels = [one if self._is_literal(record, one) else _only_label(one) for one in answers]
        return [label for label in labels if not is_blank(label)]

    def check_pending(self, row_count: int, min_rows: int) -> None:
        """Raise `InvalidBatch` if Argilla's pending records leave fewer than `min_rows` rows."""
        if self._pending_count and row_count < min_rows:
            raise bad_file(
                f"Too few labelled rows: the file has {row_count:,} and needs at least "
                f"{min_rows:,}. {self._pending_count:,} records have responses that are drafts or "
                "may be, because their Argilla status is 'pending'. Submit the drafts, or export "
                "with `to_datasets()`, which records the status of each response."
            )

    def _has_pending_response(self, record: Record) -> bool:
        responses = self._cell(record, "responses")
        if isinstance(responses, dict):
            return bool(responses.get(self.column.removesuffix(RESPONSES)))
        return "draft" in as_text(self._cell(record, f"{self._name}.status"))

    def _is_literal(self, record: Record, label: object) -> bool:
        """Whether it has no wrapping. Text such as `[0, 5]` has none if it is a choice."""
        if not isinstance(label, str):
            return not isinstance(label, list | dict)
        if not (text := label.strip()).startswith(("[", "{")):
            return True
        choices = self._header.cell(record, "choices") or self._header.options.choices
        return text in self._fixed or text in as_choices(choices)

    def _cell(self, record: Record, name: str) -> object:
        return record.cells[self._columns[name]] if name in self._columns else None

    def _submitted(self, record: Record, cell: object) -> list[object]:
        """Argilla also exports drafts, and responses that their annotator discarded."""
        answers = as_json(cell, "responses")
        if not isinstance(answers, list):
            return [answers]
        statuses = as_json(self._cell(record, f"{self._name}.status"), "statuses")
        unsent = enumerate(statuses) if isinstance(statuses, list) else ()
        left_out = {place for place, status in unsent if status in ("draft", "discarded")}
        return [answer for place, answer in enumerate(answers) if place not in left_out]

    def _prodigy(self, record: Record, cell: object, verdict: object) -> object:
        """Prodigy's `answer` judges the row's `label`, or confirms the options under `accept`."""
        has_choices = self._header.options.has_choices
        picked = as_json(self._cell(record, "accept"), "options under 'accept'")
        if isinstance(picked, list):
            self.column = "accept"
            return self._option_texts(record, picked) if verdict == "accept" else None
        subject = self._cell(record, "label") if self._name == "answer" else cell
        spelt = as_label(subject)
        # Without Prodigy's hashes, these words may be the user's own labels, or another matter.
        if not self._hashed and (self._name == "answer" if has_choices else spelt is not None):
            return cell
        if verdict == "ignore":
            return None
        if not has_choices:
            self.column = "answer"
            if spelt is None:
                self._require_one_subject(normalise(as_text(subject), "label").casefold())
            return (verdict == "accept") != (spelt == NO)
        if verdict == "reject" and self._name != "answer":
            raise InvalidRequest(
                "Its answer is 'reject', which tells only what its label is not. "
                "Fit these rows as a yes/no question, or correct the label and the answer."
            )
        return cell

    def _option_texts(self, record: Record, picked: list[object]) -> list[object]:
        """A number would tell the model nothing, so such an id gives way to its option's text."""
        if all(isinstance(one, str) for one in picked):
            return picked
        options = as_json(self._cell(record, "options"), "options")
        texts = {
            as_text(option.get("id")): option.get("text")
            for option in (options if isinstance(options, list) else ())
            if isinstance(option, dict)
        }
        return [texts.get(as_text(one)) or one for one in picked]

    def _require_one_subject(self, subject: str) -> None:
        self._subject = self._subject or subject
        if subject and subject != self._subject and "question" not in self._header.roles:
            raise InvalidRequest(
                "It accepts or rejects another label than the rows above, so one question cannot "
                "serve them all. Add a question column, or fit each label's rows alone."
            )


def check_class_name(label: str, others: Collection[str]) -> None:
    """doccano's CSV joins labels with `#`, and people with commas. `others` are in lower case."""
    if label in _MISSING_VALUE_MARKERS:
        raise InvalidRequest(
            f"The label {label!r} may be a missing value. Leave it blank (in R, write with "
            'na="") or, if it is a class, list all of the classes in `choices`.'
        )
    for parts, enough in ((label.split("#"), any), (_TYPED_SEPARATOR.split(label), all)):
        names = [part.strip().casefold() for part in parts]
        if len(names) > 1 and all(names) and enough(name in others for name in names):
            raise _several(len(names), " If that is one label's name, list it in `choices`.")


def _only_label(cell: object) -> object:
    if isinstance(cell, str):
        # A label such as `[other]` is not JSON.
        with suppress(InvalidRequest):
            cell = as_json(cell, "labels")
    labels = {as_text(label): label for label in _unwrapped(cell, MAX_DEPTH) if not is_blank(label)}
    if len(labels) > 1:
        raise _several(len(labels))
    return next(iter(labels.values()), None)


def _unwrapped(value: object, depth: int) -> Iterator[object]:
    if not isinstance(value, list | dict):
        yield value
    elif not depth:
        raise InvalidRequest(f"The label nests over {MAX_DEPTH} deep. Write it as text.")
    elif isinstance(value, list):
        for member in value:
            yield from _unwrapped(member, depth - 1)
    elif isinstance(value, dict) and isinstance(paths := value.get("taxonomy"), list):
        yield from (" > ".join(map(as_text, _unwrapped(path, depth - 1))) for path in paths)
    elif isinstance(value, dict) and (keys := [key for key in CONTROLS if key in value]):
        yield from _unwrapped([value[key] for key in keys], depth - 1)
    elif value:
        raise InvalidRequest(
            "The label is a JSON object that names no choice. Write the label as text, "
            "or choose another column with `label_column`."
        )


def _several(count: int, more: str = "") -> InvalidRequest:
    return InvalidRequest(
        f"It has {count:,} labels, and a row can have only one. Keep the one that fits best, "
        f"or ask a yes/no question for each label.{more}"
    )
