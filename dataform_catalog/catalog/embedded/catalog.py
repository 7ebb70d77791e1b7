"""The embedded catalog: one SQLite file, for those without a Blindata tenant."""

import os
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from dataform_catalog.catalog.embedded import rows
from dataform_catalog.catalog.embedded.file import LOCK_WAIT_SECONDS, CatalogFile
from dataform_catalog.catalog.merge import fill, merge
from dataform_catalog.catalog.objects import (
    CatalogObject,
    Check,
    Entity,
    EntityKey,
    Field,
    Flow,
    Result,
    Routine,
    Suite,
    System,
)
from dataform_catalog.catalog.protocol import Catalog, Change, OnApplied, OnReplacing, Whole, unrecorded
from dataform_catalog.catalog.rules import GONE, NAME_TAKEN, Reference, missing, parents, without_entities
from dataform_catalog.errors import SyncError
from dataform_catalog.signals import held_signals

T = TypeVar("T", bound=CatalogObject)

CHANGES_PER_TRANSACTION = 2000
"""Few enough that other runs soon get their turn."""

_BY_KEY = "system = ? AND schema = ? AND name = ?"
_IN_ENTITY = "system = ? AND schema = ? AND entity = ?"
_AT_ENTITY = "(?, ?, ?) IN ((from_system, from_schema, from_entity), (to_system, to_schema, to_entity))"
_LINKED_TO_ENTITY = f"code IN (SELECT code FROM check_links WHERE {_IN_ENTITY})"


class SqliteCatalog:
    """The file appears with the first write."""

    def __init__(self, path: Path, lock_wait: float = LOCK_WAIT_SECONDS) -> None:
        self._file = CatalogFile(path, lock_wait)

    def require(self, kinds: Collection[type[CatalogObject]]) -> None:
        path = self._file.path
        with self._file.reading():
            pass
        folder = next(folder for folder in path.absolute().parents if folder.exists())
        # The journal is written beside the file.
        for place in (folder, path) if path.exists() else (folder,):
            if not (folder.is_dir() and os.access(place, os.W_OK)):
                raise SyncError(
                    f"Cannot write the catalog at {path}: {place} is read-only or not a folder. "
                    "Allow writing there, or set catalog.path to another place."
                )

    def verify(self) -> int:
        """Reads every object, so that a damaged one raises. Gives their number."""
        with self._file.reading() as db:
            return 0 if db is None else sum(1 for _ in rows.every(db))

    def systems(self) -> list[System]:
        return self._select(System, "true", [()])

    def entities(self, keys: Collection[EntityKey]) -> list[Entity]:
        return self._select(Entity, _BY_KEY, dict.fromkeys(keys))

    def entities_of(self, system: str, schema: str | None = None) -> list[Entity]:
        if schema is None:
            return self._select(Entity, "system = ?", [(system,)])
        return self._select(Entity, "system = ? AND schema = ?", [(system, schema)])

    def fields(self, entities: Collection[EntityKey]) -> list[Field]:
        return self._select(Field, _IN_ENTITY, dict.fromkeys(entities))

    def routines(self, keys: Collection[EntityKey]) -> list[Routine]:
        return self._select(Routine, _BY_KEY, dict.fromkeys(keys))

    def routines_of(self, system: str) -> list[Routine]:
        return self._select(Routine, "system = ?", [(system,)])

    def flows(self, scope: str | None = None) -> list[Flow]:
        if scope is None:
            return self._select(Flow, "true", [()])
        return self._select(Flow, "scope = ?", [(scope,)])

    def suites(self, prefix: str = "") -> list[Suite]:
        return self._select(Suite, "instr(code, ?) = 1", [(prefix,)])

    def checks(self, suite: str) -> list[Check]:
        return self._select(Check, "suite = ?", [(suite,)])

    def changed_links(self, former: Mapping[Reference, Whole]) -> dict[Reference, list[str]]:
        """It has neither teams nor a glossary."""
        return {}

    def apply(
        self, changes: Sequence[Change], on_applied: OnApplied, on_replacing: OnReplacing = unrecorded
    ) -> None:
        for start in range(0, len(changes), CHANGES_PER_TRANSACTION):
            batch = changes[start : start + CHANGES_PER_TRANSACTION]
            replaced: list[Change] = []
            with ExitStack() as until_told:
                with self._file.writing() as db:
                    refusals = [_settle(db, change, replaced) for change in batch]
                    if replaced:
                        on_replacing(replaced)
                    until_told.enter_context(held_signals())  # Up to here, a signal rolls the batch back.
                for change, refusal in zip(batch, refusals, strict=True):
                    on_applied(change, refusal)

    def fresh(self) -> Catalog:
        return SqliteCatalog(self._file.path, self._file.lock_wait)

    def close(self) -> None:
        self._file.close()

    def _select(self, kind: type[T], where: str, each: Iterable[Sequence[object]]) -> list[T]:
        with self._file.reading() as db:
            return [] if db is None else rows.select(db, kind, where, each)


def _settle(db: sqlite3.Connection, change: Change, replaced: list[Change]) -> str | None:
    """Makes the whole change, or none of it and says why."""
    subject = change.subject
    spans_tables = isinstance(subject, Check)
    if spans_tables:
        db.execute("SAVEPOINT change")
    try:
        refusal = _write(db, change, replaced)
    except sqlite3.IntegrityError:
        lacking = (parent for parent in parents(subject) if rows.find(db, *parent) is None)
        refusal = next(map(missing, lacking), NAME_TAKEN)
    except UnicodeEncodeError:
        refusal = "its text is not valid Unicode"
    if spans_tables:
        if refusal:
            db.execute("ROLLBACK TO change")
        db.execute("RELEASE change")
    return refusal


def _write(db: sqlite3.Connection, change: Change, replaced: list[Change]) -> str | None:
    before, after = change.before, change.after
    if after is None:
        if stored := rows.find(db, type(change.subject), change.subject.key):
            replaced += _removal(db, stored)
            rows.delete(db, stored)
        return None
    if before is None and (rows.insert(db, after) or isinstance(after, Result)):
        return None
    stored = rows.find(db, type(after), after.key)
    if stored is None:
        return NAME_TAKEN if before is None else GONE
    merged = fill(stored, after) if before is None else merge(stored, before, after)
    if merged != stored:
        rows.update(db, merged)
        replaced.append(Change(stored, merged))
    return None


def _removal(db: sqlite3.Connection, stored: CatalogObject) -> Iterator[Change]:
    """With what the tables' foreign keys take along."""
    if isinstance(stored, Entity):
        key = [stored.key]
        for check in rows.select(db, Check, _LINKED_TO_ENTITY, key):
            yield Change(check, without_entities(check, key))
        yield from (Change(flow, None) for flow in rows.select(db, Flow, _AT_ENTITY, key))
        yield from (Change(field, None) for field in rows.select(db, Field, _IN_ENTITY, key))
    yield Change(stored, None)
