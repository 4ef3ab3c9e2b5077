from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn.metrics import precision_recall_fscore_support

from calibration_store.version import ABSENT, Rows
from howsure.calibration.bias_correction import BiasCorrection
from howsure.calibration.calibrator import Calibrator
from howsure.calibration.choices import ChoiceEvidence, pick_scores, shares
from howsure.calibration.comparison import compare_brier, estimate_auc
from howsure.calibration.evidence import held_out
from howsure.calibration.report import evaluation_report, out_of_fold_report

BIAS = np.array([0, 4, -3])


def drawn(count, seed=0, signal=2.0, prior=(0, 0, 0), bias=BIAS, fixed=True):
    """Labels follow softmax(prior + signal × noise), and the model says bias + 3 × noise."""
    random = np.random.default_rng(seed)
    noise = random.normal(size=(count, len(prior)))
    labels = (prior + signal * noise + random.gumbel(size=noise.shape)).argmax(axis=1)
    hashes = random.integers(0, 2**64, (3, count), np.uint64)
    logits = (bias + 3 * noise).astype(np.float32)
    choices = tuple(map(str, range(len(prior)))) if fixed else ()
    return ChoiceEvidence.of(Rows(*hashes, logits, labels, np.zeros(count, bool)), choices)


def report_of(rows):
    return out_of_fold_report(Calibrator(rows.refitted()))


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(
    st.lists(st.floats(-1e4, 1e4) | st.sampled_from([0.0, 1.0]), min_size=2, max_size=255),
    st.floats(0, 1),
)
def test_shares_sum_to_one_in_the_logits_order_and_the_pick_has_p_where_it_can(logits, p):
    logits = np.array(logits)
    each, pick = np.array(shares(logits, p)), logits.argmax()
    assert each.sum() == pytest.approx(1, abs=1e-9)
    assert each.min() >= 0
    assert np.delete(each, pick).max() < each[pick]
    assert (np.diff(each[np.argsort(-logits, kind="stable")]) < 1e-9).all()
    if p > 1 / len(logits) + 1e-9:
        assert each[pick] == p
    assert each[pick] == pytest.approx(max(p, 1 / len(logits)))


def test_an_uncorrected_pick_has_the_models_own_probabilities():
    logits = np.array([0.5, 2, -1, 1])
    p = expit(pick_scores(logits))
    assert shares(logits, p) == pytest.approx(softmax(logits))
    assert pick_scores(np.append(logits, ABSENT)) == pick_scores(logits)


def test_the_lean_that_made_the_labels_is_found():
    rows = drawn(5000)
    bias = BiasCorrection.fit(rows.logits, rows.labels)
    assert bias.scale == pytest.approx(2 / 3, abs=0.04)
    assert bias.offsets - bias.offsets[0] == pytest.approx(-2 / 3 * BIAS, abs=0.2)


def test_the_order_of_rows_changes_no_digit():
    rows = drawn(400)
    shuffled = rows.take(np.random.default_rng(1).permutation(400))
    assert (
        rows.refitted().correction.offsets.tolist()
        == shuffled.refitted().correction.offsets.tolist()
    )
    assert report_of(rows) == report_of(shuffled)


def test_no_row_is_scored_by_a_lean_that_saw_its_fold():
    rows = drawn(200)
    fold = held_out(rows.context_hashes)[0]
    relabelled = replace(rows, labels=np.where(fold, 2, rows.labels)).raw()
    same = rows.refitted().scores == relabelled.refitted().scores
    assert same.tolist() == fold.tolist()


def test_many_choices_on_few_rows_report_no_more_than_chance():
    useless = {"signal": 0, "prior": np.zeros(20), "bias": 0}
    sets = [drawn(40, seed, **useless).refitted() for seed in range(20)]
    in_sample = [
        rows.correction.corrected(rows.logits).argmax(axis=1) == rows.labels for rows in sets
    ]
    assert np.mean([rows.outcomes for rows in sets]) < 0.07 < np.mean(in_sample)


def test_a_weak_model_with_a_strong_lean_beats_the_commonest_label_and_holds_on_new_rows():
    weak = {"signal": 0.6, "prior": np.log([0.6, 0.32, 0.08])}
    rows = drawn(2000, **weak)
    report = report_of(rows)
    assert report.accuracy > report.commonest_share > report.raw.accuracy
    assert report.brier < report.constant_brier
    assert report.precision is None
    fresh = drawn(5000, seed=1, **weak)
    assert evaluation_report(Calibrator(rows.refitted()), fresh, np.zeros(5000, bool)).ece < 0.05


def test_always_the_commonest_label_is_not_sure_but_an_accurate_model_is():
    blind = report_of(drawn(3000, signal=0, prior=np.log([0.96, 0.02, 0.02])))
    assert blind.accuracy > 0.95
    assert blind.coverage == 0
    accurate = report_of(drawn(1000, signal=100))
    assert accurate.coverage > 0.9


def test_a_pick_that_is_surely_wrong_is_not_sure():
    calibrator = Calibrator(drawn(3000, signal=-9, bias=0, fixed=False))
    verdict = calibrator.judge(6.0, 0, False)
    assert verdict.confidence == verdict.p_single < 0.1
    assert verdict.unsure_because == "close_call"


@pytest.mark.parametrize("fixed", [True, False])
def test_only_labels_that_follow_the_model_beat_chance(fixed):
    def beats_chance(seed=0, **world):
        auc, margin = estimate_auc(drawn(100, seed, fixed=fixed, **world).refitted())
        return auc - margin > 0.5

    assert beats_chance()
    assert not beats_chance(signal=-2)
    prior = (2, 0, -1) if fixed else (0, 0, 0)
    assert np.mean([beats_chance(seed, signal=0, prior=prior) for seed in range(40)]) <= 0.05


def test_a_less_accurate_version_loses_however_well_it_knows_that():
    rows = drawn(1000, bias=0, fixed=False)
    worse = replace(rows, logits=rows.logits + np.array([0, 0, 9])).raw()
    active = Calibrator(drawn(1000, 1, bias=0, fixed=False))
    brier = compare_brier(Calibrator(worse), active, rows, np.ones(1000, bool))
    assert brier.difference_lower_bound > 0.01


@pytest.mark.filterwarnings("error")
def test_one_context_still_gives_a_report():
    rows = replace(drawn(30), context_hashes=np.zeros(30, np.uint64))
    assert report_of(rows).coverage == 0


def test_a_report_gives_each_class_of_a_fixed_set():
    rows = drawn(1000, signal=9).refitted()
    report = report_of(rows)
    expected = precision_recall_fscore_support(rows.labels, rows.picks)
    for key, values in zip(("precision", "recall", None, "rows"), expected, strict=True):
        assert not key or [getattr(c, key) for c in report.classes.values()] == list(values)
    sure, errors = np.array([(c.sure, c.sure_error) for c in report.classes.values()]).T
    assert sure.sum() == round(1000 * report.coverage) > 500
    assert np.average(errors, weights=sure) == pytest.approx(report.sure_error)
    assert (report.missed, report.false_alarms, report.tolerance) == (None, None, {"choice": 0.1})
    assert report.auc != estimate_auc(rows)[0]
    assert not report_of(drawn(100, fixed=False)).classes


def test_a_head_s_logits_are_not_corrected_and_the_model_s_own_are_raw():
    rows = drawn(300)
    learned = rows.learned(rows.logits - BIAS).refitted()
    assert (learned.picks == (rows.logits - BIAS).argmax(axis=1)).all()
    assert report_of(learned).raw == report_of(rows).raw
