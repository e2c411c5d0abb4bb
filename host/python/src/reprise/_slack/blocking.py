"""slack_sdk's `WebClient`, sending through httpx in place of urllib."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from typing import Any
from urllib.error import URLError
from urllib.request import Request

import httpx
import slack_sdk
from slack_sdk.web.file_upload_v2_result import FileUploadV2Result

from .._policy import take_options
from ..httpx import RetryTransport


class WebClient(slack_sdk.WebClient):
    """slack_sdk's `WebClient`, with the policy. Its `timeout` applies to each attempt.

    It takes any of `reprise.Options`, and the arguments of slack_sdk's own but `retry_handlers`.
    """

    def __init__(self, *arguments: Any, **named: Any) -> None:
        options = take_options(named, "slack")
        super().__init__(*arguments, retry_handlers=[], **named)  # type: ignore[misc]
        transport = RetryTransport(proxy=self.proxy, verify=self.ssl, **options)
        self.policy = transport.policy
        """The policy that decides, for its `status` and `drain`."""
        self._http = httpx.Client(transport=transport)
        # The library's client has no `close`.
        weakref.finalize(self, self._http.close)

    def _perform_urllib_http_request_internal(self, url: str, req: Request) -> dict[str, Any]:
        response = self._post(url, req.data, dict(req.header_items()))
        is_binary = response.headers.get("content-type", "").startswith("application/gzip")
        # Callers of the library look a header up as Slack spells it, or in lower case.
        headers = {name.decode(): value.decode("latin-1") for name, value in response.headers.raw}
        if wait := response.headers.get("retry-after"):
            headers |= {"Retry-After": wait, "retry-after": wait}
        body = response.content if is_binary else response.text
        return {"status": response.status_code, "headers": headers, "body": body}

    def _upload_file(self, *, url: str, data: bytes, **_: Any) -> FileUploadV2Result:
        response = self._post(url, data, {})
        return FileUploadV2Result(status=response.status_code, body=response.text)

    def _post(self, url: str, content: Any, headers: Mapping[str, object]) -> httpx.Response:
        texts = {name: str(value) for name, value in headers.items()}
        try:
            return self._http.post(url, content=content, headers=texts, timeout=self.timeout)
        except httpx.TimeoutException as error:
            raise TimeoutError(str(error)) from error
        except httpx.TransportError as error:
            raise URLError(str(error)) from error
