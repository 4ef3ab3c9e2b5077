import json
from dataclasses import replace

import numpy as np
import pytest
from pydantic_core import to_jsonable_python

from howsure.calibration import metrics
from howsure.calibration.calibrator import Calibrator
from howsure.calibration.comparison import estimate_auc
from howsure.calibration.report import evaluation_report, out_of_fold_report


def report_of(rows):
    return out_of_fold_report(Calibrator(rows))


def test_shows_what_calibration_gains_over_an_overconfident_score(labelled):
    rows = labelled(3000)
    report = report_of(replace(rows, scores=rows.scores * 4 + 3))
    assert report.ece < 2 * report.ece_floor < report.raw.ece
    assert report.sure_error < 0.06 < report.raw.sure_error
    assert sum(b.rows for b in report.reliability) == report.rows == 3000
    coverages = [row.coverage for row in report.abstention]
    assert coverages == sorted(coverages)
    assert coverages[3] == report.coverage > 0.4
    assert "questions" not in to_jsonable_python(report)


def test_copies_of_a_context_cannot_predict_each_other(labelled):
    copied = labelled(40).take(np.repeat(np.arange(40), 50))
    own = np.arange(2000, dtype=np.uint64)
    leaky = replace(copied, context_hashes=own, groups=own)
    assert report_of(copied).ece > 5 * report_of(leaky).ece


def test_does_not_depend_on_the_order_of_rows(labelled):
    hashes = np.random.default_rng(1).integers(0, 900, (2, 2000), np.uint64)
    rows = labelled(2000, context_hashes=hashes[0], text_hashes=hashes[1] % 3)
    rows = replace(rows, scores=rows.scores.round(1))
    assert report_of(rows) == report_of(rows.take(np.random.default_rng(2).permutation(2000)))


def test_repeated_questions_have_their_own_figures_under_their_hashes(labelled):
    hashes = np.array([10] * 100 + [2**64 - 1] * 50, np.uint64)
    questions = report_of(labelled(150, text_hashes=hashes)).questions
    assert {key: figures.rows for key, figures in questions.items()} == {
        "000000000000000a": 100,
        "ffffffffffffffff": 50,
    }


@pytest.mark.parametrize(
    "columns",
    [
        {"scores": np.zeros(30)},
        {"scores": np.linspace(-1e4, 1e4, 30)},
        {"outcomes": np.arange(30) == 0},
        {"outcomes": np.ones(30, bool)},
        {"context_hashes": np.zeros(30, np.uint64)},
    ],
    ids=["tied", "huge", "one yes", "one class", "one context"],
)
@pytest.mark.filterwarnings("error")
def test_degenerate_rows_give_strict_json(labelled, columns):
    rows = labelled(30, **columns)
    evaluation = evaluation_report(Calibrator(labelled(30)), rows, np.zeros(30, bool))
    for report in (report_of(rows), evaluation):
        assert json.loads(json.dumps(plain := to_jsonable_python(report), allow_nan=False)) == plain
        assert (report.coverage, report.sure_error) == (0, None)


def test_an_evaluation_counts_the_answers_as_served(labelled):
    calibrator, rows = Calibrator(labelled(3000)), labelled(500)
    novel = np.arange(500) < 100
    verdicts = [calibrator.judge(score, 0, False) for score in rows.scores]
    report = evaluation_report(calibrator, rows, novel)
    p = np.array([verdict.p_single for verdict in verdicts])
    assert report.brier == pytest.approx(metrics.brier(p, rows.outcomes))
    assert report.coverage == sum(v.unsure_because is None for v in verdicts[100:]) / 500
    assert (report.seen, report.novel) == (0, 0.2)


def test_evaluating_on_the_fitted_rows_is_still_out_of_sample(labelled):
    rows = labelled(500)
    report = evaluation_report(Calibrator(rows), rows, np.zeros(500, bool))
    assert vars(report) == {**vars(report_of(rows)), "seen": 500, "novel": 0}


def test_says_what_a_rare_class_loses_and_the_tolerance_that_protects_it(labelled):
    scores = np.random.default_rng(3).normal(-5, 2.5, 3000)
    rows = labelled(3000, scores=scores)
    report = report_of(rows)
    wrong = report.coverage * report.sure_error * 3000
    positives, negatives = report.positives, 3000 - report.positives
    assert report.missed * positives + report.false_alarms * negatives == pytest.approx(wrong)
    assert 0 < report.missed < 1 / 3
    assert report.tolerance["yes"] is None
    assert report.tolerance["no"] == pytest.approx(positives / 3 / 3000 / report.coverage, rel=0.05)
    assert report.sure_error < report.tolerance["no"] < 0.03


def test_the_share_reported_sure_is_the_share_served_though_folds_have_fewer_labels(labelled):
    rows = labelled(110, scores=np.linspace(-3, 3, 110), outcomes=np.arange(110) >= 55)
    assert report_of(rows).coverage == pytest.approx(Calibrator(rows).sure(rows).mean(), abs=0.02)
    assert report_of(rows).coverage > 0.8


def test_near_copies_are_counted_and_vouch_for_nothing(labelled):
    copied = labelled(25, spread=20).take(np.repeat(np.arange(25), 16))
    report = report_of(replace(copied, context_hashes=np.arange(400, dtype=np.uint64)))
    assert (report.contexts, report.near_copies, report.coverage) == (400, 375, 0)


def test_a_report_and_its_comparison_give_one_auc(labelled):
    rows = labelled(100)
    assert report_of(rows).auc == report_of(rows).raw.auc == pytest.approx(estimate_auc(rows)[0])


def test_a_head_s_scores_are_calibrated_and_the_model_s_own_are_raw(labelled):
    rows = labelled(500)
    bare = replace(rows, scores=-rows.scores)
    report = report_of(learned := bare.learned(rows.scores))
    assert (report.brier, report.raw) == (report_of(rows).brier, report_of(bare).raw)
    assert estimate_auc(learned.raw())[0] < 0.5 < estimate_auc(learned)[0]
