"""Which columns and fields a table certainly lacks."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dataform_catalog.lineage.result import Schema
from dataform_catalog.lineage.shapes import Path, leaves
from dataform_catalog.names import fold
from dataform_catalog.sql.types import StructField, Type
from dataform_catalog.wording import nearest_name


class Absence(NamedTuple):
    path: Path
    """Up to the first name that is lacking."""
    within: Type

    @property
    def dotted(self) -> str:
        return ".".join(self.path)

    @property
    def nearest(self) -> str | None:
        return nearest_name(self.path[-1], self.within.names)

    @property
    def suggestion(self) -> str:
        return f"Did you mean `{nearest}`?" if (nearest := self.nearest) else ""


def absences(schema: Schema, paths: Iterable[Path]) -> dict[Path, Absence]:
    """For each of the paths that it lacks."""
    row = Type("STRUCT", fields=tuple(StructField(*one) for one in schema.columns), complete=schema.complete)
    found = (
        (path, Absence(path[:1], row) if fold(path[0]) in schema.lacks else _absence(row, path))
        for path in paths
    )
    return {path: absence for path, absence in found if absence}


def leaves_of(schema: Schema) -> Iterator[Path]:
    return (path for name, type_ in schema.columns for path in leaves(type_, (name,)) if all(path))


def _absence(type_: Type | None, path: Path) -> Absence | None:
    for depth, name in enumerate(path, start=1):
        if not (core := type_ and type_.core):
            return None
        if (place := core.find(name)) is None:
            return Absence(path[:depth], core) if core.lacks(name) else None
        type_ = core.types[place]
    return None
