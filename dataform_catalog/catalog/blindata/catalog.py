"""The catalog protocol over a Blindata tenant."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import TypeVar

from dataform_catalog.calls import Pace
from dataform_catalog.catalog.blindata.calling.client import Client
from dataform_catalog.catalog.blindata.calling.routes import is_page, unlistable
from dataform_catalog.catalog.blindata.calling.workers import Workers
from dataform_catalog.catalog.blindata.directory import Directory
from dataform_catalog.catalog.blindata.reading.finder import Finder
from dataform_catalog.catalog.blindata.wire import ONE_ROW, RESOURCES
from dataform_catalog.catalog.blindata.writing.read_back import Proven
from dataform_catalog.catalog.blindata.writing.results import ROWS_PER_UPLOAD, upload
from dataform_catalog.catalog.blindata.writing.writer import Writer
from dataform_catalog.catalog.objects import (
    CatalogObject,
    Check,
    Entity,
    EntityKey,
    Field,
    Flow,
    Result,
    Routine,
    Suite,
    System,
)
from dataform_catalog.catalog.protocol import Catalog, Change, OnApplied, OnReplacing, unrecorded
from dataform_catalog.config import Blindata
from dataform_catalog.patience import PATIENCE, Patience

T = TypeVar("T")
R = TypeVar("R")


class BlindataCatalog:
    """Meant for one repository: it keeps every uuid it sees, and after an outage every call fails."""

    def __init__(
        self,
        settings: Blindata,
        patience: Patience = PATIENCE,
        pace: Pace | None = None,
        proven: Proven | None = None,
    ) -> None:
        directory = Directory()
        self._patience = patience
        self._pace = pace or Pace()
        self._proven = proven or Proven()
        self._client = Client(settings, patience, self._pace)
        self._workers = Workers(settings.concurrency, self._client.transport)
        self._finder = Finder(self._client, self._workers, directory)
        self._writer = Writer(self._client, directory, self._finder, self._proven)
        self._routed: set[type] = {Result}  # Only a write can find its route.

    def require(self, kinds: Collection[type[CatalogObject]]) -> None:
        for kind in RESOURCES:
            if kind in kinds and kind not in self._routed:
                reply = self._client.get(self._client.path(kind), ONE_ROW)
                if not is_page(reply):
                    raise unlistable(self._client, kind, reply)
                self._routed.add(kind)

    def systems(self) -> list[System]:
        return self._finder.systems()

    def entities(self, keys: Collection[EntityKey]) -> list[Entity]:
        return self._finder.named(Entity, keys)

    def entities_of(self, system: str, schema: str | None = None) -> list[Entity]:
        return self._finder.within(Entity, system, schema)

    def fields(self, entities: Collection[EntityKey]) -> list[Field]:
        return self._finder.fields(entities)

    def routines(self, keys: Collection[EntityKey]) -> list[Routine]:
        return self._finder.named(Routine, keys)

    def routines_of(self, system: str) -> list[Routine]:
        return self._finder.within(Routine, system)

    def flows(self, scope: str | None = None) -> list[Flow]:
        return self._finder.flows(scope)

    def suites(self, prefix: str = "") -> list[Suite]:
        return self._finder.suites(prefix)

    def checks(self, suite: str) -> list[Check]:
        return self._finder.checks(suite)

    def apply(
        self, changes: Sequence[Change], on_applied: OnApplied, on_replacing: OnReplacing = unrecorded
    ) -> None:
        singles = {id(change): change for change in changes if not isinstance(change.after, Result)}
        self._writer.prepare(list(singles.values()))
        settle = partial(self._writer.settle, on_replacing=on_replacing)
        for trial in self._proven.trials(singles.values()):
            self._run(partial(settle, read_back=True), [singles.pop(id(trial))], on_applied)
        self._run(settle, singles.values(), on_applied)
        self._upload([change for change in changes if isinstance(change.after, Result)], on_applied)

    def fresh(self) -> Catalog:
        return BlindataCatalog(self._client.settings, self._patience, self._pace, self._proven)

    def close(self) -> None:
        self._workers.close()
        self._client.close()

    def _upload(self, changes: list[Change], on_applied: OnApplied) -> None:
        def send(batch: list[Change]) -> list[str | None]:
            return upload(
                self._client, [change.after for change in batch if isinstance(change.after, Result)]
            )

        def tell(batch: list[Change], refusals: list[str | None]) -> None:
            for change, refusal in zip(batch, refusals, strict=True):
                on_applied(change, refusal)

        for start in range(0, len(changes), ROWS_PER_UPLOAD):
            self._run(send, [changes[start : start + ROWS_PER_UPLOAD]], tell)

    def _run(self, work: Callable[[T], R], items: Iterable[T], on_done: Callable[[T, R], object]) -> None:
        """Even a single write goes to a worker, where no signal can cut it in two."""
        self._workers.run(work, items, on_done)
        self._client.transport.calls.raise_failure()
