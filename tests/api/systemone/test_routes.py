"""The official client, pointed at our own server on loopback."""

import asyncio
import json
import struct
import zlib
from datetime import date

import httpx2
import pytest
import typesafe_sdk as sdk
from typesafe_sdk import Box, Choice, Noul, Score

from howsure.api.bodies import ASKING_LIMIT, zstd
from howsure.settings import Keys
from tests.fake_engine import FakeEngine
from tests.sample_rows import COLOURS, QUESTION, coloured_rows, scored_rows
from tests.serving import ADMIN_TOKEN, Replica, problem

KEY = "asking-key"
STATE = {"text": "score=1.5 red=3 high=2 low=1 .", "padding": "é" * 1024}
LEVELS = ["low", "middle", "high"]
QUESTIONS = {
    "is_so": Noul(instructions=QUESTION),
    "colour": Choice(instructions=QUESTION, criteria={"red": None, "blue": {"like": "the sky"}}),
    "grade": Score(criteria=LEVELS),
}


class Caller:
    """Either client behind one blocking call."""

    def __init__(self, replica, asynchronous=False, compression=False):
        self._url, self._asynchronous = str(replica.base_url), asynchronous
        self.compression, self.key = compression, KEY

    def __call__(self, state=STATE, questions=QUESTIONS, **options):
        return self.do(
            lambda client: client.system_one(state=state, questions=questions, **options)
        )

    def do(self, call):
        settings = {"base_url": self._url, "api_key": self.key, "compression": self.compression}
        settings |= {"retry": sdk.RetryPolicy(max_retries=0), "timeout": 90}
        # No proxy from the environment may take these requests off this machine.
        plain = {"trust_env": False, "verify": False}

        async def asynchronously():
            http = httpx2.AsyncClient(**plain)
            async with sdk.AsyncTypeSafeClient(http_client=http, **settings) as client:
                return await call(client)

        if self._asynchronous:
            return asyncio.run(asynchronously())
        with sdk.TypeSafeClient(http_client=httpx2.Client(**plain), **settings) as client:
            return call(client)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Shared, so tests only add names of their own."""
    replica = Replica(tmp_path_factory.mktemp("store"), keys=Keys(ADMIN_TOKEN, KEY))
    try:
        replica.wait_until_ready()
        replica.refit(scored_rows())
        replica.refit(coloured_rows(varied=True), "default-choice")
        yield replica
    finally:
        replica.stop()


@pytest.fixture(params=["sync", "sync zstd", "async", "async zstd"])
def call(request, server):
    return Caller(server, "async" in request.param, "zstd" in request.param and "zstd")


def raw(reply):
    return reply.raw_http_response.json()["answers"]


def post(server, questions, **fields):
    return server.post("/v1/systemone", json={"state": "a", "questions": questions, **fields})


def test_each_type_is_answered_as_our_own_routes_answer_it(call, server):
    reply = call()
    sent = reply.raw_http_response.request
    assert sent.headers.get("content-encoding", False) == call.compression
    assert reply.request_id == reply.raw_http_response.headers["x-request-id"]
    assert (reply.model, reply.usage.input_tokens) == ("fake/model", 30)

    asked = server.ask(STATE).json()
    assert reply.nouls["is_so"].noul == asked["p_single"]
    for name in ("p0", "p1", "unsure", "calibration"):
        assert raw(reply)["is_so"][name] == asked[name]

    colour, chosen = reply.choices["colour"], server.choose(STATE, QUESTIONS["colour"].criteria)
    assert (colour.choice, colour.probabilities) == ("red", chosen.json()["probabilities"])
    assert colour.confidence == pytest.approx(2 * colour.probabilities["red"] - 1)

    grade = reply.scores["grade"]
    low, middle, high = (grade.probabilities[level] for level in range(3))
    assert high > low > middle
    assert grade.legend == dict(enumerate(LEVELS))
    assert grade.score == pytest.approx(middle + 2 * high)
    assert grade.confidence == pytest.approx(max(0, 1 - (2 * low + middle) / (2 / 3)))


def test_a_single_option_or_level_has_probability_1_without_inference(call):
    single = {"team": Choice(criteria={" billing": "Money"}), "mood": Score(criteria=["calm"])}
    reply = call(questions=single)
    team, mood = reply.choices["team"], reply.scores["mood"]
    assert (team.choice, team.probabilities, team.confidence) == (" billing", {" billing": 1}, 1)
    assert (mood.score, mood.probabilities, mood.confidence) == (0, {0: 1}, 1)
    assert mood.legend == {0: "calm"}
    assert reply.usage.input_tokens == 0
    assert [answer["unsure"] for answer in raw(reply).values()] == [False, False]

    mixed_answers = raw(call(questions=QUESTIONS | single))
    assert list(mixed_answers.items()) == list((raw(call()) | raw(reply)).items())


def test_a_single_option_is_unsure_under_a_calibration_with_fixed_choices(server):
    server.refit(coloured_rows(), "fixed", kind="choice")
    answer = raw(Caller(server)(questions={"fixed": Choice(criteria={"red": None})}))["fixed"]
    assert (answer["unsure"], answer["unsure_because"]) == (True, "unlike_calibration")


def test_the_model_is_listed(call):
    [model] = call.do(lambda client: client.models.list()).models
    assert model.name == "fake/model"
    assert date.fromisoformat(model.release_date)


def png():
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + zlib.compress(b"\0\0")) + chunk(b"IEND")


def test_errors_reach_the_client_with_their_cause_and_request_id(call):
    for request, status, cause in (
        ({"questions": {"where": Box(instructions="The dog")}}, 422, "'where'.*only text"),
        ({"state": sdk.Image(png())}, 422, "only text"),
        ({"questions": {"many": Score(criteria=list("abcdefghijk"))}}, 422, "1 to 10 levels"),
        ({"questions": {"default": QUESTIONS["grade"]}}, 422, "is for yes/no"),
        ({"state": "GARBLED"}, 422, "cannot read"),
        ({"state": "POISON"}, 500, "out of memory"),
    ):
        with pytest.raises(sdk.TypeSafeAPIError, match=cause) as caught:
            call(**request)
        assert (caught.value.status, bool(caught.value.request_id)) == (status, True)
    call.key = "wrong"
    for attempt in (call, lambda: call.do(lambda client: client.models.list())):
        with pytest.raises(sdk.TypeSafeAuthenticationError, match="HOWSURE_API_KEY"):
            attempt()


def test_a_server_without_keys_takes_any_and_says_when_to_retry_or_what_to_fit(start):
    loading = start(engine=FakeEngine("fake/endless"), ready=False)
    with pytest.raises(sdk.TypeSafeInternalServerError, match="Not ready") as caught:
        Caller(loading)()
    assert caught.value.headers["retry-after"] == "2"
    loading.engine.loaded.set()
    loading.wait_until_ready()
    with pytest.raises(sdk.TypeSafeNotFoundError, match="howsure fit"):
        Caller(loading)()


def test_refitting_a_questions_name_changes_that_question_alone(server):
    questions = QUESTIONS | {"is_late": QUESTIONS["is_so"]}
    before = raw(Caller(server)(questions=questions))
    server.refit(scored_rows(seed=1, rate=-3), "is_late")
    after = raw(Caller(server)(questions=questions))
    assert [name for name in questions if before[name] != after[name]] == ["is_late"]
    assert after["is_late"]["noul"] < before["is_late"]["noul"] - 0.2
    assert after["is_late"]["calibration"]["name"] == "is_late"


@pytest.mark.parametrize(
    ("name", "question"),
    [
        ("n1", Noul(instructions={"task": "Say", "a": 1}, criteria={"false": ["Not", "so"]})),
        ("n2", Noul(criteria={"true": "It is so."})),
        ("c1", Choice(criteria={"red": {"z": 1, "a": 2}, "green": None, "blue": "Sky"})),
        ("s1", Score(instructions="How warm?", criteria=list(COLOURS))),
    ],
)
def test_a_batch_in_the_clients_terms_is_rendered_as_its_questions_are(server, name, question):
    fields = question.model_dump(exclude={"type"})
    rows = scored_rows(600) if question.type == "noul" else coloured_rows(600)
    if question.type == "score":
        rows = [row | {"label": COLOURS.index(row["label"])} for row in rows]
    rows = [
        {"state": {"t": f"{row['context']} ."}, "label": row["label"], **fields} for row in rows
    ]
    server.refit(rows, name, **{} if question.type == "noul" else {"kind": "choice"})
    reworded = question.model_copy(update={"instructions": "Something else"})
    for asked, reason in ((question, None), (reworded, "unlike_calibration")):
        answer = raw(Caller(server)({"t": "score=9 red=20 ."}, {name: asked}))[name]
        assert (answer["calibration"]["name"], answer["unsure_because"]) == (name, reason)


def test_levels_that_cannot_be_said_keep_their_numbers(server):
    levels = [{"when": "later"}, "same", "same"]
    grade = Caller(server)("2=9", {"grade": Score(criteria=levels)}).scores["grade"]
    assert grade.legend == dict(enumerate(levels))
    assert grade.score > 1.8


def test_max_error_is_ours_and_other_fields_are_ignored(server):
    noul = {"q": {"type": "noul", "instructions": QUESTION}}
    answers = [
        post(server, noul, state="score=9", max_error=limit, seed=1).json()["answers"]["q"]
        for limit in (0.3, 0.0001)
    ]
    assert [answer["unsure"] for answer in answers] == [False, True]


@pytest.mark.parametrize(
    ("questions", "cause"),
    [
        ({}, "1 to 1,024"),
        ([], "1 to 1,024"),
        ({"q": "Is it?"}, "JSON object"),
        ({"q": {"type": "noul"}}, "blank"),
        ({"q": {"type": "noul", "instruction": "Is it?"}}, "`instruction` is unknown"),
        ({"q": {"type": "noul", "criteria": {"yes": "So"}}}, "`true`"),
        ({"q": {"type": "choice", "criteria": ["a", "b"]}}, "is an object"),
        ({"q": {"type": "choice", "criteria": {}}}, "Neither may be empty"),
        ({"q": {"type": "score", "criteria": []}}, "1 to 10 levels"),
        ({"q": {"type": "score", "criteria": ["a", None]}}, "Level 1 is blank"),
    ],
)
def test_malformed_questions_are_refused_by_their_cause(server, questions, cause):
    assert cause in problem(post(server, questions), 422, "invalid_request")["detail"]


def test_a_zstd_body_is_held_to_the_limit_and_must_be_whole(server):
    def send(body):
        return server.post("/ask", content=body, headers={"Content-Encoding": "zstd"})

    plain = json.dumps({"context": "a", "question": "b"}).encode()
    assert send(zstd.compress(plain.ljust(ASKING_LIMIT))).status_code == 200
    problem(send(zstd.compress(plain.ljust(ASKING_LIMIT + 1))), 413, "too_large")
    frame = zstd.compress(plain)
    for damaged in (frame[:-3], frame + b"more", plain, b""):
        assert "zstd" in problem(send(damaged), 422, "invalid_request")["detail"]
