"""Long properties that an object can do without, where a catalog refuses them."""

from dataclasses import replace

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import CatalogObject, Entity, Field, Flow, Properties
from dataform_catalog.catalog.protocol import Change
from dataform_catalog.names import digest

TOO_LONG = "dataformTooLong"
"""Each refused property as `name=hash`, so that no later run sends that value again."""

# They grow with the project. Without one, an answer is only wider or has a gap that says so.
_OPTIONAL = frozenset(
    {
        properties.COLUMNS_USED,
        properties.FIELD_PATHS,
        properties.FIELDS_USED,
        properties.FILTERS,
        properties.FORMULA,
        properties.GAPS_AND_READS,
        properties.GAPS_AND_READS_INDEX,
        properties.INFERRED_TYPE,
        properties.NESTED_FIELDS,
        properties.POLICY_TAG_FIELDS,
    }
)


def shorten(change: Change, longer_than: int = 0) -> Change | None:
    """The change without the longest optional value that it writes, if it has one."""
    after, old = change.after, getattr(change.before, "properties", {})
    if not isinstance(after, Entity | Field | Flow):
        return None
    written = [
        name
        for name, value in after.properties.items()
        if name in _OPTIONAL and value != old.get(name) and len(value) > longer_than
    ]
    if not written:
        return None
    longest = max(sorted(written), key=lambda name: len(after.properties[name]))
    return replace(
        change,
        after=_without(after, refused(after.properties) | {longest: digest(after.properties[longest])}),
    )


def fit(stored: CatalogObject | None, desired: CatalogObject) -> CatalogObject:
    """`desired` as the catalog can hold it, going by what it refused of `stored`."""
    held = getattr(stored, "properties", {})
    if TOO_LONG not in held or not isinstance(desired, Entity | Field | Flow):
        return desired
    # A repository that does not own the object wants no value, which says nothing about the owner's.
    wanted = desired.properties
    return _without(
        desired,
        {
            name: hash_
            for name, hash_ in refused(held).items()
            if name not in wanted or digest(wanted[name]) == hash_
        },
    )


def left_out(change: Change) -> list[str]:
    """The properties that were found to be too long in making this change."""
    if TOO_LONG not in getattr(change.after, "properties", ()):
        return []
    old, new = (refused(getattr(obj, "properties", {})) for obj in (change.before, change.after))
    return sorted(name for name in new if new[name] != old.get(name))


def refused(stored: Properties) -> dict[str, str]:
    """The hashes of the values that were left out, by name."""
    return {
        name: hash_
        for name, _, hash_ in (entry.partition("=") for entry in properties.split(stored, TOO_LONG))
    }


def _without(obj: Entity | Field | Flow, hashes: dict[str, str]) -> CatalogObject:
    return properties.with_properties(
        obj, {**dict.fromkeys(hashes), TOO_LONG: properties.labels(hashes.items())}
    )
