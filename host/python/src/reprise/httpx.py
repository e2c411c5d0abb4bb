"""Transports for httpx: `httpx.Client(transport=RetryTransport())`."""

import httpx

from ._httpx.library import Library
from ._httpx.transports import AsyncTransport, SyncTransport

__all__ = ["AsyncRetryTransport", "RetryTransport"]

_LIBRARY = Library(httpx)


class RetryTransport(
    SyncTransport[httpx.BaseTransport, httpx.Limits, httpx.Request, httpx.Response],
    httpx.BaseTransport,
):
    """Gives an `httpx.Client` the retry policy. It is safe across threads and forks."""

    _library = _LIBRARY
    _client = httpx.Client


class AsyncRetryTransport(
    AsyncTransport[httpx.AsyncBaseTransport, httpx.Limits, httpx.Request, httpx.Response],
    httpx.AsyncBaseTransport,
):
    """Gives an `httpx.AsyncClient` the retry policy. It is safe across asyncio loops and forks."""

    _library = _LIBRARY
    _client = httpx.AsyncClient
