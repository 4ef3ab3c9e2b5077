"""howsure over HTTP beside other runtimes in process, in turns, on distinct BoolQ questions.

python -m benchmarks.speed PEERS_PYTHON [MODEL ...] [--rounds 5]

Each peer's converted models and best settings are kept in build/converted.
"""

import argparse
import asyncio
import json
import os
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

import aiohttp
import numpy as np

from benchmarks.harness import questions, rows, spread
from benchmarks.reference import Prompts
from howsure.engines.local.backends import onednn
from howsure.engines.local.device import count_cores
from tests.llama_cpp import write_gguf
from tests.serving import REAL, Process

CLIENTS = 16
QUESTIONS = {
    "google/flan-t5-base": 128,
    "google/flan-t5-large": 64,
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": 32,
}
"""In a round, from 16 clients. A quarter as many more are asked one at a time."""


class Ours:
    def __init__(self, model, folder):
        started = time.perf_counter()
        self._server = Process(REAL, folder, f"--model={model}", f"--store={folder}")
        self._server.wait_until_ready()
        memory = self._server.metric("process_resident_memory_bytes")
        print(f"howsure: ready in {time.perf_counter() - started:.1f} s, in {memory / 1e9:.2f} GB")

    def round(self, many, one):
        started = time.perf_counter()
        answers = asyncio.run(self._ask(many, CLIENTS))
        seconds = time.perf_counter() - started
        each = [seconds for seconds, _ in asyncio.run(self._ask(one, 1))]
        return {"seconds": seconds, "scores": [score for _, score in answers], "each": each}

    async def _ask(self, asked, clients):
        """Each answer's seconds and score. A client waits for one before it asks the next."""
        turns = asyncio.Semaphore(clients)

        async def ask(question):
            async with turns:
                started = time.perf_counter()
                body = {"context": question.context, "question": question.text}
                async with session.post("/ask", json=body) as response:
                    answer = await response.json()
                return time.perf_counter() - started, answer["score"]

        url = str(self._server.base_url)
        async with aiohttp.ClientSession(url, raise_for_status=True) as session:
            return await asyncio.gather(*map(ask, asked))

    def batch_seconds(self, contexts, asked):
        items = [{"context": c, "question": q.text} for c, q in zip(contexts, asked, strict=True)]
        response = self._server.post("/ask/batch", json={"items": items}, timeout=600)
        assert all("score" in one for one in response.raise_for_status().json()["results"])
        return response.elapsed.total_seconds()

    def close(self):
        self._server.stop()


class Peer:
    def __init__(self, name, python, model, prompts, samples):
        folder = Path("build/converted", Path(model).name)
        folder.mkdir(parents=True, exist_ok=True)
        if name == "llama.cpp" and not (file := folder / "Q8_0.gguf").exists():
            write_gguf(model, file.with_suffix(".part"), "Q8_0").rename(file)
        self._tokens, self._log = prompts.tokens, folder / f"{name}.log"
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [python, Path(__file__).parent / "peers" / "worker.py"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                # OpenVINO sends no telemetry from CI.
                env=os.environ | {"CI": "true"},
            )
        settings = self._send(
            peer=name,
            model=model,
            folder=str(folder),
            cores=count_cores(),
            encoder_decoder=prompts.encoder_decoder,
            answers=prompts.answers,
            samples=list(map(self._tokens, samples)),
        )
        print(f"{name}: {settings}")

    def round(self, many, one):
        return self._send(many=list(map(self._tokens, many)), one=list(map(self._tokens, one)))

    def _send(self, **message):
        print(json.dumps(message), file=self._process.stdin, flush=True)
        if not (reply := self._process.stdout.readline()):
            raise SystemExit(f"A peer stopped. See {self._log}.")
        return json.loads(reply)

    def close(self):
        self._process.kill()
        self._process.wait()


def compare(model, options):
    print(f"\n{model}")
    prompts, size = Prompts(model), QUESTIONS.get(model, 64)
    # One question on each passage, so that nobody gains from having read it before.
    unasked = list({question.context: question for question in questions(rows("boolq"))}.values())

    def take(count):
        return [unasked.pop() for _ in range(count)]

    samples = take(size * 3 // 8)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        runners = {"howsure": stack.enter_context(closing(Ours(model, folder)))}
        # Without bf16, OpenVINO's floats are fp32, which the first peer's tuning already tries.
        floats = ["OpenVINO in floats"] if onednn.has_bf16() else []
        others = [*floats, "CTranslate2"] if prompts.encoder_decoder else ["llama.cpp"]
        for name in ("OpenVINO", *others):
            peer = Peer(name, options.peers_python, model, prompts, samples)
            runners[name] = stack.enter_context(closing(peer))
        results = {name: [] for name in runners}
        for turn in range(options.rounds):
            many, one = take(size), take(size // 4)
            for name in np.roll(list(runners), turn):
                results[name].append(runners[name].round(many, one))
        report(results, size)
        if not prompts.encoder_decoder:
            sharing(runners["howsure"], prompts, take)


def sharing(ours, prompts, take):
    def context():
        return prompts.cut("\n\n".join(one.context for one in take(14)), 1000)

    ratios = []
    for _ in range(3):
        asked, apart, shared = take(CLIENTS), [context() for _ in range(CLIENTS)], [context()]
        ratios.append(
            ours.batch_seconds(apart, asked) / ours.batch_seconds(shared * CLIENTS, asked)
        )
    print(f"16 questions on one 1,000-token context: {spread(ratios)} times as fast as on 16")


def report(results, size):
    rates, times, scores = {}, {}, {}
    for name, rounds in results.items():
        rates[name] = np.array([size / one["seconds"] for one in rounds])
        times[name] = np.array([1000 * median(one["each"]) for one in rounds])
        scores[name] = np.concatenate([one["scores"] for one in rounds])
        gap = np.abs(scores[name] - scores["howsure"]).mean() / scores["howsure"].std()
        print(
            f"{name}: {spread(rates[name])} questions a second; {spread(times[name], 0)} ms alone; "
            f"scores {gap:.1%} of a deviation from ours"
        )
    rate, alone = rates.pop("howsure"), times.pop("howsure")
    fastest = "each round's fastest peer"
    rates[fastest], times[fastest] = np.max([*rates.values()], 0), np.min([*times.values()], 0)
    for name in rates:
        print(
            f"against {name}: {spread(rate / rates[name], 2)} times the questions a second, "
            f"{spread(alone / times[name], 2)} times the median time"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers_python")
    parser.add_argument("models", nargs="*", default=list(QUESTIONS))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    for model in options.models:
        compare(model, options)
