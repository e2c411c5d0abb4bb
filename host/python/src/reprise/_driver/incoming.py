"""A response body that the policy is shown: first while it is held, then as the caller reads it.

A read that is interrupted ruins its stream in most libraries. So when a read outlasts the
policy's limit, the policy is asked while it is still pending, and it is ended only if the policy
has given up on this response.
"""

from __future__ import annotations

import math
from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from .._records import Conclusion, Deliver, Flow, Inspect, Wait
from .runtime import BLOCKING
from .timers import Overdue

if TYPE_CHECKING:
    from .._call import Call
    from .exchange import Attempt, Exchange

# The policy is shown this much at a time. Compressed input is inflated in much smaller sips.
_PIECE, _SIP = 128 << 10, 128
# After delivery, chunks that took less than this in all are reported together, or once the
# server has been quiet for the second time.
_BATCH_SECONDS, _QUIET_SECONDS = 0.02, 0.25
# A body that is worth reading, to give its connection back during a wait.
_DRAIN_SECONDS, _DRAIN_BYTES = 0.05, 128 << 10
_POLL_SECONDS = 0.1
# The most that is read on behalf of a caller who is not reading. The rest passes unwatched.
_MOST_READ_AHEAD = 8 << 20
TIMEOUTS = ("timeout", "stalled", "deadline")


