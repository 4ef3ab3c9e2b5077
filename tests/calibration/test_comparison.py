from dataclasses import replace

import numpy as np
import pytest

from howsure.calibration.calibrator import Calibrator
from howsure.calibration.comparison import compare_brier, estimate_auc


def compare_evidence(candidate, active, rescored=None):
    mask = np.ones(len(candidate), bool)
    return compare_brier(Calibrator(candidate), Calibrator(active), rescored or candidate, mask)


def beats_chance(rows):
    auc, margin = estimate_auc(rows)
    return auc - margin > 0.5


def test_sound_labels_beat_chance_and_inverted_ones_are_below_it(labelled):
    rows = labelled(200)
    assert beats_chance(rows)
    assert sum(estimate_auc(replace(rows, outcomes=~rows.outcomes))) < 0.5


@pytest.mark.parametrize("copies", [1, 10])
@pytest.mark.parametrize("every", [2, 15])
def test_unrelated_labels_seldom_beat_chance_even_when_rare_or_copied(labelled, every, copies):
    sets = (labelled(30, outcomes=np.arange(30) % every == 0) for _ in range(400))
    rows = np.repeat(np.arange(30), copies)
    assert np.mean([beats_chance(noise.take(rows)) for noise in sets]) < 0.05


def test_one_yes_that_ranks_first_is_too_few(labelled):
    rows = labelled(30, scores=np.arange(30.0), outcomes=np.arange(30) == 29)
    assert (estimate_auc(rows)[0], beats_chance(rows)) == (1, False)


@pytest.mark.parametrize("same_file", [False, True])
def test_a_worse_prompt_has_a_significantly_worse_brier_score(labelled, same_file):
    rows = labelled(1000)
    worse = replace(rows, scores=rows.scores + np.random.default_rng(1).normal(0, 4, 1000))
    brier = compare_evidence(worse, rows if same_file else labelled(2000), rows)
    assert brier.difference > brier.difference_lower_bound > 0.01


def test_the_same_file_again_ties_with_the_active_version(labelled):
    rows = labelled(300)
    assert compare_evidence(rows.take(np.arange(300)[::-1]), rows).difference == 0


def test_an_append_is_compared_on_the_rows_that_the_active_version_never_saw(labelled):
    rows = labelled(1000)
    brier = compare_evidence(rows, rows.take(np.arange(900)))
    assert brier.rows == 100 and brier.difference_lower_bound < 0.01
