"""The routes, put together."""

from collections.abc import Callable
from importlib.metadata import metadata
from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema
from starlette.types import ASGIApp, Receive, Scope, Send

from ..service.fitting.jobs import JobRunner
from ..service.service import Service
from ..settings import Keys
from .admin import admin_routes
from .asking import asking_routes
from .console.routes import console_routes
from .files.routes import file_routes
from .hosts import CrossSiteGuard
from .metrics import Metrics
from .middleware import CancelOnDisconnect, DirectRoutes, RequestObserver
from .operating import operating_routes
from .problems import handle_problems
from .request_log import RequestLog
from .requests import BODIES
from .systemone.requests import SystemOneRequest
from .systemone.routes import systemone_routes


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """With the bodies that routes read for themselves, which FastAPI does not see."""
        description = super().openapi()
        _, bodies = models_json_schema(
            [(model, "validation") for model in (*BODIES, SystemOneRequest)],
            ref_template="#/components/schemas/{model}",
        )
        description["components"]["schemas"].update(bodies["$defs"])
        return description


def create_app(
    service: Service,
    jobs: JobRunner,
    keys: Keys,
    hosts: frozenset[str],
    metrics: Metrics,
    request_log: RequestLog,
    draining: Callable[[], bool],
) -> ASGIApp:
    package = metadata("howsure")
    app = _Application(
        title=package["Name"],
        summary=package["Summary"],
        version=package["Version"],
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.include_router(asking := asking_routes(service, keys, metrics))
    app.include_router(systemone_routes(service, keys, metrics))
    app.include_router(file_routes(service, keys))
    app.include_router(admin_routes(service, jobs, keys))
    app.include_router(operating_routes(service, metrics, draining))
    app.include_router(console_routes())
    handle_problems(app)

    def wrap_routes(routes: ASGIApp) -> ASGIApp:
        """Apply the middleware, innermost first."""
        routes = CancelOnDisconnect(routes)
        routes = CrossSiteGuard(routes, hosts, keyed=bool(keys.api_key))
        return RequestObserver(routes, metrics, request_log)

    app.add_middleware(wrap_routes)
    direct_routes = DirectRoutes(asking, service.scorer)
    direct_app = wrap_routes(direct_routes)

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        is_direct = scope["method"] == "POST" and scope["path"] in direct_routes.routes
        await (direct_app if is_direct else app)(scope, receive, send)

    return dispatch
