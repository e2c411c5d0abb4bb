"""All that differs between blocking and async code: waits, time limits and doing two things."""

from __future__ import annotations

import asyncio
import contextvars
import math
import os
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Sequence
from concurrent import futures
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from .._events import log

if TYPE_CHECKING:
    from .._call import Call
    from .._records import Wait
    from .exchange import Attempt

T = TypeVar("T")
#: Work that runs beside its caller, in a thread or a task.
Job: TypeAlias = "futures.Future[T] | asyncio.Future[T]"
#: Called when an alarm is due. It gives the seconds until it is due again, or None for never.
Ring: TypeAlias = Callable[[], float | None]

# An alarm that is later than this was held up by a pause: a stopped process or a blocked loop.
_LATE_SECONDS = 0.02
# How long what came during a pause is given to be read, and how many pauses in a row are excused.
_LEAST_GRACE_SECONDS, _MOST_GRACE_SECONDS, _MOST_GRACES = 0.1, 1.0, 3
_TICK_SECONDS = 0.1
_IDLE_TICKS = 10


class Alarm(ABC):
    """A timer that is cheap to set again, and does not blame a server for our own pause."""

    _due = math.inf
    _graces = 0
    _ring: Ring | None = None

    @abstractmethod
    def set(self, seconds: float, ring: Ring) -> None: ...

    @abstractmethod
    def clear(self) -> None:
        """Once this returns, the alarm is not ringing and will not."""

    def _go_off(self, late: float) -> None:
        if (ring := self._ring) is None:
            return
        if late > _LATE_SECONDS and (graces := self._graces) < _MOST_GRACES:
            self.set(min(max(late, _LEAST_GRACE_SECONDS), _MOST_GRACE_SECONDS), ring)
            self._graces = graces + 1
        elif (seconds := ring()) is None:
            self.clear()
        else:
            self.set(seconds, ring)


class LoopAlarm(Alarm):
    _timer: asyncio.TimerHandle | None = None

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()

    def set(self, seconds: float, ring: Ring) -> None:
        self._due, self._ring, self._graces = self._loop.time() + seconds, ring, 0
        # A timer that fires early only sets the next.
        if self._timer is not None and self._timer.when() > self._due:
            self._timer.cancel()
            self._timer = None
        self._schedule()

    def clear(self) -> None:
        self._due, self._ring = math.inf, None
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _schedule(self) -> None:
        if self._timer is None and self._due < math.inf:
            self._timer = self._loop.call_at(self._due, self._fire, self._due)

    def _fire(self, was_due: float) -> None:
        self._timer = None
        if self._due > was_due:
            self._schedule()
        else:
            self._go_off(self._loop.time() - self._due)


class ThreadAlarm(Alarm):
    """Rings on one thread for the whole process, which runs only while alarms are being set."""

    def __init__(self) -> None:
        self._lock = threading.RLock()

    def set(self, seconds: float, ring: Ring) -> None:
        with self._lock:
            self._due, self._ring, self._graces = time.monotonic() + seconds, ring, 0
            _watchdog.watch(self)

    def clear(self) -> None:
        with self._lock:
            self._due, self._ring = math.inf, None
            _watchdog.alarms.discard(self)

    def check(self, late: float) -> float:
        """Rings if it is due, and says when it next is."""
        with self._lock:
            if self._due <= time.monotonic():
                try:
                    self._go_off(late)
                except Exception:
                    log.exception("a timer failed")
                    self.clear()
            return self._due


class _Watchdog:
    """Looks at its alarms ten times a second, so that setting one never has to wake it."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.alarms: set[ThreadAlarm] = set()
        self._running = threading.Lock()
        self._idle_ticks = 0

    def watch(self, alarm: ThreadAlarm) -> None:
        self.alarms.add(alarm)
        self._idle_ticks = 0
        if self._running.acquire(False):
            try:
                threading.Thread(target=self._run, name="reprise-watchdog", daemon=True).start()
            except BaseException:
                self._running.release()
                raise

    def _run(self) -> None:
        late = 0.0
        while True:
            tick_at = time.monotonic() + _TICK_SECONDS
            wake_at = min([tick_at, *(alarm.check(late) for alarm in self.alarms.copy())])
            time.sleep(max(wake_at - time.monotonic(), 0))
            late = time.monotonic() - wake_at
            self._idle_ticks += 1
            if self._idle_ticks > _IDLE_TICKS and not self.alarms:
                self._running.release()
                # An alarm may have been set just before that.
                if not (self.alarms and self._running.acquire(False)):
                    return


_watchdog = _Watchdog()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_watchdog.reset)


class Overdue(Exception):
    """A time limit of ours ran out, and ended the I/O that it was set on."""


class Interrupter:
    """A `with` block in a task that raises `Overdue` once `ring` gives no more time."""

    _is_overdue = False

    def __init__(self, seconds: float, ring: Ring = lambda: None) -> None:
        task = asyncio.current_task()
        assert task is not None, "async clients run in a task"
        self._task, self._ring, self._alarm = task, ring, LoopAlarm()
        self._cancelling = task.cancelling() if sys.version_info >= (3, 11) else 0
        self.restart(seconds)

    def restart(self, seconds: float) -> None:
        self._alarm.set(seconds, self._expire)

    def now(self) -> float:
        return self._task.get_loop().time()

    def __enter__(self) -> Interrupter:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._alarm.clear()
        if self._is_overdue:
            is_only_ours = sys.version_info < (3, 11) or self._task.uncancel() <= self._cancelling
            if is_only_ours and kind is asyncio.CancelledError:
                raise Overdue from None

    def _expire(self) -> float | None:
        if (seconds := self._ring()) is None and not self._is_overdue:
            self._is_overdue = True
            self._task.cancel()
        return seconds


class Runtime(ABC):
    @abstractmethod
    def alarm(self) -> Alarm: ...

    @abstractmethod
    async def wait(self, call: Call, step: Wait) -> None: ...

    @abstractmethod
    async def within(
        self, seconds: float, ring: Ring, attempt: Attempt[Any], reading: Coroutine[Any, Any, T]
    ) -> T:
        """Runs `reading`, and asks `ring` for more time when it is up. Raises `Overdue` on none."""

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

    async def within(
        self, seconds: float, ring: Ring, attempt: Attempt[Any], reading: Coroutine[Any, Any, T]
    ) -> T:
        if attempt.may_block():
            return self._beside(seconds, ring, reading)
        alarm, is_overdue = ThreadAlarm(), False

        def expire() -> float | None:
            nonlocal is_overdue
            if (more := ring()) is None:
                is_overdue = True
                attempt.abort()
            return more

        alarm.set(seconds, expire)
        try:
            result = await reading
        except Exception:
            if not is_overdue:
                raise
        finally:
            alarm.clear()
        # A socket that was shut down looks like a body that has ended.
        if is_overdue:
            raise Overdue
        return result

    def _beside(self, seconds: float | None, ring: Ring, reading: Coroutine[Any, Any, T]) -> T:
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

    async def within(
        self, seconds: float, ring: Ring, attempt: Attempt[Any], reading: Coroutine[Any, Any, T]
    ) -> T:
        with Interrupter(seconds, ring):
            return await reading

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
