"""A preset for aiogram: `Bot(TOKEN, session=Session())`, and this module's `Dispatcher()`."""

from __future__ import annotations

import weakref
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import aiogram
import aiohttp
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.exceptions import TelegramAPIError
from aiogram.methods import TelegramMethod

from . import _updates
from ._outcome import attach_from
from ._policy import take_options
from .aiohttp import RetryMiddleware

if TYPE_CHECKING:
    from aiogram.methods.base import TelegramType

__all__ = ["Dispatcher", "Session"]

#: The library keeps only a response's status and body, and the outcome is in its headers.
_responses: ContextVar[list[aiohttp.ClientResponse]] = ContextVar("reprise.aiogram")


async def _add_key(
    request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    # A file that is fetched from a URL, to be uploaded, is no reply.
    if request.method != "POST":
        return await handler(request)
    if key := _updates.current_key():
        request.headers["reprise-key"] = key
    _responses.get([]).append(response := await handler(request))
    return response


class Session(AiohttpSession):
    """aiogram's session, with the policy. Its `timeout` applies to each attempt.

    It takes any of `reprise.Options`, and the arguments of `AiohttpSession`.
    """

    def __init__(self, **arguments: Any) -> None:
        self._retry = RetryMiddleware(**take_options(arguments, "telegram"))
        super().__init__(**arguments)
        self.policy = self._retry.policy
        """The policy that decides, for its `status` and `drain`."""

    async def create_session(self) -> aiohttp.ClientSession:
        """The aiohttp session that aiogram makes, with the middleware."""
        session = await super().create_session()
        session._middlewares = (_add_key, self._retry)
        return session

    async def make_request(
        self,
        bot: aiogram.Bot,
        method: TelegramMethod[TelegramType],
        timeout: int | None = None,
    ) -> TelegramType:
        """Makes one call of the Bot API. Its errors carry the outcome."""
        # aiogram passes this on as aiohttp's timeout, where a number would span our waits too.
        seconds = self.timeout if timeout is None else timeout
        each: Any = aiohttp.ClientTimeout(sock_connect=seconds, sock_read=seconds)
        responses: list[aiohttp.ClientResponse] = []
        token = _responses.set(responses)
        with _updates.calling(method.__api_method__, vars(method)):
            try:
                return await super().make_request(bot, method, each)
            except TelegramAPIError as error:
                attach_from(responses[-1] if responses else None, error)
                raise
            finally:
                _responses.reset(token)


#: A method that a handler returns is called after its update has been fed.
_returned: dict[int, _updates.Replies] = {}


class Dispatcher(aiogram.Dispatcher):
    """aiogram's dispatcher, under which a redelivered update posts each of its replies once."""

    async def feed_update(self, bot: aiogram.Bot, update: aiogram.types.Update, **more: Any) -> Any:
        """Handles an update, and gives its handler's calls keys that derive from it."""
        with _updates.handling(replies := _updates.Replies(update.update_id)):
            result = await super().feed_update(bot, update, **more)
        if isinstance(result, TelegramMethod):
            _returned[id(result)] = replies
            weakref.finalize(result, _returned.pop, id(result), None)
        return result

    @classmethod
    async def silent_call_request(cls, bot: aiogram.Bot, result: TelegramMethod[Any]) -> None:
        """Calls the method that a handler returned, as one more reply to its update."""
        with _updates.handling(_returned.pop(id(result), None)):
            await super().silent_call_request(bot, result)
