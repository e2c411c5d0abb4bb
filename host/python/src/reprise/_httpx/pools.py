"""The connections that a transport uses when it is given no inner transport."""

from __future__ import annotations

import asyncio
import os
from typing import Any


class Pools:
    """A client of the library's own for each process and event loop, used only for its pools.

    A client that is handed a transport stops reading `HTTPS_PROXY` and `NO_PROXY`, so a plain
    one is kept for its routing. Sockets are never shared: a forked child would read its
    parent's replies, and a connection works only on the loop that opened it.
    """

    def __init__(self, client: type[Any], options: dict[str, Any]) -> None:
        self._client, self._options = client, options
        self._clients: dict[tuple[int, asyncio.AbstractEventLoop | None], Any] = {}
        # Made now, so that a bad option fails here and no request waits for certificates to load.
        self._spares = [client(**options)]

    def transport_for(self, url: object, loop: asyncio.AbstractEventLoop | None = None) -> Any:
        key = (os.getpid(), loop)
        client = self._clients.get(key) or self._open(key)
        return client._transport_for_url(url)

    def release(self, loop: asyncio.AbstractEventLoop | None = None) -> Any:
        """Forgets this process's client for `loop`, and gives it, if any, to be closed."""
        return self._clients.pop((os.getpid(), loop), None)

    def _open(self, key: tuple[int, asyncio.AbstractEventLoop | None]) -> Any:
        for pid, loop in list(self._clients):
            if pid != key[0] or (loop is not None and loop.is_closed()):
                self._clients.pop((pid, loop), None)
        try:
            client = self._spares.pop()
        except IndexError:
            client = self._client(**self._options)
        return self._clients.setdefault(key, client)
