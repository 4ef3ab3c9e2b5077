import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from howsure.engines.engine import Priority
from howsure.service.scoring.window import WINDOW
from tests.sample_rows import QUESTION, scored_rows
from tests.serving import problem, until

QUEUED = "howsure_queued_questions"


@pytest.fixture
def pool(replica):
    with ThreadPoolExecutor(8) as pool:
        yield pool
        replica.engine.held.clear()


def test_a_question_behind_too_much_work_is_refused_before_the_engine_sees_it(replica, pool):
    engine = replica.engine
    engine.seconds, engine.held = 8, {Priority.LIVE}
    accepted = [pool.submit(replica.ask) for _ in range(3)]
    until(lambda: engine.waiting[Priority.LIVE] == 3)
    refused = replica.ask()
    problem(refused, 503, "overloaded")
    assert refused.headers["retry-after"] == "4"
    assert replica.metric(QUEUED) == engine.waiting[Priority.LIVE] == 3
    until(lambda: replica.metric('howsure_request_seconds_count{route="/ask",status="503"}'))
    for route in ("/ask", "/choose", "/check"):
        problem(replica.post(route, content=b"not even parsed"), 503, "overloaded")
    problem(replica.batch(["a"]), 503, "overloaded")
    engine.healthy = False
    problem(replica.ask(), 503, "engine_unavailable")
    engine.healthy = True
    engine.held.clear()
    assert [future.result().status_code for future in accepted] == [200] * 3
    assert replica.ask().status_code == 200


def test_more_work_than_the_timeout_allows_is_too_large(replica):
    replica.engine.seconds = 1
    assert replica.batch(["a"] * 120).status_code == 200
    assert "--request-timeout" in problem(replica.batch(["a"] * 121), 413, "too_large")["detail"]


def test_a_large_batch_neither_holds_up_lone_questions_nor_gets_them_refused(replica, pool):
    engine = replica.engine
    engine.seconds, engine.held = 0.1, {Priority.BULK}
    batch = pool.submit(replica.batch, ["a"] * 1000)
    until(lambda: engine.waiting[Priority.BULK] == WINDOW)
    assert replica.ask().status_code == replica.batch(["a", "b"]).status_code == 200
    problem(replica.batch(["a"] * 1000), 503, "overloaded")
    assert engine.waiting[Priority.BULK] == WINDOW
    engine.held.clear()
    assert all("answer" in result for result in batch.result().json()["results"])


def test_a_job_waits_behind_questions_and_gets_none_refused(replica, pool):
    engine = replica.engine
    engine.seconds, engine.held = 1, {Priority.BACKGROUND}
    replica.submit(scored_rows(500, seed=1))
    until(lambda: engine.waiting[Priority.BACKGROUND] == WINDOW)
    assert replica.ask().status_code == replica.batch(["a"] * 100).status_code == 200


@pytest.mark.parametrize(("count", "body_size"), [(1, 0), (200, 0), (200, 82_000), (1, 650_000)])
def test_work_for_a_client_that_has_left_is_dropped(replica, count, body_size):
    engine = replica.engine
    engine.held, before = set(Priority), engine.read_count.total()
    body = json.dumps({"context": "a", "items": [{"question": QUESTION}] * count}).ljust(body_size)
    with replica.connect() as connection:
        head = f"POST /ask/batch HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall(head.encode())
        # The handler is waiting for the body by the time that another request has been served.
        replica.get("/healthz")
        connection.sendall(body.encode())
        until(engine.waiting.total)
    until(lambda: replica.metric('howsure_request_seconds_count{route="/ask/batch",status="499"}'))
    assert engine.waiting.total() == replica.metric(QUEUED) == 0
    assert engine.read_count.total() == before


def test_a_request_that_outlasts_its_timeout_keeps_the_answers_that_it_has(replica, start):
    hasty = start(request_timeout=0.5)
    first, second = hasty.batch(["score=1", "SLOW"]).json()["results"]
    assert (first["score"], second["error"]["code"]) == (1, "overloaded")
    hasty.engine.held = {Priority.LIVE}
    problem(hasty.ask(), 503, "overloaded")
    assert hasty.metric(QUEUED) == 0
