"""Naming why an attempt had no response.

A name that says "never left" allows a resend, so each needs proof. The rest is `reset`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._driver.network import why_unconnected
from .._outcome import causes

if TYPE_CHECKING:
    from .._records import Failure
    from .library import Library


def name(error: Exception, library: Library) -> Failure:
    errors = library.module
    if isinstance(error, errors.ConnectError):
        return why_unconnected(error)
    if isinstance(error, errors.PoolTimeout):
        return "shortage"
    if isinstance(error, errors.ConnectTimeout | errors.ProxyError):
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
    modules = (type(cause).__module__ for cause in causes(error))
    return "Too much data" in str(error) or any(name.startswith("h2.") for name in modules)
