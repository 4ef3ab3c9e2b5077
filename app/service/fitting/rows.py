"""Reading a labelled file and scoring its rows: the steps that all jobs share."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from dataclasses import fields, replace
from itertools import compress
from typing import Annotated, Any, BinaryIO

import numpy as np
import pydantic

from calibration_store.recipe import RENDERING, KindName, Recipe
from calibration_store.version import ABSENT, Rows, Version

from ...calibration.evidence import Flags, Hashes, row_key, twins
from ...calibration.fingerprints import fingerprints
from ...engines.engine import Reading
from ...errors import HowsureError, InvalidBatch, NoScore, RefusedText
from ...kinds import KINDS, kind_of
from ...labelled.batch import MIN_ROWS, LabelledBatch, LabelledRow, check_enough, read_batch
from ...labelled.options import FileOptions
from ...labelled.problems import bad_rows
from ...labelled.rare_labels import RareLabel
from ..options import ColumnOptions, ScoringOptions
from ..scoring.scorer import Progress, Scorer
from ..versions.calibration import Calibration
from ..versions.yes_no_check import as_recorded
from .sentence_labels import by_response, unscored_sentences


@pydantic.dataclasses.dataclass(frozen=True)
class Tally:
    """What became of the file's rows: the part that all jobs' results have."""

    rows: int
    duplicates: int
    unlabelled: int
    unlabelled_rows: Annotated[list[int], pydantic.Field(description="Their numbers.")]
    conflicts: Annotated[list[list[int]], pydantic.Field(description="Row numbers, by text.")]
    refused: Annotated[list[int], pydantic.Field(description="Rows that an engine gave no score.")]
    columns: dict[str, str]
    encoding: Annotated[str | None, pydantic.Field(description="That of a text file, as read.")]
    misspellings: Annotated[
        list[RareLabel], pydantic.Field(description="Labels with too few rows.")
    ]

    @staticmethod
    def of(batch: LabelledBatch) -> "Tally":
        left_out = batch.duplicates, batch.unlabelled, batch.unlabelled_rows, batch.conflicts
        source = batch.columns, batch.encoding
        return Tally(len(batch.rows), *left_out, batch.refused, *source, batch.rare_labels)


def file_options(
    options: ColumnOptions, kind: KindName, active: Version | None = None
) -> FileOptions:
    """With `active`, a file may leave out that version's only question."""
    given = options.model_dump(include={field.name for field in fields(FileOptions)})
    if active and len(active.questions) == 1:
        [only] = active.questions
        given |= {"usual_question": only.text, "usual_negated": only.negated}
    given["kind_named"] = getattr(options, "kind", None) is not None
    own = KINDS[kind]
    return FileOptions(**given, has_choices=own.has_choices, has_response=own.has_response)


def chosen_recipe(options: ScoringOptions, otherwise: Recipe) -> Recipe:
    recipe = replace(otherwise, rendering=RENDERING)
    if options.prompt is not None:
        recipe = kind_of(recipe).with_prompt(options.prompt)
    if options.answer_words is not None:
        recipe = kind_of(recipe).with_words(options.answer_words)
    return recipe


async def checked_batch(
    file: BinaryIO,
    options: ColumnOptions,
    recipe: Recipe,
    scorer: Scorer,
    active: Version | None = None,
    *,
    whole: bool = True,
) -> LabelledBatch:
    """Rows that can all be scored. Unless `whole`, they join others, and so may be few."""
    lenient: dict[str, Any] = {} if whole else {"min_rows": 1, "both_classes": False}
    reading = file_options(options, recipe.kind, active), kind_of(recipe).choices
    batch = await asyncio.to_thread(read_batch, file, *reading, **lenient)
    refusals = await scorer.check_all([row.question for row in batch.rows], recipe)
    if refusals:
        raise bad_rows((batch.rows[i].number, error.detail) for i, error in refusals.items())
    return batch


def as_posed(batch: LabelledBatch, calibration: Calibration) -> LabelledBatch:
    """In the wording, and with the descriptions, that this version has for their questions."""
    posed = (replace(row, question=calibration.posed(row.question)) for row in batch.rows)
    rows = list({row.question.identity: row for row in posed}.values())
    return replace(batch, rows=rows, duplicates=batch.duplicates + len(batch.rows) - len(rows))


