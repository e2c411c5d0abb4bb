"""One httpx request and its attempts, as the driver sees them."""

from __future__ import annotations

import asyncio
import math
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import anyio

from .._body import Body
from .._driver import ASYNC, BLOCKING, Attempt, Exchange, Overdue, Reader, TaskLimit
from .._driver.network import shut_down
from . import connections, failure, redact

if TYPE_CHECKING:
    import httpx

    from .._records import Failure, Reply, Send
    from .transports import Transport

_PHASES = ("connect", "read", "write", "pool")
_REDIRECTED = "reprise.redirected"
# Lets httpx's own timeout fire first, since it can tell whether the request had left.
_GRACE_SECONDS = 0.05


def _lines(headers: httpx.Headers) -> str:
    """Names are in lower case."""
    return b"\n".join([name + b": " + value for _, name, value in headers._list]).decode(
        "utf-8", "replace"
    )


class _Exchange(Exchange["httpx.Response"]):
    #: What has not been read of the caller's body.
    _rest: Any = None

    def __init__(self, transport: Transport[Any, Any], request: httpx.Request) -> None:
        self.transport, self.library, self.request = transport, transport._library, request
        self.method, self.headers = request.method, _lines(request.headers)
        self.url = str(request.url).partition("#")[0]
        self.is_in_memory = isinstance(request.stream, self.library.ByteStream)
        if self.is_in_memory:
            self.body = Body(request.read())
        else:
            self.body, self.length = Body(complete=False), request.headers.get("content-length")
        if _REDIRECTED in request.extensions:
            source, method = request.extensions[_REDIRECTED]
            if source != id(request):
                self.follows_redirect, self.method = True, method

    def reply(self, reply: Reply, headers: Sequence[tuple[str, str]]) -> httpx.Response:
        response = self.library.Response(reply.status, content=reply.body)
        return self.finish(response, headers)

    def error(self, message: str, is_timeout: bool) -> Exception:
        errors = self.library.module
        error: Exception = (errors.ReadTimeout if is_timeout else errors.ReadError)(message)
        return error

    def instead_of_reply(self, error: Exception) -> Exception | None:
        is_timeout = isinstance(error, self.library.module.TimeoutException)
        return self.transport._timeout_error(error, self.request) if is_timeout else None

    def finish(
        self, response: httpx.Response, headers: Sequence[tuple[str, str]]
    ) -> httpx.Response:
        for name, value in headers:
            response.headers[name] = value
        # The next hop inherits this request's extensions. The client keeps the request alive.
        if (
            response.status_code >= 300
            and response.has_redirect_location
            and not self.follows_redirect
        ):
            self.request.extensions[_REDIRECTED] = (id(self.request), self.method)
        redact.last_url.set(self.request.url)
        return response


class SyncExchange(_Exchange):
    runtime = BLOCKING

    async def pull(self) -> bytes | None:
        self._rest = self._rest or iter(self.request.stream)  # type: ignore[arg-type]
        return next(self._rest, None)

    def attempt(self) -> _Attempt:
        return _SyncAttempt(self)


class AsyncExchange(_Exchange):
    runtime = ASYNC

    async def pull(self) -> bytes | None:
        self._rest = self._rest or aiter(self.request.stream)  # type: ignore[arg-type]
        return await anext(self._rest, None)

    def attempt(self) -> _Attempt:
        return _AsyncAttempt(self)


