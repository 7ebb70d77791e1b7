"""Stored objects from listings: with their links resolved, and their properties even if lists omit them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from dataform_catalog.catalog.blindata.decode import Row, to_object, to_properties, to_row
from dataform_catalog.catalog.blindata.directory import Directory
from dataform_catalog.catalog.blindata.pages import Keep, Pages, Search
from dataform_catalog.catalog.blindata.session import Session
from dataform_catalog.catalog.blindata.wire import RESOURCES, Json
from dataform_catalog.catalog.blindata.workers import Workers
from dataform_catalog.catalog.objects import Check, Entity, EntityKey, Field, Flow, System
from dataform_catalog.errors import SyncError

SAMPLE_SIZE = 3

_WITNESS: dict[type, type] = {Entity: System, Field: Entity}
"""Kinds that often have no property at all, and the kind whose lists show how theirs behave."""


class Reader:
    def __init__(
        self,
        session: Session,
        workers: Workers,
        directory: Directory,
        identify_fields: Callable[[Collection[EntityKey]], object],
    ) -> None:
        self._session = session
        self._workers = workers
        self._directory = directory
        self._identify_fields = identify_fields
        self._pages = Pages(session, workers, directory)
        self._lists_are_whole: dict[type, bool] = {}

    def objects(self, kind: type, searches: Sequence[Search], keep: Keep, whole: bool = True) -> list[Any]:
        """Unless `whole`, properties may be missing: that is enough to learn uuids."""
        rows = self._pages.rows(kind, searches, keep)
        self._resolve_links(kind, rows)
        found: dict[object, tuple[Row, Any]] = {}
        # Of twins, which a server without natural keys allows, every run must take the same one.
        for row in sorted(rows, key=lambda row: row.uuid, reverse=True):
            if obj := to_object(kind, row, self._directory):
                self._directory.remember(obj, row.uuid)
                found[(obj.scope, obj.name, obj.source, obj.target) if kind is Flow else obj.key] = row, obj
        if whole and RESOURCES[kind].has_properties:
            fetched = self._omitted_properties(kind, [row for row, _ in found.values()])
            return [
                replace(obj, properties=fetched[row.uuid]) if fetched.get(row.uuid) else obj
                for row, obj in found.values()
            ]
        return [obj for _, obj in found.values()]

    def raw(self, kind: type, uuid: str) -> Json | None:
        """The whole stored object. None if it is gone, or a team rule hides it."""
        reply = self._session.get(self._session.path(kind, uuid))
        if reply.status in (403, 404, 410):
            return None
        if not (reply.ok and isinstance(reply.body, dict) and reply.body.get("uuid") == uuid):
            raise SyncError(
                f"GET {self._session.path(kind, uuid)} did not give that object: it answered "
                f"{self._session.describe(reply)}. Run `dataform-catalog doctor` to check the routes."
            )
        return reply.body

    def decode(self, kind: type, raw: Json) -> Any:
        row = to_row(kind, raw, self._directory)
        self._resolve_links(kind, [row])
        return to_object(kind, row, self._directory)

    def _resolve_links(self, kind: type, rows: list[Row]) -> None:
        """Learns the keys behind links that hold only a uuid."""
        links = RESOURCES[kind].links
        for linked in dict.fromkeys(links.values()):
            names = [name for name in links if links[name] is linked]
            unknown = self._unknown(linked, names, rows)
            if linked is Field and len(unknown) > SAMPLE_SIZE:
                self._identify_fields(self._entities_beside(kind, rows, unknown))
                unknown = self._unknown(linked, names, rows)
            self._resolve(linked, unknown)

    def _resolve(self, kind: type, uuids: set[str]) -> None:
        answers = self._workers.each(lambda uuid: self.raw(kind, uuid), uuids) if uuids else ()
        rows = [to_row(kind, raw, self._directory) for _, raw in answers if raw]
        if rows:
            self._resolve_links(kind, rows)
        for row in rows:
            if obj := to_object(kind, row, self._directory):
                self._directory.keys[kind][row.uuid] = obj.key

    def _unknown(self, kind: type, names: list[str], rows: list[Row]) -> set[str]:
        known = self._directory.keys[kind]
        return {
            uuid for row in rows for name in names for uuid in row.links.get(name, ()) if uuid not in known
        }

    def _entities_beside(self, kind: type, rows: list[Row], fields: set[str]) -> set[EntityKey]:
        """The entities named by the rows that link to these fields, which are likely theirs."""
        keys, entities = self._directory.keys[Entity], set()
        for row in rows:
            uuids: dict[type, list[str]] = defaultdict(list)
            for name, linked in row.links.items():
                uuids[RESOURCES[kind].links[name]] += linked
            if not fields.isdisjoint(uuids[Field]):
                entities |= {keys[uuid] for uuid in uuids[Entity] if uuid in keys}
        return entities

    def _omitted_properties(self, kind: type, rows: list[Row]) -> dict[str, dict[str, str] | None]:
        """A row without properties may have none, or may come from a list that leaves them out."""
        bare = [row for row in rows if not row.properties]
        if not bare or kind in self._pages.carry_properties or self._lists_are_whole.get(kind):
            return {}
        sample = bare[:: max(1, len(bare) // SAMPLE_SIZE)][:SAMPLE_SIZE]
        fetched = self._properties_by_uuid(kind, sample)
        if any(fetched[row.uuid] not in (None, row.properties) for row in sample):
            self._lists_are_whole[kind] = False
        rest = [row for row in bare if row.uuid not in fetched]
        if rest and kind not in self._lists_are_whole and self._is_vouched_for(kind, bare):
            self._lists_are_whole[kind] = True
            return fetched
        return fetched | self._properties_by_uuid(kind, rest)

    def _is_vouched_for(self, kind: type, bare: list[Row]) -> bool:
        """Whether, beside a sample that agrees with the list, something says that lists are whole."""
        if kind is System:
            return False  # Missing a project id would duplicate its System, and Systems are few.
        # Checks are the one kind for which `includeProperties` is published.
        if kind is Check or any(row.properties is not None for row in bare):
            return True
        if (witness := _WITNESS.get(kind)) is None or self._lists_are_whole.get(witness) is False:
            return False
        if witness not in self._pages.carry_properties and witness not in self._lists_are_whole:
            self._pages.glance(witness)
        return witness in self._pages.carry_properties or witness in self._lists_are_whole

    def _properties_by_uuid(self, kind: type, rows: list[Row]) -> dict[str, dict[str, str] | None]:
        answers = self._workers.each(lambda row: to_properties(self.raw(kind, row.uuid) or {}), rows)
        return {row.uuid: properties for row, properties in answers}
