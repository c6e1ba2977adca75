"""SQLite files that only the user can read, that several runs share, and that say which schema they hold."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.dirs import private, state_dir
from harness.errors import HarnessError

_PATIENCE_S = 60


class Database:
    """Opened on first use. `schema` holds the statements of each version in turn.

    A `throwaway` never waits for the disk.
    """

    def __init__(self, path: Path, schema: Sequence[str], *, throwaway: bool = False) -> None:
        self.path, self._schema, self._throwaway = path, schema, throwaway
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None

    def query(self, sql: str, *values: Any) -> list[Any]:
        with self._connected() as connection:
            return connection.execute(sql, values).fetchall()

    def insert(self, sql: str, *values: Any) -> int:
        with self._connected() as connection:
            return connection.execute(sql, values).lastrowid or 0

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._connected() as connection:
            connection.executemany(sql, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._connected() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield

    def shrink(self) -> None:
        """Gives back the space of what was deleted, and leaves no copy of it in the write-ahead log."""
        with self._connected() as connection:
            connection.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                self._connection = self._connection or self._open()
                yield self._connection
            except sqlite3.DatabaseError as error:
                damaged = not isinstance(error, sqlite3.OperationalError)
                cure = "Move it away to start afresh." if damaged else "Check its permissions and the free disk space."
                raise HarnessError(f"Cannot use {self.path}: {error}. {cure}") from error

    def _open(self) -> sqlite3.Connection:
        private(state_dir())
        private(self.path.parent)
        # SQLite gives its side files this file's mode. Opening and closing it here would drop this process's locks.
        with _creating:
            if not self.path.exists():
                os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
        connection = sqlite3.connect(self.path, timeout=_PATIENCE_S, isolation_level=None, check_same_thread=False)
        try:
            connection.execute("PRAGMA synchronous = OFF")
            if self._version(connection) < len(self._schema):
                self._upgrade(connection)
            connection.execute("PRAGMA foreign_keys = ON")
            if not self._throwaway:  # with a write-ahead log, this waits for the disk only now and then
                connection.execute("PRAGMA synchronous = NORMAL")
        except BaseException:
            connection.close()
            raise
        return connection

    def _version(self, connection: sqlite3.Connection) -> int:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > len(self._schema):
            raise HarnessError(f"{self.path} was written by a newer harness (schema {version}). Upgrade harness.")
        return version

    def _upgrade(self, connection: sqlite3.Connection) -> None:
        deadline = time.monotonic() + _PATIENCE_S
        while True:
            try:
                connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:  # this switch does not wait for another run by itself
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.005)
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            for statement in ";".join(self._schema[self._version(connection) :]).split(";"):
                connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {len(self._schema)}")


_creating = threading.Lock()
