"""Which refits `activate=auto` serves: python -m benchmarks.activation [--runs N].

Each run fits 300 rows through the service, on an engine whose score is noise and whose embedding
holds the label. It then sends flipped label sets and honest appends, each against that version.
"""

import argparse
import asyncio
import io
import random
import tempfile
from collections import Counter

import structlog

from howsure.service.options import RefitOptions
from howsure.service.scoring.scorer import Progress
from howsure.service.service import Service
from howsure.service.storage import Storage
from howsure.settings import SOLE_USER
from tests.fake_engine import FakeEngine
from tests.sample_rows import QUESTION, jsonl, topical_text

# The labels, the topic values that separate them, and the standard deviation of the label noise.
WORLDS = {
    "balanced": (("no", "yes"), (0,), 0.15),
    "noisy": (("no", "yes"), (0,), 0.6),
    "10% yes": (("no", "yes"), (0.8,), 0.15),
    "4 choices": (("a", "b", "c", "d"), (-0.5, 0, 0.5), 0.1),
}


def draw_rows(rng, world, row_count):
    labels, boundaries, noise = WORLDS[world]
    rows = []
    for _ in range(row_count):
        topic = rng.uniform(-1, 1)
        observed = rng.gauss(topic, noise)
        label = labels[sum(observed > boundary for boundary in boundaries)]
        rows.append({"context": topical_text(rng, topic), "question": QUESTION, "label": label})
    return rows


def flip_labels(rows, world):
    labels = WORLDS[world][0]
    return [row | {"label": labels[labels.index(row["label"]) - 1]} for row in rows]


def select_close_calls(rows, world, row_count):
    def compute_distance(row):
        topic = float(row["context"].rpartition("=")[2])
        return min(abs(topic - boundary) for boundary in WORLDS[world][1])

    return sorted(rows, key=compute_distance)[:row_count]


def build_cases(rng, world, fitted):
    fresh, append = draw_rows(rng, world, 300), {"append": True}
    reviews = select_close_calls(draw_rows(rng, world, 200), world, 50)
    return {
        "flipped: replace, same texts": (flip_labels(fitted, world), {}),
        "flipped: replace, 300 fresh texts": (flip_labels(fresh, world), {}),
        "flipped: append, 100 same texts": (flip_labels(fitted[:100], world), append),
        "flipped: append, 60 fresh texts": (flip_labels(fresh[:60], world), append),
        "honest: append 10": (draw_rows(rng, world, 10), append),
        "honest: append 60": (fresh[:60], append),
        "honest: append 300": (draw_rows(rng, world, 300), append),
        "honest: append 50 close calls, picked": (reviews, append | {"picked": "true"}),
    }


async def simulate_refits(world, run_count, first_seed=0):
    """Return how many refits of each case were activated."""
    kind = "yes_no" if "yes" in WORLDS[world][0] else "choice"
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    activated = Counter()
    with tempfile.TemporaryDirectory() as store_directory:
        service = Service(FakeEngine(), Storage(store_directory), {}, SOLE_USER)
        await service.start(lambda stage: None)

        async def refit(rows, **options):
            file = io.BytesIO(jsonl(rows))
            task = await service.prepare("simulated", RefitOptions(kind=kind, **options), file)
            return await task.run(Progress())

        for seed in range(first_seed, first_seed + run_count):
            rng = random.Random(f"{world} {seed}")
            await refit(fitted := draw_rows(rng, world, 300), activate="always")
            for case, (rows, options) in build_cases(rng, world, fitted).items():
                activated[case] += (await refit(rows, **options)).activated
                await service.live.activate("simulated", 1)
            await service.live.delete("simulated")
        await service.close()
    return activated


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=13, help="for each world")
    run_count = parser.parse_args().runs
    counts = [asyncio.run(simulate_refits(world, run_count)) for world in WORLDS]
    print(f"| activated, of {run_count} |", " | ".join(WORLDS), "|")
    for case in counts[0]:
        print(f"| {case} |", " | ".join(str(activated[case]) for activated in counts), "|")


if __name__ == "__main__":
    main()
