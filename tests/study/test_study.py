import json
import re
from dataclasses import replace
from html import escape

import numpy as np
import pytest
from scipy.special import expit, logsumexp

from howsure.errors import InvalidBatch
from howsure.labelled.output_file import OutputFile
from howsure.study.methods import METHODS
from howsure.study.splits import draw_splits
from howsure.study.study import TEMPERATURES, StudyData, write_study

MARKUP = '<script>alert("$\\x$ 是")</script>'


def study_data(rows, temperatures):
    """A model whose logit difference is three times the true log-odds."""
    random = np.random.default_rng(0)
    log_odds = random.normal(0, 3, rows)
    logits = random.normal(-2, 2, (rows, 20)).astype(np.float32)
    logits[:, 0], logits[:, 1] = 1.5 * log_odds, -1.5 * log_odds
    return StudyData(
        model=MARKUP,
        dataset=MARKUP,
        outcomes=random.random(rows) < expit(log_odds),
        context_hashes=np.arange(rows, dtype=np.uint64) // 2,
        temperatures=temperatures,
        normalisers=np.stack([logsumexp(logits.astype(float) / t, 1) for t in temperatures], 1),
        spellings={("yes", "no"): logits[:, :2], (MARKUP, "No"): logits[:, 2:4]},
    )


def make_outputs(directory):
    return OutputFile(directory / "results.json"), OutputFile(directory / "report.html")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write_study(study_data(1500, (0.01, 1.0, 3.0, 100.0)), *make_outputs(folder))
    return folder


@pytest.fixture(scope="module")
def results(folder):
    return json.loads((folder / "results.json").read_text(encoding="utf-8"))


def test_ivap_2_alone_is_identical_at_every_temperature(results):
    for pair in results["token_pairs"]:
        for name, figures in pair["scores"].items():
            assert all(len(set(values)) == 1 for values in figures.values()) == (name == "IVAP-2")


def test_the_sweep_finds_the_true_temperature_and_the_useless_tokens(results):
    served, useless = (pair["scores"] for pair in results["token_pairs"])
    assert results["temperatures"][np.argmin(served["softmax-2"]["ece"])] == 3
    assert served["IVAP-2"]["auc"][0] > 0.9
    assert useless["IVAP-2"]["auc"][0] == pytest.approx(0.5, abs=0.03)


def test_every_method_beats_the_overconfident_score(results):
    eces = {name: figures["ece"]["mean"] for name, figures in results["methods"].items()}
    assert eces.pop("softmax-2") > max(eces.values())
    assert len(eces) == 5


def test_more_labels_narrow_the_interval_and_lower_the_ece(results):
    curve = results["label_counts"]
    widths = [point["width"]["mean"] for point in curve]
    assert widths == sorted(widths, reverse=True)
    assert curve[-1]["ece"]["mean"] < curve[0]["ece"]["mean"] / 2


def test_the_page_loads_nothing_and_keeps_names_as_text(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert page.count(escape(MARKUP)) == 5
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"] * 6


@pytest.mark.filterwarnings("error")
def test_the_smallest_batch_with_a_rare_class_is_studied_at_all_temperatures(tmp_path):
    data = replace(study_data(30, TEMPERATURES), outcomes=np.arange(30) % 15 == 0)
    results = write_study(data, *make_outputs(tmp_path))
    assert (results["temperatures"][0], results["temperatures"][-1]) == (0.01, 100)
    assert results["positives"] == 2


def test_a_label_in_one_context_only_is_refused_and_nothing_is_written(tmp_path):
    data = replace(study_data(30, (1.0,)), outcomes=np.arange(30) < 2)
    with pytest.raises(InvalidBatch, match="several different contexts"):
        write_study(data, *make_outputs(tmp_path))
    assert not list(tmp_path.iterdir())


def test_splits_keep_contexts_whole_and_a_fifth_of_rows_for_calibration():
    data = study_data(200, (1.0,))
    for calibration, test in draw_splits(data.outcomes, data.context_hashes, 0.2):
        assert (len(calibration), len(test)) == (40, 160)
        assert not set(data.context_hashes[calibration]) & set(data.context_hashes[test])


@pytest.mark.parametrize("name", ["temperature scaling", "Platt scaling"])
def test_scaling_recovers_the_true_probabilities(name):
    data, new = study_data(20_000, (1.0,)), np.array([-6.0, 0, 3])
    scores = 2 * data.spellings["yes", "no"][:, 0].astype(float)
    assert METHODS[name](scores, data.outcomes, new) == pytest.approx(expit(new / 3), abs=0.02)


def test_histogram_binning_copes_with_tied_scores():
    scores, outcomes = np.array([0.0] * 8 + [5.0] * 2), np.arange(10) > 5
    p = METHODS["histogram binning"](scores, outcomes, np.array([-1.0, 0, 5, 9]))
    assert p.tolist() == [0.25, 0.25, 1, 1]
