"""The catalog as sorted JSON, the same from every back end."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from dataform_catalog.catalog.objects import (
    CatalogObject,
    Check,
    End,
    Entity,
    EntityKey,
    Field,
    Flow,
    Properties,
    Result,
    Routine,
    Suite,
    System,
)
from dataform_catalog.catalog.properties import field_order
from dataform_catalog.catalog.protocol import Catalog

Json = dict[str, Any]


def export(catalog: Catalog) -> Json:
    systems = catalog.systems()
    entities = sorted((e for system in systems for e in catalog.entities_of(system.name)), key=_key)
    fields: dict[EntityKey, list[Json]] = defaultdict(list)
    for field in sorted(catalog.fields([entity.key for entity in entities]), key=field_order):
        fields[field.key.entity].append(to_json(field))
    return {
        "systems": _by_key(systems),
        "entities": [to_json(entity) | {"fields": fields[entity.key]} for entity in entities],
        "routines": _by_key(routine for system in systems for routine in catalog.routines_of(system.name)),
        "flows": [to_json(flow) for flow in sorted(catalog.flows(), key=_flow_order)],
        "qualityChecks": _by_key(check for suite in catalog.suites() for check in catalog.checks(suite.code)),
    }


def to_json(obj: CatalogObject) -> Json:
    """One object as the export shows it; an entity comes without its fields."""
    match obj:
        case System():
            return {"name": obj.name, "subtype": obj.subtype, "technology": obj.technology, **_notes(obj)}
        case Entity():
            return {**_entity(obj.key), "type": obj.type, **_notes(obj)}
        case Field():
            return {"name": obj.key.name, "type": obj.type, "position": obj.position, **_notes(obj)}
        case Routine():
            body = {"type": obj.type, "definition": obj.definition, "description": obj.description}
            return _entity(obj.key) | body
        case Flow():
            return {"from": obj.source._asdict(), "to": obj.target._asdict(), **_notes(obj)}
        case Suite():
            return {"code": obj.code, "name": obj.name, "description": obj.description}
        case Check():
            return {
                "suite": obj.suite,
                "code": obj.code,
                "name": obj.name,
                "enabled": obj.enabled,
                "entities": [_entity(key) for key in sorted(obj.entities)],
                "fields": [_entity(key.entity) | {"field": key.name} for key in sorted(obj.fields)],
                **_notes(obj),
            }
        case Result():
            times = {"startedAt": _time(obj.started_at), "finishedAt": _time(obj.finished_at)}
            return {"check": obj.check, "passed": obj.passed, **times}


def _notes(obj: System | Entity | Field | Flow | Check) -> dict[str, str | Properties | None]:
    return {"description": obj.description, "properties": dict(sorted(obj.properties.items()))}


def _entity(key: EntityKey) -> Json:
    return {"system": key.system, "schema": key.schema or None, "name": key.name}


def _time(moment: datetime | None) -> str | None:
    return moment.isoformat() if moment else None


def _by_key(objects: Iterable[CatalogObject]) -> list[Json]:
    return [to_json(obj) for obj in sorted(objects, key=_key)]


def _key(obj: CatalogObject) -> Any:
    return obj.key


def _flow_order(flow: Flow) -> tuple[list[str], list[str], str]:
    return _parts(flow.source), _parts(flow.target), flow.name


def _parts(end: End) -> list[str]:
    return [part or "" for part in end]
