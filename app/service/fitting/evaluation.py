"""Judging the active version on a labelled batch."""

import asyncio
from dataclasses import dataclass
from typing import BinaryIO, ClassVar, Self

import pydantic

from calibration_store.recipe import KindName, Recipe

from ...calibration.figures import EvaluationReport
from ...calibration.report import evaluation_report
from ...labelled.batch import LabelledBatch
from ..options import EvaluateOptions
from ..scoring.scorer import Progress, Scorer
from ..versions.calibration import Calibration, Reference
from ..versions.live import LiveCalibrations
from .as_served import of_odd_length, read_as_served
from .mistakes import RowAnswer, row_answers
from .rows import Tally, as_posed, checked_batch, has_score, unscored, without_refused


@pydantic.dataclasses.dataclass(frozen=True, kw_only=True)
class EvaluationResult(Tally):
    calibration: Reference
    kind: KindName
    report: EvaluationReport
    answers: list[RowAnswer] = pydantic.Field(
        default=[],
        exclude_if=lambda answers: not answers,
        description="With the option `answers`: each row's, the worst mistakes first.",
    )


@dataclass(frozen=True, slots=True)
class Evaluation:
    """Of the version that was active when it was asked for. It changes nothing."""

    action: ClassVar[str] = "evaluate"
    scorer: Scorer
    name: str
    calibration: Calibration
    recipe: Recipe
    batch: LabelledBatch
    with_answers: bool

    @classmethod
    async def read(
        cls,
        scorer: Scorer,
        live: LiveCalibrations,
        name: str,
        options: EvaluateOptions,
        file: BinaryIO,
    ) -> Self:
        await live.refresh()
        calibration = live.snapshot.get(name)
        calibration.require(options.wanted_kind)
        batch = await checked_batch(file, options, calibration.recipe, scorer, calibration.version)
        batch = await asyncio.to_thread(as_posed, batch, calibration)
        return cls(scorer, name, calibration, calibration.recipe, batch, options.answers)

    async def run(self, progress: Progress, job_id: str | None = None) -> EvaluationResult:
        batch, kind, calibrator = self.batch, self.calibration.kind, self.calibration.calibrator
        rows = await asyncio.to_thread(unscored, batch.rows)
        # Stored logits would not do: the figures are of answers as served, novelty check included.
        rows, novel = await read_as_served(batch, rows, self.calibration, self.scorer, progress)
        kept = has_score(rows)
        batch = await asyncio.to_thread(without_refused, batch, kept)
        rows, novel = await asyncio.to_thread(rows.take, kept), novel[kept]
        evidence = await asyncio.to_thread(kind.learned, rows)
        odd = await asyncio.to_thread(of_odd_length, self.calibration, rows)
        report = await asyncio.to_thread(evaluation_report, calibrator, evidence, novel, odd)
        judged = self.calibration, batch, rows, evidence, novel
        return EvaluationResult(
            **vars(Tally.of(batch)),
            calibration=self.calibration.reference,
            kind=self.recipe.kind,
            report=report,
            answers=await asyncio.to_thread(row_answers, *judged) if self.with_answers else [],
        )
