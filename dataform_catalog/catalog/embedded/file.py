"""The embedded catalog's file: opening it, its version, and transactions."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import tenacity

from dataform_catalog.errors import InputError, OutageError, SyncError

VERSION = 1
APPLICATION_ID = int.from_bytes(b"DFCT")
LOCK_WAIT_SECONDS = 120.0
_SECONDS_PER_WAIT = 0.5
"""SQLite's own wait for a lock cannot be interrupted, so it is taken in short turns."""


class DamagedRowError(Exception):
    """Its text names the row."""


class CatalogFile:
    """One connection, shared by threads in turn. Processes take turns through SQLite's own locks.

    It keeps the rollback journal: a write-ahead log would leave files behind a reader, and switching to
    one does not wait for other processes.
    """

    def __init__(self, path: Path, lock_wait: float = LOCK_WAIT_SECONDS) -> None:
        self.path = path
        self.lock_wait = lock_wait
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
            with self._begin("EXCLUSIVE") as connection:
                if not self._has_schema(connection):
                    _create_schema(connection)
                yield connection

    def close(self) -> None:
        with self._lock:
            if self._connection is not None:
                self._connection.close()
                self._connection = None

    def _begin(self, mode: str) -> sqlite3.Connection:
        """Takes the transaction's lock at once, so that no later statement waits."""
        if self._connection is None:
            wait = min(self.lock_wait, _SECONDS_PER_WAIT)
            self._connection = sqlite3.connect(
                self.path, timeout=wait, isolation_level=None, check_same_thread=False
            )
            self._connection.execute("PRAGMA foreign_keys = ON")
        for attempt in tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: _code(error) == sqlite3.SQLITE_BUSY),
            stop=tenacity.stop_after_delay(self.lock_wait),
            reraise=True,
        ):
            with attempt:
                self._connection.rollback()
                self._connection.execute(f"BEGIN {mode}")
                self._connection.execute("PRAGMA user_version").fetchall()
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
        except DamagedRowError as error:
            raise InputError(
                f"{self.path} is damaged: {error} cannot be read. It was left as it is. "
                "Mend or delete that row, or move the file away and sync again."
            ) from error
        except OSError as error:
            raise self._unusable(error.strerror or str(error)) from error
        except sqlite3.DatabaseError as error:
            code = _code(error)
            # Text that is not UTF-8 fails outside SQLite, so without a code.
            if code in (0, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):
                raise self._not_a_catalog() from error
            if code == sqlite3.SQLITE_BUSY:
                raise OutageError(
                    f"Another process kept {self.path} locked for {self.lock_wait:g} seconds. "
                    "Close whatever has it open, then run again."
                ) from error
            raise self._unusable(str(error)) from error

    def _unusable(self, cause: str) -> SyncError:
        return SyncError(
            f"Cannot use the catalog at {self.path}: {cause}. "
            "Check that catalog.path names a file, in a folder that can be written and has room."
        )


def _code(error: BaseException) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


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
