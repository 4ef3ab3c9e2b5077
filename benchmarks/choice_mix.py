"""The labelled file behind the bundled `default-choice`: python -m benchmarks.choice_mix OUT.jsonl

Each row has its own choices. Several sets and wordings serve one source, so that the calibration
keeps to no fixed questions. Rows are drawn at random, never by what a model makes of them.
"""

import json
import random
import sys
from collections import defaultdict
from pathlib import Path

from benchmarks.harness import rows

SEED = 0
MOST_CLAUSE_CHARACTERS = 1200

# A phrase that only one of the contracts' questions holds, and our name for that kind of clause.
CLAUSES = {
    "duration of any warranty": "warranty duration",
    "agreement becomes effective": "effective date",
    "not to disparage": "non-disparagement",
    "contract is assigned": "assignment",
    "post-termination transition": "post-termination services",
    "share revenue or profit": "revenue sharing",
    "right of first refusal": "right of first refusal",
    "requirement for insurance": "insurance",
    "undergoes a change of control": "change of control",
    "soliciting customers": "non-solicitation",
    "liquidated damages": "liquidated damages",
    "cap on liability": "cap on liability",
    "become the property": "assignment of intellectual property",
    "without cause": "termination for convenience",
    "exclusive dealing": "exclusivity",
    "initial term expires": "expiration date",
    "joint or shared ownership": "joint ownership",
    "minimum order size": "minimum commitment",
    "contesting the validity": "covenant not to sue",
    "license granted by one party": "license grant",
    "law governs": "governing law",
    "into escrow": "source code escrow",
    "specify a renewal term": "renewal term",
}
CLAUSE_QUESTIONS = ("Which kind of clause is this?", "What is this clause about?")
GRADES = ("very negative", "negative", "neutral", "positive", "very positive")
# Each gives the answer for the five grades, from the lowest.
GRADE_SCALES = (
    ("What is the sentiment of this film review?", GRADES),
    ("How good does the reviewer find the film?", ("terrible", "bad", "okay", "good", "great")),
    ("What is the tone of this text?", ("negative", "negative", "neutral", "positive", "positive")),
)
POLES = (
    ("What is the sentiment of this text?", ("positive", "negative")),
    ("What does the writer think of the film?", ("it is good", "it is bad")),
    ("Is this praise or criticism?", ("praise", "criticism")),
)
VERDICTS = (("yes", "no"), ("true", "false"))


def row(context, question, choices, label):
    choices = list(dict.fromkeys(choices))
    return {"context": context, "question": question, "choices": choices, "label": label}


def grades(draw, reviews):
    for one in reviews:
        question, scale = draw.choice(GRADE_SCALES)
        yield row(one["context"], question, scale, scale[GRADES.index(one["label"])])


def poles(draw, reviews):
    for one in reviews:
        question, pair = draw.choice(POLES)
        yield row(one["context"], question, pair, pair[not one["label"]])


def passages(draw, count):
    for one in draw.sample(rows("boolq"), count):
        pair = draw.choice(VERDICTS)
        yield row(one["context"], one["question"], pair, pair[not one["label"]])


def abstracts(draw, count):
    for one in draw.sample(rows("pubmedqa_3way"), count):
        yield row(one["context"], one["question"], ("yes", "no", "maybe"), one["label"])


def clauses(draw, count):
    """The wrong choices are kinds that the clause is not labelled with."""
    kinds = defaultdict(set)
    for one in rows("contracts"):
        if one["label"] and len(one["context"]) <= MOST_CLAUSE_CHARACTERS:
            for phrase, kind in CLAUSES.items():
                if phrase in one["question"]:
                    kinds[one["context"]].add(kind)
    for context in draw.sample(sorted(kinds), count):
        label = draw.choice(sorted(kinds[context]))
        wrong = draw.sample(sorted({*CLAUSES.values()} - kinds[context]), draw.randint(1, 9))
        yield row(context, draw.choice(CLAUSE_QUESTIONS), sorted([label, *wrong]), label)


def mix():
    draw = random.Random(SEED)
    graded = draw.sample(rows("sst5"), 200)
    # Both sentiment files are made of the same sentences.
    taken = {one["context"] for one in graded}
    polar = draw.sample([one for one in rows("sst2") if one["context"] not in taken], 150)
    mixed = [*grades(draw, graded), *poles(draw, polar), *passages(draw, 200)]
    mixed += [*abstracts(draw, 100), *clauses(draw, 350)]
    draw.shuffle(mixed)
    return mixed


if __name__ == "__main__":
    mixed = mix()
    Path(sys.argv[1]).write_text("".join(json.dumps(one) + "\n" for one in mixed))
    print(f"Wrote {len(mixed):,} rows to {sys.argv[1]}.")
