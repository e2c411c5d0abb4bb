"""The thread that does all of one store's I/O, so that no event loop waits for a disk."""

from __future__ import annotations

import atexit
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from .._engine import Engine, PolicyFailedError
from .._events import log
from .protocol import Entry, Store, StoreError, Swap

if TYPE_CHECKING:
    from .sqlite import SqliteStore

_TICK_SECONDS = 0.25
# How long a process that is exiting waits for its last writes.
_EXIT_SECONDS = 6.0


class Job:
    """A swap to make, if any, and whom to wake once it and every earlier write is durable."""

    #: The policy's `swapped`.
    result: tuple[str, str | None] | None = None

    def __init__(self, swap: Swap | None, wake: Callable[[], None], is_last: bool) -> None:
        self.swap, self.wake, self.is_last = swap, wake, is_last


class Worker:
    """Serves one store for as long as a policy uses it."""

    def __init__(self, name: str | int, store: Store, file: SqliteStore | None) -> None:
        self._name, self._store, self._file = name, store, file
        self._users: weakref.WeakSet[object] = weakref.WeakSet()
        self._engines: weakref.WeakSet[Engine] = weakref.WeakSet()
        self._queue: SimpleQueue[Job | list[Entry]] = SimpleQueue()
        #: Every entry in force and when it ends, for an engine that joins later.
        self._known: dict[str, tuple[str, float]] = {}
        self._is_failing = self._is_writing = False
        #: Held while the store is in use.
        self.lock = threading.RLock()

    def swap(self, swap: tuple[Any, ...], wake: Callable[[], None]) -> Job:
        """Answers the step `store`."""
        self._queue.put(job := Job(Swap(*swap), wake, is_last=False))
        return job

    def record(self, swap: tuple[Any, ...] | None, wake: Callable[[], None]) -> Job:
        """Writes a call's result. The policy does not hear of a failure, so it is logged."""
        self._queue.put(job := Job(Swap(*swap) if swap else None, wake, is_last=True))
        return job

    def put(self, entries: list[tuple[str, str, float]]) -> None:
        self._queue.put([Entry(*entry) for entry in entries])

    def is_busy(self) -> bool:
        return self._is_writing or not self._queue.empty()

    def join(self, engine: Engine) -> None:
        """Tells an engine what the store holds, before the engine's first call that uses it."""
        with self.lock:
            if engine in self._engines:
                return
            try:
                self._read()
            except Exception as error:
                raise StoreError(f"the store cannot be read: {error}") from error
            now = time.monotonic()
            held = [(key, value, (end - now) * 1e3) for key, (value, end) in self._known.items()]
            engine.wake(engine.ask_now("merge", [entry for entry in held if entry[2] > 0]))
            self._engines.add(engine)
            engine.stores.add(self)
            if entries := engine.ask_now("share", True):
                self.put(entries)

    def _write(self, first: Job | list[Entry]) -> None:
        """Writes `first`, and all that is queued behind it."""
        with self.lock:
            items = [first, *(self._queue.get_nowait() for _ in range(self._queue.qsize()))]
            if entries := [entry for item in items if isinstance(item, list) for entry in item]:
                self._try(self._store.put_entries, entries)
            jobs = [item for item in items if isinstance(item, Job)]
            results = iter(self._swap_all([job.swap for job in jobs if job.swap]))
            self._is_writing = False
        for job in jobs:
            job.result = next(results) if job.swap else ("was", None)
            if job.result[0] == "failed":
                what = "a result was not recorded" if job.is_last else "a keyed call cannot go on"
                log.error("the store failed, so %s: %s", what, job.result[1])
            job.wake()

    def release_file(self) -> None:
        if self._file is not None:
            self._file.close()

    def run(self) -> None:
        while not self._retire():
            tick_at = time.monotonic() + _TICK_SECONDS
            with suppress(Empty):
                while (left := tick_at - time.monotonic()) > 0:
                    item = self._queue.get(timeout=left)
                    self._is_writing = True
                    self._write(item)
                    del item
            self._tick()

    def _retire(self) -> bool:
        with _registry:
            if self._users or not self._queue.empty():
                return False
            del _WORKERS[self._name]
        with self.lock:
            for engine in self._engines:
                engine.stores.discard(self)
            self.release_file()
        return True

    def _tick(self) -> None:
        with self.lock:
            for engine in self._engines:
                with suppress(PolicyFailedError):
                    # After a failure the store may have missed any of them.
                    entries = engine.ask_now("share", self._is_failing)
                    for store in list(engine.stores) if entries else ():
                        store.put(entries)
            self._try(self._read)

    def _read(self) -> None:
        entries, now = self._store.read_entries(), time.monotonic()
        if not entries:
            return
        self._known = {key: known for key, known in self._known.items() if known[1] > now}
        self._known.update((key, (value, now + ttl_ms / 1e3)) for key, value, ttl_ms in entries)
        for engine in self._engines:
            with suppress(PolicyFailedError):
                engine.wake(engine.ask_now("merge", entries))

    def _swap_all(self, swaps: list[Swap]) -> list[tuple[str, str | None]]:
        if self._file is not None and swaps:
            try:
                return [("was", was) for was in self._file.swap_all(swaps)]
            except Exception as error:
                return [("failed", str(error))] * len(swaps)
        return [self._swap(swap) for swap in swaps]

    def _swap(self, swap: Swap) -> tuple[str, str | None]:
        try:
            was = self._store.swap(swap)
        except Exception as error:
            return "failed", f"{type(error).__name__}: {error}"
        if not isinstance(was, str | None):
            return "failed", f"swap gave {type(was).__name__}, and not str or None"
        return "was", was

    def _try(self, operation: Callable[..., None], *arguments: object) -> None:
        """Calls go on without shared holds. A failure that lasts is logged once."""
        try:
            operation(*arguments)
        except Exception as error:
            if not self._is_failing:
                log.error("the store failed, so holds are not being shared: %s", error)
            self._is_failing = True
        else:
            # Reading can work while writing does not.
            self._is_failing &= not arguments


_registry = threading.RLock()
_WORKERS: dict[str | int, Worker] = {}


def attach(store: str | Store, engine: Engine, user: object) -> Worker:
    """The worker for a file or a store of the user's own. It runs while any `user` lives."""
    name = store if isinstance(store, str) else id(store)
    with _registry:
        if (worker := _WORKERS.get(name)) is None:
            if isinstance(store, str):
                from .sqlite import SqliteStore

                file = SqliteStore(store)
                worker = Worker(name, file, file)
            else:
                worker = Worker(name, store, None)
            _WORKERS[name] = worker
            threading.Thread(target=worker.run, name="reprise-store", daemon=True).start()
        worker._users.add(user)
    worker.join(engine)
    return worker


@atexit.register
def _flush_all() -> None:
    for worker in list(_WORKERS.values()):
        worker.record(None, (written := threading.Event()).set)
        written.wait(_EXIT_SECONDS)


def _before_fork() -> None:
    """An SQLite connection that is open across a fork can corrupt its file."""
    _registry.acquire()
    for worker in _WORKERS.values():
        worker.lock.acquire()
        worker.release_file()


def _after_fork(is_child: bool) -> None:
    for worker in _WORKERS.values():
        worker.lock.release()
    if is_child:
        _WORKERS.clear()
    _registry.release()


if sys.platform != "win32":
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(False),
        after_in_child=lambda: _after_fork(True),
    )
