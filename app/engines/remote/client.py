"""JSON over kept connections to the engine's server, with retries."""

import asyncio
import os
import random
import re
import time
from contextlib import suppress
from functools import cached_property
from typing import TypeVar

import aiohttp
import stamina
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from yarl import URL

from ...errors import EngineUnavailable, HowsureError, InvalidRequest
from ...retry_after import parse_retry_after
from ..engine import Priority
from .fields import AddedFields
from .limiter import ConcurrencyLimiter
from .refusals import Busy, Garbled, Rejected, is_retryable, real_status, with_reason, words_of

Shape = TypeVar("Shape", bound=BaseModel)

_JITTER_SECONDS = 0.25
# Pauses of about 0.25 s, then 0.5 s. Unlike its decorator, stamina's caller logs no arguments.
_RETRYING = stamina.AsyncRetryingCaller(
    attempts=3, timeout=None, wait_initial=0.125, wait_exp_base=3, wait_jitter=_JITTER_SECONDS
)
_CONNECT_SECONDS = 5
# A Retry-After up to the first is waited out. A longer one is passed on, up to the second.
_WAITED_SECONDS, _LONGEST_QUIET_SECONDS = 10, 300


class Client:
    def __init__(
        self, url: str, key: str | None, concurrency: int, timeout: float, fields: AddedFields
    ) -> None:
        if key and not (key.isascii() and key.isprintable()):
            raise InvalidRequest("HOWSURE_ENGINE_KEY has a character that no key has. Check it.")
        self.url = _base(url)
        self.fields = fields
        self.limiter = ConcurrencyLimiter(concurrency)
        self.outages = 0
        """How often no connection could be made."""

        self._key, self._timeout = key, timeout
        self._quiet_until, self._said = 0.0, ""

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        bearer = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers={"Content-Type": "application/json", **bearer},
            timeout=aiohttp.ClientTimeout(total=self._timeout, sock_connect=_CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def close(self) -> None:
        await self._session.close()

    async def call(
        self, url: str, body: object, shape: type[Shape], priority: Priority = Priority.LIVE
    ) -> Shape:
        """POST `body`, or GET if it is None. Raises `EngineUnavailable` or `ModelFailure`."""
        sent = None if body is None else to_json(body)
        reply = await _RETRYING(_should_retry, self._once, url, sent, priority)
        try:
            return shape.model_validate_json(reply)
        except ValidationError:
            raise Garbled(words_of(reply)) from None

    def explained(self, error: HowsureError) -> str:
        """In the server's own words too, so only for a request of our own text."""
        return with_reason(error, self._key)

    async def _keep_quiet(self) -> None:
        """A Retry-After is about the server, so it holds for every request."""
        latest = time.monotonic() + _WAITED_SECONDS
        while (seconds := self._quiet_until - time.monotonic()) > 0:
            if self._quiet_until > latest:
                raise _NotRetried(f"asked to be left for {seconds:.0f} s", seconds, self._said)
            await asyncio.sleep(seconds + random.uniform(0, _JITTER_SECONDS))

    async def _once(self, url: str, body: bytes | None, priority: Priority) -> bytes:
        await self._keep_quiet()
        # A Retry-After may come while this request waits for its turn.
        async with self.limiter.take(priority, self._keep_quiet):
            response, reply = await self._exchange(url, body)
            if (status := real_status(response.status, reply)) == 200:
                return reply
            if is_retryable(status, said := words_of(reply)):
                delay = min(parse_retry_after(response.headers), _LONGEST_QUIET_SECONDS)
                self._quiet_until = max(self._quiet_until, time.monotonic() + delay)
                self._said = said
                raise Busy(f"replied with status {status}", delay or 1, said)
        raise Rejected(status, said)

    async def _exchange(self, url: str, body: bytes | None) -> tuple[aiohttp.ClientResponse, bytes]:
        # aiohttp's errors hold the request's headers, so none is chained to ours.
        try:
            # A redirect would send users' text to a place that nobody chose.
            async with self._session.request(
                "GET" if body is None else "POST", url, data=body, allow_redirects=False
            ) as response:
                return response, await response.read()
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            self.outages += 1
            cause = f"cannot be reached ({_why_not(error)})"
        except TimeoutError:
            late = f"gave no reply within --engine-timeout, {self._timeout:g} s"
            raise _NotRetried(late) from None
        except aiohttp.ClientError as error:
            cause = f"broke off its reply ({type(error).__name__})"
        raise Busy(cause)


class _NotRetried(Busy):
    """The server has asked to be left, or may still be at work on a request that timed out."""


def _should_retry(error: BaseException) -> bool:
    return isinstance(error, EngineUnavailable) and not isinstance(error, _NotRetried)


def _why_not(error: aiohttp.ClientError) -> str:
    """The system's words, which tell a closed port from an unknown name or a bad certificate."""
    cause = error.__cause__
    if isinstance(cause, ConnectionError) and cause.errno:
        return os.strerror(cause.errno)
    return (isinstance(cause, OSError) and cause.strerror) or type(error).__name__


def _base(text: str) -> str:
    """The address that the API's routes are under."""
    url = URL()
    with suppress(ValueError):
        url = URL(text.strip().rstrip("/"))
    if url.scheme not in ("http", "https") or not url.host:
        raise InvalidRequest("--engine-url must be a URL that begins with http:// or https://.")
    if url.user or url.password or url.query_string or url.fragment:
        raise InvalidRequest(
            "--engine-url takes no user, password or query. Put the key in HOWSURE_ENGINE_KEY."
        )
    return str(url if re.search(r"/v\d", url.path) else url / "v1")
