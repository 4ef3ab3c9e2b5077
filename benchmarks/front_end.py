"""What surrounds the language model: questions a second over HTTP, and CPU time for each.

python -m benchmarks.front_end [CHECKOUT] [--sleeping] [--rounds 5]

The language model is a T5 of one narrow layer, and the embedding model is the real one. With
--sleeping, both only sleep. CHECKOUT is another copy of howsure, with its own .venv, whose server
takes turns with this one on the same requests.
"""

import argparse
import asyncio
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import product
from pathlib import Path

import numpy as np
import transformers

from benchmarks.harness import spread
from benchmarks.http_load import (
    BATCH_SIZE,
    build_requests,
    fit_calibration,
    load_workloads,
    measure_rate,
)
from benchmarks.random_models import save_model
from tests.serving import REAL, REAL_MODEL, Process

WIDTH, BURST_BATCHES = 64, 60
LEARN_SETTINGS = "auto", "never"
# Batches go first, since they yield to single questions for several seconds after each one.
LOADS = ("/ask/batch", 2, BATCH_SIZE * 2), ("/ask", 128, 1000), ("/ask", 16, 500), ("/ask", 1, 300)
"""Route, clients, and questions in a round."""


def save_narrow_model(directory):
    config = transformers.AutoConfig.from_pretrained(REAL_MODEL)
    config.update({"d_model": WIDTH, "d_ff": WIDTH, "d_kv": WIDTH, "num_heads": 1})
    config.update({"num_layers": 1, "num_decoder_layers": 1})
    save_model(directory, config, transformers.AutoTokenizer.from_pretrained(REAL_MODEL))


def start_server(stack, python, model, sleeping):
    directory = stack.enter_context(tempfile.TemporaryDirectory())
    program = [Path(__file__).with_name("sleeping_model.py")] if sleeping else REAL[1:]
    # Without this checkout on its path, so that each server imports its own code.
    settings = f"--model={model}", f"--store={directory}"
    server = Process((python, "-P", *program), directory, *settings, PYTHONPATH="")
    stack.callback(server.stop)
    server.wait_until_ready()
    return server


def measure_round(server, requests, client_count, question_count):
    """Return questions a second, and the server's CPU microseconds for each question."""
    before = server.metric("process_cpu_seconds_total")
    rate = asyncio.run(measure_rate(server.base_url.port, requests, client_count, question_count))
    cpu_seconds = server.metric("process_cpu_seconds_total") - before
    return rate, 1e6 * cpu_seconds / question_count


def measure_health_in_burst(server, requests):
    """Return the milliseconds of each /healthz request while all of `requests` are sent at once."""
    load = measure_rate(server.base_url.port, requests, len(requests), len(requests) * BATCH_SIZE)
    milliseconds = []
    with ThreadPoolExecutor(1) as executor:
        burst = executor.submit(asyncio.run, load)
        while not burst.done():
            milliseconds.append(1000 * server.get("/healthz").elapsed.total_seconds())
            time.sleep(0.01)
        burst.result()
    return milliseconds


def report_burst(servers, workloads):
    requests = build_requests(
        "/ask/batch", "passages-auto", workloads["passages"], BURST_BATCHES * BATCH_SIZE
    )
    for name, server in zip(("this checkout", "the other"), servers, strict=False):
        median, high, maximum = np.quantile(
            measure_health_in_burst(server, requests), [0.5, 0.99, 1]
        )
        figures = f"median {median:.0f}, 99th percentile {high:.0f}, maximum {maximum:.0f} ms"
        print(f"/healthz in a burst of {BURST_BATCHES} batches, {name}: {figures}")


def format_figures(rounds):
    """`rounds` is [round, server, figure]."""
    parts = []
    for unit, values in zip(("a second", "µs of CPU"), rounds.transpose(2, 1, 0), strict=True):
        parts.append(f"{spread(values[0], 0)} {unit}")
        if len(values) > 1:
            parts[-1] += f", {spread(values[0] / values[1], 2)} of {np.median(values[1]):.0f}"
    return "; ".join(parts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", nargs="?", type=Path)
    parser.add_argument("--sleeping", action="store_true")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    pythons = [
        sys.executable,
        *([options.checkout / ".venv/bin/python"] if options.checkout else []),
    ]
    workloads = load_workloads()

    with ExitStack() as stack:
        save_narrow_model(model := stack.enter_context(tempfile.TemporaryDirectory()))
        servers = [start_server(stack, python, model, options.sleeping) for python in pythons]
        for (workload, items), learn in product(workloads.items(), LEARN_SETTINGS):
            name = f"{workload}-{learn}"
            export = fit_calibration(servers[0], name, items, learn)
            for server in servers[1:]:
                server.post(f"/admin/calibrations/{name}/import", content=export).raise_for_status()
        time.sleep(5)
        for (path, client_count, size), workload, learn in product(
            LOADS, workloads, LEARN_SETTINGS
        ):
            # The real embedding model takes far longer for a passage than all else does.
            is_slow = (workload, learn) == ("passages", "auto") and not options.sleeping
            load, rounds = (client_count, size // 8 if is_slow else size), []
            for _ in range(1 + options.rounds):
                calibration = f"{workload}-{learn}"
                requests = build_requests(path, calibration, workloads[workload], load[1])
                rounds.append([measure_round(server, requests, *load) for server in servers])
            # The first round warms up.
            figures = format_figures(np.array(rounds[1:]))
            print(f"{path}, {load[0]} clients, {workload}, learn={learn}: {figures}", flush=True)
        if options.sleeping:
            report_burst(servers, workloads)


if __name__ == "__main__":
    main()
