"""One retry policy for Telegram, Discord, model providers and any HTTP API.

Most programs need only one module of this package, named after their client library: `httpx`,
`httpx2`, `aiohttp`, `requests`, `openai`, `anthropic`, `telegram`, `aiogram`, `slack`,
`langchain`, `genai` or `litellm`. `Policy` is for programs that do their own I/O, and
`reprise.testing` takes the waits out of tests.
"""

from ._body import Body
from ._call import Call
from ._outcome import conclusion_of
from ._policy import Options, Policy, drain, drain_async, status
from ._records import (
    Collect,
    Conclusion,
    Deliver,
    Event,
    Failure,
    Flow,
    Fork,
    Inspect,
    Outcome,
    Population,
    Reply,
    Send,
    Status,
    Step,
    Wait,
)
from ._settings import Retry, SettingsError
from ._store import Entry, Store, StoreError, Swap

__all__ = [
    "Body",
    "Call",
    "Collect",
    "Conclusion",
    "Deliver",
    "Entry",
    "Event",
    "Failure",
    "Flow",
    "Fork",
    "Inspect",
    "Options",
    "Outcome",
    "Policy",
    "Population",
    "Reply",
    "Retry",
    "Send",
    "SettingsError",
    "Status",
    "Step",
    "Store",
    "StoreError",
    "Swap",
    "Wait",
    "conclusion_of",
    "drain",
    "drain_async",
    "status",
]
