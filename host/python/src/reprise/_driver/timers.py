"""Time limits on I/O, on an event loop and in blocking code. They are set for every chunk."""

from __future__ import annotations

import asyncio
import math
import os
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

from .._events import log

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
    def pause(self) -> None:
        """Once this returns, the alarm is not ringing, and will not until it is set again."""

    @abstractmethod
    def clear(self) -> None:
        """As `pause`, for an alarm that will not be set again soon."""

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
    _fires_at = math.inf

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()

    def set(self, seconds: float, ring: Ring) -> None:
        self._due, self._ring, self._graces = self._loop.time() + seconds, ring, 0
        # A timer that fires early only sets the next.
        if self._timer is None:
            self._schedule()
        elif self._fires_at > self._due:
            self._timer.cancel()
            self._schedule()

    def pause(self) -> None:
        self._due, self._ring = math.inf, None

    def clear(self) -> None:
        self._due, self._ring = math.inf, None
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _schedule(self) -> None:
        self._fires_at = self._due
        self._timer = self._loop.call_at(self._due, self._fire) if self._due < math.inf else None

    def _fire(self) -> None:
        self._timer = None
        if self._due > self._fires_at:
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
            if self not in _watchdog.alarms:
                _watchdog.watch(self)

    def pause(self) -> None:
        with self._lock:
            self._ring = None

    def clear(self) -> None:
        with self._lock:
            self._due, self._ring = math.inf, None
            _watchdog.alarms.discard(self)

    def check(self, late: float) -> float:
        """Rings if it is due, and says when it next is."""
        with self._lock:
            if self._ring is None:
                self.clear()
            elif self._due <= time.monotonic():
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


class Limit(ABC):
    """Times one `with` block after another, as in `with limit.of(seconds)`.

    When the time is up it asks `ring` for more. If there is none, it interrupts the block's I/O,
    and the block raises `Overdue`.
    """

    _is_overdue = False

    def __init__(self, alarm: Alarm, ring: Ring) -> None:
        self._alarm, self._ring = alarm, ring

    def of(self, seconds: float) -> Limit:
        """Starts the time, or starts it again."""
        self._alarm.set(seconds, self._expire)
        return self

    def close(self) -> None:
        self._alarm.clear()

    @abstractmethod
    def __enter__(self) -> None: ...

    @abstractmethod
    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None: ...

    @abstractmethod
    def _interrupt(self) -> None: ...

    def _expire(self) -> float | None:
        if (seconds := self._ring()) is None and not self._is_overdue:
            self._is_overdue = True
            self._interrupt()
        return seconds


class TaskLimit(Limit):
    """Interrupts by cancelling the task that is in the block."""

    def __init__(self, ring: Ring) -> None:
        super().__init__(LoopAlarm(), ring)

    def __enter__(self) -> None:
        task = asyncio.current_task()
        assert task is not None, "async clients run in a task"
        self._task = task
        self._cancelling = task.cancelling() if sys.version_info >= (3, 11) else 0

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._alarm.pause()
        if self._is_overdue:
            is_only_ours = sys.version_info < (3, 11) or self._task.uncancel() <= self._cancelling
            self._is_overdue = False
            if is_only_ours and kind is asyncio.CancelledError:
                raise Overdue from None

    def _interrupt(self) -> None:
        self._task.cancel()


class ThreadLimit(Limit):
    """Interrupts by calling `abort` from the watchdog's thread."""

    def __init__(self, ring: Ring, abort: Callable[[], None]) -> None:
        super().__init__(ThreadAlarm(), ring)
        self._abort = abort

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._alarm.pause()
        # Even with no error: a socket that was shut down looks like a body that has ended.
        if self._is_overdue and (kind is None or issubclass(kind, Exception)):
            raise Overdue from None

    def _interrupt(self) -> None:
        self._abort()