class _Attempt(Attempt["httpx.Response"]):
    #: The names of the library's classes for this kind of I/O.
    _upload: ClassVar[str]
    _download: ClassVar[str]
    #: Until it is handed over. After that, holding it would keep a dropped response alive.
    _response: httpx.Response
    _stream: Any = None
    #: The body of a mock's response, which comes already read.
    _content: Iterator[bytes] | None = None

    def __init__(self, exchange: _Exchange) -> None:
        self._exchange = exchange

    def failure(self, error: Exception) -> tuple[Failure, Exception] | None:
        library = self._exchange.library
        if not isinstance(error, (library.TransportError, OSError)):
            return None
        return failure.name(error, library), failure.without_secrets(error, library)

    def size(self) -> int | None:
        if self._content is not None:
            return len(self._response.content)
        length = self._header("content-length") or ""
        return int(length) if length.isdecimal() else None

    def decoder(self) -> Callable[[bytes], bytes] | None:
        if self._content is not None or (encoding := self._header("content-encoding")) is None:
            return None
        blank = self._exchange.library.Response(
            200, headers={"content-encoding": encoding}, stream=self._stream
        )
        decode: Callable[[bytes], Any] = blank._get_content_decoder().decode
        # httpx gives bytes, and httpx2 gives them in pieces.
        return lambda data: out if isinstance(out := decode(data), bytes) else b"".join(out)

    def hand_over(
        self, headers: Sequence[tuple[str, str]], reader: Reader | None
    ) -> httpx.Response:
        response, exchange = self._response, self._exchange
        del self._response
        if reader is not None:
            if (whole := reader.whole()) is not None:
                response.stream = exchange.library.ByteStream(whole)
            else:
                response.stream = getattr(exchange.library, self._download)(reader)
                reader.ending.mark(response)
                reader.ending.mark(exchange.request)
                if self._content is not None:
                    _make_unread(response)
        return exchange.finish(response, headers)

    def _prepare(self, step: Send, body: Body) -> httpx.Request:
        """The request for this attempt, with no timeout longer than the policy's."""
        exchange, seconds = self._exchange, step.seconds
        original = exchange.request
        self._own: dict[str, float | None] = original.extensions.get("timeout") or {}
        self._timeouts: dict[str, float | None] = {}
        for phase in _PHASES:
            own = self._own.get(phase)
            self._timeouts[phase] = seconds if own is None or own > seconds else own
        # A copy, made without parsing the URL and the headers again.
        self._request = request = object.__new__(type(original))
        request.__dict__ = original.__dict__.copy()
        request.extensions = {**original.extensions, "timeout": self._timeouts}
        request.headers = headers = type(original.headers)(original.headers)
        for name in step.drop_headers:
            headers.pop(name, None)
        if step.url is not None:
            request.url = exchange.library.module.URL(step.url)
            if request.url.netloc != original.url.netloc or "host" not in headers:
                headers["host"] = request.url.netloc.decode()
                request.extensions.pop("sni_hostname", None)
        for name, value in step.set_headers:
            headers[name] = value
        if not exchange.is_in_memory:
            request.stream = getattr(exchange.library, self._upload)(body, exchange)
        elif body is not exchange.body:
            request._content = b"".join(body)
            request.stream = exchange.library.ByteStream(request._content)
        if body is not exchange.body and "content-length" in headers:
            grown = body.size - exchange.body.size
            headers["content-length"] = str(int(headers["content-length"]) + grown)
        return request

    def _receive(self, response: httpx.Response) -> None:
        # The policy's timeout ends with the head. httpcore looks this one up again for the body.
        self._timeouts["read"] = self._own.get("read")
        self._response, self._stream = response, response.stream
        self._extensions = response.extensions
        self.status, self.headers = response.status_code, _lines(response.headers)
        if response.is_closed:
            self._content = iter([response.content] if response.content else [])
        elif "timeout=" in self.headers and "keep-alive" in response.headers:
            connections.heed_keep_alive(response)

    def _header(self, name: str) -> str | None:
        """`Headers.get` is slow, since it decodes every header to find out their encoding."""
        _, found, rest = f"\n{self.headers}".partition(f"\n{name}: ")
        return rest.partition("\n")[0] if found else None


def _make_unread(response: httpx.Response) -> None:
    """A mock's response must be read through its stream, for the call to end."""
    del response._content
    vars(response).pop("_decoder", None)
    response.headers.pop("content-encoding", None)
    response.is_closed = response.is_stream_consumed = False


