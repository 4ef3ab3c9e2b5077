"""What only `connect` does."""

import json
import socket
import subprocess
import sys
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import howsure
from calibration_store.store import Store
from howsure.errors import EngineUnavailable, Overloaded
from tests.fake_engine import FakeEngine
from tests.sample_rows import scored_rows
from tests.serving import ADMIN_TOKEN, environment

DROP = "drop"


@pytest.fixture
def proxy(replica):
    """Passes requests to `replica`, after giving the `replies` that are queued for a path.

    A reply of `DROP` forwards the request, and closes the connection without a response.
    """

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.seen.append((self.path, self.client_address, time.monotonic()))
            reply = (server.replies.get(self.path) or [None]).pop(0)
            if reply in (None, DROP):
                passed = server.upstream.request(self.command, self.path, content=body)
                if reply == DROP:
                    self.close_connection = True
                    return
                reply = passed.status_code, passed.headers["content-type"], passed.content
            self.send_response(reply[0])
            self.send_header("Content-Type", reply[1])
            self.send_header("Content-Length", len(reply[2]))
            if server.retry_after:
                self.send_header("Retry-After", server.retry_after)
            self.end_headers()
            self.wfile.write(reply[2])

        do_GET = do_DELETE = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.replies, server.retry_after = [], {}, "2"
        server.upstream = replica
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


BUSY = 503, "application/problem+json", json.dumps(Overloaded("Busy.").problem()).encode()


def texts(count):
    return [{"text": row["context"]} for row in scored_rows(count, seed=7)]


def test_it_waits_as_long_as_retry_after_says_on_one_connection(proxy):
    proxy.replies["/ask"] = [BUSY]
    with howsure.connect(proxy.url) as h:
        assert [h.ask(f"score={n}").score for n in range(3)] == [0, 1, 2]
    _, connections, times = zip(*proxy.seen, strict=True)
    assert len(times) == 4 and times[1] - times[0] >= 2 and len(set(connections)) == 1


def test_it_gives_up_when_its_patience_would_run_out(proxy):
    proxy.replies["/ask"] = [BUSY]
    with howsure.connect(proxy.url, patience=1) as h, pytest.raises(howsure.Error) as caught:
        h.ask("score=1")
    assert (caught.value.code, caught.value.detail, len(proxy.seen)) == ("overloaded", "Busy.", 1)


def build_problem_reply(http_status, **members):
    return http_status, "application/problem+json", json.dumps(members).encode()


@pytest.mark.parametrize(
    "reply",
    [
        (429, "text/html", b"Too Many Requests"),
        build_problem_reply(429, title="Slow down"),
        build_problem_reply(429, status=429, title="Slow down", detail="Wait.", code="RATE_LIMIT"),
        build_problem_reply(503, type="about:blank", status=503),
    ],
    ids=["html", "problem", "problem with a code", "503 problem"],
)
def test_a_transient_proxy_error_is_retried(proxy, reply):
    proxy.replies["/ask"], proxy.retry_after = [reply], None
    with howsure.connect(proxy.url) as client:
        assert client.ask("score=1").score == 1
    assert len(proxy.seen) == 2


def test_an_http_date_in_retry_after_sets_the_delay(proxy):
    proxy.replies["/ask"] = [(429, "text/html", b"")]
    proxy.retry_after = formatdate(time.time() + 3600, usegmt=True)
    with howsure.connect(proxy.url, patience=60) as client, pytest.raises(Overloaded) as raised:
        client.ask("score=1")
    assert raised.value.retry_after == pytest.approx(3600, abs=60)
    assert len(proxy.seen) == 1


@pytest.mark.parametrize(
    ("reply", "code", "message"),
    [
        (build_problem_reply(403, title="Forbidden", status=403), "unreachable", "replied 403"),
        (build_problem_reply(404, status=404, title="", detail="", code=5), "unreachable", "404"),
        ((400, "application/problem+json", b"[]"), "unreachable", "replied 400"),
        ((500, "application/problem+json", b"<html>"), "unreachable", "replied 500"),
        ((414, "text/html", b""), "too_large", "`choices` or `prompt`"),
    ],
)
def test_a_permanent_proxy_error_is_reported_without_a_retry(proxy, reply, code, message):
    proxy.replies["/ask"] = [reply]
    with howsure.connect(proxy.url) as client, pytest.raises(howsure.Error) as raised:
        client.ask("score=1")
    assert (raised.value.code, len(proxy.seen)) == (code, 1)
    assert message in raised.value.detail


