"""Tests of new labels against a reference's answers. Each returns a count, or 0 if it passes."""

import math

import numpy as np
from scipy.special import bdtrc

from .evidence import Evidence, Flags, Floats, Indices, row_key

_MANY_ROWS, _MANY_FRACTION = 30, 0.05
_MIN_CONFIDENCE = 0.75
_MAX_SURE_ERROR_RATE, _MAX_CONFIDENT_ERROR_RATE = 0.25, 0.5
_SIGNIFICANCE = 0.01


def compute_conflict_threshold(active_row_count: int) -> int:
    """Return the number of corrections or picked mistakes that counts as many."""
    return min(_MANY_ROWS, math.ceil(_MANY_FRACTION * active_row_count))


def count_overturned_labels(old: Indices, new: Indices, predicted: Indices, threshold: int) -> int:
    """Count the labels changed away from `predicted`, unless as many are changed towards it."""
    overturned, corrected = (np.sum((old != new) & (labels == predicted)) for labels in (old, new))
    return int(overturned) if overturned >= threshold and overturned > corrected else 0


def count_contradicted_answers(rows: Evidence, p: Floats, is_sure: Flags) -> int:
    """Count the sure answers, or else the confident ones, that too many labels contradict.

    Confident answers are also tested for each question and answer, since one reversed question or
    two swapped classes are only a small fraction of all the rows.
    """
    claims = rows.affirms(p)
    is_wrong, keys = claims != rows.outcomes, row_key(rows.groups, rows.text_hashes)
    is_confident = np.where(claims, p, 1 - p) >= _MIN_CONFIDENCE
    pooled = np.zeros(len(rows), np.uint64)
    by_answer = row_key(rows.predict_labels(p).astype(np.uint64), rows.text_hashes)
    for mask, strata, max_rate in (
        (is_sure, pooled, _MAX_SURE_ERROR_RATE),
        (is_confident, pooled, _MAX_CONFIDENT_ERROR_RATE),
        (is_confident, by_answer, _MAX_CONFIDENT_ERROR_RATE),
    ):
        # Near-duplicates are one trial of the binomial test.
        trials = np.flatnonzero(mask)[np.unique(keys[mask], return_index=True)[1]]
        _, stratum, sizes = np.unique(strata[trials], return_inverse=True, return_counts=True)
        errors = np.bincount(stratum[is_wrong[trials]], minlength=len(sizes))
        if np.any(bdtrc(errors - 1, sizes, max_rate) * len(sizes) <= _SIGNIFICANCE):
            return int(np.sum(is_wrong & mask))
    return 0
