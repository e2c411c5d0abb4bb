"""The sync and async transports, short of the base classes of one library."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from .._driver import BLOCKING, drive
from .._policy import Options, Policy, policy_from
from .exchange import AsyncExchange, SyncExchange
from .pools import Pools

if TYPE_CHECKING:
    import ssl

    from typing_extensions import Unpack

    from .library import Library

Inner = TypeVar("Inner")
Limits = TypeVar("Limits")
Request = TypeVar("Request")
Response = TypeVar("Response")


class Transport(Generic[Inner, Limits]):
    _library: ClassVar[Library]
    #: Whose defaults and proxy rules the default connections have.
    _client: ClassVar[type[Any]]
    #: Whether httpcore has been seen at work under the inner transport.
    _has_traced = False

    def __init__(
        self,
        transport: Inner | None = None,
        *,
        policy: Policy | None = None,
        limits: Limits | None = None,
        proxy: str | None = None,
        verify: ssl.SSLContext | bool | None = None,
        http2: bool | None = None,
        **options: Unpack[Options],
    ) -> None:
        """Wraps `transport`, or else connections of its own that honour `HTTPS_PROXY`.

        Args:
            transport: Makes each attempt. It must not resend or follow redirects.
            policy: A ready `reprise.Policy`, in place of `options`.
            limits, proxy, verify, http2: As a client takes them, which ignores its own once
                it is given a transport. They cannot be combined with `transport`.
            options: Any of `reprise.Options`, as for `reprise.Policy`.

        Raises:
            reprise.SettingsError: An option, a variable or a config file is wrong.
        """
        given = {"limits": limits, "proxy": proxy, "verify": verify, "http2": http2}
        pool = {name: value for name, value in given.items() if value is not None}
        if transport is not None and pool:
            raise TypeError(f"set {', '.join(pool)} on the inner transport")
        self.policy = policy_from(policy, options)
        """The policy that decides, for its `status` and `drain`."""
        self._inner: Any = transport
        self._pools = Pools(self._client, pool) if transport is None else None

    def _timeout_error(self, error: Exception, request: Any) -> Exception | None:
        """An SDK would resend after `error`, so the policy words a response. A preset may know
        of an error that its SDK does not resend after.
        """
        return None

    def _loop(self) -> asyncio.AbstractEventLoop | None:
        return None

    def _inner_for(self, url: object) -> Any:
        return self._pools.transport_for(url, self._loop()) if self._pools else self._inner

    def _release(self) -> Any:
        """What holds the connections, to be closed."""
        return self._pools.release(self._loop()) if self._pools else self._inner


class SyncTransport(Transport[Inner, Limits], Generic[Inner, Limits, Request, Response]):
    def handle_request(self, request: Request) -> Response:
        """Sends a request as often as the policy says, and gives the last response."""
        return BLOCKING.run(drive(self.policy, SyncExchange(self, request)))  # type: ignore[arg-type, return-value]

    def close(self) -> None:
        """Closes the connections, or the inner transport."""
        if owner := self._release():
            owner.close()


class AsyncTransport(Transport[Inner, Limits], Generic[Inner, Limits, Request, Response]):
    async def handle_async_request(self, request: Request) -> Response:
        """Sends a request as often as the policy says, and gives the last response."""
        return await drive(self.policy, AsyncExchange(self, request))  # type: ignore[arg-type]

    async def aclose(self) -> None:
        """Closes the running loop's connections, or the inner transport."""
        if owner := self._release():
            await owner.aclose()

    def _loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.get_running_loop()
