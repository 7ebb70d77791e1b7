"""The named fields that are nested in a column. Arrays are transparent.

`lineage/shapes.py` is about the values of a query, whose fields may lack names and are paired by position.
"""

from collections.abc import Iterator
from functools import lru_cache

from dataform_catalog.lineage.shapes import Path
from dataform_catalog.names import fold
from dataform_catalog.sql.types import Type

MAX_DEPTH = 15
"""BigQuery's. It ends a path that a cycle of copies would lengthen for ever."""


@lru_cache(maxsize=4096)
def _fields(type_: Type | None) -> dict[str, tuple[str, Type | None]]:
    fields = (type_.element or type_).fields if type_ else None
    return {fold(name): (name, inner) for name, inner in fields or () if name}


def descend(type_: Type | None, path: Path) -> tuple[Path, Type | None]:
    """As much of the path as the type has, in its spelling, and the type at the path's end."""
    spelled: list[str] = []
    for part in path:
        if fold(part) not in _fields(type_):
            return tuple(spelled), None
        name, type_ = _fields(type_)[fold(part)]
        spelled.append(name)
    return tuple(spelled), type_


def paths_in(type_: Type | None, start: Path = (), *, leaves_only: bool = False) -> Iterator[Path]:
    for name, inner in _fields(type_).values():
        if not (leaves_only and _fields(inner)):
            yield (*start, name)
        yield from paths_in(inner, (*start, name), leaves_only=leaves_only)


@lru_cache(maxsize=256)
def paths_by_name(type_: Type | None) -> dict[str, list[Path]]:
    """Every field of a type, by its own folded name."""
    found: dict[str, list[Path]] = {}
    for path in paths_in(type_):
        found.setdefault(fold(path[-1]), []).append(path)
    return found


def starts_of(path: Path) -> Iterator[Path]:
    """From the empty one to the path itself."""
    return (path[:length] for length in range(len(path) + 1))


def is_within(name: str, outer: str) -> bool:
    """Whether a dotted name is `outer` or one of its fields, whatever their case."""
    return f"{fold(name)}.".startswith(f"{fold(outer)}.")


def overlap(one: str, other: str) -> bool:
    """Whether two dotted names have a leaf in common."""
    return is_within(one, other) or is_within(other, one)
