"""Out-of-distribution detection, by a hidden state's Mahalanobis distance from the rows'."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InvalidRequest
from .evidence import Flags, Floats, Hashes, held_out, scramble
from .ppca import ProbabilisticPca

Features = NDArray[np.float32]

FLAG_RATE = 0.03
MOST_ROWS = 8192
_QUANTILES = 1000
_STAND_INS = 256
_TINY = 1e-12


def sampled_rows(hashes: Hashes) -> Flags:
    """The rows whose features are worth keeping until the fit: at most `MOST_ROWS`, by hash."""
    sampled = np.zeros(len(hashes), np.bool_)
    sampled[np.argsort(scramble(hashes))[:MOST_ROWS]] = True
    return sampled


@dataclass(frozen=True, slots=True, eq=False)
class Novelty:
    rows: int
    pca: ProbabilisticPca
    distances: Floats
    """Evenly spaced quantiles of the labelled rows' distances, each measured out of fold."""

    @classmethod
    def fit(cls, features: Features, context_hashes: Hashes, rows: int | None = None) -> "Novelty":
        """Summarise one vector for each row; `rows` is how many they were sampled from."""
        vectors, contexts = _sample(features, context_hashes)
        # A lone context leaves no others to judge it by.
        distances = _out_of_fold(
            vectors,
            contexts,
            lambda others: ProbabilisticPca.fit(others if len(others) else vectors),
        )
        return cls(rows or len(features), ProbabilisticPca.fit(vectors), _quantiles(distances))

    def extended(
        self, features: Features, context_hashes: Hashes, rows: int | None = None
    ) -> "Novelty":
        """The summary of the old rows and these new ones, of which there may be few or none."""
        if not len(features):
            return self
        added = rows or len(features)
        vectors, contexts = _sample(features, context_hashes)

        def with_old(new: Features) -> ProbabilisticPca:
            weight = added * len(new) / len(vectors)
            return self.pca.joined(new, weight / (weight + self.rows)) if len(new) else self.pca

        pca, new = with_old(vectors), _out_of_fold(vectors, contexts, with_old)
        share = added / (added + self.rows)
        old = self._distances_from(pca, share)
        weights = np.repeat([(1 - share) / len(old), share / len(new)], [len(old), len(new)])
        return Novelty(self.rows + added, pca, _quantiles(np.append(old, new), weights))

    def flags_all(self, features: Features) -> Flags:
        threshold = self.distances[round((1 - FLAG_RATE) * len(self.distances))]
        return np.asarray(~(self.pca.distances(_unit(features)) <= threshold))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {
            "rows": np.array([self.rows], np.int64),
            "mean": self.pca.mean,
            "axes": self.pca.axes.astype(np.float16),
            "variances": self.pca.variances,
            "rest": np.array([self.pca.rest]),
            "distances": self.distances,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "Novelty":
        """Raises `InvalidRequest` if they are not shaped as `to_arrays` gives them."""
        width, count = (np.size(arrays.get(name, ())) for name in ("mean", "variances"))
        shapes = {"mean": (width,), "axes": (count, width), "variances": (count,)}
        shapes |= {"rows": (1,), "rest": (1,), "distances": (_QUANTILES,)}
        if {name: array.shape for name, array in arrays.items()} != shapes:
            raise InvalidRequest(
                "The calibration's summary of features is damaged. Export or fit it again."
            )
        mean, axes, variances = (
            arrays[n].astype(np.float32) for n in ("mean", "axes", "variances")
        )
        pca = ProbabilisticPca(mean, axes, variances, arrays["rest"].item())
        return cls(arrays["rows"].item(), pca, arrays["distances"])

    def _distances_from(self, grown: ProbabilisticPca, new_share: float) -> Floats:
        """About how far the old rows would be from a grown model, out of fold.

        Their vectors are gone, so draws from the old model stand in. Real held-out rows lie further
        out than such draws, by a factor whose logarithm falls in proportion as the rows grow.
        """
        stand_ins = self.pca.sample(_STAND_INS)
        before, after = (c.distances(stand_ins).mean() + _TINY for c in (self.pca, grown))
        excess = (self.distances.mean() + _TINY) / before
        return np.asarray(self.distances * after / before / excess**new_share)


def side_by_side(blocks: Sequence[Features]) -> Features:
    """Several blocks of features as one, in which each counts the same."""
    return blocks[0] if len(blocks) == 1 else np.concatenate([*map(_unit, blocks)], axis=1)


def _unit(features: Features) -> Features:
    lengths = np.sqrt(np.vecdot(features, features))[:, None]
    return np.asarray(features / np.maximum(lengths, _TINY), np.float32)


def _sample(features: Features, context_hashes: Hashes) -> tuple[Features, Hashes]:
    """At most `MOST_ROWS` unit vectors, in an order that does not depend on how they arrived."""
    rows = np.lexsort((features[:, 0], scramble(context_hashes)))[:MOST_ROWS]
    return _unit(features[rows]), context_hashes[rows]


def _out_of_fold(
    vectors: Features, contexts: Hashes, fit: Callable[[Features], ProbabilisticPca]
) -> Floats:
    distances = np.empty(len(vectors))
    for fold in held_out(contexts):
        distances[fold] = fit(vectors[~fold]).distances(vectors[fold])
    return distances


def _quantiles(distances: Floats, weights: Floats | None = None) -> Floats:
    levels = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    return np.quantile(distances, levels, method="inverted_cdf", weights=weights)
