"""What a write does to an object that others may have changed since it was read."""

from dataclasses import fields, replace
from typing import Any, TypeVar, get_args

from dataform_catalog.catalog.objects import CatalogObject, Properties, System

T = TypeVar("T", bound=CatalogObject)

DESCRIPTION_HASH = "dataformDescriptionHash"
CREATION_MARKS = ("dataformColumnsPending", "dataformInferred")
"""They say that this job created the entity, which a create that came second did not."""
WRITABLE: dict[type, list[str]] = {
    kind: [field.name for field in fields(kind) if field.name not in ("last_run", "twin")]
    for kind in get_args(CatalogObject)
}


def merge(stored: T, before: T, after: T) -> T:
    """`stored` with the difference between `before` and `after`.

    An attribute that someone else has set since `before` was read stays: the change was decided without
    seeing it, and no report could bring it back. The next run decides again. Changed properties are
    this job's own, so they are written whatever is stored.
    """
    values: dict[str, Any] = {}
    for name in WRITABLE[type(stored)]:
        now, old, new = getattr(stored, name), getattr(before, name), getattr(after, name)
        if old == new:
            continue
        if name == "properties":
            kept = {key: value for key, value in now.items() if key in new or key not in old}
            values[name] = kept | {key: value for key, value in new.items() if old.get(key) != value}
        elif isinstance(now, frozenset):
            values[name] = now - (old - new) | (new - old)
        elif now is None or now == old:
            values[name] = new
    return _with(stored, values, after)


def fill(stored: T, created: T) -> T:
    """What a create makes of an object that is already there: it adds only what is missing."""
    values: dict[str, Any] = {}
    for name in WRITABLE[type(stored)]:
        now, new = getattr(stored, name), getattr(created, name)
        if name == "properties":
            values[name] = {key: value for key, value in new.items() if key not in CREATION_MARKS} | now
        elif isinstance(now, frozenset):
            values[name] = now | new
        # A System that another job made gains a property and nothing else.
        elif now is None and not isinstance(stored, System):
            values[name] = new
    return _with(stored, values, created)


def _with(stored: T, values: dict[str, Any], wanted: T) -> T:
    description = values.get("description", getattr(stored, "description", None))
    if "properties" in values and description != getattr(wanted, "description", None):
        values["properties"] = _with_hash_of(getattr(stored, "properties", {}), values["properties"])
    return replace(stored, **values)


def _with_hash_of(stored: Properties, properties: Properties) -> Properties:
    """The hash describes the description, so it stays with the one that stays."""
    others = {key: value for key, value in properties.items() if key != DESCRIPTION_HASH}
    return others | {key: value for key, value in stored.items() if key == DESCRIPTION_HASH}
