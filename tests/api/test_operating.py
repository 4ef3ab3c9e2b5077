import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from prometheus_client.parser import text_string_to_metric_families

from tests.fake_engine import FakeEngine
from tests.sample_rows import scored_rows
from tests.serving import ADMIN_TOKEN, FAKE, Process, problem, until


def test_until_the_model_is_loaded_questions_are_told_what_is_happening(replica, start):
    engine = FakeEngine()
    engine.loaded.clear()
    slow = start(engine=engine, ready=False)
    assert slow.get("/healthz").status_code == 200
    for response in (slow.get("/readyz"), slow.ask(), slow.batch(["a"]), slow.submit([])):
        assert "loading the weights" in problem(response, 503, "starting")["detail"]
    engine.loaded.set()
    slow.wait_until_ready()
    assert slow.serving() == 1


def test_a_stuck_engine_fails_health_and_readiness(replica):
    replica.engine.healthy = False
    problem(replica.get("/healthz"), 503, "engine_unavailable")
    problem(replica.get("/readyz"), 503, "engine_unavailable")
    problem(replica.ask(), 503, "engine_unavailable")
    problem(replica.batch(["a"]), 503, "engine_unavailable")
    assert replica.metric("howsure_ready") == 0


def test_waiting_questions_are_not_bounded_by_a_low_limit_on_open_files(tmp_path):
    limited = ("sh", "-c", 'ulimit -Sn 64 && exec "$@"', "sh", *FAKE)
    with ExitStack() as held:
        server = Process(limited, tmp_path, "--model=fake/model", f"--store={tmp_path}")
        held.callback(server.stop)
        for _ in range(100):
            held.enter_context(server.connect())
        assert server.get("/healthz").status_code == 200


def test_a_model_that_cannot_load_ends_the_process(launch):
    server = launch("--model=fake/missing")
    assert server.process.wait(60) == 1
    assert server.output.endswith("Error: fake/missing cannot be loaded.\n")


def test_a_server_that_is_still_loading_stops_without_waiting_for_the_model(launch):
    server = launch("--model=fake/endless")
    until(lambda: server.events("starting"))
    server.process.terminate()
    assert server.process.wait(60) == 0


def test_on_sigterm_readiness_goes_false_and_accepted_work_finishes(replica, launch):
    server = launch("--drain-seconds=1")
    server.wait_until_ready()
    slow = {"context": "SLOW", "question": "Is it so?", "label": True}
    job = server.submit([*scored_rows(seed=1), slow])
    with ThreadPoolExecutor() as pool:
        accepted = pool.submit(server.ask, "SLOW")
        until(lambda: server.metric("howsure_queued_questions") == 2)
        server.process.send_signal(signal.SIGTERM)
        until(lambda: server.get("/readyz").json().get("code") == "stopping")
        assert accepted.result().status_code == 200
    assert server.process.wait(60) == 0
    assert replica.job(job)["state"] == "succeeded"


def test_unknown_routes_and_methods_are_problems_too(replica):
    problem(replica.get("/nothing"), 404, "unknown_route")
    response = replica.get("/ask")
    problem(response, 405, "wrong_method")
    assert response.headers["allow"] == "POST"


def test_a_plain_request_id_is_kept_and_any_other_replaced(replica):
    def returned(sent):
        return replica.get("/healthz", headers={"X-Request-ID": sent}).headers["x-request-id"]

    assert returned("trace-1.a") == "trace-1.a"
    assert len({returned(""), returned("two words"), returned("x" * 200), "two words"}) == 4


