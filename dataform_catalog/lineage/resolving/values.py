"""Values as a graph: each points at those that feed it, and table columns are where it ends.

Nothing is copied along the way, so a CTE that is read twice costs once, and a struct that is passed on costs
the same however many fields it has. Which field feeds which is worked out at the end, in `origins.py`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from dataform_catalog.diagnostics import Code, Diagnostic, Span
from dataform_catalog.lineage.result import Indirect
from dataform_catalog.lineage.shapes import (
    Path,
    array_of,
    element_type,
    field_type,
    follow,
    is_flat,
    struct_of,
)
from dataform_catalog.names import ColumnName, FieldName, TableName, fold
from dataform_catalog.sql.types import NULL_TYPE, PLAIN, StructField, Type

IDENTITY, MOVED, TRANSFORMATION, AGGREGATION = range(4)
"""MOVED is put into a struct or taken out of one: the same value, in a column that is no copy."""
HIDDEN = AGGREGATION + 1
"""The kind of a value that some unknown part of its inputs feeds. It gives a gap instead of an edge."""
SHADOWED = HIDDEN + 1
"""The kind of a variable where an unknown column could have its name. It too gives a gap."""


class Value:
    """Unless a subclass says otherwise, every leaf of each input feeds every leaf of it.

    Its `kind` is how it treats its inputs. Along a path, the greatest holds.
    """

    __slots__ = ("inputs", "kind", "type")

    def __init__(self, inputs: Sequence[Value], kind: int = TRANSFORMATION, type_: Type | None = PLAIN):
        self.inputs = inputs
        self.kind = kind
        self.type = type_

    @property
    def origin(self) -> Value:
        """The value that names its fields. Two with one origin pair up by name, though no type is known."""
        return self

    @property
    def bare(self) -> Value:
        """Without the label that a formula needs."""
        return self

    def field(self, name: str) -> Value:
        return Value((self,), TRANSFORMATION, field_type(self.type, name))

    def element(self) -> Value:
        return Value((self,), TRANSFORMATION, element_type(self.type))

    def row(self) -> Row | None:
        """Its fields, or None when it is certainly no struct."""
        type_ = self.type
        if type_ and type_.name != "STRUCT":
            return None
        if not type_ or type_.fields is None:
            return Row.open(self)
        names = [name for name, _ in type_.fields]
        row = Row(names, [self.field(name) for name in type_.names], (), Starred(self))
        return row if type_.complete else row.among(Rest(self, frozenset(row.index)))


CONSTANT = Value(())
NULL = Value((), type_=NULL_TYPE)
AMBIGUOUS = Value(())
UNTRACED = Value((), IDENTITY, None)
"""Data of any shape that comes from no table, such as INFORMATION_SCHEMA's."""


class Key(Value):
    """What only chooses, groups or orders."""

    __slots__ = ("role",)

    def __init__(self, inputs: Sequence[Value], role: Indirect, kind: int = IDENTITY) -> None:
        self.inputs, self.kind, self.type, self.role = inputs, kind, PLAIN, role


class Divisible(Value):
    """A value whose fields have sources of their own."""

    __slots__ = ("_picks",)
    _picks: dict[str, Value] | None

    def field(self, name: str) -> Value:
        picks = self._picks = self._picks or {}
        if name not in picks:
            if is_flat(self.type):
                return super().field(name)
            picks[name] = self._pick(name)
        return picks[name]

    def _pick(self, name: str) -> Value:
        return Pick(self, name)

    def element(self) -> Value:
        if is_flat(self.type):
            return super().element()
        return Choice([self], (), TRANSFORMATION, element_type(self.type), self)


class Source(Divisible):
    """A table's column, or a part of one."""

    __slots__ = ("_array", "column", "name", "root")

    def __init__(self, name: FieldName, type_: Type | None, above: Source | None = None) -> None:
        self.inputs, self.type, self._picks = (), type_, None
        self.name: FieldName = name
        is_element = above and above.name is name
        self.kind = max(above.kind, TRANSFORMATION if is_element else MOVED) if above else IDENTITY
        self.column: ColumnName = above.column if above else name.column
        self.root: Source = above.root if above else self
        """The whole column."""
        self._array = above.origin if above and is_element else None

    @property
    def origin(self) -> Value:
        return self._array or self

    def _pick(self, name: str) -> Source:
        """Without a name, an array's element, which has the array's own path."""
        if not name:
            return Source(self.name, element_type(self.type), self)
        path = self.name.path + follow(self.type, (name,))[0]
        return Source(FieldName(self.name.table, path), field_type(self.type, name), self)

    def element(self) -> Value:
        return Value.element(self) if is_flat(self.type) else self.field("")

    def below(self, path: Path) -> Source:
        """As far down the path as there are fields."""
        source = self
        for name in path:
            if isinstance(found := source.field(name), Source):
                source = found
        return source