class Incoming:
    """The body of one attempt's response, and what has been read of it."""

    error: Exception | None = None
    is_over = is_delivered = False
    #: How many bytes have been read, and how many of them the caller has not had.
    _size = _held = 0
    #: Seconds spent waiting for what the policy has not been shown.
    _waited = _since = _limit = 0.0
    #: The policy wants more than the end. Then, that it has yet to be shown what was read.
    _wants_text, _is_behind = True, False
    #: The policy moved on while a read was pending.
    _is_overtaken = False
    _has_resumed = False
    _step: Inspect | None = None

    def __init__(
        self, exchange: Exchange[Any], attempt: Attempt[Any], call: Call, seconds: float
    ) -> None:
        self.exchange, self.attempt, self.call = exchange, attempt, call
        self._attempt_seconds = seconds
        self._chunks: deque[bytes] = deque()
        self._unshown = bytearray()
        self._timer = (
            None if attempt.may_block() else exchange.runtime.limit(self._overdue, attempt)
        )
        self._decode, self._expected = attempt.decoder(), attempt.size()

    async def inspect(self, step: Inspect | None = None) -> None:
        """Answers the step, or goes on answering the last."""
        if step is not None:
            self._step = step
            self._wants_text &= step.max_bytes > 0
        step, self._is_overtaken = self._step, False
        assert step is not None
        # The caller may have cancelled reads that waited, and the policy must hear of that time.
        is_owed = self.is_delivered and self._waited >= _BATCH_SECONDS
        if not (self._is_behind or self.is_over or is_owed):
            is_batching = self._unshown and step.seconds > _QUIET_SECONDS
            await self._pull(_QUIET_SECONDS if is_batching else step.seconds)
        if self._is_overtaken:
            self._is_behind = bool(self._unshown)
        elif self.is_over or self._is_behind or (self._wants_text and not self._may_batch()):
            self._report()
            if self.is_delivered:
                # Asked now, since a slow reader would make the policy's time limit look overrun.
                self.call.peek()

    async def drain(self) -> None:
        """Reads a short body to its end, so that a waiting call holds no place in the pool."""
        self._step, self._is_overtaken, self._waited = None, False, 0.0
        while not (self.is_over or self._is_overtaken) and self._size <= _DRAIN_BYTES:
            if self._waited > _DRAIN_SECONDS:
                return
            await self._pull(_DRAIN_SECONDS)

    async def close(self) -> None:
        if not self.is_over:
            self.is_over = True
            if self._timer is not None:
                self._timer.close()
                # It refers back to us, and a cycle would keep the body until the collector runs.
                self._timer = None
            # Whatever goes wrong with a connection that nobody wants is not the call's failure.
            with suppress(Exception):
                await self.attempt.close()

    def take(self) -> bytes | None:
        """The oldest chunk that the caller has not had."""
        if not self._chunks:
            return None
        self._held -= len(chunk := self._chunks.popleft())
        return chunk

    async def advance(self) -> None:
        """Takes one step after delivery."""
        if not self._has_resumed:
            # The time that the caller took to start reading is not the server's.
            self._has_resumed = True
            self._report()
        step = self._step or self.call.next()
        if not isinstance(step, Inspect):
            self._step = None
            if isinstance(step, Wait):
                await self.exchange.runtime.wait(self.call, step)
        else:
            await self.inspect(step)

    async def read_unwatched(self) -> None:
        self._wants_text = False
        await self._pull(None)

    def is_batching(self) -> bool:
        """Whether the policy's last step still stands, so `inspect` can go on with no more ado."""
        return self._step is not None and self._has_resumed

    def is_full(self) -> bool:
        return self._held > _MOST_READ_AHEAD

    def stop_watching(self) -> None:
        self._report("cut")
        self.call.peek()

    def cancel(self) -> Conclusion:
        """Ends the call. An SDK drops a stream at its last event, which the policy must see."""
        while self._unshown and self.call.conclusion is None:
            self._report()
            if not isinstance(self.call.peek(), Inspect):
                break
        return self.call.cancel()

    def _may_batch(self) -> bool:
        return self.is_delivered and self._waited < _BATCH_SECONDS and len(self._unshown) < _PIECE

    async def _pull(self, seconds: float | None) -> None:
        """Reads once, within the policy's time limit if there is one."""
        clock = self.call.clock
        # Kept apart until the read is over, since `_overdue` may run on another thread.
        read: list[bytes | None] = []
        self._since, self._limit = clock.now(), seconds or 0.0
        try:
            if seconds is None:
                await self._read(read)
            elif self._timer is None:
                BLOCKING.beside(seconds, self._overdue, self._read(read))
            else:
                with self._timer.of(seconds):
                    await self._read(read)
        except Overdue:
            self.error = self.exchange.error("reprise: the response body stalled", True)
            read = []
        except Exception as error:
            self.error = error
        finally:
            if self._wants_text:
                self._waited += (clock.now() - self._since) / 1e3
        for chunk in filter(None, read):
            self._size += len(chunk)
            self._held += len(chunk)
            self._chunks.append(chunk)
            if self._wants_text:
                self._unshown += chunk
        if self.error or None in read:
            await self.close()

    async def _read(self, read: list[bytes | None]) -> None:
        """Reads a chunk, and the end too if the body's size says that it follows at once."""
        read.append(chunk := await self.attempt.read())
        if chunk is not None and self._size + len(chunk) == self._expected:
            read.append(await self.attempt.read())

    def _overdue(self) -> float | None:
        """Tells the policy that nothing has come. Gives how much longer to wait, if at all."""
        clock = self.call.clock
        if self._step is not None:
            if not self._unshown:
                # A virtual clock has stood still meanwhile.
                clock.approach(self._since + self._limit * 1e3)
                self._waited += (clock.now() - self._since) / 1e3
                self._since = clock.now()
            self._report()
        elif self._is_overtaken and self.call.conclusion and self._limit == self._attempt_seconds:
            return None
        step = self.call.peek()
        if isinstance(step, Inspect):
            self._step, self._limit = step, step.seconds
            return max(step.seconds - (clock.now() - self._since) / 1e3, 0.0)
        self._is_overtaken = True
        if (end := self.call.conclusion) is not None:
            if end.outcome == "ok" or end.reason == "policy-failed":
                return math.inf
            if self.is_delivered or end.reply or end.reason in (*TIMEOUTS, "cancelled"):
                return None
            # The caller gets this refusal, and its body if that comes in reasonable time.
            self._limit = self._attempt_seconds
            return self._limit
        if isinstance(step, Wait):
            left = _POLL_SECONDS if step.until is None else clock.approach(step.until)
            return min(left, _POLL_SECONDS)
        return math.inf if isinstance(step, Deliver) else None

    def _report(self, flow: Flow = "open") -> None:
        try:
            piece = self._next_piece()
        except Exception:
            # The caller's own decoder will say what is wrong.
            piece, flow = b"", "cut"
        if flow == "cut":
            self._wants_text = False
            self._unshown.clear()
        elif self.is_over and not self._unshown:
            flow = "broken" if self.error else "ended"
        waited, self._waited, self._step = self._waited, 0.0, None
        self._is_behind = bool(self._unshown)
        self.call.inspect(piece, flow, waited)

    def _next_piece(self) -> bytes:
        unshown = self._unshown
        if self._decode is None:
            piece = bytes(unshown[:_PIECE])
            del unshown[:_PIECE]
            return piece
        inflated = bytearray()
        while unshown and len(inflated) < _PIECE // 2:
            inflated += self._decode(bytes(unshown[:_SIP]))
            del unshown[:_SIP]
        return bytes(inflated)
