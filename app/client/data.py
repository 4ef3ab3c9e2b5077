"""A path, a list of dicts or a frame: as a file to read, and with answers beside its rows."""

import io
import json
import os
import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

from ..errors import InvalidRequest
from ..labelled.answers import Answers, as_dicts, rename_earlier_answers
from ..labelled.cells import as_text
from ..labelled.formats.header import HeaderFinder, looks_like_a_check
from ..labelled.options import FileOptions
from ..labelled.problems import bad_file
from ..labelled.questions import QuestionRow, QuestionTable, read_questions

_BLANK = "The row is blank. Put a context in it, or leave it out."
# Each column's type where no cell shows it. Any other holds text.
_TYPES: Mapping[str, type] = {
    **dict.fromkeys(("p_single", "p0", "p1", "confidence", "score"), float),
    **dict.fromkeys(("unsure", "wrong"), bool),
    **dict.fromkeys(("version", "sample"), int),
    "excerpts": list,
    "sentences": dict,
}


def as_json(value: object) -> bytes:
    """NaN stays, as a blank cell, and so does half of a surrogate pair, for its row's error."""
    return json.dumps(value, default=_plain).encode()


def _plain(value: object) -> object:
    if (pandas := sys.modules.get("pandas")) and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else as_text(value)


class Data(ABC):
    @property
    def path(self) -> Path | None:
        return None

    @abstractmethod
    def open(self) -> BinaryIO: ...

    def table(self, options: FileOptions, *, labels: bool, whole: bool) -> QuestionTable:
        """Unless `whole`, only its rows' numbers and questions are needed."""
        with self.open() as file:
            return read_questions(file, options, labels=labels)

    def add_index(self, table: QuestionTable) -> QuestionTable:
        """Return `table` with the data's index, if it has one, as its first columns."""
        return table

    @abstractmethod
    def joined(self, table: QuestionTable, answers: Answers) -> Any:
        """The table's rows and their answers, as this sort of data."""


@dataclass(frozen=True, slots=True)
class _File(Data):
    file: Path

    @property
    def path(self) -> Path:
        return self.file

    def open(self) -> BinaryIO:
        try:
            return self.file.open("rb")
        except OSError as error:
            raise InvalidRequest(
                f"The file {str(self.file)[:200]!r} cannot be read: {error.strerror}. Give a path, "
                "a list of dicts or a frame; for one text, use `ask`."
            ) from None

    def joined(self, table: QuestionTable, answers: Answers) -> Any:
        return as_dicts(table, answers)


