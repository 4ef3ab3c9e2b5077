"""Request bodies, read under a limit and whatever their declared content type."""

import asyncio
import sys
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from typing import BinaryIO, TypeVar, cast

from fastapi import Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from ..errors import InvalidRequest, NoSpace, TooLarge

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

T = TypeVar("T")

MB = 2**20
ASKING_LIMIT = 8 * MB
_QUICK_BYTES = 16 * 1024

BYTES = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": BYTES}, "required": ["file"]}
TAKES_A_FILE = {
    "requestBody": {
        "required": True,
        "content": {
            "application/octet-stream": {"schema": BYTES},
            "multipart/form-data": {"schema": _FORM},
        },
    }
}


async def read_json(
    request: Request, parse: Callable[[bytes], T], executor: Executor | None = None
) -> T:
    """Parse a large body in `executor`, and a small one in place, which is faster."""
    headers = dict(request.scope["headers"])
    compressed = b"content-encoding" in headers and _encoding(request, "identity", "zstd") == "zstd"
    _refuse_over(int(headers.get(b"content-length", 0)), ASKING_LIMIT)
    # `Request.stream` would cost each request two asynchronous generators.
    chunks, size, has_more = [], 0, True
    while has_more:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunks.append(message["body"])
        size, has_more = size + len(message["body"]), message["more_body"]
        _refuse_over(size, ASKING_LIMIT)
    body = b"".join(chunks)
    if compressed:
        body = await asyncio.to_thread(_decompressed, body)
    body = body.removeprefix(b"\xef\xbb\xbf")
    if len(body) <= _QUICK_BYTES:
        return parse(body)
    return await asyncio.get_running_loop().run_in_executor(executor, parse, body)


@asynccontextmanager
async def upload(request: Request, limit: int) -> AsyncIterator[BinaryIO]:
    """The body, or its one multipart file. The file has no name, so even a kill leaves no text."""
    _encoding(request, "identity")
    chunks = _chunks(request, limit)
    with _needing_space():
        file = await (_only_file(request, chunks) if is_multipart(request) else _spooled(chunks))
    with file:
        yield file


@asynccontextmanager
async def uploads(request: Request, limit: int, most: int) -> AsyncIterator[dict[str, BinaryIO]]:
    """The files of a multipart body, by their fields' names."""
    _encoding(request, "identity")
    fix = "Send a multipart form of files, and put options in the query string."
    if not is_multipart(request):
        raise InvalidRequest(fix)
    with _needing_space():
        parts = await _parts(request, _chunks(request, limit), most, fix)
    with ExitStack() as stack:
        yield {name: stack.enter_context(file) for name, file in parts}


@contextmanager
def _needing_space() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NoSpace(
            f"The server's temporary folder cannot hold this upload ({error.strerror}). Nothing "
            "was changed. Send less at a time, free some space there, or start howsure with "
            "TMPDIR set to a larger folder."
        ) from None


def is_multipart(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


def _encoding(request: Request, *supported: str) -> str:
    if (encoding := request.headers.get("content-encoding", "identity").lower()) not in supported:
        raise InvalidRequest("This Content-Encoding is not supported. Send the body uncompressed.")
    return encoding


def _decompressed(body: bytes) -> bytes:
    """Stops at the limit, whatever size the frame claims."""
    decompressor = zstd.ZstdDecompressor()
    with suppress(zstd.ZstdError):
        plain: bytes = decompressor.decompress(body, max_length=ASKING_LIMIT + 1)
        _refuse_over(len(plain), ASKING_LIMIT)
        if decompressor.eof and not decompressor.unused_data:
            return plain
    raise InvalidRequest("The body is not one whole zstd frame. Compress it again, or not at all.")


async def _spooled(chunks: AsyncGenerator[bytes]) -> BinaryIO:
    with ExitStack() as unless_whole:
        file = unless_whole.enter_context(tempfile.TemporaryFile())
        async for chunk in chunks:
            await asyncio.to_thread(file.write, chunk)
        file.seek(0)
        unless_whole.pop_all()
    return cast(BinaryIO, file)


async def _only_file(request: Request, chunks: AsyncGenerator[bytes]) -> BinaryIO:
    fix = "Send one file, as `curl -F file=@rows.csv` does, and put options in the query string."
    for _, file in await _parts(request, chunks, 1, fix):
        return file
    raise InvalidRequest(f"The multipart body has no whole file. {fix}")


async def _parts(
    request: Request, chunks: AsyncGenerator[bytes], most: int, fix: str
) -> list[tuple[str, BinaryIO]]:
    try:
        form = await MultiPartParser(request.headers, chunks, max_files=most, max_fields=0).parse()
    except MultiPartException as error:
        raise InvalidRequest(f"The multipart body cannot be used. {error.message} {fix}") from None
    return [(name, part.file) for name, part in form.multi_items() if isinstance(part, UploadFile)]


async def _chunks(request: Request, limit: int) -> AsyncGenerator[bytes]:
    _refuse_over(int(request.headers.get("content-length", 0)), limit)
    received = 0
    async for chunk in request.stream():
        received += len(chunk)
        _refuse_over(received, limit)
        yield chunk


def _refuse_over(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"The body is over this route's {limit // MB} MB. Send less at a time.")
