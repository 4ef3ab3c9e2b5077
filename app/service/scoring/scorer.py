"""The one way to the engine: admission control by estimated wait, priorities and time-outs."""

import asyncio
import math
from collections.abc import AsyncGenerator, Callable, Coroutine, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from functools import partial

import structlog

from calibration_store.recipe import Recipe

from ...engines.checking import CheckingEngine
from ...engines.engine import Engine, Outcome, Priority, Reading, Work
from ...engines.futures import await_result
from ...errors import HowsureError, ModelFailure, Overloaded, Stuck, TooLarge, awaited
from ...question import Question
from ...settings import Patience
from .letter_case import as_asked, as_read
from .outages import OutageRetry
from .window import CHUNK_SECONDS, as_completed, chunks

# A request within both of these is served like a lone question.
FEW_QUESTIONS = 8
FEW_SECONDS = 1.0
_BRIEF_WAIT = 0.25

_CHECKED_A_SECOND = 1_000_000
"""Characters."""

Chunks = AsyncGenerator[tuple[range, list[Outcome]]]
"""Runs of indexes with their outcomes, as they come. Closing it drops the rest of the work."""


@dataclass(slots=True)
class Progress:
    """In rows. The work adds to both; a heartbeat or a progress bar reads them when it likes."""

    done: int = 0
    total: int = 0


