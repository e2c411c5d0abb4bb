"""Keeping a request off a pooled connection that is closing. aiohttp has no public way to."""

from __future__ import annotations

import socket
import time
import weakref
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from .._driver.network import safe_idle_seconds

if TYPE_CHECKING:
    from aiohttp import ClientRequest

# The loop has surely looked at a connection that was in use more recently than this.
_FRESH_SECONDS = 0.01

#: How long each connection may rest, where its server has said.
_idle_limits: weakref.WeakKeyDictionary[Any, float] = weakref.WeakKeyDictionary()


def heed_keep_alive(protocol: object, keep_alive: str) -> None:
    if (seconds := safe_idle_seconds(keep_alive)) is not None:
        _idle_limits[protocol] = seconds


def close_stale(request: ClientRequest) -> None:
    """Closes idle connections until the one that aiohttp would take next is sound."""
    with suppress(AttributeError):
        connector: Any = request.session.connector
        for protocol, since in connector._conns.get(request.connection_key, ()):
            idle = time.monotonic() - since
            if idle < _FRESH_SECONDS:
                return
            if protocol.is_connected():
                if idle <= _idle_limits.get(protocol, idle) and not _has_ended(protocol.transport):
                    return
                protocol.close()


def is_queued(request: ClientRequest) -> bool:
    """Whether requests like this one are waiting for the pool to have room."""
    return bool(getattr(request.session.connector, "_waiters", {}).get(request.connection_key))


def _has_ended(transport: Any) -> bool:
    """A loop that was blocked has not yet seen that the server closed the connection."""
    if (descriptor := transport.get_extra_info("socket")) is None:
        return False
    try:
        with descriptor.dup() as copy:
            copy.recv(1, socket.MSG_PEEK)
    except BlockingIOError:
        return False
    except OSError:
        pass
    return True
