"""What a refit does to a server that is in use: python -m benchmarks.live_refit [MODEL].

Two replicas share a PostgreSQL on loopback.
"""

import itertools
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks.harness import rows
from tests.postgres import running_postgres
from tests.sample_rows import jsonl
from tests.serving import REAL, Process, until

BOOLQ = rows("boolq")


def lone_question(server):
    def median():
        asked = (server.ask(row["context"], row["question"]) for row in BOOLQ[-80:])
        return statistics.median(one.raise_for_status().elapsed.total_seconds() for one in asked)

    median()
    idle, job = median(), server.submit(BOOLQ, "slow")
    until(lambda: server.job(job)["done"])
    busy, scored = median(), server.job(job)["done"]
    assert server.job(job)["state"] == "running"
    server.delete(job.headers["location"])
    print(
        f"lone question: {idle * 1000:.0f} ms idle, {busy * 1000:.0f} ms during a refit "
        f"({busy / idle:.2f}×), which scored {scored} rows meanwhile"
    )


def refit_and_rollback_under_load(first, second):
    def ask(server, turn):
        row = BOOLQ[-1 - turn % 8]
        response = server.ask(row["context"], row["question"])
        response.raise_for_status()
        return response.json()["calibration"]["version"], turn % 8, response.json()["p_single"]

    def client(server):
        turns = itertools.takewhile(lambda _: not done, range(10_000))
        return [ask(server, turn) for turn in turns]

    def seconds_until_both_serve(version):
        started = time.perf_counter()
        until(lambda: first.serving() == second.serving() == version)
        return time.perf_counter() - started

    done = False
    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(client, server) for server in (first, second) * 2]
        try:
            version = first.refit(BOOLQ[:60], activate="always")["version"]
            delays = [seconds_until_both_serve(version)]
            for number in (0, version, 0):
                first.activate(number)
                delays.append(seconds_until_both_serve(number))
        finally:
            done = True
    answers, quiet = [answer for one in clients for answer in one.result()], set()
    for number in (version, 0):
        first.activate(number)
        quiet |= {ask(first, turn) for turn in range(8)}
    print(
        f"under load: none failed, by version {dict(Counter(a[0] for a in answers))}, "
        f"{sum(answer not in quiet for answer in answers)} differ from a quiet server's; "
        f"both replicas served a change within {max(delays):.1f} s"
    )


def largest_batch(server):
    def memory(name):
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        return int(status.split(f"{name}:")[1].split()[0]) * 1024 / 1e6

    numbered = zip(range(200_000), itertools.cycle(BOOLQ))
    body = jsonl([row | {"context": f"{n}. {row['context']}"} for n, row in numbered])
    Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")
    before, started, slowest = memory("VmRSS"), time.perf_counter(), 0
    with ThreadPoolExecutor() as pool:
        url = "/admin/calibrations/large/refit"
        # In pieces, or this process's own copying of the body would be timed as the server's.
        pieces = (body[at : at + 65_536] for at in range(0, len(body), 65_536))
        upload = pool.submit(server.post, url, content=pieces, timeout=900)
        while not upload.done():
            slowest = max(slowest, server.get("/healthz").elapsed.total_seconds())
            time.sleep(0.02)
    print(
        f"200,000 rows: {upload.result().status_code} after {time.perf_counter() - started:.0f} s, "
        f"{memory('VmHWM') - before:.0f} MB at the peak above the {before:.0f} MB of an idle "
        f"server, slowest /healthz {slowest * 1000:.0f} ms"
    )


def main(model="google/flan-t5-base"):
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        store = stack.enter_context(running_postgres()).url("postgres")
        servers = [Process(REAL, folder, f"--model={model}", f"--store={store}") for _ in range(2)]
        for server in servers:
            stack.callback(server.stop)
        for server in servers:
            server.wait_until_ready()
        lone_question(servers[0])
        refit_and_rollback_under_load(*servers)
        largest_batch(servers[0])


if __name__ == "__main__":
    main(*sys.argv[1:])
