"""Catalog objects as rows of the tables in `schema.sql`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from sqlite3 import Connection
from sys import intern
from types import NoneType
from typing import Any, TypeVar, cast

from dataform_catalog.catalog.embedded.file import DamagedRowError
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


def select(db: Connection, kind: type[T], where: str, each: Iterable[Sequence[object]]) -> list[T]:
    """The rows that meet the condition, for each list of its parameters."""
    query, decode = f"SELECT * FROM {_TABLES[kind][0]} WHERE {where}", _Decoder(db, kind).decode
    return cast(list[T], [decode(row) for values in each for row in db.execute(query, values)])


def every(db: Connection) -> Iterator[CatalogObject]:
    """Results aside, which are never read."""
    for kind, (table, _) in _TABLES.items():
        if kind is not Result:
            yield from map(_Decoder(db, kind).decode, db.execute(f"SELECT * FROM {table}"))


def find(db: Connection, kind: type[T], key: Any) -> T | None:
    return next(iter(select(db, kind, _TABLES[kind][1], [_key_values(key)])), None)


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


class _Decoder:
    """Decodes the rows of one read. The thousands that repeat a name or properties share one copy."""

    def __init__(self, db: Connection, kind: type) -> None:
        self._db = db
        self._kind = kind
        self._sound_types: set[tuple[type, ...]] = set()
        self._entity = cache(EntityKey)
        self._end = lru_cache(maxsize=4096)(End)
        self._properties = cache(_load)

    def decode(self, row: Any) -> CatalogObject:
        try:
            if (types := tuple(map(type, row))) not in self._sound_types:
                self._check(types)
            return self._to_object(row)
        except (ValueError, OverflowError, RecursionError) as error:
            table, by_key = _TABLES[self._kind]
            key = ".".join(map(str, row[: by_key.count("?")]))
            raise DamagedRowError(f"the row {key!r:.200} of its table {table}") from error

    def _check(self, types: tuple[type, ...]) -> None:
        """SQLite stores any value in any column."""
        columns = self._db.execute(
            'SELECT type, "notnull" OR pk FROM pragma_table_info(?)', (_TABLES[self._kind][0],)
        )
        for found, (declared, required) in zip(types, columns, strict=True):
            if found is not (str if declared == "TEXT" else int) and (required or found is not NoneType):
                raise ValueError(found)
        self._sound_types.add(types)

    def _to_object(self, row: Any) -> CatalogObject:
        kind = self._kind
        if kind is Field:
            key = FieldKey(self._entity(*row[:3]), intern(row[3]))
            return Field(key, row[4] and intern(row[4]), row[5], row[6], self._properties(row[7]))
        if kind is Flow:
            names = [name and intern(name) for name in row[1:10]]
            source, target = self._end(*names[1:5]), self._end(*names[5:])
            return Flow(row[0], names[0], source, target, row[10], self._properties(row[11]))
        if kind is System:
            return System(row[0], row[1], row[2], row[3], self._properties(row[4]))
        if kind is Entity:
            return Entity(self._entity(*row[:3]), row[3], row[4], self._properties(row[5]))
        if kind is Routine:
            return Routine(self._entity(*row[:3]), *row[3:])
        return Suite(*row) if kind is Suite else self._to_check(row)

    def _to_check(self, row: Any) -> Check:
        code, suite, name, description, enabled, properties, last_run = row
        links = self._db.execute(
            "SELECT system, schema, entity, field FROM check_links WHERE code = ?", (code,)
        )
        ends = [End(*link) for link in links]
        if not all(isinstance(part, str | None) for end in ends for part in end):
            raise ValueError(ends)
        return Check(
            code,
            suite,
            name,
            description,
            bool(enabled),
            frozenset(end.entity for end in ends if end.field is None),
            frozenset(FieldKey(end.entity, end.field) for end in ends if end.field is not None),
            self._properties(properties),
            None if last_run is None else from_milliseconds(last_run),
        )


def _dump(properties: Properties) -> str:
    return json.dumps(dict(properties)) if properties else "{}"


def _load(text: str) -> Properties:
    properties = json.loads(text)
    if not (isinstance(properties, dict) and all(isinstance(value, str) for value in properties.values())):
        raise ValueError(text)
    return {intern(name): value for name, value in properties.items()}