class _InMemory(Data):
    """Read as a JSON list, so that a row's number is its place, from 1."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def records(self) -> Sequence[object]: ...

    def narrowed(self, finder: HeaderFinder) -> "_InMemory":
        return self

    def open(self) -> BinaryIO:
        if not len(self):
            raise bad_file("There are no rows. Give at least one.")
        return io.BytesIO(as_json(self.records()))

    def table(self, options: FileOptions, *, labels: bool, whole: bool) -> QuestionTable:
        """A blank row keeps its place, which in a file it does not."""
        source = self if whole else self.narrowed(HeaderFinder(options, labels))
        if not len(self):
            return QuestionTable((), [])
        table = Data.table(source, options, labels=labels, whole=whole)
        read, blank = {row.number: row for row in table.rows}, InvalidRequest(_BLANK)
        numbers = range(1, len(self) + 1)
        return replace(table, rows=[read.get(n) or QuestionRow(n, (), blank) for n in numbers])


@dataclass(frozen=True, slots=True)
class _Dicts(_InMemory):
    rows: Sequence[Mapping[Any, Any]]

    def __len__(self) -> int:
        return len(self.rows)

    def records(self) -> Sequence[object]:
        return self.rows

    def joined(self, table: QuestionTable, answers: Answers) -> Any:
        own = [self.rows[row.number - 1] for row in table.rows]
        if not answers:
            return [dict(row) for row in own]
        new_names = rename_earlier_answers([*{str(name) for row in own for name in row}])
        return [
            {new_names.get(name, name): cell for name, cell in row.items()} | {**added}
            for row, added in zip(own, answers, strict=True)
        ]


@dataclass(frozen=True, slots=True)
class _Frame(_InMemory):
    frame: Any

    def __len__(self) -> int:
        return len(self.frame)

    @abstractmethod
    def cells(self, column: int) -> list[object]: ...

    @abstractmethod
    def taken(self, rows: list[int] | slice, columns: list[int]) -> Any: ...

    @abstractmethod
    def with_columns(self, frame: Any, columns: Mapping[str, tuple[type, list[Any]]]) -> Any: ...

    @property
    def names(self) -> list[str]:
        return [str(name) for name in self.frame.columns]

    def records(self) -> Sequence[object]:
        names = self.names
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise bad_file(f"Two columns are named {twice[0]!r}. Rename one.")
        rows = zip(*map(self.cells, range(len(names))), strict=True)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def narrowed(self, finder: HeaderFinder) -> "_InMemory":
        """The other columns may be many and large, and are never looked at."""
        finder.options.check()
        read = {*finder.header(self.names).roles.values()}
        read |= {at for at, name in enumerate(self.names) if looks_like_a_check([name])}
        read |= {*finder.find_source_columns(self.names)}
        return type(self)(self.taken(slice(None), sorted(read)))

    def joined(self, table: QuestionTable, answers: Answers) -> Any:
        frame = self.taken([row.number - 1 for row in table.rows], [*range(len(self.names))])
        if answers and (new_names := rename_earlier_answers(self.names)):
            frame.columns = [new_names.get(name, name) for name in frame.columns]
        columns = {
            name: (_TYPES.get(name.removeprefix("howsure_"), str), [a.get(name) for a in answers])
            for name in dict.fromkeys(name for answer in answers for name in answer)
        }
        return self.with_columns(frame, columns)


class _Pandas(_Frame):
    def add_index(self, table: QuestionTable) -> QuestionTable:
        """An unnamed index that only numbers the output's rows from 0 is left out."""
        index = self.frame.index[[row.number - 1 for row in table.rows]]
        labels = json.loads(as_json(index))
        if index.names == [None] and labels == list(range(len(index))):
            return table
        names: list[str] = []
        for level_name in index.names:
            name = "index" if level_name is None else str(level_name)
            while name in (*names, *table.columns):
                name += "_"
            names.append(name)
        rows = [
            replace(row, cells=(*(label if len(names) > 1 else [label]), *row.cells))
            for row, label in zip(table.rows, labels, strict=True)
        ]
        return replace(table, columns=(*names, *table.columns), rows=rows)

    def cells(self, column: int) -> list[object]:
        values = self.frame.iloc[:, column]
        pairs = zip(values.tolist(), values.isna().tolist(), strict=True)
        return [None if missing else value for value, missing in pairs]

    def taken(self, rows: list[int] | slice, columns: list[int]) -> Any:
        return self.frame.iloc[rows, columns]

    def with_columns(self, frame: Any, columns: Mapping[str, tuple[type, list[Any]]]) -> Any:
        import pandas

        def series(sort: type, cells: list[Any]) -> Any:
            with_gaps = {bool: "boolean", int: "Int64"} if None in cells else {}
            plain: Mapping[type, Any] = {float: float, list: object, dict: object}
            return pandas.Series(cells, frame.index, with_gaps.get(sort, plain.get(sort)))

        return frame.assign(**{name: series(*column) for name, column in columns.items()})


class _Polars(_Frame):
    def cells(self, column: int) -> list[object]:
        return list(self.frame.to_series(column).to_list())

    def taken(self, rows: list[int] | slice, columns: list[int]) -> Any:
        return self.frame[:, columns][rows]

    def with_columns(self, frame: Any, columns: Mapping[str, tuple[type, list[Any]]]) -> Any:
        import polars

        span = dict.fromkeys(("start", "end"), polars.Int64)
        sentence: dict[str, Any] = {
            **span,
            "answer": polars.String,
            **dict.fromkeys(("p_single", "p0", "p1"), polars.Float64),
            "unsure": polars.Boolean,
            "unsure_because": polars.String,
            "closest": polars.Struct({"source": polars.Int64, **span}),
        }
        nested: Mapping[type, Any] = {
            list: list[list[int]],
            dict: polars.List(polars.Struct(sentence)),
        }
        return frame.with_columns(
            polars.Series(name, cells, nested.get(sort, sort))
            for name, (sort, cells) in columns.items()
        )


def data_of(given: object) -> Data:
    """pandas and polars are never imported here: whoever has a frame has done that."""
    if isinstance(given, str | os.PathLike):
        return _File(Path(given).expanduser())
    for library, sort in (("pandas", _Pandas), ("polars", _Polars)):
        if (module := sys.modules.get(library)) and isinstance(given, module.DataFrame):
            return sort(given)
    if isinstance(given, Iterable) and not isinstance(given, Mapping):
        rows = list(given)
        if all(isinstance(row, Mapping) for row in rows):
            return _Dicts(rows)
    raise InvalidRequest(
        f"This {type(given).__name__} is not a table. Give a path, a pandas or polars DataFrame, "
        'or a list of dicts, like [{"context": text} for text in texts].'
    )
