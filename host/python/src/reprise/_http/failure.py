"""Naming why an attempt had no response.

A name that says "never left" allows a resend, so each needs proof. The rest is `reset`.
"""

from __future__ import annotations

import socket
import ssl
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .._records import Failure
    from .library import Library

# Far more than the layers between httpx and the socket.
_DEEPEST_CAUSE = 8


def name(error: Exception, library: Library) -> Failure:
    errors = library.module
    if isinstance(error, errors.ConnectError):
        return _name_connect(error)
    if isinstance(error, errors.ConnectTimeout | errors.PoolTimeout | errors.ProxyError):
        return "connect"
    if isinstance(error, errors.TimeoutException):
        return "timeout"
    if isinstance(error, errors.UnsupportedProtocol) or (
        isinstance(error, errors.LocalProtocolError) and not _may_come_late(error)
    ):
        return "invalid-request"
    return "reset"


def without_secrets(error: Exception, library: Library) -> Exception:
    """An error about an illegal header quotes it, and a token with a stray newline is one."""
    if isinstance(error, library.LocalProtocolError):
        return library.LocalProtocolError("the request is not valid HTTP: check its headers")
    return error


def _may_come_late(error: Exception) -> bool:
    """A body that overruns its length, and any complaint of h2's, can follow a whole request."""
    modules = (type(cause).__module__ for cause in _causes(error))
    return "Too much data" in str(error) or any(name.startswith("h2.") for name in modules)


def _name_connect(error: BaseException) -> Failure:
    for cause in _causes(error):
        match cause:
            case ssl.SSLCertVerificationError():
                return "certificate"
            case ssl.SSLError():
                return "handshake"
            case socket.gaierror():
                return "dns"
    return "connect"


def _causes(error: BaseException) -> Iterator[BaseException]:
    cause: BaseException | None = error
    for _ in range(_DEEPEST_CAUSE):
        if cause is None:
            return
        yield cause
        # httpcore raises `from None`, which leaves the cause only as the context.
        cause = cause.__cause__ or cause.__context__
