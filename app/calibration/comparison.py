"""The statistics that activation depends on: an AUC with its margin, and a paired Brier test."""

from dataclasses import dataclass

import numpy as np

from .calibrator import Calibrator
from .evidence import Evidence, Flags, Floats, Hashes, held_out, twins

_Z = 1.96
_MIN_UNSEEN_ROWS = 30


@dataclass(frozen=True, slots=True)
class BrierComparison:
    """Both versions on the same rows, out of sample. A positive difference favours the active."""

    rows: int
    candidate: float
    active: float
    difference: float
    difference_lower_bound: float


def estimate_auc(rows: Evidence) -> tuple[float, float]:
    """Return the AUC, which is one-vs-rest for choices, and half of its 95% interval.

    AUC − 0.5 is a sum of one term for each row, whose spread is taken about zero. Unlike DeLong's,
    that margin does not vanish when a handful of positives all rank first.
    """
    terms, pairs = rows.auc_terms()
    if not pairs:
        return 0.5, 0.5
    return round(0.5 + float(terms.sum()) / pairs, 12), _compute_margin(terms / pairs, rows.groups)


def compare_brier(
    candidate: Calibrator, active: Calibrator, rescored: Evidence, mask: Flags
) -> BrierComparison | None:
    """Compare two versions on the candidate's rows in `mask`.

    `rescored` is those rows as `active` scores them, with near-duplicates of its own rows in their
    groups.
    """
    active_rows = active.evidence
    seen, indices = twins(rescored.keys(), active_rows.keys())
    active_p = active.probabilities(rescored)
    for fold in held_out(active_rows.groups):
        if (copies := ~seen & np.isin(rescored.groups, active_rows.groups[fold])).any():
            without_fold = type(active)(active_rows.take(~fold).refitted())
            active_p[copies] = without_fold.probabilities(rescored.take(copies))
    compared = ~seen
    if compared.sum() < _MIN_UNSEEN_ROWS:
        # The same file again, perhaps with another prompt: the active one goes out of fold too.
        # A row whose label is in dispute is evidence for neither.
        compared[seen] = rescored.truths()[seen] == active_rows.truths()[indices]
        active_p[seen] = _predict_out_of_fold(active)[indices]
    if not compared.any():
        return None
    new = candidate.evidence.losses(_predict_out_of_fold(candidate))[mask][compared]
    old = rescored.losses(active_p)[compared]
    difference, groups = float(np.mean(new - old)), candidate.evidence.groups[mask][compared]
    margin = _compute_margin((new - old - difference) / len(new), groups)
    return BrierComparison(
        len(new), float(new.mean()), float(old.mean()), difference, difference - margin
    )


def _predict_out_of_fold(calibrator: Calibrator) -> Floats:
    rows, p = calibrator.evidence, np.empty(len(calibrator.evidence))
    for fold in held_out(rows.groups):
        p[fold] = type(calibrator)(rows.take(~fold).refitted()).probabilities(rows.take(fold))
    return p


def _compute_margin(terms: Floats, groups: Hashes) -> float:
    """Half the 95% interval of a sum, from its standard error clustered by group."""
    totals = np.bincount(np.unique(groups, return_inverse=True)[1], terms)
    return _Z * float(np.sqrt(np.sum(totals**2)))
