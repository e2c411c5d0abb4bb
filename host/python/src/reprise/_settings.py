"""Gathering what settings come from, and reading the files that the policy asks for."""

import math
import os
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypedDict

from wasmtime.component import Variant

from ._component import SETUP, Instance, record


class Retry(TypedDict, total=False):
    """The keys of a `retry` block, spelt as in a config file. See `docs/settings.md`."""

    attempts: int
    minDelayMs: float
    maxDelayMs: float
    jitter: float
    maxWaitMs: float | None
    deadlineMs: float | None
    attemptTimeoutMs: float
    outageWaitMs: float
    onUnknown: Literal["report", "resend"]
    mode: Literal["auto", "sdk", "own"]


class SettingsError(ValueError):
    """An option, a variable or a config file is wrong. The message never quotes a file."""


class Settings(NamedTuple):
    """What an engine runs with. Clients whose settings are equal share one."""

    provider: str | None
    overrides: tuple[tuple[str, str, str, object], ...]
    """Each is a provider, a key, and the case and payload of its value."""

    def as_record(self) -> object:
        overrides = [
            record(provider=provider, key=key, value=Variant(case, payload), source="")
            for provider, key, case, payload in self.overrides
        ]
        return record(provider=self.provider, overrides=overrides)


def resolve(
    *,
    provider: str | None,
    path: str | None,
    text: str | None,
    retry: Mapping[str, object],
    env: Mapping[str, str],
) -> Settings:
    """Works out the settings in an instance of its own, whose memory goes when it does."""
    instance = Instance()
    names = instance.flat_function("variables")()
    sources = record(
        variables=[(name, _scalars(env[name])) for name in names if name in env],
        config_path=path and _scalars(path),
        config_text=text and _scalars(text),
        provider=provider and _scalars(provider),
        options=[(_scalars(key), _value(value)) for key, value in retry.items()],
        files=[],
    )
    while True:
        with SETUP:
            result = instance.function("resolve")(sources)
        answer: Any = result.payload
        if result.tag == "ok":
            overrides = (
                (s.provider, s.key, s.value.tag, s.value.payload) for s in answer.overrides
            )
            return Settings(answer.provider, tuple(overrides))
        if isinstance(answer, str):
            raise SettingsError(answer)
        sources.files.append((answer.path, _read(answer.path, getattr(answer, "max-bytes"))))


def _value(value: object) -> Variant:
    match value:
        case None:
            return Variant("null")
        case str():
            return Variant("text", _scalars(value))
        case int() | float() if not isinstance(value, bool):
            try:
                return Variant("number", float(value))
            except OverflowError:
                return Variant("number", math.inf)
        case _:
            return Variant("other")


def _read(path: str, max_bytes: int) -> Variant:
    try:
        with open(path, "rb") as file:
            content = file.read(max_bytes + 1)
        if len(content) > max_bytes:
            return Variant("too-large")
        text = content.decode()
    except (FileNotFoundError, NotADirectoryError):
        return Variant("missing")
    except UnicodeDecodeError:
        return Variant("unreadable", "it is not UTF-8 text; save it as UTF-8")
    except OSError as error:
        return Variant("unreadable", _scalars(error.strerror or type(error).__name__))
    except ValueError:
        return Variant("unreadable", "its path is not valid")
    real_path, real_folder = (_scalars(os.path.realpath(p)) for p in (path, os.path.dirname(path)))
    return Variant("found", record(text=text, real_path=real_path, real_folder=real_folder))


def _scalars(text: str) -> str:
    """Replaces lone surrogates, which the environment can hold and a WIT string cannot."""
    return text.encode("utf-8", "replace").decode()
