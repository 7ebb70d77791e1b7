"""The fields that are nested in a column. Arrays are transparent."""

from collections.abc import Iterator
from functools import lru_cache

from dataform_catalog.names import fold
from dataform_catalog.sql.types import Type, parse_type

Path = tuple[str, ...]
Nested = dict[str, tuple[str, "Nested"]]
"""By folded name: a field's spelling, and its own fields."""

MAX_DEPTH = 15
"""BigQuery's. It ends a path that a cycle of copies would lengthen for ever."""


def nested_fields(type_text: str | None) -> Nested:
    return _fields_of(parse_type(type_text))


@lru_cache(maxsize=1024)
def _fields_of(type_: Type | None) -> Nested:
    fields = (type_.element or type_).fields if type_ else None
    return {fold(name): (name, _fields_of(inner)) for name, inner in fields or () if name}


def descend(nested: Nested, path: Path) -> tuple[Path, Nested]:
    """As much of the path as these fields have, in their spelling, and what lies below that."""
    spelled: list[str] = []
    for part in path:
        if fold(part) not in nested:
            return tuple(spelled), {}
        name, nested = nested[fold(part)]
        spelled.append(name)
    return tuple(spelled), nested


def paths_in(nested: Nested, start: Path = (), *, leaves_only: bool = False) -> Iterator[Path]:
    for name, inner in nested.values():
        if not (inner and leaves_only):
            yield (*start, name)
        if inner:
            yield from paths_in(inner, (*start, name), leaves_only=leaves_only)


def starts_of(path: Path) -> Iterator[Path]:
    """From the empty one to the path itself."""
    return (path[:length] for length in range(len(path) + 1))
