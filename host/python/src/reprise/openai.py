"""A preset for the OpenAI SDK: `OpenAI(**reprise.openai.options())`."""

from typing import Any

import httpx2
import openai
from typing_extensions import Unpack

from ._policy import Options
from ._sdk import Arguments, arguments, with_defaults
from .httpx2 import AsyncRetryTransport, RetryTransport

__all__ = ["async_options", "options"]


class _Timeouts:
    def _timeout_error(self, error: Exception, request: Any) -> Exception:
        """The SDK lets its own errors through as they are."""
        timeout = openai.APITimeoutError(request)
        timeout.__cause__ = error
        return timeout


class _Transport(_Timeouts, RetryTransport):
    _client = openai.DefaultHttpxClient


class _AsyncTransport(_Timeouts, AsyncRetryTransport):
    _client = openai.DefaultAsyncHttpxClient


def options(**given: Unpack[Options]) -> Arguments[httpx2.Client]:
    """Arguments for `OpenAI` that give it the policy in place of its own retries.

    With `retry={"mode": "sdk"}` it keeps them. Its `timeout` applies to each attempt.
    """
    chosen = with_defaults("openai", given)
    return arguments(openai.DefaultHttpxClient(transport=_Transport(**chosen)), chosen)


def async_options(**given: Unpack[Options]) -> Arguments[httpx2.AsyncClient]:
    """As `options`, for `AsyncOpenAI`."""
    chosen = with_defaults("openai", given)
    return arguments(openai.DefaultAsyncHttpxClient(transport=_AsyncTransport(**chosen)), chosen)
