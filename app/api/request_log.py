"""The log line of each request. Lines are rendered and written in batches."""

import asyncio
import time
from contextvars import Context
from datetime import UTC, datetime
from typing import Any

import structlog

# Rendered and written alone, a line would take a tenth of a single question's CPU time.
FLUSH_SECONDS = 0.1


class RequestLog:
    def __init__(self) -> None:
        self._entries: list[tuple[float, str, dict[str, Any]]] = []

    def append(self, level: str, fields: dict[str, Any]) -> None:
        """Log a `request` event within FLUSH_SECONDS, with the current time as its timestamp."""
        if not self._entries:
            # In an empty context, so that no line inherits this request's context variables.
            asyncio.get_running_loop().call_later(FLUSH_SECONDS, self.flush, context=Context())
        self._entries.append((time.time(), level, fields))

    def flush(self) -> None:
        entries, self._entries = self._entries, []
        renderer = structlog.wrap_logger(structlog.ReturnLogger()).bind()
        lines = [
            getattr(renderer, level)("request", **fields, timestamp=_format_timestamp(seconds))
            for seconds, level, fields in entries
        ]
        # An event below the configured level is rendered as None.
        if text := "\n".join(filter(None, lines)):
            structlog.get_config()["logger_factory"]().msg(text)


def _format_timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")
