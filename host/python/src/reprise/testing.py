"""Running your own tests without real waits."""

from collections.abc import Iterator
from contextlib import contextmanager

from ._clock import VirtualClock
from ._engine import STAND_INS, Supervisor

__all__ = ["VirtualClock", "no_waits"]


@contextmanager
def no_waits() -> Iterator[VirtualClock]:
    """Makes every wait pass at once, in all threads, for the length of a `with` block.

    It covers clients that were made earlier, except those with an isolated policy. Calls
    are decided as usual, by a fresh engine on a virtual clock, so no hold or learnt limit
    leaks into the block or out of it.
    """
    clock = VirtualClock()
    supervisor = Supervisor(clock)
    STAND_INS.append(supervisor)
    try:
        yield clock
    finally:
        STAND_INS.remove(supervisor)
