"""Which uuid is which object, as far as this run has seen."""

from typing import Any

from dataform_catalog.catalog.blindata import wire
from dataform_catalog.catalog.blindata.wire import Json
from dataform_catalog.catalog.objects import (
    CatalogObject,
    Entity,
    EntityKey,
    Field,
    FieldKey,
    Flow,
    Suite,
    System,
)
from dataform_catalog.catalog.rules import Reference


def identity(obj: CatalogObject) -> Reference:
    """A flow's holds its scope, so that another job's flow of the same name is never taken for it."""
    return type(obj), ((obj.scope, obj.name) if isinstance(obj, Flow) else obj.key)


class Directory:
    """Threads share it without a lock: each step is one operation on a dict."""

    def __init__(self) -> None:
        self.uuids: dict[Reference, str] = {}
        self.keys: dict[type, dict[str, Any]] = {kind: {} for kind in wire.RESOURCES}

    def remember(self, obj: CatalogObject, uuid: str) -> None:
        self.uuids[identity(obj)] = uuid
        if isinstance(obj, System | Entity | Field | Suite):
            self.keys[type(obj)][uuid] = obj.key

    def forget(self, obj: CatalogObject) -> None:
        self.uuids.pop(identity(obj), None)

    def link(self, kind: type, nested: object) -> str | None:
        """The uuid of a linked object. If the link spells out its key too, that saves a call."""
        if not isinstance(nested, dict) or not isinstance(uuid := nested.get("uuid"), str):
            return None
        if uuid not in self.keys[kind] and (key := self._spelled_out(kind, nested)):
            self.keys[kind][uuid] = key
        return uuid

    def _spelled_out(self, kind: type, nested: Json) -> Any:
        parts = [nested.get(name) for name in wire.RESOURCES[kind].key]
        if not all(parts):
            return None
        if kind is Entity:
            system = self.keys[System].get(self.link(System, nested.get(wire.SYSTEM)) or "")
            return system and EntityKey(system, str(parts[0]), str(parts[1]))
        if kind is Field:
            entity = self.keys[Entity].get(self.link(Entity, nested.get(wire.ENTITY)) or "")
            return entity and FieldKey(entity, str(parts[0]))
        return parts[0]
