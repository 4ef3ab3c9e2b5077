"""The activation policy: whether a refit's version becomes the active one, and why."""

from dataclasses import asdict, dataclass
from typing import Literal

from ...labelled.rare_labels import RareLabel, describe_rare_labels
from .comparison import ActiveComparison
from .reasons import Reason, make_reason

BRIER_MARGIN = 0.01
_PASSING_CODES = ("beats_chance", "brier_not_worse")
_NOT_RANDOM_SAMPLE = make_reason(
    "not_random_sample",
    "Its rows carry howsure's answers and are no complete sample of an unanswered file, so they "
    "count as picked, and probabilities fitted on those do not hold. Add them to a version of a "
    "random sample, with `append`. If they are a random sample, fit them with picked=false.",
)
_SUPERSEDED = make_reason(
    "superseded",
    "Another version was made active while this job ran, and it stays so. "
    "Activate this one if you still want it.",
)


@dataclass(frozen=True, slots=True, kw_only=True)
class ActivationFacts:
    requested: Literal["auto", "always", "never"]
    is_superseded: bool
    comparison: ActiveComparison
    rare_labels: list[RareLabel]
    has_random_sample: bool
    auc: float
    auc_lower_bound: float
    context_count: int
    brier_metric: str


@dataclass(frozen=True, slots=True)
class ActivationDecision:
    activate: bool
    reasons: list[Reason]
    passed: bool
    """Whether the checks advise activation, whatever was requested."""

    check_reasons: list[Reason]
    """The checks that failed or, if none did, the figures with which it passed."""


def decide_activation(facts: ActivationFacts) -> ActivationDecision:
    reasons = list(facts.comparison.failures)
    if rare := facts.rare_labels:
        reasons.append(make_reason("rare_labels", describe_rare_labels(rare), labels=rare))
    if not facts.has_random_sample:
        reasons.append(_NOT_RANDOM_SAMPLE)
    reasons += filter(None, [_check_auc(facts), _check_brier(facts)])
    failures = [reason for reason in reasons if reason.code not in _PASSING_CODES]
    passed, reasons = not failures, failures or reasons
    if facts.is_superseded:
        return ActivationDecision(False, [_SUPERSEDED, *reasons], passed, reasons)
    if (requested := facts.requested) == "auto":
        return ActivationDecision(passed, reasons, passed, reasons)
    request = make_reason("requested", f"You chose activate={requested}.", activate=requested)
    return ActivationDecision(requested == "always", [request, *reasons], passed, reasons)


def _check_auc(facts: ActivationFacts) -> Reason:
    figures = {"auc": facts.auc, "auc_lower_bound": facts.auc_lower_bound}
    auc = f"AUC {facts.auc:.2f}, at least {facts.auc_lower_bound:.2f}"
    if facts.auc_lower_bound > 0.5:
        detail = f"The model beats chance on these labels ({auc})."
        return make_reason("beats_chance", detail, **figures)
    detail = (
        f"The labels do not show that the model beats chance ({auc}; contexts, less near-copies: "
        f"{facts.context_count}). Check that they answer the question, or label more."
    )
    return make_reason("no_better_than_chance", detail, **figures, contexts=facts.context_count)


def _check_brier(facts: ActivationFacts) -> Reason | None:
    if not (brier := facts.comparison.brier):
        return None
    new, old, rows = f"{brier.candidate:.3f}", f"{brier.active:.3f}", f"the same {brier.rows} rows"
    if brier.difference_lower_bound <= BRIER_MARGIN:
        detail = f"Its {facts.brier_metric} on {rows} is {new}, against the active version's {old}."
        return make_reason("brier_not_worse", detail, **asdict(brier))
    detail = (
        f"Its {facts.brier_metric} is worse than the active version's on {rows} ({new} against "
        f"{old}). Check the prompt and the labels, or label more rows."
    )
    return make_reason("brier_worse", detail, **asdict(brier))
