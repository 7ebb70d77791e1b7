"""Each question about the catalog as a few filtered listings, with every row checked here."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import Any

from dataform_catalog.catalog.blindata import wire
from dataform_catalog.catalog.blindata.decode import Row
from dataform_catalog.catalog.blindata.directory import Directory, identity
from dataform_catalog.catalog.blindata.pages import Search
from dataform_catalog.catalog.blindata.reader import Reader
from dataform_catalog.catalog.blindata.session import Session
from dataform_catalog.catalog.blindata.wire import Filters
from dataform_catalog.catalog.blindata.workers import Workers
from dataform_catalog.catalog.objects import (
    CatalogObject,
    Check,
    Entity,
    EntityKey,
    Field,
    Flow,
    Routine,
    Suite,
    System,
)
from dataform_catalog.catalog.rules import Reference


class Finder:
    """Unless `whole`, a read serves only to learn uuids, and its objects may lack their properties."""

    def __init__(self, session: Session, workers: Workers, directory: Directory) -> None:
        self._uuids = directory.uuids
        self.reader = Reader(session, workers, directory, lambda keys: self.fields(keys, whole=False))

    def systems(self, whole: bool = True) -> list[System]:
        return self.reader.objects(System, [Search({})], lambda row: True, whole)

    def named(self, kind: type, keys: Collection[EntityKey], whole: bool = True) -> list[Any]:
        """Entities or routines."""
        self.identify((System, key.system) for key in keys)
        wanted = {(self._uuids.get((System, key.system)), key[1:]) for key in keys}
        if kind is Entity:
            searches = self._searches(keys, wire.entities_in, wire.entity_named)
        else:  # Whether a routine's `search` covers its schema is not known.
            searches = self._searches(keys, lambda schema: {}, lambda key: wire.search(key.name))
        return self.reader.objects(
            kind, searches, lambda row: (row.link(wire.SYSTEM), row.key) in wanted, whole
        )

    def within(self, kind: type, system: str, schema: str | None = None) -> list[Any]:
        """Entities or routines."""
        self.identify([(System, system)])
        if (uuid := self._uuids.get((System, system))) is None:
            return []
        search = Search(wire.in_system(uuid) | wire.entities_in(schema or ""))
        return self.reader.objects(
            kind, [search], lambda row: row.link(wire.SYSTEM) == uuid and schema in (None, row.key[0])
        )

    def fields(self, entities: Collection[EntityKey], whole: bool = True, name: str = "") -> list[Field]:
        self.identify([*((Entity, key) for key in entities), *((System, key.system) for key in entities)])
        wanted = {self._uuids[Entity, key]: key for key in entities if (Entity, key) in self._uuids}
        named = wire.field_named(name) if name else {}
        searches = self._searches(wanted.values(), wire.fields_in, lambda key: wire.fields_of(key) | named)
        return self.reader.objects(
            Field, searches, lambda row: row.link(wire.ENTITY) in wanted and name in ("", row.key[0]), whole
        )

    def flows(self, scope: str | None, whole: bool = True, name: str = "") -> list[Flow]:
        def keep(row: Row) -> bool:
            return scope in (None, row.values["scope"]) and name in ("", row.key[0])

        search = Search(wire.in_scope(scope) | (wire.search(name) if name else {}))
        return self.reader.objects(Flow, [search], keep, whole)

    def suites(self, prefix: str = "") -> list[Suite]:
        # No filter covers a suite's code.
        suites: list[Suite] = self.reader.objects(Suite, [Search({})], lambda row: row.key != ("",))
        return [suite for suite in suites if suite.code.startswith(prefix)]

    def checks(self, suite: str, whole: bool = True, code: str = "") -> list[Check]:
        self.identify([(Suite, suite)])
        if (uuid := self._uuids.get((Suite, suite))) is None:
            return []
        search = Search(wire.in_suite(uuid) | (wire.check_coded(code) if code else {}))
        return self.reader.objects(
            Check, [search], lambda row: row.link(wire.SUITE) == uuid and code in ("", row.key[0]), whole
        )

    def identify(self, references: Iterable[Reference]) -> None:
        """Learns the uuids of those that exist, but for checks, which are found through their suite."""
        unknown: dict[type, set[Any]] = defaultdict(set)
        for kind, key in references:
            if (kind, key) not in self._uuids:
                unknown[kind].add(key)
        if unknown[System]:
            self.systems(whole=False)
        if unknown[Suite]:
            self.suites()
        for kind in (Entity, Routine):
            if unknown[kind]:
                self.named(kind, unknown[kind], whole=False)
        if unknown[Field]:
            self.fields({key.entity for key in unknown[Field]}, whole=False)
        for scope in {scope for scope, _ in unknown[Flow]}:
            self.flows(scope, whole=False)

    def look_up(self, obj: CatalogObject) -> str | None:
        """The uuid that one object has now, by the narrowest listing."""
        self._uuids.pop(identity(obj), None)
        if isinstance(obj, Field):
            self.fields([obj.key.entity], whole=False, name=obj.key.name)
        elif isinstance(obj, Flow):
            self.flows(obj.scope, whole=False, name=obj.name)
        elif isinstance(obj, Check):
            self.checks(obj.suite, whole=False, code=obj.code)
        else:
            self.identify([identity(obj)])
        return self._uuids.get(identity(obj))

    def _searches(
        self,
        keys: Iterable[EntityKey],
        wide: Callable[[str], Filters],
        narrow: Callable[[EntityKey], Filters],
    ) -> list[Search]:
        """One for each dataset, which can also be made table by table."""
        searches: dict[tuple[str, ...], tuple[Filters, list[Filters]]] = {}
        for key in sorted(set(keys)):
            if uuid := self._uuids.get((System, key.system)):
                filters = wire.in_system(uuid) | wide(key.schema)
                _, tables = searches.setdefault(tuple(filters.values()), (filters, []))
                tables.append(wire.in_system(uuid) | narrow(key))
        return [Search(*search) for search in searches.values()]
