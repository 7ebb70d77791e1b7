"""Catalog objects as rows of the tables in `schema.sql`."""

import json
from collections.abc import Sequence
from sqlite3 import Connection
from sys import intern
from typing import Any, TypeVar, cast

from dataform_catalog.catalog.objects import (
    CatalogObject,
    Check,
    End,
    Entity,
    EntityKey,
    Field,
    FieldKey,
    Flow,
    Properties,
    Result,
    Routine,
    Suite,
    System,
)
from dataform_catalog.catalog.rules import from_milliseconds, to_milliseconds

T = TypeVar("T", bound=CatalogObject)

_TABLES: dict[type, tuple[str, str]] = {
    System: ("systems", "name = ?"),
    Entity: ("entities", "system = ? AND schema = ? AND name = ?"),
    Field: ("fields", "system = ? AND schema = ? AND entity = ? AND name = ?"),
    Routine: ("routines", "system = ? AND schema = ? AND name = ?"),
    Flow: ("flows", "name = ?"),
    Suite: ("suites", "code = ?"),
    Check: ("checks", "code = ?"),
    Result: ("results", "code = ? AND started_at = ?"),
}
"""Each class's table, and the condition that finds one row by its key."""


def select(db: Connection, kind: type[T], where: str, values: Sequence[object]) -> list[T]:
    rows = db.execute(f"SELECT * FROM {_TABLES[kind][0]} WHERE {where}", values)
    return cast(list[T], [_to_object(db, kind, row) for row in rows])


def find(db: Connection, kind: type[T], key: Any) -> T | None:
    return next(iter(select(db, kind, _TABLES[kind][1], _key_values(key))), None)


def insert(db: Connection, obj: CatalogObject) -> bool:
    """False if its key, or a check's name, is taken."""
    row = _to_row(obj)
    marks = ", ".join("?" * len(row))
    added = db.execute(f"INSERT INTO {_TABLES[type(obj)][0]} VALUES ({marks}) ON CONFLICT DO NOTHING", row)
    if added.rowcount and isinstance(obj, Check):
        _link(db, obj)
    return added.rowcount > 0


def update(db: Connection, obj: CatalogObject) -> None:
    table, by_key = _TABLES[type(obj)]
    key = _key_values(obj.key)
    columns = [column[0] for column in db.execute(f"SELECT * FROM {table} LIMIT 0").description]
    # Setting a key, even to itself, would make SQLite search every table that refers to it.
    values = dict(list(zip(columns, _to_row(obj), strict=True))[len(key) :])
    values.pop("last_run", None)
    assignments = ", ".join(f"{column} = ?" for column in values)
    db.execute(f"UPDATE {table} SET {assignments} WHERE {by_key}", (*values.values(), *key))
    if isinstance(obj, Check):
        _link(db, obj)


def delete(db: Connection, obj: CatalogObject) -> None:
    table, by_key = _TABLES[type(obj)]
    db.execute(f"DELETE FROM {table} WHERE {by_key}", _key_values(obj.key))


def _link(db: Connection, check: Check) -> None:
    links = [(check.code, *key, None) for key in check.entities]
    db.execute("DELETE FROM check_links WHERE code = ?", (check.code,))
    db.executemany(
        "INSERT INTO check_links VALUES (?, ?, ?, ?, ?)",
        [*links, *((check.code, *key.entity, key.name) for key in check.fields)],
    )


def _key_values(key: Any) -> tuple[str, ...]:
    if isinstance(key, FieldKey):
        return (*key.entity, key.name)
    return (key,) if isinstance(key, str) else key


def _to_row(obj: CatalogObject) -> tuple[object, ...]:
    match obj:
        case Field():
            return (*_key_values(obj.key), obj.type, obj.position, obj.description, _dump(obj.properties))
        case Flow():
            return (obj.name, obj.scope, *obj.source, *obj.target, obj.description, _dump(obj.properties))
        case System():
            return (obj.name, obj.subtype, obj.technology, obj.description, _dump(obj.properties))
        case Entity():
            return (*obj.key, obj.type, obj.description, _dump(obj.properties))
        case Routine():
            return (*obj.key, obj.type, obj.definition, obj.description)
        case Suite():
            return (obj.code, obj.name, obj.description)
        case Check():
            return (obj.code, obj.suite, obj.name, obj.description, obj.enabled, _dump(obj.properties), None)
        case Result():
            finished_at = obj.finished_at and to_milliseconds(obj.finished_at)
            return (obj.check, to_milliseconds(obj.started_at), obj.passed, finished_at)


def _to_object(db: Connection, kind: type, row: Any) -> CatalogObject:
    if kind is Field:
        return Field(FieldKey(_entity_key(row), row[3]), row[4], row[5], row[6], _load(row[7]))
    if kind is Flow:
        names = [name and intern(name) for name in row[1:10]]
        return Flow(row[0], names[0], End(*names[1:5]), End(*names[5:]), row[10], _load(row[11]))
    if kind is System:
        return System(row[0], row[1], row[2], row[3], _load(row[4]))
    if kind is Entity:
        return Entity(_entity_key(row), row[3], row[4], _load(row[5]))
    if kind is Routine:
        return Routine(_entity_key(row), *row[3:])
    return Suite(*row) if kind is Suite else _to_check(db, row)


def _to_check(db: Connection, row: Any) -> Check:
    code, suite, name, description, enabled, properties, last_run = row
    links = db.execute("SELECT system, schema, entity, field FROM check_links WHERE code = ?", (code,))
    ends = [End(*link) for link in links]
    return Check(
        code,
        suite,
        name,
        description,
        bool(enabled),
        frozenset(end.entity for end in ends if end.field is None),
        frozenset(FieldKey(end.entity, end.field) for end in ends if end.field is not None),
        _load(properties),
        None if last_run is None else from_milliseconds(last_run),
    )


def _entity_key(row: Any) -> EntityKey:
    # Thousands of rows repeat these names.
    return EntityKey(intern(row[0]), intern(row[1]), intern(row[2]))


def _dump(properties: Properties) -> str:
    return json.dumps(dict(properties)) if properties else "{}"


def _load(text: str) -> Properties:
    return {} if text == "{}" else json.loads(text)
