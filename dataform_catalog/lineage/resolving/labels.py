"""Ties values to the SQL that gives them, when formulas are asked for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from dataform_catalog.diagnostics import Span
from dataform_catalog.lineage.resolving.scope import Scope
from dataform_catalog.lineage.resolving.usage import Usage
from dataform_catalog.lineage.resolving.values import IDENTITY, Choice, Relation, Rest, Row, Scan, Value
from dataform_catalog.names import TableName
from dataform_catalog.sql.syntax import Node


class Reference(NamedTuple):
    """What a name in the SQL turned out to mean."""

    node: Node
    value: Value
    name: str | None
    """None when a formula needs no line for it."""
    fields: Sequence[str]


class Label(NamedTuple):
    """Of a value that the SQL spells out."""

    meaning: object
    """Nodes, values and words, or tuples and lists of them: all that the digest covers."""
    text: Sequence[str | Span]
    references: dict[int, Reference]
    """By the id of the node."""
    passes: str | None = None


class FieldOf(NamedTuple):
    """Of a field of a labelled struct."""

    struct: Value
    name: str


class Again(NamedTuple):
    """Of a table that is in scope more than once, as in a join with itself."""

    value: Value
    times: int


class ShownAs(NamedTuple):
    """Of a struct that statements changed field by field, and so has the lines of each."""

    values: list[Value]


class Labelled(Choice):
    """A choice of one, so that edges pass through it as if it were not there."""

    __slots__ = ("label",)

    def __init__(self, value: Value, label: Label | FieldOf | Again | ShownAs) -> None:
        super().__init__([value.bare], (), IDENTITY, value.type, value)
        self.label = label

    @property
    def bare(self) -> Value:
        return self.options[0]

    def field(self, name: str) -> Value:
        if isinstance(self.label, Again):
            return _again(self.label.value.field(name), self.label.times)
        return Labelled(self.bare.field(name), FieldOf(self, name))

    def element(self) -> Value:
        return self.bare.element()

    def row(self) -> Row | None:
        row = self.bare
        if not isinstance(row, Row):
            return super().row()
        values: list[Value] = [
            value if type(value) is Rest else Labelled(value, FieldOf(self, name or f"_field_{place}"))
            for place, (name, value) in enumerate(zip(row.names, row.values, strict=True), start=1)
        ]
        return Row(row.names, values, row.rests, row.tables)


def _again(value: Value, times: int) -> Value:
    if isinstance(value, Rest):
        return Rest(_again(value.whole, times), value.excluded)
    return Labelled(value, Again(value, times))


class Labels:
    """Does nothing unless it is on."""

    def __init__(self, is_on: bool, usage: Usage) -> None:
        self.is_on = is_on
        self._usage = usage
        self.references: dict[int, Reference] = {}
        self._uses: dict[Scope, Counter[TableName]] = {}
        self._tables: dict[Value, set[TableName]] = {}

    def tell_apart(self, relation: Relation, start: int, scope: Scope) -> Relation:
        """`boss.name` is not `worker.name`, though both are one column.

        `start` is where the relation's own reads begin in `Usage.rows`.
        """
        if not self.is_on:
            return relation
        tables = self._tables_of(self._usage.rows[start:])
        counts = [self._uses[level] for level in scope.levels() if level in self._uses]
        times = max((sum(count[table] for count in counts) for table in tables), default=0)
        self._uses.setdefault(scope, Counter()).update(tables)
        if not times or relation.value:
            return relation
        row = relation.row
        again = {value: _again(value, times) for value in row.values}
        return Relation(Row.of(row.names, [again[value] for value in row.values], (row,)))

    def _tables_of(self, rows: list[Value]) -> set[TableName]:
        """Remembers those of each CTE, so that a chain of them is not walked again and again."""
        for start in rows:
            if start not in self._tables:
                found, pending, seen = set(), [start], {start}
                for value in pending:
                    if isinstance(value, Scan):
                        found.add(value.table)
                    elif value in self._tables:
                        found |= self._tables[value]
                    else:
                        pending += [inner for inner in value.inputs if inner not in seen]
                        seen.update(value.inputs)
                self._tables[start] = found
        return set().union(*(self._tables[start] for start in rows))

    @contextmanager
    def afresh(self) -> Iterator[None]:
        """For a tree that may be resolved more than once, as a function's body is."""
        outer, self.references = self.references, {}
        try:
            yield
        finally:
            self.references = outer

    def expression(self, value: Value, node: Node) -> Value:
        return Labelled(value, Label(node, (node.span,), self.references)) if self.is_on else value

    def label(self, value: Value, meaning: object, *text: str | Span, passes: str | None = None) -> Value:
        return Labelled(value, Label(meaning, text, self.references, passes)) if self.is_on else value

    def refer(self, node: Node, value: Value, name: str | None = None, fields: Sequence[str] = ()) -> None:
        if self.is_on:
            self.references[id(node)] = Reference(node, value, name, fields)

    def clause(self, meaning: object, *text: str | Span) -> None:
        """Adds a clause that decides which rows there are."""
        if self.is_on:
            self._usage.rows.append(self.label(Value(()), meaning, *text))

    def set_aside(self, query: Node, start: int) -> None:
        """The tables and clauses of a subquery are part of its expression, and not of the query around it."""
        if self.is_on:
            rows = self._usage.rows
            own = Value(rows[start:])
            self.refer(query, own)
            rows[start:] = [self.label(own, ())]
