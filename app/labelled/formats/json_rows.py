"""JSON (a list of objects, or `{"items": [...]}`) and JSON Lines."""

import json
import math
from collections.abc import Iterator, Sequence
from typing import BinaryIO, TextIO

from ..cells import as_text, is_blank
from ..limits import check_rows, check_shape
from ..problems import bad_file, bad_rows
from .header import HeaderFinder
from .json_stream import BadJson, JsonStream
from .nested import ANNOTATIONS, RESPONSES, flattened
from .table import OutputTable, Record, Table

_NOT_AN_OBJECT = 'It is not a JSON object. Write each row as {"context": ..., "question": ...}.'


def read_json(text: TextIO, finder: HeaderFinder, max_rows: int) -> Table:
    """The columns are the keys of all rows, so a first pass gathers them."""
    listed = _is_one_list(text, max_rows)

    def values() -> Iterator[tuple[int, object]]:
        for number, value in (_items if listed else _lines)(JsonStream(text)):
            yield number, flattened(value, finder.labels) if isinstance(value, dict) else value

    keys: dict[str, None] = {}
    problems: list[tuple[int, str]] = []
    rows, value = 0, None
    for rows, (number, value) in enumerate(values(), 1):
        if isinstance(value, dict):
            keys.update(dict.fromkeys(value))
        else:
            problems.append((number, _problem(value)))
        check_rows(rows, max_rows)
        check_shape(rows, len(keys))
    if rows == 1 and not listed and _is_by_column(value):
        raise bad_file(
            "The JSON holds its table column by column, or under another key than `items`. "
            'Write a list of rows (in pandas, `orient="records"`), or {"items": [...]}.'
        )
    if problems and not finder.is_header(list(keys)):
        raise bad_rows(problems)
    header = finder.header(list(keys))
    label, usual = header.roles.get("label"), finder.label_names(header)

    def misplaced_label(row: dict[str, object]) -> str | None:
        if label is None or (key := header.names[label]) in row:
            return None
        if key.endswith((ANNOTATIONS, RESPONSES)):
            return None
        other = next((name for name in usual if not is_blank(row.get(name))), None)
        return other and (
            f"It has {other!r} where other rows have {key!r}. Use one key for all labels, "
            "or name it with `label_column`."
        )

    records = (
        Record(number, [value.get(key) for key in keys], misplaced_label(value))
        if isinstance(value, dict)
        else Record(number, (), _problem(value))
        for number, value in values()
    )
    return Table(header, records, "json" if listed else "jsonl")


def write_json(file: BinaryIO, table: OutputTable) -> None:
    file.write(b"[")
    for index, record in enumerate(table.records):
        file.write((b",\n" if index else b"\n") + _encode(table.names, record.cells))
    file.write(b"\n]\n")


def write_json_lines(file: BinaryIO, table: OutputTable) -> None:
    file.writelines(_encode(table.names, record.cells) + b"\n" for record in table.records)


def _is_one_list(text: TextIO, max_rows: int) -> bool:
    """A row of JSON Lines may have `items` of its own, but then more rows follow it."""
    stream = JsonStream(text)
    if stream.peek() == "[":
        return True
    items = 0
    try:
        for _ in _list_members(stream):
            items += 1
            check_rows(items, max_rows)
            stream.value()
    except BadJson:
        return items > 0
    return items > 0 and not stream.peek()


def _list_members(stream: JsonStream) -> Iterator[None]:
    if stream.peek() == "[":
        yield from stream.members("[]")
        return
    for keys, _ in enumerate(stream.members("{}"), 1):
        check_shape(1, keys)
        key = stream.value()
        stream.take(":")
        if key == "items" and stream.peek() == "[":
            yield from stream.members("[]")
        else:
            stream.value()


def _items(stream: JsonStream) -> Iterator[tuple[int, object]]:
    """Items by position, since all may share one line. Consecutive lists are read as one."""
    number = 1
    try:
        while True:
            for _ in _list_members(stream):
                yield number, stream.value()
                number += 1
            if stream.peek() != "[":
                break
    except BadJson as error:
        raise bad_rows([(number, str(error))]) from None
    if stream.peek():
        raise bad_file(
            f"More follows the JSON list, at line {stream.line:,}. Put all rows in one list."
        )


def _lines(stream: JsonStream) -> Iterator[tuple[int, object]]:
    while stream.peek():
        number = stream.line
        try:
            yield number, stream.value()
        except BadJson as error:
            yield number, error
            stream.skip_line()
        if stream.peek() == ",":
            stream.take(",")


def _is_by_column(value: object) -> bool:
    return isinstance(value, dict) and all(isinstance(v, dict | list) for v in value.values())


def _problem(value: object) -> str:
    return str(value) if isinstance(value, BadJson) else _NOT_AN_OBJECT


def _encode(names: Sequence[str], row: Sequence[object]) -> bytes:
    members = _without_nan(dict(zip(names, row, strict=True)))
    text = json.dumps(members, ensure_ascii=False, default=as_text)
    return text.encode(errors="backslashreplace")


def _without_nan(value: object) -> object:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _without_nan(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(member) for member in value]
    if isinstance(value, float) and not math.isfinite(value):
        return as_text(value) or None
    return value
