"""The catalog protocol over a Blindata tenant."""

from collections.abc import Collection, Mapping, Sequence

from dataform_catalog.calls import Pace
from dataform_catalog.catalog.blindata.calling.client import Client
from dataform_catalog.catalog.blindata.calling.routes import is_page, unlistable
from dataform_catalog.catalog.blindata.calling.workers import Workers
from dataform_catalog.catalog.blindata.directory import Directory
from dataform_catalog.catalog.blindata.reading.finder import Finder
from dataform_catalog.catalog.blindata.wire import ONE_ROW, RESOURCES
from dataform_catalog.catalog.blindata.writing.proven import Proven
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
from dataform_catalog.catalog.protocol import Catalog, Change, OnApplied, OnReplacing, Whole, unrecorded
from dataform_catalog.catalog.rules import Reference
from dataform_catalog.config import Blindata
from dataform_catalog.patience import PATIENCE, Patience


class BlindataCatalog:
    """Meant for one repository: it keeps every uuid it sees, and after an outage every call fails."""

    def __init__(
        self,
        settings: Blindata,
        patience: Patience = PATIENCE,
        pace: Pace | None = None,
        proven: Proven | None = None,
        unsortable: set[type] | None = None,
    ) -> None:
        directory = Directory()
        self._patience = patience
        self._pace = pace or Pace()
        self._proven = proven or Proven()
        self._client = Client(settings, patience, self._pace, unsortable)
        self._workers = Workers(settings.concurrency, self._client.transport)
        self._finder = Finder(self._client, self._workers, directory)
        self._writer = Writer(self._client, self._workers, directory, self._finder, self._proven)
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

    def changed_links(self, former: Mapping[Reference, Whole]) -> dict[Reference, list[str]]:
        return self._finder.changed_links(former)

    def apply(
        self, changes: Sequence[Change], on_applied: OnApplied, on_replacing: OnReplacing = unrecorded
    ) -> None:
        self._writer.apply(changes, on_applied, on_replacing)

    def fresh(self) -> Catalog:
        client = self._client
        return BlindataCatalog(client.settings, self._patience, self._pace, self._proven, client.unsortable)

    def close(self) -> None:
        self._workers.close()
        self._client.close()
