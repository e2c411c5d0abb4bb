"""A preset for LiteLLM: call `reprise.litellm.install()` once, before its first request."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import httpx
import litellm
from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler, HTTPHandler
from litellm.llms.openai.common_utils import BaseOpenAILLM

from ._policy import Policy
from ._sdk import with_defaults
from .httpx import AsyncRetryTransport, RetryTransport

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._policy import Options

__all__ = ["install"]

# LiteLLM has no one setting that all its providers heed, but all get their clients from these.
_FACTORIES = [
    (owner, name, vars(owner)[name])
    for owner, name in (
        (HTTPHandler, "create_client"),
        (AsyncHTTPHandler, "create_client"),
        (BaseOpenAILLM, "_get_sync_http_client"),
        (BaseOpenAILLM, "_get_async_http_client"),
    )
]


class _AsyncTransport(AsyncRetryTransport):
    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        try:
            return await super().handle_async_request(request)
        except (httpx.RemoteProtocolError, httpx.ConnectError) as error:
            # LiteLLM resends any request after these two, whatever it may have done.
            raise httpx.NetworkError(str(error)) from error


def install(**options: Unpack[Options]) -> Policy:
    """Puts the policy under every provider that LiteLLM calls with httpx, and returns it.

    LiteLLM still makes its own clients, with its own certificates and proxies.
    """
    policy = Policy(**with_defaults(None, options))
    for owner, name, original in _FACTORIES:
        factory = _with_policy(getattr(original, "__func__", original), policy)
        setattr(
            owner, name, staticmethod(factory) if isinstance(original, staticmethod) else factory
        )
    cache: Any = litellm.in_memory_llm_clients_cache
    cache.flush_cache()
    # These two are made on first use, which may have been before now.
    for name in ("module_level_client", "module_level_aclient"):
        if (handler := vars(litellm).get(name)) is not None:
            _wrap(handler.client, policy)
    return policy


def _with_policy(factory: Any, policy: Policy) -> Any:
    return functools.wraps(factory)(lambda *given, **named: _wrap(factory(*given, **named), policy))


def _wrap(client: Any, policy: Policy) -> Any:
    if not isinstance(client, httpx.Client | httpx.AsyncClient):
        return client
    ours: Any = RetryTransport if isinstance(client, httpx.Client) else _AsyncTransport

    def wrapped(inner: Any) -> Any:
        is_ours = isinstance(inner, RetryTransport | AsyncRetryTransport)
        return inner if inner is None or is_ours else ours(inner, policy=policy)

    client._transport = wrapped(client._transport)
    client._mounts = {pattern: wrapped(inner) for pattern, inner in client._mounts.items()}
    return client
