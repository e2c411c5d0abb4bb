"""A started instance of the component behind a lock, and its replacement after a trap or fork."""

import itertools
import os
import threading
from collections.abc import Callable
from typing import Any

from wasmtime import WasmtimeError

from ._clock import Clock
from ._component import SETUP, Instance
from ._settings import Settings

_FLAT = (
    "begin",
    "enter",
    "arrive",
    "redirected",
    "observe",
    "finish",
    "inspect",
    "fail",
    "next",
    "cancel",
    "census",
)


class PolicyFailedError(Exception):
    """The instance that a call was in is gone."""


class Life:
    """One instance, from its `start` to a trap or a fork. A call stays with the one it entered."""

    def __init__(self, instance: Instance, clock: Clock) -> None:
        self.clock = clock
        self.ids = itertools.count(1)
        #: How to wake each call that has asked for a step.
        self.sleepers: dict[int, Callable[[], None]] = {}
        self._instance = instance
        self._functions = {name: instance.flat_function(name) for name in _FLAT}
        self._functions["supply"] = instance.function("supply")
        self._pid = os.getpid()
        self._trap: str | None = None
        # Reentrant, because the collector may cancel an abandoned call while this is held.
        self._lock = threading.RLock()

    def is_over(self) -> bool:
        return self._trap is not None or self._pid != os.getpid()

    def ask(self, name: str, *arguments: object) -> Any:
        """Calls the export `name`. The clock among `arguments` is read under the lock."""
        # Before the lock, which a forked child may have inherited from a thread that held it.
        if self._pid != os.getpid():
            raise PolicyFailedError("the process was forked")
        clock = self.clock
        with self._lock:
            if self._trap is None:
                try:
                    return self._functions[name](
                        *[clock.now() if argument is clock else argument for argument in arguments]
                    )
                except WasmtimeError as trap:
                    self._trap = str(trap).strip().rpartition("\n")[2].strip()
        while self.sleepers:
            self.wake(list(self.sleepers))
        raise PolicyFailedError(self._trap)

    def wake(self, ids: list[int]) -> None:
        for call in ids:
            if wake := self.sleepers.pop(call, None):
                wake()


class Engine:
    """Serves all the calls of the clients that share it."""

    def __init__(
        self,
        settings: Settings,
        clock: Clock,
        seed: int | None = None,
        memory_limit: int | None = None,
    ) -> None:
        self._settings, self._clock, self._memory_limit = settings, clock, memory_limit
        self._life = self._start(seed)

    def life(self) -> Life:
        """The instance for a new call. A replacement never reuses a seed."""
        if self._life.is_over():
            with SETUP:
                if self._life.is_over():
                    self._life = self._start(None)
        return self._life

    def _start(self, seed: int | None) -> Life:
        if seed is None:
            seed = int.from_bytes(os.urandom(16), "little")
        with SETUP:
            instance = Instance(self._memory_limit)
            instance.function("start")(self._settings.as_record(), *divmod(seed, 2**64), False)
            return Life(instance, self._clock)


class Engines:
    """An engine for each distinct settings, all on one clock.

    Engines outlive their clients, so that a client made for each request still honours holds.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._engines: dict[Settings, Engine] = {}

    def __getitem__(self, settings: Settings) -> Engine:
        engine = self._engines.get(settings)
        return engine or self._engines.setdefault(settings, Engine(settings, self._clock))


SHARED = Engines(Clock())

#: Pushed by `reprise.testing`. The last takes the place of `SHARED`.
STAND_INS: list[Engines] = []
