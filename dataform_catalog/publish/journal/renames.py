"""A journal names Systems as they were called. A steward may have renamed one since."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from dataform_catalog.catalog.objects import (
    CatalogObject,
    Check,
    End,
    Entity,
    EntityKey,
    Field,
    FieldKey,
    Flow,
    Routine,
    System,
)
from dataform_catalog.catalog.protocol import Change

Place = TypeVar("Place", EntityKey, End)


def with_present_names(change: Change, renamed: Mapping[str, str]) -> Change:
    """`renamed` gives the present name of a System by its former one."""
    before, after = (obj and _moved(obj, renamed) for obj in (change.before, change.after))
    return replace(change, before=before, after=after)


def _moved(obj: CatalogObject, renamed: Mapping[str, str]) -> CatalogObject:
    def place(old: Place) -> Place:
        return old._replace(system=renamed.get(old.system, old.system))

    def field(old: FieldKey) -> FieldKey:
        return FieldKey(place(old.entity), old.name)

    match obj:
        case System():
            return replace(obj, name=renamed.get(obj.name, obj.name))
        case Entity() | Routine():
            return replace(obj, key=place(obj.key))
        case Field():
            return replace(obj, key=field(obj.key))
        case Flow():
            return replace(obj, source=place(obj.source), target=place(obj.target))
        case Check():
            entities, fields = map(place, obj.entities), map(field, obj.fields)
            return replace(obj, entities=frozenset(entities), fields=frozenset(fields))
    return obj
