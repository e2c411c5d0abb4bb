"""A middleware for aiohttp: `aiohttp.ClientSession(middlewares=[RetryMiddleware()])`."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

import aiohttp

from ._aiohttp.exchange import AiohttpExchange
from ._driver import drive
from ._policy import Options, Policy, policy_from

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["RetryMiddleware"]


class _Previous(NamedTuple):
    """A call after which the session may come back: to follow a redirect, or to resend."""

    #: All that the requests made for one `session.request` have in common.
    timer: object
    method: str
    error: BaseException | None


_previous: ContextVar[_Previous | None] = ContextVar("reprise.aiohttp", default=None)


class RetryMiddleware:
    """Gives an `aiohttp.ClientSession` the retry policy. Middlewares after it see each attempt.

    Args:
        policy: A ready `reprise.Policy`, in place of `options`.
        options: Any of `reprise.Options`, as for `reprise.Policy`.

    Raises:
        reprise.SettingsError: An option, a variable or a config file is wrong.
    """

    def __init__(self, *, policy: Policy | None = None, **options: Unpack[Options]) -> None:
        self.policy = policy_from(policy, options)
        """The policy that decides, for its `status` and `drain`."""

    async def __call__(
        self, request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """Sends a request as often as the policy says, and gives the last response."""
        exchange = AiohttpExchange(request, handler)
        if (previous := _previous.get()) is not None:
            _previous.set(None)
            if previous.timer is request._timer:
                # The session resends an idempotent request once, which would double the attempts.
                if previous.error is not None:
                    raise previous.error
                exchange.follows_redirect, exchange.method = True, previous.method
        try:
            response = await drive(self.policy, exchange)
        except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
            _previous.set(_Previous(request._timer, exchange.method, error))
            raise
        if "location" in response.headers:
            _previous.set(_Previous(request._timer, exchange.method, None))
        return response
