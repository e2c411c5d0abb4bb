"""Keeping keys and holds across crashes, and among processes."""

import os

from .protocol import Entry, Store, StoreError, Swap
from .worker import Job, Worker, attach

__all__ = ["Entry", "Job", "Store", "StoreError", "Swap", "Worker", "attach", "locate", "name_of"]


def name_of(store: "str | os.PathLike[str] | Store") -> str:
    """What the policy is told of the `store` option."""
    if isinstance(store, Store):
        return "own"
    if not isinstance(store, str | os.PathLike):
        raise StoreError("store must be a path, or have swap, put_entries and read_entries")
    return os.fsdecode(store)


def locate(path: str | None) -> str | None:
    """One spelling for each file, which stays right if the working directory changes."""
    if path is not None and ("://" in path or "\0" in path):
        raise StoreError("store must be the path of an SQLite file")
    return path and os.path.realpath(path)
