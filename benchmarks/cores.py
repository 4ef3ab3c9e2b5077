"""flan-t5-large's shape on a CPU: each doubling of threads, plain transformers, and the GIL.

python -m benchmarks.cores [--rounds 3] [--gil]

It needs no download. --gil instead samples this process with py-spy, which must be allowed to.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.harness import spread
from benchmarks.random_models import SHAPES, chosen, ours, prompts, random_model, seconds, theirs
from howsure.engines.local.backends import onednn
from howsure.engines.local.backends.torch import Backend
from howsure.engines.local.device import count_cores
from howsure.engines.local.loading import tune_allocator

CPU = torch.device("cpu")
DTYPE = torch.bfloat16 if onednn.has_bf16() else torch.float32
QUESTIONS_A_THREAD = 12
SAMPLES_A_SECOND, SAMPLED_SECONDS = 250, 12


def flan_t5_large():
    onednn.limit_kept_kernels(count_cores())
    tune_allocator()
    return random_model(SHAPES["flan-t5-large"](None), CPU, DTYPE)


def tuned(model):
    return chosen(lambda: model, Backend(CPU, DTYPE, count_cores()), onednn.is_x86())[0]


def scaling(rounds):
    model, cores, random = flan_t5_large(), count_cores(), np.random.default_rng(0)
    counts = sorted({cores, *(2**n for n in range(cores.bit_length()))})

    def plain(threads, size, asked):
        torch.set_num_threads(threads)
        theirs(model, size, asked)

    def rate(score, count):
        asked = prompts(random, count)
        # In questions of the mean length, as so few vary much.
        return sum(map(len, asked)) / 160 / seconds(score, asked)

    def own(threads):
        """One network serves for all, as preparing it takes longer than the rest."""
        network._backend.cores = threads
        network.capacity = Backend(CPU, DTYPE, threads).capacity
        with ours(network) as score:
            alone = [1000 * seconds(score, [tuple(range(n, n + 160))]) for n in range(5, 10)]
            return rate(score, QUESTIONS_A_THREAD * threads), np.median(alone)

    network = tuned(model)
    settings = [(threads, size) for threads in counts[-2:] for size in (4, 16)]
    best = max(settings, key=lambda setting: rate(partial(plain, *setting), 2 * cores))
    figures = []
    for _ in range(rounds):
        figures.append([*map(own, counts), (rate(partial(plain, *best), 4 * cores), 0)])
        print("Each way's rate, and ms for one:", np.round(figures[-1], 1).tolist(), flush=True)
    rates, times = np.moveaxis(figures, 2, 0)
    for threads, own_rates, own_times in zip(counts, rates.T, times.T, strict=False):
        print(f"{threads} threads: {spread(own_rates)} a second; {spread(own_times, 0)} ms for one")
    print(f"transformers, {best[0]} threads, batches of {best[1]}: {spread(rates[:, -1])} a second")
    print(f"on {cores} threads, {spread(rates[:, -2] / rates[:, -1], 2)} times that; target 3")


def gil():
    model, cores, random = flan_t5_large(), count_cores(), np.random.default_rng(0)
    spy = [Path(sys.executable).with_name("py-spy"), "record", f"--pid={os.getpid()}", "--gil"]
    spy += [f"--rate={SAMPLES_A_SECOND}", f"--duration={SAMPLED_SECONDS}", "--nonblocking"]
    for products in "tiles", "oneDNN":
        with (
            patch.object(onednn, "has_amx", return_value=products == "oneDNN"),
            ours(tuned(model)) as score,
            tempfile.NamedTemporaryFile("r") as stacks,
        ):
            asked = prompts(random, 4 * cores * SAMPLED_SECONDS)
            options = "--format=raw", f"--output={stacks.name}"
            with subprocess.Popen([*spy, *options], stdout=subprocess.PIPE, text=True) as sampler:
                while sampler.poll() is None:
                    score(asked)
                report = sampler.stdout.read()
            held = sum(int(line.rpartition(" ")[2]) for line in stacks)
            # A sample fails only while some thread is changing its stack, and so holds the GIL.
            held += int(report.rpartition("Errors: ")[2].split()[0])
        share = held / (SAMPLES_A_SECOND * SAMPLED_SECONDS * cores)
        print(f"with {products}, the GIL is held for {share:.1%} of the workers' time; target 3%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--gil", action="store_true")
    options = parser.parse_args()
    gil() if options.gil else scaling(options.rounds)
