"""A started instance of the component behind a lock, and its replacement after a trap or fork."""

from __future__ import annotations

import itertools
import os
import sys
import threading
import weakref
from collections import deque
from typing import TYPE_CHECKING, Any

from wasmtime import WasmtimeError

from ._clock import Clock
from ._component import Instance
from ._settings import Settings

if TYPE_CHECKING:
    from ._call import Call
    from ._store.worker import Worker

U32 = 0xFFFF_FFFF


class PolicyFailedError(Exception):
    """The instance that a call was in is gone."""


class Engine:
    """One instance, from its `start` to a trap or a fork. A call stays with the one it entered."""

    def __init__(self, clock: Clock, seed: int | None, memory_limit: int | None) -> None:
        self.clock = clock
        #: Why it can no longer be asked, if so.
        self.failure: str | None = None
        self.calls: dict[int, Call] = {}
        #: Those of its clients' stores that are open.
        self.stores: weakref.WeakSet[Worker] = weakref.WeakSet()
        # Reentrant, because the collector may cancel an abandoned call while this is held.
        self.lock = threading.RLock()
        self._ids = itertools.count(1)
        self._dropped_clients: deque[int] = deque()
        #: To be called only under the lock, and while there is no failure.
        self.exports = Instance(memory_limit)
        if seed is None:
            seed = int.from_bytes(os.urandom(16), "little")
        self.exports["start"](Settings(), *divmod(seed % 2**128, 2**64))
        _ENGINES.add(self)

    def ask(self, name: str, *arguments: object) -> Any:
        """Calls the export `name`."""
        with self.lock:
            if self.failure is None:
                try:
                    return self.exports[name](*arguments)
                except WasmtimeError as trap:
                    self.fail(trap)
        raise PolicyFailedError(self.failure)

    def ask_now(self, name: str, *arguments: object) -> Any:
        """Calls an export whose first parameter is the time."""
        with self.lock:
            return self.ask(name, self.clock.now(), *arguments)

    def fail(self, trap: WasmtimeError) -> None:
        self.failure = str(trap).strip().rpartition("\n")[2].strip()
        self.wake(list(self.calls))

    def register(self, call: Call) -> int:
        """Gives `call` an id that is not live, by which it can be woken."""
        while self.calls.setdefault(number := next(self._ids) & U32, call) is not call:
            pass
        return number

    def wake(self, ids: list[int]) -> None:
        for number in ids:
            if call := self.calls.get(number):
                call.wake()

    def add_client(self, owner: object, settings: Settings) -> int:
        """Adds a client for as long as `owner` lives."""
        # Not removed as they are collected, which can happen anywhere, on any thread.
        with self.lock:
            while self._dropped_clients:
                self.ask("remove-client", self._dropped_clients.popleft())
        client: int = self.ask("add-client", settings)
        weakref.finalize(owner, self._dropped_clients.append, client)
        return client


class Supervisor:
    """Keeps an engine running, for the clients that share it."""

    def __init__(
        self, clock: Clock, seed: int | None = None, memory_limit: int | None = None
    ) -> None:
        self._clock, self._seed, self._memory_limit = clock, seed, memory_limit
        self._engine: Engine | None = None

    def engine(self) -> Engine:
        """The engine for a new call. A replacement never reuses a seed."""
        if self._engine is None or self._engine.failure is not None:
            with joining:
                if self._engine is None or self._engine.failure is not None:
                    seed, self._seed = self._seed, None
                    self._engine = Engine(self._clock, seed, self._memory_limit)
        return self._engine


#: Held to make an engine, or add a client to one.
joining = threading.RLock()

#: It outlives its clients, so that a client made for each request still honours holds.
SHARED = Supervisor(Clock())

#: Pushed by `reprise.testing`. The last takes the place of `SHARED`.
STAND_INS: list[Supervisor] = []

_ENGINES: weakref.WeakSet[Engine] = weakref.WeakSet()


def _abandon_engines() -> None:
    """A child would repeat its parent's nonces, and may have inherited a lock that is held."""
    joining._at_fork_reinit()  # type: ignore[attr-defined]
    for engine in _ENGINES:
        engine.failure, engine.lock = "the process was forked", threading.RLock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_abandon_engines)
