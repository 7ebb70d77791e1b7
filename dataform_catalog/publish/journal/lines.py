"""The journal's format: files of JSON Lines. `docs/revert.md` shows one."""

import json
from collections.abc import Iterable
from dataclasses import fields
from functools import cache
from typing import Any, Literal, get_args

from pydantic import BaseModel, TypeAdapter

from dataform_catalog.catalog.objects import CatalogObject
from dataform_catalog.catalog.protocol import Change

VERSION = 1
_KINDS = {kind.kind: kind for kind in get_args(CatalogObject)}


class Header(BaseModel):
    """The first line of each file."""

    version: Literal[1] = 1
    catalog: str
    writer: str
    """A Dagster run can have several processes, and each numbers its own changes."""
    reverts: str | None = None


def change_line(number: int, change: Change) -> str:
    kind = change.subject.kind
    before, after = _object_json(kind, change.before), _object_json(kind, change.after)
    whole = "" if change.whole is None else f',"whole":{json.dumps(change.whole)}'
    return f'{{"n":{number},"kind":"{kind}","before":{before},"after":{after}{whole}}}'


def _object_json(kind: str, obj: CatalogObject | None) -> str:
    if obj is None:
        return "null"
    try:
        return _adapter(kind).serializer.to_json(obj, warnings=False).decode()
    except ValueError:  # Half an emoji, which JSON can hold as an escape and UTF-8 cannot.
        values = {field.name: getattr(obj, field.name) for field in fields(obj)}
        return json.dumps(
            values, default=lambda value: list(value) if isinstance(value, frozenset) else str(value)
        )


def void_line(numbers: Iterable[int]) -> str:
    """Says that these changes were not made after all."""
    return json.dumps({"void": sorted(numbers)})


def read_entry(entry: Any, writer: str, changes: dict[tuple[str, int], Change]) -> None:
    """Takes the JSON of a line. Raises ValueError, KeyError or TypeError for a damaged one."""
    if "void" in entry:
        for number in entry["void"]:
            changes.pop((writer, number), None)
        return
    before, after = (_adapter(entry["kind"]).validate_python(entry[side]) for side in ("before", "after"))
    if before is after is None:
        raise ValueError("no object")
    changes[writer, entry["n"]] = Change(before, after, entry.get("whole"))


@cache
def _adapter(kind: str) -> TypeAdapter[CatalogObject | None]:
    return TypeAdapter(_KINDS[kind] | None)
