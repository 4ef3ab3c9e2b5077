import asyncio

import pytest

from howsure.service.answering.coalescer import Coalescer


@pytest.fixture
def groups():
    return []


@pytest.fixture
def inverting(groups):
    async def invert(numbers):
        groups.append(numbers)
        await asyncio.sleep(0)
        return [1 / number for number in numbers]

    return Coalescer(invert, max_cost=3)


async def test_calls_of_one_turn_are_made_together_and_later_ones_apart(inverting, groups):
    assert await asyncio.gather(*map(inverting.call, (1, 2, 4, 5))) == [1, 0.5, 0.25, 0.2]
    assert await inverting.call(10) == 0.1
    assert groups == [[1, 2, 4], [5], [10]]


async def test_a_group_closes_when_its_costs_reach_the_limit(inverting, groups):
    await asyncio.gather(*map(inverting.call, (1, 2, 4, 5, 8), (0.5, 2.5, 3, 0.1, 0.1)))
    assert groups == [[1, 2], [4], [5, 8]]


async def test_a_cancelled_call_leaves_the_others_alone(inverting):
    first, second = inverting.call(1), inverting.call(2)
    first.cancel()
    assert await second == 0.5


async def test_a_bug_reaches_the_callers_of_its_group_and_no_others(inverting):
    results = await asyncio.gather(*map(inverting.call, (1, 0, 2, 4)), return_exceptions=True)
    assert [type(result) for result in results] == [ZeroDivisionError] * 3 + [float]
