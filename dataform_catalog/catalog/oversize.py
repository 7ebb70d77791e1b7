"""Long properties that an object can do without, where a catalog refuses them."""

from dataclasses import replace
from hashlib import sha256
from typing import Any

from dataform_catalog.catalog.objects import CatalogObject, Field, Flow
from dataform_catalog.catalog.protocol import Change

TOO_LONG = "dataformTooLong"
"""It stands in for the refused value as its hash, so that no later run sends that value again."""
_OPTIONAL: dict[type, str] = {Flow: "dataformFieldPaths", Field: "dataformFormula"}


def shorten(change: Change) -> Change | None:
    """The change without the optional value that it writes, if it has one."""
    value = _optional(change.after)
    if not value or value == _optional(change.before):
        return None
    return replace(change, after=_without(change.subject))


def fit(stored: CatalogObject | None, desired: CatalogObject) -> CatalogObject:
    """`desired` as the catalog can hold it, going by what it refused of `stored`."""
    refused = getattr(stored, "properties", {}).get(TOO_LONG)
    if refused is None or not isinstance(desired, Flow | Field):
        return desired
    if _hash(_optional(desired)) == refused:
        return _without(desired)
    return replace(
        desired, properties={name: v for name, v in desired.properties.items() if name != TOO_LONG}
    )


def _optional(obj: Any) -> str:
    return str(obj.properties.get(_OPTIONAL[type(obj)], "")) if type(obj) in _OPTIONAL else ""


def _without(obj: Any) -> CatalogObject:
    others = {name: value for name, value in obj.properties.items() if name != _OPTIONAL[type(obj)]}
    shorter: CatalogObject = replace(obj, properties=others | {TOO_LONG: _hash(_optional(obj))})
    return shorter


def _hash(value: str) -> str:
    return sha256(value.encode(errors="replace")).hexdigest()[:12]
