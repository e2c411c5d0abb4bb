"""One call, as the policy sees it: steps come out, and reports go in."""

import asyncio
import logging
import threading
from collections.abc import Callable
from typing import Any, get_args

from ._body import Body
from ._component import record
from ._engine import Life, PolicyFailedError
from ._events import emit, log
from ._records import Collect, Conclusion, Event, Failure, Flow, Inspect, Reply, Send, Step, Wait

SUCCEEDED = Conclusion("ok", "succeeded", 1)
_U32 = 0xFFFF_FFFF


class Call:
    """One request's place in the engine. `Policy.call` makes it.

    Ask `next` for a step, do what it says, and report back, until the step is a
    `Conclusion`. Use it in a `with` block: a call that is abandoned without `cancel` keeps
    its place in line for ever. Headers are one string, a `name: value` line each.
    """

    def __init__(
        self,
        life: Life,
        hook: Callable[[Event], object] | None,
        method: str,
        url: str,
        headers: str,
        body: Body,
    ) -> None:
        self.body = body
        """What to send. The policy's edits are applied to it before each `Send`."""
        self._life, self._hook = life, hook
        self._id = next(life.ids) & _U32
        self._attempts = 0
        self._end: Conclusion | None = None
        self._is_woken = False
        self._alarm: Callable[[], None] | None = None
        self._cleared_ms = 0
        try:
            if body.complete:
                seen = (body.glimpse(), min(body.size, _U32))
                self._cleared_ms = self._ask("begin", life.clock, method, url, headers, *seen)
            else:
                self._ask("enter", life.clock, method, url, headers)
                self.arrive()
        except BaseException:
            self.cancel()
            raise

    def __enter__(self) -> "Call":
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()

    def next(self) -> Step:
        """What to do now. A call that is over gives its conclusion again."""
        while self._end is None:
            if self._cleared_ms:
                timeout_ms, self._cleared_ms, self._attempts = self._cleared_ms, 0, 1
                return Send(timeout_ms / 1e3)
            # Listening before asking means that no wake can be lost.
            self._is_woken = False
            self._life.sleepers[self._id] = self._wake
            match self._turn("next"):
                case "collect", (max_bytes, until):
                    return Collect(max_bytes, self._seconds(until))
                case "read", max_bytes:
                    parts = self.body.parts(max_bytes)
                    self._ask("supply", [record(offset=o, size=s, text=t) for o, s, t in parts])
                case "wait", until:
                    return Wait(until)
                case "send", (timeout_ms, query, drop_headers, splices, _):
                    self._attempts += 1
                    if splices:
                        self.body.splice(splices)
                    return Send(timeout_ms / 1e3, query, drop_headers)
                case "inspect", (max_bytes, until):
                    return Inspect(max_bytes, self._seconds(until))
        return self._end

    def arrive(self) -> None:
        """Answers `Collect`: says that `body` has grown, or is complete."""
        self._ask("arrive", self.body.glimpse(), min(self.body.size, _U32), self.body.complete)

    def redirected(self) -> None:
        """Says that this attempt follows a redirect, so an earlier server may have acted."""
        self._ask("redirected")

    def observe(self, status: int, headers: str) -> None:
        """Answers `Send` with the head of the response."""
        if not 0 <= status <= 0xFFFF:
            raise ValueError(f"{status} is not an HTTP status")
        # The shortcut skips the event of a first-try success.
        if self._hook is not None or log.isEnabledFor(logging.DEBUG):
            self._ask("observe", self._life.clock, status, headers)
        elif self._ask("finish", self._life.clock, status, headers):
            self._conclude(SUCCEEDED)

    def fail(self, failure: Failure) -> None:
        """Answers `Send` when there was no response."""
        self._ask("fail", _one_of(Failure, failure))

    def inspect(self, data: bytes, flow: Flow) -> None:
        """Answers `Inspect` with the next stretch of the response body, decompressed."""
        self._ask("inspect", data.decode("utf-8", "replace"), _one_of(Flow, flow))

    def cancel(self) -> Conclusion:
        """Ends the call unless it is over, and says how it ended."""
        if self._end is None:
            self._turn("cancel")
        assert self._end is not None, "the policy answers `cancel` with `done`"
        return self._end

    def wait(self, step: Wait) -> None:
        """Answers `Wait` by blocking until it is due, or another call makes way."""
        woken = threading.Event()
        self._alarm = woken.set
        try:
            if not self._is_woken:
                woken.wait(self._approach(step))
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
                if (seconds := self._approach(step)) is not None:
                    timer = loop.call_later(seconds, woken.set)
                await woken.wait()
        finally:
            self._alarm = None
            if timer is not None:
                timer.cancel()

    def _wake(self) -> None:
        self._is_woken = True
        if alarm := self._alarm:
            alarm()

    def _approach(self, step: Wait) -> float | None:
        return None if step.until is None else self._life.clock.approach(step.until)

    def _seconds(self, until: float) -> float:
        return max(until - self._life.clock.now(), 0.0) / 1e3

    def _turn(self, name: str) -> tuple[str, Any] | None:
        """Takes a turn, wakes whom it names and emits its events. Gives its step."""
        if (turn := self._ask(name, self._life.clock)) is None:
            return None
        (case, payload), wake, events, _ = turn
        if case == "done":
            *fields, reply = payload
            self._conclude(Conclusion._make((*fields, reply and Reply(*reply))))
        self._life.wake(wake)
        for event in events:
            emit(Event(*event), self._hook)
        return case, payload

    def _ask(self, name: str, *arguments: object) -> Any:
        """Gives None once the call is over, which a trap makes it."""
        if self._end is not None:
            return None
        try:
            return self._life.ask(name, self._id, *arguments)
        except PolicyFailedError as error:
            log.error("the policy component failed: %s", error)
            self._conclude(policy_failed(self._attempts))
            return None

    def _conclude(self, end: Conclusion) -> None:
        self._end = end
        self._life.sleepers.pop(self._id, None)


def policy_failed(attempts: int) -> Conclusion:
    """How a call ends when there is no policy left to ask."""
    end = Conclusion("unknown" if attempts else "exhausted", "policy-failed", attempts)
    names = ("outcome", "reason", "attempts")
    return end._replace(headers=[(f"reprise-{name}", str(getattr(end, name))) for name in names])


def _one_of(choices: object, value: str) -> str:
    """wasmtime would take an unknown case for a fault of the whole instance."""
    if value not in get_args(choices):
        raise ValueError(f"{value!r} is not one of {', '.join(get_args(choices))}")
    return value
