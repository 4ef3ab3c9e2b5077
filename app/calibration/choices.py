"""Top-label calibration: pick a choice, and calibrate the event "the pick is right"."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from calibration_store.version import ABSENT, Rows

from .bias_correction import BiasCorrection
from .evidence import Evidence, Flags, Floats, Indices, centred_ranks
from .near_copies import groups

_MOST_CORRECTION_ROWS = 10_000
# No other share may quite reach the answer's, or a client's argmax could pick another choice.
_RUNNER_UP = 1 - 1e-9


def pick_scores(logits: Floats) -> Floats:
    """The log-odds of the top choice against the rest. Of two, that is the gap between them."""
    ordered = np.sort(logits, axis=-1)
    return np.asarray(ordered[..., -1] - np.logaddexp.reduce(ordered[..., :-1], axis=-1))


def shares(logits: Floats, p: float) -> list[float]:
    """The top choice gets `p`, or the least that leaves it the largest.

    The others divide the rest by their softmax, and pass down whatever would outrank it.
    """
    first, *others = order = np.argsort(-logits, kind="stable")
    top = max(p, 1 / (1 + len(others) * _RUNNER_UP))
    tails = np.logaddexp.accumulate(logits[order[:0:-1]])[::-1]
    result, left = np.empty(len(logits)), 1 - top
    result[first] = top
    for index, part in zip(others, np.exp(logits[others] - tails), strict=True):
        result[index] = min(left * part, top * _RUNNER_UP)
        left -= result[index]
    return [float(share) for share in result]


@dataclass(frozen=True, slots=True, eq=False)
class ChoiceEvidence(Evidence):
    """A score is the pick's, and an outcome is true where the pick is the label."""

    sides: ClassVar[Mapping[bool, str]] = {True: "choice"}
    loss_name: ClassVar[str] = "Brier score plus error rate"

    logits: Floats
    """As the model or its head gave them, and `ABSENT` beyond a row's own choices."""

    labels: Indices
    picks: Indices
    choices: tuple[str, ...]
    """Each column's name. Empty where the choices vary from row to row."""

    correction: BiasCorrection
    """What corrects new rows. These rows' own scores never come from it."""

    @classmethod
    def of(cls, rows: Rows, choices: tuple[str, ...]) -> Self:
        """The model's own picks."""
        logits, labels = rows.logits.astype(np.float64), rows.labels.astype(np.intp)
        picks = logits.argmax(axis=1)
        scores, right = pick_scores(logits), picks == labels
        columns = rows.context_hashes, rows.text_hashes, rows.excerpted, logits, labels, picks
        return cls(scores, right, *columns, choices, BiasCorrection(), groups=groups(rows))

    def affirms(self, p: Floats | float) -> Flags:
        return np.ones_like(p, np.bool_)

    def predict_labels(self, p: Floats) -> Indices:
        return self.picks

    def truths(self) -> Indices:
        return self.labels

    def raw(self) -> Self:
        logits = self.logits if self.bare is None else self.bare
        return replace(self._picked(logits), logits=logits, bare=None, correction=BiasCorrection())

    def learned(self, output: Floats) -> Self:
        raw = self.raw()
        return replace(raw._picked(output), logits=output, bare=raw.logits)

    def refitted(self) -> Self:
        return replace(self, correction=self._fit()).rescored(self) if self._corrects() else self

    def rescored(self, rows: Self) -> Self:
        if not self._corrects():
            return rows
        corrected = self.correction.corrected(rows.logits)
        for others, again in self.folds(rows):
            corrected[again] = others._fit().corrected(rows.logits[again])
        return replace(rows._picked(corrected), correction=self.correction)

    def support(self) -> Floats | None:
        """Text of no known class may have a clear pick, but seldom a high logit for it."""
        return self.logits.max(axis=1) if self.bare is not None and len(self.choices) > 2 else None

    def classes(self) -> Iterator[tuple[str, Flags, Flags]]:
        return ((name, self.labels == i, self.picks == i) for i, name in enumerate(self.choices))

    def commonest_share(self) -> float | None:
        return float(np.bincount(self.labels).max() / len(self)) if self.choices else None

    def exposed(self, yes: bool) -> Flags:
        """Those without the commonest label or, where the choices vary, all."""
        commonest = np.bincount(self.labels, minlength=1).argmax() if self.choices else -1
        return np.asarray(self.labels != commonest)

    def auc_terms(self) -> tuple[Floats, float]:
        """Each choice against the rest, pooled. Where they vary, the label against its row."""
        if not self.choices:
            own = self.logits[np.arange(len(self)), self.labels][:, None]
            present = self.logits > ABSENT
            wins = np.sum(np.sign(own - self.logits) * present, axis=1)
            return wins / (2 * (present.sum(axis=1) - 1)), float(len(self))
        terms, pairs = np.zeros(len(self)), 0.0
        log_shares = self.logits - np.logaddexp.reduce(self.logits, axis=1, keepdims=True)
        for choice in np.unique(self.labels):
            right = self.labels == choice
            terms += (right - right.mean()) * centred_ranks(log_shares[:, choice])
            pairs += float(right.sum() * np.sum(~right))
        return terms, pairs

    def losses(self, p: Floats) -> Floats:
        """By Brier score alone, a version that is always wrong and says so would be perfect."""
        return np.asarray((p - self.outcomes) ** 2 + ~self.outcomes)

    def _picked(self, logits: Floats) -> Self:
        picks = logits.argmax(axis=1)
        return replace(self, scores=pick_scores(logits), outcomes=picks == self.labels, picks=picks)

    def _corrects(self) -> bool:
        return bool(self.choices) and self.bare is None

    def _fit(self) -> BiasCorrection:
        # By content alone, so that the rows' order cannot move even the last digit.
        order = np.lexsort((self.labels, self.logits[:, 0], self.keys()))[:_MOST_CORRECTION_ROWS]
        return BiasCorrection.fit(self.logits[order], self.labels[order])
