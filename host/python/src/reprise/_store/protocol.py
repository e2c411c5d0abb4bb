"""What a store must do. Only the policy looks inside keys and values."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from .._settings import SettingsError


class StoreError(SettingsError):
    """The store cannot be opened, or is not one that this version reads."""


class Swap(NamedTuple):
    """A compare-and-swap on one record. A record that has expired is absent."""

    key: str
    expected: str | None
    """Nothing is written unless the record has this value, or is absent for None."""
    value: str | None
    """The new value. With None the record is only read."""
    ttl_ms: float
    """How long the new value lives. It may be infinity."""


class Entry(NamedTuple):
    """Something that processes tell one another, such as a hold."""

    key: str
    """An entry replaces an earlier one with the same key."""
    value: str
    ttl_ms: float
    """How much longer it holds."""


@runtime_checkable
class Store(Protocol):
    """A store of your own. Its methods may block, and are called one at a time, off your threads.

    An exception from `swap` means that the keyed call is not sent.
    """

    def swap(self, swap: Swap, /) -> str | None:
        """Makes the swap atomically and durably, and gives the record's value before it."""

    def put_entries(self, entries: Sequence[Entry], /) -> None:
        """Keeps entries for every process to read."""

    def read_entries(self) -> Sequence[Entry]:
        """Gives the entries in force. It may leave out those that it has given before."""
