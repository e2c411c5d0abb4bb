"""A request body that is held for replay. The host slices it, and the policy parses it."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator

# The policy takes a body up to this size unasked, and asks for stretches of a larger one.
_SMALL = 16 << 10


class Body:
    """The bytes of a request, in the chunks that they came in. Iterate over it to send it.

    `content_type` is for a request whose headers do not state it. A body that is not
    `complete` is filled with `push`, when the policy says `Collect`.
    """

    __slots__ = ("_chunks", "_starts", "complete", "content_type", "size")

    def __init__(self, content: bytes = b"", content_type: str = "", complete: bool = True) -> None:
        self._chunks = [content] if content else []
        self._starts = [0] if content else []
        self.content_type = content_type
        self.size = len(content)
        """How many bytes are held."""
        self.complete = complete
        """Whether that is all of them."""

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._chunks)

    def push(self, chunk: bytes) -> None:
        """Adds to the end."""
        if chunk:
            # Copies only a mutable buffer, which its owner may fill again.
            self._chunks.append(bytes(chunk))
            self._starts.append(self.size)
            self.size += len(self._chunks[-1])

    def text_if_small(self) -> str:
        """The text for the policy's `arrive` and `begin`."""
        return b"".join(self._chunks).decode("utf-8", "replace") if self.size <= _SMALL else ""

    def text(self, start: int, end: int) -> str:
        """The text of a range of bytes."""
        return b"".join(self._slices(start, end)).decode("utf-8", "replace")

    def find(self, needle: bytes) -> Iterator[int]:
        """Each offset at which `needle` stands. Joining the chunks would copy the files."""
        reach = len(needle) - 1
        for start, chunk in zip(self._starts, self._chunks, strict=True):
            end = start + len(chunk)
            seam = max(end - reach, start)
            for text, offset in ((chunk, start), (b"".join(self._slices(seam, end + reach)), seam)):
                found = -1
                while (found := text.find(needle, found + 1)) >= 0 and offset + found < end:
                    yield offset + found

    def spliced(self, splices: Iterable[tuple[int, int, str]]) -> "Body":
        """A copy with each range replaced by its text. The ranges are in order, and apart."""
        chunks: list[bytes] = []
        kept_from = 0
        for start, end, text in splices:
            chunks += (*self._slices(kept_from, start), text.encode())
            kept_from = end
        chunks += self._slices(kept_from, self.size)
        # A small body is cheaper to write in one piece.
        if self.size <= _SMALL:
            return Body(b"".join(chunks), self.content_type, self.complete)
        edited = Body(b"", self.content_type, self.complete)
        for chunk in chunks:
            edited.push(chunk)
        return edited

    def _slices(self, start: int, end: int) -> Iterator[bytes]:
        for index in range(max(bisect_right(self._starts, start) - 1, 0), len(self._starts)):
            offset = self._starts[index]
            if offset >= end:
                break
            yield self._chunks[index][max(start - offset, 0) : end - offset]
