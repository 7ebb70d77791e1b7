"""What the tracer is given and what it finds."""

from collections.abc import Iterable, Set
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import NamedTuple, Protocol, Self

from dataform_catalog.diagnostics import Diagnostic
from dataform_catalog.names import ColumnName, TableName, fold
from dataform_catalog.sql.types import Column


@dataclass(frozen=True, slots=True)
class Schema:
    columns: tuple[Column, ...] = ()
    complete: bool = True
    """False when the table may have more columns than these."""

    def with_columns(self, columns: Iterable[Column]) -> "Schema":
        """Adds those that it lacks."""
        merged: dict[str, Column] = {}
        for column in (*self.columns, *columns):
            merged.setdefault(fold(column.name), column)
        return Schema(tuple(merged.values()), self.complete)


UNKNOWN = Schema(complete=False)


class Tables(Protocol):
    def look_up(self, name: TableName) -> tuple[TableName, Schema]:
        """The table that a name in SQL means, such as a shard's wildcard, and its columns."""


class Transformation(IntEnum):
    """Ordered: along a path, and among several paths, the greatest holds."""

    IDENTITY = 0
    TRANSFORMATION = 1
    AGGREGATION = 2


class TableEdge(NamedTuple):
    source: TableName
    target: TableName


class ColumnEdge(NamedTuple):
    source: ColumnName
    target: ColumnName


@dataclass(slots=True)
class Trace:
    table_edges: set[TableEdge] = field(default_factory=set)
    column_edges: set[ColumnEdge] = field(default_factory=set)
    gaps: list[Diagnostic] = field(default_factory=list)
    """Lineage that could not be traced. They hold object names only, never a literal or SQL text."""
    transformations: dict[ColumnEdge, Transformation] = field(default_factory=dict)
    conditional: set[TableEdge | ColumnEdge] = field(default_factory=set)
    """Edges that are written only inside a branch, loop or exception handler."""
    reads: dict[TableName, set[str]] = field(default_factory=dict)
    """Every table read, edge or not, with the columns certainly used: filters and joins too."""
    writes: dict[TableName, Schema] = field(default_factory=dict)
    """Every table written, with the columns that the SQL gives it."""
    unresolved: set[ColumnName] = field(default_factory=set)
    """For each name that no table in scope has, the columns that it could have meant."""

    @classmethod
    def merged(cls, traces: Iterable["Trace"]) -> Self:
        """All that they found. A table that several write has the columns that the first gives it."""
        whole = cls()
        certain: set[TableEdge | ColumnEdge] = set()
        for trace in traces:
            whole.table_edges |= trace.table_edges
            whole.column_edges |= trace.column_edges
            whole.gaps += trace.gaps
            whole.conditional |= trace.conditional
            whole.unresolved |= trace.unresolved
            certain.update(trace.table_edges - trace.conditional, trace.column_edges - trace.conditional)
            for edge, kind in trace.transformations.items():
                whole.transformations[edge] = max(kind, whole.transformations.get(edge, kind))
            for table, columns in trace.reads.items():
                whole.reads.setdefault(table, set()).update(columns)
            for table, schema in trace.writes.items():
                whole.writes.setdefault(table, schema)
        whole.conditional -= certain
        whole.gaps = list(dict.fromkeys(whole.gaps))
        return whole

    def without(self, tables: Set[TableName]) -> Self:
        """Less the edges and reads of these tables."""
        return replace(
            self,
            table_edges={edge for edge in self.table_edges if tables.isdisjoint(edge)},
            column_edges={edge for edge in self.column_edges if tables.isdisjoint(end.table for end in edge)},
            reads={table: columns for table, columns in self.reads.items() if table not in tables},
        )


@dataclass(frozen=True, slots=True)
class Definition:
    """A routine or model that a script creates."""

    type: str
    """PROCEDURE, FUNCTION or MODEL. Table and aggregate functions are FUNCTION."""
    name: TableName | None
    """None for a TEMP routine."""
    statement: str
    description: str | None = None
