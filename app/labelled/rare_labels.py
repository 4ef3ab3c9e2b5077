"""Labels that have too few rows to be learned as a class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

MIN_CLASS_ROWS = 5
_MAX_LISTED = 10


@dataclass(frozen=True, slots=True)
class RareLabel:
    label: str
    like: str | None
    """The class with a similar name, if there is one. It is only a hint."""

    rows: list[int]


def find_rare_labels(row_numbers: Mapping[str, Sequence[int]]) -> list[RareLabel]:
    """Return the labels with fewer than `MIN_CLASS_ROWS` entries in `row_numbers`."""
    classes = [label for label, rows in row_numbers.items() if len(rows) >= MIN_CLASS_ROWS]
    return [
        RareLabel(label, next(iter(get_close_matches(label, classes)), None), sorted(rows))
        for label, rows in sorted(row_numbers.items())
        if len(rows) < MIN_CLASS_ROWS
    ]


def describe_rare_labels(labels: Sequence[RareLabel]) -> str:
    listed = "; ".join(
        f"{rare.label!r} in row{'s' * (len(rare.rows) > 1)} {', '.join(map(str, rare.rows))}"
        + (f" (similar to {rare.like!r})" if rare.like else "")
        for rare in labels[:_MAX_LISTED]
    )
    return (
        f"Some labels have fewer than {MIN_CLASS_ROWS} rows, which is too few to learn from: "
        f"{listed}{'; and more' * (len(labels) > _MAX_LISTED)}. Correct them, label more rows "
        "or, if they are meant, list all of the classes in `choices`."
    )
