import pytest

from tests.sample_rows import scored_rows, topical_rows
from tests.serving import problem


def unsure(rows):
    return [row | {"howsure_unsure": True} for row in rows]


def close_calls(count=150):
    """Mostly noes, so that as a sample they would move the probabilities."""
    rows = [row for row in scored_rows(3000, seed=1) if not row["label"]]
    return [row for row in rows if abs(float(row["context"].split("=")[1])) < 1][:count]


def test_picked_rows_neither_calibrate_nor_certify_nor_count_in_a_report(start):
    replica = start()
    first, before = replica.refit(scored_rows(), learn="never"), replica.ask("score=0.5").json()
    result = replica.refit(unsure(close_calls()), append=True)
    assert (result["rows"], result["picked"], result["activated"]) == (350, 150, True)
    assert result["report"] == first["report"] and "change no answer" in result["learning"]
    assert start().ask("score=0.5").json()["p_single"] == before["p_single"]

    as_sample = replica.refit(unsure(close_calls()), append=True, picked="false", activate="always")
    assert (as_sample["picked"], as_sample["report"]["rows"]) == (0, 350)
    assert replica.ask("score=0.5").json()["p_single"] < before["p_single"] - 0.1


def test_picked_rows_teach_the_head_and_stay_picked_through_later_appends(start):
    replica, new = start(), topical_rows(400, seed=9)
    sample = topical_rows(200)
    replica.refit(sample)
    reviews = [row for row in topical_rows(3000, seed=1) if "0.0" in row["context"]]
    before = [replica.ask(row["context"]).json()["p_single"] for row in new[:60]]
    result = replica.refit(reviews + sample[:10], append=True, picked="true")
    assert (result["picked"], result["report"]["rows"]) == (len(reviews), 200)
    assert result["activated"] and result["learned"]
    assert [replica.ask(row["context"]).json()["p_single"] for row in new[:60]] != before

    later = replica.refit(new, append=True)
    assert (later["picked"], later["report"]["rows"]) == (len(reviews), 600)
    judged = replica.finish(replica.submit(reviews, action="evaluate"))["result"]["report"]
    assert judged["rows"] == len(reviews)


def test_unsure_answers_alone_are_not_served_as_a_calibration(replica):
    result = replica.refit(unsure(scored_rows(seed=1)), "new")
    assert not result["activated"] and result["reasons"][0]["code"] == "not_random_sample"
    assert "count as picked" not in result["reminder"]
    assert replica.refit(unsure(scored_rows(seed=1)), "new", picked="false")["activated"]
    refused = replica.submit(scored_rows(), picked="true")
    assert "`append`" in problem(refused, 422, "invalid_request")["detail"]


def numbered(rows):
    return [row | {"howsure_sample": place} for place, row in enumerate(rows, 1)]


ROWS = scored_rows(40, seed=1)
SURE = [row | {"howsure_unsure": "FALSE"} for row in scored_rows(5, seed=2)]
UNLABELLED = [row | {"label": None} for row in SURE]
UNLABELLED_UNSURE = unsure(UNLABELLED)


@pytest.mark.parametrize(
    ("rows", "picked"),
    [
        (ROWS, 0),
        (unsure(ROWS) + SURE[:1], 41),
        (SURE, 5),
        ([row | {"howsure_answer": "yes"} for row in ROWS], 40),
        ([row | {"howsure_run1_answer": "yes"} for row in ROWS], 40),
        (ROWS + UNLABELLED_UNSURE, 0),
        (unsure(ROWS) + UNLABELLED, 40),
        (unsure(ROWS) + SURE + UNLABELLED * 20, 45),
        (SURE + UNLABELLED + UNLABELLED_UNSURE * 20, 5),
        (unsure(ROWS) + SURE + UNLABELLED * 4 + UNLABELLED_UNSURE * 20, 45),
        (unsure(ROWS[:30]) + ROWS[30:], 40),
        ([row | {"howsure_wrong": True} for row in unsure(ROWS) + SURE], 45),
        (numbered(unsure(ROWS)), 0),
        (numbered(unsure(ROWS) + UNLABELLED), 0),
        (numbered(UNLABELLED + unsure(ROWS)), 40),
        (numbered(SURE + unsure(ROWS))[5:], 40),
        (numbered(unsure(ROWS[:9]) + UNLABELLED[:1] + unsure(ROWS[9:]))[::-1], 0),
        (numbered(unsure(ROWS)) + numbered(SURE), 0),
        (numbered(unsure(ROWS[:30])) + numbered(unsure(ROWS[10:]))[20:], 40),
        (numbered(unsure(ROWS)) + SURE, 45),
        (numbered(ROWS)[::2], 0),
    ],
)
def test_the_file_shows_whether_its_labelled_rows_were_picked(replica, rows, picked):
    assert replica.refit(rows, append=True)["picked"] == picked
