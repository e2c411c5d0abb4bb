"""One request, from its place in line until its caller has a response or an error."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import TYPE_CHECKING, Generic

from .._call import BEATEN
from .._outcome import attach
from .._records import Collect, Conclusion, Deliver, Fork, Inspect, Send, Wait
from .exchange import Attempt, Exchange, Response
from .incoming import TIMEOUTS, Incoming
from .reader import Reader

if TYPE_CHECKING:
    from .._call import Call
    from .._policy import Policy


async def drive(policy: Policy, exchange: Exchange[Response]) -> Response:
    call = policy.call(exchange.method, exchange.url, exchange.headers, exchange.body)
    driver, step = await _Driver(exchange, call).run()
    is_untouched = driver.has_response and driver.incoming is None
    if is_untouched and isinstance(step, Conclusion) and step.outcome == "ok" and not step.reply:
        return driver.attempt.hand_over(step.headers, None)
    return await driver.answer(step)


class _Driver(Generic[Response]):
    """Makes the attempts of one id, one after another."""

    attempt: Attempt[Response]
    has_response = is_sending = False
    #: Made only when the policy has more to say about a response than "done".
    incoming: Incoming | None = None
    _error: Exception | None = None
    _seconds = 0.0

    def __init__(self, exchange: Exchange[Response], call: Call) -> None:
        self._exchange, self._call = exchange, call

    async def run(self) -> tuple[_Driver[Response], Deliver | Conclusion]:
        """Gives the step that answers the caller, and which side of a hedge it came to."""
        try:
            while True:
                step = self._call.next()
                if isinstance(step, Send):
                    await self._send(step)
                elif isinstance(step, (Conclusion, Deliver)):
                    if step is BEATEN:
                        await self._discard()
                    return self, step
                elif isinstance(step, Inspect):
                    await self._body().inspect(step)
                elif isinstance(step, Wait):
                    await self._wait(step)
                elif isinstance(step, Collect):
                    await self._collect(step)
                elif isinstance(step, Fork):
                    return await self._race()
        except BaseException as interruption:
            attach(self._call.cancel(), interruption)
            await self._discard()
            raise

    async def answer(self, step: Deliver | Conclusion) -> Response:
        exchange = self._exchange
        if isinstance(step, Deliver):
            return self.attempt.hand_over(step.headers, Reader(self._body(), None))
        if self.has_response and step.reply is None and step.reason != "policy-failed":
            return self.attempt.hand_over(step.headers, Reader(self._body(), step))
        error = self.incoming.error if self.incoming else self._error
        await self._discard()
        if step.reply is not None:
            error = (
                exchange.instead_of_reply(error) if error and step.outcome == "exhausted" else None
            )
            if error is None:
                return exchange.reply(step.reply, step.headers)
        message = f"reprise: {step.outcome} ({step.reason})"
        error = error or exchange.error(message, step.reason in TIMEOUTS)
        attach(step, error)
        raise error

    async def _send(self, step: Send) -> None:
        call = self._call
        if self.has_response:
            await self._discard()
        self.attempt = attempt = self._exchange.attempt()
        self._error, self._seconds, self.is_sending = None, step.seconds, True
        if self._exchange.follows_redirect:
            call.redirected()
        # The other side of a hedge may have won on another thread, too early to abort this.
        if call.conclusion is not None:
            return
        try:
            if call.spans is None:
                await attempt.send(step, call.body)
            else:
                with call.spans.sending():
                    await attempt.send(step, call.body)
        except Exception as error:
            if (failed := attempt.failure(error)) is None:
                raise
            call.fail(failed[0])
            self._error = failed[1]
        else:
            self.has_response = True
            call.observe(attempt.status, attempt.headers)

    async def _wait(self, step: Wait) -> None:
        if self.has_response and self._call.conclusion is None and not self._body().is_over:
            await self._body().drain()
            # Draining may have asked the policy again, which uses up a wake.
            if not isinstance(latest := self._call.peek(), Wait):
                return
            step = latest
        await self._exchange.runtime.wait(self._call, step)

    async def _collect(self, step: Collect) -> None:
        """Time is checked between chunks: no library can send while the caller's body blocks."""
        exchange, body = self._exchange, self._exchange.body
        until = time.monotonic() + step.seconds
        while body.size <= step.max_bytes:
            if (chunk := await exchange.pull()) is None:
                body.complete = True
                break
            body.push(chunk)
            if time.monotonic() >= until:
                break
        body.complete |= exchange.length == str(body.size)
        self._call.arrive()

    async def _race(self) -> tuple[_Driver[Response], Deliver | Conclusion]:
        """Drives both sides of a hedge, and ends the loser's request on the wire."""
        runtime = self._exchange.runtime
        twin = _Driver(self._exchange, self._call.fork())
        # This driver carries on in a job, and cleans up after itself there.
        mine = _Driver(self._exchange, self._call)
        vars(mine).update(vars(self))
        self.has_response = False
        sides = {runtime.spawn(side.run()): side for side in (mine, twin)}
        try:
            while True:
                await runtime.first(list(sides))
                for job in [job for job in sides if job.done()]:
                    del sides[job]
                    winner, step = job.result()
                    if step is not BEATEN or not sides:
                        return winner, step
        except BaseException:
            for side in (mine, twin):
                side._call.cancel()
            raise
        finally:
            for job, side in sides.items():
                side._call.cancel()
                runtime.interrupt(job, side.attempt if side.is_sending else None)
                job.add_done_callback(side._tidy_up)

    def _tidy_up(self, _: object) -> None:
        """A side that never started, or that won as the caller left, still has its response."""
        if self.has_response:
            self._exchange.runtime.spawn(self._discard())

    def _body(self) -> Incoming:
        if self.incoming is None:
            self.incoming = Incoming(self._exchange, self.attempt, self._call, self._seconds)
        return self.incoming

    async def _discard(self) -> None:
        if self.has_response:
            self.has_response, incoming, self.incoming = False, self.incoming, None
            # Whatever goes wrong with a connection that nobody wants is not the call's failure.
            with suppress(Exception):
                await (incoming or self.attempt).close()
