"""The time that the policy is told: milliseconds since the Unix epoch."""

import time


class Clock:
    """A monotonic clock that was set to the wall clock once."""

    def __init__(self) -> None:
        self._offset = time.time() - time.monotonic()

    def now(self) -> float:
        """The time, in milliseconds since the epoch."""
        return (self._offset + time.monotonic()) * 1e3

    def approach(self, until: float) -> float:
        """Starts a wait, and gives the real seconds that it has to last."""
        return max(until - self.now(), 0.0) / 1e3


class VirtualClock(Clock):
    """A clock that stands still, and jumps over each wait."""

    def __init__(self, epoch_ms: float | None = None) -> None:
        self._now = time.time() * 1e3 if epoch_ms is None else float(epoch_ms)

    def now(self) -> float:
        """The time, in milliseconds since the epoch."""
        return self._now

    def approach(self, until: float) -> float:
        """Jumps to the end of a wait, which leaves no real seconds to sit out."""
        self._now = max(self._now, until)
        return 0.0

    def advance(self, seconds: float) -> None:
        """Moves the time on, for instance past a cool-down."""
        self.approach(self._now + seconds * 1e3)
