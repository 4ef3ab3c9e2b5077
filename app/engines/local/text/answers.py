"""Answers as tokens: where to read the model's logits, and what they add up to for each answer."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..passes import Fork, Output, Tokens


@dataclass(frozen=True, slots=True)
class AnswerTree:
    """Answers of several tokens are told apart at each place where they part ways.

    Tokens on which no answers differ count for nothing, so a long answer is not penalised.
    """

    forks: tuple[Fork, ...]
    routes: tuple[tuple[tuple[int, int], ...], ...]
    """For each answer, the (fork, candidate) at each of its turns."""

    spelled: bool = False
    """Whether the one fork's candidates are every spelling of a yes word and a no word."""

    @classmethod
    def of_words(cls, firsts: Tokens, spellings: Iterable[int]) -> Self:
        """Read at their first tokens. The other spellings count only towards `mass`."""
        fork = Fork((), tuple(dict.fromkeys((*firsts, *spellings))))
        return cls((fork,), tuple(((0, index),) for index in range(len(firsts))), spelled=True)

    @classmethod
    def of(cls, answers: Sequence[Tokens]) -> Self:
        """No answer may be the beginning of another."""
        following: dict[Tokens, dict[int, int]] = {}
        for answer in answers:
            for n, token in enumerate(answer):
                candidates = following.setdefault(answer[:n], {})
                candidates.setdefault(token, len(candidates))
        forks = {
            prefix: i for i, prefix in enumerate(p for p in following if len(following[p]) > 1)
        }
        routes = tuple(
            tuple(
                (forks[answer[:n]], following[answer[:n]][token])
                for n, token in enumerate(answer)
                if answer[:n] in forks
            )
            for answer in answers
        )
        return cls(tuple(Fork(prefix, tuple(following[prefix])) for prefix in forks), routes)

    def logits(self, at_forks: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
        """The first fork's own logit, plus the log-probability of each later turn."""
        first, *later = at_forks[: len(self.forks)]
        if not later:
            return first[: len(self.routes)]
        terms = [first, *(logits - np.logaddexp.reduce(logits) for logits in later)]
        sums = [sum(terms[fork][candidate] for fork, candidate in route) for route in self.routes]
        return np.array(sums, np.float32)

    def mass(self, output: Output) -> float:
        """The chance that the model begins with an answer word; 1 for choices."""
        if not self.spelled:
            return 1.0
        logits = output.logits[0].tolist()
        # The normaliser is computed in a coarser precision, so it may be below a logit.
        normaliser = max(output.normaliser, *logits)
        return min(sum([math.exp(logit - normaliser) for logit in logits]), 1.0)
