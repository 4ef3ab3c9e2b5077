"""Appends that change labels: honest corrections, and labels that are the wrong way round."""

import pytest

from calibration_store.document import loads
from tests.sample_rows import COLOURS, RELEASED, coloured_rows, scored_rows

ROWS = scored_rows(300)


def flipped(rows, **changes):
    return [row | {"label": not row["label"], **changes} for row in rows]


def agrees(row):
    return ("score=-" not in row["context"]) == row["label"]


@pytest.mark.parametrize(
    ("rows", "append"),
    [
        (flipped(ROWS[:100]), True),
        (flipped(ROWS[:100], question="is it so"), True),
        (flipped(ROWS[:40]) + scored_rows(200, seed=1), True),
        (flipped([row for row in ROWS if row["label"]][:50]), True),
        (flipped([row for row in scored_rows(seed=1) if row["label"]][:50]), True),
        (flipped(ROWS[:100]) + ROWS[100:], False),
    ],
    ids=["own rows", "retyped", "among new rows", "one class", "new, of one class", "whole file"],
)
def test_backward_labels_neither_activate_nor_claim_to_be_better(start, rows, append):
    replica = start()
    replica.refit(ROWS)
    result = replica.refit(rows, append=append)
    assert (result["activated"], result["comparison"]["brier"]) == (False, None)
    assert "swapped" in result["reason"]
    assert replica.serving() == 1


def test_choices_that_are_shifted_by_one_do_not_activate(start):
    replica, rows = start(), coloured_rows()
    replica.refit(rows, "colours", kind="choice")
    shifted = [row | {"label": COLOURS[COLOURS.index(row["label"]) - 1]} for row in rows[:80]]
    result = replica.refit(shifted, "colours", append=True)
    assert (result["activated"], "swapped" in result["reason"]) == (False, True)


@pytest.mark.parametrize("wrong", [30, 100])
def test_wrong_labels_can_be_put_right(start, wrong):
    replica = start()
    replica.refit(flipped(ROWS[:wrong]) + ROWS[wrong:], activate="always")
    result = replica.refit(ROWS[:wrong], append=True)
    assert (result["activated"], result["relabelled"]) == (True, wrong)


def test_a_few_corrections_may_go_against_the_model_and_do_not_count_as_a_gain(start):
    replica = start()
    replica.refit(ROWS)
    result = replica.refit(flipped([row for row in ROWS if agrees(row)][:8]), append=True)
    assert result["activated"]
    assert result["comparison"]["brier"]["rows"] == 292


def test_sound_new_rows_of_one_class_activate(replica):
    rows = [row for row in scored_rows(100, seed=1) if row["label"]][:20]
    assert replica.refit(rows, append=True)["activated"]


@pytest.mark.parametrize("typed", ["is it so?", "IS IT SO", " Is  it so ?"])
def test_a_row_has_one_label_however_its_question_is_typed(replica, typed):
    old = scored_rows()
    result = replica.refit(
        [*flipped(old[:1], question=typed), old[1] | {"question": typed}], append=True
    )
    assert [result[key] for key in ("rows", "relabelled", "duplicates")] == [200, 1, 1]
    result = replica.refit([*old, *flipped(old[:1], question=typed), old[1] | {"question": typed}])
    assert [result[key] for key in ("rows", "duplicates", "conflicts")] == [199, 1, [[1, 201]]]


def test_rows_that_the_first_release_kept_twice_keep_their_newer_label(start):
    """The fixture is of `scored_rows()`, and then its first two, flipped, as "is it so?"."""
    replica, old = start(), scored_rows()
    replica.post("/admin/calibrations/default/import", content=RELEASED["retyped"].read_bytes())
    assert replica.versions()[0]["rows"] == 202
    result = replica.refit([old[0] | {"question": "IS IT SO?"}], append=True)
    assert (result["rows"], result["relabelled"]) == (200, 1)
    labels = loads(replica.get("/admin/calibrations/default/export").content).rows.labels
    assert sum(labels == 0) == sum(row["label"] for row in [old[0], *flipped(old[1:2]), *old[2:]])
