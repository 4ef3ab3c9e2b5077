"""A System One request, and the questions in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel, Field, SkipValidation

from ...criteria import choice_question, level_choices, noul_question
from ...errors import HowsureError, InvalidRequest
from ...question import Choices, make_context, normalise
from ...question import Context as SharedContext
from ...service.answering.asking import Ask, as_sent
from ...service.options import MaxError, Options
from ..requests import MOST_ITEMS, Content, Context, parse, validate

Type = Literal["noul", "choice", "score"]

NO_IMAGES = "howsure reads only text. Leave out images (`assets`) and questions of the type `box`."


class SystemOneQuestion(Options, frozen=True):
    type: Type
    instructions: Content | None = Field(None, description="The question; optional with criteria.")
    criteria: Content | None = Field(
        None,
        description='For `noul`, optional descriptions under "true" and "false". For `choice`, '
        "an object from each label to its description or null. For `score`, 1 to 10 levels.",
    )


class SystemOneRequest(BaseModel, frozen=True, allow_inf_nan=False):
    """Other fields, which clients add for other servers, are ignored."""

    model: str | None = Field(None, description="Any name: this server's one model answers.")
    state: Context = Field(examples=["I was charged twice, and I need the money back today."])
    questions: SkipValidation[dict[str, SystemOneQuestion]] = Field(
        description="By name. One named after a calibration uses that calibration.",
        examples=[{"is_urgent": {"type": "noul", "instructions": "Is this urgent?"}}],
    )
    max_error: MaxError = None
    assets: Any = Field(None, description="Refused: only text is read.")


@dataclass(frozen=True, slots=True)
class TypedQuestion:
    type: Type
    ask: Ask
    levels: list[Any] = field(default_factory=list, repr=False)
    """A score's criteria, as they were sent."""


def parse_systemone(body: bytes) -> dict[str, TypedQuestion]:
    request = parse(SystemOneRequest, body)
    if request.assets:
        raise InvalidRequest(NO_IMAGES)
    if not isinstance(request.questions, dict) or not 1 <= len(request.questions) <= MOST_ITEMS:
        raise InvalidRequest(f"`questions` is an object of 1 to {MOST_ITEMS:,} questions, by name.")
    state, posed = make_context(request.state), {}
    for name, raw in request.questions.items():
        with naming(name):
            # The reply repeats it, so it too must be whole characters.
            normalise(name, "name")
            posed[name] = _posed(state, raw, request.max_error)
    return posed


@contextmanager
def naming(name: str) -> Iterator[None]:
    """The reply has no place for one question's error, so the request's says whose it is."""
    try:
        yield
    except HowsureError as error:
        # A copy, as a refused calibration's error lasts beyond this request.
        raise error.with_prefix(f"Question {name[:64]!r}") from None


def _posed(state: SharedContext, raw: object, max_error: float | None) -> TypedQuestion:
    if isinstance(raw, dict) and raw.get("type") == "box":
        raise InvalidRequest(NO_IMAGES)
    sent = validate(SystemOneQuestion, raw)
    choices: Choices
    levels: list[Any]
    match sent.type, sent.criteria:
        case "noul", criteria:
            question = noul_question(state, sent.instructions, criteria)
            return TypedQuestion("noul", Ask(question, None, max_error))
        case "choice", dict(options) if options:
            choices, names, levels = options, as_sent(options), []
        case "score", list(levels):
            choices = level_choices(levels)
            names = {choice: str(number) for number, choice in enumerate(choices)}
        case _:
            raise InvalidRequest(
                "A choice's `criteria` is an object from each label to its description or null, "
                "and a score's is a list of levels. Neither may be empty."
            )
    # A `Question` has at least two choices. The route answers a single option from `names`.
    question = choice_question(state, sent.instructions, choices if len(choices) > 1 else None)
    return TypedQuestion(sent.type, Ask(question, None, max_error, "choice", names), levels)
