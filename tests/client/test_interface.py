"""Each of these runs for `connect` and for `load`."""

import asyncio
import inspect
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest

import howsure
from howsure.api.requests import AskRequest, ChooseRequest
from howsure.engines.engine import Priority
from howsure.service.options import AskOptions, EvaluateOptions, PredictOptions, RefitOptions
from tests.sample_rows import COLOURS, QUESTION, coloured_rows, jsonl, scored_rows
from tests.serving import until


def dicts(data):
    if isinstance(data, pd.DataFrame):
        return data.astype(object).where(data.notna(), None).to_dict("records")
    return data.to_dicts() if isinstance(data, pl.DataFrame) else data


def tickets(count=60):
    return [{"id": n, "text": row["context"]} for n, row in enumerate(scored_rows(count, seed=5))]


def failure(call, *arguments, **options):
    with pytest.raises(howsure.Error) as caught:
        call(*arguments, **options)
    return caught.value


def test_data_is_fitted_and_predicted_as_single_questions_are_answered(h, sort):
    labelled = [{"text": row["context"], "label": row["label"]} for row in scored_rows()]
    fitted = h.fit(sort(labelled), calibration="new", question=QUESTION)
    assert (fitted.activated, fitted.rows, fitted.id) == (True, 200, h.describe("so").id)

    answers = h.predict(sort(tickets()), calibration="new", max_error=0.2)
    assert type(answers) is sort
    for ticket, row in zip(tickets(), dicts(answers), strict=True):
        alone = h.ask(ticket["text"], calibration="new", max_error=0.2)
        assert ticket.items() <= row.items()
        assert (row["howsure_p_single"], row["howsure_unsure"]) == (alone.p_single, alone.unsure)


def test_a_row_without_an_answer_keeps_its_place_and_says_why(h, sort):
    texts = ["score=9", None, "GARBLED", "LENGTHY score=-9"]
    with pytest.warns(UserWarning, match="2 of 4 rows have no answer") as warned:
        rows = dicts(h.predict(sort([{"text": text} for text in texts]), calibration="so"))
    assert warned[0].filename == __file__
    assert [row["howsure_answer"] for row in rows] == ["yes", None, None, "no"]
    assert [row["howsure_unsure"] for row in rows] == [False, None, None, True]
    assert "blank" in rows[1]["howsure_error"] and "cannot read" in rows[2]["howsure_error"]
    assert rows[3]["howsure_excerpts"] == [[0, 4], [6, 9]]


def test_a_pandas_frame_keeps_its_index_and_types_and_is_not_changed(h):
    frame = pd.DataFrame(tickets(4), index=pd.Index(["b", "a", "a", "z"], name="key"))
    frame[7], frame["when"] = [np.zeros(3)] * 4, pd.to_datetime(["2026-01-02", None, None, None])
    before = frame.copy()
    answers = h.predict(frame, calibration="so")
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(answers[frame.columns], frame)
    assert (answers.howsure_unsure.dtype, answers.howsure_p_single.dtype) == (bool, float)
    pd.testing.assert_frame_equal(h.predict(answers, calibration="so")[answers.columns], answers)
    assert h.predict(frame[:0], calibration="so").empty


def test_pandas_missing_labels_are_skipped_and_bad_ones_named(h):
    frame = pd.DataFrame(scored_rows()).astype({"label": "boolean"})
    frame.loc[:9, "label"] = pd.NA
    assert h.fit(frame, calibration="gaps").unlabelled == 10
    error = failure(h.fit, frame.assign(label=["yes", "no", "perhaps", *["no"] * 197]))
    assert (error.code, error.extra["errors"][0]["row"]) == ("invalid_batch", 3)


def test_a_path_gives_dicts_or_the_file_that_was_asked_for(h, tmp_path):
    source, out = tmp_path / "rows.jsonl", tmp_path / "answers.csv"
    source.write_bytes(jsonl(scored_rows(seed=1)))
    assert h.fit(str(source), calibration="so", append=True).rows == 400
    rows = h.predict(source, calibration="so")
    assert h.predict(source, calibration="so", out=out) == out
    assert pd.read_csv(out).howsure_answer.tolist() == [row["howsure_answer"] for row in rows]
    assert "`overwrite`" in failure(h.predict, source, calibration="so", out=source).detail


def test_a_sample_is_repeatable_and_needs_no_calibration(h, sort):
    drawn = dicts(h.predict(sort(tickets()), question=QUESTION, sample=9, seed=1))
    answered = dicts(h.predict(sort(tickets()), calibration="so", sample=9, seed=1))
    assert [row["id"] for row in answered] == [row["id"] for row in drawn] != list(range(9))
    assert len(drawn) == 9 and "howsure_answer" in answered[0].keys() - drawn[0].keys()


def test_choices_are_python_lists_and_a_fixed_set_need_not_be_repeated(h, sort):
    fitted = h.fit(sort(coloured_rows()), calibration="colour", choices=COLOURS)
    assert (fitted.kind, sorted(fitted.report.classes)) == ("choice", list(COLOURS))
    assert h.choose("red=9", calibration="colour").answer == "red"
    given = h.choose("red=9", QUESTION, np.array(["red", "blue"]), calibration="colour")
    assert list(given.probabilities) == ["red", "blue"]
    rows = dicts(h.predict(sort([{"text": "red=9"}, {"text": "blue=9"}]), calibration="colour"))
    assert [row["howsure_answer"] for row in rows] == ["red", "blue"]


