"""How much of a file is read. Each limit bounds time or memory."""

from ..errors import TooLarge

MAX_BYTES = 512 * 2**20
MAX_LABELLED_ROWS = 200_000
MAX_QUESTION_ROWS = 1_000_000
MAX_BLANK_ROWS = 2**20
MAX_ROW_CHARACTERS = 8 * 2**20
MAX_COLUMNS = 16_384
MAX_CELLS = 10_000_000
"""Rows times columns, in the formats where a small file can claim a vast, empty table."""

MAX_DEPTH = 64


def check_bytes(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise build_size_error(max_bytes)


def build_size_error(max_bytes: int) -> TooLarge:
    return TooLarge(
        f"The file holds over {max_bytes // 2**20} MB, counted once decompressed and decoded. "
        "Remove the columns that are not needed, or split it."
    )


def check_rows(rows: int, max_rows: int) -> None:
    if rows > max_rows:
        raise TooLarge(f"The file has over {max_rows:,} rows. Take a random sample, or split it.")


def check_choices(rows: int, most_choices: int) -> None:
    if rows * most_choices > MAX_CELLS:
        raise TooLarge(
            f"Rows times the most choices in one ({most_choices}) may be {MAX_CELLS:,} at most. "
            "Take a random sample."
        )


def check_shape(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise TooLarge(
            f"A table spans {rows:,} rows by {columns:,} columns; the limits are {MAX_COLUMNS:,} "
            f"columns and {MAX_CELLS:,} cells. Delete stray cells and unneeded columns or sheets."
        )


def row_too_long(line: int) -> TooLarge:
    return TooLarge(
        f"The row at line {line:,} is over {MAX_ROW_CHARACTERS // 2**20} MB. "
        "Close any quote that is left open there, or shorten it."
    )
