"""Request coalescing: calls that arrive in one iteration of the event loop are made as one."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Coalescer(Generic[Item, Result]):
    """It waits for no timer. A call that is cancelled is still made, so use it for brief work."""

    def __init__(
        self, call_all: Callable[[list[Item]], Awaitable[list[Result]]], max_cost: float
    ) -> None:
        """A group is closed once the costs of its calls reach `max_cost`."""
        self._call_all, self._max_cost = call_all, max_cost
        self._open: list[tuple[Item, asyncio.Future[Result]]] = []
        self._open_cost = 0.0
        self._tasks: set[asyncio.Task[None]] = set()

    def call(self, item: Item, cost: float = 1) -> asyncio.Future[Result]:
        if not self._open or self._open_cost >= self._max_cost:
            self._open, self._open_cost = [], 0.0
            task = asyncio.create_task(self._run(self._open))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            self._loop = task.get_loop()
        self._open.append((item, future := self._loop.create_future()))
        self._open_cost += cost
        return future

    async def _run(self, group: list[tuple[Item, asyncio.Future[Result]]]) -> None:
        if group is self._open:
            self._open = []
        try:
            results = await self._call_all([item for item, _ in group])
            for (_, future), result in zip(group, results, strict=True):
                if not future.done():
                    future.set_result(result)
        except Exception as error:
            for _, future in group:
                if not future.done():
                    future.set_exception(error)
