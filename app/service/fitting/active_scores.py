"""A new version's rows as the active version scores them, with its own prompt and wording."""

import asyncio
from dataclasses import dataclass, replace

import numpy as np

from calibration_store.version import Rows

from ...calibration.calibrator import FEWEST_OF_A_QUESTION, Calibrator
from ...calibration.evidence import Evidence, Flags, Hashes
from ...kinds import kind_of
from ...labelled.batch import LabelledBatch
from ...question import with_context
from ..scoring.scorer import Progress, Scorer
from ..versions.calibration import Calibration
from .as_served import learned_by, read_as_served, taught_twins
from .candidate import Candidate
from .rows import has_score, identities, recall, unscored

_NOVELTY_CHUNK_ROWS = 4096


@dataclass(frozen=True, slots=True, eq=False)
class ActiveScores:
    calibrator: Calibrator
    row_keys: Hashes
    """Every row's identity, in the active version's wording."""

    is_scored: Flags
    """The rows whose question it serves, and whose text it can read. The rest is of those only."""

    evidence: Evidence
    is_novel: Flags


def count_served_questions(evidence: Evidence) -> dict[int, int]:
    """Return the group count of each question that is the only one, or has enough to calibrate."""
    counts = evidence.groups_by_question()
    return {h: n for h, n in counts.items() if n >= FEWEST_OF_A_QUESTION or len(counts) == 1}


async def score_with_active(
    candidate: Candidate,
    active: Calibration,
    batch: LabelledBatch | None,
    scorer: Scorer,
    progress: Progress,
) -> ActiveScores | None:
    posed = await asyncio.to_thread(_pose_for_active, batch, active) if batch else None
    scores = await asyncio.to_thread(_reuse_scores, candidate, active) if posed is batch else None
    if scores or posed is None:
        return scores
    rows = await asyncio.to_thread(unscored, posed.rows)
    mask = await asyncio.to_thread(_compute_served_mask, rows, active)
    mask[list(await scorer.check_all([row.question for row in posed.rows], active.recipe))] = False
    needs_score = mask & ~await asyncio.to_thread(recall, rows, active.version.rows)
    rows, is_novel = await read_as_served(posed, rows, active, scorer, progress, needs_score)
    if rows.learned is not None and (out_of_fold := active.version.rows.learned) is not None:
        seen, indices = await asyncio.to_thread(taught_twins, rows, active.version.rows)
        rows.learned[seen] = out_of_fold[indices]
    return await asyncio.to_thread(_build_scores, active, rows, mask & has_score(rows), is_novel)


def _pose_for_active(batch: LabelledBatch, active: Calibration) -> LabelledBatch:
    """Return `batch` in the wording of `active`, which is the same object if nothing differs."""
    questions, only = [active.posed(row.question) for row in batch.rows], active.wordings.only
    text_hashes = {question.text_hash for question in questions}
    if only and len(text_hashes) == 1 and only.text_hash not in text_hashes:
        questions = [with_context(only, question) for question in questions]
    pairs = list(zip(batch.rows, questions, strict=True))
    if all(row.question.hash == question.hash for row, question in pairs):
        return batch
    return replace(batch, rows=[replace(row, question=question) for row, question in pairs])


def _reuse_scores(candidate: Candidate, active: Calibration) -> ActiveScores | None:
    """Score from the candidate's logits and features, unless `active` needs others."""
    featured, learner, rows = candidate.featured, active.learner, candidate.version.rows
    unseen = ~np.isin(identities(rows), identities(active.version.rows))
    same_recipe = active.kind.shared_recipe == kind_of(candidate.version.recipe).shared_recipe
    if not (same_recipe and featured.holds(learner.heads.blocks if learner.heads else (), unseen)):
        return None
    is_novel = np.zeros(len(rows), np.bool_)
    if learner.novelty and set(learner.novelty_blocks) <= set(featured.table.names):
        indices = np.flatnonzero(unseen & featured.has)
        for start in range(0, len(indices), _NOVELTY_CHUNK_ROWS):
            chunk = indices[start : start + _NOVELTY_CHUNK_ROWS]
            is_novel[chunk] = learner.novel(featured.table.blocks(learner.novelty_blocks, chunk))
    rows = learned_by(active, rows, featured.table)
    return _build_scores(active, rows, _compute_served_mask(rows, active), is_novel)


def _compute_served_mask(rows: Rows, active: Calibration) -> Flags:
    if (evidence := active.calibrator.evidence).fixed_questions() is None:
        return np.ones(len(rows), np.bool_)
    return np.isin(rows.text_hashes, np.fromiter(count_served_questions(evidence), np.uint64))


def _build_scores(active: Calibration, rows: Rows, mask: Flags, is_novel: Flags) -> ActiveScores:
    """Near-duplicates of the active version's rows join their groups."""
    evidence, fitted = active.kind.learned(rows), active.calibrator.evidence
    seen, indices = taught_twins(rows, active.version.rows.sampled())
    groups = evidence.groups.copy()
    groups[seen] = fitted.groups[indices]
    evidence = fitted.rescored(replace(evidence, groups=groups).take(mask))
    return ActiveScores(active.calibrator, identities(rows), mask, evidence, is_novel[mask])
