import asyncio
import subprocess
import sys
import threading

import numpy as np
import pytest

from howsure.engines.embedder import Embedder
from howsure.engines.futures import await_result
from howsure.errors import ModelFailure
from tests.serving import until


async def test_requests_that_wait_go_on_as_one_batch_without_repeats_or_those_cancelled():
    batches, release = [], threading.Event()

    def model(texts):
        batches.append(texts)
        release.wait(30)
        return np.float32([[len(text)] for text in texts])

    embedder = Embedder(lambda: (model, 1))
    await embedder.start()
    first = embedder.submit(["a"])
    until(lambda: batches)
    cancelled, *waiting = map(embedder.submit, (["dropped"], ["bb", "ccc"], ["ccc"]))
    cancelled.cancel()
    release.set()
    results = await asyncio.gather(*map(await_result, (first, *waiting)))
    assert [vectors.tolist() for vectors in results] == [[[1]], [[2], [3]], [[3]]]
    assert batches == [["a"], ["bb", "ccc"]]


async def test_the_worker_threads_end_with_the_embedder():
    existing_threads = set(threading.enumerate())
    embedder = Embedder(lambda: (lambda texts: np.ones((len(texts), 1)), 2))
    await embedder.start()
    await embedder.embed(["a"])
    workers = [t for t in set(threading.enumerate()) - existing_threads if "embedder" in t.name]
    assert len(workers) == 4
    del embedder
    until(lambda: not any(worker.is_alive() for worker in workers))


def test_a_program_exits_cleanly_while_the_embedding_model_is_running():
    program = """
import asyncio
from howsure.engines.embedder import Embedder

embedder = Embedder.on("cpu")
asyncio.run(embedder.start())
embedder.submit([f"text {number} " * 100 for number in range(50)])
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


async def test_a_failure_quotes_no_text_and_the_next_batch_runs():
    embedder = Embedder(lambda: (lambda texts: np.float32([[float(one)] for one in texts]), 1))
    await embedder.start()
    with pytest.raises(ModelFailure, match=r"^The embedding model failed \(ValueError\)\.$"):
        await embedder.embed(["secret"])
    assert (await embedder.embed(["2"])).tolist() == [[2]]
