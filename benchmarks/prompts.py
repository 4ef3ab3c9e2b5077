"""AUC of candidate prompts and answer words: python -m benchmarks.prompts encoder-decoder|chat.

No row here is in a bundled calibration of the model that reads it.
"""

import asyncio
import sys
from dataclasses import replace

from sklearn.metrics import roc_auc_score

from benchmarks.harness import questions, read, rows, running, scores

PAPER = 'Context:\n"{context}"\nQuestion: "{question}"\nYes or No?\nAnswer:'
LOWER, UPPER = ("yes", "no"), ("Yes", "No")
FAMILIES = {
    "encoder-decoder": (
        "google/flan-t5-base",
        {"contracts": 200, "pubmedqa": 100, "sst2": 200},
        [
            (PAPER, UPPER),
            ("{context}\n\n{question}", LOWER),
            ("{context}\n\n{question}", UPPER),
            ("{context}\n\nAnswer yes or no: {question}", LOWER),
        ],
    ),
    "chat": (
        "HuggingFaceTB/SmolLM2-1.7B-Instruct",
        {"boolq": 100},
        [
            (PAPER, UPPER),
            ("{context}\n\n{question}", UPPER),
            ("{context}\n\nAnswer Yes or No: {question}", UPPER),
        ],
    ),
}


async def main(model, sizes, candidates):
    async with running(model) as engine:
        recipes = [replace(engine.default_recipe(), prompt=p, answers=w) for p, w in candidates]
        for name, size in sizes.items():
            labelled = rows(name)[-size:]
            asked, found = questions(labelled), {recipe: [] for recipe in recipes}
            # A few at a time, so that a decoder still remembers their contexts for the next prompt.
            for start in range(0, size, 5):
                for recipe in recipes:
                    found[recipe] += await read(engine, asked[start : start + 5], recipe)
            for recipe, readings in found.items():
                auc = roc_auc_score([row["label"] for row in labelled], scores(readings))
                print(f"{name:10} AUC {auc:.3f}  {'/'.join(recipe.answers):7} {recipe.prompt!r}")


if __name__ == "__main__":
    asyncio.run(main(*FAMILIES[sys.argv[1]]))
