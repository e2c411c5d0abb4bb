"""The values that come out of the policy. `wit/policy.wit` is their reference."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

Outcome: TypeAlias = Literal["ok", "rejected", "exhausted", "deferred", "unknown"]
"""How a call ended."""

Failure: TypeAlias = Literal[
    "dns",
    "connect",
    "handshake",
    "unsent",
    "certificate",
    "invalid-request",
    "reset",
    "timeout",
    "invalid-response",
]
"""Why an attempt had no response. When in doubt, say `reset`."""

Flow: TypeAlias = Literal["open", "ended", "broken", "cut"]
"""Where a response body stands: more may come, it is over, it failed, or a limit ran out."""


class Event(NamedTuple):
    """One decision, for logs and metrics. It holds no token, query value or message text."""

    kind: Literal["retry", "wait", "fallback", "outcome"]
    provider: str
    route: str | None
    """A template such as `POST /channels/{id}/messages`. None on `http`."""
    attempt: int
    """Attempts made so far."""
    reason: str
    status: int | None
    """The status of the last response, if the last attempt had one."""
    delay_ms: float | None
    delay_source: str | None
    ground: str | None
    """On a `retry`, why sending the request again does no harm."""
    outcome: Outcome | None

    def __str__(self) -> str:
        subject = " ".join(filter(None, (self.provider, self.route)))
        delay = "" if self.delay_ms is None else f" for {self.delay_ms:.0f} ms"
        status = "" if self.status is None else f", status {self.status}"
        verb = {"retry": "backs off", "wait": "waits", "fallback": "falls back to plain text"}
        what = verb.get(self.kind, f"ended {self.outcome}")
        return f"{subject} {what}{delay} ({self.reason}{status}, attempt {self.attempt})"


class Collect(NamedTuple):
    """Add more of the request to `Call.body`, then call `Call.arrive`."""

    max_bytes: int
    """Stop once more than this many bytes are held in all."""
    seconds: float
    """Stop after this long, keeping what has come."""


class Wait(NamedTuple):
    """Pass this to `Call.wait` or `Call.wait_async`."""

    until: float | None
    """A time on the policy's clock, or None to wait until another call makes way."""


class Send(NamedTuple):
    """Send `Call.body` once, then call `Call.observe` or `Call.fail`.

    Keep the edits for later attempts, and set `Content-Length` from the body.
    """

    seconds: float
    """How long to wait for the response head."""
    query: str | None = None
    """A new query string, without its `?`."""
    drop_headers: Sequence[str] = ()


class Inspect(NamedTuple):
    """Read one chunk of the response body, keep it for the caller, and call `Call.inspect`."""

    max_bytes: int
    """The most to pass on, after decompression."""
    seconds: float
    """How long to wait for the chunk."""


class Reply(NamedTuple):
    """A response that the policy words itself, in the provider's own error shape."""

    status: int
    body: str


class Conclusion(NamedTuple):
    """The end of a call. The caller gets `reply`, or else what the last attempt came to."""

    outcome: Outcome
    reason: str
    attempts: int
    wait_ms: float | None = None
    """When `deferred`, how long to stay away."""
    headers: Sequence[tuple[str, str]] = ()
    """Headers to set on the response."""
    reply: Reply | None = None


Step: TypeAlias = Collect | Wait | Send | Inspect | Conclusion
"""What to do next for one call."""


class Population(NamedTuple):
    """What an engine holds."""

    calls: int
    waiting: int
    scopes: int
    """Chats, buckets, models, credentials and origins that it remembers."""
