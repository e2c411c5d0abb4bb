"""One request of the requests library and its attempts, as the driver sees them."""

from __future__ import annotations

import io
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from copy import copy
from http.client import responses
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import urllib3
from requests import PreparedRequest, Response, exceptions

from .._body import Body
from .._driver import BLOCKING, Attempt, Exchange, Reader
from .._driver.network import why_unconnected
from .._outcome import causes
from . import connections

if TYPE_CHECKING:
    from requests.adapters import HTTPAdapter

    from .._records import Failure, Reply, Send

_CHUNK_BYTES = 64 << 10
_REDIRECTED = "reprise.redirected"


def _lines(headers: Iterable[tuple[str, str | bytes]]) -> str:
    return "\n".join(
        f"{name}: {value if isinstance(value, str) else value.decode('latin-1')}"
        for name, value in headers
    )


def _as_bytes(chunk: str | bytes) -> bytes:
    return chunk.encode() if isinstance(chunk, str) else bytes(chunk)


def _chunks_of(source: Any) -> Iterator[bytes]:
    if hasattr(source, "read"):
        while chunk := source.read(_CHUNK_BYTES):
            yield _as_bytes(chunk)
    else:
        yield from map(_as_bytes, source)


class RequestsExchange(Exchange[Response]):
    runtime = BLOCKING

    def __init__(
        self,
        adapter: HTTPAdapter,
        request: PreparedRequest,
        timeout: Any,
        send: Callable[[PreparedRequest, urllib3.Timeout], Response],
    ) -> None:
        self.adapter, self.request, self.send = adapter, request, send
        if isinstance(timeout, urllib3.Timeout):
            timeout = timeout.connect_timeout, timeout.clone()._read
        connect, read = timeout if isinstance(timeout, tuple) else (timeout, timeout)
        self.timeouts = [one if isinstance(one, int | float) else None for one in (connect, read)]
        self.method, self.url = request.method or "GET", (request.url or "").partition("#")[0]
        self.headers = _lines(request.headers.items())
        self.length = request.headers.get("content-length")
        source = request.body or b""
        self.is_in_memory = isinstance(source, (str, bytes, bytearray, memoryview))
        self.body = Body(_as_bytes(source)) if self.is_in_memory else Body(complete=False)
        self._rest = _chunks_of(source)
        # The hooks are all that the next hop of a redirect shares with this request.
        self._shared: dict[str, Any] = request.hooks
        origin, method = self._shared.get(_REDIRECTED, (id(request), ""))
        if origin != id(request):
            self.follows_redirect, self.method = True, method

    async def pull(self) -> bytes | None:
        return next(self._rest, None)

    def upload(self, held: Body) -> Iterator[bytes]:
        yield from held
        if not held.complete:
            yield from self._rest

    def attempt(self) -> Attempt[Response]:
        return _Attempt(self)

    def reply(self, reply: Reply, headers: Sequence[tuple[str, str]]) -> Response:
        content = reply.body.encode()
        raw = urllib3.HTTPResponse(
            io.BytesIO(content),
            {**dict(headers), "content-length": str(len(content))},
            reply.status,
            reason=responses.get(reply.status),
            preload_content=False,
        )
        return self.adapter.build_response(self.request, raw)

    def error(self, message: str, is_timeout: bool) -> Exception:
        kind = exceptions.ReadTimeout if is_timeout else exceptions.ConnectionError
        return kind(message, request=self.request)

    def note_redirect(self) -> None:
        if not self.follows_redirect:
            self._shared[_REDIRECTED] = id(self.request), self.method


