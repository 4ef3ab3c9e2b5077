"""Why a refit's version is active or not."""

from typing import Literal

from pydantic import BaseModel

ReasonCode = Literal[
    "kind_changed", "choices_changed", "questions_dropped", "question_required",
    "labels_overturned", "answers_contradicted", "labels_inverted",
    "rare_labels", "not_random_sample", "no_better_than_chance", "brier_worse",
    "beats_chance", "brier_not_worse", "requested", "superseded", "already_active", "rows_left_out",
]  # fmt: skip


class Reason(BaseModel, frozen=True, extra="allow"):
    """Its figures are further fields, which depend on `code`. `detail` states them in words."""

    code: ReasonCode
    detail: str


def make_reason(code: ReasonCode, detail: str, **figures: object) -> Reason:
    return Reason(code=code, detail=detail, **figures)


def describe_reasons(reasons: list[Reason]) -> str:
    return " ".join(reason.detail for reason in reasons)
