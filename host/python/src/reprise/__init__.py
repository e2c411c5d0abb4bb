"""One retry policy for Telegram, Discord, model providers and any HTTP API.

Most programs need only a transport from `reprise.httpx` or `reprise.httpx2`, or a preset
from `reprise.telegram`, `reprise.openai` or `reprise.anthropic`. `Policy` is for programs
that do their own I/O, and `reprise.testing` takes the waits out of tests.
"""

from ._body import Body
from ._call import Call
from ._outcome import conclusion_of
from ._policy import Options, Policy
from ._records import (
    Collect,
    Conclusion,
    Event,
    Failure,
    Flow,
    Inspect,
    Outcome,
    Population,
    Reply,
    Send,
    Step,
    Wait,
)
from ._settings import Retry, SettingsError

__all__ = [
    "Body",
    "Call",
    "Collect",
    "Conclusion",
    "Event",
    "Failure",
    "Flow",
    "Inspect",
    "Options",
    "Outcome",
    "Policy",
    "Population",
    "Reply",
    "Retry",
    "Send",
    "SettingsError",
    "Step",
    "Wait",
    "conclusion_of",
]
