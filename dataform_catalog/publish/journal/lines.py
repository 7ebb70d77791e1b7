"""The journal's format: files of JSON Lines. `docs/revert.md` shows one."""

import json
from collections.abc import Iterable
from datetime import datetime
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


def _plain(value: Any) -> object:
    if isinstance(value, frozenset):
        return sorted(value)
    if isinstance(value, datetime):
        return value.isoformat()
    return {name: getattr(value, name) for name in value.__slots__}


_encode = json.JSONEncoder(default=_plain, separators=(",", ":"), check_circular=False).encode


def change_line(number: int, change: Change) -> str:
    line = {"n": number, "kind": change.subject.kind, "before": change.before, "after": change.after}
    return _encode(line if change.whole is None else line | {"whole": change.whole})


def void_line(numbers: Iterable[int]) -> str:
    """Says that these changes were not made after all."""
    return _encode({"void": sorted(numbers)})


def read_line(line: str, writer: str, changes: dict[tuple[str, int], Change]) -> None:
    """Raises ValueError, KeyError or TypeError for a damaged one."""
    entry = json.loads(line)
    if "void" in entry:
        for number in entry["void"]:
            changes.pop((writer, number), None)
        return
    before, after = (_reader(entry["kind"]).validate_python(entry[side]) for side in ("before", "after"))
    if before is after is None:
        raise ValueError("no object")
    changes[writer, entry["n"]] = Change(before, after, entry.get("whole"))


@cache
def _reader(kind: str) -> TypeAdapter[CatalogObject | None]:
    return TypeAdapter(_KINDS[kind] | None)
