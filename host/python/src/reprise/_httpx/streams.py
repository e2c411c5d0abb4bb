"""Request and response bodies, in the shape of httpx's streams."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from .._body import Body
from .._driver import BLOCKING, Exchange, Reader


class _Upload:
    """What is held of a request body, and then whatever has not been read from the caller."""

    def __init__(self, held: Body, exchange: Exchange[Any]) -> None:
        self._held, self._exchange = held, exchange


class SyncUpload(_Upload):
    def __iter__(self) -> Iterator[bytes]:
        yield from self._held
        if not self._held.complete:
            yield from iter(lambda: BLOCKING.run(self._exchange.pull()), None)


class AsyncUpload(_Upload):
    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self._held:
            yield chunk
        while not self._held.complete and (more := await self._exchange.pull()) is not None:
            yield more


class _Download:
    """Only its response refers to this, so it is collected when the caller drops that."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def __del__(self) -> None:
        self._reader.abandon()


class SyncDownload(_Download):
    def __iter__(self) -> Iterator[bytes]:
        while (chunk := BLOCKING.run(self._reader.read())) is not None:
            yield chunk

    def close(self) -> None:
        BLOCKING.run(self._reader.close())


class AsyncDownload(_Download):
    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        if (chunk := await self._reader.read()) is None:
            raise StopAsyncIteration
        return chunk

    async def aclose(self) -> None:
        await self._reader.close()
