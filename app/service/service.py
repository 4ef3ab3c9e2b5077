"""One model and its calibrations: what a server or a command works with."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import BinaryIO

from calibration_store.bundled import load_bundled
from calibration_store.version import Version

from ..engines.engine import Engine
from ..errors import EngineUnavailable, HowsureError, Starting, Unavailable, raised
from ..settings import Patience, Settings
from .answering.answer import Answer
from .answering.asking import Ask, answer_now, answer_single, named
from .answering.coalescer import Coalescer
from .engines import choose_engine
from .fitting.evaluation import Evaluation
from .fitting.jobs import Task
from .fitting.refit import Refit
from .options import EvaluateOptions, RefitOptions
from .scoring.probes import Probes
from .scoring.scorer import FEW_QUESTIONS, Scorer
from .scoring.window import CHUNK_SECONDS
from .storage import Storage, translated
from .versions.catalogue import Catalogue
from .versions.live import LiveCalibrations
from .versions.polling import poll_engine, poll_store
from .versions.summaries import Calibrations, summarise


class Service:
    """`storage` works at once, and `catalogue` once the model is named; the rest needs `start`."""

    def __init__(
        self,
        engine: Engine,
        storage: Storage,
        bundled: Mapping[str, Version] | None,
        patience: Patience,
    ) -> None:
        """With no `bundled`, they are the package's versions for the model."""
        self.engine = engine
        self.storage = storage
        self.scorer = Scorer(engine, patience)
        self.probes = Probes(self.scorer)
        self._coalescer = Coalescer(self._answer_coalesced, CHUNK_SECONDS)
        self._bundled = bundled
        self._unready: Unavailable | None = _starting("starting")
        self._open_catalogue()

    def _open_catalogue(self) -> None:
        with translated():
            bundled = load_bundled(self.engine.model) if self._bundled is None else self._bundled
        self._catalogue = Catalogue(self.storage, self.engine.model, bundled)
        self.live = LiveCalibrations(self._catalogue, self.storage, self.probes)

    @property
    def catalogue(self) -> Catalogue:
        if not self._catalogue.model:
            self.require_ready()
        return self._catalogue

    async def start(self, report: Callable[[str], None], *, patient: bool = False) -> None:
        """If `patient`, wait for a remote engine that is down."""

        def enter(stage: str) -> None:
            self._unready = _starting(stage)
            report(stage)

        while True:
            try:
                await self.start_engine(enter)
                break
            except EngineUnavailable as error:
                if not patient:
                    raise
                if not isinstance(self._unready, EngineUnavailable):
                    report(f"waiting for the engine. {error}")
                self._unready = error
                await asyncio.sleep(error.retry_after)
        enter("checking the calibrations")
        await self.live.refresh()
        self._unready = None

    async def start_engine(self, report: Callable[[str], None]) -> None:
        await self.engine.start(report)
        if self.engine.model != self._catalogue.model:
            self._open_catalogue()

    async def follow(self, probe_seconds: float) -> None:
        """Keep up with the store, and with a remote engine's model, until cancelled."""
        async with asyncio.TaskGroup() as group:
            group.create_task(poll_store(self.live))
            if self.engine.remote:
                group.create_task(poll_engine(self.engine, self.live, probe_seconds))

    async def close(self) -> None:
        await self.engine.close()
        self.storage.close()

    @property
    def ready(self) -> bool:
        return self._unready is None

    def require_ready(self) -> None:
        if self._unready:
            raise self._unready.with_traceback(None)

    async def answer(self, asks: Sequence[Ask | HowsureError]) -> list[Answer | HowsureError]:
        return await answer_now(asks, self.live.snapshot, self.scorer)

    async def answer_one(self, ask: Ask) -> Answer:
        """With a fast model, most of a question's time is saved by answering it with others."""
        if self.scorer.is_worth_coalescing:
            calibration = named(self.live.snapshot, ask.calibration, ask.kind)
            question = calibration.posed(ask.question)
            seconds = self.scorer.estimate_seconds(question, calibration.recipe)
            if seconds * FEW_QUESTIONS <= CHUNK_SECONDS:
                return raised(await self._coalescer.call(ask, seconds))
        return await answer_single(ask, self.live.snapshot, self.scorer)

    async def _answer_coalesced(self, asks: Sequence[Ask]) -> list[Answer | HowsureError]:
        return await answer_now(asks, self.live.snapshot, self.scorer, coalesced=True)

    def calibrations(self) -> Calibrations:
        snapshot = self.live.snapshot
        return Calibrations.of(list(map(summarise, snapshot.active.values())), snapshot.stored)

    async def prepare(
        self, name: str, options: RefitOptions | EvaluateOptions, file: BinaryIO
    ) -> Task:
        if isinstance(options, RefitOptions):
            return await Refit.read(self.scorer, self.probes, self.live, name, options, file)
        return await Evaluation.read(self.scorer, self.live, name, options, file)


def build_service(
    settings: Settings, patience: Patience, on_batch: Callable[[int], None] = lambda _: None
) -> Service:
    return Service(choose_engine(settings, on_batch), Storage(settings.store), None, patience)


def _starting(stage: str) -> Starting:
    return Starting(f"Not ready yet: {stage}. Try again shortly.", retry_after=2)