class _Attempt(Attempt[Response]):
    _response: Response

    def __init__(self, exchange: RequestsExchange) -> None:
        self._exchange, self._progress = exchange, connections.Progress()

    async def send(self, step: Send, body: Body) -> None:
        exchange = self._exchange
        connect, read = (min(own or step.seconds, step.seconds) for own in exchange.timeouts)
        token = connections.current.set(self._progress)
        try:
            response = exchange.send(
                self._prepare(step, body), urllib3.Timeout(None, connect, read)
            )
        finally:
            connections.current.reset(token)
        self._response, self._raw = response, response.raw
        self.status, self.headers = response.status_code, _lines(response.raw.headers.items())
        # The policy's timeout ends with the head.
        if self._raw.connection is not None and self._progress.connection is not None:
            self._progress.connection.last_socket.settimeout(exchange.timeouts[1])

    def failure(self, error: Exception) -> tuple[Failure, Exception] | None:
        if not isinstance(error, (OSError, urllib3.exceptions.HTTPError)):
            return None
        if isinstance(error, exceptions.RequestException):
            error.request = self._exchange.request
        if self._progress.is_unconnected:
            return why_unconnected(error), error
        if self._progress.connection is None:
            # It is not the network that failed, but a URL or a file of certificates.
            is_ours = isinstance(error, (exceptions.ConnectionError, exceptions.Timeout))
            return "reset" if is_ours else "invalid-request", error
        is_timeout = any(isinstance(one, TimeoutError) for one in causes(error))
        return "timeout" if is_timeout else "reset", error

    async def read(self) -> bytes | None:
        chunk: bytes = self._raw.read1(_CHUNK_BYTES, decode_content=False)
        return chunk or None

    def size(self) -> int | None:
        remaining: int | None = self._raw.length_remaining
        return remaining

    def decoder(self) -> Callable[[bytes], bytes] | None:
        if "content-encoding" not in self._raw.headers:
            return None
        blank = urllib3.HTTPResponse(headers=self._raw.headers, preload_content=False)
        blank._init_decoder()
        return blank._decoder.decompress if blank._decoder else None

    def abort(self) -> None:
        self._progress.abort()

    async def close(self) -> None:
        # A body that has ended has given its connection back already.
        self._raw.close()
        self._raw.release_conn()

    def hand_over(self, headers: Sequence[tuple[str, str]], reader: Reader | None) -> Response:
        response, exchange = self._response, self._exchange
        del self._response
        response.request, response.url = exchange.request, exchange.request.url or ""
        response.headers.update(headers)
        if reader is not None:
            response.raw = _Raw(reader, self._raw)
            reader.ending.mark(response)
        if response.is_redirect:
            exchange.note_redirect()
        return response

    def _prepare(self, step: Send, body: Body) -> PreparedRequest:
        exchange = self._exchange
        request = copy(exchange.request)
        request.headers = headers = request.headers.copy()
        if step.url is not None:
            request.url = step.url
            if urlsplit(step.url).netloc != urlsplit(exchange.url).netloc:
                headers.pop("host", None)
        for name in step.drop_headers:
            headers.pop(name, None)
        headers.update(step.set_headers)
        if not exchange.is_in_memory:
            request.body = exchange.upload(body)  # type: ignore[assignment]
        elif body is not exchange.body:
            request.body = b"".join(body)
        if body is not exchange.body and exchange.length is not None:
            headers["content-length"] = str(int(exchange.length) + body.size - exchange.body.size)
        return request


class _Download(io.RawIOBase):
    """The driver's body as a file. Only its response refers to it, so it closes with that."""

    def __init__(self, reader: Reader) -> None:
        self._reader, self._rest = reader, memoryview(b"")

    def __del__(self) -> None:
        self._reader.abandon()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._rest:
            if (chunk := BLOCKING.run(self._reader.read())) is None:
                return 0
            self._rest = memoryview(chunk)
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size

    def read1(self, size: int = -1) -> bytes | None:
        return self.read(_CHUNK_BYTES if size < 0 else size)

    def close(self) -> None:
        BLOCKING.run(self._reader.close())
        super().close()


class _Raw(urllib3.HTTPResponse):
    """A response's `raw`, which decodes as urllib3's own does."""

    def __init__(self, reader: Reader, real: urllib3.HTTPResponse) -> None:
        super().__init__(
            _Download(reader),
            real.headers,
            real.status,
            real.version,
            reason=real.reason,
            preload_content=False,
            decode_content=False,
            original_response=real._original_response,
            enforce_content_length=False,
        )
        # The real response has checked the length, and the end is the driver's to give.
        self.length_remaining = None

    def __del__(self) -> None:
        """`IOBase` would close the body here, which is too much to do from the collector."""

    def stream(
        self, amt: int | None = _CHUNK_BYTES, decode_content: bool | None = None
    ) -> Generator[bytes, None, None]:
        """Gives what has come, where urllib3 would wait for `amt` bytes."""
        while chunk := self.read1(amt or _CHUNK_BYTES, decode_content):
            yield chunk
