"""What takes a run's changes back, given the catalog as it is now."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from dataform_catalog.catalog import oversize
from dataform_catalog.catalog.merge import WRITABLE
from dataform_catalog.catalog.objects import CatalogObject, Check, Entity, Field, Flow
from dataform_catalog.catalog.protocol import Change, Whole
from dataform_catalog.catalog.rules import Reference, identity
from dataform_catalog.publish.layers.quality_checks import disabled
from dataform_catalog.publish.plan import Plan, table_of

# Parents come back before what links to them, and a column flow goes before its table flow.
_ENTITIES, _FIELDS, _TABLE_FLOWS, _COLUMN_FLOWS, _UPDATES, _REMOVE_COLUMNS, _REMOVE_TABLES = range(7)

ChangedLinks = Callable[[Mapping[Reference, Whole]], Mapping[Reference, list[str]]]
"""`Catalog.changed_links`."""


class Kept(NamedTuple):
    """Something that stays, because someone has changed it since the run."""

    kind: str
    key: str
    why: str


@dataclass
class Undoing:
    plan: Plan = field(default_factory=Plan)
    kept: list[Kept] = field(default_factory=list)
    created: Counter[str] = field(default_factory=Counter)
    """By kind, what the run created and a revert never removes."""

    def keep(self, obj: CatalogObject, why: str) -> None:
        self.kept.append(Kept(obj.kind, str(obj.key), why))


def plan_undo(
    changes: Sequence[Change], stored: Iterable[CatalogObject], changed_links: ChangedLinks
) -> Undoing:
    """`stored` holds at least the subjects of `changes` that exist, and the other flows of their scopes."""
    undoing = Undoing()
    now = _by_former_identity(stored, changes)
    links = changed_links(_former_wholes(changes, now))
    wanted: dict[Reference, CatalogObject | None] = dict(now)
    wholes = {}
    for change in reversed(_without_finishing_touches(changes)):
        place = identity(change.subject)
        relinked = links.get(identity(now[place]), []) if place in now else []
        wanted[place] = _undo(change, wanted.get(place), relinked, undoing)
        if change.after is None:
            wholes[place] = change.whole
    _list_moved_flows(changes, now, undoing)
    _plan_differences(now, wanted, wholes, undoing)
    undoing.kept = sorted(set(undoing.kept))
    return undoing


def _plan_differences(
    now: Mapping[Reference, CatalogObject],
    wanted: Mapping[Reference, CatalogObject | None],
    wholes: Mapping[Reference, Whole | None],
    undoing: Undoing,
) -> None:
    """`wholes` hold all that the catalog had of each removed object, to put it back with."""
    needed = {table_of(obj) for obj in wanted.values() if isinstance(obj, Flow) and obj.target.field}
    for place, desired in wanted.items():
        current = now.get(place)
        if current and desired is None:
            assert isinstance(current, Flow)
            if not current.target.field and table_of(current) in needed:
                undoing.keep(current, "a column flow that stays needs it")
            else:
                undoing.plan.remove(current, _REMOVE_COLUMNS if current.target.field else _REMOVE_TABLES)
        elif desired and current is None:
            undoing.plan.stages[_stage(desired)].append(Change(None, desired, wholes.get(place)))
        elif desired and desired != current:
            undoing.plan.put(current, desired, _UPDATES)


def _by_former_identity(
    stored: Iterable[CatalogObject], changes: Sequence[Change]
) -> dict[Reference, CatalogObject]:
    """A flow is still the same one after a steward has renamed it."""
    now = {identity(obj): obj for obj in stored}
    changed = dict.fromkeys(identity(change.subject) for change in changes)
    unfound = {key._replace(name=""): key for kind, key in changed if kind is Flow and (kind, key) not in now}
    for kind, key in [reference for reference in now if reference not in changed]:
        if kind is Flow and (former := unfound.pop(key._replace(name=""), None)):
            now[Flow, former] = now.pop((Flow, key))
    return now


def _former_wholes(
    changes: Sequence[Change], now: Mapping[Reference, CatalogObject]
) -> dict[Reference, Whole]:
    """For the flows that a revert would remove, and what it would put back but is there again."""
    return {
        identity(current): change.whole or {}
        for change in changes
        if (current := now.get(identity(change.subject)))
        and (change.after is None or (change.before is None and isinstance(current, Flow)))
    }


def _list_moved_flows(
    changes: Sequence[Change], now: Mapping[Reference, CatalogObject], undoing: Undoing
) -> None:
    """A created flow that now joins other ends is not found in its place, but it is not gone."""
    unfound = {
        change.after.name
        for change in changes
        if change.before is None and isinstance(change.after, Flow) and identity(change.after) not in now
    }
    for obj in now.values():
        if isinstance(obj, Flow) and obj.name in unfound:
            undoing.keep(obj, "the run created it, but its ends changed since")


def _without_finishing_touches(changes: Sequence[Change]) -> list[Change]:
    """What a run created and stays, stays as the run left it and not as it first wrote it."""
    left: dict[Reference, CatalogObject | None] = {}
    others = []
    for change in changes:
        place = identity(change.subject)
        if change.before is None and not isinstance(change.after, Flow | Check):
            if place not in left:  # A retry plans it again.
                others.append(change)
            left[place] = change.after
        elif change.after and place in left and left[place] == change.before:
            left[place] = change.after
        else:
            others.append(change)
    return others


def _undo(
    change: Change, current: CatalogObject | None, relinked: list[str], undoing: Undoing
) -> CatalogObject | None:
    """What `current` becomes without the change. One that was never made changes nothing."""
    before, after = change.before, change.after
    if before and after is None:
        if current and (changed := [*_differences(current, before), *relinked]):
            undoing.keep(current, f"it is in the catalog again, but {', '.join(changed)} changed since")
        return current or before
    if current is None:
        if before:
            undoing.keep(before, "it was removed or renamed since, or its System was")
        return None
    assert after is not None
    if before:
        return _restored(current, before, after, undoing)
    if isinstance(current, Check):
        return disabled(current)
    if not isinstance(current, Flow):
        undoing.created[current.kind] += 1
    elif changed := [*_differences(current, oversize.fit(current, after)), *relinked]:
        undoing.keep(current, f"the run created it, but {', '.join(changed)} changed since")
    else:
        return None
    return current


def _restored(current: Any, before: Any, after: Any, undoing: Undoing) -> CatalogObject:
    def restored(name: str, now: Any, old: Any, new: Any) -> Any:
        if old == new:
            return now
        if isinstance(now, frozenset):
            added, removed = new - old, old - new
            return (now - added) | removed
        if _is_same(now, new):
            return old
        if not _is_same(now, old):
            undoing.keep(current, f"{name} changed since")
        return now

    values = {}
    for name in WRITABLE[type(current)]:
        now, old, new = (getattr(side, name) for side in (current, before, after))
        if name == "properties":
            each = {key: restored(key, now.get(key), old.get(key), new.get(key)) for key in now | old | new}
            values[name] = {key: value for key, value in each.items() if value is not None}
        else:
            values[name] = restored(name, now, old, new)
    result: CatalogObject = replace(current, **values)
    return result


def _differences(one: CatalogObject, other: CatalogObject) -> list[str]:
    ours, theirs = _values(one), _values(other)
    return [name for name in ours | theirs if not _is_same(ours.get(name), theirs.get(name))]


def _values(obj: CatalogObject) -> dict[str, Any]:
    values = {name: getattr(obj, name) for name in WRITABLE[type(obj)]}
    properties = values.pop("properties", {})
    return values | dict(properties)


def _is_same(one: object, other: object) -> bool:
    """A server may trim what it stores."""
    return one.strip() == other.strip() if isinstance(one, str) and isinstance(other, str) else one == other


def _stage(obj: CatalogObject) -> int:
    if isinstance(obj, Flow):
        return _COLUMN_FLOWS if obj.target.field else _TABLE_FLOWS
    return {Entity: _ENTITIES, Field: _FIELDS}.get(type(obj), _UPDATES)
