"""Finds each question's calibration, has it scored, and calibrates the reading."""

from collections.abc import Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from calibration_store.recipe import KindName

from ...calibration.drift import Drift, DriftMonitor
from ...engines.engine import Outcome, Priority
from ...errors import HowsureError, caught, raised
from ...kinds import resolve_calibration_name
from ...question import Choices, Question, normalise
from ..scoring.scorer import Progress, Scorer
from ..versions.calibration import Calibration
from ..versions.live import Snapshot
from .answer import Answer, calibrated
from .checkpoint import Checkpoint


@dataclass(frozen=True, slots=True)
class Ask:
    question: Question
    calibration: str | None = None
    max_error: float | None = None
    kind: KindName | None = "yes_no"
    """None is the calibration's own."""

    names: Mapping[str, str] = field(default_factory=dict, repr=False)
    """What the caller calls each choice, in the caller's order."""


class _Accepted(NamedTuple):
    place: int
    ask: Ask
    calibration: Calibration
    question: Question
    """As the model is to read it."""


def as_sent(choices: Choices | None) -> dict[str, str]:
    """The `names` of a caller who must get back exactly the text that it sent."""
    return {normalise(choice, "choice"): choice for choice in choices or ()}


async def answer_now(
    asks: Sequence[Ask | HowsureError],
    snapshot: Snapshot,
    scorer: Scorer,
    *,
    coalesced: bool = False,
) -> list[Answer | HowsureError]:
    """Answer in order. One that fails, or already has, leaves the others alone.

    `coalesced` is as for `Scorer.read_now`.
    """
    results: dict[int, Answer | HowsureError] = {}
    accepted: list[_Accepted] = []
    for index, ask in enumerate(asks):
        one = ask if isinstance(ask, HowsureError) else caught(_accept, index, ask, snapshot)
        if isinstance(one, HowsureError):
            results[index] = one
        else:
            accepted.append(one)
    if accepted:
        work = [(one.question, one.calibration.recipe) for one in accepted]
        embed = [one.calibration.learner.embeds for one in accepted]
        async with aclosing(scorer.read_now(work, embed, coalesced=coalesced)) as chunks:
            async for turns, outcomes in chunks:
                results |= await _answers(accepted[turns.start : turns.stop], outcomes)
    return [results[index] for index in range(len(asks))]


async def answer_single(ask: Ask, snapshot: Snapshot, scorer: Scorer) -> Answer:
    """As `answer_now` for one question, without its grouping. Raises the question's error."""
    _, _, calibration, question = _accept(0, ask, snapshot)
    chunks = scorer.read_now([(question, calibration.recipe)], [calibration.learner.embeds])
    [(_, outcomes)] = [chunk async for chunk in chunks]
    [result] = await calibrated(calibration, [question], outcomes, [ask.max_error])
    return raised(result).renamed(ask.names)


def _accept(place: int, ask: Ask, snapshot: Snapshot) -> _Accepted:
    calibration = named(snapshot, ask.calibration, ask.kind)
    if calibration.kind.has_response and not ask.question.response:
        calibration.require("yes_no")
    return _Accepted(place, ask, calibration, calibration.posed(ask.question))


async def _answers(
    accepted: Sequence[_Accepted], outcomes: Sequence[Outcome]
) -> dict[int, Answer | HowsureError]:
    """Those of one calibration are calibrated together."""
    groups: dict[Calibration, list[tuple[int, Ask, Question, Outcome]]] = {}
    for (place, ask, calibration, question), outcome in zip(accepted, outcomes, strict=True):
        groups.setdefault(calibration, []).append((place, ask, question, outcome))
    answers: dict[int, Answer | HowsureError] = {}
    for calibration, group in groups.items():
        places, asks, questions, own = zip(*group, strict=True)
        results = await calibrated(calibration, questions, own, [ask.max_error for ask in asks])
        for place, ask, result in zip(places, asks, results, strict=True):
            answers[place] = result.renamed(ask.names) if isinstance(result, Answer) else result
    return answers


async def answer_file(
    rows: Sequence[Question | HowsureError],
    calibration: Calibration,
    max_error: float | None,
    scorer: Scorer,
    progress: Progress,
    checkpoint: Checkpoint | None = None,
) -> tuple[list[Answer | HowsureError], Drift]:
    """Answer any number of rows, and say whether, taken together, they have drifted."""
    calibration = replace(calibration, drift=DriftMonitor(calibration.calibrator, len(rows)))
    results: dict[int, Answer | HowsureError] = {
        index: row for index, row in enumerate(rows) if isinstance(row, HowsureError)
    }
    posed = calibration.posed
    asked = [(index, posed(row)) for index, row in enumerate(rows) if isinstance(row, Question)]
    for index, question in asked:
        if checkpoint and (answer := checkpoint.recall(question, calibration)):
            results[index] = answer
    asked = [(index, question) for index, question in asked if index not in results]
    progress.total += len(asked)
    questions = [question for _, question in asked]
    chunks = await scorer.read_all(
        questions, calibration.recipe, Priority.BULK, embed=calibration.learner.embeds
    )
    async with aclosing(chunks):
        async for turns, outcomes in chunks:
            some = questions[turns.start : turns.stop]
            answers = await calibrated(calibration, some, outcomes, [max_error] * len(some))
            for turn, question, result in zip(turns, some, answers, strict=True):
                results[asked[turn][0]] = result
                if checkpoint and isinstance(result, Answer):
                    checkpoint.keep(question, calibration, result)
            progress.done += len(some)
    return [results[index] for index in range(len(rows))], calibration.drift.status()


def named(snapshot: Snapshot, name: str | None, kind: KindName | None) -> Calibration:
    calibration = snapshot.get(resolve_calibration_name(name, kind))
    calibration.require(kind)
    return calibration
