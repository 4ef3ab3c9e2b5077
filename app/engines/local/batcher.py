"""The threads that run the model: each gathers waiting passes into batches of its own, fairly."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from ...errors import EngineUnavailable, HowsureError, ModelFailure
from ..engine import Priority
from .passes import Network, Output, Pass, Tokens
from .throughput import Throughput

Outcome = Output | HowsureError

# When all have work, each priority gets this share of the tokens.
_SHARES = {Priority.LIVE: 8, Priority.BULK: 3, Priority.BACKGROUND: 1}
_BATCH_SECONDS, _LEAST_BUDGET = 0.8, 512
# For this long after a live question, other batches are so small that the next one hardly waits.
_TRAFFIC_SECONDS = 5
_STUCK_SECONDS, _STUCK_FACTOR = 60, 30


@dataclass(slots=True)
class _Request:
    count: int
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    future: Future[list[Outcome]] = field(default_factory=Future)

    def settle(self, index: int, outcome: Outcome) -> None:
        self.outcomes[index] = outcome
        if len(self.outcomes) == self.count:
            with suppress(InvalidStateError):
                self.future.set_result([self.outcomes[i] for i in range(self.count)])


@dataclass(frozen=True, slots=True)
class _Waiting:
    work: Pass
    request: _Request
    index: int


@dataclass(slots=True, eq=False)
class _Batch:
    priority: Priority
    members: list[_Waiting] = field(default_factory=list)
    tokens: int = 0
    unread: set[Tokens] = field(default_factory=set)
    """The contexts that it reads, and that others could share."""

    deadline: float = math.inf


class Batcher:
    """A batch starts as soon as a worker is free, with its share of whatever waits."""

    def __init__(self, network: Network, warm_up: Pass, on_batch: Callable[[int], None]) -> None:
        self._network, self._warm_up, self._on_batch = network, warm_up, on_batch
        self._queues: dict[Priority, deque[_Waiting]] = {p: deque() for p in Priority}
        self._served = dict.fromkeys(Priority, 0.0)
        self._running: list[_Batch] = []
        self._changed = threading.Condition()
        self._last_live = -math.inf
        self._closed = self._broken = False

        # The first may compile, and either may be held up. No decoder remembers their contexts.
        seconds = math.inf
        for skipped in range(2):
            started = time.monotonic()
            network([replace(warm_up, context=warm_up.context[skipped:])])
            seconds = min(seconds, time.monotonic() - started)
        self._throughput = Throughput(len(warm_up), seconds)
        self._threads = [
            threading.Thread(target=self._run_worker, name="howsure-model", daemon=True)
            for _ in range(network.capacity.workers)
        ]
        for thread in self._threads:
            thread.start()

    @property
    def tokens_per_second(self) -> float:
        return self._throughput.tokens_per_second

    @property
    def healthy(self) -> bool:
        deadline = min([math.inf, *[batch.deadline for batch in self._running.copy()]])
        return not self._broken and time.monotonic() < deadline

    def submit(self, passes: Sequence[Pass], priority: Priority) -> Future[list[Outcome]]:
        """Cancelling the future drops the passes whose batches have not started."""
        request = _Request(len(passes))
        if not passes:
            request.future.set_result([])
        with self._changed:
            if self._closed:
                raise _stopped()
            if priority is Priority.LIVE:
                self._last_live = time.monotonic()
            self._queues[priority] += (_Waiting(one, request, i) for i, one in enumerate(passes))
            self._changed.notify()
        return request.future

    def close(self) -> None:
        """Waits for the running batches, unless one is stuck."""
        deadline = time.monotonic() + _STUCK_SECONDS * self.healthy
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            for queue in self._queues.values():
                while queue:
                    waiting = queue.popleft()
                    waiting.request.settle(waiting.index, _stopped())
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _run_worker(self) -> None:
        try:
            self._work()
        finally:
            self._broken = True

    def _work(self) -> None:
        while True:
            with self._changed:
                while not self._closed and not (batch := self._next_batch()):
                    self._changed.wait()
                if self._closed or not batch:
                    return
                expected = batch.tokens * len(self._threads) / self.tokens_per_second
                batch.deadline = time.monotonic() + max(_STUCK_SECONDS, _STUCK_FACTOR * expected)
                self._running.append(batch)
                began = self._throughput.begin()
                if any(self._queues.values()):
                    self._changed.notify()
            outcomes = self._run([waiting.work for waiting in batch.members])
            with self._changed:
                self._running.remove(batch)
                self._throughput.end(began, batch.tokens)
            self._on_batch(batch.tokens)
            for waiting, outcome in zip(batch.members, outcomes, strict=True):
                waiting.request.settle(waiting.index, outcome)

    def _next_batch(self) -> _Batch | None:
        """From the priority that is furthest behind its share."""
        if not any(self._queues.values()):
            return None
        live = any(batch.priority is Priority.LIVE for batch in self._running)
        last_worker = len(self._running) == len(self._threads) - 1
        if live and last_worker and not self._queues[Priority.LIVE]:
            # Its core goes to the live batch, or to the next.
            return None
        for priority in sorted(self._queues, key=self._served.__getitem__):
            if self._queues[priority] and (batch := self._gather(priority)).members:
                # An idle priority saves up nothing, but is next when it has work again.
                now = self._served[priority]
                self._served = {p: max(served, now) for p, served in self._served.items()}
                self._served[priority] += batch.tokens / _SHARES[priority]
                return batch
        return None

    def _gather(self, priority: Priority) -> _Batch:
        """Guided self-scheduling: each takes its share of what is left, so all end together."""
        network, queue, batch = self._network, self._queues[priority], _Batch(priority)
        budget, share = self._budget(priority), len(queue) / len(self._threads)
        elsewhere, passed_over = set().union(*(other.unread for other in self._running)), []
        while queue:
            work = queue[0].work
            cost = len(work) + work.answer_tokens + network.tokens_a_fork * (len(work.forks) - 1)
            unread = network.shares_contexts and not network.remembers(work)
            if network.shares_contexts and (not unread or work.context in batch.unread):
                cost -= len(work.opening) + len(work.context)
            elif unread and work.context in elsewhere:
                passed_over.append(queue.popleft())
                continue
            over_share = len(batch.members) >= share
            most = min(budget, network.capacity.least_tokens) if over_share else budget
            # A context that fills the batch by itself is still read for more than one question.
            most += len(work.context) if work.context in batch.unread else 0
            if batch.members and batch.tokens + cost > most:
                break
            if not (waiting := queue.popleft()).request.future.cancelled():
                batch.members.append(waiting)
                batch.tokens += cost
                if unread:
                    batch.unread.add(work.context)
        queue.extendleft(reversed(passed_over))
        return batch

    def _budget(self, priority: Priority) -> float:
        capacity = self._network.capacity
        if priority is not Priority.LIVE and time.monotonic() - self._last_live < _TRAFFIC_SECONDS:
            return capacity.least_tokens / 2
        rate = self.tokens_per_second / capacity.workers
        return min(max(rate * _BATCH_SECONDS, _LEAST_BUDGET), capacity.most_tokens)

    def _run(self, passes: list[Pass]) -> list[Outcome]:
        try:
            return list(map(_checked, self._network(passes)))
        except Exception as error:
            # Only its name is kept: the traceback holds the batch's memory.
            failure = type(error).__name__
        if len(passes) > 1:
            return [outcome for work in passes for outcome in self._run([work])]
        try:
            self._network([self._warm_up])
        except Exception:
            # After some faults, a GPU does nothing more for this process.
            self._broken = True
        return [
            ModelFailure(
                f"The model failed on this question ({failure}). If memory ran out, send a "
                "shorter context."
            )
        ]


def _checked(output: Output) -> Outcome:
    """An overflow in any hidden state reaches the normaliser."""
    if math.isfinite(output.normaliser) and all(map(_is_finite, output.logits)):
        return output
    return ModelFailure("The model's output overflowed on this question. Try --precision fp32.")


def _is_finite(logits: NDArray[np.float32]) -> bool:
    """No sum of finite float32 values overflows a Python float."""
    return math.isfinite(sum(logits.tolist()))


def _stopped() -> EngineUnavailable:
    return EngineUnavailable("This replica is shutting down. Send the request again.")
