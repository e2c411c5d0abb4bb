"""The values that come out of the policy. `wit/policy.wit` is their reference."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Literal, NamedTuple, TypeAlias, TypedDict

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
    "shortage",
]
"""Why an attempt had no response. When in doubt, say `reset`."""

Flow: TypeAlias = Literal["open", "ended", "broken", "cut"]
"""Where a response body stands: more may come, it is over, it failed, or it cannot be shown."""


class Event(NamedTuple):
    """One decision, for logs and metrics. It holds no token, query value or message text."""

    kind: Literal["retry", "wait", "fallback", "hedge", "outcome"]
    provider: str
    route: str | None
    """A template such as `POST /channels/{id}/messages`, where the profile has one."""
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
    call: int = 0
    """A number that all of one call's events share."""
    tag: str | None = None
    """The request's `reprise-tag` header."""
    target: str | None = None
    """The failover target of the last attempt."""
    model: str | None = None
    rule: str | None = None
    """The rule that judged the last attempt."""
    waited_ms: Mapping[str, float] = MappingProxyType({})
    """On an `outcome`, how long the call waited for each reason."""

    def __str__(self) -> str:
        tag, target = self.tag and f"[{self.tag}]", self.target and f"at {self.target}"
        subject = " ".join(filter(None, (self.provider, self.route, tag, target)))
        delay = "" if self.delay_ms is None else f" for {self.delay_ms:.0f} ms"
        status = "" if self.status is None else f", status {self.status}"
        what = _VERBS.get(self.kind, f"ended {self.outcome}")
        return f"{subject} {what}{delay} ({self.reason}{status}, attempt {self.attempt})"


_VERBS = {
    "retry": "backs off",
    "wait": "waits",
    "fallback": "falls back to plain text",
    "hedge": "starts a second attempt",
}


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

    The edits apply to the request as its caller wrote it. Set `Content-Length` from the body.
    """

    seconds: float
    """How long to wait for the response head."""
    url: str | None = None
    """Where to send it instead. It may be at another origin."""
    drop_headers: Sequence[str] = ()
    set_headers: Sequence[tuple[str, str]] = ()
    """Headers to set after those are dropped."""

    def __repr__(self) -> str:
        """The URL and the headers can hold API keys."""
        return f"Send(seconds={self.seconds}, ...)"


class Fork(NamedTuple):
    """The call may be hedged: drive the result of `Call.fork` beside it, or just ask again."""


class Inspect(NamedTuple):
    """Read one chunk of the response body, keep it for the caller, and call `Call.inspect`."""

    max_bytes: int
    """The most to pass on, after decompression. At 0, only say when the body is over."""
    seconds: float
    """How long to wait for the chunk. It may be infinity."""


class Deliver(NamedTuple):
    """Give the caller the response now. Go on inspecting its body as the caller reads it."""

    headers: Sequence[tuple[str, str]]
    """Headers to set on the response."""


class Reply(NamedTuple):
    """A response that the policy words itself, or has kept under a key."""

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


Step: TypeAlias = Collect | Wait | Fork | Send | Inspect | Deliver | Conclusion
"""What to do next for one call."""


class Population(NamedTuple):
    """What an engine holds."""

    calls: int
    waiting: int
    scopes: int
    """Chats, buckets, models, credentials and origins that it remembers."""


class Limit(TypedDict):
    """The limit in force in a scope, and where it came from."""

    amount: float
    unit: str
    source: str


class Scope(TypedDict):
    """A chat, bucket, model, credential or origin that has calls. What is not known is None."""

    scope: str
    provider: str | None
    route: str | None
    model: str | None
    target: str | None
    boundBy: str | None
    limit: Limit | None
    inFlight: int
    waiting: int
    oldestMs: float | None
    oldestTag: str | None
    drainMs: float | None


class Status(TypedDict):
    """Why calls are slow, spelt as in every other host. The busiest scope comes first."""

    calls: int
    waiting: int
    scopes: list[Scope]
