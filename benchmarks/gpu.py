"""The GPU path beside transformers: its scores and its speed, in process.

python -m benchmarks.gpu [PART ...] [--rounds 3] [--layers N]

The parts are flan-t5-large, SmolLM3-3B, Llama-2-7B and cores. Weights are random, so nothing is
downloaded. Llama-2-7B needs about 45 GB; --layers makes models shallower.
"""

import argparse
import gc
import time
from functools import partial

import numpy as np
import torch

from benchmarks import cores
from benchmarks.harness import differences, spread
from benchmarks.random_models import SHAPES, chosen, ours, prompts, random_model, seconds, theirs
from howsure.engines.local.backends.torch import Backend

CHECKED, ALONE = 96, 24


def compiled(model):
    """Each layer whole, as torch advises for models of many like layers."""
    stacks = (model.encoder, model.decoder) if model.config.is_encoder_decoder else ()
    for layer in [block for stack in stacks for block in stack.block] or model.model.layers:
        layer.compile(dynamic=True)
    return model


def in_process(name, options):
    device, random = torch.device(options.device), np.random.default_rng(0)

    def build(dtype=torch.bfloat16):
        return random_model(SHAPES[name](options.layers), device, dtype)

    sample = prompts(random, CHECKED)
    exact = theirs(build(torch.float32), 8, sample)
    models = {"transformers": build(), "transformers, compiled": compiled(build())}
    two_stacks = models["transformers"].config.is_encoder_decoder
    count, sizes = (2048, (64, 128, 256)) if two_stacks else (384, (16, 32, 64))
    started = time.perf_counter()
    network, way = chosen(build, Backend(device, torch.bfloat16))
    with ours(network) as score:
        print(f"{name} on {way}, ready in {time.perf_counter() - started:.0f} s")
        found, plain = score(sample), theirs(models["transformers"], 8, sample)
        print(f"  scores from fp32: ours {differences(found, exact)}")
        print(f"  transformers in bf16: {differences(plain, exact)}", flush=True)
        # Random weights may bear rounding worse than trained ones, whoever computes them.
        if not np.abs(found - exact).mean() <= max(
            0.04 * exact.std(), np.abs(plain - exact).mean()
        ):
            raise SystemExit("Our scores are too far from transformers'.")

        ways = {"howsure": [score]}
        ways |= {key: [partial(theirs, m, size) for size in sizes] for key, m in models.items()}
        rounds = []
        # The first round compiles, and finds each one's best size of batch.
        for _ in range(1 + options.rounds):
            many, few, figures = prompts(random, count), prompts(random, ALONE), []
            for key, tried in ways.items():
                if tried[1:]:
                    tried[0](many[:128])
                taken, best = min(((seconds(one, many), one) for one in tried), key=lambda p: p[0])
                ways[key] = [best]
                alone = np.median([seconds(best, [one]) for one in few])
                figures.append((count / taken, 1000 * alone))
            rounds.append(figures)
    rates, times = np.array(rounds[1:]).T
    for key, own_rates, own_times in zip(ways, rates, times, strict=True):
        print(f"  {key}: {spread(own_rates, 0)} a second; {spread(own_times, 2)} ms for one")
    print(
        f"  against each round's best: {spread(rates[0] / rates[1:].max(0), 2)} times the rate, "
        f"{spread(times[0] / times[1:].min(0), 2)} times the time for one",
        flush=True,
    )


if __name__ == "__main__":
    parts = {name: partial(in_process, name) for name in SHAPES}
    parts |= {"cores": lambda options: cores.scaling(options.rounds)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--layers", type=int)
    options = parser.parse_args()
    if options.device.startswith("cuda") and not torch.cuda.is_available():
        parser.error("torch finds no GPU")
    for part in options.parts:
        parts[part](options)
        torch.compiler.reset()
        gc.collect()
        torch.cuda.empty_cache()
