"""One aiohttp request and its attempts, as the driver sees them."""

from __future__ import annotations

import asyncio
import zlib
from collections.abc import AsyncGenerator, Callable, Sequence
from copy import copy
from http.client import responses
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

import aiohttp
from aiohttp import ClientRequest, ClientResponse
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from .._body import Body
from .._driver import ASYNC, Attempt, Exchange, Overdue, Reader, TaskLimit
from .._driver.network import why_unconnected
from .._outcome import causes
from . import connections
from .bodies import Download, Upload, chunks_of, in_memory

if TYPE_CHECKING:
    from aiohttp.connector import Connection

    from .._records import Failure, Reply, Send

# How often a request that is waiting for the pool is looked at again.
_QUEUED_SECONDS = 1.0
# Makes zlib take either a gzip header or its own.
_ANY_HEADER = 32


def _lines(headers: CIMultiDict[str] | CIMultiDictProxy[str]) -> str:
    return "\n".join(map(": ".join, headers.items()))


def _set_headers(response: ClientResponse, headers: Sequence[tuple[str, str]]) -> None:
    merged = CIMultiDict(response._headers or {})
    merged.update(headers)
    response._headers = CIMultiDictProxy(merged)
    response._raw_headers = tuple(
        (name.encode(), value.encode("utf-8", "surrogateescape")) for name, value in merged.items()
    )
    response._cache.clear()


class AiohttpExchange(Exchange[ClientResponse]):
    runtime = ASYNC
    _rest: AsyncGenerator[bytes, None] | None = None

    def __init__(self, request: ClientRequest, handler: aiohttp.ClientHandlerType) -> None:
        self.request, self.handler = request, handler
        self.method, self.url = request.method, str(request.url)
        self.headers, self.length = _lines(request.headers), request.headers.get("content-length")
        payload = request.body
        self.is_in_memory = isinstance(payload, (bytes, aiohttp.BytesPayload))
        if isinstance(payload, aiohttp.BytesPayload):
            self.body = Body(bytes(payload._value))
        else:
            self.body = Body(complete=self.is_in_memory)

    async def pull(self) -> bytes | None:
        self._rest = self._rest or chunks_of(cast("aiohttp.Payload", self.request.body))
        return await anext(self._rest, None)

    def attempt(self) -> Attempt[ClientResponse]:
        return _Attempt(self)

    def reply(self, reply: Reply, headers: Sequence[tuple[str, str]]) -> ClientResponse:
        request, content = self.request, reply.body.encode()
        # Newer versions of aiohttp want the writer that sent the request.
        more: dict[str, Any] = {"stream_writer": SimpleNamespace(output_size=0)}
        response = request.response_class(
            request.method,
            request.original_url,
            writer=None,
            continue100=None,
            timer=request._timer,
            request_info=request.request_info,
            traces=[],
            loop=request.loop,
            session=request.session,
            **(more if hasattr(ClientResponse, "output_size") else {}),
        )
        response.version, response.status = request.version, reply.status
        response.reason, response.content = responses.get(reply.status, "Error"), in_memory(content)
        _set_headers(response, [*headers, ("content-length", str(len(content)))])
        return response

    def error(self, message: str, is_timeout: bool) -> Exception:
        return (aiohttp.SocketTimeoutError if is_timeout else aiohttp.ClientPayloadError)(message)


