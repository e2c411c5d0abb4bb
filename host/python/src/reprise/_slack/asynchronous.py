"""slack_sdk's `AsyncWebClient`, with the middleware on each of its requests."""

from __future__ import annotations

from typing import Any

import aiohttp
from slack_sdk.web import async_client
from slack_sdk.web.file_upload_v2_result import FileUploadV2Result

from .._policy import take_options
from ..aiohttp import RetryMiddleware


class AsyncWebClient(async_client.AsyncWebClient):
    """slack_sdk's `AsyncWebClient`, with the policy. Its `timeout` applies to each attempt.

    It takes any of `reprise.Options`, and the arguments of slack_sdk's own but `retry_handlers`.
    """

    def __init__(self, *arguments: Any, **named: Any) -> None:
        self._retry = RetryMiddleware(**take_options(named, "slack"))
        self.policy = self._retry.policy
        """The policy that decides, for its `status` and `drain`."""
        super().__init__(*arguments, retry_handlers=[], **named)  # type: ignore[misc]

    async def _request(self, *, http_verb: str, api_url: str, req_args: Any) -> dict[str, Any]:
        # A request's middlewares replace its session's.
        theirs = getattr(self.session, "_middlewares", None) or ()
        each = aiohttp.ClientTimeout(sock_connect=self.timeout, sock_read=self.timeout)
        ours = {"middlewares": (*theirs, self._retry), "timeout": each}
        return await super()._request(  # type: ignore[no-untyped-call, no-any-return, unused-ignore]
            http_verb=http_verb, api_url=api_url, req_args=req_args | ours
        )

    async def _upload_file(
        self, *, url: str, data: bytes, proxy: str | None, ssl: Any, **_: Any
    ) -> FileUploadV2Result:
        arguments = {"data": data, "proxy": proxy, "ssl": ssl}
        result = await self._request(http_verb="POST", api_url=url, req_args=arguments)
        return FileUploadV2Result(status=result["status_code"], body=result["data"])
