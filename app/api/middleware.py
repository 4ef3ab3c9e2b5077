"""What happens around every request. Plain ASGI: `BaseHTTPMiddleware` hides disconnects."""

import asyncio
import random
import re
import time
from http import HTTPMethod
from typing import cast

import structlog
from fastapi import APIRouter, Request
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..errors import HowsureError, Unexpected
from ..service.scoring.scorer import Scorer
from .connections import ON_DISCONNECT
from .metrics import Metrics
from .problems import problem_response, respond_with_problem
from .request_log import RequestLog

CLIENT_LEFT = 499
"""The status that nginx, too, records when a client leaves before its answer."""

_REQUEST_ID = re.compile(rb"[\w.:=-]{1,128}")
_METHODS = frozenset(HTTPMethod)
_POLLED = frozenset({"/healthz", "/readyz", "/metrics"})
_ONE_QUESTION = frozenset({"/ask", "/choose", "/check"})


class RequestObserver:
    """Gives each request an id, a log line and a timing, and turns a bug into a problem."""

    def __init__(self, app: ASGIApp, metrics: Metrics, request_log: RequestLog) -> None:
        self._app = app
        self._metrics = metrics
        self._request_log = request_log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        request_id = dict(scope["headers"]).get(b"x-request-id", b"")
        if not _REQUEST_ID.fullmatch(request_id):
            # It is no secret, and `secrets` would make a system call.
            request_id = b"%016x" % random.getrandbits(64)
        identifying = [(b"x-request-id", request_id)]
        if scope["path"].startswith("/v1/"):
            identifying.append((b"x-typesafe-request-id", request_id))
        status = CLIENT_LEFT

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *identifying]
            await send(message)

        # Each request runs in a task with its own context, so nothing needs to be unbound.
        structlog.contextvars.bind_contextvars(request_id=request_id.decode())
        try:
            await self._app(scope, receive, send_with_id)
        except ClientDisconnect:
            pass
        except Exception as error:
            structlog.get_logger().error("request_failed", exc_info=error)
            if status == CLIENT_LEFT:
                await problem_response(Unexpected(error))(scope, receive, send_with_id)
        finally:
            self._record(scope, request_id.decode(), status, time.perf_counter() - started)

    def _record(self, scope: Scope, request_id: str, status: int, seconds: float) -> None:
        # The route's pattern, since a path or a query may hold anything that a caller typed.
        unrouted = scope["path"] if scope["path"] in _ONE_QUESTION else "unmatched"
        route = str(getattr(scope.get("route"), "path", unrouted))
        self._metrics.request_served(route, status, seconds)
        fields = {
            "method": scope["method"] if scope["method"] in _METHODS else "other",
            "route": route,
            "status": status,
            "ms": round(seconds * 1000, 1),
            **scope.get("problem", {}),
            "request_id": request_id,
        }
        self._request_log.append("debug" if route in _POLLED else "info", fields)


class CancelOnDisconnect:
    """Cancels a question whose client has left. What an administrator began is left to finish."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST" or scope["path"].startswith("/admin/"):
            return await self._app(scope, receive, send)
        task = cast(asyncio.Task[None], asyncio.current_task())
        disconnected = False

        def cancel_request() -> None:
            nonlocal disconnected
            disconnected = task.cancel()

        scope[ON_DISCONNECT] = cancel_request
        try:
            await self._app(scope, receive, send)
        except asyncio.CancelledError:
            if not disconnected or task.uncancel():
                raise
        finally:
            del scope[ON_DISCONNECT]


class DirectRoutes:
    """Calls the POST routes of `router` without FastAPI's middleware, routing and injection.

    Those routes take only the request, and so do their dependencies.
    """

    def __init__(self, router: APIRouter, scorer: Scorer) -> None:
        self._scorer = scorer
        routes = (route for route in router.routes if isinstance(route, APIRoute))
        self.routes = {route.path: route for route in routes if route.methods == {"POST"}}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["route"] = route = self.routes[scope["path"]]
        request = Request(scope, receive)
        try:
            # Under overload, parsing what will be refused would take the model's cores.
            if route.path in _ONE_QUESTION and (overload := self._scorer.overload()):
                raise overload
            for guard in route.dependant.dependencies:
                await guard.call(request)  # type: ignore[misc]
            response = await route.endpoint(request)
        except HowsureError as error:
            response = await respond_with_problem(request, error)
        await response(scope, receive, send)