class _Attempt(Attempt[ClientResponse]):
    #: Until it is handed over. After that, holding it would keep a dropped response alive.
    _response: ClientResponse
    #: The connection's protocol, once the request has one.
    _protocol: Any = None
    survives_cancellation = True

    def __init__(self, exchange: AiohttpExchange) -> None:
        self._exchange = exchange

    async def send(self, step: Send, body: Body) -> None:
        request = self._prepare(step, body)
        send = request.send

        async def send_on(connection: Connection) -> ClientResponse:
            self._protocol = connection.protocol
            limit.of(step.seconds)
            return await send(connection)

        def more_time() -> float | None:
            is_queued = self._protocol is None and connections.is_queued(request)
            return _QUEUED_SECONDS if is_queued else None

        vars(request)["send"] = send_on
        connections.close_stale(request)
        limit = TaskLimit(more_time)
        try:
            with limit.of(step.seconds):
                response = await self._exchange.handler(request)
        except Overdue:
            has_left = self._protocol is not None
            kind = aiohttp.SocketTimeoutError if has_left else aiohttp.ConnectionTimeoutError
            raise kind("no response in time") from None
        finally:
            limit.close()
            del request.send
            request.response = None
        self._response, self._content = response, response.content
        self._connection = response.connection
        self.status, self.headers = response.status, _lines(response.headers)
        if self._protocol is not None and (keep_alive := response.headers.get("keep-alive")):
            connections.heed_keep_alive(self._protocol, keep_alive)

    def failure(self, error: Exception) -> tuple[Failure, Exception] | None:
        is_timeout = isinstance(error, asyncio.TimeoutError)
        # The session's `total` has run out, and it covers the whole call.
        if is_timeout and not isinstance(error, aiohttp.ClientError):
            return None
        if isinstance(error, aiohttp.InvalidURL):
            return "invalid-request", error
        if not isinstance(error, (aiohttp.ClientError, OSError)):
            return None
        if self._protocol is not None:
            return "timeout" if is_timeout else "reset", error
        if isinstance(error, aiohttp.ServerFingerprintMismatch):
            return "certificate", error
        if is_timeout and connections.is_queued(self._exchange.request):
            return "shortage", error
        # A middleware inside ours may have sent a request of its own in place of this one.
        unconnected = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)
        if any(
            isinstance(one, (*unconnected, aiohttp.ClientHttpProxyError)) for one in causes(error)
        ):
            return why_unconnected(error), error
        return "reset", error

    async def read(self) -> bytes | None:
        return await self._content.readany() or None

    def size(self) -> int | None:
        return getattr(self._content, "total_bytes", 0) if self._content.is_eof() else None

    def decoder(self) -> Callable[[bytes], bytes] | None:
        """aiohttp has done it, unless `auto_decompress` is off."""
        is_raw = getattr(self._content, "total_compressed_bytes", 0) is None
        if is_raw and self._response.headers.get("content-encoding", "identity") != "identity":
            return zlib.decompressobj(zlib.MAX_WBITS | _ANY_HEADER).decompress
        return None

    async def close(self) -> None:
        # A body that has ended has given its connection back already.
        if self._connection is not None and not self._content.is_eof():
            self._connection.close()
        if hasattr(self, "_response") and not self._content.is_eof():
            self._response.close()

    def hand_over(
        self, headers: Sequence[tuple[str, str]], reader: Reader | None
    ) -> ClientResponse:
        response = self._response
        del self._response
        if self._is_edited:
            # An error prints these, and a failover target's key is not the caller's to see.
            response._request_info = self._exchange.request.request_info
            response._cache.pop("request_info", None)
        if reader is not None:
            if (whole := reader.whole()) is not None:
                response.content = in_memory(whole)
            else:
                response.content = Download(reader, self._content)
                reader.ending.mark(response)
        if headers:
            _set_headers(response, headers)
        return response

    def _prepare(self, step: Send, body: Body) -> ClientRequest:
        exchange = self._exchange
        request = copy(exchange.request)
        request.headers = headers = request.headers.copy()
        self._is_edited = bool(step.url or step.set_headers)
        for name in step.drop_headers:
            headers.popall(name, None)
        if step.url is not None:
            request.url = request.original_url = URL(step.url, encoded=True)
            if request.url.origin() != exchange.request.url.origin() or "host" not in headers:
                headers["host"] = request.url.host_port_subcomponent or ""
                request.server_hostname = None
        headers.update(step.set_headers)
        # `update_body` would close the caller's payload, which a redirect may need again.
        if body is not exchange.body or not exchange.is_in_memory:
            request._body = Upload(body, exchange)
            if exchange.length is not None:
                grown = body.size - exchange.body.size
                headers["content-length"] = str(int(exchange.length) + grown)
        return request