class Scorer:
    def __init__(self, engine: Engine, patience: Patience) -> None:
        self.engine = engine
        self._reader = CheckingEngine(engine)
        self._patience = patience
        self._seconds = [0.0] * len(Priority)
        self._chunk_lock = asyncio.Lock()
        self.queued = 0
        """Questions that were admitted and have no reading yet."""

    def backlog(self, priority: Priority) -> float:
        """The estimated seconds of admitted work at this priority and the more urgent ones."""
        return round(sum(self._seconds[: priority + 1]), 6)

    def overload(self) -> Overloaded | None:
        """The overload that any lone question would meet now. A stuck engine's queue is none."""
        wait, allowed = self.backlog(Priority.LIVE), self._patience.max_wait
        return _overloaded(wait, allowed) if wait > allowed and self.engine.healthy else None

    @property
    def is_worth_coalescing(self) -> bool:
        """Whether other single questions are in progress, and new ones would still start soon."""
        max_wait = min(_BRIEF_WAIT, self._patience.max_wait)
        return self.engine.most_at_once > 1 and 0 < self.backlog(Priority.LIVE) < max_wait

    def estimate_seconds(self, question: Question, recipe: Recipe) -> float:
        return self._reader.estimate_seconds(question, recipe)

    def read_now(
        self, work: Sequence[Work], embed: Sequence[bool] = (), *, coalesced: bool = False
    ) -> Chunks:
        """Score a request that someone waits for, or refuse all of it at once.

        `embed` says whose readings need an embedding, and that the embedder has been started.
        `coalesced` says that each question was a request of its own, so they keep that priority.
        """
        contexts, costs = set(), []
        for question, recipe in work:
            shared = question.context_hash in contexts
            costs.append(self._reader.estimate_seconds(question, recipe, shared))
            contexts.add(question.context_hash)
        priority, timeout = self._admit(work, sum(costs), coalesced), self._patience.request_timeout
        loop = asyncio.get_running_loop()
        deadline = loop.time() + timeout

        async def read(chunk: range) -> list[Outcome]:
            with suppress(TimeoutError):
                if loop.time() < deadline:
                    async with asyncio.timeout_at(deadline):
                        part = slice(chunk.start, chunk.stop)
                        return await self._embedded(work[part], embed[part], priority)
            return [Overloaded(f"No answer came within {timeout:g} s. Try again shortly.")] * len(
                chunk
            )

        return self._booked(costs, costs.__getitem__, priority, read)

    async def read_all(
        self,
        questions: Sequence[Question],
        recipe: Recipe,
        priority: Priority = Priority.BACKGROUND,
        temperatures: tuple[float, ...] = (),
        patient: bool = True,
        embed: bool = False,
    ) -> Chunks:
        """Score work that may take any time. If `patient`, it waits through a remote outage."""
        retry = OutageRetry() if patient and self.engine.remote else None

        def seconds(index: int) -> float:
            return self._reader.estimate_seconds(questions[index], recipe)

        async def read(chunk: range) -> list[Outcome]:
            work = [(questions[index], recipe) for index in chunk]
            once = partial(self._embedded, work, [embed] * len(work), priority, temperatures)
            return await (retry.outcomes(once) if retry else once())

        costs = await asyncio.to_thread(lambda: [seconds(i) for i in range(len(questions))])
        return self._booked(costs, seconds, priority, read)

    async def check_all(
        self, questions: Sequence[Question], recipe: Recipe
    ) -> dict[int, HowsureError]:
        """Why each question that the model cannot read would be refused, by its index."""

        def seconds(index: int) -> float:
            return len(questions[index].context) / _CHECKED_A_SECOND

        async def check(chunk: range) -> list[HowsureError | None]:
            return await self._reader.check_many([as_read((questions[i], recipe)) for i in chunk])

        refusals: dict[int, HowsureError] = {}
        parts = chunks(len(questions), self.engine.most_at_once, seconds)
        async for chunk, errors in as_completed(parts, check):
            refusals |= {index: error for index, error in zip(chunk, errors, strict=True) if error}
        return dict(sorted(refusals.items()))

    def _admit(self, work: Sequence[Work], cost: float, coalesced: bool) -> Priority:
        if not self.engine.healthy:
            raise Stuck
        timeout = self._patience.request_timeout
        if cost > timeout:
            raise TooLarge(
                f"This request is about {math.ceil(cost)} s of work, and one may take "
                f"{timeout:g} s. Send less at a time, or raise --request-timeout."
            )
        # A check may be any number of passes. One that would get others refused is a batch.
        lone = len(work) == 1 and not (work[0][0].response and cost > self._patience.max_wait)
        few = lone or coalesced or (len(work) <= FEW_QUESTIONS and cost <= FEW_SECONDS)
        priority = Priority.LIVE if few else Priority.BULK
        # Large batches are not ahead of a lone question, so they never get one refused.
        allowed = min(self._patience.max_wait if few else math.inf, timeout - cost)
        if (wait := self.backlog(priority)) > allowed:
            raise _overloaded(wait, allowed)
        return priority

    async def _booked(
        self,
        costs: Sequence[float],
        seconds: Callable[[int], float],
        priority: Priority,
        read: Callable[[range], Coroutine[None, None, list[Outcome]]],
    ) -> Chunks:
        """The work counts in the backlog until it is read or dropped."""
        count, cost = len(costs), sum(costs)
        self._book(priority, count, cost)
        try:
            if count == 1 or (0 < count <= self.engine.most_at_once and cost <= CHUNK_SECONDS):
                # A single chunk needs no task of its own.
                yield range(count), await read(range(count))
                return
            parts = chunks(count, self.engine.most_at_once, seconds)
            async with aclosing(as_completed(parts, read)) as results:
                async for chunk, outcomes in results:
                    spent = sum(costs[chunk.start : chunk.stop])
                    count, cost = count - len(chunk), cost - spent
                    self._book(priority, -len(chunk), -spent)
                    if priority is not Priority.LIVE:
                        await self._wait_for_loop_iteration()
                    yield chunk, outcomes
        finally:
            self._book(priority, -count, -cost)

    async def _wait_for_loop_iteration(self) -> None:
        """Resume one caller in each iteration of the event loop.

        However many batches are in progress, other requests then wait for only one chunk's work.
        """
        async with self._chunk_lock:
            await asyncio.sleep(0)

    async def _embedded(
        self,
        work: Sequence[Work],
        embed: Sequence[bool],
        priority: Priority,
        temperatures: tuple[float, ...] = (),
    ) -> list[Outcome]:
        """The two models run side by side."""
        if not (places := [place for place, wanted in enumerate(embed) if wanted]):
            return await self._outcomes(work, priority, temperatures)
        contexts = [work[place][0].context for place in places]
        embedding = self.engine.embedder.submit(contexts, live=priority is Priority.LIVE)
        try:
            outcomes = await self._outcomes(work, priority, temperatures)
            vectors = await awaited(await_result(embedding))
        finally:
            embedding.cancel()
        for turn, place in enumerate(places):
            if isinstance(vectors, HowsureError):
                outcomes[place] = vectors
            elif isinstance(reading := outcomes[place], Reading):
                outcomes[place] = replace(reading, embedding=vectors[turn])
        return outcomes

    async def _outcomes(
        self, work: Sequence[Work], priority: Priority, temperatures: tuple[float, ...] = ()
    ) -> list[Outcome]:
        outcomes = await self._reader.read_many(list(map(as_read, work)), priority, temperatures)
        for index, outcome in enumerate(outcomes):
            # A score that is not a number would sort above every other, and pass for a sure yes.
            if isinstance(outcome, Reading) and not _is_finite(outcome):
                outcomes[index] = ModelFailure(
                    "The model's score is not a number. Try --precision fp32."
                )
            elif isinstance(outcome, Reading) and work[index][0].negated:
                outcomes[index] = outcome.reversed()
            elif isinstance(outcome, Reading):
                outcomes[index] = as_asked(outcome, work[index])
            if isinstance(failure := outcomes[index], ModelFailure):
                structlog.get_logger().error("model_failed", exc_info=failure)
        return outcomes

    def _book(self, priority: Priority, questions: int, seconds: float) -> None:
        self.queued += questions
        self._seconds[priority] += seconds


def _is_finite(reading: Reading) -> bool:
    return math.isfinite(sum(reading.logits.tolist())) and all(map(_is_finite, reading.sentences))


def _overloaded(wait: float, allowed: float) -> Overloaded:
    return Overloaded(
        f"About {math.ceil(wait)} s of work is ahead of this request. "
        "Try again shortly, or add a replica.",
        retry_after=wait - allowed,
    )
