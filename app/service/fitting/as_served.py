"""Labelled rows as a version would score them, had it never seen their labels."""

import asyncio

import numpy as np

from calibration_store.version import Rows

from ...calibration.evidence import Flags, Indices, row_key, twins
from ...calibration.learning.features import FeatureTable
from ...calibration.near_copies import groups
from ...engines.engine import Reading
from ...labelled.batch import LabelledBatch
from ..scoring.scorer import Progress, Scorer
from ..versions.calibration import Calibration
from .rows import identities, score_rows
from .sentence_labels import by_response

_JUDGED_AT_ONCE = 256


def taught_twins(rows: Rows, held: Rows) -> tuple[Flags, Indices]:
    """Which rows `held` has, if only as near-copies with the same question, and where.

    A head knows the label of such a row, so its twin's out-of-fold logits stand in for its own.
    """
    places = np.full(len(rows), -1, np.intp)
    seen, own = twins(identities(rows), identities(held))
    places[seen] = own
    both, order = held.joined(rows.take(~seen)), np.argsort(held.hashes)
    keys = row_key(groups(both), both.text_hashes)
    copied, originals = twins(keys[len(held) :], keys[order])
    places[np.flatnonzero(~seen)[copied]] = order[originals]
    return places >= 0, places[places >= 0]


def learned_by(calibration: Calibration, rows: Rows, table: FeatureTable) -> Rows:
    """With its heads' logits, out of fold where the rows or their near-copies taught them."""
    held, heads = calibration.version.rows, calibration.learner.heads
    if heads is None or held.learned is None:
        return rows.with_learned(None)
    seen, places = taught_twins(rows, held)
    rows = _to_be_learned(rows, held)
    _copy_learned(rows, ~seen, heads.scored(rows.take(~seen), table, np.flatnonzero(~seen)))
    _copy_learned(rows, seen, held.take(places))
    return rows


def _to_be_learned(rows: Rows, like: Rows) -> Rows:
    """With the learned columns that `like` has, holding the model's own logits for now."""
    below = rows.sentences if like.sentences and like.sentences.learned is not None else None
    own = None if like.learned is None else rows.logits.copy()
    return rows.with_learned(own, below.logits.copy() if below else None)


def _copy_learned(rows: Rows, among: Flags, source: Rows) -> None:
    if rows.learned is not None and source.learned is not None:
        rows.learned[among] = source.learned
    own, theirs = rows.sentences, source.sentences
    if own and theirs and own.learned is not None and theirs.learned is not None:
        # A near-copy may be divided into other sentences.
        alike = own.counts[among] == theirs.counts
        own.learned[own.places(np.flatnonzero(among)[alike])] = theirs.learned[theirs.places(alike)]


def of_odd_length(calibration: Calibration, rows: Rows) -> Flags:
    counts = rows.sentences.counts.tolist() if rows.sentences else [0] * len(rows)
    return ~np.array(list(map(calibration.knows_length, counts)), np.bool_)


async def read_as_served(
    batch: LabelledBatch,
    rows: Rows,
    calibration: Calibration,
    scorer: Scorer,
    progress: Progress,
    wanted: Flags | None = None,
) -> tuple[Rows, Flags]:
    """The rows with the calibration's logits and its heads', and which are unlike its own."""
    learner, held = calibration.learner, calibration.version.rows
    rows, unlike = _to_be_learned(rows, held), np.zeros(len(rows), np.bool_)
    own = rows.sentences
    below = []
    if own and own.learned is not None:
        below = await asyncio.to_thread(by_response, own.learned, own)

    def judge(some: dict[int, Reading]) -> None:
        questions = [batch.rows[index].question for index in some]
        novel, logits, sentences = learner(questions, list(some.values()))
        for turn, (index, reading) in enumerate(some.items()):
            open_question = calibration.yes_no.fails(questions[turn], reading.answer_mass)
            unlike[index] = novel[turn] or open_question or not calibration.knows(questions[turn])
            if rows.learned is not None:
                rows.learned[index] = logits.get(turn, rows.logits[index])
            if below:
                below[index][:] = sentences[turn]

    waiting: dict[int, Reading] = {}
    read = score_rows(batch, rows, calibration.recipe, scorer, progress, wanted, (), learner.embeds)
    async for index, reading in read:
        waiting[index] = reading
        if len(waiting) == _JUDGED_AT_ONCE:
            await asyncio.to_thread(judge, waiting)
            waiting.clear()
    await asyncio.to_thread(judge, waiting)
    seen, places = await asyncio.to_thread(twins, identities(rows), identities(held))
    _copy_learned(rows, seen, held.take(places))
    return rows, unlike
