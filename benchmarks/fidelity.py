"""How far our scores are from plain transformers in float32, as a share of their deviation.

python -m benchmarks.fidelity MODEL boolq:300 contracts:300 [--precision auto] [--device auto]
"""

import argparse
import asyncio

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.harness import differences, questions, read, rows, running, scores
from benchmarks.reference import exact_scores


async def main(options):
    sizes = {name: int(size) for name, size in (one.split(":") for one in options.sets)}
    sets = {name: rows(name)[:size] for name, size in sizes.items()}
    async with running(options.model, precision=options.precision, device=options.device) as engine:
        ours = {name: scores(await read(engine, questions(sets[name]))) for name in sets}
        first = next(iter(sets))
        lone = [await read(engine, [one]) for one in questions(sets[first][: options.alone])]
    del engine

    for name, exact in exact_scores(options.model, sizes).items():
        labels = [row["label"] for row in sets[name]]
        print(
            f"{options.model} {name} ({len(labels)} rows, deviation {exact.std():.2f}): "
            f"{differences(ours[name], exact)}, AUC {roc_auc_score(labels, ours[name]):.4f} "
            f"against {roc_auc_score(labels, exact):.4f}"
        )
    if lone:
        gaps = np.abs(scores(one for [one] in lone) - ours[first][: len(lone)])
        print(f"alone or batched ({len(lone)} rows): at most {gaps.max() / ours[first].std():.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--alone", type=int, default=300, help="rows to score one at a time too")
    asyncio.run(main(parser.parse_args()))
