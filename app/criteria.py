"""System One's instructions and criteria as a question, alike when fitting and when asking."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from .errors import InvalidRequest
from .question import (
    MOST_CHOICE_CHARACTERS,
    Choices,
    Context,
    Question,
    make_context,
    make_question,
    normalise,
)

MOST_LEVELS = 10


def noul_question(state: object, instructions: object, criteria: object) -> Question:
    """Without criteria, this is the question that `/ask` makes of the same text."""
    criteria = {} if criteria is None else criteria
    if not isinstance(criteria, Mapping) or not criteria.keys() <= {"true", "false"}:
        raise InvalidRequest(
            "The criteria of a yes/no question are an object with `true`, `false` or both. "
            "For other answers, use the type `choice`, or in a file `kind=choice`."
        )
    yes, no = (_text(criteria.get(outcome), "criteria") for outcome in ("true", "false"))
    asked = _text(instructions, "question")
    if not (yes or no):
        return make_question(state, asked)
    context = state if isinstance(state, Context) else make_context(state)
    text = _worded(asked, yes.rstrip("."), no.rstrip("."))
    question = make_question(context, text, negated=not (asked or yes))
    return replace(question, former=make_question(context, _formerly_worded(asked, yes, no)))


def _worded(asked: str, yes: str, no: str) -> str:
    """Chosen with benchmarks/criteria.py.

    Small models follow no wording of "yes unless…", so `false` alone is asked as it stands, and
    the answer is turned round. Without instructions, `false` beside `true` only misleads them.
    """
    if not asked:
        return f"Can we conclude that {yes or no}, yes or no"
    asked = asked.rstrip("?\uff1f \t\n") + "?"
    if not yes:
        return f"If {no}, the answer is no. {asked}"
    return f"{asked} Answer yes if {yes}, and no {f'if {no}' if no else 'otherwise'}"


def _formerly_worded(asked: str, yes: str, no: str) -> str:
    if not asked and yes:
        asked, yes = f"Is this true: {yes.rstrip('.')}", ""
    elif not asked:
        asked, no = f"Is this false: {no.rstrip('.')}", ""
    return "\n".join(filter(None, (yes and f"Yes means: {yes}", no and f"No means: {no}", asked)))


def choice_question(state: object, instructions: object, choices: Choices | None) -> Question:
    return make_question(state, _text(instructions, "question") or "Which fits best", choices)


def level_choices(levels: Sequence[object]) -> Choices:
    """A score's levels, in order. Where it can, the model answers in their own words."""
    if not 1 <= len(levels) <= MOST_LEVELS:
        raise InvalidRequest(f"A score has 1 to {MOST_LEVELS} levels; there are {len(levels):,}.")
    texts = [_text(level, "level") for level in levels]
    if not all(texts):
        raise InvalidRequest(f"Level {texts.index('')} is blank. Describe it.")
    plain = not any(isinstance(level, dict | list) for level in levels)
    if plain and len(set(texts)) == len(texts) and max(map(len, texts)) <= MOST_CHOICE_CHARACTERS:
        return texts
    # The choices are now numbers from 0, which a level's own number would be mistaken for.
    if any(re.fullmatch(r"-?[0-9.]+", text) for text in texts):
        raise InvalidRequest(
            "A level is a number, among levels that are repeated, long or structured. "
            "Describe it in words, or make all of them short and distinct."
        )
    return {str(number): text for number, text in enumerate(texts)}


def _text(value: object, name: str) -> str:
    return "" if value is None else normalise(value, name)
