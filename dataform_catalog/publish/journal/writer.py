"""Saves one run's changes."""

import os
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from dataform_catalog.calls import Calls
from dataform_catalog.catalog.objects import Result
from dataform_catalog.catalog.protocol import UNCONFIRMED, Change
from dataform_catalog.catalog.rules import Reference, identity
from dataform_catalog.config import Config
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.errors import SyncError
from dataform_catalog.patience import PATIENCE
from dataform_catalog.publish.journal.lines import Header, change_line, void_line
from dataform_catalog.publish.journal.runs import (
    FILE_NAME,
    INCOMPLETE,
    all_runs,
    catalog_id,
    delete,
    explained,
    journal_root,
)

_LINES_PER_WRITE = 5000
_TIDYING_SECONDS = 2.0
"""A run that is being stopped does not wait longer for a bucket."""
_REMEDY = "Set journal.path to a folder or bucket that can be written and has room."


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


class Journal:
    """It touches nothing until there is a change to save. Threads share it."""

    def __init__(self, config: Config, run_id: str, reverts: str | None = None) -> None:
        self.run_id = run_id
        self.unavailable: Diagnostic | None = None
        """Set once the default path could not be written. The run then goes on without a journal."""
        self._config = config
        self._is_bucket = not isinstance(config.journal.path, Path)
        self._header = Header(catalog=catalog_id(config), writer=secrets.token_hex(4), reverts=reverts)
        self._lock = threading.RLock()
        self._files: list[Path] = []
        self._can_append = False
        self._latest = datetime.now(UTC)
        self._saved = self._voided = 0

    @property
    def has_changes(self) -> bool:
        return self._saved > self._voided and not self.unavailable

    @contextmanager
    def saving(self, changes: Sequence[Change]) -> Iterator["Batch"]:
        """Send `changes` within this block, and tell the batch what the catalog says of them."""
        batch = Batch(self, changes)
        try:
            yield batch
        finally:
            self._void(batch.not_made())

    def save(self, changes: Sequence[Change]) -> range:
        """Their numbers, once they are on disk."""
        with self._lock:
            numbers = range(self._saved, self._saved + len(changes))
            self._saved = numbers.stop
        if not changes or self.unavailable:
            return numbers
        try:
            for start in range(0, len(changes), _LINES_PER_WRITE):
                part = slice(start, start + _LINES_PER_WRITE)
                self._write(list(map(change_line, numbers[part], changes[part])), PATIENCE.timeout)
        except SyncError as error:
            with self._lock:
                self._voided += len(changes)
            if self._config.journal.is_configured:
                raise SyncError(f"{error} Nothing is changed without it. {_REMEDY}") from None
            with suppress(OSError):
                (journal_root(self._config) / self.run_id / INCOMPLETE).touch()
            message = f"{error} `revert` cannot take this run back."
            self.unavailable = Diagnostic(Code.JOURNAL_UNAVAILABLE, message, _REMEDY, subject="journal.path")
            return numbers
        if numbers.start == 0:
            with suppress(SyncError):  # The next run tries again.
                self._attempt(self._delete_expired, PATIENCE.timeout)
        return numbers

    def _void(self, numbers: list[int]) -> None:
        """A failure costs little: `revert` finds that the catalog does not have these changes."""
        if not numbers or self.unavailable:
            return
        self._voided += len(numbers)
        with suppress(SyncError):
            if self.has_changes:
                self._write([void_line(numbers)], _TIDYING_SECONDS)
            else:
                files, self._files, self._can_append = tuple(self._files), [], False
                self._attempt(lambda: delete(files), _TIDYING_SECONDS)

    def _write(self, lines: list[str], seconds: float) -> None:
        text = "".join(f"{line}\n" for line in lines)
        write = self._upload if self._is_bucket else self._append
        self._attempt(lambda: write(text), seconds)

    def _attempt(self, work: Callable[[], None], seconds: float) -> None:
        with explained("write", self._config):
            if self._is_bucket:
                Calls(replace(PATIENCE, timeout=seconds)).bounded(work)
            else:
                work()

    def _upload(self, text: str) -> None:
        """An object in a bucket cannot grow, so each write is a new one."""
        self._new_file().write_bytes(f"{self._header.model_dump_json()}\n{text}".encode())

    def _append(self, text: str) -> None:
        with self._lock:
            if not self._can_append:
                self._new_file().parent.mkdir(parents=True, exist_ok=True)
                text = f"{self._header.model_dump_json()}\n{text}"
            self._can_append = False  # A write that fails can leave half a line.
            with self._files[-1].open("ab") as file:
                file.write(text.encode())
                file.flush()
                os.fsync(file.fileno())
            self._can_append = True

    def _new_file(self) -> Path:
        with self._lock:
            self._latest = max(datetime.now(UTC), self._latest + timedelta(microseconds=1))
            self._files.append(journal_root(self._config) / self.run_id / self._latest.strftime(FILE_NAME))
            return self._files[-1]

    def _delete_expired(self) -> None:
        oldest = datetime.now(UTC) - timedelta(days=self._config.journal.keep_days)
        in_use = (self.run_id, self._header.reverts)  # A revert that fails is run again.
        for run in all_runs(self._config):
            with suppress(SyncError):
                if run.began < oldest and run.id not in in_use and run.is_of(self._config):
                    delete((*run.files, run.files[0].with_name(INCOMPLETE)))


class Batch:
    """Changes that are sent together.

    Creations and updates are saved ahead, in one write. The catalog then says what each update or removal
    really replaces, which is saved only if it differs: a removal always does, as it brings the whole object.
    """

    def __init__(self, journal: Journal, changes: Sequence[Change]) -> None:
        self._journal = journal
        # A result replaces nothing, and cannot be taken back.
        ahead = [change for change in changes if change.after and not isinstance(change.after, Result)]
        self._unsent = {
            identity(change.subject): (number, change)
            for number, change in zip(journal.save(ahead), ahead, strict=True)
        }
        self._sent: dict[Reference, list[int]] = {}
        self._not_made: list[int] = []

    def replacing(self, changes: Sequence[Change]) -> None:
        unsaved = []
        for change in changes:
            key = identity(change.subject)
            number, planned = self._unsent.pop(key, (0, None))
            if planned == change:
                self._sent[key] = [number]
                continue
            if planned:
                self._not_made.append(number)
            unsaved.append(change)
        for number, change in zip(self._journal.save(unsaved), unsaved, strict=True):
            self._sent.setdefault(identity(change.subject), []).append(number)

    def settled(self, change: Change, refusal: str | None) -> None:
        if refusal not in (None, UNCONFIRMED):
            self._not_made += self._sent.pop(identity(change.subject), [])
        elif change.before is None:
            self._unsent.pop(identity(change.subject), None)

    def not_made(self) -> list[int]:
        return [*self._not_made, *(number for number, _ in self._unsent.copy().values())]
