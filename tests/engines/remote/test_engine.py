import pytest

from howsure.errors import InvalidRequest, ModelFailure, TooLong
from howsure.service.engines import choose_engine
from howsure.settings import Settings

NEEDLE = "The walrus has score=3 today."


def haystack(filler, copies):
    return "\n\n".join(
        [filler] * (copies // 2) + [NEEDLE + " " + filler] + [filler] * (copies // 2)
    )


@pytest.mark.parametrize("limit", [{"max_model_len": 1088}, {"meta": {"n_ctx": 1088}}])
async def test_the_name_and_the_limit_come_from_the_server(connect, server, limit):
    server.models = [{"id": "told/name", **limit}]
    engine = await connect()
    assert (engine.model, engine.default_recipe().context_budget) == ("told/name", 896)


async def test_one_of_several_models_must_be_named(connect, server):
    server.models = [{"id": "small"}, {"id": "large"}]
    with pytest.raises(ModelFailure, match=r"small, large.*--model"):
        await connect()
    assert (await connect(model="large")).model == server.bodies[-1]["model"] == "large"


@pytest.mark.parametrize("models", [None, []], ids=["Ollama's null", "empty"])
async def test_a_server_without_models_is_reported_as_such(connect, server, models):
    server.models = models
    with pytest.raises(ModelFailure, match="lists no models"):
        await connect()


async def test_a_user_s_limit_holds_for_a_server_that_tells_none(connect, server):
    server.models = [{"id": "quiet"}]
    small, large = await connect(engine_context=4096), await connect(engine_context=32_000)
    context = haystack("Nothing much happens in this long and rather dull paragraph. " * 3, 100)
    assert (await small.ask(context)).excerpts
    assert not (await large.ask(context)).excerpts


@pytest.mark.parametrize("name", ["openai", "systemone"])
async def test_a_long_context_is_read_in_excerpts_that_bear_on_the_question(connect, name):
    context = haystack("Nothing much happens in this long and rather dull paragraph. " * 3, 400)
    reading = await (await connect(name)).ask(context, "Is the walrus well?")
    assert any(NEEDLE in context[start:end] for start, end in reading.excerpts)
    assert reading.logits[0] - reading.logits[1] == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("cuts", [False, True], ids=["refuses", "cuts silently"])
async def test_text_with_more_tokens_than_it_seems_is_never_read_in_part(connect, server, cuts):
    server.cuts = cuts
    if cuts:
        server.models = [{"id": "quiet"}]
    context = NEEDLE + "\n\n" + "\n\n".join(["1234567890" * 12] * 40)
    reading = await (await connect()).ask(context, "Is the walrus well?")
    assert context in server.bodies[1]["messages"][0]["content"]
    assert reading.excerpts
    assert reading.logits[0] - reading.logits[1] == pytest.approx(3, abs=1e-4)


@pytest.mark.parametrize("question", ["very " * 5000, "1" * 5000])
async def test_a_question_that_overfills_the_model_is_refused(connect, question):
    with pytest.raises(TooLong):
        await (await connect()).ask(text=question)


@pytest.mark.parametrize("suffix", ["", "/", "/v1", "/v1/"])
async def test_the_url_may_name_the_api_s_version_or_not(connect, server, suffix):
    assert (await connect("vllm", engine_url=server.url + suffix)).model == "stand/in"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engine": "openai"}, "needs --engine-url"),
        ({"engine_url": "http://127.0.0.1"}, "needs --engine"),
        ({"engine_fields": "{}"}, "needs --engine"),
        ({"score": "votes"}, "needs --engine openai"),
        ({"engine": "vllm", "engine_url": "127.0.0.1:80"}, "http://"),
        ({"engine": "vllm", "engine_url": "http://me:secret@127.0.0.1"}, "HOWSURE_ENGINE_KEY"),
    ],
)
def test_settings_that_do_not_go_together_are_refused(options, message):
    with pytest.raises(InvalidRequest, match=message) as refused:
        choose_engine(Settings(**options), print)
    assert "secret" not in refused.value.detail
