"""Settings, and the engine that has them."""

import json
import os
from collections.abc import Callable, Mapping
from typing import TypeAlias, TypedDict

from ._body import Body
from ._call import Call
from ._clock import Clock
from ._engine import SHARED, STAND_INS, Engine, Life
from ._records import Event, Population
from ._settings import Retry, resolve

Config: TypeAlias = str | os.PathLike[str] | Mapping[str, object]


class Options(TypedDict, total=False):
    """The options that every transport and preset takes. `Policy` describes them."""

    provider: str | None
    config: Config | None
    retry: Retry | None
    on_event: Callable[[Event], object] | None


class Policy:
    """The retry policy with no I/O attached. It is safe across threads, event loops and forks.

    Policies with equal settings share one engine, and so share order, holds and limits.

    Args:
        provider: Applies one provider's rules to every call, in place of recognising each.
        config: A JSON5 file's path, in place of `REPRISE_CONFIG`; or its content as a mapping.
        config_text: The same, as JSON5 text.
        retry: Keys of the `retry` block, for every provider. They win over all else.
        on_event: Called with each wait, fallback and outcome, on the thread of its call.
        env: Variables to use in place of the process's. With none, no file is read unasked.
        isolated: Gives this policy an engine of its own, as the next three do too.
        clock: A `reprise.testing.VirtualClock`.
        seed: 128 bits that make jitter and nonces repeatable. For tests only: Discord drops
            a message whose nonce it has seen.
        memory_limit: Bytes past which the component traps: its calls fail, and it is rebuilt.

    Raises:
        SettingsError: An option, a variable or a config file is wrong.
    """

    def __init__(
        self,
        *,
        provider: str | None = None,
        config: Config | None = None,
        config_text: str | None = None,
        retry: Retry | None = None,
        on_event: Callable[[Event], object] | None = None,
        env: Mapping[str, str] | None = None,
        isolated: bool = False,
        clock: Clock | None = None,
        seed: int | None = None,
        memory_limit: int | None = None,
    ) -> None:
        if config is not None and config_text is not None:
            raise TypeError("give either config or config_text")
        if isinstance(config, Mapping):
            config, config_text = None, json.dumps(config, default=dict)
        self._hook = on_event
        self._settings = resolve(
            provider=provider,
            path=None if config is None else os.fsdecode(config),
            text=config_text,
            retry=retry or {},
            env=os.environ if env is None else env,
        )
        self._is_shared = not isolated and (clock, seed, memory_limit) == (None, None, None)
        self._engine = (
            SHARED[self._settings]
            if self._is_shared
            else Engine(self._settings, clock or Clock(), seed, memory_limit)
        )

    def call(self, method: str, url: str, headers: str = "", body: Body | None = None) -> Call:
        """Gives a request its place in line. `headers` has a `name: value` line each."""
        return Call(self._life(), self._hook, method, url, headers, body or Body())

    def census(self) -> Population:
        """Counts what the engine holds, after forgetting what has expired."""
        life = self._life()
        return Population(*life.ask("census", life.clock))

    def _life(self) -> Life:
        if STAND_INS and self._is_shared:
            return STAND_INS[-1][self._settings].life()
        return self._engine.life()
