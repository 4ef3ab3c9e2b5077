"""Which answer a label names, and the choices that a column of labels implies."""

import re
from collections import Counter
from collections.abc import Sequence

from ..errors import InvalidRequest
from ..question import MOST_CHOICE_CHARACTERS, MOST_CHOICES
from .cells import as_label, as_text, parse_integer_label
from .problems import bad_file

ANSWERS = ("yes", "no")

# The share of labels that occur once estimates how often the next one will be new.
_MOST_LONE_LABELS = 0.2
_NUMBERED = re.compile(r"-?[0-9]")
_NAME_THEM = "or name the choices with `choices` or in a column of that name."


def yes_or_no(cell: object) -> int:
    if (label := as_label(cell)) is None:
        raise InvalidRequest(
            f"The label is {_shown(as_text(cell).strip())}. Use yes/no, y/n, true/false or 1/0, "
            "or leave it blank. For other labels, fit with `kind=choice`."
        )
    return label


def choice_label(label: str, choices: tuple[str, ...], levels: Sequence[str] = ()) -> int:
    """The index of the choice that a label spells, or of the level that it numbers from 0."""
    if label in choices:
        return choices.index(label)
    folded = _fold(label)
    if len(alike := [i for i, choice in enumerate(choices) if _fold(choice) == folded]) == 1:
        return alike[0]
    # Where levels have their own numbers, such as 1 to 5 stars, a label could be read either way.
    numbered = {str(number): level for number, level in enumerate(levels)}
    if folded in numbered and not any(map(_NUMBERED.match, levels)):
        return choices.index(numbered[folded])
    raise InvalidRequest(
        f"The label is {_shown(label)}, which is not one of the {len(choices)} choices. "
        "Correct it, or leave it blank."
    )


def choices_among(labels: Sequence[str]) -> tuple[str, ...]:
    """Labels that differ only by case or spacing are one choice, in its commonest spelling."""
    spellings = Counter(labels)
    counts, choices = Counter[str](), dict[str, str]()
    for spelling in sorted(spellings, key=lambda one: (-spellings[one], one)):
        counts[_fold(spelling)] += spellings[spelling]
        choices.setdefault(_fold(spelling), spelling)
    lone = sum(count == 1 for count in counts.values())
    if (
        len(choices) > MOST_CHOICES
        or lone > _MOST_LONE_LABELS * len(labels)
        or max(map(len, spellings)) > MOST_CHOICE_CHARACTERS
    ):
        raise bad_file(
            f"The labels look like free text, not a set of choices: {len(labels):,} rows have "
            f"{len(choices):,} different ones, {lone:,} of them only once. A set has up to "
            f"{MOST_CHOICES} labels of up to {MOST_CHOICE_CHARACTERS} characters. Check "
            f"`label_column`, label more rows, {_NAME_THEM}"
        )
    choices.pop("", None)
    if len(choices) < 2:
        raise bad_file(f"Every row has the same label. Add rows with another, {_NAME_THEM}")
    # Classes that are all integers are named as such, however a program has written them.
    is_integer = all(map(parse_integer_label, choices.values()))
    return tuple(sorted(choices if is_integer else choices.values()))


def _fold(label: str) -> str:
    return parse_integer_label(label) or "".join(label.casefold().split())


def _shown(label: str) -> str:
    """A long value is a user's text in the wrong column, and stays out of messages."""
    return repr(label) if len(label) <= 20 else "a long text"
