"""Keys for a bot's replies, derived from the update that it is handling.

Telegram delivers an update again when its webhook is slow or the bot restarts. The handler then
makes the same calls in the same order, so the nth call of a kind to a chat gets the same key.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import quote

from ._outcome import conclusion_of


class Replies:
    """The calls that one delivery of an update has made."""

    def __init__(self, update_id: int) -> None:
        self._update_id = update_id
        self._counts: Counter[tuple[str, str]] = Counter()
        #: The keys of calls that had no effect, by what they asked for.
        self._unused: dict[tuple[str, str], str] = {}

    @contextmanager
    def key(self, method: str, parameters: Mapping[str, object]) -> Iterator[str]:
        asked = method, repr(parameters)
        # A handler that tries again takes no new number, since it may not need to next time.
        if (key := self._unused.pop(asked, None)) is None:
            kind = method, str(parameters.get("chat_id") or "")
            self._counts[kind] += 1
            key = quote(f"update:{self._update_id}:{':'.join(kind)}:{self._counts[kind]}", ":@")
        try:
            yield key
        except Exception as error:
            if (end := conclusion_of(error)) and end.outcome in ("deferred", "exhausted"):
                self._unused[asked] = key
            raise


_replies: ContextVar[Replies | None] = ContextVar("reprise.replies", default=None)
_key: ContextVar[str | None] = ContextVar("reprise.key", default=None)


@contextmanager
def handling(replies: Replies | None) -> Iterator[None]:
    """Gives keys to the calls of this block, and of the tasks that it starts."""
    token = _replies.set(replies)
    try:
        yield
    finally:
        _replies.reset(token)


@contextmanager
def calling(method: str, parameters: Mapping[str, object]) -> Iterator[None]:
    """Sets `current_key` for one call of the Bot API. A read is never answered from a record."""
    if (replies := _replies.get()) is None or method.startswith("get"):
        yield
        return
    with replies.key(method, parameters) as key:
        token = _key.set(key)
        try:
            yield
        finally:
            _key.reset(token)


def current_key() -> str | None:
    return _key.get()
