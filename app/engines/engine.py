"""What the service needs of a model, wherever it runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from calibration_store.recipe import KindName, Recipe

from ..errors import HowsureError
from ..question import Question, Span
from .embedder import Embedder


class Priority(IntEnum):
    """Who waits for a reading. Lower goes first, and none starves."""

    LIVE = 0
    """Someone waits for this question, or for a few."""

    BULK = 1
    """One of a large batch."""

    BACKGROUND = 2
    """A job's row."""


@dataclass(frozen=True, slots=True)
class Vocabulary:
    """What the whole vocabulary shows at the answer's position."""

    normalisers: NDArray[np.float64]
    """logsumexp(logits / τ) for each temperature τ that was asked for."""

    spellings: Mapping[tuple[str, str], tuple[float, float]]
    """Logits of each (yes token, no token) that spells the answer words, the recipe's own first."""


@dataclass(frozen=True, slots=True)
class Reading:
    logits: NDArray[np.float32]
    """One for each of the question's choices, or else of the recipe's answers, in their order."""

    tokens: int
    features: NDArray[np.float32] | None = None
    """A pooled hidden state for the novelty check, where the engine has one."""

    vocabulary: Vocabulary | None = None
    excerpts: tuple[Span, ...] = ()
    """The characters that were read of the context as it was sent, unless all of it was."""

    state: NDArray[np.float32] | None = None
    """The final hidden state at the answer's first position, where the engine has one."""

    embedding: NDArray[np.float32] | None = None
    """The context's, where the scorer was asked for it."""

    answer_mass: float = 1.0
    """The chance that the reply begins with a yes or no word, in any case; 1 where not known."""

    sentences: tuple["Reading", ...] = ()
    """Those of a check. With a detector, the `state` of each is pooled from its own tokens."""

    illegible: bool = False
    """Whether a check's response has words that the model could not read."""

    def reversed(self) -> Self:
        """Of the opposite question: yes and no change places."""
        vocabulary = self.vocabulary and replace(
            self.vocabulary,
            spellings={names: (no, yes) for names, (yes, no) in self.vocabulary.spellings.items()},
        )
        return replace(self, logits=self.logits[::-1], vocabulary=vocabulary)


Work = tuple[Question, Recipe]
Outcome = Reading | HowsureError


class Engine(Protocol):
    """All but `model`, `start`, `close` and `healthy` need `start` to have finished."""

    @property
    def model(self) -> str:
        """The name that this model's calibrations are kept under; blank until a server tells it."""

    @property
    def remote(self) -> bool:
        """Whether another server runs the model, which can then change, or be down, at any time."""

    @property
    def embedder(self) -> Embedder:
        """The embedding model that goes with it, which is started only when it is needed."""

    @property
    def most_at_once(self) -> int:
        """How many questions are worth handing over in one call."""

    @property
    def outages(self) -> int:
        """Rises whenever that server cannot be reached."""

    @property
    def revision(self) -> str | None:
        """The commit of the weights, where they have one."""

    @property
    def healthy(self) -> bool:
        """False once the engine can make no more progress."""

    async def start(self, report: Callable[[str], None]) -> None:
        """Load and warm up off the event loop, reporting each stage. Raises `ModelFailure`.

        After `EngineUnavailable` it may be called again.
        """

    async def close(self) -> None:
        """Stop working, and fail the readings that still wait."""

    def default_recipe(self, kind: KindName = "yes_no") -> Recipe:
        """The prompt, answer words and context budget that suit this model."""

    def answer_tokens(self, recipe: Recipe) -> tuple[str, ...]:
        """Each answer word's token (none for a choice). A bad recipe is an `InvalidRequest`."""

    def estimate_seconds(self, question: Question, recipe: Recipe, shared: bool = False) -> float:
        """About how much of the engine's time a reading takes, without tokenizing.

        `shared` says that an earlier question of the same request has this context.
        """

    async def read_many(
        self, work: Sequence[Work], priority: Priority, temperatures: tuple[float, ...] = ()
    ) -> list[Outcome]:
        """Score up to `most_at_once`. Concurrent calls are batched; cancelling one drops its work.

        With `temperatures`, a yes/no reading has a `vocabulary`. A question's error is `TooLong`,
        `UnreadableText`, `RefusedText`, `NoScore`, `InvalidRequest` (the recipe),
        `EngineUnavailable` or `ModelFailure`. A check's sources are read whole, or else it is
        `OverBudget`; `checking.py` divides them.
        """

    async def check_many(self, work: Sequence[Work]) -> list[HowsureError | None]:
        """The errors that `read_many` would give for these texts, without running the model."""
