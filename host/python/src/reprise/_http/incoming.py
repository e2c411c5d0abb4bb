"""A response whose body the policy may look into before the caller gets all of it."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import httpx

    from .._records import Flow, Inspect
    from .library import Library
    from .readers import Reader

# More compressed input than this cannot be the 64 KiB that an inspection wants.
_MOST_INPUT = 128 << 10
# httpx inflates whatever it is given in one go, so it is given little at a time.
_SIP = 128
# How long a body that is worth reading to save its connection can take.
_DRAIN_SECONDS = 0.05


class Incoming:
    def __init__(self, response: httpx.Response, library: Library, reader: type[Any]) -> None:
        self.response, self._library = response, library
        self._shown = 0
        self._reader: Reader | None = None
        # A mock's response comes already read.
        if not response.is_closed:
            self._reader = response.stream = reader(response)

    async def inspect(self, step: Inspect) -> tuple[bytes, Flow]:
        """Reads one chunk, and gives what it adds to the decompressed body."""
        flow: Flow
        if (reader := self._reader) is None:
            body, flow = self.response.content, "ended"
        else:
            is_in_time = reader.is_over or await reader.pull(step.seconds)
            body = b"".join(reader.chunks)
            if reader.is_over:
                flow = "ended" if reader.error is None else "broken"
                await reader.aclose()
            else:
                flow = "open" if is_in_time and len(body) < _MOST_INPUT else "cut"
            body = self._decompress(body, self._shown + step.max_bytes)
        new = body[self._shown :]
        self._shown = len(body)
        return new[: step.max_bytes], "cut" if len(new) > step.max_bytes else flow

    async def drain(self) -> None:
        """Reads a short body to its end, so that a waiting call holds no place in the pool."""
        if (reader := self._reader) is None:
            return
        until = time.monotonic() + _DRAIN_SECONDS
        while not reader.is_over:
            left = until - time.monotonic()
            if left <= 0 or sum(map(len, reader.chunks)) > _MOST_INPUT:
                return
            await reader.pull(left)
        await reader.aclose()

    async def discard(self) -> None:
        if self._reader is not None:
            # Whatever goes wrong with a connection that nobody wants is not the call's failure.
            with suppress(self._library.TransportError, OSError):
                await self._reader.aclose()

    def _decompress(self, raw: bytes, enough: int) -> bytes:
        """Decodes from the start with the client's own codecs, until there is over `enough`."""
        encoding = self.response.headers.get("content-encoding")
        if encoding is None:
            return raw
        sips = (raw[at : at + _SIP] for at in range(0, min(len(raw), _MOST_INPUT), _SIP))
        copy = self._library.Response(200, headers={"content-encoding": encoding}, content=sips)
        body = bytearray()
        # Input that stops short is an error, after the output that it did hold.
        with suppress(self._library.module.DecodingError):
            for piece in copy.iter_bytes():
                body += piece
                if len(body) > enough:
                    break
        return bytes(body)