class _SyncAttempt(_Attempt):
    _upload, _download = "SyncUpload", "SyncDownload"
    _chunks: Iterator[bytes] | None = None
    _inner: Any = None
    _is_closed = False

    async def send(self, step: Send, body: Body) -> None:
        """The request's own timeouts bound each blocking operation."""
        request = self._prepare(step, body)
        self._inner = self._exchange.transport._inner_for(request.url)
        self._receive(self._inner.handle_request(request))

    async def read(self) -> bytes | None:
        self._chunks = self._chunks or self._content or iter(self._stream)
        return next(self._chunks, None)

    def may_block(self) -> bool:
        return self._content is None and self._network() is None

    def abort(self) -> None:
        if self._stream is None:
            if self._inner is not None:
                connections.abort(self._inner, self._request)
        elif not self._is_closed and (network := self._network()) is not None:
            shut_down(network.get_extra_info("socket"))

    async def close(self) -> None:
        self._is_closed = True
        if self._content is None:
            self._stream.close()

    def _network(self) -> Any:
        """The connection, unless other requests share it, as they do under HTTP/2."""
        is_shared = self._extensions.get("http_version") == b"HTTP/2"
        return None if is_shared else self._extensions.get("network_stream")


class _AsyncAttempt(_Attempt):
    _upload, _download = "AsyncUpload", "AsyncDownload"
    _chunks: AsyncIterator[bytes] | None = None
    #: When the request had a connection to ask for, if httpcore has said so.
    _started: float | None = None
    _has_left = False

    async def send(self, step: Send, body: Body) -> None:
        request = self._prepare(step, body)
        self._seconds, self._traced = step.seconds, request.extensions.get("trace")
        request.extensions["trace"] = self._trace
        inner, errors = (
            self._exchange.transport._inner_for(request.url),
            self._exchange.library.module,
        )
        self._is_httpcore = type(inner) is errors.AsyncHTTPTransport
        self._limit = TaskLimit(self._more_time)
        try:
            with self._limit.of(step.seconds + _GRACE_SECONDS):
                response = await inner.handle_async_request(request)
        except Overdue:
            if self._started is None:
                kind = errors.PoolTimeout if self._is_httpcore else errors.ReadTimeout
            else:
                kind = errors.ReadTimeout if self._has_left else errors.ConnectTimeout
            raise kind("no response in time") from None
        finally:
            self._stop_tracing()
            self._limit.close()
            del self._limit
        self._receive(response)

    def _more_time(self) -> float | None:
        """Behind a wrapper, a request that httpcore has not started is probably in its queue.

        That is no proof, so it is left to wait, as it would without us.
        """
        is_wrapped = not self._is_httpcore and self._exchange.transport._has_traced
        return math.inf if self._started is None and is_wrapped else None

    async def _trace(self, event: str, details: dict[str, Any]) -> None:
        """Keeps the wait for a pooled connection out of the attempt's time, and times the head."""
        if self._traced is not None:
            await self._traced(event, details)
        if not event.endswith(".started"):
            return
        if self._started is None:
            self._started, self._exchange.transport._has_traced = (
                asyncio.get_running_loop().time(),
                True,
            )
            self._limit.of(self._seconds + _GRACE_SECONDS)
        if "request" not in details or details["request"].method == b"CONNECT":
            return
        self._has_left = True
        if event.endswith("receive_response_headers.started"):
            # httpcore's timer would blame the server for a pause of this process.
            left = self._started + self._seconds - asyncio.get_running_loop().time()
            self._limit.of(min(left, self._timeouts["read"] or math.inf))
            self._timeouts["read"] = None
            self._stop_tracing()

    def _stop_tracing(self) -> None:
        self._request.extensions.pop("trace", None)
        if self._traced is not None:
            self._request.extensions["trace"] = self._traced

    async def read(self) -> bytes | None:
        if self._content is not None:
            return next(self._content, None)
        self._chunks = self._chunks or aiter(self._stream)
        return await anext(self._chunks, None)

    async def close(self) -> None:
        if self._content is not None:
            return
        with anyio.CancelScope(shield=True):
            try:
                if isinstance(self._chunks, AsyncGenerator):
                    await self._chunks.aclose()
            finally:
                await self._stream.aclose()
