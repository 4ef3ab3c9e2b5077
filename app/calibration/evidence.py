"""Labelled scores, and the ways to split them that depend on neither labels nor row order."""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from .prevalence import Unsupported

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Hashes = NDArray[np.uint64]
Indices = NDArray[np.intp]
_Hash = TypeVar("_Hash", int, Hashes)

FOLDS = 5
_MOST_FIXED_QUESTIONS = 256
_MOST_ASKED_ONCE = 0.1


@dataclass(frozen=True, slots=True, eq=False)
class Evidence:
    """Columns of equal length. An outcome is true where the event happened: the label is yes.

    The methods from `affirms` on are those that `ChoiceEvidence` answers otherwise.
    """

    sides: ClassVar[Mapping[bool, str]] = {True: "yes", False: "no"}
    """What an answer can claim of the event, and what reports call it."""

    loss_name: ClassVar[str] = "Brier score"

    scores: Floats
    outcomes: Flags
    context_hashes: Hashes
    text_hashes: Hashes
    excerpted: Flags
    _: KW_ONLY
    groups: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))
    """What near-copies share. Rows of different groups are independent. By default, contexts."""

    bare: Floats | None = None
    """The model's own output, where the scores are a head's."""

    looks: int = 1
    """The sizes at which the labels are certified, which share the risk (Bonferroni)."""

    sentences: "Evidence | None" = None
    """For checks: those that labels cover, of all the responses before any `take`."""

    def __post_init__(self) -> None:
        if not len(self.groups):
            object.__setattr__(self, "groups", self.context_hashes)
        object.__setattr__(self, "scores", np.asarray(self.scores, np.float64))
        object.__setattr__(self, "outcomes", np.asarray(self.outcomes, np.bool_))

    def __len__(self) -> int:
        return len(self.scores)

    def take(self, rows: Flags | Indices) -> Self:
        members = ((one.name, getattr(self, one.name)) for one in fields(self))
        columns: dict[str, Any] = {k: v[rows] for k, v in members if isinstance(v, np.ndarray)}
        return replace(self, **columns)

    def keys(self) -> Hashes:
        return row_key(self.context_hashes, self.text_hashes)

    def order(self) -> Indices:
        """An order of the rows that is the same however they arrived."""
        return np.lexsort((self.outcomes, self.scores, self.keys()))

    def certifying(self) -> Self:
        """The independent rows that a certificate counts: each group's one with the least key."""
        return self._one_per(self.groups)

    def one_per_context(self) -> Self:
        return self._one_per(self.context_hashes)

    def _one_per(self, owners: Hashes) -> Self:
        order = self.order()
        return self.take(order[np.unique(owners[order], return_index=True)[1]])

    def fixed_questions(self) -> frozenset[int] | None:
        return fixed_questions(self.text_hashes)

    def groups_by_question(self) -> dict[int, int]:
        first = np.unique(row_key(self.groups, self.text_hashes), return_index=True)[1]
        hashes, counts = np.unique(self.text_hashes[first], return_counts=True)
        return dict(zip(hashes.tolist(), counts.tolist(), strict=True))

    def folds(self, rows: "Evidence") -> Iterator[tuple[Self, Flags]]:
        """For each fold that holds any of `rows`: the other folds, and which those are."""
        seen = np.isin(rows.keys(), self.keys())
        for fold in held_out(self.groups):
            again = seen & np.isin(rows.context_hashes, self.context_hashes[fold])
            if again.any():
                yield self.take(~fold), again

    def affirms(self, p: Floats | float) -> Flags:
        """Whether the answer given at this probability claims that the event happened."""
        return np.asarray(p > 0.5)

    def predict_labels(self, p: Floats) -> Indices:
        """Return each row's answer at probability `p`, numbered as stored labels are."""
        return (~self.affirms(p)).astype(np.intp)

    def truths(self) -> NDArray[Any]:
        """The labels as they were given."""
        return self.outcomes

    def raw(self) -> Self:
        """With scores that owe nothing to any label."""
        return self if self.bare is None else replace(self, scores=self.bare, bare=None)

    def learned(self, output: Floats) -> Self:
        """With a head's scores, or for choices its logits. No row's may owe to its own group."""
        return replace(self, scores=output, bare=self.raw().scores)

    def refitted(self) -> Self:
        """As if only these rows had been labelled."""
        return self

    def rescored(self, rows: Self) -> Self:
        """Raw `rows` as a version fitted on these scores them, never knowing their own labels."""
        return rows

    def support(self) -> Floats | None:
        """How like the labelled rows of its answer each one is, where a head can say."""
        return None

    def classes(self) -> Iterator[tuple[str, Flags, Flags]]:
        """Each of a fixed set of choices, the rows labelled with it, and those that pick it."""
        return iter(())

    def unsupported(self, p: Floats) -> Unsupported | None:
        return None

    def commonest_share(self) -> float | None:
        return float(max(self.outcomes.mean(), 1 - self.outcomes.mean()))

    def exposed(self, yes: bool) -> Flags:
        """The rows that this answer gets wrong, if it is given without reading them."""
        return np.asarray(self.outcomes != yes)

    def auc_terms(self) -> tuple[Floats, float]:
        """One term for each row, and what divides their sum into AUC − 0.5."""
        positives = int(self.outcomes.sum())
        terms = (self.outcomes - positives / max(len(self), 1)) * centred_ranks(self.scores)
        return terms, positives * (len(self) - positives)

    def losses(self, p: Floats) -> Floats:
        return np.asarray((p - self.outcomes) ** 2)


def fixed_questions(text_hashes: Hashes) -> frozenset[int] | None:
    """The text hashes, if the rows keep to a small set of questions.

    The share of rows whose question occurs once is the chance of a new one (Good-Turing).
    """
    hashes, counts = np.unique(text_hashes, return_counts=True)
    varied = np.sum(counts == 1) > _MOST_ASKED_ONCE * len(text_hashes)
    return None if varied or len(hashes) > _MOST_FIXED_QUESTIONS else frozenset(hashes.tolist())


def centred_ranks(scores: Floats) -> Floats:
    """Ranks less their mean; tied scores share theirs."""
    _, group, counts = np.unique(scores, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - (counts + len(scores)) / 2)[group])


def row_key(context_hash: _Hash, text_hash: _Hash) -> _Hash:
    """A hash of the pair, under which each context ranks the same questions differently."""
    return scramble(context_hash ^ scramble(text_hash))


def twins(keys: Hashes, known: Hashes) -> tuple[Flags, Indices]:
    """Which of `keys` are among `known`, and where each of those last occurs there."""
    found, order = np.isin(keys, known), np.argsort(known, kind="stable")
    return found, order[np.searchsorted(known, keys[found], "right", order) - 1]


def scramble(value: _Hash) -> _Hash:
    """SplitMix64's finaliser: a one-to-one map of 64-bit integers that leaves no order."""
    mixed: Any = value
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = ((mixed ^ (mixed >> shift)) * factor) & 0xFFFFFFFFFFFFFFFF
    return cast(_Hash, mixed ^ (mixed >> 31))


def held_out(groups: Hashes) -> list[Flags]:
    """Grouped k-fold: whole groups are dealt out in turn, in the order of their hashes."""
    distinct, rank = np.unique(scramble(groups), return_inverse=True)
    return [rank % FOLDS == fold for fold in range(min(FOLDS, len(distinct)))]
