"""What a file holds, for someone who has yet to say which of its columns are which."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, BinaryIO

import pydantic

from .cells import as_label, as_valid_text, is_empty
from .formats.any_header import AnyHeader
from .formats.reader import open_table
from .formats.table import Format, Header
from .limits import MAX_QUESTION_ROWS
from .options import FileOptions
from .problems import bad_file

_EXAMPLES = 5
_SHOWN_CHARACTERS = 200
_MOST_VALUES = 255
_ROWS_A_CATEGORY = 3


@pydantic.dataclasses.dataclass(frozen=True)
class Column:
    name: str
    examples: Annotated[list[str], pydantic.Field(description="Its first cells, cut short.")]
    values: Annotated[
        dict[str, int] | None,
        pydantic.Field(description="How often each occurs, if they are few and short enough."),
    ]
    yes_no: Annotated[int, pydantic.Field(description="How many of those read as yes or no.")]


@pydantic.dataclasses.dataclass(frozen=True)
class Preview:
    format: Format
    encoding: Annotated[str | None, pydantic.Field(description="That of a text file, as read.")]
    sheet: Annotated[str | None, pydantic.Field(description="The one read; else the longest.")]
    sheets: list[str]
    rows: int
    columns: Annotated[list[Column], pydantic.Field(description="Those that have a name.")]
    roles: Annotated[
        dict[str, str], pydantic.Field(description="The likeliest column for `context`, and so on.")
    ]


@dataclass(slots=True)
class _Tally:
    name: str
    examples: list[str] = field(default_factory=list)
    values: Counter[str] | None = field(default_factory=Counter)
    words: int = 0

    def add(self, cell: object) -> None:
        text = as_valid_text(cell).strip()
        self.words += text.count(" ") + len(text) // 20
        if len(self.examples) < _EXAMPLES:
            self.examples.append(text[:_SHOWN_CHARACTERS])
        if text and self.values is not None:
            self.values[text] += 1
            if len(self.values) > _MOST_VALUES or len(text) > _SHOWN_CHARACTERS:
                self.values = None

    @property
    def has_content(self) -> bool:
        return self.values is None or not all(map(is_empty, self.values))

    @property
    def is_yes_no(self) -> bool:
        return {as_label(value) for value in self.values or ()} == {0, 1}

    @property
    def is_categories(self) -> bool:
        return bool(self.values and 1 < len(self.values) <= self.values.total() / _ROWS_A_CATEGORY)

    def column(self) -> Column:
        counts = None if self.values is None else dict(self.values.most_common())
        yes_no = sum(n for value, n in (counts or {}).items() if as_label(value) is not None)
        return Column(self.name, self.examples, counts, yes_no)


def read_preview(file: BinaryIO, options: FileOptions, *, labels: bool = False) -> Preview:
    """With `labels`, an annotation tool's export shows its annotators' answers as columns."""
    with open_table(file, AnyHeader(options, labels), MAX_QUESTION_ROWS) as table:
        names = (as_valid_text(name).strip() for name in table.header.names)
        tallies = {place: _Tally(name) for place, name in enumerate(names) if name}
        rows = 0
        for record in table.records:
            rows += 1
            for place, tally in tallies.items():
                # Or short rows under a wide header would take far longer than their bytes.
                if place >= len(record.cells) and rows > _EXAMPLES:
                    break
                tally.add(record.cells[place] if place < len(record.cells) else None)
    if not rows:
        raise bad_file("The file has column names but no rows. Add the rows below them.")
    usual = _usual_roles(table.header, labels)
    roles = {role: tallies[place].name for role, place in usual.items()}
    guessed = _guessed([one for one in tallies.values() if one.name not in roles.values()])
    if "unsupported" in roles:
        guessed.pop("label", None)
    roles = guessed | roles
    finder = AnyHeader(replace(options, has_response=True), labels)
    if "response" in roles and len(indices := finder.find_source_columns(table.header.names)) > 1:
        filled_names = [tallies[index].name for index in indices if tallies[index].has_content]
        del roles["context"]
        if len(filled_names) == 1:
            roles["context"] = filled_names[0]
    columns = [tally.column() for tally in tallies.values()]
    return Preview(table.format, table.encoding, table.sheet, [*table.sheets], rows, columns, roles)


def _usual_roles(header: Header, labels: bool) -> Mapping[str, int]:
    """By the columns' names: those of a check where it has sources and responses."""

    def found(options: FileOptions) -> Mapping[str, int]:
        return AnyHeader(options, labels).header(header.names).roles

    check = found(replace(header.options, has_response=True))
    if {"context", "response"} <= check.keys():
        return check
    return found(replace(header.options, has_choices=True))


def _guessed(tallies: list[_Tally]) -> dict[str, str]:
    """The texts are the wordiest column, and the labels the only one of yeses and noes, or else of
    categories.
    """
    theirs = [one for one in tallies if not one.name.startswith("howsure_")]
    roles = {"context": max(theirs, key=lambda one: one.words).name} if theirs else {}
    rest = [one for one in theirs if one.name not in roles.values()]
    labels = [one for one in rest if one.is_yes_no] or [one for one in rest if one.is_categories]
    return roles | ({"label": labels[0].name} if len(labels) == 1 else {})
