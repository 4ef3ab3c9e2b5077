import csv
import io

import pytest

from calibration_store.document import loads
from tests.sample_rows import QUESTION, copied_rows, jsonl, scored_rows
from tests.serving import problem

REFIT = "/admin/calibrations/default/refit"
NOISY = "Answer noisily: {context} {question}"


def test_a_refit_is_served_at_once_and_compared_with_the_version_before(replica):
    result = replica.refit(scored_rows(300, seed=1))
    assert (result["version"], result["activated"], result["rows"]) == (2, True, 300)
    assert result["comparison"]["brier"]["rows"] == 300
    assert "random sample" in result["reminder"]
    assert replica.serving() == 2
    assert replica.get("/calibrations/default").json()["report"] == result["report"]


def test_near_copies_count_once_across_appends_and_their_words_are_not_exported(replica):
    first = replica.refit(copied_rows(), "copies")["report"]
    assert (first["contexts"], first["near_copies"], first["coverage"]) == (400, 375, 0)
    both = replica.refit(copied_rows(["Eva"]), "copies", append=True)["report"]
    assert (both["contexts"], both["near_copies"], both["coverage"]) == (500, 475, 0)
    assert replica.ask("score=12", calibration="copies").json()["unsure"]
    assert b"refused" not in replica.get("/admin/calibrations/copies/export").content


def test_a_multipart_spreadsheet_with_its_own_columns_gives_the_same_version(replica):
    table = io.StringIO()
    lines = [(row["context"], "TRUE" if row["label"] else "n") for row in scored_rows()]
    csv.writer(table, delimiter=";").writerows([("Note", "Verdict"), *lines])
    options = {"context_column": "Note", "label_column": "Verdict", "question": QUESTION}
    options["encoding"] = "utf-16"
    files = {"file": ("rows.csv", table.getvalue().encode("utf-16"))}
    accepted = replica.post("/admin/calibrations/sheet/refit", files=files, params=options)
    assert replica.finish(accepted)["result"]["id"] == replica.versions()[0]["id"]


def test_repeats_blanks_and_conflicts_are_counted(replica):
    rows = scored_rows(100, seed=1)
    more = [rows[1], rows[0] | {"label": not rows[0]["label"]}, rows[2] | {"label": ""}]
    result = replica.refit(rows + more)
    counts = [result[key] for key in ("rows", "duplicates", "unlabelled", "conflicts")]
    assert counts == [99, 1, 1, [[1, 102]]]
    assert result["unlabelled_rows"] == [103]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"label": "maybe"}, "maybe"),
        ({"context": "OVERLONG"}, "too long"),
        ({"context": ""}, "context is blank"),
    ],
)
def test_bad_rows_are_reported_by_number_before_any_is_scored(replica, change, cause):
    rows, before = scored_rows(seed=1), replica.engine.rows_read
    for index in range(150, 175):
        rows[index] |= {**change, "question": f"Is it {index}?"}
    for action in ("refit", "evaluate"):
        body = problem(replica.submit(rows, action=action), 422, "invalid_batch")
        assert [bad["row"] for bad in body["errors"]] == list(range(151, 171))
        assert cause in body["detail"]
    assert replica.engine.rows_read == before


def test_a_refit_that_cannot_be_done_is_refused_and_keeps_the_active_version(replica):
    rows = scored_rows(seed=1)
    problem(replica.submit(rows[:29]), 422, "invalid_batch")
    problem(replica.submit([row for row in rows if row["label"]]), 422, "invalid_batch")
    problem(replica.post(REFIT), 422, "invalid_batch")
    for options, cause in [
        ({"apend": "true"}, "`apend` is unknown"),
        ({"activate": "soon"}, "`activate` is wrong"),
        ({"answer_words": "yes"}, "two"),
        ({"answer_words": "banana,pear"}, "of its probability"),
        ({"prompt": "no slot"}, "{context}"),
        ({"name": "two words"}, "cannot name"),
    ]:
        assert cause in problem(replica.submit(rows, **options), 422, "invalid_request")["detail"]
    file = ("rows.jsonl", jsonl(rows))
    for parts in ({"files": {"a": file, "b": file}}, {"files": {"a": file}, "data": {"b": "1"}}):
        assert "one file" in problem(replica.post(REFIT, **parts), 422, "invalid_request")["detail"]
    assert [version["version"] for version in replica.versions()] == [1]


def test_a_batch_over_the_limit_is_refused_unread(replica):
    head = f"Authorization: {replica.headers['authorization']}\r\nContent-Length: {2**29 + 1}"
    with replica.connect() as connection:
        connection.sendall(f"POST {REFIT} HTTP/1.1\r\nHost: localhost\r\n{head}\r\n\r\n".encode())
        assert b" 413 " in connection.recv(1000)


