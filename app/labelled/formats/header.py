"""Which row is the header, and which of its columns hold the context, question and so on."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median_high

from ...errors import InvalidBatch
from ..cells import as_text, is_blank
from ..options import FileOptions
from ..problems import bad_file
from .nested import ANNOTATIONS, RESPONSES
from .table import Header

HEADER_ROWS = 50
"""How far down the header may lie."""

_NAME_LENGTH = 40
_USUAL_NAMES: dict[str, tuple[str, ...]] = {
    "context": ("context", "passage", "text"),
    "question": ("question", "instructions"),
    "label": ("label", "answer"),
    "choices": ("choices",),
    "criteria": ("criteria",),
}
_SOURCE_LIST_NAMES = ("retrieved_contexts", "retrieval_context", "contexts")
_NAMES_IN_A_CHECK: dict[str, tuple[str, ...]] = {
    "context": (*_SOURCE_LIST_NAMES, "context", "sources", "passage", "text"),
    "question": ("question", "user_input"),
    "response": ("response", "actual_output"),
    "label": ("label", "supported"),
    "unsupported": ("unsupported",),
}
_SIGNS_OF_A_CHECK = ("response", "actual_output", "unsupported", *_SOURCE_LIST_NAMES)
IF_A_CHECK = "To check responses against their sources, set `kind=check`."
_SYSTEM_ONE_NAMES = {"state", "instructions"}


@dataclass(frozen=True, slots=True)
class HeaderFinder:
    """Looks for the columns that the options call for, and with `labels` for theirs too."""

    options: FileOptions
    labels: bool
    written_again: bool = False
    """Whether the cells' types and number formats are wanted too."""

    @property
    def _usual_names(self) -> dict[str, tuple[str, ...]]:
        return _NAMES_IN_A_CHECK if self.options.has_response else _USUAL_NAMES

    def _fit(self, row: Sequence[object]) -> tuple[int, int]:
        """Orders rows by how much they look like the header."""
        found = sum(map(bool, self._candidates(row).values()))
        return found, sum(0 < len(as_text(cell)) <= _NAME_LENGTH for cell in row)

    def is_header(self, row: Sequence[object]) -> bool:
        return all(self._candidates(row).values())

    def header(self, row: Sequence[object]) -> Header:
        """Raises `InvalidBatch` unless each role has exactly one column of its own."""
        names = tuple(map(as_text, row))
        candidates = self._candidates(row)
        if not all(candidates.values()):
            raise self.lacks(row)
        for role, columns in candidates.items():
            if len({_fold(names[column]) for column in columns}) > 1:
                asked = ", ".join(repr(names[column].rpartition(".")[0]) for column in columns)
                raise bad_file(
                    f"The annotators answered several questions: {asked}. "
                    "Choose one with `label_column`."
                )
            if len(columns) > 1:
                raise bad_file(
                    f"Columns {columns[0] + 1} and {columns[1] + 1} are both named "
                    f"{names[columns[0]]!r}, so either could be the {role}. Rename one."
                )
        roles = {role: columns[0] for role, columns in candidates.items()}
        if len(set(roles.values())) < len(roles):
            raise bad_file("The options name one column for two purposes. Give each its own.")
        others = {_fold(name) for column, name in enumerate(names) if column not in roles.values()}
        for role, value in self.options.given.items():
            disowned = getattr(self.options, f"{role}_column") == ""
            if value is not None and role in others and not disowned:
                raise bad_file(
                    f"The file has a {role} column, and the option `{role}` is set too. "
                    "Leave out the option, or rename the column."
                )
        return Header(names, roles, self.options)

    def label_names(self, header: Header) -> list[str]:
        """The columns with a usual name for labels, unless the user has chosen one."""
        usual = self._usual_names["label"] if self.labels and not self.options.label_column else ()
        return [name for name in header.names if _fold(name) in usual]

    def find_source_columns(self, names: Sequence[str]) -> list[int]:
        """Return the indices of the columns that could hold a check's sources."""
        if not self.options.has_response or self.options.context_column:
            return []
        chosen_names = {_fold(name) for name in self._chosen().values() if name}
        source_names = set(_NAMES_IN_A_CHECK["context"]) - chosen_names
        folded_names = (re.sub("[ -]", "_", _fold(name)) for name in names)
        return [index for index, name in enumerate(folded_names) if name in source_names]

    def find_header_row(self, rows: Sequence[Sequence[object]]) -> Sequence[object]:
        """Return the first row that has the required names, or else the nearest match."""
        first_match = next(filter(self.is_header, rows), None)
        if first_match is None:
            return max(rows, key=self._fit, default=())
        # A title may be the name of the only required column.
        is_single_cell = sum(not is_blank(cell) for cell in first_match) == 1
        full_row = find_first_full_row(rows)
        return full_row if is_single_cell and self.is_header(full_row) else first_match

    def lacks(self, row: Sequence[object]) -> InvalidBatch:
        """The error that says why this row is not the header."""
        names = [as_text(cell) for cell in row if not is_blank(cell)]
        if not names:
            return bad_file("The file is empty. Save or export it again.")
        sentences = []
        for role in (role for role, columns in self._candidates(row).items() if not columns):
            if chosen := self._chosen()[role]:
                sentences.append(f"No column is named {chosen!r}, which `{role}_column` asks for.")
                continue
            usual = " or ".join(map(repr, self._usual_names[role]))
            other = ", or one question for all rows with `question`" if role == "question" else ""
            if role == "label" and self.options.has_response:
                other = ", or quote what the sources do not support in a column 'unsupported'"
            sentences.append(
                f"There is no {role} column: name one {usual}, "
                f"or choose one with `{role}_column`{other}."
            )
        if self.options.has_response and not self._candidates(row)["response"]:
            sentences.append(
                "It is read as responses to check, by `kind` or by the calibration's own kind."
            )
        elif not self.options.has_response and looks_like_a_check(names):
            sentences.append(IF_A_CHECK)
        # Long cells are a user's text rather than names, and stay out of messages.
        if all(len(name) <= _NAME_LENGTH for name in names):
            sentences.append(f"The columns seem to be {', '.join(map(repr, names[:30]))}.")
        else:
            sentences.append(f"A row of column names must be among the first {HEADER_ROWS}.")
        return bad_file(" ".join(sentences))

    def _chosen(self) -> dict[str, str | None]:
        chosen = {"context": self.options.context_column}
        optional = self.options.usual_question or self.options.has_response
        disowned = optional and self.options.question_column == ""
        if self.options.question is None and not disowned:
            chosen["question"] = self.options.question_column
        if self.labels:
            chosen["label"] = self.options.label_column
        if self.options.has_response:
            chosen["response"] = self.options.response_column
            if self.labels and self.options.unsupported_column != "":
                chosen["unsupported"] = self.options.unsupported_column
        elif self.options.choices is None:
            chosen["criteria"] = None
            if self.options.has_choices and self.options.choices_column != "":
                chosen["choices"] = self.options.choices_column
        return chosen

    def _candidates(self, row: Sequence[object]) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for column, cell in enumerate(row):
            columns.setdefault(_fold(as_text(cell)), []).append(column)
        chosen = self._chosen()
        taken = {_fold(name) for name in chosen.values() if name}
        usual_names = dict(self._usual_names)
        if self.options.has_response:
            columns = {re.sub("[ -]", "_", name): at for name, at in columns.items()} | columns
        # Ragas's names before its version 0.2. Elsewhere, `answer` is a yes/no label.
        if self.options.has_response and "contexts" in columns:
            usual_names["response"] += ("answer",)
        # DeepEval's name. Elsewhere, `input` may be anything.
        if self.options.has_response and "actual_output" in columns:
            usual_names["question"] += ("input",)
        # In any but a System One file, `state` is a ticket's status or part of an address.
        if columns.keys() & {"instructions", "criteria"}:
            usual_names["context"] += ("state",)
        candidates = {}
        for role, name in chosen.items():
            if name:
                alike = columns.get(_fold(name), [])
                candidates[role] = [column for column in alike if row[column] == name] or alike
            else:
                usual = (columns.get(name) for name in usual_names[role] if name not in taken)
                candidates[role] = next(filter(None, usual), [])
        if self.labels:
            candidates["label"] = self._label_candidates(columns, candidates["label"])
        return self._without_optional(candidates, row)

    def _label_candidates(self, columns: dict[str, list[int]], plain: list[int]) -> list[int]:
        """Annotators' answers go before a column that was only imported into their tool."""
        chosen = _fold(self.options.label_column or "")
        for suffix in (ANNOTATIONS, RESPONSES):
            # Beside Argilla's flat columns, `label` is what the user has made of them.
            if suffix == RESPONSES and plain and (chosen or plain == columns.get("label")):
                break
            if named := columns.get((chosen or "label") + suffix):
                return named
            asked = [at for name in columns if name.endswith(suffix) for at in columns[name]]
            if asked and not chosen:
                return asked
        return plain

    def _without_optional(
        self, candidates: dict[str, list[int]], row: Sequence[object]
    ) -> dict[str, list[int]]:
        """Drops the roles that this file does without."""
        read = {_fold(as_text(row[column])) for found in candidates.values() for column in found}
        # In any but a System One file, a column named `criteria` is the user's own.
        system_one = read & _SYSTEM_ONE_NAMES and not candidates.get("choices")
        if self.options.has_response:
            optional = {"question", "unsupported"}
            if candidates.get("unsupported") or self.options.unsupported_column:
                optional.add("label")
        elif system_one and candidates.get("criteria"):
            optional = {"question"}
        else:
            optional, candidates["criteria"] = {"criteria"}, []
        if self.options.usual_question:
            optional.add("question")
        chosen = self._chosen()
        optional = {role for role in (*optional, "choices") if not chosen.get(role)}
        return {role: found for role, found in candidates.items() if found or role not in optional}


def find_first_full_row(rows: Sequence[Sequence[object]]) -> Sequence[object]:
    """Return the first row that is at least as wide as the median row, as a title is not."""
    table_width = median_high([*filter(None, map(get_width, rows))] or [0])
    return next((row for row in rows if get_width(row) >= table_width), ())


def get_width(row: Sequence[object]) -> int:
    return max((number for number, cell in enumerate(row, 1) if not is_blank(cell)), default=0)


def looks_like_a_check(names: Iterable[str]) -> bool:
    return any(_fold(name) in _SIGNS_OF_A_CHECK for name in names)


def _fold(name: str) -> str:
    return name.replace("\ufeff", "").strip().casefold()
