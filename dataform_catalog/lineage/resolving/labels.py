"""Ties values to the SQL that gives them, when formulas are asked for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from dataform_catalog.diagnostics import Span
from dataform_catalog.lineage.resolving.values import IDENTITY, Choice, Rest, Row, Value
from dataform_catalog.sql.syntax import Node


class Reference(NamedTuple):
    """What a name in the SQL turned out to mean."""

    node: Node
    value: Value
    name: str | None
    """None when a formula needs no line for it."""
    fields: Sequence[str]


class Label(NamedTuple):
    meaning: object
    """Nodes, values and words, or tuples and lists of them: all that the digest covers."""
    text: Sequence[str | Span]
    references: dict[int, Reference]
    """By the id of the node."""
    passes: str | None = None


class FieldOf(NamedTuple):
    struct: Value
    name: str


class Labelled(Choice):
    __slots__ = ("label",)

    def __init__(self, value: Value, label: Label | FieldOf) -> None:
        super().__init__([value.bare], (), IDENTITY, value.type, value)
        self.label = label

    @property
    def bare(self) -> Value:
        return self.options[0]

    def field(self, name: str) -> Value:
        return Labelled(self.bare.field(name), FieldOf(self, name))

    def element(self) -> Value:
        return self.bare.element()

    def row(self) -> Row | None:
        row = self.bare
        if not isinstance(row, Row):
            return super().row()
        values: list[Value] = [
            value if type(value) is Rest else Labelled(value, FieldOf(self, name or ""))
            for name, value in zip(row.names, row.values, strict=True)
        ]
        return Row(row.names, values, row.rests, row.tables)


class Labels:
    """Does nothing unless it is on."""

    def __init__(self, is_on: bool) -> None:
        self.is_on = is_on
        self.references: dict[int, Reference] = {}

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

    def clause(self, rows: list[Value], meaning: object, *text: str | Span) -> None:
        """Adds a clause that decides which rows there are."""
        if self.is_on:
            rows.append(self.label(Value(()), meaning, *text))

    def set_aside(self, query: Node, rows: list[Value], start: int) -> None:
        """The tables and clauses of a subquery are part of its expression, and not of the query around it."""
        if self.is_on:
            own = Value(rows[start:])
            self.refer(query, own)
            rows[start:] = [self.label(own, ())]
