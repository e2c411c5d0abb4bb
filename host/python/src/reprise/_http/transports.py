"""The sync and async transports, short of the base classes of one library."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, cast

import anyio

from .._policy import Options, Policy
from .exchange import exchange
from .pools import Pools

if TYPE_CHECKING:
    import ssl

    from typing_extensions import Unpack

    from .._call import Call
    from .._records import Wait
    from .library import Library

Inner = TypeVar("Inner")
Limits = TypeVar("Limits")

# Lets httpx's own timeout fire first, since it can tell whether the request had left.
_GRACE_SECONDS = 0.05


class _Io:
    def __init__(self, library: Library, inner: Any, pools: Pools | None) -> None:
        self.library, self._inner, self._pools = library, inner, pools


class SyncIo(_Io):
    def __init__(self, library: Library, inner: Any, pools: Pools | None) -> None:
        super().__init__(library, inner, pools)
        self.upload, self.reader = library.SyncUpload, library.SyncReader

    async def send(self, request: Any, seconds: float) -> Any:
        """A blocking call cannot be interrupted, so the request's timeouts are all there is."""
        inner = self._pools.transport_for(request.url) if self._pools else self._inner
        return inner.handle_request(request)

    async def wait(self, call: Call, step: Wait) -> None:
        call.wait(step)

    def close(self) -> None:
        if owner := self._pools.release() if self._pools else self._inner:
            owner.close()


class AsyncIo(_Io):
    def __init__(self, library: Library, inner: Any, pools: Pools | None) -> None:
        super().__init__(library, inner, pools)
        self.upload, self.reader = library.AsyncUpload, library.AsyncReader

    async def send(self, request: Any, seconds: float) -> Any:
        loop = asyncio.get_running_loop()
        inner = self._pools.transport_for(request.url, loop) if self._pools else self._inner
        with anyio.CancelScope(deadline=loop.time() + seconds + _GRACE_SECONDS):
            return await inner.handle_async_request(request)
        raise self.library.module.ReadTimeout("no response in time")

    async def wait(self, call: Call, step: Wait) -> None:
        await call.wait_async(step)

    async def close(self) -> None:
        if owner := self._pools.release(asyncio.get_running_loop()) if self._pools else self._inner:
            await owner.aclose()


SomeIo = TypeVar("SomeIo", SyncIo, AsyncIo)


class _Transport(Generic[SomeIo, Inner, Limits]):
    _library: ClassVar[Library]
    #: Whose defaults and proxy rules the default connections have.
    _client: ClassVar[type[Any]]
    _io_class: type[SomeIo]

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
            options: `provider`, `config`, `retry` and `on_event`, as for `reprise.Policy`.

        Raises:
            reprise.SettingsError: An option, a variable or a config file is wrong.
        """
        given = {"limits": limits, "proxy": proxy, "verify": verify, "http2": http2}
        pool = {name: value for name, value in given.items() if value is not None}
        if transport is not None and pool:
            raise TypeError(f"set {', '.join(pool)} on the inner transport")
        if policy is not None and options:
            raise TypeError(f"set {', '.join(options)} on the policy")
        self._policy = policy or Policy(**options)
        pools = Pools(self._client, pool) if transport is None else None
        self._io: SomeIo = self._io_class(self._library, transport, pools)


Request = TypeVar("Request")
Response = TypeVar("Response")


class SyncTransport(_Transport[SyncIo, Inner, Limits], Generic[Inner, Limits, Request, Response]):
    _io_class = SyncIo

    def handle_request(self, request: Request) -> Response:
        """Sends a request as often as the policy says, and gives the last response."""
        running = exchange(self._policy, self._io, cast("Any", request))
        try:
            running.send(None)
        except StopIteration as finished:
            return cast("Response", finished.value)
        raise AssertionError("blocking I/O never suspends")

    def close(self) -> None:
        """Closes the connections, or the inner transport."""
        self._io.close()


class AsyncTransport(_Transport[AsyncIo, Inner, Limits], Generic[Inner, Limits, Request, Response]):
    _io_class = AsyncIo

    async def handle_async_request(self, request: Request) -> Response:
        """Sends a request as often as the policy says, and gives the last response."""
        return cast("Response", await exchange(self._policy, self._io, cast("Any", request)))

    async def aclose(self) -> None:
        """Closes the running loop's connections, or the inner transport."""
        await self._io.close()
