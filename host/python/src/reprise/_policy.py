"""A client of the engine: its settings, its store and its listener."""

import asyncio
import json
import os
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import TypeAlias, TypedDict, cast

from . import _store
from ._body import Body
from ._call import Call
from ._clock import Clock
from ._engine import SHARED, STAND_INS, Engine, PolicyFailedError, Supervisor, joining
from ._records import Event, Population, Status
from ._settings import Retry, resolve
from ._store import Store

Config: TypeAlias = str | os.PathLike[str] | Mapping[str, object]

# How often a drain looks for calls that are left.
_DRAIN_POLL_SECONDS = 0.01


class Options(TypedDict, total=False):
    """The options that every transport and preset takes. `Policy` describes them."""

    provider: str | None
    account: str | None
    config: Config | None
    retry: Retry | None
    store: str | os.PathLike[str] | Store | None
    on_event: Callable[[Event], object] | None


class Policy:
    """The retry policy with no I/O attached. It is safe across threads, event loops and forks.

    All the policies in a process share one engine, and so share order, holds and limits.

    Args:
        provider: The name of a profile to apply to every call, in place of recognising each.
        account: Which of a channel's accounts in an OpenClaw file this is.
        config: A JSON5 file's path, in place of `REPRISE_CONFIG`; or its content as a mapping.
        config_text: The same, as JSON5 text.
        retry: Keys of the `retry` block, for every provider. They win over files and variables.
        store: The SQLite file that keeps keys and holds, in place of `REPRISE_STORE`; or a
            `reprise.Store` of your own.
        on_event: Called with each wait, fallback, hedge and outcome. It must not block.
        env: Variables to use in place of the process's. With none, no file is read unasked.
        isolated: Gives this policy an engine of its own, as the next three do too.
        clock: A `reprise.testing.VirtualClock`.
        seed: 128 bits that make jitter and nonces repeatable. For tests only: Discord drops
            a message whose nonce it has seen.
        memory_limit: Bytes past which the component traps: its calls fail, and it is rebuilt.

    Raises:
        SettingsError: An option, a variable or a config file is wrong, or the store is unusable.
    """

    def __init__(
        self,
        *,
        provider: str | None = None,
        account: str | None = None,
        config: Config | None = None,
        config_text: str | None = None,
        retry: Retry | None = None,
        store: str | os.PathLike[str] | Store | None = None,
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
            account=account,
            store=None if store is None else _store.name_of(store),
            path=None if config is None else os.fsdecode(config),
            text=config_text,
            retry=retry or {},
            env=os.environ if env is None else env,
        )
        self._store = store if isinstance(store, Store) else _store.locate(self._settings.store)
        is_shared = not isolated and (clock, seed, memory_limit) == (None, None, None)
        self._supervisor = SHARED if is_shared else Supervisor(clock or Clock(), seed, memory_limit)
        self._is_closed = False
        #: Its id and its open store in each engine that it has joined.
        self._clients: weakref.WeakKeyDictionary[Engine, tuple[int, _store.Worker | None]]
        self._clients = weakref.WeakKeyDictionary()
        self._join(self._supervisor.engine())
        _POLICIES.add(self)

    def call(self, method: str, url: str, headers: str = "", body: Body | None = None) -> Call:
        """Gives a request its place in line. `headers` has a `name: value` line each."""
        if body is None:
            body = Body()
        elif body.content_type and "content-type:" not in headers.lower():
            headers = f"content-type: {body.content_type}\n{headers}".rstrip("\n")
        engine = self._engine()
        client, store = self._clients.get(engine) or self._join(engine)
        call = Call(self, engine, store, body)
        call.enter(method, url, headers, client)
        return call

    def census(self) -> Population:
        """Counts what the engine holds, after forgetting what has expired."""
        return Population(*self._engine().ask_now("census"))

    def status(self) -> Status:
        """Says why the engine's calls are slow: each scope's limit, backlog and time left."""
        return _status(self._engine())

    def close(self) -> None:
        """From now on, a call of this policy's that would wait ends `deferred` instead."""
        self._is_closed = True
        for engine, (client, _) in list(self._clients.items()):
            with suppress(PolicyFailedError):
                engine.wake(engine.ask("close", client))

    def drain(self, grace: float = 10.0, timeout: float = 30.0) -> bool:
        """As `reprise.drain`, for this policy's calls alone."""
        return _drain([self], grace, timeout)

    async def drain_async(self, grace: float = 10.0, timeout: float = 30.0) -> bool:
        """As `drain`, on the running asyncio loop."""
        return await _drain_async([self], grace, timeout)

    def _engine(self) -> Engine:
        is_replaced = STAND_INS and self._supervisor is SHARED
        return (STAND_INS[-1] if is_replaced else self._supervisor).engine()

    def _join(self, engine: Engine) -> "tuple[int, _store.Worker | None]":
        with joining:
            if engine not in self._clients:
                store = None if self._store is None else _store.attach(self._store, engine, self)
                client = engine.add_client(self, self._settings)
                if self._is_closed:
                    engine.ask("close", client)
                self._clients[engine] = client, store
            return self._clients[engine]


_POLICIES: weakref.WeakSet[Policy] = weakref.WeakSet()


def policy_from(policy: Policy | None, options: Options) -> Policy:
    """The policy of a transport, which is given either one or the options for one."""
    if policy is not None and options:
        raise TypeError(f"set {', '.join(options)} on the policy")
    return policy or Policy(**options)


def take_options(arguments: dict[str, object], provider: str | None) -> Options:
    """Takes our options out of the keyword arguments for a library's own class."""
    ours = {name: arguments.pop(name) for name in Options.__annotations__ if name in arguments}
    return cast("Options", {"provider": provider, **ours})


def status() -> Status:
    """Says why this process's calls are slow: each scope's limit, backlog and time left."""
    return _status((STAND_INS[-1] if STAND_INS else SHARED).engine())


def drain(grace: float = 10.0, timeout: float = 30.0) -> bool:
    """Lets every client's calls end before the process does. Returns whether they all did.

    Calls go on as usual for up to `grace` seconds. From then on a call that would wait ends
    `deferred`, and those in flight are waited for, until `timeout` seconds have passed in all.
    """
    return _drain(list(_POLICIES), grace, timeout)


async def drain_async(grace: float = 10.0, timeout: float = 30.0) -> bool:
    """As `drain`, on the running asyncio loop."""
    return await _drain_async(list(_POLICIES), grace, timeout)


def _status(engine: Engine) -> Status:
    return cast("Status", json.loads(engine.ask_now("status")))


def _drain(policies: list[Policy], grace: float, limit: float) -> bool:
    for seconds in _pauses(policies, grace, limit):
        time.sleep(seconds)
    return not _are_busy(policies)


async def _drain_async(policies: list[Policy], grace: float, limit: float) -> bool:
    for seconds in _pauses(policies, grace, limit):
        await asyncio.sleep(seconds)
    return not _are_busy(policies)


def _pauses(policies: list[Policy], grace: float, limit: float) -> Iterator[float]:
    started = time.monotonic()
    for seconds in (min(grace, limit), limit):
        while _are_busy(policies) and time.monotonic() - started < seconds:
            yield _DRAIN_POLL_SECONDS
        for policy in policies:
            policy.close()


def _are_busy(policies: list[Policy]) -> bool:
    owners = set(policies)
    clients = [client for policy in policies for client in list(policy._clients.items())]
    engines = {engine for engine, _ in clients if engine.failure is None}
    return any(store and store.is_busy() for _, (_, store) in clients) or any(
        call.policy in owners for engine in engines for call in list(engine.calls.values())
    )
