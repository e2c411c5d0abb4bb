"""What the presets for the model SDKs have in common."""

from typing import Generic, TypeVar

from typing_extensions import NotRequired, TypedDict

from ._policy import Options

Client = TypeVar("Client")


class Arguments(TypedDict, Generic[Client]):
    """Keyword arguments for an SDK's client."""

    http_client: Client
    max_retries: NotRequired[int]


def with_defaults(provider: str, options: Options) -> Options:
    """Makes the retries ours, unless the caller chose a mode."""
    return {
        "provider": provider,
        **options,
        "retry": {"mode": "own", **(options.get("retry") or {})},
    }


def arguments(http_client: Client, options: Options) -> Arguments[Client]:
    """Switches the SDK's retries off if they are ours.

    The policy tells an SDK not to retry, but cannot once a response has been handed over,
    and an SDK also resends a request whose response body breaks off.
    """
    if (options.get("retry") or {}).get("mode") == "own":
        return {"http_client": http_client, "max_retries": 0}
    return {"http_client": http_client}
