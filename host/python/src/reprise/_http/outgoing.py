"""A request, kept so that it can be edited and sent more than once. The caller's is not edited."""

from __future__ import annotations

import re
import time
import weakref
from typing import TYPE_CHECKING, Any

from .._body import Body

if TYPE_CHECKING:
    import httpx

    from .._records import Collect, Send
    from .library import Library

_PHASES = ("connect", "read", "write", "pool")
_REDIRECTED = "reprise.redirected"
# `Headers.get` decodes every header, to find out their encoding.
_CONTENT_TYPE = re.compile(r"^content-type: (.*)", re.IGNORECASE | re.MULTILINE)


def header_lines(headers: httpx.Headers) -> str:
    """Headers as the policy takes them."""
    return b"\n".join(map(b": ".join, headers.raw)).decode("utf-8", "replace")


class Outgoing:
    def __init__(self, request: httpx.Request, library: Library, upload: type[Any]) -> None:
        self._original, self._library = request, library
        self._url, self._headers = request.url, request.headers
        self._timeouts: dict[str, float | None] = request.extensions.get("timeout") or {}
        self._capped: dict[str, float | None] = {}

        stream = request.stream
        self.header_lines = header_lines(request.headers)
        found = _CONTENT_TYPE.search(self.header_lines)
        content_type = found[1] if found else ""
        if isinstance(stream, library.ByteStream):
            self.body = Body(b"".join(stream), content_type)
            self._content = list(self.body)
        else:
            self.body = Body(b"", content_type, complete=False)
            self._content = []
        self._is_in_memory = self.body.complete
        self._upload = upload(self.body, stream)

        # The client follows redirects above us, so each hop is a call of its own. It is judged
        # by the first hop's method: a POST that was answered 303 is not made safe by the GET.
        source, method = request.extensions.get(_REDIRECTED, (None, ""))
        self.follows_redirect = source is not None and source() is not request
        self.method: str = method if self.follows_redirect else request.method

    def mark_redirected(self) -> None:
        """Leaves word for the next hop, which inherits this request's extensions."""
        if not self.follows_redirect:
            self._original.extensions[_REDIRECTED] = (weakref.ref(self._original), self.method)

    async def collect(self, step: Collect) -> None:
        """Time is checked between chunks: httpx cannot send while the caller's body blocks."""
        until = time.monotonic() + step.seconds
        while self.body.size <= step.max_bytes:
            chunk = await self._upload.pull()
            if chunk is None:
                self.body.complete = True
                return
            self.body.push(chunk)
            if time.monotonic() >= until:
                break
        self.body.complete = self._headers.get("content-length") == str(self.body.size)

    def request(self, step: Send) -> httpx.Request:
        """The request for one attempt, with no timeout longer than the policy's."""
        original = self._original
        if step.query is not None:
            self._url = self._url.copy_with(query=step.query.encode() or None)
        if step.drop_headers:
            self._headers = self._headers.copy()
            for name in step.drop_headers:
                self._headers.pop(name, None)
        self._capped = {
            phase: step.seconds
            if (own := self._timeouts.get(phase)) is None or own > step.seconds
            else own
            for phase in _PHASES
        }
        is_same_body = self._is_in_memory and list(self.body) == self._content
        is_same_head = self._url is original.url and self._headers is original.headers
        if is_same_body and is_same_head and self._capped == self._timeouts:
            return original

        # An inner transport may expect a body that was in memory to be readable without awaiting.
        is_one_piece = self.body.complete and len(list(self.body)) <= 1
        request = self._library.Request(
            original.method,
            self._url,
            headers=self._headers,
            stream=self._library.ByteStream(b"".join(self.body)) if is_one_piece else self._upload,
            extensions={**original.extensions, "timeout": self._capped},
        )
        if self.body.complete and "content-length" in request.headers:
            request.headers["content-length"] = str(self.body.size)
        return request

    def lift_timeout(self) -> None:
        """The policy's timeout ends with the head. httpx looks this one up again for the body."""
        self._capped["read"] = self._timeouts.get("read")
