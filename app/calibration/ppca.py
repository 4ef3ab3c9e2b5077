"""Probabilistic PCA (Tipping and Bishop, 1999): a Gaussian of low rank plus isotropic noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

_AXES = 64
_SPARE_AXES = 32
_POWER_STEPS = 4
_LEAST_VARIANCE = 1e-12


@dataclass(frozen=True, eq=False)
class ProbabilisticPca:
    """`variances` along the orthonormal principal `axes`, and the noise `rest` across them."""

    mean: Vectors
    axes: Vectors
    variances: Vectors
    rest: float

    @classmethod
    def fit(cls, vectors: Vectors) -> "ProbabilisticPca":
        mean = vectors.mean(axis=0)
        return _decompose(mean, (vectors - mean) / len(vectors) ** 0.5, 0)

    def joined(self, vectors: Vectors, share: float) -> "ProbabilisticPca":
        """The mixture in which `vectors` have this share of the weight."""
        mean = vectors.mean(axis=0)
        parts = (
            self._factors() * (1 - share) ** 0.5,
            (vectors - mean) * (share / len(vectors)) ** 0.5,
            (mean - self.mean) * (share * (1 - share)) ** 0.5,
        )
        mean = share * mean + (1 - share) * self.mean
        return _decompose(mean, np.vstack(parts), (1 - share) * self.rest)

    def distances(self, vectors: Vectors) -> Vectors:
        """Squared Mahalanobis distance from the mean, over the plain distance.

        A short text's mean state is far out in every direction; the division forgives some of that.
        Adding the mean variance to each direction keeps rounding noise from counting.
        """
        offsets = vectors - self.mean
        # Unlike matmul, vecdot wakes no BLAS threads to compete with the model.
        along = np.square(np.vecdot(offsets[:, None], self.axes))
        squares = np.vecdot(offsets, offsets)
        axis_precisions, noise_precision = self._precisions
        across = np.maximum(squares - np.add.reduce(along, axis=1), 0)
        mahalanobis = np.vecdot(along, axis_precisions) + across * noise_precision
        return np.asarray(mahalanobis / np.sqrt(squares + _LEAST_VARIANCE))

    @cached_property
    def _precisions(self) -> tuple[Vectors, float]:
        """The inverse variances along the axes, and across them."""
        ridge = self.rest + (self.variances - self.rest).sum() / len(self.mean) + _LEAST_VARIANCE
        return 1 / (self.variances + ridge), 1 / (self.rest + ridge)

    def sample(self, count: int) -> Vectors:
        """The same Gaussian draws every time."""
        random = np.random.default_rng(0)
        along = random.standard_normal((count, len(self.axes)), np.float32) @ self._factors()
        across = random.standard_normal((count, len(self.mean)), np.float32)
        return np.asarray(self.mean + along + across * self.rest**0.5)

    def _factors(self) -> Vectors:
        return np.asarray(np.sqrt(np.maximum(self.variances - self.rest, 0))[:, None] * self.axes)


def _decompose(mean: Vectors, factors: Vectors, even: float) -> ProbabilisticPca:
    """Fit the covariance factorsᵀ factors + even × I, by randomised subspace iteration."""
    width = len(mean)
    count = min(_AXES, width // 2, len(factors))
    basis = np.random.default_rng(0).standard_normal((width, count + _SPARE_AXES), np.float32)
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(factors.T @ (factors @ basis)).Q
    _, spreads, turn = np.linalg.svd(factors @ basis, full_matrices=False)
    variances = spreads[:count] ** 2
    left = max(float(np.square(factors).sum() - variances.sum()), 0)
    rest = even + left / (width - count)
    return ProbabilisticPca(mean, turn[:count] @ basis.T, variances + even, rest)
