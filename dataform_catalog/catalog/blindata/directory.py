"""Which uuid is which object, as far as this client has seen."""

from collections.abc import Mapping
from sys import intern
from typing import Any

from dataform_catalog.catalog.blindata import wire
from dataform_catalog.catalog.blindata.wire import Json
from dataform_catalog.catalog.objects import (
    CatalogObject,
    End,
    Entity,
    EntityKey,
    Field,
    FieldKey,
    Properties,
    Suite,
    System,
)
from dataform_catalog.catalog.rules import Reference, identity

_LINKED = (System, Entity, Field, Suite)


class Directory:
    """Threads share it without a lock: each step is one operation on a dict."""

    def __init__(self) -> None:
        self.uuids: Mapping[type, dict[Any, str]] = {kind: {} for kind in wire.RESOURCES}
        self.keys: Mapping[type, dict[str, Any]] = {kind: {} for kind in wire.RESOURCES}
        self.unreadable: dict[str, CatalogObject] = {}
        """By uuid, the objects that a list shows and whose properties cannot be read."""
        self._ends: dict[str, End] = {}
        self._properties: dict[tuple[tuple[str, str], ...], Properties] = {}

    def uuid(self, reference: Reference) -> str | None:
        return self.uuids[reference[0]].get(reference[1])

    def remember(self, obj: CatalogObject, uuid: str) -> Any:
        """Returns the key of its identity."""
        kind, key = identity(obj)
        self.uuids[kind][key] = uuid
        if kind in _LINKED:
            self.keys[kind][uuid] = key
        return key

    def forget(self, reference: Reference) -> None:
        self.uuids[reference[0]].pop(reference[1], None)

    def shared(self, properties: Properties) -> Properties:
        """One copy for the many fields and flows that have the same."""
        return self._properties.setdefault(tuple(properties.items()), properties)

    def end(self, system: str | None, entity: str | None, field: str | None) -> End | None:
        """The end that a flow's links give, if its object is known."""
        uuid = field or entity or system or ""
        if uuid not in self._ends:
            if (key := self.keys[Field if field else Entity if entity else System].get(uuid)) is None:
                return None
            self._ends[uuid] = (
                End._make((*key.entity, key.name)) if field else End(*key) if entity else End(key)
            )
        return self._ends[uuid]

    def link(self, kind: type, nested: object) -> Any:
        """The uuid of a link, or those of a list. If a link spells out its key too, that saves a call."""
        if isinstance(nested, dict) and isinstance(uuid := nested.get("uuid"), str):
            if uuid not in self.keys[kind] and (key := self._spelled_out(kind, nested)):
                self.keys[kind][uuid] = key
            return intern(uuid)
        if isinstance(nested, list):
            return tuple(uuid for one in nested if isinstance(uuid := self.link(kind, one), str))
        return None

    def _spelled_out(self, kind: type, nested: Json) -> Any:
        parts = [nested.get(name) for name in wire.RESOURCES[kind].key]
        if not all(parts):
            return None
        if kind is Entity:
            system = self.keys[System].get(self.link(System, nested.get(wire.SYSTEM)))
            return system and EntityKey(system, str(parts[0]), str(parts[1]))
        if kind is Field:
            entity = self.keys[Entity].get(self.link(Entity, nested.get(wire.ENTITY)))
            return entity and FieldKey(entity, str(parts[0]))
        return parts[0]
