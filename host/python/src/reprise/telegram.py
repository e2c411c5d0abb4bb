"""A preset for python-telegram-bot: `reprise.telegram.builder().token(TOKEN).build()`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import httpx
from telegram.ext import ApplicationBuilder
from telegram.request import HTTPXRequest

from .httpx import AsyncRetryTransport

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._policy import Options

__all__ = ["builder", "request"]


def request(
    *,
    connection_pool_size: int = 256,
    read_timeout: float = 5.0,
    proxy: str | None = None,
    **options: Unpack[Options],
) -> HTTPXRequest:
    """A request object for `telegram.Bot`, with the policy.

    The first three arguments are those of `HTTPXRequest`. Timeouts apply to each attempt, and
    not to the waits between them. A send whose reply outlasts `read_timeout` ends `unknown`.
    """
    chosen: Options = {"provider": "telegram", **options}
    limits = httpx.Limits(max_connections=connection_pool_size)
    transport = AsyncRetryTransport(limits=limits, proxy=proxy, **chosen)
    return HTTPXRequest(read_timeout=read_timeout, httpx_kwargs={"transport": transport})


def builder(**options: Unpack[Options]) -> ApplicationBuilder[Any, Any, Any, Any, Any, Any]:
    """`Application.builder()`, with the policy on both ordinary calls and `getUpdates`."""
    return ApplicationBuilder().request(request(**options)).get_updates_request(request(**options))
