"""The `Engine` for a model in this process."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise, repeat, starmap
from pathlib import Path
from typing import NamedTuple, TypeVar, TypeVarTuple

import numpy as np
from numpy.typing import NDArray

from calibration_store.recipe import KindName, Recipe

from ...errors import HowsureError, ModelFailure, awaited, caught, raised
from ...kinds import KINDS
from ...question import MOST_CHOICE_CHARACTERS, Question, Span, make_question
from ..embedder import Embedder
from ..engine import Outcome, Priority, Reading, Vocabulary, Work
from ..excerpts import EXCERPT_CHARACTERS
from ..futures import await_result
from ..prompts import default_recipe
from ..thinking import THINKS_FIRST
from .batcher import Batcher
from .passes import Fork, Output, Pass
from .text.answers import AnswerTree
from .text.tokenizer import PromptTokens

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

_CHARACTERS_A_TOKEN = 4
_INDEXED_A_SECOND = 4_000_000
# Tokenizing this much on the event loop takes about 2 ms at worst, and saves two thread switches.
_QUICK_CHARACTERS = 5000


class _Prepared(NamedTuple):
    work: Pass
    recipe: Recipe
    answers: AnswerTree
    excerpts: tuple[Span, ...]
    question: Question
    bounds: Sequence[int] = ()
    """Where each sentence begins among the tokens that the pass shows, and the last one ends."""


class LocalEngine:
    remote, outages, most_at_once = False, 0, 64

    def __init__(
        self,
        model: str,
        device: str = "auto",
        precision: str = "auto",
        on_batch: Callable[[int], None] = lambda tokens: None,
    ) -> None:
        self.model = str(Path(model).resolve()) if Path(model).is_dir() else model
        self.revision: str | None = None
        self._device, self._precision, self._on_batch = device, precision, on_batch
        self.embedder = Embedder.on(device, precision)
        self._started = False
        # Apart, so that a live question never waits behind a batch's long contexts.
        self._threads = {p: ThreadPoolExecutor(2, "howsure-tokenizer") for p in Priority}

    @property
    def healthy(self) -> bool:
        return not self._started or self._batcher.healthy

    async def start(self, report: Callable[[str], None]) -> None:
        try:
            await asyncio.to_thread(self._start, report)
        except ModelFailure:
            raise
        except Exception as error:
            raise ModelFailure(f"Could not load the model {self.model}: {error}") from error

    def _start(self, report: Callable[[str], None]) -> None:
        report("importing torch")
        # Plain torch is what serves where Triton fails, so its own operations must not use Triton.
        os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
        from .detectors import Detectors
        from .loading import load

        loaded = load(self.model, self._device, self._precision, report)
        self._tokenizer, self.revision = loaded.tokenizer, loaded.revision
        self._network = loaded.network
        self._detectors = Detectors(loaded.network.signature)
        self._answers = lru_cache(maxsize=256)(self._tokenizer.answers)
        report("warming up")
        sample = make_question("The shop opens at nine and closes at five. " * 12, "Is it open")
        prompt, _ = self._tokenizer.encode(sample, self.default_recipe())
        warm_up = Pass(*prompt, (Fork((), (0,)),))
        self._batcher = Batcher(loaded.network, warm_up, self._on_batch)
        self._started = True
        [trial] = self._batcher.submit([Pass(*prompt, (Fork((), None),))], Priority.LIVE).result()
        if self._tokenizer.thinks_before(int(raised(trial).logits[0].argmax())):
            raise ModelFailure(f"Could not use the model {self.model}. {THINKS_FIRST}")

    async def close(self) -> None:
        if self._started:
            await asyncio.to_thread(self._batcher.close)

    def default_recipe(self, kind: KindName = "yes_no") -> Recipe:
        recipe = default_recipe(self._tokenizer.family, kind, self._tokenizer.context_budget)
        newest = self._detectors.newest if KINDS[kind].has_response else ""
        return replace(recipe, detector=newest)

    def answer_tokens(self, recipe: Recipe) -> tuple[str, ...]:
        if recipe.detector:
            self._detectors.get(recipe.detector)
        return tuple(map(self._tokenizer.name, self._tokenizer.answer_ids(recipe)))

    def estimate_seconds(self, question: Question, recipe: Recipe, shared: bool = False) -> float:
        most, indexing = recipe.context_budget * _CHARACTERS_A_TOKEN, 0.0
        context = len(question.context)
        if context > most:
            context, indexing = EXCERPT_CHARACTERS, 0 if shared else context / _INDEXED_A_SECOND
        elif shared and self._network.shares_contexts:
            context = 0
        parts = recipe.prompt, question.text, *question.choices * 2, *question.descriptions
        tokens = (context + min(sum(map(len, parts)), most)) / _CHARACTERS_A_TOKEN
        tokens += self._network.tokens_a_fork * max(len(question.choices) - 2, 0)
        return indexing + tokens / self._batcher.tokens_per_second

    async def read(
        self,
        question: Question,
        recipe: Recipe,
        priority: Priority,
        temperatures: tuple[float, ...] = (),
    ) -> Reading:
        return raised((await self.read_many([(question, recipe)], priority, temperatures))[0])

    async def check_many(self, work: Sequence[Work]) -> list[HowsureError | None]:
        prepared = await self._prepare(work, Priority.BACKGROUND)
        return [one if isinstance(one, HowsureError) else None for one in prepared]

    async def read_many(
        self, work: Sequence[Work], priority: Priority, temperatures: tuple[float, ...] = ()
    ) -> list[Outcome]:
        prepared = await self._prepare(work, priority, survey=bool(temperatures))
        passes = [one.work for one in prepared if isinstance(one, _Prepared)]
        future = caught(self._batcher.submit, passes, priority)
        outputs = (
            repeat(future) if isinstance(future, HowsureError) else iter(await await_result(future))
        )

        def readings() -> list[Outcome]:
            return [
                self._reading(one, next(outputs), temperatures)
                if isinstance(one, _Prepared)
                else one
                for one in prepared
            ]

        slow = temperatures or any(recipe.detector for _, recipe in work)
        return await self._off_loop(priority, readings) if slow else readings()

    async def _prepare(
        self, work: Sequence[Work], priority: Priority, survey: bool = False
    ) -> list[_Prepared | HowsureError]:
        """`survey` asks for the whole vocabulary too."""

        def whole() -> list[_Prepared | HowsureError | None]:
            prompts = iter(self._tokenizer.encode_whole([w for w in work if not w[1].detector]))
            return [
                caught(self._by_sentence, *one) if one[1].detector else given(one, next(prompts))
                for one in work
            ]

        def given(
            one: Work, prompt: PromptTokens | HowsureError | None
        ) -> _Prepared | HowsureError | None:
            return (
                caught(self._prepared, *one, survey, prompt)
                if isinstance(prompt, tuple)
                else prompt
            )

        def in_excerpts(question: Question, recipe: Recipe) -> _Prepared:
            encoded = self._tokenizer.encode_excerpts(question, recipe)
            return self._prepared(question, recipe, survey, *encoded)

        quick = sum(starmap(_characters, work)) <= _QUICK_CHARACTERS and (
            priority is Priority.LIVE or len(work) == 1
        )
        found = whole() if quick else await self._off_loop(priority, whole)
        return [
            done or await awaited(self._off_loop(priority, in_excerpts, *one))
            for one, done in zip(work, found, strict=True)
        ]

    def _prepared(
        self,
        question: Question,
        recipe: Recipe,
        survey: bool,
        prompt: PromptTokens,
        excerpts: tuple[Span, ...] = (),
    ) -> _Prepared:
        answers = self._answers(recipe, question.choices)
        surveyed = survey and not question.choices
        forks = (*answers.forks, Fork((), None)) if surveyed else answers.forks
        return _Prepared(Pass(*prompt, forks), recipe, answers, excerpts, question)

    def _by_sentence(self, question: Question, recipe: Recipe) -> _Prepared:
        prompt, bounds = self._tokenizer.encode_sentences(question, recipe)
        whole = self._prepared(question, recipe, False, prompt)
        work = replace(whole.work, shown=range(bounds[0], bounds[-1]))
        return whole._replace(work=work, bounds=[bound - bounds[0] for bound in bounds])

    def _reading(
        self, prepared: _Prepared, output: Output | HowsureError, temperatures: tuple[float, ...]
    ) -> Outcome:
        if isinstance(output, HowsureError):
            return output
        work, recipe, answers, excerpts, question, bounds = prepared
        vocabulary = None
        if work.forks[-1].candidates is None:
            vocabulary = self._vocabulary(output.logits[-1], recipe, temperatures)
        logits = answers.logits(output.logits)
        features, state, mass = output.features, output.state, answers.mass(output)
        whole = Reading(logits, len(work), features, vocabulary, excerpts, state, answer_mass=mass)
        if not question.response:
            return whole
        if output.shown is None:
            return replace(whole, illegible=self._tokenizer.illegible(question.text))
        detector, illegible = self._detectors.get(recipe.detector), self._tokenizer.illegible
        scores = detector.scores(question, output.shown, bounds, float(logits[0] - logits[1]))
        features = detector.evened(features, len(work))
        sentences = (
            Reading(
                np.array([score, 0], np.float32),
                tokens=0,
                features=features,
                state=output.shown[start:end].mean(axis=0),
                illegible=illegible(text),
            )
            for text, score, (start, end) in zip(
                question.response.statements, scores, pairwise(bounds), strict=True
            )
        )
        return replace(whole, sentences=tuple(sentences))

    def _off_loop(
        self, priority: Priority, function: Callable[[*Ts], T], *arguments: *Ts
    ) -> Awaitable[T]:
        return asyncio.get_running_loop().run_in_executor(
            self._threads[priority], function, *arguments
        )

    def _vocabulary(
        self, logits: NDArray[np.float32], recipe: Recipe, temperatures: tuple[float, ...]
    ) -> Vocabulary:
        top, taus = float(logits.max()), np.array(temperatures)
        below = logits - np.float32(top)
        sums = [np.exp(below / np.float32(tau)).sum(dtype=np.float64) for tau in taus]
        spellings = {
            names: (float(logits[yes]), float(logits[no]))
            for names, (yes, no) in self._tokenizer.spellings(recipe).items()
        }
        return Vocabulary(top / taus + np.log(sums), spellings)


def _characters(question: Question, recipe: Recipe) -> int:
    """Each choice counts for more, as it is also tokenized by itself."""
    parts = recipe.prompt, question.context, question.text, *question.descriptions
    return sum(map(len, parts)) + MOST_CHOICE_CHARACTERS * len(question.choices)
