"""The one loop that does what the policy says, for every client library, sync and async.

A library supplies an `Exchange` and its `Attempt`s. The loop is a coroutine in both cases: with
blocking I/O it never suspends, and `BLOCKING.run` takes it to its end in one step.
"""

from .drive import drive
from .exchange import Attempt, Exchange
from .reader import Reader
from .runtime import ASYNC, BLOCKING
from .timers import Overdue, TaskLimit

__all__ = ["ASYNC", "BLOCKING", "Attempt", "Exchange", "Overdue", "Reader", "TaskLimit", "drive"]
