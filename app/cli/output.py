"""What commands print. Results go to standard output, and advice to standard error."""

import sys
from collections.abc import Iterable, Sequence

from pydantic_core import to_json

from ..display.blocks import Block, Table, as_text


def print_json(content: object) -> None:
    print(to_json(content, indent=2, ensure_ascii=True).decode())


def advise(advice: str) -> None:
    print(advice, file=sys.stderr)


def print_blocks(blocks: Iterable[Block]) -> None:
    if text := as_text(blocks, plain=False):
        print(text)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print_blocks([Table(headings, rows)])


def print_columns(columns: dict[str, str], encoding: str | None) -> None:
    print("Columns: " + ", ".join(f"{role} = {name}" for role, name in columns.items()))
    if encoding:
        print(f"Encoding: {encoding}")
