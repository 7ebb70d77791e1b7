"""The embedded catalog's file: opening it, its version, and transactions."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from dataform_catalog.errors import InputError, OutageError, SyncError

VERSION = 1
APPLICATION_ID = int.from_bytes(b"DFCT")
LOCK_WAIT_SECONDS = 120.0


class CatalogFile:
    """One connection, shared by threads in turn. Processes take turns through SQLite's own locks.

    It keeps the rollback journal: a write-ahead log would leave files behind a reader, and switching to
    one does not wait for other processes.
    """

    def __init__(self, path: Path, lock_wait: float = LOCK_WAIT_SECONDS) -> None:
        self.path = path
        self._lock_wait = lock_wait
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection | None]:
        """A consistent view, or None while nothing was ever written."""
        with self._lock, self._explained():
            if self._connection is None and not self.path.exists():
                yield None
                return
            with self._begin("DEFERRED") as connection:
                yield connection if self._has_schema(connection) else None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._explained():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self._begin("IMMEDIATE") as connection:
                if not self._has_schema(connection):
                    _create_schema(connection)
                yield connection

    def close(self) -> None:
        with self._lock:
            if self._connection is not None:
                self._connection.close()
                self._connection = None

    def _begin(self, mode: str) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = sqlite3.connect(
                self.path, timeout=self._lock_wait, isolation_level=None, check_same_thread=False
            )
            self._connection.execute("PRAGMA foreign_keys = ON")
        self._connection.execute(f"BEGIN {mode}")
        return self._connection

    def _has_schema(self, connection: sqlite3.Connection) -> bool:
        application, version, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        # SQLite takes a file of one byte for an empty database.
        if (application, version, tables) == (0, 0, 0) and self.path.stat().st_size != 1:
            return False
        if application != APPLICATION_ID:
            raise self._not_a_catalog()
        if version > VERSION:
            raise InputError(
                f"{self.path} was written by a newer dataform-catalog (catalog version {version}; this one "
                f"reads {VERSION}). Upgrade dataform-catalog, or set catalog.path to another file."
            )
        return True

    def _not_a_catalog(self) -> InputError:
        return InputError(
            f"{self.path} is not a catalog of dataform-catalog, or it is damaged. It was left as it is. "
            "Set catalog.path to another file, or move this one away and sync again."
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._unusable(error.strerror or str(error)) from error
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):
                raise self._not_a_catalog() from error
            if code == sqlite3.SQLITE_BUSY:
                raise OutageError(
                    f"Another process kept {self.path} locked for {self._lock_wait:g} seconds. "
                    "Close whatever has it open, then run again."
                ) from error
            raise self._unusable(str(error)) from error

    def _unusable(self, cause: str) -> SyncError:
        return SyncError(
            f"Cannot use the catalog at {self.path}: {cause}. "
            "Check that catalog.path names a file, in a folder that can be written and has room."
        )


def _create_schema(connection: sqlite3.Connection) -> None:
    # One statement at a time, since `executescript` would commit and let another process in.
    statement = ""
    for line in files(__package__).joinpath("schema.sql").read_text("utf-8").splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            connection.execute(statement)
            statement = ""
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {VERSION}")
