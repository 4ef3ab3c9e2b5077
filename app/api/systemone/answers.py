"""Answers in System One's terms, with our own fields beside them."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from ...calibration.calibrator import Reason
from ...question import Span
from ...service.answering.answer import Answer
from ...service.versions.calibration import Calibration, Reference
from .requests import TypedQuestion


class Calibrated(BaseModel):
    """As in an answer of `/ask` or `/choose`."""

    p_single: float
    p0: float
    p1: float
    unsure: bool
    unsure_because: Reason | None
    calibration: Reference
    excerpts: tuple[Span, ...] = Field((), exclude_if=lambda excerpts: not excerpts)


class NoulAnswer(Calibrated):
    type: Literal["noul"]
    noul: float = Field(description="The probability of yes.")


class ChoiceAnswer(Calibrated):
    type: Literal["choice"]
    choice: str
    probabilities: dict[str, float]
    confidence: float = Field(description="0 where all are equal, and 1 where one has it all.")


class ScoreAnswer(Calibrated):
    type: Literal["score"]
    score: float = Field(description="The expected level, from 0.")
    legend: dict[str, Any]
    probabilities: dict[str, float]
    confidence: float = Field(description="How closely the levels gather at the likeliest one.")


TypedAnswer = NoulAnswer | ChoiceAnswer | ScoreAnswer


class Usage(BaseModel):
    input_tokens: int
    output_tokens: int = Field(description="Always 0: answers are read, not generated.")


class SystemOneReply(BaseModel):
    model: str
    usage: Usage
    answers: dict[str, TypedAnswer]


class ModelCard(BaseModel):
    name: str
    description: str
    release_date: str


class ModelCards(BaseModel):
    models: list[ModelCard]


def answer_single_option(question: TypedQuestion, calibration: Calibration) -> TypedAnswer:
    """Give the only option probability 1. It is unsure if `calibration` has fixed choices."""
    [option] = question.ask.names.values()
    reason = "unlike_calibration" if calibration.kind.choices else None
    fields: dict[str, Any] = dict.fromkeys(("p_single", "p0", "p1", "confidence"), 1)
    fields |= {"probabilities": {option: 1}, "calibration": calibration.reference}
    fields |= {"unsure": reason is not None, "unsure_because": reason}
    if question.type == "choice":
        return ChoiceAnswer(type="choice", choice=option, **fields)
    return ScoreAnswer(type="score", score=0, legend={option: question.levels[0]}, **fields)


def typed(posed: TypedQuestion, answer: Answer) -> TypedAnswer:
    ours = {name: getattr(answer, name) for name in Calibrated.model_fields}
    if not answer.probabilities:
        return NoulAnswer(type="noul", noul=answer.p_single, **ours)
    ours["probabilities"] = shares = answer.probabilities
    count = len(shares)
    if posed.type == "choice":
        confidence = (shares[answer.answer] - 1 / count) / (1 - 1 / count)
        return ChoiceAnswer(type="choice", choice=answer.answer, confidence=confidence, **ours)
    levels, mode = list(enumerate(shares.values())), int(answer.answer)
    spread = sum(share * abs(level - mode) for level, share in levels)
    even_spread = sum(abs(level - (count - 1) / 2) for level in range(count)) / count
    return ScoreAnswer(
        type="score",
        score=sum(level * share for level, share in levels),
        legend=dict(zip(shares, posed.levels, strict=True)),
        confidence=max(0, 1 - spread / even_spread),
        **ours,
    )
