"""Sure answers, novelty and drift on real text: python -m benchmarks.novelty MODEL.

The calibration is fitted on BoolQ, five-fold by context, so every BoolQ row is judged unseen.
"""

import argparse
import asyncio
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.harness import questions, read, rows, running, scores
from howsure.calibration.calibrator import Calibrator
from howsure.calibration.drift import DriftMonitor
from howsure.calibration.evidence import Evidence, held_out
from howsure.calibration.novelty import MOST_ROWS, Novelty

OTHERS = {"contracts": 300, "pubmedqa": 200, "sst2": 300}


@dataclass(frozen=True)
class Scored:
    evidence: Evidence
    features: np.ndarray

    def take(self, picked):
        return Scored(self.evidence.take(picked), self.features[picked])

    def within(self, other):
        return self.take(np.isin(self.evidence.context_hashes, other.evidence.context_hashes))

    def calibrator(self):
        novelty = Novelty.fit(self.features, self.evidence.context_hashes)
        return Calibrator(self.evidence, Novelty.from_arrays(novelty.to_arrays()))

    def novel(self, calibrator):
        return calibrator.novelty.flags_all(self.features)

    def verdicts(self, calibrator):
        asked = zip(self.evidence.scores, self.novel(calibrator), strict=True)
        return [calibrator.judge(score, 0, False, foreign=novel) for score, novel in asked]


async def score(model, labelled, path, **options):
    """Run the model on these rows, unless `path` has them from an earlier run."""
    if not path.exists():
        asked = questions(labelled)
        async with running(model, **options) as engine:
            readings = await read(engine, asked)
        np.savez(
            path,
            features=np.stack([reading.features for reading in readings]),
            scores=scores(readings),
            labels=[row["label"] for row in labelled],
            context_hashes=np.array([one.context_hash for one in asked], np.uint64),
            text_hashes=np.array([one.text_hash for one in asked], np.uint64),
        )
    saved = np.load(path)
    columns = (saved[name] for name in ("scores", "labels", "context_hashes", "text_hashes"))
    return Scored(Evidence(*columns, np.zeros(len(saved["scores"]), bool)), saved["features"])


def until(drifted, monitor, calibrator, traffic):
    """How many questions pass before the monitor is in this state; None if it never is."""
    asked = traffic.evidence
    columns = asked.context_hashes.tolist(), asked.text_hashes.tolist(), asked.scores.tolist()
    states = []
    for row in zip(*columns, traffic.novel(calibrator).tolist(), strict=True):
        monitor.observe(*row)
        states.append(monitor.status().drifted)
    return states.index(drifted) + 1 if drifted in states else None


def report_unseen(boolq, variants, contracts):
    verdicts, wrong, novel, flags, changed = [], [], [], {}, {}
    for fold in held_out(boolq.evidence.context_hashes):
        calibrator, unseen = boolq.take(~fold).calibrator(), boolq.take(fold)
        verdicts += (judged := unseen.verdicts(calibrator))
        wrong += list(unseen.evidence.outcomes != [verdict.yes for verdict in judged])
        novel += list(unseen.novel(calibrator))
        for name, variant in variants.items():
            first = boolq.take(np.arange(len(variant.features)))
            before, after = (part.within(unseen).novel(calibrator) for part in (first, variant))
            flags.setdefault(name, []).extend(after)
            changed.setdefault(name, []).extend(before != after)
        monitor, half = DriftMonitor(calibrator), np.arange(fold.sum()) < fold.sum() // 2
        print(
            f"drift: false alarm after {until(True, monitor, calibrator, unseen.take(half))}; "
            f"on contracts after {until(True, monitor, calibrator, contracts)}; "
            f"clear after {until(False, monitor, calibrator, unseen.take(~half))}"
        )
    sure = np.array([verdict.unsure_because is None for verdict in verdicts])
    print(f"boolq: {np.mean(novel):.1%} flagged")
    error = np.sum(wrong, where=sure) / max(sure.sum(), 1)
    print(f"boolq: {sure.mean():.1%} sure, {error:.1%} of those wrong")
    for name in variants:
        print(f"{name}: {np.mean(flags[name]):.1%} flagged, {sum(changed[name])} flags changed")


def report_cost():
    features = np.random.default_rng(0).standard_normal((MOST_ROWS, 2048), np.float32)
    start = time.perf_counter()
    novelty = Novelty.fit(features, np.arange(MOST_ROWS, dtype=np.uint64))
    fitted = time.perf_counter()
    for vector in features:
        novelty.flags_all(vector[None])
    each = (time.perf_counter() - fitted) / MOST_ROWS
    size = sum(array.nbytes for array in novelty.to_arrays().values())
    print(f"2,048 dimensions: fit {fitted - start:.1f} s, {each * 1e6:.0f} µs each, {size:,} bytes")


async def main(model, cache, precisions):
    def scored(name, labelled, **options):
        return score(model, labelled, cache / f"{Path(model).name}-{name}.npz", **options)

    boolq, first = await scored("boolq", rows("boolq")), rows("boolq")[:300]
    capitalised = [{**row, "question": row["question"].capitalize()} for row in first]
    variants = {"capitalised": await scored("boolq_cap", capitalised)}
    for precision in precisions:
        variants[precision] = await scored(f"boolq_{precision}", first, precision=precision)
    others = {name: await scored(name, rows(name)[:count]) for name, count in OTHERS.items()}
    report_unseen(boolq, variants, others["contracts"])
    calibrator = boolq.calibrator()
    for name, other in others.items():
        print(f"{name}: {other.novel(calibrator).mean():.1%} flagged")
    report_cost()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the model's readings")
    parser.add_argument("--against", nargs="*", default=[], help="other precisions to ask in")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(arguments.model, arguments.cache or Path(scratch), arguments.against))
