"""What howsure costs in front of a server that answers at once, with a list of 20 tokens.

python -m benchmarks.remote_overhead [--rounds 5] [--questions 4096] [--asks 500]
"""

import argparse
import json
import multiprocessing
import socket
import statistics
import tempfile
import time
import zlib
from contextlib import closing
from http.client import HTTPConnection

from aiohttp import web

from benchmarks.harness import rows, spread
from tests.serving import REAL, Process

BATCH = 1024


def completion(score):
    listed = [("Yes", -1 + score / 2), ("No", -1 - score / 2)]
    listed += [(f"word{number}", -6.0 - number) for number in range(18)]
    top = [{"token": t, "logprob": value, "bytes": list(t.encode())} for t, value in listed]
    logprobs = {"content": [{**top[0], "top_logprobs": top}]}
    choice = {"message": {"role": "assistant", "content": "Yes"}, "logprobs": logprobs}
    return json.dumps({"choices": [choice], "usage": {"prompt_tokens": 160}}).encode()


def stand_in(listener):
    replies = [completion(step / 100) for step in range(-100, 100)]

    async def chat(request):
        reply = replies[zlib.crc32(await request.read()) % len(replies)]
        return web.Response(body=reply, content_type="application/json")

    app = web.Application()
    app.router.add_post("/v1/chat/completions", chat)
    web.run_app(app, sock=listener, access_log=None, print=None)


def post(connection, path, body):
    """The reply and its seconds. A plain client, as it shares the cores with both servers."""
    content, started = json.dumps(body).encode(), time.perf_counter()
    connection.request("POST", path, content, {"Content-Type": "application/json"})
    response = connection.getresponse()
    reply, seconds = response.read(), time.perf_counter() - started
    assert response.status == 200, reply
    return reply, seconds


def batch_rate(howsure, items):
    seconds = 0
    for start in range(0, len(items), BATCH):
        reply, taken = post(howsure, "/ask/batch", {"items": items[start : start + BATCH]})
        assert all("answer" in result for result in json.loads(reply)["results"])
        seconds += taken
    return len(items) / seconds


def added_milliseconds(howsure, engine, items):
    through, direct = [], []
    for item in items:
        chat = {"messages": [{"role": "user", "content": f"{item['context']} {item['question']}"}]}
        through.append(post(howsure, "/ask", item)[1])
        direct.append(post(engine, "/v1/chat/completions", chat)[1])
    return 1000 * (statistics.median(through) - statistics.median(direct))


def measure(server, port, options):
    labelled = rows("boolq")
    server.wait_until_ready()
    server.refit(labelled[:1000], activate="always")
    items = [{"context": row["context"], "question": row["question"]} for row in labelled]
    items = (items * (options.questions // len(items) + 1))[: options.questions]
    howsure = HTTPConnection("127.0.0.1", server.base_url.port)
    with closing(howsure), closing(HTTPConnection("127.0.0.1", port)) as engine:
        rounds = [
            (batch_rate(howsure, items), added_milliseconds(howsure, engine, items[: options.asks]))
            for _ in range(options.rounds)
        ]
    units = ("questions a second through /ask/batch", "ms added to the median /ask")
    for found, unit in zip(zip(*rounds, strict=True), units, strict=True):
        print(f"{spread(found, 2)} {unit}")


def main(options):
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        tempfile.TemporaryDirectory() as folder,
    ):
        port = listener.getsockname()[1]
        engine = multiprocessing.Process(target=stand_in, args=(listener,), daemon=True)
        engine.start()
        remote = ("--engine=openai", f"--engine-url=http://127.0.0.1:{port}", "--model=stand-in")
        server = Process(REAL, folder, *remote, f"--store={folder}")
        try:
            measure(server, port, options)
        finally:
            server.stop()
            engine.kill()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--questions", type=int, default=4096)
    parser.add_argument("--asks", type=int, default=500)
    main(parser.parse_args())
