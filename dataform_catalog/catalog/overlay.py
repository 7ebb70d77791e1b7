"""The catalog of a dry run: changes are kept in memory, over a real catalog that is only read."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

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
from dataform_catalog.catalog.rules import (
    GONE,
    NAME_TAKEN,
    Reference,
    from_milliseconds,
    identity,
    missing,
    parents,
    to_milliseconds,
    without_entities,
)

T = TypeVar("T", bound=CatalogObject)
Stored = dict[Reference, Any]


class Overlay:
    def __init__(self, base: Catalog) -> None:
        self._base = base
        self._written: dict[Reference, dict[Any, Any]] = defaultdict(dict)
        """Objects by identity, None for a removed one, on the shelf that `_shelf` gives them."""
        self._removed_entities: set[EntityKey] = set()

    def require(self, kinds: Collection[type[CatalogObject]]) -> None:
        self._base.require(kinds)

    def systems(self) -> list[System]:
        return self._over(self._base.systems(), System, [None])

    def entities(self, keys: Collection[EntityKey]) -> list[Entity]:
        return self._over(self._base.entities(keys), Entity, keys)

    def entities_of(self, system: str, schema: str | None = None) -> list[Entity]:
        keys = self._shelves(Entity, lambda key: key.system == system and schema in (None, key.schema))
        return self._over(self._base.entities_of(system, schema), Entity, keys)

    def fields(self, entities: Collection[EntityKey]) -> list[Field]:
        return self._over(self._base.fields(entities), Field, entities)

    def routines(self, keys: Collection[EntityKey]) -> list[Routine]:
        return self._over(self._base.routines(keys), Routine, keys)

    def routines_of(self, system: str) -> list[Routine]:
        keys = self._shelves(Routine, lambda key: key.system == system)
        return self._over(self._base.routines_of(system), Routine, keys)

    def flows(self, scope: str | None = None) -> list[Flow]:
        return self._over(self._base.flows(scope), Flow, self._shelves(Flow, lambda s: scope in (None, s)))

    def suites(self, prefix: str = "") -> list[Suite]:
        return [s for s in self._over(self._base.suites(prefix), Suite, [None]) if s.code.startswith(prefix)]

    def checks(self, suite: str) -> list[Check]:
        return self._over(self._base.checks(suite), Check, [suite])

    def changed_links(self, former: Mapping[Reference, Whole]) -> dict[Reference, list[str]]:
        return self._base.changed_links(former)

    def apply(
        self, changes: Sequence[Change], on_applied: OnApplied, on_replacing: OnReplacing = unrecorded
    ) -> None:
        """It replaces nothing that is stored."""
        stored = self._read_around(
            [obj for change in changes for obj in (change.before, change.after) if obj]
        )
        names = {(check.suite, check.name): check.code for check in stored.values() if type(check) is Check}
        for change in changes:
            on_applied(change, self._settle(change, stored, names))
        self._remove_entities({c.before.key for c in changes if c.after is None and type(c.before) is Entity})

    def fresh(self) -> Catalog:
        return self

    def close(self) -> None:
        self._base.close()

    def _shelves(self, kind: type[CatalogObject], wanted: Callable[[Any], bool]) -> list[Any]:
        return [shelf for held, shelf in self._written if held is kind and wanted(shelf)]

    def _over(self, base: list[T], kind: type[T], shelves: Iterable[Any]) -> list[T]:
        found: dict[Any, T | None] = {identity(obj): _without(self._removed_entities, obj) for obj in base}
        written = [entry for shelf in shelves for entry in self._written.get((kind, shelf), {}).items()]
        # Removals first, since an object that moved is None on the shelf it left.
        found.update(sorted(written, key=lambda entry: entry[1] is not None))
        return [obj for obj in found.values() if obj is not None]

    def _read_around(self, subjects: list[CatalogObject]) -> Stored:
        """The subjects and their parents as they are now, in a few reads."""
        keys: dict[type[CatalogObject], set[Any]] = defaultdict(set)
        for subject in subjects:
            for kind, key in (identity(subject), *parents(subject)):
                keys[kind].add(key)
        found: list[CatalogObject] = []
        found += self.systems() if keys[System] else []
        found += self.entities(keys[Entity])
        found += self.fields({key.entity for key in keys[Field]})
        found += self.routines(keys[Routine])
        for scope in {subject.scope for subject in subjects if isinstance(subject, Flow)}:
            found += self.flows(scope)
        if keys[Suite] or keys[Check]:
            suites = self.suites()
            found += suites
            found += self._checks_around(
                suites, keys[Suite], {s.check for s in subjects if type(s) is Result}
            )
        return {identity(obj): obj for obj in found}

    def _checks_around(self, suites: list[Suite], named: set[str], codes: set[str]) -> list[Check]:
        """The checks of the named suites, and of as many more as it takes to find `codes`."""
        checks = [check for suite in named for check in self.checks(suite)]
        # A result names only its check, whose code usually starts with its suite's.
        for suite in sorted(suites, key=lambda suite: not any(c.startswith(suite.code) for c in codes)):
            if not codes <= {check.code for check in checks}:
                checks += self.checks(suite.code)
        return checks

    def _settle(self, change: Change, stored: Stored, names: dict[tuple[str, str], str]) -> str | None:
        before, after, subject = change.before, change.after, change.subject
        if after is None:
            self._written[_shelf(subject)][identity(subject)] = None
            return None
        now = stored.get(identity(before or after))
        if now is None and before is not None:
            return GONE
        if lacking := next((parent for parent in parents(after) if parent not in stored), None):
            return missing(lacking)
        if isinstance(after, Result):
            after = _with_run(stored[Check, after.check], after)
        elif now is not None:
            after = fill(now, after) if before is None else merge(now, before, after)
        if isinstance(after, Check) and names.setdefault((after.suite, after.name), after.code) != after.code:
            return NAME_TAKEN
        if now is not None:
            self._written[_shelf(now)][identity(now)] = None
        stored[identity(after)] = self._written[_shelf(after)][identity(after)] = after
        return None

    def _remove_entities(self, keys: set[EntityKey]) -> None:
        if keys:
            self._removed_entities |= keys
            for shelf in self._written.values():
                shelf.update({key: _without(keys, obj) for key, obj in shelf.items()})


def _without(removed: set[EntityKey], obj: Any) -> Any:
    """A removed entity takes its fields, its flows and the links to it along."""
    if not removed or obj is None:
        return obj
    if isinstance(obj, Check):
        return without_entities(obj, removed)
    return None if any(kind is Entity and key in removed for kind, key in parents(obj)) else obj


def _shelf(obj: CatalogObject) -> Reference:
    """Groups objects as they are read, so that a read does not search all that was written."""
    match obj:
        case Entity() | Routine():
            return type(obj), obj.key
        case Field():
            return Field, obj.key.entity
        case Flow():
            return Flow, obj.scope
        case Check():
            return Check, obj.suite
    return type(obj), None


def _with_run(check: Check, result: Result) -> Check:
    started_at = from_milliseconds(to_milliseconds(result.started_at))
    return replace(check, last_run=max(started_at, check.last_run or started_at))
