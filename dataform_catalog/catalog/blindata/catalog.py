"""The catalog protocol over a Blindata tenant."""

from collections.abc import Collection, Sequence

from dataform_catalog.catalog.blindata.directory import Directory
from dataform_catalog.catalog.blindata.finder import Finder
from dataform_catalog.catalog.blindata.results import upload
from dataform_catalog.catalog.blindata.routes import ONE_ROW, is_page, unlistable
from dataform_catalog.catalog.blindata.session import Session
from dataform_catalog.catalog.blindata.wire import RESOURCES
from dataform_catalog.catalog.blindata.workers import Workers
from dataform_catalog.catalog.blindata.writer import Writer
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
from dataform_catalog.catalog.protocol import Change, OnApplied
from dataform_catalog.config import Blindata
from dataform_catalog.patience import PATIENCE, Patience


class BlindataCatalog:
    """Meant for one run: it keeps every uuid it sees, and after an outage it fails every call at once."""

    def __init__(self, settings: Blindata, patience: Patience = PATIENCE) -> None:
        directory = Directory()
        self._session = Session(settings, patience)
        self._workers = Workers(settings.concurrency)
        self._finder = Finder(self._session, self._workers, directory)
        self._writer = Writer(self._session, directory, self._finder)
        self._routed: set[type] = {Result}  # Only a write can find its route.

    def require(self, kinds: Collection[type[CatalogObject]]) -> None:
        for kind in RESOURCES:
            if kind in kinds and kind not in self._routed:
                reply = self._session.get(self._session.path(kind), ONE_ROW)
                if not is_page(reply):
                    raise unlistable(self._session, kind, reply)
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

    def apply(self, changes: Sequence[Change], on_applied: OnApplied) -> None:
        singles = [change for change in changes if not isinstance(change.after, Result)]
        self._writer.prepare(singles)
        for change, refusal in self._workers.each(self._writer.settle, singles):
            on_applied(change, refusal)
        bulk = [(change, change.after) for change in changes if isinstance(change.after, Result)]
        refusals = upload(self._session, [result for _, result in bulk])
        for (change, _), refusal in zip(bulk, refusals, strict=True):
            on_applied(change, refusal)

    def close(self) -> None:
        self._workers.close()
        self._session.close()
