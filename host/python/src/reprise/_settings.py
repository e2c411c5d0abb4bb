"""Gathering what settings come from, and reading the files that the policy asks for."""

import math
import os
from collections.abc import Mapping
from typing import Literal, NamedTuple, TypedDict

from ._component import Instance


class Retry(TypedDict, total=False):
    """The keys of a `retry` block, spelt as in a config file. See `docs/settings.md`."""

    attempts: int
    minDelayMs: float
    maxDelayMs: float
    jitter: float
    maxWaitMs: float | None
    deadlineMs: float | None
    attemptTimeoutMs: float
    firstContentTimeoutMs: float
    idleTimeoutMs: float
    outageWaitMs: float
    maxInFlight: int | None
    requestsPerMinute: float | None
    tokensPerMinute: float | None
    keyLifeMs: float
    failoverAfterMs: float
    hedgeAfterMs: float | Literal["auto"] | None
    onUnknown: Literal["report", "resend"]
    mode: Literal["auto", "sdk", "own"]


class SettingsError(ValueError):
    """An option, a variable or a config file is wrong. The message never quotes a file."""


class Settings(NamedTuple):
    """What a client runs with."""

    opaque: str = ""
    store: str | None = None

    def __repr__(self) -> str:
        """Settings can hold API keys, and error reporters print local variables."""
        return "Settings(...)"


def resolve(
    *,
    provider: str | None,
    account: str | None,
    store: str | None,
    path: str | None,
    text: str | None,
    retry: Mapping[str, object],
    env: Mapping[str, str],
) -> Settings:
    """Works out the settings in an instance of its own, whose memory goes when it does."""
    instance = Instance()
    variables = [(name, env[name]) for name in instance["variables"]() if name in env]
    options = [(key, _value(value)) for key, value in retry.items()]
    files: list[tuple[str, tuple[str, object]]] = []
    sources = (variables, path, text, provider, account, store, None, options, files)
    while True:
        match instance["resolve"](sources):
            case "ok", settings:
                return Settings(*settings)
            case "err", ("need-file", (wanted, max_bytes)):
                files.append((wanted, _read(wanted, max_bytes)))
            case "err", ("need-variable", name):
                variables.append((name, env.get(name, "")))
            case "err", (_, message):
                raise SettingsError(message)


def _value(value: object) -> tuple[str, object]:
    match value:
        case None:
            return "null", None
        case str():
            return "text", value
        case int() | float() if not isinstance(value, bool):
            try:
                return "number", float(value)
            except OverflowError:
                return "number", math.inf
        case _:
            return "other", None


def _read(path: str, max_bytes: int) -> tuple[str, object]:
    try:
        with open(path, "rb") as file:
            content = file.read(max_bytes + 1)
        if len(content) > max_bytes:
            return "too-large", None
        text = content.decode()
    except (FileNotFoundError, NotADirectoryError):
        return "missing", None
    except UnicodeDecodeError:
        return "unreadable", "it is not UTF-8 text; save it as UTF-8"
    except OSError as error:
        return "unreadable", error.strerror or type(error).__name__
    except ValueError:
        return "unreadable", "its path is not valid"
    return "found", (text, os.path.realpath(path), os.path.realpath(os.path.dirname(path)))
