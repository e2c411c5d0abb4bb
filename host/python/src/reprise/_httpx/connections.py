"""Two things that httpcore has no public way to do. Under any other transport they do nothing."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from .._driver.network import safe_idle_seconds, shut_down

if TYPE_CHECKING:
    import httpx


def abort(transport: Any, request: httpx.Request) -> None:
    """Ends a request that another thread is sending, by shutting its socket down."""
    with suppress(AttributeError):
        for pending in list(transport._pool._requests):
            if pending.request.extensions is request.extensions:
                connection = _innermost(pending.connection)
                # Under HTTP/2 other requests share the socket.
                if hasattr(connection, "_h11_state"):
                    shut_down(connection._network_stream.get_extra_info("socket"))


def heed_keep_alive(response: httpx.Response) -> None:
    """Retires a connection before the server says that it will, or a send could be lost on it."""
    if (seconds := safe_idle_seconds(response.headers["keep-alive"])) is None:
        return
    with suppress(AttributeError):
        stream: Any = response.stream
        connection = _innermost(stream._httpcore_stream._pool_request.connection)
        if connection._keepalive_expiry is None or connection._keepalive_expiry > seconds:
            connection._keepalive_expiry = seconds


def _innermost(connection: Any) -> Any:
    while (inner := getattr(connection, "_connection", None)) is not None:
        connection = inner
    return connection
