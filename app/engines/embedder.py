"""A small embedding model beside the engine. Nothing is imported or loaded until it is needed."""

import asyncio
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import ModelFailure
from .futures import await_result

EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"

Vectors = NDArray[np.float32]
Model = Callable[[Sequence[str]], Vectors]

# Enough for all the tokens that the model reads, so that a long context costs no more.
_MAX_CHARACTERS = 2048
# A worker takes no further request once its batch has this many texts, so that others get a part.
_BATCH_TEXTS = 64

# Each poll of the store retries, and activations wait behind it, so a slow failure is cached.
_SLOW_SECONDS, _RETRY_DELAY_SECONDS = 1.0, 60.0


class _Request(NamedTuple):
    texts: list[str]
    future: Future[Vectors]


_Queue = SimpleQueue[_Request | None]
"""None stops one worker."""


class Embedder:
    def __init__(self, load: Callable[[], tuple[Model, int]]) -> None:
        """`load` returns the model, and the number of threads that should call it concurrently."""
        self._load = load
        self._loading = asyncio.Lock()
        self._failure, self._retry_at = "", 0.0
        self._queues: dict[bool, _Queue] = {}

    @classmethod
    def on(cls, device: str, precision: str = "auto") -> "Embedder":
        def load() -> tuple[Model, int]:
            from .local.minilm import load_minilm

            return load_minilm(EMBEDDING_MODEL, device, precision)

        return cls(load)

    async def start(self) -> None:
        """Raises `ModelFailure`, after which it may be called again."""
        async with self._loading:
            if self._queues:
                return
            if (began := time.monotonic()) < self._retry_at:
                raise ModelFailure(self._failure)
            try:
                model, thread_count = await asyncio.to_thread(self._load)
            except Exception as error:
                cause = str(error).partition("\n")[0]
                self._failure = (
                    f"The embedding model {EMBEDDING_MODEL} could not be loaded ({cause}). "
                    "Allow the download, or copy it into the Hugging Face cache."
                )
                if time.monotonic() - began > _SLOW_SECONDS:
                    self._retry_at = time.monotonic() + _RETRY_DELAY_SECONDS
                raise ModelFailure(self._failure) from error
            # Separate workers, so that a live question never waits behind a job's rows.
            self._queues = {True: _Queue(), False: _Queue()}
            for queue in self._queues.values():
                threads = [_start_worker(model, queue) for _ in range(thread_count)]
                weakref.finalize(self, _stop_workers, threads, queue)

    def submit(self, contexts: Sequence[str], live: bool = False) -> Future[Vectors]:
        """Queue `contexts`, after `start`. The result has a vector for the beginning of each.

        The future raises `ModelFailure` if the model fails. Cancelling it drops queued work.
        """
        future = Future[Vectors]()
        self._queues[live].put(_Request([text[:_MAX_CHARACTERS] for text in contexts], future))
        return future

    async def embed(self, contexts: Sequence[str]) -> Vectors:
        return await await_result(self.submit(contexts))


def _start_worker(model: Model, queue: _Queue) -> threading.Thread:
    def run_worker() -> None:
        while first := queue.get():
            _embed_requests(model, _collect_batch(first, queue))
            # An idle worker must not keep the last request's texts in memory.
            del first

    thread = threading.Thread(target=run_worker, name="howsure-embedder", daemon=True)
    thread.start()
    return thread


def _stop_workers(threads: list[threading.Thread], queue: _Queue) -> None:
    """Also runs at exit, where a thread that is still inside torch would abort the process."""
    for _ in threads:
        queue.put(None)
    for thread in threads:
        if thread is not threading.current_thread():
            thread.join()


def _collect_batch(first: _Request, queue: _Queue) -> list[_Request]:
    """Return `first` and the requests queued behind it, without those that were cancelled."""
    requests, text_count = [first], len(first.texts)
    with suppress(Empty):
        while text_count < _BATCH_TEXTS and not queue.empty():
            if not (request := queue.get_nowait()):
                queue.put(None)
                break
            requests.append(request)
            text_count += len(request.texts)
    return [request for request in requests if request.future.set_running_or_notify_cancel()]


def _embed_requests(model: Model, requests: list[_Request]) -> None:
    """Embed each distinct text once, and complete every request's future."""
    indices: dict[str, int] = {}
    rows = [[indices.setdefault(text, len(indices)) for text in texts] for texts, _ in requests]
    try:
        vectors = model(list(indices))
    except Exception as error:
        for _, future in requests:
            failure = f"The embedding model failed ({type(error).__name__})."
            future.set_exception(ModelFailure(failure))
    else:
        for (_, future), request_rows in zip(requests, rows, strict=True):
            future.set_result(vectors.take(request_rows, axis=0))
