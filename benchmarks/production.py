"""The service under failures, overload and a long run, with a real model on loopback.

python -m benchmarks.production failover|overload|soak [--model MODEL]
"""

import argparse
import asyncio
import gc
import itertools
import random
import resource
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import uvloop

from benchmarks.harness import rows
from benchmarks.traffic import HEALTH, Traffic, encode
from tests.deploy import stack
from tests.deploy.failover import load, restart_each_then_kill_one
from tests.postgres import Postgres
from tests.serving import REAL, REAL_MODEL, Process, until

CLIENTS = 32


def distinct_questions():
    """BoolQ without end, each numbered. One in twenty has up to seven more passages after it."""
    draw, labelled = random.Random(0), rows("boolq")
    for number in itertools.count():
        row, *others = draw.sample(labelled, 1 if number % 20 else draw.randint(2, 8))
        passages = "\n\n".join(one["context"] for one in (row, *others))
        yield f"Record {number}. {passages}", row["question"]


def encoded(questions, count):
    return [encode(*question) for question in itertools.islice(questions, count)]


def megabytes(server):
    return round(server.metric("process_resident_memory_bytes") / 1e6)


def statuses(replies):
    return dict(Counter(reply.status for reply in replies))


def milliseconds(replies):
    if not replies:
        return "none"
    median, p99, most = np.quantile([1000 * reply.seconds for reply in replies], [0.5, 0.99, 1])
    return f"median {median:.0f} ms, 99th percentile {p99:.0f} ms, slowest {most:.0f} ms"


def ready(server):
    """With `default` fitted here, if none is bundled for the model."""
    server.wait_until_ready()
    if server.serving() is None:
        server.refit(rows("boolq")[-100:], activate="always")
    return server


def failover(launch, held, options):
    binaries = max(Path("/usr/lib/postgresql").glob("*/bin"))
    postgres = Postgres(binaries, Path(held.enter_context(tempfile.TemporaryDirectory())))
    postgres.start()
    held.callback(postgres.stop)

    def on_port(port):
        return launch(f"--store={postgres.url('postgres')}", f"--port={port}")

    replicas = [ready(on_port(0)), ready(on_port(0))]
    front = held.enter_context(stack.nginx([replica.base_url.port for replica in replicas]))
    with load(front, distinct_questions()) as outcomes:
        restart_each_then_kill_one(replicas, on_port)
        version = front.refit(rows("boolq")[:100], activate="always")["version"]
        ended = time.monotonic()
        until(lambda: all(replica.serving() == version for replica in replicas))
        print(f"both replicas served the refit {time.monotonic() - ended:.1f} s after its job")
    lost, retried = outcomes.total() - outcomes[200], front.output.count('"502, 200"')
    print(f"{outcomes.total()} questions, {retried} retried, {lost} lost: {dict(outcomes)}")


async def overload(server, traffic, options):
    questions, seconds = distinct_questions(), options.seconds

    async def capacity(count):
        requests, started = encoded(questions, count), time.monotonic()
        assert statuses(await traffic.closed_loop(requests, CLIENTS)) == {200: count}
        return count / (time.monotonic() - started)

    async def memory():
        sizes = []
        for _ in range(6):
            await asyncio.sleep(seconds / 6)
            sizes.append(await asyncio.to_thread(megabytes, server))
        return sizes

    await capacity(options.questions // 2)
    before = await capacity(options.questions)
    flood = encoded(questions, round(10 * before * seconds))
    with closing(Traffic(server.base_url.port)) as probes:
        end = time.monotonic() + seconds
        replies, checks, sizes = await asyncio.gather(
            traffic.open_loop(flood, 10 * before),
            probes.open_loop([HEALTH] * 10 * seconds, 10),
            memory(),
        )
    after = await capacity(options.questions)
    rate = sum(reply.status == 200 and reply.ended <= end for reply in replies) / seconds
    print(f"capacity with {CLIENTS} clients: {before:.1f} a second before, {after:.1f} after")
    print(f"sent {10 * before:.0f} a second for {seconds} s: {statuses(replies)}")
    print(f"answers: {rate:.1f} a second, {2 * rate / (before + after):.0%} of the mean capacity")
    print("waits for answers:", milliseconds([one for one in replies if one.status == 200]))
    print("refusals:", milliseconds([one for one in replies if one.status == 503]))
    print("/healthz:", milliseconds(checks), statuses(checks))
    print(f"memory every {seconds / 6:g} s, MB:", *sizes)


async def soak(server, traffic, options):
    questions, part, outcomes, sizes = distinct_questions(), options.questions // 10, Counter(), []
    for _ in range(10):
        outcomes.update(statuses(await traffic.closed_loop(encoded(questions, part), CLIENTS)))
        sizes.append(megabytes(server))
    print(f"{outcomes.total()} questions: {dict(outcomes)}")
    print(f"memory after every {part}, MB:", *sizes)
    print(f"growth after the first {part}: {sizes[-1] / sizes[0] - 1:.1%}")


def on_one_server(measure):
    def run(launch, held, options):
        async def main(server):
            with closing(Traffic(server.base_url.port)) as traffic:
                await measure(server, traffic, options)

        server = ready(launch())
        # This process's own pauses would be timed as the server's.
        gc.disable()
        uvloop.run(main(server))

    return run


def main(options):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory() as folder, ExitStack() as held:

        def launch(*more):
            server = Process(REAL, folder, f"--model={options.model}", f"--store={folder}", *more)
            held.callback(server.stop)
            return server

        options.run(launch, held, options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for name, run, sizes in (
        ("failover", failover, {}),
        ("overload", on_one_server(overload), {"--questions": 1000, "--seconds": 60}),
        ("soak", on_one_server(soak), {"--questions": 20_000}),
    ):
        command = commands.add_parser(name)
        command.set_defaults(run=run)
        command.add_argument("--model", default=REAL_MODEL)
        for option, default in sizes.items():
            command.add_argument(option, type=int, default=default)
    main(parser.parse_args())
