import base64
import csv
import gzip
import io
import json
import select
from contextlib import ExitStack

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from howsure.api.files import contents
from howsure.api.files.worker import MOST_WAITING
from howsure.labelled.formats.table import OutputTable, Record
from howsure.labelled.formats.writer import as_bytes
from howsure.settings import Keys
from tests.sample_rows import QUESTION, coloured_rows, jsonl
from tests.serving import ADMIN_TOKEN, problem, until

ROUTES = ("/files/preview", "/files/questions", "/files/answers")
TEXTS = ("score=6", "=1+1 score=-6", "", "OVERLONG", "LENGTHY café 😀 score=0.1")
OPTIONS = {"context_column": "Body"}


def sheet(format="csv", names=("Id", "Body"), texts=TEXTS):
    return as_bytes(format, OutputTable(names, [Record(n, [n, t]) for n, t in enumerate(texts, 1)]))


def results_for(replica, data, calibration="default", **options):
    asked = {"calibration": calibration, **OPTIONS, **options}
    rows = replica.post("/files/questions", content=data, params=asked).json()["rows"]
    batch = {"items": [row["item"] for row in rows if "item" in row], "calibration": calibration}
    answers = iter(replica.post("/ask/batch", json=batch).json()["results"])
    return [next(answers) if "item" in row else row for row in rows]


def written(replica, data, results, **options):
    parts = {"file": data} | ({} if results is None else {"results": jsonl(results)})
    return replica.post("/files/answers", files=parts, params=OPTIONS | options)


@pytest.mark.parametrize("format", ["csv", "tsv", "json", "jsonl", "xlsx", "parquet"])
def test_a_file_comes_back_in_its_own_format_with_each_answer_beside_its_row(replica, format):
    results = results_for(replica, data := sheet(format))
    response = written(replica, data, results)
    assert f'.{format}"' in response.headers["content-disposition"]
    assert replica.post("/files/preview", content=response.content).json()["format"] == format
    rows = written(replica, response.content, None, format="json").json()
    assert [row["Body"] or "" for row in rows] == list(TEXTS)
    assert [row["howsure_answer"] or None for row in rows[:4]] == ["yes", "no", None, None]
    assert "too long" in rows[3]["howsure_error"]


def test_choices_come_from_the_calibration_and_their_shares_are_written(replica):
    replica.refit(coloured_rows(), "colours", kind="choice")
    results = results_for(replica, data := sheet(texts=["red=9"]), "colours")
    [row] = csv.DictReader(io.StringIO(written(replica, data, results).content.decode("utf-8-sig")))
    assert row["howsure_answer"] == "red"
    assert json.loads(row["howsure_probabilities"]) == results[0]["probabilities"]


def test_a_column_named_question_can_be_passed_over(replica):
    data = b"question,Body\nWho?,score=1\n"
    for options in ({"calibration": "default"}, {"question": QUESTION}):
        asked = OPTIONS | options | {"question_column": ""}
        [row] = replica.post("/files/questions", content=data, params=asked).json()["rows"]
        assert row == {"row": 2, "item": {"context": "score=1", "question": QUESTION}}


def test_a_column_named_choices_can_be_passed_over(replica):
    replica.refit(coloured_rows(), "colours", kind="choice")
    asked = OPTIONS | {"calibration": "colours", "choices_column": ""}
    read = replica.post("/files/questions", content=b"choices,Body\na|b,red=9\n", params=asked)
    assert list(read.json()["rows"][0]["item"]) == ["context", "question"]


@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_a_title_that_is_also_the_column_s_name_is_no_header(replica, format):
    rows = [["Id", "Body"], [1, "score=6"], [2, "score=-6"]]
    data = as_bytes(format, OutputTable(["Body", ""], [Record(0, row) for row in rows]))
    answered = written(replica, data, results_for(replica, data), format="json").json()
    assert [(row["Body"], row["howsure_answer"]) for row in answered] == [
        ("score=6", "yes"),
        ("score=-6", "no"),
    ]


