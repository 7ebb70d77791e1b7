"""From Blindata's JSON to catalog objects."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from sys import intern
from typing import Any

from dataform_catalog.catalog.blindata import marked_lines, wire
from dataform_catalog.catalog.blindata.directory import Directory
from dataform_catalog.catalog.blindata.wire import RESOURCES, Json
from dataform_catalog.catalog.objects import (
    Check,
    Entity,
    EntityKey,
    Field,
    FieldKey,
    Flow,
    Properties,
    Routine,
    Suite,
    System,
)
from dataform_catalog.catalog.rules import from_milliseconds, to_milliseconds

_NO_PROPERTIES: Properties = {}


@dataclass(slots=True)
class Row:
    """What is needed of a stored object. The JSON, with its nested copies, is many times as large."""

    uuid: str
    key: tuple[str, ...]
    values: tuple[Any, ...]
    """In the order of its resource's `attributes`."""
    links: tuple[Any, ...]
    """In the order of its resource's `links`: a uuid, a tuple of them, or None."""
    properties: Properties | None
    """None if the key was left out."""

    @property
    def parent(self) -> Any:
        return self.links[0]

    @property
    def name(self) -> str:
        """Or the code, for a suite or a check."""
        return self.key[-1]

    @property
    def schema(self) -> str:
        """Of an entity or a routine."""
        return self.key[0]

    @property
    def scope(self) -> Any:
        """Of a flow."""
        return self.values[0]


def to_row(kind: type, raw: Json, directory: Directory) -> Row:
    resource, get = RESOURCES[kind], raw.get
    values = [None if (value := get(name)) == "" else value for name in resource.attributes.values()]
    properties = to_properties(raw)
    if kind is Flow and marked_lines.MARK in str(values[-1]):
        values[-1], in_lines = marked_lines.split_lines(str(values[-1]))
        properties = (properties or {}) | in_lines
    elif kind is Check:
        values.append(to_time(get(wire.LAST_RUN)))
    return Row(
        raw["uuid"] if kind is Flow else intern(raw["uuid"]),  # Links repeat it.
        tuple([str(get(name) or "") for name in resource.key]),
        tuple(values),
        tuple([directory.link(linked, get(name)) for name, linked in resource.links.items()]),
        None if properties is None else directory.shared(properties),
    )


def linked(kind: type, row: Row, target: type) -> Iterator[str]:
    """The uuids of the objects of one kind that a row links to."""
    for to, link in zip(RESOURCES[kind].links.values(), row.links, strict=True):
        if to is target and link:
            yield from (link,) if isinstance(link, str) else link


def is_bare(kind: type, row: Row) -> bool:
    """Whether it lacks what a list may leave out: properties, or a check's links."""
    return not row.properties or (kind is Check and not any(linked(Check, row, Entity)))


def to_object(kind: type, row: Row, directory: Directory) -> Any:
    """None if a parent is unknown: it was removed, or a team rule hides it."""
    keys, properties = directory.keys, row.properties or _NO_PROPERTIES
    if kind is Field:
        type_, position, description = row.values
        entity = keys[Entity].get(row.parent)
        return entity and Field(FieldKey(entity, intern(row.name)), type_, position, description, properties)
    if kind is Flow:
        scope, description = row.values
        source, target = directory.end(*row.links[:3]), directory.end(*row.links[3:])
        scope = scope and intern(str(scope))
        return (
            source and target and Flow(row.name or row.uuid, scope, source, target, description, properties)
        )
    if kind is Entity:
        type_, description = row.values
        system = keys[System].get(row.parent)
        return system and Entity(EntityKey(system, *row.key), type_, description, properties)
    if kind is Routine:
        type_, definition, description = row.values
        system = keys[System].get(row.parent)
        return system and Routine(EntityKey(system, *row.key), type_, definition, description)
    if kind is System:
        subtype, technology, description = row.values
        return System(row.name, subtype, technology, description, properties)
    if kind is Suite:
        name, description = row.values
        return Suite(row.name, name or "", description)
    return _to_check(row, directory)


def _to_check(row: Row, directory: Directory) -> Check | None:
    def known(kind: type) -> frozenset[Any]:
        return frozenset(filter(None, map(directory.keys[kind].get, linked(Check, row, kind))))

    if (suite := directory.keys[Suite].get(row.parent)) is None:
        return None
    name, enabled, description, last_run = row.values
    return Check(
        code=row.name,
        suite=suite,
        name=name or "",
        description=description,
        enabled=enabled is not False,
        entities=known(Entity),
        fields=known(Field),
        properties=row.properties or _NO_PROPERTIES,
        last_run=last_run,
    )


def to_properties(raw: Json) -> dict[str, str] | None:
    """A name that repeats, as for a property of several values, reads as one joined value."""
    if not isinstance(entries := raw.get(wire.PROPERTIES), list):
        return None
    properties: dict[str, str] = {}
    for entry in entries:
        if (
            isinstance(entry, dict)
            and (name := entry.get("name"))
            and (value := entry.get("value")) is not None
        ):
            name = str(name)
            properties[name] = f"{properties[name]}, {value}" if name in properties else str(value)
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