# aiohttp itself retries the first lost response, and the client's loop retries the second.
@pytest.mark.parametrize("lost_count", [1, 2])
def test_delete_succeeds_after_a_lost_response(replica, proxy, lost_count):
    for seed in (1, 2):
        replica.refit(scored_rows(seed=seed), "old")
    proxy.replies["/admin/calibrations/old"] = [DROP] * lost_count
    with howsure.connect(proxy.url) as client:
        deletion = client.delete("old")
        assert (deletion.name, deletion.versions, deletion.active) == ("old", 2, None)
        assert [listing.name for listing in client.calibrations()] == ["default"]

        proxy.replies["/admin/calibrations/mistyped"] = [DROP] * lost_count
        with pytest.raises(howsure.Error, match="no stored calibration named 'mistyped'"):
            client.delete("mistyped")


def test_delete_returns_the_same_result_after_a_lost_response(replica, start, proxy, tmp_path):
    with Store(tmp_path / "store") as store:
        bundled = start(bundled={"default": store.load("default", "fake/model", 1)})
    start(engine=FakeEngine("other/model")).refit(scored_rows())
    proxy.upstream = bundled
    with howsure.connect(proxy.url) as client:
        expected = client.delete("default")
        bundled.refit(scored_rows(), activate="always")
        proxy.replies["/admin/calibrations/default"] = [DROP]
        assert client.delete("default") == expected
    assert (expected.active.version, expected.other_models) == (0, ["other/model"])


def test_a_url_over_the_server_limit_is_refused_with_the_cause(replica):
    with (
        howsure.connect(str(replica.base_url), key=ADMIN_TOKEN) as client,
        pytest.raises(howsure.Error, match="over 64 KB"),
    ):
        client.fit(scored_rows(5000), prompt="{context} {question}".rjust(20_000, "問"))


def test_a_large_table_goes_in_batches_that_the_server_takes(start):
    replica, rows = start(request_timeout=30), texts(2500)
    replica.refit(scored_rows())
    # So that it refuses more than 300 questions at once, as too much work.
    replica.engine.seconds = 0.1
    with howsure.connect(str(replica.base_url)) as h:
        answers = h.predict(rows)
    scores = [float(row["text"].split("=")[1]) for row in rows]
    assert [row["howsure_score"] for row in answers] == pytest.approx(scores)
    assert replica.metric('howsure_request_seconds_count{route="/ask/batch",status="413"}')


def test_rows_that_get_a_503_of_their_own_are_asked_again(replica, monkeypatch):
    read, failures = replica.engine.read, [EngineUnavailable("Down.")] * 5

    async def failing(*arguments):
        if failures:
            raise failures.pop()
        return await read(*arguments)

    monkeypatch.setattr(replica.engine, "read", failing)
    with howsure.connect(str(replica.base_url)) as h:
        assert not any(row["howsure_error"] for row in h.predict(texts(50)))
    assert not failures


def test_answers_are_kept_when_the_server_is_lost_half_way(proxy):
    proxy.replies["/ask/batch"] = [None, *[(502, "text/html", b"Bad Gateway")] * 9]
    with howsure.connect(proxy.url, patience=0) as h, pytest.warns(match="no answer.*502"):
        answers = h.predict(texts(500))
    assert sum(row["howsure_answer"] is not None for row in answers) == 32


def test_a_wrong_key_or_address_is_named_at_once(replica, proxy):
    proxy.replies["/calibrations"] = [(200, "text/html", b"<html>")]
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for url, call, code, words in (
            (replica.base_url, lambda h: h.fit(scored_rows(5000)), "unauthorized", "key=…"),
            (proxy.url, howsure.Client.calibrations, "unreachable", "not as howsure"),
            (
                f"127.0.0.1:{unused.getsockname()[1]}",
                howsure.Client.calibrations,
                "unreachable",
                "serve",
            ),
        ):
            with (
                howsure.connect(str(url), key="wrong") as h,
                pytest.raises(howsure.Error) as caught,
            ):
                call(h)
            assert (caught.value.code, words in caught.value.detail) == (code, True)
    with pytest.raises(howsure.Error, match="must be like"):
        howsure.connect("ftp://localhost")


PROGRAM = """
import sys, howsure
print(sorted({"numpy", "pydantic", "aiohttp"} & sys.modules.keys()))
h = howsure.connect(*sys.argv[1:])
print(h.predict([{"text": "score=9"}])[0]["howsure_answer"], len(str(h.describe())) > 500)
print(sorted({"torch", "transformers", "pandas", "polars", "matplotlib"} & sys.modules.keys()))
"""


def test_a_program_imports_little_and_exits_quietly_without_closing(replica):
    command = [sys.executable, "-c", PROGRAM, str(replica.base_url), ADMIN_TOKEN]
    ran = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("[]\nyes True\n[]\n", "")