def test_an_evaluation_gives_the_data_with_the_worst_mistakes_first(h, sort):
    rows = [*scored_rows(seed=2), {"context": "score=12", "question": QUESTION, "label": False}]
    result = h.evaluate(sort(rows), calibration="so", answers=True)
    table = dicts(result.table)
    assert type(result.table) is sort and table[0]["context"] == "score=12"
    assert np.mean([not row["howsure_wrong"] for row in table]) == result.report.accuracy
    assert h.evaluate(sort(rows), calibration="so").table is None


def test_a_report_is_typed_prints_as_a_table_and_has_charts_in_a_notebook(h):
    rows = scored_rows() + [row | {"question": "Is <b>this</b> so?"} for row in scored_rows(seed=1)]
    result = h.fit(rows, calibration="two")
    assert isinstance(result.report, howsure.Report)
    assert result.report.abstention[3].coverage == result.report.coverage
    for shown in (result, result.report, h.describe("two"), h.evaluate(rows, calibration="two")):
        assert f"{getattr(shown, 'report', shown).brier:.3f}" in str(shown)
        assert "calibrated" in repr(shown)
    page = result._repr_html_()
    assert "<td>Is &lt;b&gt;this&lt;/b&gt; so?</td>" in page and "data:image/png" in page


def test_versions_are_listed_activated_moved_and_deleted(h, tmp_path):
    with pytest.warns(UserWarning, match=r"NOT active.*swapped.*activate\('so', 2\)"):
        h.fit(scored_rows(flip=True), calibration="so")
    assert [one.active for one in h.versions("so")] == [True, False]
    assert h.activate("so", 2).active
    copy = h.import_version("copy", h.export("so", tmp_path / "so.json", version=1))
    assert copy.id == h.versions("so")[0].id
    assert h.delete("so").versions == 2
    assert [one.name for one in h.calibrations()] == ["copy"]


def test_failures_have_the_routes_codes_and_say_what_to_do(h, tmp_path):
    paris = "Is Paris the capital of France?"
    h.fit([row | {"question": f"Is {n}?"} for n, row in enumerate(scored_rows())])
    for error, code, words in (
        (failure(h.ask, "x", calibration="nope"), "unknown_calibration", "It has: default, so"),
        (failure(h.predict, tickets(), calibration="nope"), "unknown_calibration", "'nope'"),
        (failure(h.predict, [{"text": "GARBLED"}], calibration="so"), "unreadable_text", "read"),
        (failure(h.ask, paris), "invalid_request", "text that holds the answer"),
        (failure(h.ask, question=paris), "invalid_request", "text that holds the answer"),
        (failure(h.ask, float("nan"), paris), "invalid_request", "`context` is missing"),
        (failure(h.ask, "x", max_eror=0.1), "invalid_request", "`max_eror` is unknown"),
        (failure(h.fit, tickets(), apend=True), "invalid_request", "`apend` is unknown"),
        (failure(h.fit, tickets(), calibration="a/../b"), "invalid_request", "name"),
        (failure(h.fit, tmp_path / "absent.csv"), "invalid_request", "No such file"),
        (failure(h.fit, pd.Series(["a"])), "invalid_request", "Series is not a table"),
        (failure(h.fit, []), "invalid_batch", "no rows"),
        (failure(h.predict, pl.DataFrame({"body": ["a"]})), "invalid_batch", "`context_column`"),
    ):
        assert (error.code, words in error.detail) == (code, True), error.detail
    poisoned = [*scored_rows(), {"context": "POISON", "question": QUESTION, "label": True}]
    assert failure(h.fit, poisoned).code == "model_failure"


def test_rows_that_have_drifted_are_warned_of(h):
    with pytest.warns(UserWarning, match="drifted"):
        h.predict([{"text": f"ALIEN {n}"} for n in range(300)], calibration="so")


def test_it_works_in_a_running_event_loop_and_from_threads(h):
    def asked(score):
        return h.ask(f"score={score}", calibration="so").score

    async def in_a_cell():
        return asked(1), len(h.predict(tickets(), calibration="so"))

    assert asyncio.run(in_a_cell()) == (1, 60)
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(asked, range(64))) == list(range(64))


@pytest.mark.usefixtures("default_sigint_handler")
def test_ctrl_c_ends_a_fit_and_leaves_the_client_usable(h, engine):
    def interrupt():
        until(lambda: engine.waiting[Priority.BACKGROUND])
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    engine.held.add(Priority.BACKGROUND)
    threading.Timer(0.5, interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        h.fit(scored_rows(seed=3), calibration="so")
    until(lambda: not engine.waiting[Priority.BACKGROUND])
    assert h.ask("score=9", calibration="so").calibration.version == len(h.versions("so")) == 1


def test_long_work_shows_its_progress(h, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    h.predict([{"text": "SLOW score=1"}, {"text": "score=2"}], calibration="so")
    assert "answering" in (shown := capsys.readouterr().err) and "/2" in shown


def test_a_closed_client_says_so_and_leaves_no_thread(h):
    h.close()
    assert "closed" in failure(h.calibrations).detail
    assert "howsure" not in {thread.name for thread in threading.enumerate()}


@pytest.mark.parametrize(
    ("method", "models"),
    [
        ("ask", [AskRequest]),
        ("choose", [ChooseRequest]),
        ("predict", [AskOptions, PredictOptions]),
        ("fit", [RefitOptions]),
        ("evaluate", [EvaluateOptions]),
    ],
)
def test_every_option_of_a_route_is_a_named_argument(method, models):
    named = inspect.signature(getattr(howsure.Client, method)).parameters
    assert {name for model in models for name in model.model_fields} <= named.keys()
