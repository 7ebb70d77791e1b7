"""Opens the catalog for each repository of a sweep, and stops trying once it is known to be down."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from dataform_catalog.catalog.backends import open_catalog
from dataform_catalog.catalog.overlay import Overlay
from dataform_catalog.config import Config
from dataform_catalog.errors import OutageError, SyncError
from dataform_catalog.patience import Patience
from dataform_catalog.publish.apply import Publisher
from dataform_catalog.publish.outcome import Observer
from dataform_catalog.publish.stored import Stored


class Connections:
    def __init__(self, config: Config, patience: Patience, observer: Observer, *, dry_run: bool) -> None:
        self._config = config
        self._patience = patience
        self._observer = observer
        self._first = open_catalog(config, patience)
        self._overlay = Overlay(self._first) if dry_run else None
        self._failure: SyncError | None = None
        self._outages: list[float] = []
        """The seconds that each of the latest repositories took, for as long as all met an outage."""

    @contextmanager
    def open(self) -> Iterator[Publisher]:
        """A fresh client each time, as a client remembers the ids of all that it has seen."""
        if self._failure:
            raise self._failure
        started = time.monotonic()
        with closing(open_catalog(self._config, self._patience)) as catalog:
            stored = Stored(self._overlay or catalog, self._config)
            try:
                stored.systems()
            except SyncError as error:
                self._failure = error  # It is down or refuses the key, whatever the repository.
                raise
            try:
                yield Publisher(stored, self._observer)
            except OutageError as error:
                self._note_outage(error, time.monotonic() - started)
                raise
            self._outages.clear()

    def close(self) -> None:
        self._first.close()

    def _note_outage(self, error: OutageError, seconds: float) -> None:
        """A service that answers reads may still fail every write."""
        self._outages.append(seconds)
        if len(self._outages) > 1 and sum(self._outages) > self._patience.attempts * self._patience.timeout:
            self._failure = error
