"""Time a 200,000-row version in and out of a store: python benchmarks/store.py [EMPTY_STORE]"""

import statistics
import sys
import tempfile
import timeit

import numpy as np

from calibration_store.document import dumps, loads
from calibration_store.recipe import Recipe
from calibration_store.store import Store
from calibration_store.version import Model, Rows, Version

MODEL = "benchmark"


def random_version(rows: int, seed: int) -> Version:
    random = np.random.default_rng(seed)
    hashes = random.integers(2**64, size=(3, rows), dtype=np.uint64)
    logits = random.normal(size=(rows, 2)).astype(np.float32)
    labels = random.integers(2, size=rows, dtype=np.uint8)
    evidence = Rows(*hashes, logits, labels, np.zeros(rows, bool))
    recipe = Recipe("{context} {question}", ("yes", "no"), 512)
    return Version(recipe, Model(MODEL, None, recipe.answers), logits[:16], evidence, None)


def main(location: str) -> None:
    versions = [random_version(200_000, seed) for seed in range(5)]
    version, document = versions[0], dumps(versions[0])
    print(f"document: {len(document) / 1e6:.1f} MB")
    with Store(location) as store:
        for seed in range(20):
            store.add(f"small-{seed}", random_version(100, seed), activate=True)
        steps = {
            "dumps": lambda: dumps(version),
            "loads": lambda: loads(document),
            "add and activate": lambda: store.add("large", versions.pop(), activate=True),
            "load": lambda: store.load("large", MODEL, 1),
            "poll 21 names": lambda: store.active(MODEL),
            "open": lambda: Store(location).close(),
        }
        for name, step in steps.items():
            seconds = statistics.median(timeit.repeat(step, number=1, repeat=5))
            print(f"{name}: {seconds * 1000:.1f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1] if len(sys.argv) > 1 else folder)
