"""Keeping tokens out of the line that httpx logs for each request.

That line has the whole URL, and so a Telegram or webhook token. For a request that came
through one of our transports, and no other, it is cut down to the origin.
"""

from __future__ import annotations

import logging
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import httpx

#: Set as a transport returns. The client logs straight after, in the same context.
last_url: ContextVar[httpx.URL | None] = ContextVar("reprise.last_url", default=None)


def install(logger: str) -> None:
    logging.getLogger(logger).addFilter(_shorten)


def _shorten(record: logging.LogRecord) -> bool:
    url = last_url.get()
    if url is not None and isinstance(record.args, tuple):
        origin = f"{url.scheme}://{url.netloc.decode()}/..."
        record.args = tuple(origin if argument is url else argument for argument in record.args)
    return True
