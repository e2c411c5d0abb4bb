"""What the loop needs from a client library."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from .._body import Body
    from .._records import Failure, Reply, Send
    from .reader import Reader
    from .runtime import Runtime

Response = TypeVar("Response")


class Attempt(ABC, Generic[Response]):
    """One request on the wire, and its response."""

    status: int
    #: The response's headers, a `name: value` line each.
    headers: str
    #: Whether the body can still be read after a `read` has been cancelled.
    survives_cancellation = False

    @abstractmethod
    async def send(self, step: Send, body: Body) -> None:
        """Sends the request with the step's edits, and waits for the head of the response."""

    @abstractmethod
    def failure(self, error: Exception) -> tuple[Failure, Exception] | None:
        """Why `send` failed, and the error for the caller. None if the network is not to blame."""

    @abstractmethod
    async def read(self) -> bytes | None:
        """The next chunk of the response body as the caller would get it, or None at the end."""

    def size(self) -> int | None:
        """How many bytes `read` will give in all, where that is known."""
        return None

    def decoder(self) -> Callable[[bytes], bytes] | None:
        """What undoes the `Content-Encoding` of the chunks, one after another, if they have one."""
        return None

    def may_block(self) -> bool:
        """Whether a blocking `read` can take long with no way for `abort` to end it."""
        return False

    def abort(self) -> None:
        """Makes a blocking `send` or `read` fail at once. It is called from another thread."""

    @abstractmethod
    async def close(self) -> None:
        """Lets go of the response and its connection."""

    @abstractmethod
    def hand_over(self, headers: Sequence[tuple[str, str]], reader: Reader | None) -> Response:
        """The response for the caller, whose body now comes from `reader` if there is one."""


class Exchange(ABC, Generic[Response]):
    """One request as its caller wrote it, which is never edited."""

    runtime: Runtime
    method: str
    url: str
    headers: str
    body: Body
    #: The request's `Content-Length`, if it has one.
    length: str | None = None
    #: Libraries follow redirects above us, so each hop is a call of its own. It has the first
    #: hop's `method`: a POST that was answered 303 is not made safe by the GET that follows.
    follows_redirect = False

    @abstractmethod
    async def pull(self) -> bytes | None:
        """The next chunk of a request body that is not yet held, or None at its end."""

    @abstractmethod
    def attempt(self) -> Attempt[Response]: ...

    @abstractmethod
    def reply(self, reply: Reply, headers: Sequence[tuple[str, str]]) -> Response:
        """A response that came from the policy."""

    @abstractmethod
    def error(self, message: str, is_timeout: bool) -> Exception:
        """The library's usual error for a response that did not come, or did not end."""

    def instead_of_reply(self, error: Exception) -> Exception | None:
        """An error that serves the caller better than the policy's reply about `error`."""
        return None
