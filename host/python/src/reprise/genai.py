"""A preset for google-genai: `genai.Client(http_options=reprise.genai.http_options())`."""

from __future__ import annotations

from typing import Any

import httpx
from google.genai import types

from ._policy import Policy, take_options
from ._sdk import LIMITS, with_defaults
from .httpx import AsyncRetryTransport, RetryTransport

__all__ = ["http_options"]


def http_options(**arguments: Any) -> types.HttpOptions:
    """Options that give a client, and its `aio` side, the policy.

    It takes any of `reprise.Options`, and fields of `HttpOptions` such as `base_url`.
    """
    policy = Policy(**with_defaults(None, take_options(arguments, None)))
    limits = httpx.Limits(**LIMITS)
    # The library sets each request's timeout itself, and has none by default.
    client: dict[str, Any] = {"timeout": None, "follow_redirects": True}
    return types.HttpOptions(
        httpx_client=httpx.Client(transport=RetryTransport(policy=policy, limits=limits), **client),
        httpx_async_client=httpx.AsyncClient(
            transport=AsyncRetryTransport(policy=policy, limits=limits), **client
        ),
        **arguments,
    )
