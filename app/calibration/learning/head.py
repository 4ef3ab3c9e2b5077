"""A head: ridge regression on each block of features, stacked with the model's own logits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..evidence import Floats, Hashes, Indices, scramble
from .feature_map import FeatureMap
from .features import EMBEDDING, Blocks, FeatureTable, Vectors
from .prototypes import Prototypes
from .ridge import fit_ridge
from .stacking import fit_stack

MOST_ROWS = 20_000
"""The most that teach one head. Any others are scored by it as new rows are."""

_FOLDS = 100
# Few rows need the finer kernel, and many could not afford it.
_FEW_ROWS, _WIDE, _NARROW = 2560, 4096, 2048
# Many classes gain more from the random features than two do.
_RANDOM_SHARE_OF_TWO, _RANDOM_SHARE_OF_MORE = 0.3, 0.6
_MOST_LOGIT = 50
_CHUNK = 512
_FEW_PRODUCTS = 256


@dataclass(frozen=True, slots=True, eq=False)
class Term:
    """What one block adds to each answer's logit."""

    feature_map: FeatureMap
    weights: Vectors
    """One row for each answer."""

    def __call__(self, vectors: Vectors) -> Vectors:
        mapped = self.feature_map(vectors)
        if len(mapped) * len(self.weights) > _FEW_PRODUCTS:
            return mapped @ self.weights.T
        # Unlike matmul, vecdot wakes no BLAS threads to compete with the model.
        return np.asarray(np.vecdot(mapped[:, None], self.weights))


@dataclass(frozen=True, slots=True, eq=False)
class Head:
    scale: float
    offsets: Floats
    terms: Mapping[str, Term]
    """Empty where no block helps: the head then only rescales."""

    prototypes: Prototypes | None = None

    def logits(self, bare: Floats, blocks: Blocks) -> Floats:
        logits = self.scale * _centred(bare) + self.offsets + self.learned(blocks)
        if self.prototypes:
            logits -= self.prototypes.penalties(blocks[EMBEDDING], logits)
        return logits

    def learned(self, blocks: Blocks) -> Vectors | float:
        """What the features add."""
        return sum((term(blocks[name]) for name, term in self.terms.items()), 0.0)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays: dict[str, NDArray[Any]] = {"scale": np.array([self.scale]), "offsets": self.offsets}
        for name, term in self.terms.items():
            arrays[f"{name}.mean"] = term.feature_map.mean
            arrays[f"{name}.spread"] = term.feature_map.spread
            arrays[f"{name}.weights"] = term.weights.astype(np.float16)
        return arrays | (self.prototypes.to_arrays() if self.prototypes else {})

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], answers: int) -> Self:
        """Raises `ValueError` or `LookupError` if they are not shaped as `to_arrays` gives them."""
        terms = {}
        for name in (key.removesuffix(".mean") for key in arrays if key.endswith(".mean")):
            mean, spread, weights = (
                arrays[f"{name}.{part}"].astype(np.float32)
                for part in ("mean", "spread", "weights")
            )
            [own], [rows, width] = mean.shape, weights.shape
            if spread.shape != (own,) or spread.min() <= 0 or rows != answers or width < 2 * own:
                raise ValueError(f"The weights for {name} do not fit together.")
            terms[name] = Term(FeatureMap(mean, spread, width - own), weights)
        offsets = arrays["offsets"].astype(np.float64).reshape(answers)
        prototypes = None
        if "class_means" in arrays:
            width = len(terms[EMBEDDING].feature_map.mean)
            prototypes = Prototypes.from_arrays(arrays, answers, width)
        return cls(float(arrays["scale"].item()), offsets, terms, prototypes)


def fit_head(
    bare: Floats, labels: Indices, groups: Hashes, table: FeatureTable, places: Indices
) -> tuple[Head, Floats]:
    """The head, and each row's logits from a fit that saw no label of its group.

    The rows' features are at `places` in `table`.
    """
    # By content, so that the order in which the rows came cannot matter.
    order = np.lexsort((labels, bare[:, 0], scramble(groups)))
    taught, others = order[:MOST_ROWS], order[MOST_ROWS:]
    logits = np.empty_like(bare)
    head, logits[taught] = _fit(bare[taught], labels[taught], groups[taught], table, places[taught])
    logits[others] = apply(head, bare[others], table, places[others])
    return head, logits


def apply(head: Head, bare: Floats, table: FeatureTable, places: Indices) -> Floats:
    """The head's logits for any number of rows, a few at a time."""
    logits = np.empty_like(bare)
    for start in range(0, len(bare), _CHUNK):
        part = slice(start, start + _CHUNK)
        logits[part] = head.logits(bare[part], table.blocks(head.terms, places[part]))
    return logits


def _fit(
    bare: Floats, labels: Indices, groups: Hashes, table: FeatureTable, places: Indices
) -> tuple[Head, Floats]:
    _, group, sizes = np.unique(scramble(groups), return_inverse=True, return_counts=True)
    folds = [np.flatnonzero(group % _FOLDS == fold) for fold in range(min(_FOLDS, len(sizes)))]
    targets = np.eye(bare.shape[1], dtype=np.float32)[labels]
    share = _RANDOM_SHARE_OF_TWO if bare.shape[1] == 2 else _RANDOM_SHARE_OF_MORE
    maps, gains, ridges = {}, {}, {}
    for name in table.names:
        vectors = table.get(name, places)
        maps[name] = FeatureMap.fit(vectors, _WIDE if len(labels) <= _FEW_ROWS else _NARROW)
        widths = [vectors.shape[1], maps[name].random_width]
        gains[name] = np.repeat(np.sqrt([1 - share, share], dtype=np.float32), widths)
        ridges[name] = fit_ridge(_design(maps[name], gains[name], vectors), targets, folds)

    centred, log_counts = _centred(bare), np.log1p(targets.sum(axis=0, dtype=np.float64))
    leanings, log_counts = centred.mean(axis=0), log_counts - log_counts.mean()
    predictions = {name: ridge.out_of_fold.astype(np.float64) for name, ridge in ridges.items()}
    stack = fit_stack(centred - leanings, log_counts, predictions, labels, 1 / sizes[group])

    offsets = stack.prior * log_counts - stack.scale * leanings
    logits, terms = stack.scale * centred + offsets, {}
    for name, weight in stack.weights.items():
        logits += weight * predictions[name]
        offsets = offsets + weight * ridges[name].intercepts
        weights = np.ascontiguousarray(weight * gains[name] * ridges[name].weights.T, np.float16)
        terms[name] = Term(maps[name], weights.astype(np.float32))
    if bare.shape[1] == 2 or EMBEDDING not in terms:
        return Head(stack.scale, offsets, terms), logits
    prototypes, penalties = Prototypes.fit(table.get(EMBEDDING, places), labels, groups, logits)
    return Head(stack.scale, offsets, terms, prototypes), logits - penalties


def _design(feature_map: FeatureMap, gains: Vectors, vectors: Vectors) -> Vectors:
    design = np.ones((len(vectors), feature_map.width + 1), np.float32)
    for start in range(0, len(vectors), _CHUNK):
        part = slice(start, start + _CHUNK)
        design[part, :-1] = gains * feature_map(vectors[part])
    return design


def _centred(bare: Floats) -> Floats:
    # Plain ufuncs: for one row, the Python wrappers of `mean` and `clip` take most of the time.
    centred = bare - np.add.reduce(bare, axis=1, keepdims=True) / bare.shape[1]
    return np.asarray(np.minimum(np.maximum(centred, -_MOST_LOGIT), _MOST_LOGIT))
