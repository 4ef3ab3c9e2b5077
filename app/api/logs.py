"""Structured logs on standard error: JSON lines, or aligned text on a terminal."""

import json
import logging
import sys
import traceback

import stamina
import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

_JSON_ENCODER = json.JSONEncoder(default=repr, check_circular=False)


def configure_logs(level: str) -> None:
    renderer: Processor = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else _render_json
    enrich: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.MaybeTimeStamper("iso"),
        _exception_without_message,
    ]
    structlog.configure(
        processors=[*enrich, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    libraries = logging.StreamHandler()
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=enrich)
    )
    logging.basicConfig(handlers=[libraries], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    # An outage would give two more lines for every request.
    stamina.instrumentation.set_on_retry_hooks([])
    # The multipart parser's warnings quote the body.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)


def _render_json(_logger: WrappedLogger, _method: str, event: EventDict) -> str:
    """structlog's own renderer builds a new encoder for every line."""
    return _JSON_ENCODER.encode(event)


def _exception_without_message(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    """Keep an exception's type and place, and those of its causes. Its message may quote a user."""
    error = event.pop("exc_info", None)
    if isinstance(error, tuple):
        error = error[1]
    chain: list[BaseException] = []
    while isinstance(error, BaseException) and error not in chain:
        chain.append(error)
        error = error.__cause__
    if chain:
        event["exceptions"] = [
            {
                "type": type(link).__name__,
                "at": [
                    f"{frame.f_code.co_filename}:{line}"
                    for frame, line in traceback.walk_tb(link.__traceback__)
                ],
            }
            for link in chain
        ]
    return event
