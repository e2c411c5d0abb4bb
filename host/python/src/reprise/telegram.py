"""A preset for python-telegram-bot: `reprise.telegram.builder().token(TOKEN).build()`."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import httpx
from telegram import Bot, Update
from telegram._utils.defaultvalue import DefaultValue
from telegram.error import TelegramError
from telegram.ext import Application, ApplicationBuilder, Updater
from telegram.request import BaseRequest, HTTPXRequest, RequestData

from . import _updates
from ._outcome import attach_from
from ._policy import Policy
from .httpx import AsyncRetryTransport

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._policy import Options

__all__ = ["builder", "request"]

# The library's 5 s would make a slow send `unknown`. The policy's own limit is the shorter now.
_PATIENT_SECONDS = 300.0
_PATIENT_PHASES = ("read_timeout", "write_timeout", "media_write_timeout")

#: The library keeps only a response's status and body, and the outcome is in its headers.
_responses: ContextVar[list[httpx.Response]] = ContextVar("reprise.telegram")


async def _add_key(outgoing: httpx.Request) -> None:
    if key := _updates.current_key():
        outgoing.headers["reprise-key"] = key


async def _keep(response: httpx.Response) -> None:
    _responses.get([]).append(response)


class _Request(HTTPXRequest):
    __slots__ = ()

    def __init__(self, policy: Policy, **arguments: Any) -> None:
        limits = httpx.Limits(max_connections=arguments.pop("connection_pool_size"))
        proxy, is_http2 = arguments.pop("proxy"), arguments.get("http_version", "1.1") != "1.1"
        if socket_options := arguments.pop("socket_options", None):
            inner = httpx.AsyncHTTPTransport(
                limits=limits, proxy=proxy, http2=is_http2, socket_options=socket_options
            )
            transport = AsyncRetryTransport(inner, policy=policy)
        else:
            transport = AsyncRetryTransport(
                policy=policy, limits=limits, proxy=proxy, http2=is_http2
            )
        hooks = {"request": [_add_key], "response": [_keep]}
        super().__init__(**arguments, httpx_kwargs={"transport": transport, "event_hooks": hooks})

    async def _request_wrapper(
        self,
        url: str,
        method: str,
        request_data: RequestData | None = None,
        *more: Any,
        **named: Any,
    ) -> bytes:
        responses: list[httpx.Response] = []
        # A file is downloaded with a GET.
        name = url.rpartition("/")[2] if method == "POST" else "getFile"
        token = _responses.set(responses)
        with _updates.calling(name, request_data.parameters if request_data else {}):
            try:
                return await super()._request_wrapper(url, method, request_data, *more, **named)
            except TelegramError as error:
                attach_from(responses[-1] if responses else None, error)
                raise
            finally:
                _responses.reset(token)


def request(
    *,
    connection_pool_size: int = 256,
    read_timeout: float = _PATIENT_SECONDS,
    proxy: str | None = None,
    **options: Unpack[Options],
) -> HTTPXRequest:
    """A request object for `telegram.Bot`, with the policy.

    The first three arguments are those of `HTTPXRequest`. Timeouts apply to each attempt, and
    not to the waits between them. A send whose reply outlasts `read_timeout` ends `unknown`.
    """
    timeouts = dict.fromkeys(_PATIENT_PHASES, _PATIENT_SECONDS) | {"read_timeout": read_timeout}
    return _Request(
        _policy(options), connection_pool_size=connection_pool_size, proxy=proxy, **timeouts
    )


class _Builder(ApplicationBuilder[Any, Any, Any, Any, Any, Any]):
    """Makes its own request objects as late as the library does, so every setter still works."""

    __slots__ = ("_policy",)

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self._policy = policy

    def build(self) -> Application[Any, Any, Any, Any, Any, Any]:
        if isinstance(self._bot, Bot) or isinstance(self._updater, Updater):
            raise RuntimeError("give a bot of your own reprise.telegram.request() instead")
        chosen = self._application_class
        base: Any = DefaultValue.get_value(chosen)

        class KeyedApplication(base):  # type: ignore[misc]
            __slots__ = ()

            async def process_update(self, update: object) -> None:
                replies = _updates.Replies(update.update_id) if isinstance(update, Update) else None
                with _updates.handling(replies):
                    await super().process_update(update)

        KeyedApplication.__name__ = KeyedApplication.__qualname__ = base.__name__
        self._application_class = KeyedApplication
        try:
            return super().build()
        finally:
            self._application_class = chosen

    def _build_request(self, get_updates: bool) -> BaseRequest:
        prefix = "_get_updates_" if get_updates else "_"
        if isinstance(given := getattr(self, f"{prefix}request"), BaseRequest):
            return given
        # `getUpdates` adds its own wait to the read timeout, so the library's suits it.
        arguments: dict[str, object] = {"connection_pool_size": 256, "proxy": None}
        arguments |= {} if get_updates else dict.fromkeys(_PATIENT_PHASES, _PATIENT_SECONDS)
        others = ("connect_timeout", "pool_timeout", "socket_options", "http_version")
        for name in {*arguments, *_PATIENT_PHASES, *others}:
            value = getattr(self, prefix + name, DefaultValue(None))
            if not isinstance(value, DefaultValue):
                arguments[name] = value
        return _Request(self._policy, **arguments)


def builder(**options: Unpack[Options]) -> ApplicationBuilder[Any, Any, Any, Any, Any, Any]:
    """`Application.builder()`, with the policy on both ordinary calls and `getUpdates`.

    Calls that a handler makes get keys from its update, so a redelivered update posts each
    of its replies once.
    """
    return _Builder(_policy(options))


def _policy(options: Options) -> Policy:
    chosen: Options = {"provider": "telegram", **options}
    return Policy(**chosen)
