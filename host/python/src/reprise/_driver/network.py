"""What every library's connections have in common: why one failed, and when one goes stale."""

from __future__ import annotations

import errno
import re
import socket
import ssl
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from .._outcome import causes

if TYPE_CHECKING:
    from .._records import Failure

_SHORTAGES = {errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM, errno.EADDRNOTAVAIL}
_KEEP_ALIVE = re.compile(r"\btimeout=(\d{1,9})", re.IGNORECASE)
# Time for a request to reach a server that is about to close its connection.
_KEEP_ALIVE_MARGIN_SECONDS = 1.0


def why_unconnected(error: BaseException) -> Failure:
    """Names a failure that is known to have come before the request left."""
    numbers = set()
    for cause in causes(error):
        match cause:
            case ssl.SSLCertVerificationError():
                return "certificate"
            case ssl.SSLError():
                return "handshake"
            case socket.gaierror():
                return "dns" if _can_open_a_socket() else "shortage"
            case OSError(errno=int(number)):
                numbers.add(number)
    # One of a host's addresses may be out of our reach while another refuses us.
    return "shortage" if numbers and numbers <= _SHORTAGES else "connect"


def safe_idle_seconds(keep_alive: str) -> float | None:
    """How long a connection can rest and still be used, given its `Keep-Alive` header."""
    if (found := _KEEP_ALIVE.search(keep_alive)) is None:
        return None
    seconds = int(found[1])
    return max(seconds - _KEEP_ALIVE_MARGIN_SECONDS, seconds / 2)


def shut_down(connection: Any) -> None:
    """Wakes a thread that is blocked on a socket, which closing it does not."""
    # `SSLSocket.shutdown` would also drop the TLS state that the other thread is using.
    with suppress(OSError, TypeError):
        socket.socket.shutdown(getattr(connection, "socket", connection), socket.SHUT_RDWR)


def _can_open_a_socket() -> bool:
    """A resolver that has no descriptor for its files says that the name does not exist."""
    try:
        socket.socket().close()
    except OSError as error:
        return error.errno not in _SHORTAGES
    return True
