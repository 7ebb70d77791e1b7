"""Where a value comes from, field by field. An array has the sources of its elements."""

from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import NamedTuple


class Source(NamedTuple):
    table: str
    column: str | None = None
    required: bool = True
    path: tuple | None = ()
    """The fields down to a leaf of the column. None for what bears on column edges alone."""


def optional(sources):
    return frozenset(source._replace(required=False) for source in sources)


@dataclass(frozen=True)
class Value:
    own: frozenset = frozenset()
    """Feeds the value and each of its fields."""
    fields: tuple = ()
    order: frozenset = frozenset()
    """The ORDER BY keys of an aggregate of structs, which are optional once a field is picked."""

    @property
    def sources(self):
        return self.own.union(self.order, *(field.sources for field in self.fields))

    def pick(self, index):
        field = self.fields[index] if index < len(self.fields) else Value()
        return field.fed_by(self.own | optional(self.order))

    def fed_by(self, sources):
        return replace(self, own=self.own | sources)

    def __or__(self, other):
        fields = tuple(a | b for a, b in zip_longest(self.fields, other.fields, fillvalue=Value()))
        return Value(self.own | other.own, fields, self.order | other.order)


def stored(table, column, type_, path=()):
    """A table's column, where each leaf is its own source."""
    if fields := struct_of(type_):
        return Value(
            fields=tuple(stored(table, column, inner, (*path, name)) for name, inner in _named(fields))
        )
    return Value(frozenset([Source(table, column, path=path)]))


def erased(value, places, type_):
    """Without the sources of the field at these positions."""
    if not places:
        return Value()
    fields = [value.pick(index) for index in range(len(struct_of(type_)))]
    fields[places[0]] = erased(fields[places[0]], places[1:], struct_of(type_)[places[0]].field_type)
    return Value(fields=tuple(fields))


def leaves(value, type_, path=()):
    """The sources of each leaf of a value that is stored with this type."""
    if not (fields := struct_of(type_)):
        yield path, value.sources
    for index, (name, inner) in enumerate(_named(fields)):
        yield from leaves(value.pick(index), inner, (*path, name))


def _named(fields):
    return [(f.field_name or f"_field_{place}", f.field_type) for place, f in enumerate(fields, start=1)]


def struct_of(type_):
    """The fields of a struct type or of an array of structs; none for any other type."""
    return (type_.array_type.element_type if type_.HasField("array_type") else type_).struct_type.field
