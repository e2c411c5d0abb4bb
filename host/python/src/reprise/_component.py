"""Compiling the policy component once, and making instances of it."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from wasmtime import Config, Engine, Store, WasmtimeError
from wasmtime.component import Component, Linker

from ._abi import Signature

_INTERFACE = "reprise:retry/policy@0.2.0"

#: Held while wasmtime may use state of the whole process: to compile, and to make, bind or free
#: an instance. A fork waits for it, so that no child inherits a held lock.
SETUP = threading.RLock()

if sys.platform != "win32":
    os.register_at_fork(
        before=SETUP.acquire, after_in_parent=SETUP.release, after_in_child=SETUP.release
    )

_SIGNATURES: dict[str, Signature] = {}


class Instance(dict[str, Callable[..., Any]]):
    """One instance of the component: its exports by name. Calls into it must not overlap."""

    def __init__(self, memory_limit: int | None = None) -> None:
        with SETUP:
            engine, component = _load()
            self._store = Store(engine)
            if memory_limit is not None:
                self._store.set_limits(memory_size=memory_limit)
            self._instance = Linker(engine).instantiate(self._store, component)
            self._interface = component.get_export_index(_INTERFACE)

    def __del__(self, setup: AbstractContextManager[object] = SETUP) -> None:
        with setup:
            if store := getattr(self, "_store", None):
                store.close()

    def __missing__(self, name: str) -> Callable[..., Any]:
        """Binds an export when it is first used, which most never are."""
        with SETUP:
            index = self._instance.get_export_index(self._store, name, self._interface)
            function = None if index is None else self._instance.get_func(self._store, index)
            if function is None:
                raise WasmtimeError(f"the component does not export {name} from {_INTERFACE}")
            if name not in _SIGNATURES:
                _SIGNATURES[name] = Signature(function.type(self._store))
            return self.setdefault(name, _SIGNATURES[name].bind(function, self._store))


@cache
def _load() -> tuple[Engine, Component]:
    caching = _config()
    # With no folder to cache in, each process compiles for itself.
    with suppress(WasmtimeError):
        caching.cache = True
    # The cache has a thread that lives as long as its engine, and would make every later
    # fork a multi-threaded one. So the code moves to an engine that has no cache.
    wasm = Path(__file__).with_name("policy.wasm")
    with Engine(caching) as compiler, Component.from_file(compiler, wasm) as compiled:
        code = compiled.serialize()
    engine = Engine(_config())
    return engine, Component.deserialize(engine, code)


def _config() -> Config:
    config = Config()
    # Neither the compiler's thread pool nor a Mach port survives a fork.
    config.parallel_compilation = False
    if sys.platform == "darwin":
        config.macos_use_mach_ports = False
    return config
