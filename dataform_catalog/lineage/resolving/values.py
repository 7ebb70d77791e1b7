"""Values as a graph: each points at those that feed it, and table columns are the leaves.

Nothing is copied along the way, so a CTE that is read twice costs once. Structs and arrays that the SQL
builds keep their parts, which is how one field is picked without the others' sources.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from dataform_catalog.diagnostics import Code
from dataform_catalog.lineage.result import Transformation
from dataform_catalog.names import ColumnName, TableName, fold
from dataform_catalog.sql.types import PLAIN, StructField, Type

IDENTITY, TRANSFORMATION, AGGREGATION = (int(kind) for kind in Transformation)
HIDDEN = AGGREGATION + 1
"""The kind of a value that some unknown part of its inputs feeds. It gives a gap instead of an edge."""
SHADOWED = HIDDEN + 1
"""The kind of a variable where an unknown column could have its name. It too gives a gap."""


def may_be_struct(type_: Type | None) -> bool:
    return type_ is None or type_.name == "STRUCT"


def element_type(type_: Type | None) -> Type | None:
    if type_ and type_.name == "ARRAY":
        return type_.element
    return None if may_be_struct(type_) else PLAIN


def struct_fields(type_: Type | None) -> tuple[StructField, ...] | None:
    return type_.fields if type_ else None


def known(type_: Type | None) -> Type | None:
    return None if type_ is PLAIN else type_


class Value:
    __slots__ = ("inputs", "kind", "type")

    def __init__(self, inputs: Sequence[Value], kind: int = TRANSFORMATION, type_: Type | None = PLAIN):
        self.inputs = inputs
        self.kind = kind
        self.type = type_

    def field(self, name: str) -> Value:
        """Rows are asked through `Row.candidates` instead, since they can lack a name."""
        key = fold(name)
        for field_name, type_ in struct_fields(self.type) or ():
            if field_name and fold(field_name) == key:
                return Value((self,), TRANSFORMATION, type_)
        return Value((self,), TRANSFORMATION, PLAIN if self.type in (PLAIN, Type("JSON")) else None)

    def element(self) -> Value:
        return Value((self,), TRANSFORMATION, element_type(self.type))

    def row(self) -> Row | None:
        """Its fields, or None when it is certainly no struct."""
        if (fields := struct_fields(self.type)) is not None:
            return Row([name for name, _ in fields], [Value((self,), TRANSFORMATION, t) for _, t in fields])
        return Row.open(self) if may_be_struct(self.type) else None


CONSTANT = Value(())
NULL = Value(())
AMBIGUOUS = Value(())
UNTRACED = Value((), IDENTITY, None)
"""Data of any shape that comes from no table, such as INFORMATION_SCHEMA's."""


class Source(Value):
    __slots__ = ("column",)

    def __init__(self, column: ColumnName, type_: Type | None) -> None:
        self.inputs, self.kind, self.type, self.column = (), IDENTITY, type_, column


class Scan(Value):
    """The rows of a table. Table edges are traced through the same graph as column edges."""

    __slots__ = ("table",)

    def __init__(self, table: TableName) -> None:
        self.inputs, self.kind, self.type, self.table = (), IDENTITY, None, table


class Hole(Value):
    """What could not be traced. It is a gap of every table that it reaches."""

    __slots__ = ("code", "message", "table")

    def __init__(self, code: Code, message: str, table: TableName | None = None) -> None:
        super().__init__((), IDENTITY, None)
        self.code, self.message, self.table = code, message, table


class OpenTable(Hole):
    """The columns that a table's schema does not list. Each is known once the SQL names it."""

    __slots__ = ("named", "owner")

    def __init__(self, table: TableName) -> None:
        message = (
            f"The columns of {table} are not known, so a star, a whole row or a match by position "
            "cannot be traced. Make its schema readable, or name the columns in the SQL."
        )
        super().__init__(Code.COLUMNS_UNAVAILABLE, message, table)
        self.owner = table
        self.named: dict[str, Value] = {}

    def field(self, name: str) -> Value:
        key = fold(name)
        if key not in self.named:
            self.named[key] = Source(ColumnName(self.owner, name), None)
        return self.named[key]


class Rest(Value):
    """Stands in a row for any number of columns with unknown names: the fields of `whole`."""

    __slots__ = ("excluded", "whole")

    def __init__(self, whole: Value, excluded: frozenset[str] = frozenset()) -> None:
        super().__init__((whole,), IDENTITY, None)
        self.whole, self.excluded = whole, excluded


class Array(Value):
    __slots__ = ("item",)

    def __init__(self, item: Value, inputs: Sequence[Value] = (), kind: int = TRANSFORMATION) -> None:
        self.inputs, self.kind, self.type, self.item = [item, *inputs], kind, None, item

    def element(self) -> Value:
        return self.item

    def row(self) -> None:
        return None


class Row(Value):
    """A struct, or the columns of a table or query."""

    __slots__ = ("_index", "names", "rests", "tables", "values")

    def __init__(
        self,
        names: list[str | None],
        values: list[Value],
        rests: tuple[Rest, ...] = (),
        tables: Value = CONSTANT,
    ) -> None:
        self.inputs, self.kind, self.type = values, TRANSFORMATION, None
        self.names, self.values = names, values
        self.rests = rests
        """Those among its values, each once."""
        self.tables = tables
        """Leads to the tables whose columns it has by a star: a name that it lacks may be theirs."""
        self._index: dict[str, Value] | None = None

    @classmethod
    def open(cls, whole: Value) -> Row:
        rest = Rest(whole)
        return cls([None], [rest], (rest,))

    @classmethod
    def of(cls, names: list[str | None], values: list[Value], like: Iterable[Row] = ()) -> Row:
        rests = tuple(dict.fromkeys(value for value in values if type(value) is Rest))
        return cls(names, values, rests, Value([row.tables for row in like]))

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
        return self.index.get(fold(name)) or Value(self.rests, HIDDEN, None)

    def row(self) -> Row:
        return self

    def fed_by(self, inputs: Sequence[Value], kind: int) -> Row:
        """The same fields. The inputs feed the struct as a whole, and no field picked from it."""
        row = Row(self.names, self.values, self.rests, self.tables)
        row.inputs, row.kind = [self, *inputs], kind
        return row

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

    def ends(self) -> tuple[int, int]:
        """How many columns have a known position from the start, and how many from the end."""
        if not self.rests:
            return len(self.values), len(self.values)
        places = [place for place, value in enumerate(self.values) if type(value) is Rest]
        return places[0], len(self.values) - 1 - places[-1]


def leaves(values: Iterable[Value]) -> Iterator[Value]:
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
