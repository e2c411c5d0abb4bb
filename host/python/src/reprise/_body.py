"""A request body that is held for replay, and the views of it that the policy is shown."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from email.message import Message
from itertools import pairwise

# A glimpse is all of a body up to the first size, and the second of each end of a larger one.
_GLIMPSE_WHOLE = 16 << 10
_GLIMPSE_END = 2 << 10
_LONGEST_PART_HEAD = 16 << 10


class Body:
    """The bytes of a request, in the chunks that they came in. Iterate over it to send it.

    `content_type` tells a multipart body from others. A body that is not `complete` is
    filled with `push`, when the policy says `Collect`.
    """

    __slots__ = ("_chunks", "_content_type", "_starts", "complete", "size")

    def __init__(self, content: bytes = b"", content_type: str = "", complete: bool = True) -> None:
        self._content_type = content_type
        self._chunks = [content] if content else []
        self._starts = [0] if content else []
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

    def glimpse(self) -> str:
        """The text for the policy's `arrive` and `begin`."""
        if self._is_multipart():
            return ""
        if self.size <= _GLIMPSE_WHOLE:
            return b"".join(self._chunks).decode("utf-8", "replace")
        return f"{self._text(0, _GLIMPSE_END)}\0{self._text(self.size - _GLIMPSE_END, self.size)}"

    def parts(self, max_bytes: int) -> Iterator[tuple[int, int, str]]:
        """The offset, size and text of each part, for the policy's `supply`. Files stay out."""
        if not self._is_multipart():
            yield 0, self.size, self._text(0, max_bytes)
            return
        for start, end in pairwise(self._delimiters()):
            opening = self._bytes(start, min(end, start + _LONGEST_PART_HEAD))
            head = b"".join(opening.partition(b"\r\n\r\n")[:2])
            parameters = head.lower().split(b";")[1:]
            is_file = any(parameter.lstrip().startswith(b"filename") for parameter in parameters)
            shown = min(len(head) if is_file else end - start, max_bytes)
            yield start, end - start, self._text(start, start + shown)

    def splice(self, splices: Iterable[tuple[int, int, str]]) -> None:
        """Replaces each range with its text. The ranges are in order, and do not overlap."""
        chunks: list[bytes] = []
        kept_from = 0
        for start, end, text in splices:
            chunks += (*self._slices(kept_from, start), text.encode())
            kept_from = end
        chunks += self._slices(kept_from, self.size)
        # A small body is cheaper to write in one piece.
        if self.size <= _GLIMPSE_WHOLE:
            chunks = [b"".join(chunks)]
        self._chunks, self._starts, self.size = [], [], 0
        for chunk in chunks:
            self.push(chunk)

    def _is_multipart(self) -> bool:
        return self._content_type[:10].lower() == "multipart/"

    def _delimiters(self) -> Iterator[int]:
        """Where the `--` of each delimiter is. Joining the chunks would copy the files."""
        header = Message()
        header["content-type"] = self._content_type
        delimiter = f"\r\n--{header.get_boundary('')}".encode("utf-8", "replace")
        reach = len(delimiter) - 1
        # The first delimiter needs no line break before it.
        tail = b"\r\n"
        for start, chunk in zip(self._starts, self._chunks, strict=True):
            for text, offset in ((tail + chunk[:reach], start - len(tail)), (chunk, start)):
                found = -1
                while (found := text.find(delimiter, found + 1)) >= 0:
                    yield offset + found + 2
            tail = (tail + chunk[-reach:])[-reach:]

    def _text(self, start: int, end: int) -> str:
        return self._bytes(start, end).decode("utf-8", "replace")

    def _bytes(self, start: int, end: int) -> bytes:
        return b"".join(self._slices(start, end))

    def _slices(self, start: int, end: int) -> Iterator[bytes]:
        for index in range(max(bisect_right(self._starts, start) - 1, 0), len(self._starts)):
            offset = self._starts[index]
            if offset >= end:
                break
            yield self._chunks[index][max(start - offset, 0) : end - offset]
