import asyncio
import time
import traceback
from email.utils import formatdate

import pytest

from howsure.engines.engine import Priority
from howsure.engines.remote import limiter
from howsure.engines.remote.limiter import ConcurrencyLimiter
from howsure.errors import EngineUnavailable, ModelFailure
from tests.engines.remote.stand_in import KEY, refusal


@pytest.fixture
async def engine(connect, server):
    engine = await connect()
    server.bodies.clear()
    return engine


@pytest.mark.parametrize("fault", ["cut", (429, {}), (503, {"Retry-After": "soon"})], ids=str)
async def test_a_passing_fault_is_retried(engine, server, fault):
    server.faults += [fault, fault]
    assert (await engine.ask()).tokens
    assert len(server.bodies) == 3


async def test_retries_are_bounded(engine, server):
    server.faults += [(502, {})] * 9
    with pytest.raises(EngineUnavailable, match="502"):
        await engine.ask()
    assert len(server.bodies) == 3


async def test_a_short_retry_after_is_waited_out(engine, server):
    server.faults.append((429, {"Retry-After": "1"}))
    began = time.monotonic()
    await engine.ask()
    assert time.monotonic() - began >= 1


@pytest.mark.parametrize("form", ["seconds", "date", "milliseconds"])
async def test_a_long_retry_after_is_passed_on_and_kept(engine, server, form):
    headers = {
        "seconds": {"Retry-After": "120"},
        "date": {"Retry-After": formatdate(time.time() + 120, usegmt=True)},
        "milliseconds": {"Retry-After-Ms": "120000", "Retry-After": "1"},
    }
    server.faults.append((429, headers[form]))
    for _ in range(2):
        with pytest.raises(EngineUnavailable) as down:
            await engine.ask()
        assert 60 < down.value.retry_after <= 120
    assert len(server.bodies) == 1


@pytest.mark.parametrize(
    "fault",
    [(402, {}), (401, {}), (404, {}), (307, {"Location": "/v1/models"}), "garbled"],
    ids=str,
)
async def test_a_lasting_fault_is_not_retried_and_quotes_nothing(engine, server, fault):
    server.faults.append(fault)
    context = "a private text"
    with pytest.raises(ModelFailure) as failed:
        await engine.ask(context)
    told = "".join(traceback.format_exception(failed.value))
    assert len(server.bodies) == 1
    assert KEY not in told and context not in told


@pytest.mark.parametrize(
    "fields",
    [
        {"type": "insufficient_quota", "code": "insufficient_quota"},
        {"type": "insufficient_quota", "code": None},
        {"code": "credit_balance_exhausted"},
        {"code": "project_spend_limit_exceeded"},
        {"code": "organization_usage_limit_exceeded"},
    ],
    ids=str,
)
async def test_an_exhausted_quota_is_not_retried(engine, server, fields):
    server.rules.append(lambda body: refusal(429, "You exceeded your current quota.", **fields))
    with pytest.raises(ModelFailure, match=r"429.*credit"):
        await engine.ask()
    assert len(server.bodies) == 1


async def test_a_rate_limit_that_mentions_a_quota_is_retried(engine, server):
    response = refusal(429, "You exceeded your current quota.", code="rate_limit_exceeded")
    server.rules.append(lambda body: response)
    with pytest.raises(EngineUnavailable):
        await engine.ask()
    assert len(server.bodies) == 3


async def test_a_refusal_at_start_is_quoted_without_the_key(connect, server):
    server.faults.append((400, {}))
    with pytest.raises(ModelFailure, match=r"It said: .*No: Bearer …"):
        await connect()
    with pytest.raises(ModelFailure, match="HOWSURE_ENGINE_KEY") as failed:
        await connect(key="sk-wrong")
    assert "sk-wrong" not in failed.value.detail


async def test_a_slow_reply_times_out(connect, server):
    engine = await connect(engine_timeout=2)
    server.faults.append("slow")
    with pytest.raises(EngineUnavailable, match="--engine-timeout"):
        await engine.ask()
    assert (await engine.ask()).tokens


