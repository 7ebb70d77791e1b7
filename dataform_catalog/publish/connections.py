"""Opens the catalog for each repository of a run, and stops trying once it is known to be down."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from dataform_catalog.catalog.backends import open_catalog
from dataform_catalog.catalog.overlay import Overlay
from dataform_catalog.catalog.protocol import Catalog
from dataform_catalog.config import Config
from dataform_catalog.errors import OutageError, SyncError
from dataform_catalog.patience import Patience
from dataform_catalog.publish.apply import Publisher
from dataform_catalog.publish.journal.writer import Journal
from dataform_catalog.publish.outcome import Observer
from dataform_catalog.publish.stored import Stored


class Connections:
    def __init__(
        self, config: Config, patience: Patience, observer: Observer, journal: Journal | None
    ) -> None:
        """With no journal it is a dry run."""
        self._config = config
        self._patience = patience
        self._observer = observer
        self._journal = journal
        self._first = open_catalog(config, patience)
        self._overlay = None if journal else Overlay(self._first)
        self._failure: SyncError | None = None
        self._outages: list[float] = []
        """The seconds that each repository lost to an outage, since the catalog last stored something."""

    @contextmanager
    def open(self) -> Iterator[Publisher]:
        """A fresh client each time, as a client remembers the ids of all that it has seen."""
        if self._failure:
            raise self._failure
        with closing(self._first.fresh()) as catalog:
            stored = Stored(self._overlay or catalog, self._config)
            try:
                stored.systems()
            except SyncError as error:
                self._failure = error  # It is down or refuses the key, whatever the repository.
                raise
            yield Publisher(stored, self._observer, self._journal)

    @contextmanager
    def watching(self, publisher: Publisher) -> Iterator[None]:
        """Around one layer. A service that answers reads may still fail every write."""
        started = time.monotonic()
        try:
            yield
        except OutageError as error:
            if publisher.has_written:
                self._outages.clear()
            else:
                self._outages.append(time.monotonic() - started)
            if (
                len(self._outages) > 1
                and sum(self._outages) > self._patience.attempts * self._patience.timeout
            ):
                self._failure = error
            raise
        if publisher.has_written:
            self._outages.clear()

    @property
    def previewed(self) -> Catalog:
        """The catalog as a dry run would have left it."""
        return self._overlay or self._first

    def close(self) -> None:
        self._first.close()
