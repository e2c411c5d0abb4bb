"""The classes of either httpx or httpx2."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import redact
from .streams import AsyncDownload, AsyncUpload, SyncDownload, SyncUpload

if TYPE_CHECKING:
    import httpx


class Library:
    """One of the two modules, and our streams as subclasses of its own, which it checks for."""

    def __init__(self, module: Any) -> None:
        self.module = module
        self.Request: type[httpx.Request] = module.Request
        self.Response: type[httpx.Response] = module.Response
        self.ByteStream: type[httpx.ByteStream] = module.ByteStream
        self.TransportError: type[httpx.TransportError] = module.TransportError
        self.LocalProtocolError: type[httpx.LocalProtocolError] = module.LocalProtocolError
        self.SyncUpload = _subclass(SyncUpload, module.SyncByteStream)
        self.AsyncUpload = _subclass(AsyncUpload, module.AsyncByteStream)
        self.SyncDownload = _subclass(SyncDownload, module.SyncByteStream)
        self.AsyncDownload = _subclass(AsyncDownload, module.AsyncByteStream)
        redact.install(module.__name__)


def _subclass(ours: type, theirs: type) -> type[Any]:
    return type(ours.__name__, (ours, theirs), {})