async def test_requests_run_together_on_kept_connections(connect, server):
    engine = await connect(engine_concurrency=4)
    await asyncio.gather(*(engine.ask() for _ in range(60)))
    assert len(server.peers) == 4


async def run(order, gate, priority, seconds=0.0, server=None):
    async with gate.take(priority), server or asyncio.Lock():
        await asyncio.sleep(seconds)
        order.append(priority)


async def test_urgent_work_goes_first_and_none_starves():
    order, gate = [], ConcurrencyLimiter(1)
    await asyncio.gather(*(run(order, gate, p) for p in reversed(Priority) for _ in range(50)))
    assert [order[1:25].count(priority) for priority in Priority] == [16, 6, 2]


async def test_a_job_keeps_a_slow_server_s_queue_short(monkeypatch):
    order, gate, server = [], ConcurrencyLimiter(64), asyncio.Lock()
    # The server's clock: each request takes it a second.
    monkeypatch.setattr(limiter, "time", type("Clock", (), {"monotonic": lambda: len(order)}))
    job = asyncio.gather(*(run(order, gate, Priority.BACKGROUND, 0, server) for _ in range(300)))
    waits = []
    while len(order) < 250:
        before = len(order)
        await run(order, gate, Priority.LIVE, 0, server)
        waits.append(len(order) - before)
        for _ in range(30):
            await asyncio.sleep(0)
    await job
    assert len(waits) > 5 and max(waits) <= 6


async def test_a_job_fills_a_quick_server_but_leaves_room():
    gate, out, most = ConcurrencyLimiter(64), 0, 0

    async def request():
        nonlocal out, most
        async with gate.take(Priority.BACKGROUND):
            out += 1
            most = max(most, out)
            await asyncio.sleep(0)
            out -= 1

    await asyncio.gather(*(request() for _ in range(500)))
    assert most == 48


async def test_a_cancelled_request_gives_up_its_place():
    order, gate = [], ConcurrencyLimiter(1)
    tasks = [asyncio.create_task(run(order, gate, Priority.LIVE, 60)) for _ in range(3)]
    await asyncio.sleep(0)
    for task in tasks:
        task.cancel()
    await asyncio.wait_for(run(order, gate, Priority.BULK), 30)
    assert order == [Priority.BULK]


async def test_a_retry_after_holds_for_requests_that_already_wait(connect, server):
    engine = await connect(engine_concurrency=1)
    server.bodies.clear()
    server.faults.append((429, {"Retry-After": "120"}))
    outcomes = await asyncio.gather(*(engine.ask() for _ in range(5)), return_exceptions=True)
    assert all(isinstance(outcome, EngineUnavailable) for outcome in outcomes)
    assert len(server.bodies) == 1


@pytest.fixture
def reply(monkeypatch):
    """Takes a turn for a request that lasts so many seconds of a made-up clock."""
    times = []
    monkeypatch.setattr(limiter, "time", type("Clock", (), {"monotonic": lambda: sum(times)}))

    async def reply(gate, seconds):
        async with gate.take(Priority.LIVE):
            times.append(seconds)

    return reply


async def test_faults_do_not_make_a_batch_look_too_large(reply):
    gate = ConcurrencyLimiter(64)
    await reply(gate, 0.48)
    for _ in range(30):
        with pytest.raises(EngineUnavailable):
            async with gate.take(Priority.BULK):
                raise EngineUnavailable("429")
    assert gate.seconds_each == pytest.approx(0.01)


async def test_queueing_raises_the_estimate_until_lone_replies_are_quick_again(reply):
    gate = ConcurrencyLimiter(64)
    await reply(gate, 0.48)
    async with gate.take(Priority.LIVE):
        for _ in range(30):
            await reply(gate, 5)
    assert gate.seconds_each > 4
    for _ in range(60):
        await reply(gate, 0.48)
    assert gate.seconds_each == pytest.approx(0.01, rel=0.01)
