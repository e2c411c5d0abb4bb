"""Transports for httpx2: `httpx2.Client(transport=RetryTransport())`."""

import httpx2

from ._httpx.library import Library
from ._httpx.transports import AsyncTransport, SyncTransport

__all__ = ["AsyncRetryTransport", "RetryTransport"]

_LIBRARY = Library(httpx2)


class RetryTransport(
    SyncTransport[httpx2.BaseTransport, httpx2.Limits, httpx2.Request, httpx2.Response],
    httpx2.BaseTransport,
):
    """Gives an `httpx2.Client` the retry policy. It is safe across threads and forks."""

    _library = _LIBRARY
    _client = httpx2.Client


class AsyncRetryTransport(
    AsyncTransport[httpx2.AsyncBaseTransport, httpx2.Limits, httpx2.Request, httpx2.Response],
    httpx2.AsyncBaseTransport,
):
    """Gives an `httpx2.AsyncClient` the retry policy. It is safe across asyncio loops and forks."""

    _library = _LIBRARY
    _client = httpx2.AsyncClient
