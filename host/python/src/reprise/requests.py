"""An adapter for requests: `session = reprise.requests.session()`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import requests
from requests.adapters import DEFAULT_POOLSIZE, HTTPAdapter

from ._driver import BLOCKING, drive
from ._policy import Options, Policy, policy_from
from ._requests.connections import tracking
from ._requests.exchange import RequestsExchange

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["RetryAdapter", "session"]


class RetryAdapter(HTTPAdapter):
    """Gives a `requests.Session` the retry policy. Mount it for `http://` and `https://`.

    To sign each attempt, override `add_headers`.

    Args:
        policy: A ready `reprise.Policy`, in place of `options`.
        pool_connections, pool_maxsize, pool_block: As `HTTPAdapter` takes them.
        options: Any of `reprise.Options`, as for `reprise.Policy`.

    Raises:
        reprise.SettingsError: An option, a variable or a config file is wrong.
    """

    def __init__(
        self,
        *,
        policy: Policy | None = None,
        pool_connections: int = DEFAULT_POOLSIZE,
        pool_maxsize: int = DEFAULT_POOLSIZE,
        pool_block: bool = False,
        **options: Unpack[Options],
    ) -> None:
        self.policy = policy_from(policy, options)
        """The policy that decides, for its `status` and `drain`."""
        super().__init__(pool_connections, pool_maxsize, 0, pool_block)

    def send(
        self,
        request: requests.PreparedRequest,
        stream: bool = False,
        timeout: Any = None,
        verify: Any = True,
        cert: Any = None,
        proxies: Any = None,
    ) -> requests.Response:
        """Sends a request as often as the policy says, and gives the last response."""

        def send_once(attempt: requests.PreparedRequest, limit: Any) -> requests.Response:
            return HTTPAdapter.send(self, attempt, True, limit, verify, cert, proxies)

        return BLOCKING.run(drive(self.policy, RequestsExchange(self, request, timeout, send_once)))

    def get_connection_with_tls_context(self, *arguments: Any, **options: Any) -> Any:
        """The usual pool, whose connections tell how far each request got."""
        pool: Any = super().get_connection_with_tls_context(*arguments, **options)
        pool.ConnectionCls = tracking(pool.ConnectionCls)
        return pool


def session(**options: Unpack[Options]) -> requests.Session:
    """A `requests.Session` with a `RetryAdapter` for every URL."""
    made, adapter = requests.Session(), RetryAdapter(**options)
    for prefix in ("http://", "https://"):
        made.mount(prefix, adapter)
    return made