class Pick(Divisible):
    """One field of its input."""

    __slots__ = ("_origin", "name")

    def __init__(self, base: Value, name: str) -> None:
        self.inputs, self.kind, self.type, self._picks = (base,), IDENTITY, field_type(base.type, name), None
        self.name = name
        self._origin = None if base.origin is base else base.origin.field(name).origin

    @property
    def origin(self) -> Value:
        return self._origin or self


class Choice(Divisible):
    """One of its options, whose fields correspond by position. The keys feed every field."""

    __slots__ = ("_origin", "keys", "options")

    def __init__(
        self, options: list[Value], keys: Sequence[Value], kind: int, type_: Type | None, naming: Value | None
    ) -> None:
        """`naming` is the option whose fields give their names, if the type alone does not."""
        self.inputs, self.kind, self.type, self._picks = [*options, *keys], kind, type_, None
        self.options, self.keys = options, keys
        self._origin = naming and naming.origin

    @property
    def origin(self) -> Value:
        return self._origin or self


class Namesakes(Choice):
    """Rows with unknown columns, which correspond by name."""

    __slots__ = ()

    def __init__(self, options: list[Value]) -> None:
        super().__init__(options, (), IDENTITY, None, options[0])


class Ordered(Choice):
    """A struct whose keys feed it as a whole, and no field picked from it."""

    __slots__ = ()


class Array(Choice):
    __slots__ = ()

    def __init__(self, item: Value, type_: Type | None = None) -> None:
        super().__init__([item], (), TRANSFORMATION, type_ or array_of(item.type), item)

    def element(self) -> Value:
        return self.options[0]


class Scan(Value):
    """The rows of a table. Table edges are traced through the same graph as column edges."""

    __slots__ = ("table",)

    def __init__(self, table: TableName) -> None:
        self.inputs, self.kind, self.type, self.table = (), IDENTITY, None, table


class Starred(Value):
    """Says that a row has the fields of a struct, as a Scan says that it has a table's columns."""

    __slots__ = ("struct",)

    def __init__(self, struct: Value) -> None:
        self.inputs, self.kind, self.type, self.struct = (), IDENTITY, None, struct


class Hole(Value):
    """What could not be traced. It is a gap of every table that it reaches."""

    __slots__ = ("gap",)

    def __init__(self, gap: Diagnostic) -> None:
        self.inputs, self.kind, self.type, self.gap = (), IDENTITY, None, gap

    @staticmethod
    def at(span: Span, code: Code, message: str, remedy: str) -> Hole:
        return Hole(Diagnostic(code, message, remedy, span=span))


class OpenTable(Hole):
    """The columns that a table's schema does not list. Each is known once the SQL names it."""

    __slots__ = ("named", "table")

    def __init__(self, table: TableName) -> None:
        message = (
            f"The columns of {table} are not known, so a star, a whole row or a match by position "
            "cannot be traced."
        )
        remedy = "Make its schema readable, or name the columns in the SQL."
        super().__init__(Diagnostic(Code.COLUMNS_UNAVAILABLE, message, remedy, table=table))
        self.table = table
        self.named: dict[str, Value] = {}

    def field(self, name: str) -> Value:
        key = fold(name)
        if key not in self.named:
            self.named[key] = Source(FieldName(self.table, (name,)), None)
        return self.named[key]


class Rest(Value):
    """Stands in a row for any number of columns with unknown names: the fields of `whole`."""

    __slots__ = ("excluded", "whole")

    def __init__(self, whole: Value, excluded: frozenset[str] = frozenset()) -> None:
        super().__init__((whole,), IDENTITY, None)
        self.whole, self.excluded = whole, excluded


