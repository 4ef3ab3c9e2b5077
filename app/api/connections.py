"""uvicorn's HTTP protocol, with one write for each response and a callback on disconnection."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ..errors import UnreadableRequest
from .problems import problem_response

ON_DISCONNECT = "howsure.on_disconnect"
"""The key in a request's scope of a function to call if its connection is lost."""


class _CoalescingTransport:
    """A transport that holds a response's head until its body is written.

    uvicorn writes them separately. If a replica dies between the two, a load balancer has begun
    to forward the response, and can no longer retry on another replica.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        is_head = data.startswith(b"HTTP/1.1 ") and not data.startswith(b"HTTP/1.1 100 ")
        if is_head and not self._head:
            self._head = data
        elif not self.is_closing():
            data, self._head = self._head + data, b""
            self._transport.write(data)

    def flush(self) -> None:
        if self._head:
            self.write(b"")

    def close(self) -> None:
        self.flush()
        self._transport.close()


class HttpProtocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._coalescing = _CoalescingTransport(transport)
        super().connection_made(cast(asyncio.Transport, self._coalescing))

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self.cycle and (callback := cast(Any, self.cycle.scope).get(ON_DISCONNECT)):
            callback()

    def on_message_complete(self) -> None:
        super().on_message_complete()
        # uvicorn pauses reading during a large body, and a paused transport sees no disconnection.
        if not self.pipeline:
            self.flow.resume_reading()

    def on_response_complete(self) -> None:
        # The response to HEAD has no body to release its head.
        self._coalescing.flush()
        super().on_response_complete()

    def send_400_response(self, msg: str) -> None:
        """What the parser refuses gets a problem too. A long `prompt` in a query can cause it."""
        error = UnreadableRequest(
            "The request is not valid HTTP, or its URL is over 64 KB. Shorten `prompt` or "
            "`choices`, or put the choices in a `choices` column of the file. Percent-encode the "
            "query, and use http:// unless a proxy adds TLS."
        )
        response = problem_response(error, {"Connection": "close"})
        head = b"".join(b"%s: %s\r\n" % header for header in response.raw_headers)
        self.transport.write(b"HTTP/1.1 400 Bad Request\r\n%s\r\n%s" % (head, response.body))
        self.transport.close()
