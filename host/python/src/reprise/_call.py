"""One call, as the policy sees it: steps come out, and reports go in."""

from __future__ import annotations

import asyncio
import logging
import threading
from codecs import utf_8_decode
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any, get_args

from wasmtime import WasmtimeError

from . import _spans
from ._engine import U32
from ._events import emit, log
from ._records import (
    Collect,
    Conclusion,
    Deliver,
    Event,
    Failure,
    Flow,
    Fork,
    Inspect,
    Reply,
    Send,
    Step,
    Wait,
)

if TYPE_CHECKING:
    from collections.abc import Callable

    from ._body import Body
    from ._engine import Engine
    from ._policy import Policy
    from ._store import Job, Worker

SUCCEEDED = Conclusion("ok", "succeeded", 1)
#: How the side of a hedge that lost ends. The call itself goes on under the other.
BEATEN = Conclusion("exhausted", "cancelled", 0)
#: The most text that one `relay` takes.
MOST_RELAYED = 1 << 20
#: The exports that take the time after the id.
_TIMED = frozenset(("begin", "enter", "observe", "finish", "relay", "next", "cancel"))
_FAILURES, _FLOWS = get_args(Failure), get_args(Flow)


class Call:
    """One request's place in the engine. `Policy.call` makes it.

    Ask `next` for a step, do what it says, and report back, until the step is a
    `Conclusion`. Use it in a `with` block: a call that is abandoned without `cancel` keeps
    its place in line for ever. Headers are one string, a `name: value` line each.
    """

    # Most calls never change these, so they are not set one by one.
    conclusion: Conclusion | None = None
    """How it ended, once it has."""
    spans: _spans.Spans | None = None
    _attempts = 0
    _ready: Step | None = None
    _events: tuple[Event, ...] = ()
    _undecoded = b""
    _is_woken = _has_shared = False
    _alarm: Callable[[], None] | None = None
    #: The write to the store that the call is waiting for.
    _job: Job | None = None
    #: Both sides of a hedge, until one has won.
    _rivals: list[Call] | None = None

    def __init__(self, policy: Policy, engine: Engine, store: Worker | None, body: Body) -> None:
        self.body = self._original = body
        """What to send. Before each `Send` it becomes the caller's, with the policy's edits."""
        self.policy, self.clock, self._engine, self._store = policy, engine.clock, engine, store
        self._id = engine.register(self)

    def __enter__(self) -> Call:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()

    def enter(self, method: str, url: str, headers: str, client: int) -> None:
        """Takes the call's place in line. `Policy.call` has done this."""
        body = self.body
        try:
            self.spans = _spans.start(method, url)
            if body.complete:
                held = body.text_if_small(), min(body.size, U32)
                if timeout_ms := self._ask("begin", method, url, headers, *held, client):
                    self._attempts, self._ready = 1, Send(timeout_ms / 1e3)
            else:
                self._ask("enter", method, url, headers, client)
                self.arrive()
        except BaseException:
            self.cancel()
            raise

    def next(self) -> Step:
        """What to do now. A call that is over gives its conclusion again."""
        step, self._ready = self._ready, None
        if step is None:
            step = self._decide()
        if self._events or self.spans:
            self._announce(step)
        return step

    def peek(self) -> Step:
        """What `next` would give. It runs no hook, so any thread may ask while the owner waits."""
        step = self._decide() if self._ready is None else self._ready
        self._ready = None if isinstance(step, Wait) else step
        return step

    def arrive(self) -> None:
        """Answers `Collect`: says that `body` has grown, or is complete."""
        body = self._original
        self._ask("arrive", body.text_if_small(), min(body.size, U32), body.complete)

    def fork(self) -> Call:
        """Answers `Fork` with a second call, to drive beside this one.

        The first to be given `Deliver`, or to end, has the call. The other ends `cancelled`.
        """
        twin = Call(self.policy, self._engine, self._store, self._original)
        twin.spans = self.spans and self.spans.fork()
        twin._rivals = self._rivals = self._rivals or [self]
        self._rivals.append(twin)
        self._ask("fork", twin._id)
        return twin

    def redirected(self) -> None:
        """Says that this attempt follows a redirect, so an earlier server may have acted."""
        self._ask("redirected")

    def observe(self, status: int, headers: str) -> None:
        """Answers `Send` with the head of the response."""
        if not 0 <= status <= 0xFFFF:
            raise ValueError(f"{status} is not an HTTP status")
        self._undecoded = b""
        if self.spans:
            self.spans.observe(status)
        # The shortcut skips the event of a first-try success.
        is_heard = self.policy._hook or self.spans or log.isEnabledFor(logging.DEBUG)
        if is_heard or self._rivals or self._attempts > 1:
            self._ask("observe", status, headers)
        elif self._ask("finish", status, headers):
            self._succeed()
        else:
            self._relay("", "open", 0.0)

    def fail(self, failure: Failure) -> None:
        """Answers `Send` when there was no response."""
        self._ask("fail", _one_of(_FAILURES, failure))
        if self.spans:
            self.spans.fail(failure)

    def inspect(self, data: bytes, flow: Flow, waited: float | None = None) -> None:
        """Answers `Inspect` with the next stretch of the response body, decompressed.

        `waited` is how many seconds the server took over it. Give it after `Deliver`, so that
        a slow reader is not taken for a stalled stream.
        """
        data = self._undecoded + data
        text, used = utf_8_decode(data, "replace", _one_of(_FLOWS, flow) != "open")
        self._undecoded, self._ready = data[used:], None
        if waited is None or len(text) * 4 > MOST_RELAYED:
            self._ask("inspect", text, flow)
        else:
            self._relay(text, flow, waited)

    def cancel(self) -> Conclusion:
        """Ends the call unless it is over, and says how it ended."""
        # The policy may want to read the request first, to tell whether it had an effect.
        while self.conclusion is None:
            self._job = self._ready = None
            self._follow(*self._turn("cancel"))
        self._engine.calls.pop(self._id, None)
        self._announce(self.conclusion)
        return self.conclusion

    def wait(self, step: Wait) -> None:
        """Answers `Wait` by blocking until it is due, or another call makes way."""
        # A bare lock, since it may be released from a finalizer or a signal handler.
        asleep = threading.Lock()
        asleep.acquire()

        def alarm() -> None:
            with suppress(RuntimeError):
                asleep.release()

        self._alarm = alarm
        try:
            if not self._is_woken:
                asleep.acquire(True, -1 if step.until is None else self.clock.approach(step.until))
        finally:
            self._alarm = None

    async def wait_async(self, step: Wait) -> None:
        """As `wait`, on the running asyncio loop."""
        loop, woken = asyncio.get_running_loop(), asyncio.Event()

        def alarm() -> None:
            try:
                loop.call_soon_threadsafe(woken.set)
            except RuntimeError:
                # Its loop has closed, so this call will never take the turn that it is given.
                self.cancel()

        self._alarm, timer = alarm, None
        try:
            if not self._is_woken:
                if step.until is not None:
                    timer = loop.call_later(self.clock.approach(step.until), woken.set)
                await woken.wait()
        finally:
            self._alarm = None
            if timer is not None:
                timer.cancel()

    def wake(self) -> None:
        """Cuts the current or coming wait short, which is always harmless."""
        self._is_woken = True
        if alarm := self._alarm:
            alarm()

    def _decide(self) -> Step:
        """Does the steps that need no help from the caller, and gives the first that does."""
        while True:
            # Cleared before asking, so that no wake can be lost.
            self._is_woken = False
            if job := self._job:
                if job.result is None and self._engine.failure is None:
                    return Wait(None)
                self._job = None
                if job.result is not None:
                    self._ask("stored", job.result)
            if self.conclusion is not None:
                self._engine.calls.pop(self._id, None)
                return self.conclusion
            if (step := self._follow(*self._turn("next"))) is not None:
                return step

    def _follow(self, case: str, payload: Any) -> Step | None:
        match case, payload:
            case "send", (timeout_ms, url, drop_headers, set_headers, splices):
                self._attempts += 1
                self.body = self._original.spliced(splices) if splices else self._original
                return Send(timeout_ms / 1e3, url, drop_headers, set_headers)
            case "wait", until:
                return Wait(until)
            case "inspect", (max_bytes, until):
                return Inspect(max_bytes, self._seconds(until))
            case "deliver", headers:
                return Deliver(headers)
            case "collect", (max_bytes, until):
                return Collect(max_bytes, self._seconds(until))
            case "fork", _:
                return Fork()
            case "search", (text, most):
                self._ask("found", list(islice(self._original.find(text.encode()), most)))
            case "read", spans:
                self._ask("supply", [self._original.text(*span) for span in spans])
            case "store", swap:
                assert self._store is not None, "only a client with a store is told to use it"
                self._job = self._store.swap(swap, self.wake)
        # No caller's timeout that `keep-alive` would help with spans our waits, so ask again.
        return None

    def _turn(self, name: str) -> tuple[str, Any]:
        """Takes a turn, and wakes whom it names. Gives its step."""
        engine = self._engine
        with engine.lock:
            if (turn := self._ask(name)) is None:
                return "done", None
            (case, payload), wake, events, entries = turn
            # Under the lock, so that the loser never asks by an id that is no longer its own.
            if self._rivals and case in ("deliver", "done"):
                for rival in self._rivals:
                    rival._rivals = None
                    if rival is not self:
                        rival._conclude(BEATEN)
                        wake.append(rival._id)
        if entries:
            self._has_shared = True
            for store in list(engine.stores):
                store.put(entries)
        if case == "done":
            *fields, reply, _, swap = payload
            # The caller may stop the process as soon as it is answered.
            if self._store is not None and (swap or (self._has_shared and fields[0] != "ok")):
                self._job = self._store.record(swap, self.wake)
            self._conclude(Conclusion._make((*fields, reply and Reply(*reply))))
        engine.wake(wake)
        if events:
            self._events += tuple(Event._make((*one[:-1], dict(one[-1]))) for one in events)
        return case, payload

    def _relay(self, text: str, flow: Flow, waited: float) -> None:
        answer = self._ask("relay", waited * 1e3, text, flow) or 0
        if answer > 0:
            self._ready = Inspect(MOST_RELAYED, answer / 1e3)
        elif answer < 0:
            self._succeed()

    def _announce(self, step: Step) -> None:
        events, self._events = self._events, ()
        for event in events:
            emit(event, self.policy._hook)
        if self.spans:
            self.spans.follow(events, step, step is BEATEN)

    def _seconds(self, until: float) -> float:
        return max(until - self.clock.now(), 0.0) / 1e3

    def _ask(self, name: str, *arguments: object) -> Any:
        """Calls an export for this call. Gives None once it is over, which a trap makes it."""
        engine = self._engine
        with engine.lock:
            if self.conclusion is None and engine.failure is None:
                try:
                    if name in _TIMED:
                        # Read under the lock, so that the policy's time never goes back.
                        return engine.exports[name](self._id, self.clock.now(), *arguments)
                    return engine.exports[name](self._id, *arguments)
                except WasmtimeError as trap:
                    engine.fail(trap)
        if self.conclusion is None:
            log.error("the policy component failed: %s", engine.failure)
            self._conclude(_policy_failed(self._attempts))
        return None

    def _succeed(self) -> None:
        self.conclusion = self._ready = SUCCEEDED
        self._engine.calls.pop(self._id, None)

    def _conclude(self, end: Conclusion) -> None:
        self.conclusion, self._ready = end, None


def _policy_failed(attempts: int) -> Conclusion:
    """How a call ends when there is no policy left to ask."""
    end = Conclusion("unknown" if attempts else "exhausted", "policy-failed", attempts)
    names = ("outcome", "reason", "attempts")
    return end._replace(headers=[(f"reprise-{name}", str(getattr(end, name))) for name in names])


def _one_of(choices: tuple[str, ...], value: str) -> str:
    """wasmtime would take an unknown case for a fault of the whole instance."""
    if value not in choices:
        raise ValueError(f"{value!r} is not one of {', '.join(choices)}")
    return value
