import http.client
import itertools
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import howsure
from howsure.api.admin import BATCH_LIMIT
from howsure.api.bodies import ASKING_LIMIT
from howsure.api.files.contents import ANSWERED_LIMIT
from howsure.engines.engine import Priority
from howsure.question import MOST_CHOICE_CHARACTERS, MOST_CHOICES
from tests.deploy import stack
from tests.deploy.failover import load, restart_each_then_kill_one
from tests.fake_engine import FakeEngine
from tests.sample_rows import QUESTION, scored_rows
from tests.serving import ADMIN_TOKEN, problem, until

ASKING = ("/ask", "/ask/batch", "/choose", "/v1/systemone")
REFIT = "/admin/calibrations/default/refit"


@pytest.fixture
def held():
    with ExitStack() as held:
        yield held


@pytest.fixture
def balance(held):
    """nginx in front of two replicas or ports."""

    def balance(*replicas):
        ports = [one if isinstance(one, int) else one.base_url.port for one in replicas]
        return held.enter_context(stack.nginx(ports))

    return balance


@pytest.fixture
def dying():
    with stack.hanging_up() as (port, _):
        yield port


@pytest.fixture
def front(balance, replica):
    return balance(replica, replica)


def loading(start):
    engine = FakeEngine()
    engine.loaded.clear()
    return start(engine=engine, ready=False), engine.loaded.set


@pytest.mark.parametrize("trouble", ["gone", "dying", "starting", "stuck"])
def test_a_question_goes_on_to_the_other_replica(trouble, replica, start, balance, dying, held):
    if trouble == "starting":
        other, finish_loading = loading(start)
        held.callback(finish_loading)
    elif trouble == "stuck":
        other = start()
        other.engine.healthy = False
    else:
        other = dying if trouble == "dying" else stack.free_port()
    front = balance(other, replica)
    # Some are large enough for nginx to keep in a file.
    responses = [front.ask("a " * size + "score=2") for size in (1, 1, 500_000, 500_000) * 2]
    assert [response.json()["score"] for response in responses] == [2] * 8
    assert {tuple(front.tries(one)) for one in responses} - {("200",)} == {("502", "200")}
    assert all(front.get("/readyz").status_code == 200 for _ in range(4))


def test_each_asking_route_is_retried_once_and_no_admin_route_is(balance, dying):
    front = balance(dying, dying)
    for route in ASKING:
        response = front.post(route, json={})
        problem(response, 503, "no_replica")
        assert front.tries(response) == ["502", "502"]
    for response in (front.activate(1), front.get("/admin/jobs/1")):
        problem(response, 503, "no_replica")
        assert front.tries(response) == ["502"]


def test_after_one_failure_admin_requests_go_to_the_replica_that_is_left(replica, balance):
    front = balance(stack.free_port(), replica)
    assert sorted(front.activate(1).status_code for _ in range(4)) == [200, 200, 200, 503]


def test_while_both_replicas_start_a_question_is_told_what_they_are_doing(start, balance, held):
    replica, finish_loading = loading(start)
    held.callback(finish_loading)
    front = balance(replica, replica)
    for response in (front.ask(), front.get("/readyz"), front.submit([])):
        assert "loading the weights" in problem(response, 503, "starting")["detail"]


def test_an_overload_is_passed_on_and_not_retried(replica, front):
    replica.engine.seconds, replica.engine.held = 30, {Priority.LIVE}
    with ThreadPoolExecutor() as pool:
        pool.submit(front.ask)
        until(replica.engine.waiting.total)
        refused = front.ask()
        replica.engine.held.clear()
    problem(refused, 503, "overloaded")
    assert refused.headers["retry-after"] == "10"
    assert front.tries(refused) == ["503"]


def test_the_service_s_own_errors_arrive_whole_and_are_not_retried(replica, front):
    failed = front.ask("POISON")
    problem(failed, 500, "model_failure")
    assert front.tries(failed) == ["500"]
    replica.engine.seconds = 1000
    assert "--request-timeout" in problem(front.ask(), 413, "too_large")["detail"]


def test_a_question_is_dropped_when_its_client_leaves_nginx(replica, front):
    replica.engine.held = {Priority.LIVE}
    body = json.dumps({"context": "a", "question": QUESTION})
    with front.connect() as connection:
        head = f"POST /ask HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall((head + body).encode())
        until(replica.engine.waiting.total)
    until(lambda: replica.metric('howsure_request_seconds_count{route="/ask",status="499"}'))
    assert replica.engine.waiting.total() == 0


def test_asking_takes_exactly_as_many_bytes_as_the_service(front):
    body = json.dumps({"context": "a", "question": QUESTION}).encode().ljust(ASKING_LIMIT)
    assert front.post("/ask", content=body).status_code == 200
    for too_much in (body + b" ", iter([body, b" "])):
        refused = front.post("/ask", content=too_much)
        limits = re.findall(r"(\d+) MB", problem(refused, 413, "too_large")["detail"])
        assert [int(limit) * 2**20 for limit in limits] == [
            ASKING_LIMIT,
            ANSWERED_LIMIT,
            BATCH_LIMIT,
        ]


def test_an_upload_is_refused_for_its_size_or_its_token_before_it_is_sent(front):
    for size, status in ((BATCH_LIMIT, b" 401 "), (BATCH_LIMIT + 1, b" 413 ")):
        with front.connect() as connection:
            head = f"POST {REFIT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {size}\r\n\r\n"
            connection.sendall(head.encode())
            assert status in connection.recv(1000)


