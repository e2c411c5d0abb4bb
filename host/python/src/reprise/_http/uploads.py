"""A request's stream: what is held, and then whatever has not been read from the caller."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator

from .._body import Body


class SyncUpload:
    def __init__(self, held: Body, source: Iterable[bytes]) -> None:
        self._held, self._rest = held, iter(() if held.complete else source)

    async def pull(self) -> bytes | None:
        """The caller's next chunk, or None at the end."""
        return next(self._rest, None)

    def __iter__(self) -> Iterator[bytes]:
        yield from self._held
        if not self._held.complete:
            yield from self._rest


class AsyncUpload:
    def __init__(self, held: Body, source: AsyncIterable[bytes]) -> None:
        self._held, self._rest = held, None if held.complete else aiter(source)

    async def pull(self) -> bytes | None:
        """The caller's next chunk, or None at the end."""
        return None if self._rest is None else await anext(self._rest, None)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self._held:
            yield chunk
        while not self._held.complete and (more := await self.pull()) is not None:
            yield more
