"""How work reaches an engine that takes many questions in one call."""

import asyncio
from contextlib import aclosing

import pytest

from howsure.engines.engine import Priority, Reading
from howsure.errors import ModelFailure, Overloaded, TooLong
from howsure.question import make_question
from howsure.response import make_check
from howsure.service.answering.asking import Ask
from howsure.service.scoring.scorer import Scorer
from howsure.service.scoring.window import MOST_QUESTIONS, WINDOW
from howsure.service.service import Service
from howsure.service.storage import Storage
from howsure.settings import Patience
from tests.fake_engine import CHECK_RECIPE, RECIPE, FakeEngine
from tests.sample_rows import QUESTION, scored_rows


class Batching(FakeEngine):
    most_at_once = 64

    def __init__(self, seconds):
        super().__init__()
        self.seconds, self.sizes = seconds, []

    async def read_many(self, work, priority, temperatures=()):
        self.sizes.append(len(work))
        return await super().read_many(work, priority, temperatures)


def questions(contexts):
    return [make_question(context, "Is it") for context in contexts]


async def gathered(chunks):
    found = {i: one async for indexes, some in chunks for i, one in zip(indexes, some, strict=True)}
    return [found[index] for index in range(len(found))]


@pytest.mark.parametrize(
    ("seconds", "sizes"), [(0.0003, [64] * (MOST_QUESTIONS // 64)), (0.1, [1] * WINDOW)]
)
async def test_a_fast_engine_has_hundreds_waiting_and_a_slow_one_reports_each_row(seconds, sizes):
    engine = Batching(seconds)
    engine.held, scorer = {Priority.BACKGROUND}, Scorer(engine, Patience())
    job = asyncio.create_task(gathered(await scorer.read_all(questions(["a"] * 2000), RECIPE)))
    await asyncio.sleep(0.05)
    assert (engine.sizes, scorer.queued) == (sizes, 2000)
    job.cancel()
    await asyncio.wait([job])
    assert engine.waiting.total() == scorer.queued == scorer.backlog(Priority.BACKGROUND) == 0


async def test_a_long_job_takes_larger_chunks_once_the_engine_proves_faster():
    engine = Batching(0.1)
    chunks = await Scorer(engine, Patience()).read_all(questions(["a"] * 500), RECIPE)
    async with aclosing(chunks):
        async for _ in chunks:
            engine.seconds = 0.0001
    assert (engine.sizes[0], max(engine.sizes), sum(engine.sizes)) == (1, 64, 500)


async def test_one_question_s_failure_leaves_its_chunk_alone():
    engine = Batching(0.0001)
    work = [(one, RECIPE) for one in questions(["score=1", "OVERLONG", "score=nan", "score=2"])]
    outcomes = await gathered(Scorer(engine, Patience()).read_now(work))
    assert engine.sizes == [4]
    assert [type(one) for one in outcomes] == [Reading, TooLong, ModelFailure, Reading]
    assert outcomes[3].logits[0] == 2


async def test_a_time_out_keeps_the_chunks_that_are_done_and_starts_no_more():
    engine = Batching(0.0001)
    work = [(one, RECIPE) for one in questions(["a"] * 64 + ["SLOW"] * 960)]
    outcomes = await gathered(Scorer(engine, Patience(request_timeout=0.5)).read_now(work))
    assert [type(one) for one in outcomes] == [Reading] * 64 + [Overloaded] * 960
    assert sum(engine.sizes) == 64 + MOST_QUESTIONS


def test_a_batch_of_mixed_calibrations_gives_the_answers_that_each_gets_alone(start):
    replica = start(engine=Batching(0.0001))
    replica.refit(scored_rows())
    replica.refit(scored_rows(seed=1), "other")
    contexts = [row["context"] for row in scored_rows(70, seed=2)] + ["ALIEN", "OVERLONG"]
    items = [
        {"context": context, "question": QUESTION, "calibration": name, "max_error": most}
        for context in contexts
        for name, most in (("default", 0.3), ("other", 0.05))
    ]
    together = replica.post("/ask/batch", json={"items": items}).json()["results"]
    alone = [replica.post("/ask", json=item).json() for item in items]
    assert [one.get("error", one) for one in together] == alone
    assert {None, "close_call", "unlike_calibration"} <= {a.get("unsure_because", 0) for a in alone}


@pytest.mark.parametrize(("seconds", "sizes"), [(0.0003, [1, 1, 18]), (0.1, [1] * 20)])
async def test_lone_questions_go_together_only_to_a_fast_engine(replica, tmp_path, seconds, sizes):
    service = Service(Batching(seconds), Storage(str(tmp_path / "store")), {}, Patience())
    await service.start(lambda stage: None)
    service.engine.sizes.clear()
    # A question that finds the engine idle goes at once: the first, which fails, and the second.
    asks = map(Ask, questions(["OVERLONG", *(f"score={n}" for n in range(19))]))
    first, *rest = await asyncio.gather(*map(service.answer_one, asks), return_exceptions=True)
    await service.close()
    assert service.engine.sizes == sizes
    assert isinstance(first, TooLong)
    assert [answer.score for answer in rest] == list(range(19))
    assert service.engine.read_count[Priority.LIVE] == 19


async def test_a_check_of_many_passes_gets_no_lone_question_refused():
    engine = Batching(1)
    engine.held, scorer = set(Priority), Scorer(engine, Patience(max_wait=20))
    check = make_check("A source.", "It is so. " * 30)
    long = asyncio.create_task(gathered(scorer.read_now([(check, CHECK_RECIPE)])))
    await asyncio.sleep(0.01)
    assert scorer.backlog(Priority.BULK) == 30 and scorer.overload() is None
    engine.held = set()
    assert len((await long)[0].sentences) == 30
