"""The store in an SQLite file. The Rust and JavaScript hosts use the same schema."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from .protocol import Entry, StoreError, Swap

_APPLICATION_ID, _VERSION = 0x72707273, 1
_SCHEMA = (
    "CREATE TABLE records (key TEXT PRIMARY KEY, value TEXT NOT NULL, expires REAL NOT NULL)",
    "CREATE TABLE entries (seq INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE,"
    " value TEXT NOT NULL, expires REAL NOT NULL)",
    "CREATE INDEX records_expires ON records (expires)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {_VERSION}",
)
_NEVER = 1e15
_BUSY_SECONDS = 5.0
_SWEEP_EVERY_MS = 60_000
# A sweep is cut short, so that a day's expired keys do not hold up a write.
_MOST_SWEPT = 1000


class SqliteStore:
    """One connection to one file. Its methods must not overlap."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None
        self._last_seen = 0
        self._sweep_at = 0.0
        self._connect()

    def swap(self, swap: Swap, /) -> str | None:
        return self.swap_all([swap])[0]

    def swap_all(self, swaps: Sequence[Swap]) -> list[str | None]:
        """Makes the swaps in order, and pays for one sync to the disk."""
        before = []
        with self._transaction() as (database, now):
            for key, expected, value, ttl_ms in swaps:
                query = "SELECT value FROM records WHERE key = ? AND expires > ?"
                (was,) = database.execute(query, (key, now)).fetchone() or (None,)
                if value is not None and was == expected:
                    row = key, value, min(now + ttl_ms, _NEVER)
                    database.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", row)
                before.append(was)
        return before

    def put_entries(self, entries: Sequence[Entry], /) -> None:
        with self._transaction() as (database, now):
            database.executemany(
                "INSERT OR REPLACE INTO entries (key, value, expires) VALUES (?, ?, ?)",
                [(key, value, min(now + ttl_ms, _NEVER)) for key, value, ttl_ms in entries],
            )

    def read_entries(self) -> Sequence[Entry]:
        query = "SELECT seq, key, value, expires FROM entries WHERE seq > ? ORDER BY seq"
        rows, now = self._connect().execute(query, (self._last_seen,)).fetchall(), _now()
        if rows:
            self._last_seen = rows[-1][0]
        return [Entry(key, value, end - now) for _, key, value, end in rows if end > now]

    def close(self) -> None:
        """Lets go of the file. The next operation opens it again."""
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    @contextmanager
    def _transaction(self) -> Iterator[tuple[sqlite3.Connection, float]]:
        with self._connect() as database:
            database.execute("BEGIN IMMEDIATE")
            now = _now()
            yield database, now
            if now >= self._sweep_at:
                expired = f"SELECT rowid FROM records WHERE expires <= ? LIMIT {_MOST_SWEPT}"
                swept = database.execute(f"DELETE FROM records WHERE rowid IN ({expired})", (now,))
                if swept.rowcount < _MOST_SWEPT:
                    database.execute("DELETE FROM entries WHERE expires <= ?", (now,))
                    self._sweep_at = now + _SWEEP_EVERY_MS

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            try:
                # SQLite gives its -wal and -shm files the mode of this one. A file that exists
                # is not opened here, since closing it would drop this process's locks on it.
                with suppress(FileExistsError):
                    os.close(os.open(self._path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
                self._connection = sqlite3.connect(
                    self._path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False
                )
                _prepare(self._connection)
            except (OSError, sqlite3.Error, StoreError) as error:
                self.close()
                cause = getattr(error, "strerror", None) or error
                raise StoreError(f"the store {self._path} cannot be used: {cause}") from None
        return self._connection


def _prepare(database: sqlite3.Connection) -> None:
    # Looked at before any write, so that another program's file is left as it is.
    is_new = _is_new(database)
    _use_wal(database)
    database.execute("PRAGMA synchronous = FULL")
    if is_new:
        with database:
            database.execute("BEGIN IMMEDIATE")
            for statement in _SCHEMA if _is_new(database) else ():
                database.execute(statement)
    for table in ("records", "entries"):
        database.execute(f"SELECT key, value, expires FROM {table} LIMIT 1").fetchall()


def _is_new(database: sqlite3.Connection) -> bool:
    application, version, tables = database.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if (application, version, tables) == (0, 0, 0):
        return True
    if application != _APPLICATION_ID:
        raise StoreError("it is another program's database")
    if version != _VERSION:
        raise StoreError(f"it has format version {version}, and this reprise reads {_VERSION}")
    return False


def _use_wal(database: sqlite3.Connection) -> None:
    """SQLite does not wait here for another process that is setting up the same new file."""
    until = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            database.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if "locked" not in str(error) or time.monotonic() > until:
                raise
            time.sleep(0.01)


def _now() -> float:
    return time.time() * 1e3
