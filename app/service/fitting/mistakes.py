"""An evaluation's answer to each row, the worst mistakes first."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Annotated

import numpy as np
import pydantic

from calibration_store.version import Rows

from ...calibration.calibrator import Reason, Verdict
from ...calibration.checks import sentence_evidence
from ...calibration.evidence import Evidence, Flags
from ...calibration.verdicts import verdicts
from ...labelled.batch import LabelledBatch
from ...labelled.questions import QuestionTable
from ...question import Question
from ..answering.columns import sentence_cells
from ..answering.sentences import Sentence, as_sentences
from ..versions.calibration import Calibration, Reference
from .as_served import of_odd_length

_COLUMNS = ("answer", "wrong", "p_single", "p0", "p1", "confidence", "unsure", "unsure_because")
_NOT_JUDGED = "It was not judged: it has no label or no score, or it is labelled both ways."


@pydantic.dataclasses.dataclass(frozen=True, slots=True)
class RowAnswer:
    """As the report counts it: a row that the version was fitted on is judged out of fold."""

    row: Annotated[int, pydantic.Field(description="Its number in the file, as in errors.")]
    label: str
    answer: str
    wrong: bool
    p_single: float
    p0: float
    p1: float
    confidence: float
    unsure: bool
    unsure_because: Reason | None
    sentences: tuple[Sentence, ...] = pydantic.Field(
        default=(), exclude_if=lambda each: not each, description="Those of a checked response."
    )


def row_answers(
    calibration: Calibration, batch: LabelledBatch, rows: Rows, raw: Evidence, novel: Flags
) -> list[RowAnswer]:
    """Sure mistakes come first, then the others, and last the right answers, least sure first."""
    evidence, answers = calibration.calibrator.evidence.rescored(raw), []
    judged = verdicts(calibration.calibrator, evidence, novel | of_odd_length(calibration, rows))
    picks = evidence.predict_labels(np.array([verdict.p_single for verdict in judged])).tolist()
    below = iter(_sentence_verdicts(calibration, rows, evidence, novel))
    for place, (row, verdict) in enumerate(zip(batch.rows, judged, strict=True)):
        reason, masses = verdict.unsure_because, rows.answer_masses
        if masses is not None and calibration.yes_no.fails(row.question, float(masses[place])):
            reason = "not_yes_no"
        answer = replace(row, label=picks[place]).answer
        figures = verdict.p_single, verdict.p0, verdict.p1, verdict.confidence
        wrong, unsure = answer != row.answer, reason is not None
        count = rows.sentences.counts[place] if rows.sentences else 0
        judgement = unsure, reason, as_sentences(row.question, islice(below, int(count)))
        answers.append(RowAnswer(row.number, row.answer, answer, wrong, *figures, *judgement))
    return sorted(answers, key=_badness, reverse=True)


def _sentence_verdicts(
    calibration: Calibration, rows: Rows, responses: Evidence, novel: Flags
) -> list[Verdict]:
    if not ((judge := calibration.sentences) and rows.sentences):
        return []
    every = sentence_evidence(rows.sentences, responses)
    return verdicts(judge, judge.on_its_scale(every), novel[every.responses])


def _badness(one: RowAnswer) -> tuple[bool, bool, float]:
    return one.wrong, one.unsure != one.wrong, one.confidence if one.wrong else -one.confidence


def worst_first(
    table: QuestionTable, answers: Sequence[RowAnswer], calibration: Reference
) -> tuple[QuestionTable, list[dict[str, object]]]:
    """The file's rows in the answers' order, and the cells to add. A repeat follows its first."""
    questions = {row.number: row.question for row in table.rows}
    keys = {n: one.identity if isinstance(one, Question) else n for n, one in questions.items()}
    ranks = {keys[one.row]: rank for rank, one in enumerate(answers)}
    rows = sorted(table.rows, key=lambda row: ranks.get(keys[row.number], len(answers)))

    def cells(number: int) -> dict[str, object]:
        rank = ranks.get(keys[number])
        own = {name: None if rank is None else getattr(answers[rank], name) for name in _COLUMNS}
        if "response" in table.read:
            own |= sentence_cells(None, ())
            if rank is not None:
                judged = questions[answers[rank].row]
                own |= sentence_cells(judged, answers[rank].sentences)
                # The offsets would not fit a repeat that is spaced or ordered otherwise.
                if judged != questions[number]:
                    own["sentences"] = None
        own |= {"calibration": calibration.name, "version": calibration.version}
        own["error"] = _NOT_JUDGED if rank is None else None
        return {f"howsure_{name}": value for name, value in own.items()}

    return replace(table, rows=rows), [cells(row.number) for row in rows]
