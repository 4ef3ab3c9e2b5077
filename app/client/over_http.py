"""A server's routes, on connections that are kept, and waiting as long as it asks."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from typing import Any

import aiohttp
from pydantic import TypeAdapter
from pydantic_core import from_json, to_json
from yarl import URL

from calibration_store.names import check_name

from ..errors import (
    HowsureError,
    InvalidRequest,
    JobCancelled,
    Overloaded,
    TooLarge,
    Unauthorized,
    Unavailable,
    UnknownCalibration,
    Unreachable,
)
from ..retry_after import parse_retry_after
from ..service.answering.answer import Answer
from ..service.options import EvaluateOptions, ImportOptions, Options, RefitOptions
from ..service.scoring.scorer import Progress
from ..service.storage import translated
from .routes import Opener, Route

_ANSWER = TypeAdapter(Answer)
_CONNECT_SECONDS = 10
_RESTART_SECONDS = 30
"""How long a server that has answered before may be out of reach."""

_FIRST_POLL, _SLOWEST_POLL = 0.05, 0.5
_PROXY_ONLY_STATUSES = (429, 502, 504)


def check_address(url: str, key: str | None) -> URL:
    try:
        address = URL(url if "://" in url else f"http://{url}")
    except ValueError:
        address = URL()
    if address.scheme not in ("http", "https") or not address.host or address.query_string:
        raise InvalidRequest("The server's address must be like http://localhost:8000.")
    if address.user or address.password:
        raise InvalidRequest("The address holds a password. Give the key as `key`.")
    if key and not key.strip().isprintable():
        raise InvalidRequest("The key has a line break or a control character in it. Remove that.")
    return address


class OverHttp:
    def __init__(self, url: URL, key: str | None, patience: float) -> None:
        self.patience = patience
        self._url, self._reached = url, False
        self._session = aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {key.strip()}"} if key else None,
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=900),
        )

    async def answer(self, route: Route, body: bytes) -> object:
        return await self._json("POST", route, body)

    async def answer_batch(self, body: bytes) -> list[Answer | HowsureError]:
        return [
            _error(one["error"]) if "error" in one else _ANSWER.validate_python(one)
            for one in (await self._json("POST", "ask/batch", body))["results"]
        ]

    async def run_job(
        self, name: str, options: RefitOptions | EvaluateOptions, file: Opener, progress: Progress
    ) -> object:
        action = "refit" if isinstance(options, RefitOptions) else "evaluate"
        job = await self._json("POST", f"admin/{_of(name)}/{action}", file, _query(options))
        place, pause = f"admin/jobs/{job['id']}", _FIRST_POLL
        try:
            # Reading that a refit has succeeded also makes the replica serve it.
            while (job := await self._json("GET", place))["state"] in ("queued", "running"):
                progress.done, progress.total = job["done"], job["total"]
                await asyncio.sleep(pause := min(1.5 * pause, _SLOWEST_POLL))
        except asyncio.CancelledError:
            with suppress(HowsureError):
                await self._once("DELETE", place, None, {})
            raise
        except Unavailable as error:
            raise type(error)(f"{error.detail} The job may yet end: see /{place}.") from None
        if job["state"] == "cancelled":
            raise JobCancelled(
                "The job was cancelled, or its calibration deleted. Nothing changed."
            )
        if job["error"]:
            raise _error(job["error"])
        return job["result"]

    async def calibrations(self) -> object:
        return await self._json("GET", "calibrations")

    async def describe(self, name: str) -> object:
        return await self._json("GET", _of(name))

    async def versions(self, name: str) -> Any:
        return await self._json("GET", f"admin/{_of(name)}/versions")

    async def activate(self, name: str, version: int) -> object:
        body = to_json({"version": version})
        return await self._json("POST", f"admin/{_of(name)}/activate", body)

    async def delete(self, name: str) -> object:
        """A DELETE that is retried after a lost response gets 404, so list the versions first."""
        versions = []
        with suppress(UnknownCalibration):
            versions = (await self.versions(name))["versions"]
        try:
            return await self._json("DELETE", f"admin/{_of(name)}")
        except UnknownCalibration as error:
            if not (count := sum(not version["bundled"] for version in versions)):
                raise
            active = versions[0] | {"active": True} if versions[0]["bundled"] else None
            other_models = error.extra.get("other_models", [])
            return {"name": name, "versions": count, "active": active, "other_models": other_models}

    async def export(self, name: str, version: int | None) -> bytes:
        query = {} if version is None else {"version": str(version)}
        return await self._send("GET", f"admin/{_of(name)}/export", None, query)

    async def import_version(self, name: str, document: bytes, options: ImportOptions) -> object:
        return await self._json("POST", f"admin/{_of(name)}/import", document, _query(options))

    async def close(self) -> None:
        await self._session.close()

    async def _json(
        self,
        method: str,
        path: str,
        body: bytes | Opener | None = None,
        query: Mapping[str, str] | None = None,
    ) -> Any:
        return from_json(await self._send(method, path, body, query or {}))

    async def _send(
        self, method: str, path: str, body: bytes | Opener | None, query: Mapping[str, str]
    ) -> bytes:
        """Any of these is safe to send twice: a version that is stored again keeps its number."""
        failing_since = None
        while True:
            try:
                return await self._once(method, path, body, query)
            except Unavailable as error:
                failing_since = failing_since or time.monotonic()
                limit = self.patience
                if isinstance(error, Unreachable):
                    limit = min(limit, _RESTART_SECONDS * self._reached)
                if time.monotonic() + error.retry_after > failing_since + limit:
                    raise
                await asyncio.sleep(error.retry_after)

    async def _once(
        self, method: str, path: str, body: bytes | Opener | None, query: Mapping[str, str]
    ) -> bytes:
        url = (self._url / path).with_query(query)
        with ExitStack() as stack:
            data = stack.enter_context(body()) if callable(body) else body
            try:
                # With `expect100`, a refusal comes before a large file is sent.
                async with self._session.request(
                    method, url, data=data, expect100=callable(body), allow_redirects=False
                ) as reply:
                    content = await reply.read()
            except (aiohttp.ClientError, TimeoutError) as error:
                cause = getattr(error, "strerror", None) or type(error).__name__
                raise Unreachable(
                    f"No reply came from {self._url} ({cause}). Check the address, and that "
                    "`howsure serve` is running there."
                ) from None
        if reply.ok and reply.content_type == "application/json":
            self._reached = True
            return content
        retry_after = parse_retry_after(reply.headers) or 1
        problem: Any = None
        with suppress(ValueError):
            problem = from_json(content)
        match problem:
            case {"status": reply.status, "code": str(), "title": str(), "detail": str()} if (
                reply.status not in _PROXY_ONLY_STATUSES
            ):
                self._reached = True
                raise _error(problem, retry_after)
        raise self._build_proxy_error(reply, retry_after)

    def _build_proxy_error(self, reply: aiohttp.ClientResponse, retry_after: float) -> HowsureError:
        cause = f"{self._url} replied {reply.status} {reply.reason}, and not as howsure does."
        if reply.status in (413, 414):
            fix = "Send less at a time" if reply.status == 413 else "Shorten `choices` or `prompt`"
            return TooLarge(f"{cause} {fix}, or raise the proxy's limit.")
        if reply.status not in (*_PROXY_ONLY_STATUSES, Unavailable.status):
            location = reply.headers.get("Location")
            fix = f"It redirects to {location[:200]}." if location else "Check the address."
            return Unreachable(f"{cause} {fix}", retry_after=float("inf"))
        self._reached = True
        if reply.status == 429 or "Retry-After" in reply.headers:
            return Overloaded(f"{cause} Try again later, or check the proxy.", retry_after)
        return Unreachable(f"{cause} Check the proxy and its servers.", retry_after)


def _of(name: str) -> str:
    with translated():
        check_name(name)
    return f"calibrations/{name}"


def _query(options: Options) -> dict[str, str]:
    given = options.model_dump(exclude_defaults=True)
    return {k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in given.items()}


def _sorts(base: type[HowsureError]) -> Iterator[type[HowsureError]]:
    if "code" in vars(base):
        yield base
    for subclass in base.__subclasses__():
        yield from _sorts(subclass)


_BY_CODE = {sort.code: sort for sort in _sorts(HowsureError)}


def _error(problem: dict[str, Any], retry_after: float = 1) -> HowsureError:
    """The error that the server raised, even if it is a newer server with more of them."""
    members = {name: problem.pop(name) for name in ("status", "code", "title")}
    base = Unavailable if members["status"] == Unavailable.status else HowsureError
    sort, detail = _BY_CODE.get(members["code"], base), problem.pop("detail")
    if sort is Unauthorized:
        detail += " From Python, give it as `howsure.connect(url, key=…)`."
    error = sort(detail, retry_after) if issubclass(sort, Unavailable) else sort(detail, **problem)
    vars(error).update(members)
    return error
