"""What a kind of question must say: how it is put to a model, and what its logits mean."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from calibration_store.recipe import Recipe
from calibration_store.version import Rows

from ..calibration.calibrator import Verdict
from ..calibration.evidence import Evidence
from ..question import Question

Family = Literal["encoder-decoder", "chat", "completion"]
Logits = NDArray[np.floating[Any]]
DefaultPrompts = Mapping[Family, tuple[str, tuple[str, ...]]]
"""The prompt and the answer words for each family of model."""


@dataclass(frozen=True, slots=True)
class Kind(ABC):
    default_calibration: ClassVar[str]
    event: ClassVar[str]
    """What `p_single` is the probability of, in a word."""

    purpose: ClassVar[str]
    """What is said of its calibration to someone who asks another kind of question."""

    has_choices: ClassVar[bool] = False
    """Whether each question brings its own answers, in place of the recipe's words."""

    has_response: ClassVar[bool] = False
    """Whether each question is a response to check, sentence by sentence."""

    prompts: ClassVar[DefaultPrompts]
    probes: ClassVar[tuple[Question, ...]]
    """Versions hold these questions' scores, so they can never be edited or reordered.

    Their answers are arguable: mid-range scores are the ones that move when a model changes.
    """

    recipe: Recipe

    @property
    def words(self) -> tuple[str, ...]:
        """The answer words, if it has any."""
        return self.shared_recipe.answers

    @property
    def asks_directly(self) -> bool:
        """Whether the prompt is one of ours, or adds no words to the question."""
        prompt = self.recipe.prompt
        ours = any(prompt == usual for usual, _ in self.prompts.values())
        return ours or prompt.split() == ["{context}", "{question}"]

    @property
    def choices(self) -> tuple[str, ...]:
        """The fixed set, if there is one."""
        return ()

    @property
    def shared_recipe(self) -> Recipe:
        """The same for all recipes that give one question the same logits."""
        return self.with_choices(())

    @property
    def brief(self) -> Recipe | None:
        """With a default prompt's list of choices left out, if it has one that can be."""
        return None

    @property
    def in_full(self) -> Recipe:
        """The reverse of `brief`."""
        return self.recipe

    def with_choices(self, choices: tuple[str, ...]) -> Recipe:
        return self.recipe

    def with_prompt(self, prompt: str) -> Recipe:
        return replace(self.recipe, prompt=prompt)

    @abstractmethod
    def with_words(self, typed: str) -> Recipe: ...

    @abstractmethod
    def evidence(self, rows: Rows) -> Evidence:
        """Raw: nothing in it is fitted yet."""

    @abstractmethod
    def learned(self, rows: Rows) -> Evidence:
        """With the heads' scores, if the rows have them."""

    def posed(self, question: Question) -> Question:
        """The question as the model is to read it."""
        return question

    def knows(self, question: Question, fitted: Evidence) -> bool:
        """Whether its possible answers are like those of the labelled rows."""
        return True

    def corrected(self, question: Question, logits: Logits, fitted: Evidence) -> Logits:
        return logits

    @abstractmethod
    def score(self, logits: Logits) -> float: ...

    @abstractmethod
    def answer(
        self, question: Question, logits: Logits, verdict: Verdict
    ) -> tuple[str, dict[str, float] | None]:
        """The answer, and each choice's share."""
