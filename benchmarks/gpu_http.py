"""flan-t5-large's shape over HTTP on a GPU: one server, and several replicas behind nginx.

python -m benchmarks.gpu_http [--replicas 1 2 4] [--rounds 3] [--layers N] [--tokenizer NAME]

The language model has random weights. Each calibration is a default fit, with a head and the
embedding model. One server is also timed with learn=never.
"""

import argparse
import asyncio
import tempfile
import time
from contextlib import ExitStack
from itertools import product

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
from benchmarks.random_models import SHAPES, save_model
from tests.deploy.stack import nginx
from tests.serving import REAL, Process, until


def list_loads(replica_count):
    """Return the route, clients and questions in a round, for each load. Batches go first."""
    return [
        ("/ask/batch", 2 * replica_count, BATCH_SIZE * max(4, 2 * replica_count)),
        ("/ask", 256, 4000),
        ("/ask", 1, 100),
    ]


def report_loads(port, replica_count, calibrations, workloads, round_count):
    # Batches yield to single questions, and to probes, for several seconds after each one.
    time.sleep(5)
    for (path, *load), calibration in product(list_loads(replica_count), calibrations):
        items, rates = workloads[calibration.partition("-")[0]], []
        for _ in range(1 + round_count):
            requests = build_requests(path, calibration, items, load[1])
            rates.append(asyncio.run(measure_rate(port, requests, *load)))
        # The first round captures CUDA graphs.
        figures = f"{spread(rates[1:], 0)} a second"
        if load[0] == 1:
            figures = f"{spread(1000 / np.array(rates[1:]))} ms each"
        print(
            f"{replica_count} replicas, {path}, {load[0]} clients, {calibration}: {figures}",
            flush=True,
        )


def main(options):
    workloads = load_workloads()
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.tokenizer)
    with ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        save_model(directory, SHAPES["flan-t5-large"](options.layers), tokenizer)
        settings = (
            f"--model={directory}",
            f"--store={directory}/store",
            f"--device={options.device}",
        )
        servers = []
        for _ in range(max(options.replicas)):
            servers.append(Process(REAL, directory, *settings))
            stack.callback(servers[-1].stop)
        for server in servers:
            until(lambda server=server: server.get("/readyz").is_success, 300)
        print(servers[0].events("starting")[2]["stage"])
        for name, items in workloads.items():
            fit_calibration(servers[0], name, items)
            fit_calibration(servers[0], f"{name}-never", items, learn="never")
        for server, name in product(servers, workloads):
            until(lambda server=server, name=name: server.serving(name))
        for server in servers:
            assert "Could not use" not in server.output, "A model fell back to a slower backend."

        for count in options.replicas:
            ports = [server.base_url.port for server in servers[:count]]
            if count == 1:
                calibrations = [*workloads, *(f"{name}-never" for name in workloads)]
                report_loads(*ports, count, calibrations, workloads, options.rounds)
                continue
            with nginx(ports) as balancer:
                report_loads(balancer.base_url.port, count, workloads, workloads, options.rounds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicas", type=int, nargs="+", default=[1, 2, 4])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--layers", type=int)
    parser.add_argument("--tokenizer", default="google/flan-t5-large")
    main(parser.parse_args())
