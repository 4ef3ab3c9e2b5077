"""Checks from the command line: one, a file of them, and a person's labels coming back."""

import csv
import io
import json
from pathlib import Path

import openpyxl
import pytest

from tests.sample_rows import checked_rows, jsonl

GOOD, BAD = "It opens daily, topic=0.6 score=9.", "Parking is free, topic=-0.2 score=-9."


@pytest.fixture
def howsure(howsure):
    Path("checks.jsonl").write_bytes(jsonl(checked_rows(150)))
    Path("log.jsonl").write_bytes(jsonl(unlabelled(checked_rows(60, seed=1))))
    howsure.fitted = howsure("fit checks.jsonl --kind check --learn never")
    return howsure


def unlabelled(rows):
    return [{"context": row["context"], "response": row["response"]} for row in rows]


def read(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_one_check_shows_each_sentence_and_what_to_compare_a_doubtful_one_with(
    howsure, monkeypatch
):
    assert "By sentence, on" in howsure.fitted.out
    assert "Responses with something unsupported, by the labels" in howsure.fitted.out
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(f"{GOOD} {BAD}".encode())))
    sources = "--context", '["Dogs.", "It opens daily."]', "--context", "Parking \x1b[2Jcosts."
    ran = howsure("check --response -", *sources)
    assert ran.out.startswith("no (") and "P(supported)" in ran.out
    assert ran.out.index(GOOD) < ran.out.index(BAD) < ran.out.index("in source 3: Parking")
    assert "\x1b" not in ran.out
    assert "only once" in howsure("check --response - --context -").err


def test_predict_names_the_unsupported_sentences_and_estimates_their_share(howsure):
    assert "set `kind=check`" in howsure("predict log.jsonl --out out.csv").err
    with Path("log.jsonl").open("ab") as file:
        file.write(b"\n" + jsonl([{"context": [], "response": GOOD}]))
    share = howsure("predict log.jsonl --kind check --out out.csv --json").json()["unsupported"]
    *rows, failed = read("out.csv")
    assert "context is blank" in failed["howsure_error"]
    assert share["share"] == pytest.approx(1 - sum(float(r["howsure_p_single"]) for r in rows) / 60)
    truth = sum(bool(row["unsupported"]) for row in checked_rows(60, seed=1)) / 60
    assert share["low"] < truth < share["high"]
    for row in rows:
        each = json.loads(row["howsure_sentences"])
        texts = [(row["response"][one["start"] : one["end"]], one) for one in each]
        noes = [text for text, one in texts if one["answer"] == "no"]
        assert row["howsure_unsupported"].splitlines() == noes
        assert row["howsure_unsure_sentences"].splitlines() == [t for t, o in texts if o["unsure"]]
    assert any(row["howsure_unsupported"] for row in rows)
    assert "95% interval" in howsure("predict log.jsonl --kind check --out out.csv").out


def test_kept_checks_come_back_with_their_sentences_and_no_text_is_kept(howsure, monkeypatch):
    line = "predict log.jsonl --calibration default-check --out"
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", lambda _: (_ for _ in ()).throw(OSError("full")))
        assert howsure(line, "out.parquet").status == 1
    [kept] = Path().glob(".howsure-*.progress")
    assert "Claim" not in kept.read_text() and "Source" not in kept.read_text()
    assert howsure(line, "out.parquet", "--json").json()["resumed"] == 60
    howsure(line, "whole.parquet")
    assert Path("out.parquet").read_bytes() == Path("whole.parquet").read_bytes()


def test_a_workbook_of_answers_is_appended_once_a_person_has_labelled_it(howsure):
    Path("log.jsonl").write_bytes(
        jsonl([row | {"unsupported": None} for row in unlabelled(checked_rows(60, seed=1))])
    )
    howsure(line := "predict log.jsonl --kind check --out out.xlsx")
    book = openpyxl.load_workbook("out.xlsx")
    for number, row in enumerate(checked_rows(60, seed=1), 2):
        book.active.cell(number, 3, "\n".join(row["unsupported"]) or "none")
    book.save("out.xlsx")
    assert "has been modified" in howsure(line).err
    Path("more.jsonl").write_bytes(jsonl(checked_rows(60, seed=1)))
    appended = howsure("fit out.xlsx --kind check --append --picked false --json").json()
    howsure("calibrations activate --calibration default-check --version 1")
    assert (appended["rows"], appended["picked"]) == (210, 0)
    assert appended["id"] == howsure("fit more.jsonl --kind check --append --json").json()["id"]


def test_a_workbook_is_written_though_a_response_has_more_sentences_than_a_cell_holds(howsure):
    Path("long.jsonl").write_bytes(jsonl([{"context": "It opens.", "response": f"{BAD} " * 250}]))
    assert howsure("predict long.jsonl --kind check --out out.xlsx").status == 0
    cells = dict(zip(*openpyxl.load_workbook("out.xlsx").active.values, strict=True))
    assert cells["howsure_unsupported"].splitlines() == [BAD] * 250
    assert cells["howsure_sentences"].endswith("…")


def test_an_evaluation_writes_each_rows_sentences(howsure):
    wrong = {"context": "Source", "response": f"{GOOD} {BAD}", "flaws": "none"}
    rows = [row | {"flaws": row.pop("unsupported")} for row in checked_rows(40, seed=2)]
    respaced = wrong | {"response": f"  {GOOD}\n\n{BAD}"}
    Path("more.jsonl").write_bytes(jsonl([*rows, wrong, respaced]))
    ran = howsure("evaluate more.jsonl --unsupported-column flaws --out out.csv")
    assert "unsupported, estimated" in ran.out
    own = [row for row in read("out.csv") if row["context"] == "Source"]
    assert [(row["howsure_wrong"], row["howsure_unsupported"]) for row in own] == [
        ("true", BAD)
    ] * 2
    [judged] = (row for row in own if row["howsure_sentences"])
    last = json.loads(judged["howsure_sentences"])[-1]
    assert judged["response"][last["start"] : last["end"]] == BAD
