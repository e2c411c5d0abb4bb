"""Request and response bodies, in the shapes that aiohttp has for them."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator
from typing import TYPE_CHECKING, Any, cast

from aiohttp import Payload, StreamReader

from .._driver import ASYNC, Exchange, Reader

if TYPE_CHECKING:
    from aiohttp.abc import AbstractStreamWriter

    from .._body import Body

# aiohttp's own default, which also bounds a line.
_BUFFER_BYTES = 1 << 18


async def chunks_of(payload: Payload) -> AsyncGenerator[bytes, None]:
    """A payload can only write itself out, so it does that in a task, a chunk ahead of us."""
    chunks: asyncio.Queue[bytes | Exception | None] = asyncio.Queue(1)

    class Writer:
        async def write(self, chunk: bytes, **_: object) -> None:
            await chunks.put(bytes(chunk))

        async def drain(self) -> None:
            pass

    async def write() -> None:
        try:
            await payload.write(cast("AbstractStreamWriter", Writer()))
        except Exception as error:
            await chunks.put(error)
        else:
            await chunks.put(None)

    writing = ASYNC.spawn(write())
    try:
        while (chunk := await chunks.get()) is not None:
            if isinstance(chunk, Exception):
                raise chunk
            yield chunk
    finally:
        writing.cancel()


class Upload(Payload):
    """What is held of a request body, and then whatever has not been read from the caller."""

    _autoclose = True

    def __init__(self, held: Body, exchange: Exchange[Any]) -> None:
        super().__init__(held)
        self._held, self._exchange = held, exchange

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        if not self._held.complete:
            raise TypeError("this body is too large, or too slow, to be held")
        return b"".join(self._held).decode(encoding, errors)

    async def as_bytes(self, encoding: str = "utf-8", errors: str = "strict") -> bytes:
        """For a middleware inside ours that signs the body."""
        while not self._held.complete and (more := await self._exchange.pull()) is not None:
            self._held.push(more)
        return b"".join(self._held)

    async def write(self, writer: AbstractStreamWriter) -> None:
        for chunk in self._held:
            await writer.write(chunk)
        while not self._held.complete and (more := await self._exchange.pull()) is not None:
            await writer.write(more)


class _NoFlowControl:
    """`Download` reads only when its caller does."""

    connected = True

    def pause_reading(self) -> None:
        pass

    def resume_reading(self, resume_parser: bool = True) -> None:
        pass


def in_memory(content: bytes) -> StreamReader:
    stream = StreamReader(cast("Any", _NoFlowControl()), _BUFFER_BYTES)
    stream.feed_data(content)
    stream.feed_eof()
    return stream


class Download(StreamReader):
    """A response's `content`, filled from the driver whenever it runs dry."""

    def __init__(self, reader: Reader, real: StreamReader) -> None:
        self._reader = reader
        # The caller's `read_bufsize`, which a response with no body does not have.
        limit = getattr(real, "_low_water", _BUFFER_BYTES)
        super().__init__(cast("Any", _NoFlowControl()), limit)

    def __del__(self) -> None:
        self._reader.abandon()

    def set_exception(self, *arguments: Any, **options: Any) -> None:
        """This is how a response says that it has been closed or released."""
        self._reader.abandon()
        super().set_exception(*arguments, **options)

    async def _wait(self, func_name: str) -> None:
        if (chunk := await self._reader.read()) is None:
            self.feed_eof()
        else:
            self.feed_data(chunk)
