"""Each question about the catalog as a few filtered listings, with every row checked here."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter
from typing import Any

from dataform_catalog.catalog.blindata import wire
from dataform_catalog.catalog.blindata.calling.client import Client, RefusedError
from dataform_catalog.catalog.blindata.calling.workers import Workers
from dataform_catalog.catalog.blindata.decode import to_object, to_row
from dataform_catalog.catalog.blindata.directory import Directory
from dataform_catalog.catalog.blindata.reading.links import Links
from dataform_catalog.catalog.blindata.reading.omitted import Omitted
from dataform_catalog.catalog.blindata.reading.pages import Keep, Pages, Search, by_dataset
from dataform_catalog.catalog.blindata.wire import RESOURCES, Json
from dataform_catalog.catalog.objects import (
    UNREADABLE,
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
from dataform_catalog.catalog.protocol import Whole
from dataform_catalog.catalog.rules import Reference, identity


class Finder:
    """Unless `whole`, a read serves only to learn uuids, and its objects may lack their properties."""

    def __init__(self, client: Client, workers: Workers, directory: Directory) -> None:
        self._client = client
        self._workers = workers
        self._directory = directory
        self._uuids = directory.uuids
        self._pages = Pages(client, workers, directory)
        self._links = Links(client, workers, self._pages, directory)
        self._omitted = Omitted(client, workers, self._pages, directory)

    def systems(self, whole: bool = True) -> list[System]:
        return self._objects(System, [Search({})], lambda row: True, whole)

    def named(self, kind: type, keys: Collection[EntityKey], whole: bool = True) -> list[Any]:
        """Entities or routines."""
        self.identify((System, key.system) for key in keys)
        systems = self._uuids[System]
        wanted = {(systems[key.system], key[1:]) for key in keys if key.system in systems}
        if kind is Entity:
            searches = by_dataset(keys, systems, wire.entities_in, wire.entity_named)
        else:  # Whether a routine's `search` covers its schema is not known.
            searches = by_dataset(keys, systems, lambda schema: {}, lambda key: wire.search(key.name))
        return self._objects(kind, searches, lambda row: (row.parent, row.key) in wanted, whole)

    def within(self, kind: type, system: str, schema: str | None = None) -> list[Any]:
        """Entities or routines."""
        self.identify([(System, system)])
        if (uuid := self._uuids[System].get(system)) is None:
            return []
        search = Search(wire.in_system(uuid) | wire.entities_in(schema or ""))
        return self._objects(kind, [search], lambda row: row.parent == uuid and schema in (None, row.schema))

    def fields(self, entities: Collection[EntityKey], whole: bool = True, name: str = "") -> list[Field]:
        self.identify([*((Entity, key) for key in entities), *((System, key.system) for key in entities)])
        wanted = {uuid: key for key in entities if (uuid := self._uuids[Entity].get(key))}
        named = wire.field_named(name) if name else {}
        searches = by_dataset(
            wanted.values(), self._uuids[System], wire.fields_in, lambda key: wire.fields_of(key) | named
        )
        return self._objects(
            Field, searches, lambda row: row.parent in wanted and name in ("", row.name), whole
        )

    def flows(self, scope: str | None, name: str = "") -> list[Flow]:
        """Always whole, since a flow's identity holds a property."""
        search = Search(wire.in_scope(scope) | (wire.search(name) if name else {}))
        return self._objects(
            Flow, [search], lambda row: scope in (None, row.scope) and name in ("", row.name)
        )

    def suites(self, prefix: str = "") -> list[Suite]:
        # No filter covers a suite's code.
        suites: list[Suite] = self._objects(Suite, [Search({})], lambda row: bool(row.name))
        return [suite for suite in suites if suite.code.startswith(prefix)]

    def checks(self, suite: str, whole: bool = True, code: str = "") -> list[Check]:
        self.identify([(Suite, suite)])
        if (uuid := self._uuids[Suite].get(suite)) is None:
            return []
        search = Search(wire.in_suite(uuid) | (wire.check_coded(code) if code else {}))
        return self._objects(
            Check, [search], lambda row: row.parent == uuid and code in ("", row.name), whole
        )

    def changed_links(self, former: Mapping[Reference, Whole]) -> dict[Reference, list[str]]:
        """Each object is read on its own, since a list may leave them out."""

        def compare(reference: Reference) -> list[str]:
            with suppress(RefusedError):  # What cannot be read cannot be written either.
                uuid = self._directory.uuid(reference)
                if raw := uuid and self._client.read(reference[0], uuid):
                    old, new = wire.team_and_links(former[reference]), wire.team_and_links(raw)
                    return [name for name in old | new if old.get(name) != new.get(name)]
            return []

        return dict(self._workers.map(compare, former))

    def identify(self, references: Iterable[Reference]) -> None:
        """Learns the uuids of those that exist, but for checks, which are found through their suite."""
        unknown: dict[type, set[Any]] = defaultdict(set)
        for kind, key in references:
            if key not in self._uuids[kind]:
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
        for scope in {key.scope for key in unknown[Flow]}:
            self.flows(scope)

    def seen(self, obj: CatalogObject) -> str | None:
        """The uuid of the stored object that creating this one would double, as far as is known."""
        return next(filter(None, map(self._directory.uuid, _identities(obj))), None)

    def look_up(self, obj: CatalogObject) -> str | None:
        """The same as of now, by the narrowest listing."""
        for reference in _identities(obj):
            self._directory.forget(reference)
        if isinstance(obj, Field):
            self.fields([obj.key.entity], whole=False, name=obj.key.name)
        elif isinstance(obj, Flow):
            self.flows(None, name=obj.name)
        elif isinstance(obj, Check):
            self.checks(obj.suite, whole=False, code=obj.code)
        else:
            self.identify([identity(obj)])
        return self.seen(obj)

    def decode(self, obj: CatalogObject, raw: Json) -> Any:
        """`obj` as it is now, given a fresh copy of its JSON."""
        kind = type(obj)
        row = to_row(kind, raw, self._directory)
        self._links.resolve(kind, [row])
        stored = to_object(kind, row, self._directory)
        return replace(stored, twin=obj.twin) if stored and isinstance(obj, Flow) else stored

    def _objects(self, kind: type, searches: Sequence[Search], keep: Keep, whole: bool = True) -> list[Any]:
        rows = self._pages.rows(kind, searches, keep)
        if whole and RESOURCES[kind].has_properties:
            rows = self._omitted.completed(kind, rows)
        self._links.resolve(kind, rows)
        # Of twins, which a server without natural keys allows, every run must take the same one.
        rows.sort(key=attrgetter("uuid"))
        found: dict[Any, Any] = {}
        twins: Counter[Any] = Counter()
        while rows:  # Each row is freed as its object is made.
            row = rows.pop()
            if obj := to_object(kind, row, self._directory):
                if kind is Flow and (key := identity(obj)[1]) in found:  # Flows are removed, so each counts.
                    twins[key] += 1
                    obj = replace(obj, twin=twins[key])
                if row.properties and UNREADABLE in row.properties:
                    self._directory.unreadable[row.uuid] = obj
                found[self._directory.remember(obj, row.uuid)] = obj
        return list(found.values())


def _identities(obj: CatalogObject) -> list[Reference]:
    """A flow may have been stored without its properties or its scope, by a tenant that ignored them."""
    kind, key = identity(obj)
    if kind is not Flow:
        return [(kind, key)]
    return [
        (kind, key._replace(scope=scope, action_id=action))
        for scope in (key.scope, None)
        for action in (key.action_id, None)
    ]
