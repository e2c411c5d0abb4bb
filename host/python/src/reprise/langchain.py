"""A preset for LangChain's models: `ChatOpenAI(**reprise.langchain.options())`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import httpx2

from ._policy import Policy
from ._sdk import LIMITS, owns_retries, with_defaults
from .httpx2 import AsyncRetryTransport, RetryTransport

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._policy import Options

__all__ = ["options"]


class _Timeouts:
    def _timeout_error(self, error: Exception, request: Any) -> Exception:
        """The SDK's retries are off, so it turns this into its own timeout error."""
        return error


class _Transport(_Timeouts, RetryTransport):
    pass


class _AsyncTransport(_Timeouts, AsyncRetryTransport):
    pass


def options(**given: Unpack[Options]) -> dict[str, Any]:
    """Arguments for `ChatOpenAI`, `ChatAnthropic` and their like, sync and async."""
    chosen = with_defaults(None, given)
    policy, limits = Policy(**chosen), httpx2.Limits(**LIMITS)
    blocking = _Transport(policy=policy, limits=limits)
    concurrent = _AsyncTransport(policy=policy, limits=limits)
    return {
        "http_client": httpx2.Client(transport=blocking, follow_redirects=True),
        "http_async_client": httpx2.AsyncClient(transport=concurrent, follow_redirects=True),
        **({"max_retries": 0} if owns_retries(chosen) else {}),
    }