def test_a_file_to_answer_may_be_larger_than_a_question(front):
    rows = b"note\n" + (b"x" * 2**20 + b"\n") * 9
    assert front.post("/files/preview", content=rows).json()["rows"] == 9
    with front.connect() as connection:
        head = "POST /files/answers HTTP/1.1\r\nHost: localhost\r\nContent-Length: "
        connection.sendall(f"{head}{ANSWERED_LIMIT + 1}\r\n\r\n".encode())
        assert b" 413 " in connection.recv(1000)


def test_a_chunked_upload_may_be_larger_than_a_question(front):
    rows = (json.dumps(row | {"notes": "x" * 50_000}) + "\n" for row in scored_rows(seed=1))
    assert front.finish(front.post(REFIT, content=map(str.encode, rows)))["state"] == "succeeded"


FIT_OPTIONS = {"calibration": "intent", "learn": "never", "activate": "always"}


def build_choice_rows(labels):
    return [
        {"context": f"Ticket {index}", "question": QUESTION, "label": labels[index % 3]}
        for index in range(60)
    ]


@pytest.mark.parametrize(
    "choices",
    [
        {f"intent_{index}": "The customer asks about a card payment. " * 3 for index in range(77)},
        [f"{index:03}".ljust(MOST_CHOICE_CHARACTERS, "x") for index in range(MOST_CHOICES)],
    ],
    ids=["77 described", "255 of 200 characters"],
)
def test_a_long_choice_list_reaches_the_service(front, choices):
    with howsure.connect(str(front.base_url), key=ADMIN_TOKEN) as client:
        rows = build_choice_rows(list(choices))
        result = client.fit(rows, choices=choices, **FIT_OPTIONS)
    assert sorted(result.choices) == sorted(choices)


def test_the_longest_prompt_reaches_the_service(front):
    prompt = "{context} {question}".rjust(20_000, "\n")
    front.refit(scored_rows(), "long-prompt", prompt=prompt)
    assert front.get("/calibrations/long-prompt").json()["prompt"] == prompt


@pytest.mark.parametrize(
    ("url_length", "status"), [(2**16 - 1, 200), (2**16, 400), (2**20, 400)], ids=str
)
def test_nginx_and_the_service_have_the_same_url_limit(replica, front, url_length, status):
    url = "/healthz?".ljust(url_length, "a")
    for server in (replica, front):
        with server.connect() as connection:
            connection.sendall(f"GET {url} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            response = http.client.HTTPResponse(connection)
            response.begin()
            body = json.load(response)
        assert response.status == status
        assert status == 200 or body["code"] == "unreadable_request"


def test_choices_over_the_url_limit_are_refused_and_accepted_as_a_column(front):
    choices = {f"intent_{index}": "Вопрос о платеже по карте. " * 8 for index in range(77)}
    rows = build_choice_rows(list(choices))
    with howsure.connect(str(front.base_url), key=ADMIN_TOKEN) as client:
        with pytest.raises(howsure.Error, match=r"over 64 KB.*`choices` column") as raised:
            client.fit(rows, choices=choices, **FIT_OPTIONS)
        assert raised.value.code == "unreadable_request"
        rows = [row | {"choices": choices} for row in rows]
        result = client.fit(rows, kind="choice", **FIT_OPTIONS)
    assert sorted(result.choices) == sorted(choices)
    assert "intent" not in front.output


def test_an_oversized_header_gets_a_problem_response(front):
    problem(front.get("/healthz", headers={"Cookie": "a" * 70_000}), 400, "unreadable_request")


def test_replicas_see_the_host_and_origin_that_nginx_was_sent(front):
    front.headers["Origin"] = f"http://{front.base_url.netloc.decode()}"
    assert front.ask().status_code == front.activate(1).status_code == 200
    front.headers["Origin"] = "http://page.example"
    problem(front.ask(), 403, "foreign_origin")
    front.headers["Host"] = "page.example"
    for response in (front.ask(), front.activate(1)):
        problem(response, 403, "unknown_host")


def test_metrics_are_not_public_however_the_path_is_spelt(front):
    for path in ("/metrics", "/metrics?a", "/%6detrics", "/metrics/", "/admin/%2e%2e/metrics"):
        problem(front.get(path), 404, "unknown_route")


def test_the_log_has_request_ids_and_neither_text_nor_tokens(replica, balance):
    front = balance(stack.free_port(), replica)
    sent = front.get("/PRIVATE?PRIVATE", headers={"X-Request-ID": "trace-1"})
    assert sent.headers.get_list("x-request-id") == ["trace-1"]
    front.get("/healthz", headers={"X-Request-ID": "PRIVATE words"})
    front.submit([], question="PRIVATE")
    front.tries(front.ask("PRIVATE " * 100_000))
    assert all(json.loads(line)["request_id"] for line in front.output.splitlines())
    assert "PRIVATE" not in front.output and ADMIN_TOKEN not in front.output


def test_restarts_and_a_kill_lose_no_question_and_a_refit_reaches_both(
    launch, postgres_url, balance
):
    def on_port(port):
        return launch(f"--store={postgres_url}", f"--port={port}", "--drain-seconds=1")

    replicas = [on_port(0), on_port(0)]
    front = balance(*replicas)
    for replica in replicas:
        replica.wait_until_ready()
    front.refit(scored_rows())
    until(lambda: [replica.serving() for replica in replicas] == [1, 1])

    # The slow ones make sure that questions are in flight at each stop.
    questions = itertools.cycle([("SLOW",), *[("a",)] * 9])
    with load(front, questions) as outcomes:
        restart_each_then_kill_one(replicas, on_port)
        front.refit(scored_rows(seed=1))
        until(lambda: [replica.serving() for replica in replicas] == [2, 2])
    assert set(outcomes) == {200}, re.findall('.*"status":"[^2].*', front.output)
    assert '"502, 200"' in front.output
