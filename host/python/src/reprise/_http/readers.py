"""A response's stream that can be read ahead with a time limit, and then replayed whole.

A read that times out or is cancelled ruins an httpx stream, and a model may well be silent
for longer than the policy waits. So each read ahead runs beside the call, in a thread or a
task. One that outlasts the limit goes on, and the caller picks it up.
"""

from __future__ import annotations

import asyncio
import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, cast

import anyio

if TYPE_CHECKING:
    import httpx


class Reader(ABC):
    def __init__(self) -> None:
        self.chunks: list[bytes] = []
        self.error: Exception | None = None
        self.is_over = False

    @abstractmethod
    async def pull(self, seconds: float) -> bool:
        """Reads a chunk, the end or an error. False if none came in time."""

    @abstractmethod
    async def aclose(self) -> None:
        """Releases the connection. What was read stays."""

    def _keep(self, item: bytes | Exception | None) -> None:
        if isinstance(item, Exception):
            self.error, self.is_over = item, True
        elif item is None:
            self.is_over = True
        else:
            self.chunks.append(item)


class SyncReader(Reader):
    def __init__(self, response: httpx.Response) -> None:
        super().__init__()
        self._stream = cast("httpx.SyncByteStream", response.stream)
        self._rest = iter(self._stream)
        self._reading: threading.Thread | None = None
        self._is_closed = False
        # Under HTTP/2 other requests share the socket.
        is_sole_user = response.http_version.startswith("HTTP/1")
        self._network = response.extensions.get("network_stream") if is_sole_user else None

    async def pull(self, seconds: float) -> bool:
        if self._reading is None:
            self._reading = threading.Thread(target=self._read, name="reprise-read", daemon=True)
            self._reading.start()
        self._reading.join(seconds)
        if self._reading.is_alive():
            return False
        self._reading = None
        return True

    def _read(self) -> None:
        try:
            self._keep(next(self._rest, None))
        except Exception as error:
            self._keep(error)

    def __iter__(self) -> Iterator[bytes]:
        ready = self.chunks[:]
        yield from ready
        if self._reading is not None:
            self._reading.join()
        yield from self.chunks[len(ready) :]
        if self.error is not None:
            raise self.error
        yield from self._rest

    def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        if self._network is not None and self._reading is not None and self._reading.is_alive():
            # Closing a socket does not wake a thread that is reading from it.
            with suppress(OSError, AttributeError):
                self._network.get_extra_info("socket").shutdown(socket.SHUT_RDWR)
            self._reading.join()
        self._stream.close()

    async def aclose(self) -> None:
        self.close()


class AsyncReader(Reader):
    def __init__(self, response: httpx.Response) -> None:
        super().__init__()
        self._stream = cast("httpx.AsyncByteStream", response.stream)
        self._rest = aiter(self._stream)
        self._reading: asyncio.Task[None] | None = None
        self._is_closed = False

    async def pull(self, seconds: float) -> bool:
        self._reading = self._reading or asyncio.create_task(self._read())
        done, _ = await asyncio.wait([self._reading], timeout=seconds)
        if done:
            self._reading = None
        return bool(done)

    async def _read(self) -> None:
        try:
            self._keep(await anext(self._rest, None))
        except Exception as error:
            self._keep(error)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        ready = self.chunks[:]
        for chunk in ready:
            yield chunk
        if self._reading is not None:
            await self._reading
        for chunk in self.chunks[len(ready) :]:
            yield chunk
        if self.error is not None:
            raise self.error
        async for chunk in self._rest:
            yield chunk

    async def aclose(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        with anyio.CancelScope(shield=True):
            try:
                if self._reading is not None and self._reading.cancel():
                    await asyncio.wait([self._reading])
                if isinstance(self._rest, AsyncGenerator):
                    await self._rest.aclose()
            finally:
                await self._stream.aclose()
