"""All that differs between blocking and async code: waits, time limits and doing two things."""

from __future__ import annotations

import asyncio
import contextvars
import threading
from abc import ABC, abstractmethod
from collections.abc import Coroutine, Sequence
from concurrent import futures
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from .timers import Alarm, Limit, LoopAlarm, Overdue, Ring, TaskLimit, ThreadAlarm, ThreadLimit

if TYPE_CHECKING:
    from .._call import Call
    from .._records import Wait
    from .exchange import Attempt

T = TypeVar("T")
#: Work that runs beside its caller, in a thread or a task.
Job: TypeAlias = "futures.Future[T] | asyncio.Future[T]"


class Runtime(ABC):
    @abstractmethod
    def alarm(self) -> Alarm: ...

    @abstractmethod
    async def wait(self, call: Call, step: Wait) -> None: ...

    @abstractmethod
    def limit(self, ring: Ring, attempt: Attempt[Any]) -> Limit:
        """A time limit for the reads of an attempt."""

    @abstractmethod
    def spawn(self, work: Coroutine[Any, Any, T]) -> Job[T]: ...

    @abstractmethod
    async def first(self, jobs: Sequence[Any]) -> None:
        """Waits until one of the jobs is done."""

    @abstractmethod
    def interrupt(self, job: Job[Any], attempt: Attempt[Any] | None) -> None:
        """Ends the I/O that `job` is doing for `attempt`."""

    async def settle(self, job: Job[Any]) -> None:  # noqa: B027
        """Waits for an interrupted job, where it is sure to end soon."""


class Blocking(Runtime):
    @staticmethod
    def run(work: Coroutine[Any, Any, T]) -> T:
        try:
            work.send(None)
        except StopIteration as finished:
            result: T = finished.value
            return result
        raise AssertionError("blocking I/O never suspends")

    def alarm(self) -> Alarm:
        return ThreadAlarm()

    async def wait(self, call: Call, step: Wait) -> None:
        call.wait(step)

    def limit(self, ring: Ring, attempt: Attempt[Any]) -> Limit:
        return ThreadLimit(ring, attempt.abort)

    def beside(self, seconds: float | None, ring: Ring, reading: Coroutine[Any, Any, T]) -> T:
        """A read that cannot be ended is left behind in a thread."""
        job = self.spawn(reading)
        while seconds is not None:
            if futures.wait([job], min(seconds, threading.TIMEOUT_MAX)).done:
                return job.result()
            seconds = ring()
        raise Overdue

    def spawn(self, work: Coroutine[Any, Any, T]) -> futures.Future[T]:
        job: futures.Future[T] = futures.Future()

        def run() -> None:
            try:
                job.set_result(self.run(work))
            except BaseException as error:
                job.set_exception(error)

        context = contextvars.copy_context()
        threading.Thread(target=context.run, args=[run], name="reprise-io", daemon=True).start()
        return job

    async def first(self, jobs: Sequence[Any]) -> None:
        futures.wait(jobs, return_when=futures.FIRST_COMPLETED)

    def interrupt(self, job: Job[Any], attempt: Attempt[Any] | None) -> None:
        if attempt is not None and not job.done():
            attempt.abort()


class Async(Runtime):
    def __init__(self) -> None:
        # A loop holds its tasks only weakly.
        self._tasks: set[asyncio.Task[Any]] = set()

    def alarm(self) -> Alarm:
        return LoopAlarm()

    async def wait(self, call: Call, step: Wait) -> None:
        await call.wait_async(step)

    def limit(self, ring: Ring, attempt: Attempt[Any]) -> Limit:
        return TaskLimit(ring)

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._forget)
        return task

    async def first(self, jobs: Sequence[Any]) -> None:
        await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)

    def interrupt(self, job: Job[Any], attempt: Attempt[Any] | None) -> None:
        job.cancel()

    async def settle(self, job: Job[Any]) -> None:
        await self.first([job])

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        # Nobody asks a hedge's loser how it failed.
        with suppress(asyncio.CancelledError):
            task.exception()


BLOCKING, ASYNC = Blocking(), Async()
