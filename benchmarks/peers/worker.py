"""One peer, at its best settings, in the peers' own environment. It speaks in lines of JSON.

It is sent a job and replies with the settings; then it is sent prompts and replies with timings.
"""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from queue import SimpleQueue

import numpy as np
from runtimes import RUNTIMES


class Streams:
    """Copies of a runtime that share out the cores."""

    def __init__(self, job, precision, streams):
        self._idle, self._pool = SimpleQueue(), ThreadPoolExecutor(streams)
        for _ in range(streams):
            self._idle.put(RUNTIMES[job["peer"]](job, precision, job["cores"] // streams))
        self.run(job["samples"][: 2 * streams], 1)

    def run(self, prompts, batch):
        """The seconds and the scores. Batches are of like lengths, which spares it padding."""
        order = sorted(range(len(prompts)), key=lambda i: -len(prompts[i]))
        batches = [[prompts[i] for i in order[n : n + batch]] for n in range(0, len(order), batch)]
        started = time.perf_counter()
        logits = np.concatenate(list(self._pool.map(self._logits, batches)))
        scores = (logits[:, 0] - logits[:, 1])[np.argsort(order)]
        return time.perf_counter() - started, scores.tolist()

    def _logits(self, batch):
        runtime = self._idle.get()
        try:
            return runtime(batch)
        finally:
            self._idle.put(runtime)


def tune(job):
    """The best precision for one prompt at a time, then the best streams and batch size for it."""

    def fastest(settings):
        running = {kind: Streams(job, *kind) for kind in {setting[:2] for setting in settings}}
        seconds = dict.fromkeys(settings, np.inf)
        for setting in settings * 2:
            taken, _ = running[setting[:2]].run(job["samples"], setting[2])
            seconds[setting] = min(seconds[setting], taken)
        print(seconds, flush=True)
        return min(settings, key=seconds.get)

    runtime = RUNTIMES[job["peer"]]
    precision, _, _ = fastest([(precision, 1, 1) for precision in runtime.precisions])
    streams = [count for count in (1, 2, 4, 8) if job["cores"] % count == 0]
    return fastest(list(product([precision], streams, runtime.batches)))


def main():
    # The runtimes print as they please.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    job = json.loads(input())
    job["folder"] = Path(job["folder"])
    kept = job["folder"] / f"{job['peer']}-{job['cores']}-cores.json"
    if not kept.exists():
        kept.write_text(json.dumps(tune(job)))
    precision, streams, batch = json.loads(kept.read_text())
    many, one = Streams(job, precision, streams), Streams(job, precision, 1)
    many.run(job["samples"][: 2 * streams * batch], batch)
    print(json.dumps(f"{precision}; {streams} streams; batches of {batch}"), file=replies)
    for line in sys.stdin:
        asked = json.loads(line)
        seconds, scores = many.run(asked["many"], batch)
        each = [one.run([prompt], 1)[0] for prompt in asked["one"]]
        print(json.dumps({"seconds": seconds, "scores": scores, "each": each}), file=replies)


if __name__ == "__main__":
    main()
