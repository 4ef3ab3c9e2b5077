"""A new version against the active one: what it would break, its labels, and its Brier score."""

import asyncio
from dataclasses import dataclass
from typing import Literal

import numpy as np

from calibration_store.recipe import Recipe
from calibration_store.version import Rows, Version

from ...calibration.calibrator import FEWEST_OF_A_QUESTION, Calibrator
from ...calibration.comparison import BrierComparison, compare_brier, estimate_auc
from ...calibration.evidence import Evidence, twins
from ...calibration.label_conflicts import (
    compute_conflict_threshold,
    count_contradicted_answers,
    count_overturned_labels,
)
from ...kinds import kind_of
from ...labelled.batch import LabelledBatch
from ..scoring.scorer import Progress, Scorer
from ..versions.calibration import Calibration, Refused
from ..versions.wordings import Wordings
from .active_scores import ActiveScores, count_served_questions, score_with_active
from .candidate import Candidate
from .reasons import Reason, make_reason
from .rows import identities

_MAX_LISTED = 5
_FIRST_FIT_ADVICE = "Check that the labels, or the answer words, are not swapped."
_ADVICE = (
    "Check that they are not swapped. If the earlier labels are the wrong ones, fit the correct "
    "rows without `append`, and activate that version."
)
_QUESTION_REQUIRED = make_reason(
    "question_required",
    "Its rows have more than one question, so callers can no longer leave out `question`. "
    "If they should all have one, check its wording.",
)


@dataclass(frozen=True, slots=True)
class ActiveComparison:
    failures: list[Reason]
    brier: BrierComparison | None


async def compare_with_active(
    candidate: Candidate,
    calibrator: Calibrator,
    active: Calibration | Refused | None,
    batch: LabelledBatch | None,
    scorer: Scorer,
    progress: Progress,
) -> ActiveComparison:
    """`batch` is the text of the version's rows, unless some are from earlier batches."""
    version, scores, recipe_change = candidate.version, None, None
    if (
        active
        and active.recipe
        and (recipe_change := _find_recipe_change(version.recipe, active.recipe))
    ):
        active = None
    if isinstance(active, Calibration):
        scores = await score_with_active(candidate, active, batch, scorer, progress)
    # A bundled version was fitted on other data, so it is no reference for the user's labels.
    own = active.version if active and not active.listing.bundled else None

    def compare() -> ActiveComparison:
        conflict, brier = _find_label_conflict(version.rows, calibrator.evidence, own, scores), None
        # On reversed labels, the version that was fitted to them would seem the better one.
        if scores and not conflict:
            is_sampled, mask = version.rows.random, scores.is_scored
            sample = scores.evidence.take(is_sampled[mask])
            brier = compare_brier(calibrator, scores.calibrator, sample, mask[is_sampled])
        change = _find_question_change(version, calibrator.evidence, own) if own else None
        return ActiveComparison(list(filter(None, [recipe_change, change, conflict])), brier)

    return await asyncio.to_thread(compare)


def _find_recipe_change(new: Recipe, active: Recipe) -> Reason | None:
    if new.kind != active.kind:
        detail = (
            f"The active version is of the kind `{active.kind}`, so its callers would get errors."
        )
        return make_reason("kind_changed", detail, active_kind=active.kind)
    now, before = set(kind_of(new).choices), set(kind_of(active).choices)
    if not before or now == before:
        return None
    changes = {"adds": sorted(now - before), "lacks": sorted(before - now)}
    listed = " and ".join(
        f"{verb} {_list_names(names)}" for verb, names in changes.items() if names
    )
    detail = (
        f"Its choices are not the active version's: it {listed if now else 'has no fixed set'}. "
        "That would break callers who rely on them."
    )
    return make_reason("choices_changed", detail, **changes)


def _find_question_change(new: Version, evidence: Evidence, active: Version) -> Reason | None:
    before = kind_of(active.recipe).evidence(active.rows.sampled())
    counts, known = evidence.groups_by_question(), Wordings.of(active.questions, False).questions
    dropped = {
        text_hash
        for text_hash, count in count_served_questions(before).items()
        if counts.get(text_hash, 0) < min(count, FEWEST_OF_A_QUESTION)
    }
    if dropped or (before.fixed_questions() is None and evidence.fixed_questions() is not None):
        texts = sorted(known[text_hash].text for text_hash in dropped & known.keys())
        detail = (
            f"It is not fitted on {_list_names(texts) or 'other questions'}, which the active "
            "version answers, so callers' answers would change. Keep the same wording and "
            "descriptions, or fit it under another name."
        )
        return make_reason("questions_dropped", detail, questions=texts)
    return _QUESTION_REQUIRED if len(active.questions) == 1 != len(new.questions) else None


def _find_label_conflict(
    rows: Rows, sample: Evidence, active: Version | None, scores: ActiveScores | None
) -> Reason | None:
    """Judge labels against `active`, and against the raw model only where it has no answer."""
    if active is None:
        return _find_inversion(sample.raw(), "model")
    threshold = compute_conflict_threshold(len(active.rows))
    seen, indices = twins(scores.row_keys if scores else identities(rows), identities(active.rows))
    new_labels, old_labels = rows.labels.astype(np.intp), rows.labels.astype(np.intp)
    old_labels[seen] = active.rows.labels[indices]
    predicted, is_unjudged = old_labels.copy(), ~seen
    if scores:
        p = scores.calibrator.probabilities(scores.evidence)
        predicted[scores.is_scored] = scores.evidence.predict_labels(p)
    if count := count_overturned_labels(old_labels, new_labels, predicted, threshold):
        detail = f"The new labels reverse {count:,} of the active version's labels. {_ADVICE}"
        return make_reason("labels_overturned", detail, rows=count)
    if scores:
        # A few picked rows may all be mistakes that a reviewer found.
        many_picked = np.sum(~seen & ~rows.random) >= threshold
        mask = (~seen & (rows.random | many_picked))[scores.is_scored]
        new_rows = scores.evidence.take(mask)
        is_sure = scores.calibrator.sure(new_rows) & ~scores.is_novel[mask]
        if count := count_contradicted_answers(new_rows, p[mask], is_sure):
            detail = f"The new labels contradict {count:,} of the active version's answers."
            return make_reason("answers_contradicted", f"{detail} {_ADVICE}", rows=count)
        if inversion := _find_inversion(new_rows, "active version"):
            return inversion
        is_unjudged &= ~scores.is_scored
    return _find_inversion(sample.take(is_unjudged[rows.random]).raw(), "model")


def _find_inversion(rows: Evidence, reference: Literal["active version", "model"]) -> Reason | None:
    auc, margin = estimate_auc(rows)
    advice = _FIRST_FIT_ADVICE if reference == "model" else _ADVICE
    detail = f"The new labels run against the {reference}'s scores. {advice}"
    reason = make_reason("labels_inverted", detail, reference=reference, auc=auc)
    return reason if auc + margin < 0.5 else None


def _list_names(names: list[str]) -> str:
    excess = len(names) - _MAX_LISTED
    return ", ".join(map(repr, names[:_MAX_LISTED])) + (f" ({excess} more)" if excess > 0 else "")
