"""Whether a table certainly lacks a column or a field."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dataform_catalog.lineage.result import Schema
from dataform_catalog.lineage.shapes import Path, leaves
from dataform_catalog.names import fold
from dataform_catalog.sql.types import Type
from dataform_catalog.wording import nearest_name


class Absence(NamedTuple):
    path: Path
    """Up to the first name that is lacking."""
    others: list[str]
    """The names that are there."""

    @property
    def nearest(self) -> str | None:
        return nearest_name(self.path[-1], self.others)

    @property
    def dotted(self) -> str:
        return ".".join(self.path)

    @property
    def suggestion(self) -> str:
        return f"Did you mean `{self.nearest}`?" if self.nearest else ""


def find_absence(schema: Schema, path: Path) -> Absence | None:
    fields: Sequence[tuple[str | None, Type | None]] = schema.columns
    complete = schema.complete
    for depth, part in enumerate(path, start=1):
        key = fold(part)
        types = [type_ for name, type_ in fields if name and fold(name) == key]
        if not types:
            return Absence(path[:depth], [name for name, _ in fields if name]) if complete else None
        if not (core := types[0] and types[0].core):
            return None
        fields = core.fields or ()
        # A name below JSON is a key, which any row may have.
        complete = core.complete if fields else core.is_certain and core.name != "JSON"
    return None


def leaves_of(schema: Schema) -> Iterator[Path]:
    return (path for name, type_ in schema.columns for path in leaves(type_, (name,)) if all(path))
