"""Presets for slack_sdk: `reprise.slack.WebClient(token)`, and `AsyncWebClient` alike.

`WebClient` needs httpx. `AsyncWebClient` needs aiohttp, as slack_sdk's own does.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._slack.asynchronous import AsyncWebClient
    from ._slack.blocking import WebClient

__all__ = ["AsyncWebClient", "WebClient"]


def __getattr__(name: str) -> Any:
    """Imports only the HTTP library that the chosen client needs."""
    if name == "WebClient":
        from ._slack.blocking import WebClient

        return WebClient
    if name == "AsyncWebClient":
        from ._slack.asynchronous import AsyncWebClient

        return AsyncWebClient
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
