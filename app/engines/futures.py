"""Awaiting a worker thread's result, with less overhead per call than `asyncio.wrap_future`."""

import asyncio
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


async def await_result(future: Future[T]) -> T:
    """Return the result of `future`. Cancelling the caller cancels `future`.

    A future that is already done costs no system call and no iteration of the event loop.
    """
    if not future.done():
        loop = asyncio.get_running_loop()
        waiter: asyncio.Future[None] = loop.create_future()

        def wake_loop(_: Future[T]) -> None:
            # The loop may have closed while the worker ran.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(_release_waiter, waiter)

        future.add_done_callback(wake_loop)
        try:
            await waiter
        except asyncio.CancelledError:
            future.cancel()
            raise
    return future.result()


def _release_waiter(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)