def test_metrics_count_what_happened_and_take_no_label_from_a_caller(replica):
    replica.ask("score=6", max_error=0.2)
    replica.batch(["score=-0.5", "score=-0.6", "POISON"])
    replica.ask(calibration="made-up")
    replica.get("/calibrations/made-up")
    replica.get("/made-up")
    until(lambda: replica.metric('howsure_jobs_total{kind="refit",state="succeeded"}'))
    named = 'calibration="default"'
    expected = {
        f'answers_total{{answer="yes",{named},unsure="false"}}': 1,
        f'answers_total{{answer="no",{named},unsure="true"}}': 2,
        f"p_single_count{{{named}}}": 3,
        f"confidence_count{{{named}}}": 3,
        f"interval_width_count{{{named}}}": 3,
        f"calibration_version{{{named}}}": 1,
        'request_seconds_count{route="/ask",status="200"}': 1,
        'request_seconds_count{route="/calibrations/{name}",status="404"}': 1,
        'request_seconds_count{route="/admin/calibrations/{name}/refit",status="202"}': 1,
        'jobs_total{kind="refit",state="failed"}': 0,
        "queued_questions": 0,
    }
    assert {series: replica.metric(f"howsure_{series}") for series in expected} == expected
    assert replica.metric("howsure_batch_tokens_count") > 200
    text = replica.get("/metrics").text
    assert "made-up" not in text
    assert list(text_string_to_metric_families(text))


def test_logs_are_json_with_request_ids_and_neither_they_nor_the_store_hold_text(launch, tmp_path):
    server = launch("--log-level=debug")
    server.wait_until_ready()
    rows = [row | {"context": f"PRIVATE {row['context']}"} for row in scored_rows()]
    server.refit(rows)
    bug = server.ask("PRIVATE BUG")
    assert "PRIVATE" not in problem(bug, 500, "internal_error")["detail"]
    server.ask("PRIVATE POISON", "PRIVATE?")
    server.ask("a", calibration="PRIVATE", PRIVATE=1)
    server.get("/PRIVATE?PRIVATE")
    server.submit(rows, question="PRIVATE")
    failed = server.finish(server.submit([*rows, rows[0] | {"context": "PRIVATE BUG"}], "other"))
    assert failed["error"]["code"] == "internal_error"
    until(lambda: server.events("job_failed"))

    assert all(json.loads(line)["level"] for line in server.output.splitlines())
    [logged] = server.events("request_failed")
    assert logged["request_id"] == bug.headers["x-request-id"]
    assert logged["exceptions"][0]["type"] == "KeyError"
    assert all(line["request_id"] for line in server.events("request"))
    assert "PRIVATE" not in server.output and ADMIN_TOKEN not in server.output
    assert not any(b"PRIVATE" in file.read_bytes() for file in (tmp_path / "store").iterdir())


def test_a_response_s_head_never_leaves_without_its_body(replica):
    with replica.connect() as connection:
        for _ in range(200):
            connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert connection.recv(10_000).endswith(b"}")


def test_a_response_without_a_body_is_sent(replica):
    with replica.connect() as connection:
        connection.sendall(b"HEAD /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert connection.recv(10_000).endswith(b"\r\n\r\n")


def test_a_client_that_expects_100_continue_gets_it_before_sending_its_body(replica):
    body = b'{"context": "score=1"}'
    head = b"POST /ask HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(body)
    with replica.connect() as connection:
        connection.sendall(head)
        assert connection.recv(10_000) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body)
        assert b'"p_single"' in connection.recv(10_000)


def test_every_request_is_logged_once_with_its_own_id_even_just_before_a_stop(launch):
    server = launch("--drain-seconds=0")
    server.wait_until_ready()
    request_ids = [server.ask().headers["x-request-id"] for _ in range(50)]
    server.process.terminate()
    assert server.process.wait(30) == 0
    lines = server.events("request")
    assert [line["request_id"] for line in lines] == request_ids
    assert len({line["timestamp"] for line in lines}) == len(lines)
    assert all(line["level"] == "info" and line["route"] == "/ask" for line in lines)


def test_a_url_too_long_to_parse_gets_a_problem_that_says_so(replica):
    with replica.connect() as connection:
        connection.sendall(b"GET /healthz?%s HTTP/1.1\r\nHost: localhost\r\n\r\n" % (b"a" * 2**16))
        head, _, body = connection.recv(10_000).partition(b"\r\n\r\n")
    assert b" 400 " in head and b"application/problem+json" in head
    assert "64 KB" in json.loads(body)["detail"]
