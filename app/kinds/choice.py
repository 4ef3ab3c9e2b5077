"""One of several: the score is the top choice's log-odds, and the event is "the pick is right"."""

from dataclasses import replace
from typing import cast

import numpy as np

from calibration_store.recipe import Recipe
from calibration_store.version import Rows

from ..calibration.calibrator import Verdict
from ..calibration.choices import ChoiceEvidence, pick_scores, shares
from ..calibration.evidence import Evidence
from ..errors import InvalidRequest
from ..question import Question, make_question, with_choices
from .kind import DefaultPrompts, Kind, Logits

_PROMPTS: DefaultPrompts = {
    "encoder-decoder": ("{context}\n\n{question}\nOPTIONS:\n{choices}", ()),
    "chat": ("{context}\n\n{question}\nOptions:\n{choices}\nReply with one of the options.", ()),
    "completion": (
        'Context:\n"{context}"\nQuestion: "{question}"\nOptions:\n{choices}\nAnswer:',
        (),
    ),
}
_BRIEF = {
    _PROMPTS["encoder-decoder"][0]: "{context}\n\n{question}",
    _PROMPTS["chat"][0]: "{context}\n\n{question}\nReply in a few words.",
    _PROMPTS["completion"][0]: 'Context:\n"{context}"\nQuestion: "{question}"\nAnswer:',
}
_PROBES = (
    ("The soup was hot, thin and very cheap.", "How was the meal?", "average bad good"),
    ("The train pulled in at four minutes past nine.", "How was the service?", "fair fine poor"),
    ("Ines said that she might come if the rain stopped.", "Will Ines come?", "maybe no yes"),
    ("He read the letter twice and put it in a drawer.", "How did he feel?", "calm sad worried"),
    ("My order has not arrived, and I was charged.", "Who should reply?", "billing sales support"),
    ("The club sold its stadium to the city.", "What is the topic?", "business politics sport"),
    ("The update fixed two faults and added one.", "How is the program?", "better similar worse"),
    ("She took a coat and left it in the car.", "What was the weather?", "cold mild wet"),
    ("The path is steep in places.", "How hard is the walk?", "easy hard moderate"),
    ("The tenant may keep pets with consent.", "Which pet is likeliest?", "bird cat dog"),
    ("The lamps were lit and the street was empty.", "When was it?", "evening morning night"),
    ("The printer jams now and then.", "What is the priority?", "high low medium"),
    ("They met for an hour and ordered nothing.", "Who were they?", "colleagues family friends"),
    ("The flat has two rooms and a kitchen.", "What size is it?", "large medium small"),
    ("The leaves were wet and the days were mild.", "Which season?", "autumn spring summer"),
    ("She reached the coast in three hours.", "How did she travel?", "bus car train"),
)


class Choice(Kind):
    default_calibration, event, prompts, has_choices = "default-choice", "right", _PROMPTS, True
    purpose = (
        "is for choices. Choose with it (`/choose`, or send `choices`), "
        "or name a yes/no calibration."
    )
    probes = tuple(make_question(text, asked, words.split()) for text, asked, words in _PROBES)

    @property
    def choices(self) -> tuple[str, ...]:
        return self.recipe.answers

    @property
    def brief(self) -> Recipe | None:
        # A remote engine scores the choices by their letters in the list.
        prompt = _BRIEF.get(self.recipe.prompt) if self.recipe.score == "logits" else None
        return replace(self.recipe, prompt=prompt) if prompt else None

    @property
    def in_full(self) -> Recipe:
        listing = (full for full, brief in _BRIEF.items() if brief == self.recipe.prompt)
        return replace(self.recipe, prompt=next(listing, self.recipe.prompt))

    def with_choices(self, choices: tuple[str, ...]) -> Recipe:
        return replace(self.recipe, answers=choices)

    def with_words(self, typed: str) -> Recipe:
        raise InvalidRequest("`answer_words` is for yes/no. Name the choices with `choices`.")

    def evidence(self, rows: Rows) -> Evidence:
        return ChoiceEvidence.of(rows, self.choices)

    def learned(self, rows: Rows) -> Evidence:
        raw = self.evidence(rows)
        return raw if rows.learned is None else raw.learned(rows.learned.astype(np.float64))

    def posed(self, question: Question) -> Question:
        if not (question.choices or self.choices):
            raise InvalidRequest("`choices` is missing, and this calibration has no fixed set.")
        return question if question.choices else with_choices(question, self.choices)

    def knows(self, question: Question, fitted: Evidence) -> bool:
        if self.choices:
            return question.choices == self.choices
        return bool(len(question.choices) <= cast(ChoiceEvidence, fitted).logits.shape[1])

    def corrected(self, question: Question, logits: Logits, fitted: Evidence) -> Logits:
        correction = cast(ChoiceEvidence, fitted).correction
        if question.choices != self.choices:
            correction = replace(correction, offsets=0.0)
        return correction.corrected(logits.astype(np.float64))

    def score(self, logits: Logits) -> float:
        return float(pick_scores(logits.astype(np.float64)))

    def answer(
        self, question: Question, logits: Logits, verdict: Verdict
    ) -> tuple[str, dict[str, float]]:
        each = shares(logits.astype(np.float64), verdict.p_single)
        return question.choices[logits.argmax()], dict(zip(question.choices, each, strict=True))