def unscored(rows: Sequence[LabelledRow]) -> Rows:
    """The rows as columns, with logits that no version may hold until they are filled in."""
    width = max(len(row.question.choices) or 2 for row in rows)
    sentences, plain = unscored_sentences(rows), not rows[0].question.choices
    return Rows(
        hashes=np.array([row.question.hash for row in rows], np.uint64),
        context_hashes=np.array([row.question.context_hash for row in rows], np.uint64),
        text_hashes=np.array([row.question.text_hash for row in rows], np.uint64),
        logits=np.full((len(rows), width), ABSENT, np.float32),
        labels=np.array([row.label for row in rows], np.uint8),
        excerpted=np.zeros(len(rows), np.bool_),
        fingerprints=fingerprints([row.question.context for row in rows]),
        answer_masses=np.full(len(rows), -1, np.float32) if plain and not sentences else None,
        sentences=sentences,
    )


def recall(rows: Rows, known: Rows) -> Flags:
    """Fill in the rows that `known` has, and say which those are."""
    found, places = twins(rows.hashes, known.hashes)
    width = min(rows.logits.shape[1], known.logits.shape[1])
    rows.logits[found, :width] = known.logits[places, :width]
    rows.excerpted[found] = known.excerpted[places]
    if rows.answer_masses is not None and known.answer_masses is not None:
        rows.answer_masses[found] = known.answer_masses[places]
    if rows.sentences and known.sentences:
        rows.sentences.logits[rows.sentences.places(found)] = known.sentences.take(places).logits
    return found


def identities(rows: Rows) -> Hashes:
    """What a label belongs to. Unlike `hashes`, it ignores how the question was typed."""
    return row_key(rows.context_hashes, rows.text_hashes)


async def score_rows(
    batch: LabelledBatch,
    rows: Rows,
    recipe: Recipe,
    scorer: Scorer,
    progress: Progress,
    wanted: Flags | None = None,
    temperatures: tuple[float, ...] = (),
    embed: bool = False,
) -> AsyncIterator[tuple[int, Reading]]:
    """Fill in the wanted `rows`, or all, and yield each one's reading.

    One whose text a remote engine refuses, as it would in service, is left without `has_score`.
    """
    indexes = range(len(rows)) if wanted is None else np.flatnonzero(wanted).tolist()
    questions = [batch.rows[index].question for index in indexes]
    progress.total = progress.done + len(questions)
    parts = rows.sentences
    below = await asyncio.to_thread(by_response, parts.logits, parts) if parts else []
    chunks = await scorer.read_all(questions, recipe, temperatures=temperatures, embed=embed)
    async with aclosing(chunks):
        async for turns, outcomes in chunks:
            for turn, outcome in zip(turns, outcomes, strict=True):
                index = indexes[turn]
                if isinstance(outcome, RefusedText | NoScore):
                    rows.logits[index] = ABSENT
                    progress.done += 1
                    continue
                if isinstance(outcome, HowsureError):
                    raise outcome.with_prefix(f"Row {batch.rows[index].number}")
                rows.logits[index, : len(outcome.logits)] = outcome.logits
                rows.excerpted[index] = bool(outcome.excerpts)
                if below:
                    below[index][:] = [sentence.logits for sentence in outcome.sentences]
                if rows.answer_masses is not None:
                    rows.answer_masses[index] = as_recorded(questions[turn], outcome.answer_mass)
                progress.done += 1
                yield index, outcome


def has_score(rows: Rows) -> Flags:
    return rows.logits[:, 0] > ABSENT


def without_refused(batch: LabelledBatch, scored: Flags, *, whole: bool = True) -> LabelledBatch:
    """The rows that were `scored`. Unless `whole`, they join others, and so may be few."""
    if scored.all():
        return batch
    refused = sorted(row.number for row in compress(batch.rows, ~scored))
    rest = replace(batch, rows=list(compress(batch.rows, scored)), refused=refused)
    try:
        check_enough(rest, MIN_ROWS if whole else 1, both_classes=whole)
    except InvalidBatch as error:
        detail = f"The engine refuses it, or gives none of the answers. {error.detail}"
        raise bad_rows((number, detail) for number in refused) from None
    return rest
