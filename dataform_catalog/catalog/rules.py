"""What every back end agrees on: identities, parents, the precision of times, and why a write is refused."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from dataform_catalog.catalog.objects import (
    CatalogObject,
    Check,
    End,
    Entity,
    EntityKey,
    Field,
    FieldKey,
    Flow,
    Result,
    Routine,
    Suite,
    System,
)
from dataform_catalog.catalog.properties import ACTION_ID

Reference = tuple[type[Any], Any]
"""An object's class and key."""

GONE = "it was removed after this run read it"
NAME_TAKEN = "another check of its suite has that name"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


class FlowIdentity(NamedTuple):
    scope: str | None
    name: str
    source: End
    target: End
    action_id: str | None
    twin: int


def identity(obj: CatalogObject) -> Reference:
    """Tells an object from every other. A steward can give two flows one name, so a flow's holds more."""
    if isinstance(obj, Flow):
        action_id = obj.properties.get(ACTION_ID)
        return Flow, FlowIdentity(obj.scope, obj.name, obj.source, obj.target, action_id, obj.twin)
    return type(obj), obj.key


def parents(obj: CatalogObject) -> Iterator[Reference]:
    """The objects that must exist before this one can."""
    match obj:
        case Entity() | Routine():
            yield System, obj.key.system
        case Field():
            yield Entity, obj.key.entity
        case Flow():
            yield from path_to(obj.source)
            yield from path_to(obj.target)
        case Check():
            yield Suite, obj.suite
            yield from ((Entity, key) for key in sorted(obj.entities))
            yield from ((Field, key) for key in sorted(obj.fields))
        case Result():
            yield Check, obj.check


def path_to(end: End) -> Iterator[Reference]:
    """The System, entity and field of a flow's end, as far as it has them."""
    yield System, end.system
    if end.name is not None:
        yield Entity, end.entity
    if end.field is not None:
        yield Field, FieldKey(end.entity, end.field)


def without_entities(check: Check, removed: Collection[EntityKey]) -> Check:
    fields = frozenset(key for key in check.fields if key.entity not in removed)
    return replace(check, entities=check.entities.difference(removed), fields=fields)


def missing(parent: Reference) -> str:
    return f"the {parent[0].kind} {parent[1]} is not in the catalog"


def to_milliseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


def from_milliseconds(count: float) -> datetime:
    return _EPOCH + count * _MILLISECOND
