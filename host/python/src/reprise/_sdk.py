"""What the presets for the model SDKs have in common."""

from typing import Generic, TypeVar

from typing_extensions import NotRequired, TypedDict

from ._policy import Options

Client = TypeVar("Client")

#: The size of pool that the OpenAI and Anthropic SDKs give themselves.
LIMITS = {"max_connections": 1000, "max_keepalive_connections": 100}


class Arguments(TypedDict, Generic[Client]):
    """Keyword arguments for an SDK's client."""

    http_client: Client
    max_retries: NotRequired[int]


def with_defaults(provider: str | None, options: Options) -> Options:
    """Makes the retries ours, unless the caller chose a mode."""
    return {
        "provider": provider,
        **options,
        "retry": {"mode": "own", **(options.get("retry") or {})},
    }


def owns_retries(options: Options) -> bool:
    return (options.get("retry") or {}).get("mode") == "own"


def arguments(http_client: Client, options: Options) -> Arguments[Client]:
    """Switches the SDK's retries off if they are ours.

    The policy tells an SDK not to retry, but cannot once a response has been handed over,
    and an SDK also resends a request whose response body breaks off.
    """
    if owns_retries(options):
        return {"http_client": http_client, "max_retries": 0}
    return {"http_client": http_client}
