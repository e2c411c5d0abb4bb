"""A response body on its way to the caller, whose reading drives the rest of the call."""

from __future__ import annotations

from asyncio import CancelledError
from typing import TYPE_CHECKING

from .._outcome import Ending, attach
from .._records import Conclusion
from .incoming import TIMEOUTS, Incoming

if TYPE_CHECKING:
    from .runtime import Job
    from .timers import Alarm

# A caller that reads nothing for this long has its body read for it, so that the call ends
# and makes way for others.
_UNATTENDED_SECONDS = 1.0


class Reader:
    """The caller's end of a body. It never ends cleanly if the policy says that it did not."""

    _ahead: Job[None] | None = None
    _alarm: Alarm | None = None
    _is_wanted = False

    def __init__(self, incoming: Incoming, end: Conclusion | None) -> None:
        self._incoming, self._runtime = incoming, incoming.exchange.runtime
        self.ending = Ending()
        self.ending.conclusion = end
        if end is None:
            incoming.is_delivered = True
            self._alarm = self._runtime.alarm()
            self._expect_a_read()

    def whole(self) -> bytes | None:
        """All of a body that has already ended well."""
        incoming = self._incoming
        if not incoming.is_over or incoming.error or incoming.is_delivered:
            return None
        return b"".join(iter(incoming.take, None))

    async def read(self) -> bytes | None:
        """The next chunk, or None at a clean end."""
        incoming = self._incoming
        try:
            while (chunk := incoming.take()) is None:
                if self._alarm is not None:
                    self._alarm.pause()
                if self._ahead is not None:
                    await self._stop_reading_ahead(self._ahead)
                elif incoming.call.conclusion is None and incoming.is_batching():
                    await incoming.inspect()
                    if incoming.call.conclusion is not None:
                        self._note_the_end()
                elif not await self._go_on():
                    return None
        except BaseException as error:
            # The caller may be polling with a timeout of its own. If not, it closes the response.
            if isinstance(error, CancelledError) and incoming.attempt.survives_cancellation:
                self._expect_a_read()
                raise
            # A body that the policy had stopped watching may fail after the call ended well.
            if (end := self._cancel()).outcome != "ok":
                attach(end, error)
            await self.close()
            raise
        self._expect_a_read()
        return chunk

    async def close(self) -> None:
        self._cancel()
        if self._ahead is not None:
            self._runtime.interrupt(self._ahead, self._incoming.attempt)
            await self._runtime.settle(self._ahead)
        await self._incoming.close()

    def abandon(self) -> None:
        """Ends the call, where nothing can be awaited."""
        self._cancel()
        if self._ahead is not None and not self._ahead.done():
            self._incoming.attempt.abort()

    def _cancel(self) -> Conclusion:
        if self.ending.conclusion is None:
            if self._alarm is not None:
                self._alarm.clear()
            self.ending.conclusion = self._incoming.cancel()
        return self.ending.conclusion

    async def _go_on(self) -> bool:
        """Works towards another chunk. False at a clean end."""
        incoming, end = self._incoming, self.ending.conclusion
        if end is None:
            await self._advance()
        elif incoming.is_delivered and end.outcome != "ok" and end.reason != "policy-failed":
            message = f"reprise: the response ended {end.outcome} ({end.reason})"
            raise incoming.error or incoming.exchange.error(message, end.reason in TIMEOUTS)
        elif not incoming.is_over:
            await incoming.read_unwatched()
        elif incoming.error is not None:
            raise incoming.error
        else:
            return False
        return True

    async def _advance(self) -> None:
        await self._incoming.advance()
        self._note_the_end()

    def _note_the_end(self) -> None:
        call = self._incoming.call
        if call.conclusion is not None and isinstance(end := call.next(), Conclusion):
            self.ending.conclusion = end
            if self._alarm is not None and self._ahead is None:
                self._alarm.clear()

    def _expect_a_read(self) -> None:
        if self._alarm is not None and self._ahead is None and self.ending.conclusion is None:
            self._alarm.set(_UNATTENDED_SECONDS, self._start_reading_ahead)

    def _start_reading_ahead(self) -> None:
        self._ahead = self._runtime.spawn(self._read_ahead())

    async def _read_ahead(self) -> None:
        incoming = self._incoming
        while self.ending.conclusion is None and not self._is_wanted:
            if incoming.is_full() and incoming.call.conclusion is None:
                incoming.stop_watching()
                if incoming.call.conclusion is None:
                    return
            await self._advance()

    async def _stop_reading_ahead(self, job: Job[None]) -> None:
        self._is_wanted = True
        try:
            await self._runtime.first([job])
        finally:
            self._is_wanted = False
        self._ahead = None
        job.result()
