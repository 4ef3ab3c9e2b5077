"""Labelled files as other programs save them, through the refit route."""

import json

import pandas as pd
import pytest

from tests.exports import argilla, argilla_flat, clean
from tests.sample_rows import QUESTION, coloured_rows
from tests.serving import problem

CLASSES = {"blue": 1, "green": 2, "red": 3}
PAIRS = [(row["context"], CLASSES[row["label"]]) for row in coloured_rows(90)]


def post_refit(replica, data):
    options = {"kind": "choice", "question": QUESTION, "activate": "always"}
    return replica.post("/admin/calibrations/a/refit", content=data, params=options)


def test_integer_classes_that_pandas_wrote_as_floats_keep_their_names(start):
    replica, frame = start(), pd.DataFrame([*PAIRS, ("Not yet", None)], columns=["text", "label"])
    assert ",1.0" in frame.to_csv()
    exports = [clean(PAIRS), frame.to_csv(), frame.to_csv(float_format="%.2E"), frame.to_parquet()]
    exports += [frame.to_csv(sep=";", decimal=","), frame.to_json(orient="records")]
    ids = {replica.finish(post_refit(replica, data))["result"]["id"] for data in exports}
    assert len(ids) == 1
    assert replica.get("/calibrations/a").json()["choices"] == ["1", "2", "3"]


@pytest.mark.parametrize("labels", [("1.0", "1.5", "2.0"), ("007", "010", "100")])
def test_decimal_and_zero_padded_classes_stay_as_typed(start, labels):
    replica, data = start(), clean([(text, labels[number - 1]) for text, number in PAIRS])
    replica.finish(post_refit(replica, data))
    assert replica.get("/calibrations/a").json()["choices"] == list(labels)


@pytest.mark.parametrize("export", [argilla, argilla_flat])
@pytest.mark.parametrize("completed_count", [0, 20])
def test_argillas_pending_records_are_named_as_the_cause(replica, export, completed_count):
    pairs = PAIRS[:completed_count] + [(text, None) for text, _ in PAIRS[completed_count:]]
    detail = problem(post_refit(replica, export(pairs)), 422, "invalid_batch")["detail"]
    assert f"{90 - completed_count} records have responses" in detail
    assert "'pending'" in detail and "Label more rows" not in detail


def test_argillas_records_without_responses_need_labels(replica):
    records = json.loads(argilla([(text, None) for text, _ in PAIRS]))
    records[0]["status"] = "completed"
    data = json.dumps([records[0], *(record | {"responses": {}} for record in records[1:])])
    assert "pending" not in problem(post_refit(replica, data), 422, "invalid_batch")["detail"]


def test_a_file_that_is_not_utf_8_is_rejected_with_both_fixes(replica):
    data = clean([*PAIRS, ("Верните деньги", 1)]).decode().encode("cp1251")
    detail = problem(post_refit(replica, data), 422, "invalid_batch")["detail"]
    assert detail.startswith("Line 92 is not valid utf-8. Save the file as CSV UTF-8 or xlsx")
    assert "`encoding=cp1252`" in detail
