"""The `Engine` for a model that another server runs."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from calibration_store.recipe import KindName, Recipe

from ...errors import (
    EngineUnavailable,
    HowsureError,
    InvalidRequest,
    ModelFailure,
    NoScore,
    OverBudget,
    RefusedText,
    TooLong,
    awaited,
    caught,
)
from ...kinds import kind_of
from ...question import Question, Span
from ...wording import is_open
from ..embedder import Embedder
from ..engine import Outcome, Priority, Reading, Vocabulary, Work
from ..excerpts import EXCERPT_CHARACTERS, Excerpter, joined
from .adapter import TRIAL, Adapter, PromptText, Scores
from .client import Client
from .context_limit import ContextLimit
from .refusals import Rejected
from .served import find_served

# With no tokenizer, length is judged in UTF-8. English has over four, and Chinese about three.
_BYTES_A_TOKEN = 3
_LEAST_EXCERPT_CHARACTERS = 100
_VOTES = " For a model that shows no log-probabilities, use --engine openai --score votes."


class RemoteEngine:
    revision = None
    remote = True
    most_at_once = 1
    # Starting this process again would not mend the server.
    healthy = True

    def __init__(
        self, client: Client, adapter: Adapter, model: str = "", tokens: int | None = None
    ) -> None:
        """The server is asked for a blank `model`'s name, and for the `tokens` that it reads."""
        self.model = model
        self._client, self._adapter, self._tokens = client, adapter, tokens
        self._excerpter = Excerpter()
        # A GPU on this machine is likely to be the server's, and full.
        self.embedder = Embedder.on("cpu")

    @property
    def outages(self) -> int:
        return self._client.outages

    async def start(self, report: Callable[[str], None]) -> None:
        subject = f"Could not use the engine at {self._client.url}."
        try:
            served = await find_served(self._client, self.model)
            await self._adapter.start(served)
        except EngineUnavailable as error:
            reason = self._client.explained(error)
            raise EngineUnavailable(f"{subject} {reason}", error.retry_after) from None
        except ModelFailure as error:
            fix = _VOTES if isinstance(error, Rejected) and "logprobs" in error.said else ""
            raise ModelFailure(f"{subject} {self._client.explained(error)}{fix}") from None
        self.model = served.name
        read = self._adapter.tokens_read
        self._limit = ContextLimit(served.tokens, self._tokens, self._client, read)

    async def close(self) -> None:
        await self._client.close()

    def default_recipe(self, kind: KindName = "yes_no") -> Recipe:
        recipe = self._adapter.default_recipe(kind, max(self._limit.room * 7 // 8, 1))
        return replace(recipe, request_fields=self._client.fields.digests)

    def answer_tokens(self, recipe: Recipe) -> tuple[str, ...]:
        if recipe.detector:
            raise InvalidRequest("Its detector reads states that no remote engine shows.")
        self._adapter.render(TRIAL, recipe)
        return kind_of(recipe).words

    def estimate_seconds(self, question: Question, recipe: Recipe, shared: bool = False) -> float:
        return self._client.limiter.seconds_each * self._adapter.requests(recipe)

    async def check_many(self, work: Sequence[Work]) -> list[HowsureError | None]:
        frames = (caught(self._frame, *item) for item in work)
        return [frame if isinstance(frame, HowsureError) else None for frame in frames]

    async def read_many(
        self, work: Sequence[Work], priority: Priority, temperatures: tuple[float, ...] = ()
    ) -> list[Outcome]:
        return [await awaited(self.read(*item, priority, temperatures)) for item in work]

    async def read(
        self,
        question: Question,
        recipe: Recipe,
        priority: Priority,
        temperatures: tuple[float, ...] = (),
    ) -> Reading:
        try:
            scores, excerpts = await self._score(question, recipe, priority)
        except NoScore:
            usual = recipe.prompt == self.default_recipe().prompt and not question.choices
            if not (usual and is_open(question.text)):
                raise
            # The model is right to say neither word, and that is the answer: `not_yes_no`.
            scores, excerpts = Scores([0.0, 0.0], 0, answer_mass=0.0), ()
        # Log-probabilities show the whole vocabulary at one temperature alone.
        whole = self._adapter.normalised and temperatures == (1.0,) and not question.choices
        vocabulary = Vocabulary(np.zeros(1), {}) if whole else None
        logits = np.array(scores.logits, np.float32)
        return Reading(
            logits, scores.tokens, None, vocabulary, excerpts, answer_mass=scores.answer_mass
        )

    async def _score(
        self, question: Question, recipe: Recipe, priority: Priority
    ) -> tuple[Scores, tuple[Span, ...]]:
        """The whole context if the server reads all of it, or else excerpts that it does."""
        before, after, most_bytes = self._frame(question, recipe)

        async def attempt(context: str) -> Scores | None:
            if len(context) > most_bytes or _size(context) > most_bytes:
                return None
            return await self._whole(
                PromptText(question, recipe, before + context, after), priority
            )

        if scores := await attempt(question.context):
            return scores, ()
        if question.response:
            raise OverBudget
        budget = recipe.context_budget
        if _size(question.context) <= most_bytes:
            # The server itself would not read it, which tells more than the budget does.
            budget = min(budget, self._limit.uncut_room)
        room = min(max(EXCERPT_CHARACTERS, budget), len(question.context) // 2)
        while room >= _LEAST_EXCERPT_CHARACTERS:
            spans = await asyncio.to_thread(self._excerpter.choose, question, room)
            if scores := await attempt(joined(question.context, spans)):
                return scores, await asyncio.to_thread(self._excerpter.locate, question, spans)
            room //= 2
        raise self._long_question()

    async def _whole(self, prompt: PromptText, priority: Priority) -> Scores | None:
        """None unless the server has surely read all of the prompt."""
        try:
            scores = await self._accepted(prompt, priority)
        except Rejected as error:
            if error.too_long:
                return None
            raise ModelFailure(error.detail) from None
        size = _size(prompt.passage + prompt.request) + _unlisted(prompt.question, prompt.recipe)
        return scores if await self._limit.read_whole(size, scores.tokens) else None

    async def _accepted(self, prompt: PromptText, priority: Priority) -> Scores:
        """Services refuse a text in many words. It is the text if ours is read, and it is not."""
        try:
            return await self._adapter.score(prompt, priority)
        except Rejected as error:
            if error.too_long or not error.may_be_the_text:
                raise
        try:
            await self._adapter.tokens_read(TRIAL.context)
        except Rejected as error:
            raise ModelFailure(self._client.explained(error)) from None
        try:
            return await self._adapter.score(prompt, priority)
        except Rejected as error:
            if error.too_long or not error.may_be_the_text:
                raise
            who = "The engine's content filter" if error.filtered else "The engine"
            raise RefusedText(
                f"{who} refuses this text, though it reads others. Have a person answer it."
            ) from None

    def _frame(self, question: Question, recipe: Recipe) -> tuple[str, str, int]:
        """The text before and after the context, and the most bytes that go between."""
        before, after = self._adapter.render(question, recipe)
        room = self._limit.room * _BYTES_A_TOKEN
        taken = _size(before + after) + _unlisted(question, recipe)
        if taken > room * 3 // 4:
            raise OverBudget if question.response else self._long_question()
        return before, after, min(recipe.context_budget * _BYTES_A_TOKEN, room - taken)

    def _long_question(self) -> TooLong:
        return TooLong(
            f"With its prompt and any choices, the question leaves its context no room in the "
            f"{self._limit.room:,} tokens that the engine is given. Shorten it, or raise the "
            "limit: at the server, or with --engine-context."
        )


def _size(text: str) -> int:
    return len(text.encode())


def _unlisted(question: Question, recipe: Recipe) -> int:
    """The size of the choices, if they go beside the prompt."""
    listed = "{choices}" in recipe.prompt
    return 0 if listed else _size("".join((*question.choices, *question.descriptions)))