class Row(Value):
    """A struct, or the columns of a table or query."""

    def __init__(
        self,
        names: list[str | None],
        values: list[Value],
        rests: tuple[Rest, ...] = (),
        tables: Value = CONSTANT,
    ) -> None:
        self.inputs, self.kind = values, IDENTITY
        self.names, self.values = names, values
        self.rests = rests
        """Those among its values, each once."""
        self.tables = tables
        """Leads to the tables and structs whose columns it has by a star: a name it lacks may be theirs."""
        self._index: dict[str, Value] | None = None

    @classmethod
    def open(cls, whole: Value) -> Row:
        rest = Rest(whole)
        return cls([None], [rest], (rest,))

    @classmethod
    def of(cls, names: list[str | None], values: list[Value], like: Iterable[Row] = ()) -> Row:
        rests = tuple(dict.fromkeys(value for value in values if type(value) is Rest))
        return cls(names, values, rests, Value([row.tables for row in like]))

    @cached_property
    def type(self) -> Type | None:  # type: ignore[override]
        return struct_of(
            [StructField(name or None, value.type) for name, value in self.known], not self.rests
        )

    @property
    def known(self) -> list[tuple[str | None, Value]]:
        return [pair for pair in zip(self.names, self.values, strict=True) if not isinstance(pair[1], Rest)]

    @property
    def index(self) -> dict[str, Value]:
        if self._index is None:
            index = self._index = {}
            for name, value in zip(self.names, self.values, strict=True):
                if name:
                    key = name.lower()
                    index[key] = AMBIGUOUS if key in index else value
        return self._index

    def candidates(self, key: str) -> list[Value]:
        """What could supply a name that the index lacks."""
        return list(dict.fromkeys(rest.whole for rest in self.rests if key not in rest.excluded))

    def field(self, name: str) -> Value:
        found = self.index.get(fold(name))
        if found and found is not AMBIGUOUS:
            return found
        if self.type and (place := self.type.find(name)) is not None:
            return self.known[place][1] if self.rests else self.values[place]
        wholes = self.candidates(fold(name))
        return wholes[0].field(name) if len(wholes) == 1 else Value(wholes, HIDDEN, None)

    def row(self) -> Row:
        return self

    def among(self, rest: Rest) -> Row:
        """With unknown columns on both sides, so that none of its own has a known position."""
        return Row([None, *self.names, None], [rest, *self.values, rest], (rest, *self.rests), self.tables)

    def without(self, keys: frozenset[str]) -> Row:
        rests = {rest: Rest(rest.whole, rest.excluded | keys) for rest in self.rests}
        names, values = [], []
        for name, value in zip(self.names, self.values, strict=True):
            if not name or name.lower() not in keys:
                names.append(name)
                values.append(rests[value] if type(value) is Rest else value)
        return Row(names, values, tuple(rests.values()), self.tables)

    def replaced(self, name: str, value: Value) -> Row:
        """With another value of the same type for one of its names. Its type is not worked out again."""
        values, key = list(self.values), fold(name)
        values[next(place for place, own in enumerate(self.names) if own and own.lower() == key)] = value
        row = Row(self.names, values, self.rests, self.tables)
        row.type, row._index = self.type, self.index | {key: value}
        return row

    def ends(self) -> tuple[int, int]:
        """How many columns have a known position from the start, and how many from the end."""
        if not self.rests:
            return len(self.values), len(self.values)
        places = [place for place, value in enumerate(self.values) if type(value) is Rest]
        return places[0], len(self.values) - 1 - places[-1]


def ends_of(values: Iterable[Value]) -> Iterator[Value]:
    """All that feeds them and has no inputs itself."""
    seen, pending = set(), list(values)
    for value in pending:
        if value not in seen:
            seen.add(value)
            if value.inputs:
                pending += value.inputs
            else:
                yield value


class Relation(NamedTuple):
    row: Row
    value: Value | None = None
    """Of a value table, whose rows are single values: UNNEST, SELECT AS STRUCT and SELECT AS VALUE."""

    @classmethod
    def of_value(cls, value: Value) -> Relation:
        return cls(value.row() or Row([None], [value]), value)

    def single(self) -> Value:
        """What it gives as a subquery in an expression."""
        if self.value:
            return self.value
        row = self.row
        return row.values[0] if len(row.values) == 1 and not row.rests else Value((row,), IDENTITY, None)
