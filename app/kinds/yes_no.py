"""Yes or no: the score is the gap between two words' logits, and the event is "it is yes"."""

from dataclasses import replace

import numpy as np

from calibration_store.recipe import Recipe
from calibration_store.version import Rows

from ..calibration.calibrator import Verdict
from ..calibration.checks import scores_of
from ..calibration.evidence import Evidence
from ..calibration.near_copies import groups
from ..errors import InvalidRequest
from ..labelled.cells import YES
from ..question import Question, make_question
from .kind import DefaultPrompts, Kind, Logits

# The first two are chosen by benchmarks/prompts.py, and the third is the paper's.
_PROMPTS: DefaultPrompts = {
    "encoder-decoder": ("{context}\n\n{question}", ("yes", "no")),
    "chat": ("{context}\n\nAnswer Yes or No: {question}", ("Yes", "No")),
    "completion": (
        'Context:\n"{context}"\nQuestion: "{question}"\nYes or No?\nAnswer:',
        ("Yes", "No"),
    ),
}
_PROBES = (
    ("The train was due at nine and pulled in at four minutes past.", "Was the train on time?"),
    ("The soup was hot, thin and very cheap.", "Did the writer like the soup?"),
    ("Ines said that she might come if the rain stopped.", "Will Ines come?"),
    ("The shop opens on most weekdays and on some Saturdays.", "Is the shop open tomorrow?"),
    ("Sales rose a little in spring and fell a little in autumn.", "Was it a good year?"),
    ("The tenant may keep small pets with written consent.", "Can the tenant have a dog?"),
    ("Six of eleven patients slept better on the new pill.", "Does the pill work?"),
    ("The path is steep in places, but children have walked it.", "Is the walk easy?"),
    ("He read the letter twice and put it in a drawer.", "Was the news bad?"),
    ("The lake froze in three of the last seven winters.", "Does the lake usually freeze?"),
    ("My order has not arrived yet. Could you look into it?", "Is this message urgent?"),
    ("The update fixed two faults and brought in a new one.", "Is the program better now?"),
    ("The bridge was built in 1931 and repaired in 1988.", "Is the bridge safe?"),
    ("The flat has two rooms and a kitchen with a window.", "Is it big enough for three?"),
    ("The coach praised the defence and said little about the attack.", "Did the team win?"),
    ("The parcel holds a wrap of flatbread, beans and cheese.", "Is it a sandwich?"),
)


class YesNo(Kind):
    default_calibration, event, prompts = "default", "yes", _PROMPTS
    purpose = "is for yes/no questions. Ask one, or name a calibration fitted with `kind=choice`."
    probes = tuple(make_question(*probe) for probe in _PROBES)

    def with_words(self, typed: str) -> Recipe:
        words = tuple(word.strip() for word in typed.split(","))
        if len(words) != 2 or not all(words):
            raise InvalidRequest(
                "The answer words are two, with a comma between them: the yes word, then the "
                "no word, like `positive,negative`."
            )
        return replace(self.recipe, answers=words)

    def evidence(self, rows: Rows) -> Evidence:
        scores = (rows.logits[:, 0] - rows.logits[:, 1]).astype(np.float64)
        columns = rows.context_hashes, rows.text_hashes, rows.excerpted
        return Evidence(scores, rows.labels == YES, *columns, groups=groups(rows))

    def learned(self, rows: Rows) -> Evidence:
        raw, logits = self.evidence(rows), rows.learned
        return raw if logits is None else raw.learned(scores_of(logits))

    def score(self, logits: Logits) -> float:
        return float(logits[0] - logits[1])

    def answer(self, question: Question, logits: Logits, verdict: Verdict) -> tuple[str, None]:
        return "yes" if verdict.yes else "no", None
