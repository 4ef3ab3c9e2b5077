"""What one cell means, and how its text is kept from becoming a formula."""

import datetime as dt
import json
import math
import re
import unicodedata

YES, NO = 0, 1
_WORDS = {"yes": YES, "y": YES, "true": YES, "no": NO, "n": NO, "false": NO, "1": YES, "0": NO}
# Such as `3.0`, `3,00` or `3.0E+00`. `3,000` has a thousands separator, and does not match.
_FLOAT = re.compile(r"-?[0-9]{1,15}(?:\.[0-9]+|,[0-9]{1,2})?(?:[eE]\+0[0-9])?")

# Text that starts with apostrophes and then a sign counts too, so that escaping can be undone.
_FORMULA = re.compile(r"['\s\x00]*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:[.,][0-9]+)?(?:[eE][+-]?[0-9]+)?")

SPREADSHEET_ERRORS = frozenset(
    {"#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
    | {"#ERROR!", "#GETTING_DATA", "#BLOCKED!", "#UNKNOWN!", "#FIELD!", "#CONNECT!", "#BUSY!"}
    | {"#PYTHON!"}
)


def is_blank(cell: object) -> bool:
    if isinstance(cell, str):
        return not cell or cell.isspace()
    # pandas writes a missing value as NaN.
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def is_empty(cell: object) -> bool:
    """Return whether the cell is blank or holds an empty list."""
    return as_text(cell).strip() in ("", "[]")


def as_text(cell: object) -> str:
    """JSON values read as `make_question` renders them, so every format gives the same hash."""
    if isinstance(cell, str):
        return cell
    if is_blank(cell):
        return ""
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, bool | dict | list):
        return json.dumps(cell, ensure_ascii=False, sort_keys=True, default=as_text)
    if isinstance(cell, dt.timedelta):
        # As a spreadsheet shows it, and reads it back: `26:00:00`, not `1 day, 2:00:00`.
        hours, rest = divmod(abs(cell), dt.timedelta(hours=1))
        return f"{'-' * (cell.days < 0)}{hours}{str(rest)[1:]}"
    return str(cell)


def as_valid_text(cell: object) -> str:
    """Text that any file can hold: JSON allows half of a surrogate pair, and UTF-8 does not."""
    return as_text(cell).encode(errors="backslashreplace").decode()


def as_label(cell: object) -> int | None:
    """The index of the answer that the cell spells, if it spells one."""
    text = as_text(cell).strip().lower()
    return _WORDS.get(parse_integer_label(text) or text)


def parse_integer_label(label: str) -> str | None:
    """Return the integer that `label` spells: pandas writes 3 as `3.0` in a column with blanks."""
    if not _FLOAT.fullmatch(text := unicodedata.normalize("NFKC", label)):
        return None
    value = float(text.replace(",", "."))
    # Digits alone keep their leading zeros, since `007` is a code.
    return text if text.isdecimal() else str(int(value)) if value.is_integer() else None


def looks_like_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NEGATIVE_NUMBER.fullmatch(text)


def escape(text: str) -> str:
    return f"'{text}" if looks_like_formula(text) else text


def unescape(text: str) -> str:
    """Undo `escape`. Excel keeps the apostrophe, whether the sheet is saved as CSV or as xlsx."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