def test_labels_that_are_inverted_or_unrelated_are_stored_but_not_activated(replica):
    inverted = replica.refit(scored_rows(seed=1, flip=True))
    assert (inverted["activated"], "swapped" in inverted["reason"]) == (False, True)
    rows = [row | {"label": index % 2} for index, row in enumerate(scored_rows(seed=2))]
    unrelated = replica.refit(rows)
    assert (unrelated["activated"], "chance" in unrelated["reason"]) == (False, True)
    assert [version["active"] for version in replica.versions()] == [True, False, False]
    assert replica.serving() == 1


def test_a_worse_prompt_is_judged_against_the_active_version_s_own_scores(replica):
    # The last row fits the new prompt, and not the active one.
    rows = [*scored_rows(400, seed=1), {"context": "WORDY", "question": QUESTION, "label": 1}]
    before, result = replica.engine.rows_read, replica.refit(rows, prompt=NOISY)
    brier = result["comparison"]["brier"]
    assert (replica.engine.rows_read - before, brier["rows"]) == (801, 400)
    assert brier["candidate"] > brier["active"] + 0.01
    assert not result["activated"]


def test_activate_always_and_never_overrule_the_labels(replica):
    assert not replica.refit(scored_rows(seed=1), activate="never")["activated"]
    assert replica.refit(scored_rows(seed=1, flip=True), activate="always")["activated"]
    assert replica.serving() == 3


def test_a_refit_that_names_no_prompt_or_words_keeps_the_active_version_s(replica):
    replica.refit(scored_rows(seed=1), prompt=NOISY, answer_words="good, bad", activate="always")
    replica.refit(scored_rows(seed=2), activate="always", source="Our tickets")
    described = replica.get("/calibrations/default").json()
    kept = [described[key] for key in ("version", "prompt", "answer_words", "source")]
    assert kept == [3, NOISY, ["good", "bad"], "Our tickets"]


def test_the_same_rows_again_are_not_scored_and_make_no_new_version(replica):
    before = replica.engine.rows_read
    for append in (False, True):
        result = replica.refit(scored_rows()[::-1], append=append)
        assert (result["version"], result["rows"], result["activated"]) == (1, 200, True)
    assert replica.engine.rows_read == before


def test_an_append_scores_only_new_rows_and_the_newer_label_wins(replica):
    before, old = replica.engine.rows_read, scored_rows()
    rows = [old[0], old[1] | {"label": not old[1]["label"]}, *scored_rows(3, seed=1)]
    result = replica.refit(rows, append=True)
    assert [result[key] for key in ("rows", "duplicates", "relabelled")] == [203, 1, 1]
    assert result["report"]["positives"] == sum(row["label"] for row in [*rows, *old[2:]])
    assert replica.engine.rows_read == before + 3
    assert replica.ask("ALIEN").json()["unsure_because"] == "unlike_calibration"


def test_an_append_that_would_leave_one_class_fails(replica):
    job = replica.finish(replica.submit([r | {"label": 1} for r in scored_rows()], append=True))
    assert (job["state"], job["error"]["code"]) == ("failed", "invalid_batch")


def test_an_append_needs_a_version_of_one_s_own_that_was_scored_alike(replica, start, tmp_path):
    rows = scored_rows(seed=1)
    problem(replica.submit(rows, "new", append=True), 409, "cannot_append")
    problem(replica.submit(rows, append=True, prompt=NOISY), 409, "cannot_append")
    bundled = {"default": loads(replica.get("/admin/calibrations/default/export").content)}
    fresh = start(tmp_path / "fresh", bundled=bundled)
    problem(fresh.submit(rows, append=True), 409, "cannot_append")


def test_an_evaluation_judges_the_active_version_as_served_and_changes_nothing(replica):
    rows = scored_rows(150, seed=1, rate=2)
    report = replica.finish(replica.submit(rows, action="evaluate"))["result"]["report"]
    answers = replica.batch([row["context"] for row in rows]).json()["results"]
    errors = [(a["p_single"] - row["label"]) ** 2 for a, row in zip(answers, rows, strict=True)]
    assert report["brier"] == pytest.approx(sum(errors) / 150)
    assert report["coverage"] == pytest.approx(sum(not a["unsure"] for a in answers) / 150)
    assert len(replica.versions()) == 1
    problem(replica.submit(rows, "other", "evaluate"), 404, "unknown_calibration")


def test_refits_that_share_the_risk_are_sure_less_often_and_an_append_keeps_that(start):
    replica, rows, more = start(), scored_rows(200), scored_rows(5, seed=1)
    sure = {}
    for looks in (1, 50):
        fitted = replica.refit(rows, f"in-{looks}", looks=looks, learn="never")
        appended = replica.refit(more, f"in-{looks}", append=True)
        served = start().get(f"/calibrations/in-{looks}").json()
        assert served["report"] == appended["report"]
        sure[looks] = [one["report"]["coverage"] for one in (fitted, appended)]
    assert max(sure[50]) < min(sure[1])
