"""urllib3 connections that say how far a request got, and retire before they are closed."""

from __future__ import annotations

import math
import time
from contextvars import ContextVar
from functools import cache
from typing import Any

from .._driver.network import safe_idle_seconds, shut_down


class Progress:
    """How far one attempt has got."""

    #: Whether it failed while connecting, before any of the request could leave.
    is_unconnected = False
    connection: Any = None

    def abort(self) -> None:
        # The connection may have gone back to the pool, and on to another request.
        if self.connection is not None and self.connection.progress is self:
            shut_down(self.connection.last_socket)


current: ContextVar[Progress | None] = ContextVar("reprise.requests", default=None)


@cache
def tracking(base: Any) -> Any:
    """A subclass of one of urllib3's connection classes."""
    if hasattr(base, "progress"):
        return base

    class Connection(base):  # type: ignore[misc]
        progress: Progress | None = None
        #: `sock` is cleared as soon as a response says that it will close the connection.
        last_socket: Any = None
        _safe_until = math.inf

        @property
        def is_connected(self) -> bool:
            return time.monotonic() < self._safe_until and bool(super().is_connected)

        def connect(self) -> None:
            self._safe_until = math.inf
            try:
                super().connect()
            except Exception:
                if (progress := current.get()) is not None:
                    progress.is_unconnected = True
                raise
            self.last_socket = self.sock

        def request(self, *arguments: Any, **options: Any) -> None:
            self.progress = current.get()
            if self.progress is not None:
                self.progress.connection = self
            super().request(*arguments, **options)

        def getresponse(self) -> Any:
            response = super().getresponse()
            seconds = safe_idle_seconds(response.headers.get("keep-alive", ""))
            self._safe_until = math.inf if seconds is None else time.monotonic() + seconds
            return response

    # Its name shows in error messages.
    Connection.__name__ = Connection.__qualname__ = base.__name__
    return Connection