def test_a_small_file_that_would_grow_past_the_limits_is_refused(replica, monkeypatch):
    wide = b"Body" + b",c" * 11_000 + b"\n" + b"a\n" * 1000
    assert replica.post("/files/preview", content=wide).json()["rows"] == 1000
    for refused in (
        replica.post("/files/questions", content=wide, params=OPTIONS | {"question": "a"}),
        written(replica, wide, None),
    ):
        assert "10,000,000 cells" in problem(refused, 413, "too_large")["detail"]
    named = b"Body," + b"n" * 60_000 + b"\n" + b"a,b\n" * 5000
    refused = written(replica, named, None, format="jsonl")
    assert "names alone" in problem(refused, 413, "too_large")["detail"]

    monkeypatch.setattr(contents, "FILE_LIMIT", 2**16)
    for route in ROUTES:
        refused = replica.post(route, files={"file": gzip.compress(named)})
        assert "decompressed" in problem(refused, 413, "too_large")["detail"]


@pytest.mark.parametrize("format", ["parquet", "xlsx"])
def test_a_repeated_cell_counts_towards_the_limit_each_time(replica, format):
    texts = ["word " * 6000] * 2500
    if format == "xlsx":
        with xlsxwriter.Workbook(file := io.BytesIO()) as workbook:
            workbook.add_worksheet().write_column(0, 0, ["Body", *texts])
    else:
        pq.write_table(pa.table({"Body": texts}), file := io.BytesIO())
    assert len(file.getvalue()) < 100_000
    for route, options in zip(ROUTES, [{}, OPTIONS | {"question": "a"}, OPTIONS], strict=True):
        response = replica.post(route, files={"file": file.getvalue()}, params=options)
        assert "over 64 MB" in problem(response, 413, "too_large")["detail"]


def test_only_a_preview_returns_the_bytes_of_an_undecodable_line(replica):
    data = gzip.compress("Id,Body\n1,Late\n2,Посылка\n".encode("cp1251"))
    error = problem(replica.post("/files/preview", content=data), 422, "invalid_batch")
    [excerpt] = error["excerpts"]
    assert (error["field"], excerpt["line"]) == ("encoding", 3)
    assert base64.b64decode(excerpt["base64"]).decode("cp1251") == "2,Посылка"
    error = problem(written(replica, data, None), 422, "invalid_batch")
    assert error["detail"].startswith("Line 3 is not valid utf-8") and "excerpts" not in error


def test_results_that_do_not_match_the_rows_are_refused(replica):
    results = results_for(replica, data := sheet())
    for wrong, cause in (
        (results[1:], "has 4 lines"),
        (results * 2, "has more lines"),
        ([{"answer": "yes"}] * 5, "Line 1 "),
    ):
        assert cause in problem(written(replica, data, wrong), 422, "invalid_request")["detail"]
    problem(replica.post("/files/answers", content=data), 422, "invalid_request")
    problem(replica.post("/files/answers", files={"other": data}), 422, "invalid_request")


def test_what_could_not_be_written_afterwards_is_refused_before_it_is_answered(
    replica, monkeypatch
):
    monkeypatch.setattr(contents, "ANSWERED_LIMIT", contents.FILE_LIMIT + 2**20)
    data = gzip.compress(sheet(texts=["word " * 10_000] * 30))
    refused = replica.post("/files/questions", content=data, params=OPTIONS | {"question": "a"})
    assert "howsure predict" in problem(refused, 413, "too_large")["detail"]


def test_each_route_takes_the_asker_s_key(start):
    replica = start(keys=Keys(ADMIN_TOKEN, "asker"))
    for route in ROUTES:
        problem(replica.post(route, headers={"Authorization": "Bearer no"}), 401, "unauthorized")
        assert replica.post(route, headers={"Authorization": "Bearer asker"}).status_code == 422


def test_only_so_many_uploads_are_held_at_once_and_none_for_good(replica, monkeypatch):
    head = b"POST /files/preview HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n"

    def preview():
        return replica.post("/files/preview", content=sheet())

    with ExitStack() as held:
        connections = [held.enter_context(replica.connect()) for _ in range(MOST_WAITING + 1)]
        for connection in connections:
            connection.sendall(head)
        [refused], *_ = select.select(connections, [], [], 30)
        assert b" 503 " in refused.recv(1000)
    until(lambda: preview().status_code == 200)
    monkeypatch.setattr("howsure.api.files.worker.MOST_SECONDS", 0.05)
    with replica.connect() as stalled:
        stalled.sendall(head)
        assert b"not sent and read" in stalled.recv(1000)
