import csv
import json
from pathlib import Path

import pytest

from tests.sample_rows import QUESTION, coloured_rows, jsonl, scored_rows


def written(path="out.jsonl"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.mark.parametrize("make", [scored_rows, coloured_rows])
@pytest.mark.parametrize("learn", ["auto", "never"])
def test_evaluate_writes_the_answers_that_its_report_counts_worst_first(howsure, make, learn):
    kind = "choice" if make is coloured_rows else "yes_no"
    Path("fit.jsonl").write_bytes(jsonl(make(300)))
    howsure(f"fit fit.jsonl --calibration c --kind {kind} --learn {learn} --json").json()
    strays = [row | {"question": "Is it new?"} for row in make(20, seed=2)]
    Path("new.jsonl").write_bytes(jsonl(make(100) + make(200, seed=1) + strays))
    result = howsure("evaluate new.jsonl --calibration c --out out.jsonl --json").json()
    rows, report = written(), result["report"]

    sure = [row["howsure_wrong"] for row in rows if not row["howsure_unsure"]]
    p = [(row["howsure_confidence"] - (not row["howsure_wrong"])) ** 2 for row in rows]
    assert "answers" not in result and len(rows) == 320
    assert sum(p) / 320 == pytest.approx(report["brier"])
    assert len(sure) / 320 == report["coverage"] > 0
    assert sum(sure) / len(sure) == report["sure_error"]
    mistakes = [row for row in rows if row["howsure_wrong"]]
    order = [(row["howsure_unsure"], -row["howsure_confidence"]) for row in mistakes]
    assert mistakes and mistakes == rows[: len(mistakes)] and order == sorted(order)

    howsure("predict new.jsonl --calibration c --out served.jsonl")
    served = {row["context"]: row for row in written("served.jsonl")}
    for row in (row for row in rows if not row["context"].startswith("row 0-")):
        for name in ("howsure_answer", "howsure_p_single", "howsure_unsure_because"):
            assert row[name] == pytest.approx(served[row["context"]][name])


def test_evaluate_keeps_every_row_and_never_overwrites_corrected_labels(howsure):
    howsure("fit rows.jsonl")
    wrong = {"context": "score=12", "question": QUESTION, "label": False}
    unlabelled = wrong | {"context": "score=3", "label": None}
    Path("new.jsonl").write_bytes(jsonl([unlabelled, *scored_rows(seed=1), wrong, wrong]))
    for _ in range(2):
        assert "mistakes first" in howsure("evaluate new.jsonl --out out.csv").out
    rows = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert [row["context"] for row in (*rows[:2], rows[-1])] == ["score=12", "score=12", "score=3"]
    assert len(rows) == 203 and "no label" in rows[-1]["howsure_error"]

    corrected = Path("out.csv").read_text().replace(f"12,{QUESTION},false", f"12,{QUESTION},true")
    Path("out.csv").write_text(corrected)
    assert "has been modified" in howsure("evaluate new.jsonl --out out.csv").err
    assert "is the input file" in howsure("evaluate new.jsonl --out new.jsonl").err
    assert Path("out.csv").read_text() == corrected
    assert howsure("evaluate new.jsonl --out out.csv --overwrite").status == 0


def test_delete_needs_a_name_and_asks_first_on_a_terminal(howsure, monkeypatch):
    howsure("fit rows.jsonl")
    assert howsure("calibrations delete").status == 2
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda *_: "n")
    monkeypatch.setattr("sys.stdin.readline", lambda *_: "n\n")
    assert howsure("calibrations delete --calibration default").status == 1
    assert howsure("calibrations delete --calibration default --yes --json").json()["versions"] == 1
    assert howsure("calibrations list --json").json() == {"calibrations": []}


def test_the_list_tells_of_inactive_names_and_of_other_models(howsure):
    howsure("fit rows.jsonl --calibration held --activate never")
    assert "activate --calibration held --version 1" in howsure("calibrations list").err
    assert "fake/model: held" in howsure("calibrations list --model other/model").err


@pytest.mark.parametrize("line", ["ask --question", "ask", "choose --question"])
def test_a_question_without_a_context_says_what_to_send(howsure, line):
    ran = howsure(line, "Is Paris the capital of France?")
    assert ran.status == 1 and "text that holds the answer" in ran.err
