"""From Blindata's JSON to catalog objects."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from sys import intern
from typing import Any

from dataform_catalog.catalog.blindata import wire
from dataform_catalog.catalog.blindata.directory import Directory
from dataform_catalog.catalog.blindata.wire import RESOURCES, Json
from dataform_catalog.catalog.objects import (
    Check,
    End,
    Entity,
    EntityKey,
    Field,
    FieldKey,
    Flow,
    Routine,
    Suite,
    System,
)
from dataform_catalog.catalog.rules import from_milliseconds, to_milliseconds


@dataclass(slots=True)
class Row:
    """What is needed of a stored object. The JSON, with its nested copies, is many times as large."""

    uuid: str
    key: tuple[str, ...]
    values: dict[str, Any]
    """Attributes by our names."""
    links: dict[str, tuple[str, ...]]
    properties: dict[str, str] | None
    """None if the key was left out."""

    def link(self, name: str) -> str:
        return self.links[name][0] if name in self.links else ""


def to_row(kind: type, raw: Json, directory: Directory) -> Row:
    resource = RESOURCES[kind]
    values = {ours: _value(raw.get(theirs)) for ours, theirs in resource.attributes.items()}
    if kind is Check:
        values |= {"enabled": values["enabled"] is not False, "last_run": to_time(raw.get(wire.LAST_RUN))}
    links = {}
    for name, linked in resource.links.items():
        nested = raw.get(name)
        uuids = (directory.link(linked, one) for one in (nested if isinstance(nested, list) else [nested]))
        if found := tuple(intern(uuid) for uuid in uuids if uuid):
            links[name] = found
    key = tuple(str(raw.get(name) or "") for name in resource.key)
    return Row(raw["uuid"], key, values, links, to_properties(raw))


def to_object(kind: type, row: Row, directory: Directory) -> Any:
    """None if a parent is unknown: it was removed, or a team rule hides it."""
    keys = directory.keys
    values = dict(row.values)
    if RESOURCES[kind].has_properties:
        values["properties"] = row.properties or {}
    if kind is Field:
        entity = keys[Entity].get(row.link(wire.ENTITY))
        return entity and Field(FieldKey(entity, *row.key), **values)
    if kind is Flow:
        source, target = _end(row, wire.SOURCE, directory), _end(row, wire.TARGET, directory)
        return source and target and Flow(row.key[0] or row.uuid, source=source, target=target, **values)
    if kind in (Entity, Routine):
        system = keys[System].get(row.link(wire.SYSTEM))
        return system and kind(EntityKey(system, *row.key), **values)
    if "name" in values:
        values["name"] = values["name"] or ""
    if kind is Check:
        suite = keys[Suite].get(row.link(wire.SUITE))
        entities = _linked(row, wire.CHECKED_ENTITIES, keys[Entity])
        fields = _linked(row, wire.CHECKED_FIELDS, keys[Field])
        return suite and Check(row.key[0], suite, entities=entities, fields=fields, **values)
    return kind(*row.key, **values)


def to_properties(raw: Json) -> dict[str, str] | None:
    """A name that repeats, as for a property of several values, reads as one joined value."""
    if not isinstance(entries := raw.get(wire.PROPERTIES), list):
        return None
    properties: dict[str, str] = {}
    for entry in entries:
        if isinstance(entry, dict) and entry.get("name") and entry.get("value") is not None:
            name, value = intern(str(entry["name"])), str(entry["value"])
            properties[name] = f"{properties[name]}, {value}" if name in properties else value
    return properties


def to_time(value: object) -> datetime | None:
    """Reads ISO 8601 and epoch milliseconds."""
    with suppress(ValueError, OverflowError):
        if isinstance(value, int | float) or (isinstance(value, str) and value.isdigit()):
            return from_milliseconds(int(value))
        if isinstance(value, str):
            moment = datetime.fromisoformat(value)
            return from_milliseconds(to_milliseconds(moment.replace(tzinfo=moment.tzinfo or UTC)))
    return None


def _value(value: object) -> object:
    return None if value == "" else value


def _linked(row: Row, name: str, keys: dict[str, Any]) -> frozenset[Any]:
    return frozenset(keys[uuid] for uuid in row.links.get(name, ()) if uuid in keys)


def _end(row: Row, names: dict[str, type], directory: Directory) -> End | None:
    for name, kind in reversed(names.items()):
        if uuid := row.link(name):
            if (key := directory.keys[kind].get(uuid)) is None:
                return None
            if kind is Field:
                return End(*key.entity)._replace(field=key.name)
            return End(*key) if kind is Entity else End(key)
    return None
