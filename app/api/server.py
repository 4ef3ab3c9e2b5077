"""A server's life: open the port, load the model, serve, drain."""

import asyncio
import gc
import ipaddress
import math
import os
import secrets
import signal
import socket
import sys
import time
from dataclasses import replace
from types import FrameType

import structlog
import uvicorn

from ..engines.engine import Priority
from ..errors import InvalidRequest
from ..service.fitting.jobs import JobRunner
from ..service.options import DEFAULT_CALIBRATION
from ..service.service import Service, build_service
from ..settings import Keys, ServerSettings, Settings
from .application import create_app
from .connections import HttpProtocol
from .hosts import allowed_hosts
from .logs import configure_logs
from .metrics import Metrics
from .request_log import RequestLog

# Longer than load balancers keep an idle connection, so that none reuses one as we close it.
KEEP_ALIVE_SECONDS = 75
_OPEN_FILES = 65_536
# At Python's default, the objects of requests in progress would be traversed again and again.
_GC_THRESHOLD = 20_000
# After each system call, the event loop waits this long for a busy thread to release the GIL.
_SWITCH_INTERVAL_SECONDS = 0.001


class Server(uvicorn.Server):
    def __init__(
        self, service: Service, settings: ServerSettings, keys: Keys, metrics: Metrics
    ) -> None:
        self._service = service
        self._jobs = JobRunner(service.storage, metrics.job_ended)
        self._grace = settings.request_timeout
        self._probe_seconds = settings.probe_seconds
        self._deadline = 0.0
        self._request_log = RequestLog()
        metrics.watch(service)
        hosts = allowed_hosts(settings)
        config = uvicorn.Config(
            create_app(
                service,
                self._jobs,
                keys,
                hosts,
                metrics,
                self._request_log,
                lambda: self.should_exit,
            ),
            http=HttpProtocol,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_lame_duck=settings.drain_seconds,
            timeout_graceful_shutdown=math.ceil(settings.request_timeout),
        )
        super().__init__(config)

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        """Serve until a signal comes. Raises what kept the service from starting."""
        life = asyncio.create_task(self._live())
        life.add_done_callback(lambda _: self._stop(drain=False))
        try:
            await super().serve(sockets)
        finally:
            self._request_log.flush()
            life.cancel()
            await asyncio.wait([life])
            await self._service.close()
        if not life.cancelled():
            life.result()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        structlog.get_logger().info("stopping")
        await super().shutdown(sockets)

        def patient() -> bool:
            """Nobody is kept waiting for a job that cannot finish in time anyway."""
            finish = time.monotonic() + self._service.scorer.backlog(Priority.BACKGROUND)
            return finish < self._deadline and not self.force_exit

        await self._jobs.close(patient)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Unlike uvicorn's, this lets a clean stop exit with 0. A second Ctrl-C stops at once."""
        if not self._service.ready:
            # No work was accepted yet, and a thread that is downloading cannot be interrupted.
            os._exit(0)
        self.force_exit = self.should_exit and sig == signal.SIGINT
        self._stop(drain=sig == signal.SIGTERM)

    def _stop(self, drain: bool) -> None:
        if not self.should_exit:
            if not drain:
                self.config.timeout_lame_duck = 0
            self._deadline = time.monotonic() + self.config.timeout_lame_duck + self._grace
            self.should_exit = True

    async def _live(self) -> None:
        log, service = structlog.get_logger(), self._service
        await service.start(lambda stage: log.info("starting", stage=stage), patient=True)
        model, active = service.live.snapshot.model, service.live.snapshot.active
        if DEFAULT_CALIBRATION not in active:
            missing = service.live.snapshot.stored.unknown(DEFAULT_CALIBRATION, active)
            log.warning("no_default_calibration", detail=missing.detail)
        # Each full collection would otherwise walk every library's objects, with the loop stopped.
        gc.freeze()
        gc.set_threshold(_GC_THRESHOLD)
        log.info("ready", model=model)
        await service.follow(self._probe_seconds)


def serve(settings: Settings, server: ServerSettings) -> None:
    configure_logs(server.log_level)
    _allow_many_connections()
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    with _listen(server.host, server.port) as listener:
        address, port = listener.getsockname()[:2]
        host = f"[{address}]" if ":" in address else address
        structlog.get_logger().info("listening", url=f"http://{host}:{port}")
        keys = keys_for(address)
        metrics = Metrics()
        service = build_service(settings, server, metrics.batch_ran)
        Server(service, server, keys, metrics).run([listener])


def _allow_many_connections() -> None:
    """Each waiting question holds one. At the usual limit of 1,024, more would be cut off."""
    if sys.platform == "linux":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise InvalidRequest(
            f"Cannot listen on {host} port {port}: {error.strerror}. "
            "Choose another --port or --host."
        ) from None


def keys_for(address: str) -> Keys:
    """With no admin token set, a server that only its own machine can reach makes one."""
    keys = Keys.from_environment()
    if keys.admin_token or not ipaddress.ip_address(address).is_loopback:
        return keys
    token = secrets.token_urlsafe(24)
    # Printed, not logged: logs are shipped elsewhere.
    print(f"Admin token for this run: HOWSURE_ADMIN_TOKEN={token}", flush=True)
    return replace(keys, admin_token=token)
