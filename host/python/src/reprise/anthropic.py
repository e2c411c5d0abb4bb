"""A preset for the Anthropic SDK: `Anthropic(**reprise.anthropic.options())`."""

from typing import Any

import anthropic
import httpx2
from typing_extensions import Unpack

from ._policy import Options
from ._sdk import Arguments, arguments, with_defaults
from .httpx2 import AsyncRetryTransport, RetryTransport

__all__ = ["async_options", "options"]


class _Timeouts:
    def _timeout_error(self, error: Exception, request: Any) -> Exception:
        """The SDK lets its own errors through as they are."""
        timeout = anthropic.APITimeoutError(request)
        timeout.__cause__ = error
        return timeout


class _Transport(_Timeouts, RetryTransport):
    _client = anthropic.DefaultHttpxClient


class _AsyncTransport(_Timeouts, AsyncRetryTransport):
    _client = anthropic.DefaultAsyncHttpxClient


def options(**given: Unpack[Options]) -> Arguments[httpx2.Client]:
    """Arguments for `Anthropic` that give it the policy in place of its own retries.

    With `retry={"mode": "sdk"}` it keeps them. Its `timeout` applies to each attempt.
    """
    chosen = with_defaults("anthropic", given)
    return arguments(anthropic.DefaultHttpxClient(transport=_Transport(**chosen)), chosen)


def async_options(**given: Unpack[Options]) -> Arguments[httpx2.AsyncClient]:
    """As `options`, for `AsyncAnthropic`."""
    chosen = with_defaults("anthropic", given)
    return arguments(anthropic.DefaultAsyncHttpxClient(transport=_AsyncTransport(**chosen)), chosen)
