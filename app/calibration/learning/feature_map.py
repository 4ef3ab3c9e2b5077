"""Random features: a kernel that is not linear, and yet needs no labelled row to evaluate."""

import hashlib
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy.fftpack import dct  # The same transform as scipy.fft's, without its backend dispatch.

from .features import Vectors

_LEAST_VARIANCE = 0.01
"""As a share of the mean variance, so that a number which hardly varies is not magnified."""

_TINY = 1e-12


@dataclass(frozen=True, slots=True, eq=False)
class FeatureMap:
    """x ↦ (u, |Ru|), where u is x standardised to unit length and R a fixed random rotation.

    Products of these approximate the arc-cosine kernel (Cho and Saul, 2009). R flips signs and
    takes a cosine transform, so it needs no matrix, and n log n operations.
    """

    mean: Vectors
    spread: Vectors
    random_width: int

    @classmethod
    def fit(cls, vectors: Vectors, random_width: int) -> Self:
        variances = vectors.var(axis=0)
        spread = np.sqrt(variances + _LEAST_VARIANCE * variances.mean() + _TINY)
        return cls(vectors.mean(axis=0), spread, max(random_width, vectors.shape[1]))

    @property
    def width(self) -> int:
        return len(self.mean) + self.random_width

    def __call__(self, vectors: Vectors) -> Vectors:
        count = self.random_width
        units = np.divide(vectors - self.mean, self.spread, dtype=np.float32)
        units /= np.sqrt(np.vecdot(units, units) + _TINY)[:, None]
        signs = _get_signs(count, len(self.mean))
        signed = (units[:, None] * signs).reshape(len(units), signs.size)[:, :count]
        magnitudes = np.abs(dct(signed, norm="ortho", overwrite_x=True))
        # Less their expected value, and scaled so that this half has a length of about 1 too.
        magnitudes -= (2 / np.pi / count) ** 0.5
        magnitudes *= (1 - 2 / np.pi) ** -0.5
        return np.concatenate([units, magnitudes], axis=1)


@cache
def _get_signs(count: int, row_width: int) -> Vectors:
    """Return at least `count` scaled signs, in rows of `row_width`.

    They come from a hash, since stored heads depend on them and NumPy's generators may change.
    """
    digest = hashlib.shake_128(b"howsure").digest(-(-count // row_width) * row_width)
    bits = np.frombuffer(digest, np.uint8).reshape(-1, row_width) & 1
    return np.asarray((2.0 * bits - 1) * (row_width / count) ** 0.5, np.float32)
