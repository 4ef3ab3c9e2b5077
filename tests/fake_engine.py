"""An engine that a test can slow down, stop and break. Run as a module, it is `howsure` on it."""

import asyncio
import re
import threading
from collections import Counter

import numpy as np

from calibration_store.recipe import Recipe
from howsure.engines.embedder import Embedder
from howsure.engines.engine import Priority, Reading, Vocabulary
from howsure.errors import (
    InvalidRequest,
    ModelFailure,
    OverBudget,
    TooLong,
    UnreadableText,
    awaited,
)

RECIPE = Recipe("{context} {question}", ("yes", "no"), 512)
CHOICE_RECIPE = Recipe("{context} {question} {choices}", (), 512, "choice")
CHECK_RECIPE = Recipe("{context} {question}{response}", ("yes", "no"), 512, "check")


def embed(texts):
    """A text that holds `topic=1.5` has that in its vector, unknown to the model's score."""
    stated = (re.search(r"topic=(\S+)", text) for text in texts)
    topics = np.float32([float(one[1]) if one else 0 for one in stated])
    return np.stack([topics, np.cos(topics), np.sin(3 * topics), np.ones_like(topics)], axis=1)


class FakeEngine:
    """A context that holds `score=1.5` scores 1.5, and one with `red=2` gives that choice 2.

    A checked sentence scores the `score=` in it, or else 5 if its sources hold it and -5 if not.
    Its `topic=` is in its last state. Words in capitals make things go wrong.
    """

    revision = "fake"
    remote, outages, most_at_once = False, 0, 1

    def __init__(self, model="fake/model", on_batch=lambda tokens: None):
        self.model = model
        self.embedder = Embedder(lambda: (embed, 1))
        self.healthy = True
        self.seconds = 0.001
        self.shift = 0.0
        self.answer_mass = 0.95
        """Unless a context holds `mass=0.2`."""
        self.loaded = threading.Event()
        if model != "fake/endless":
            self.loaded.set()
        self.held = set()
        """Readings of these priorities wait."""
        self.waiting = Counter()
        self.read_count = Counter()
        self._on_batch = on_batch

    async def start(self, report):
        report("loading the weights")
        await asyncio.to_thread(self.loaded.wait, 300)
        if self.model == "fake/missing":
            raise ModelFailure("fake/missing cannot be loaded.")

    async def close(self):
        pass

    def default_recipe(self, kind="yes_no"):
        return {"yes_no": RECIPE, "choice": CHOICE_RECIPE, "check": CHECK_RECIPE}[kind]

    def answer_tokens(self, recipe):
        if "{context}" not in recipe.prompt:
            raise InvalidRequest("The prompt needs {context}.")
        return recipe.answers if recipe.kind != "choice" else ()

    def estimate_seconds(self, question, recipe, shared=False):
        return self.seconds

    async def check_many(self, work):
        return [await awaited(self.check(*item)) for item in work]

    async def read_many(self, work, priority, temperatures=()):
        return [await awaited(self.read(*item, priority, temperatures)) for item in work]

    async def check(self, question, recipe):
        if "OVERLONG" in question.context or ("WORDY" in question.context and recipe == RECIPE):
            raise TooLong("The context is too long.")
        crowded = len(question.context) > 4 * recipe.context_budget or "ENDLESS" in question.text
        if question.response and crowded:
            raise OverBudget
        if "GARBLED" in question.context:
            raise UnreadableText("The model cannot read the context.")

    async def read(self, question, recipe, priority, temperatures=()):
        self.answer_tokens(recipe)
        await self.check(question, recipe)
        self.waiting[priority] += 1
        try:
            await asyncio.sleep(2 if "SLOW" in question.context else 0)
            while priority in self.held:  # noqa: ASYNC110 (changed from another thread)
                await asyncio.sleep(0.005)
        finally:
            self.waiting[priority] -= 1
        self.read_count[priority] += 1
        if "POISON" in question.context:
            raise ModelFailure("The model ran out of memory.")
        if "BUG" in question.context:
            raise KeyError(question.context)
        self._on_batch(10)
        return self._reading(question, recipe, temperatures)

    def _reading(self, question, recipe, temperatures):
        random = np.random.default_rng(question.context_hash)
        stated = re.search(r"score=(\S+)", question.context)
        score = (float(stated[1]) if stated else random.normal()) + self.shift
        if "noisily" in recipe.prompt:
            score += 2.5 * random.normal()
        state = None
        if question.response:
            stated = re.search(r"score=(-?[\d.]*\d)", question.text)
            held = 5 if question.text in question.context else -5
            score = (float(stated[1]) if stated else held) + self.shift
            score = np.inf if "OVERFLOW" in question.text else score
            [state] = embed([question.text.rstrip(".")])
        logits = np.array([score, 0], np.float32)
        if question.choices:
            given = dict(re.findall(r"(\w+)=([-.\d]+)", question.context))
            logits = np.array([given.get(one, 0) for one in question.choices], np.float32)
            logits[0] += self.shift
        features = random.normal(-5 if "ALIEN" in question.context else 5, 1, 8).astype(np.float32)
        vocabulary = None
        if temperatures and not question.choices:
            others = 9 if _unspoken(recipe) else -3
            scaled = np.array([score, 0, others]) / np.array(temperatures)[:, None]
            spellings = {recipe.answers: (score, 0.0)}
            vocabulary = Vocabulary(np.logaddexp.reduce(scaled, axis=1), spellings)
        excerpts = ((0, 4), (6, 9)) if "LENGTHY" in question.context else ()
        said = re.search(r"mass=(\S+)", question.context)
        mass = float(said[1]) if said else self.answer_mass
        return Reading(logits, 10, features, vocabulary, excerpts, state, answer_mass=mass)

    @property
    def rows_read(self):
        return self.read_count[Priority.BACKGROUND]


def _unspoken(recipe):
    """It never says banana, and says Yes where the prompt does."""
    wrong_case = "Yes or No" in recipe.prompt and recipe.answers != ("Yes", "No")
    return wrong_case or "banana" in map(str.lower, recipe.answers)


def choose_fake_engine(settings, on_batch):
    return FakeEngine(settings.model, on_batch)


if __name__ == "__main__":
    import howsure.service.service
    from howsure.cli import main

    howsure.service.service.choose_engine = choose_fake_engine
    main()
