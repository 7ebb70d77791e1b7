"""From catalog objects to Blindata's JSON. Every parent's uuid must be in the directory."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from dataform_catalog.catalog.blindata import marked_lines, wire
from dataform_catalog.catalog.blindata.decode import to_properties
from dataform_catalog.catalog.blindata.directory import Directory
from dataform_catalog.catalog.blindata.wire import RESOURCES, Json
from dataform_catalog.catalog.objects import (
    CatalogObject,
    Check,
    End,
    Entity,
    Field,
    Flow,
    Properties,
    Routine,
    Suite,
    System,
)
from dataform_catalog.catalog.rules import Reference, path_to


def new_body(
    obj: CatalogObject, whole: Mapping[str, Any] | None, directory: Directory, in_lines: bool
) -> Json:
    """`whole` is what was stored of it before it was removed."""
    resource = RESOURCES[type(obj)]
    restored = {
        name: value
        for name, value in (whole or {}).items()
        if name not in (*wire.NOT_RESTORED, *resource.links)
    }
    changes = _changes(restored, None, obj, directory, in_lines)
    body = {**resource.on_creation, **restored, **_key(obj, directory), **changes}
    return {name: value for name, value in body.items() if value is not None}


def updated_body(
    raw: Json, stored: CatalogObject, merged: CatalogObject, directory: Directory, in_lines: bool
) -> Json:
    """A PUT replaces the object, so all of `raw` goes back but what differs from `stored`."""
    return raw | _changes(raw, stored, merged, directory, in_lines)


def _key(obj: CatalogObject, directory: Directory) -> Json:
    parent: Json = {}
    parts: tuple[str, ...]
    if isinstance(obj, Entity | Routine):
        parent, parts = {wire.SYSTEM: _link((System, obj.key.system), directory)}, obj.key[1:]
    elif isinstance(obj, Field):
        parent, parts = {wire.ENTITY: _link((Entity, obj.key.entity), directory)}, obj.key[1:]
    else:
        parts = (obj.key,)
    return parent | {name: part or None for name, part in zip(RESOURCES[type(obj)].key, parts, strict=True)}


def _changes(raw: Json, stored: Any, obj: Any, directory: Directory, in_lines: bool) -> Json:
    def differs(attribute: str) -> bool:
        return stored is None or getattr(stored, attribute) != getattr(obj, attribute)

    resource = RESOURCES[type(obj)]
    body = {theirs: getattr(obj, ours) for ours, theirs in resource.attributes.items() if differs(ours)}
    if isinstance(obj, Flow) and (in_lines or marked_lines.MARK in str(raw.get(wire.DESCRIPTION))):
        body |= _in_lines(raw, obj)
    elif resource.has_properties and differs("properties"):
        body[wire.PROPERTIES] = _properties(raw, obj.properties)
    if isinstance(obj, Flow):
        for attribute, names in (("source", wire.SOURCE), ("target", wire.TARGET)):
            body |= _end(getattr(obj, attribute), names, directory) if differs(attribute) else {}
    if isinstance(obj, Check):
        body |= {wire.SUITE: _link((Suite, obj.suite), directory)} if differs("suite") else {}
        for attribute, name in (("entities", wire.CHECKED_ENTITIES), ("fields", wire.CHECKED_FIELDS)):
            if differs(attribute):
                old: frozenset[Any] = getattr(stored, attribute, frozenset())
                new = getattr(obj, attribute)
                body[name] = _links(raw.get(name) or [], resource.links[name], old, new, directory)
    return body


def _properties(raw: Json, new: Properties) -> list[Json]:
    old = to_properties(raw) or {}
    changed = {name for name in (*old, *new) if old.get(name) != new.get(name)}
    kept = [entry for entry in raw.get(wire.PROPERTIES) or [] if entry.get("name") not in changed]
    return kept + [{"name": name, "value": value} for name, value in new.items() if name in changed]


def _in_lines(raw: Json, flow: Flow) -> Json:
    """A tenant may have gained properties since. Those that it holds stay where they are."""
    held = to_properties(raw) or {}
    staying = {name: value for name, value in held.items() if flow.properties.get(name) == value}
    lines = {name: value for name, value in flow.properties.items() if name not in staying}
    body: Json = {wire.DESCRIPTION: marked_lines.with_lines(flow.description, lines)}
    return body if staying == held else body | {wire.PROPERTIES: _properties(raw, staying)}


def _end(end: End, names: dict[str, type], directory: Directory) -> Json:
    return dict(zip_longest(names, (_link(step, directory) for step in path_to(end))))


def _links(
    stored: list[Json], kind: type, old: frozenset[Any], new: frozenset[Any], directory: Directory
) -> list[Json]:
    # A link to something that this user cannot read is in neither set, so it stays.
    dropped = old - new
    kept = [link for link in stored if directory.keys[kind].get(link.get("uuid", "")) not in dropped]
    return kept + [_link((kind, key), directory) for key in sorted(new - old)]


def _link(target: Reference, directory: Directory) -> Json:
    return {"uuid": directory.uuid(target)}
