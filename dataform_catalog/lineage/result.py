"""What the tracer is given and what it finds."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple, Protocol

from dataform_catalog.names import ColumnName, TableName
from dataform_catalog.report import Code


class Column(NamedTuple):
    name: str
    type: str | None = None


@dataclass(frozen=True, slots=True)
class Schema:
    columns: tuple[Column, ...] = ()
    complete: bool = True
    """False when the table may have more columns than these."""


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


@dataclass(frozen=True, slots=True)
class Gap:
    """Lineage that could not be traced. It holds object names only, never a literal or SQL text."""

    code: Code
    message: str
    target: TableName | None = None
    """The only table whose incoming edges it can hide; None when it could be any."""
    table: TableName | None = None
    """The table that it is about, such as the one whose columns are unknown."""


@dataclass(slots=True)
class Trace:
    table_edges: set[TableEdge] = field(default_factory=set)
    column_edges: set[ColumnEdge] = field(default_factory=set)
    gaps: list[Gap] = field(default_factory=list)
    transformations: dict[ColumnEdge, Transformation] = field(default_factory=dict)
    conditional: set[TableEdge | ColumnEdge] = field(default_factory=set)
    """Edges that are written only inside a branch, loop or exception handler."""
    reads: dict[TableName, set[str]] = field(default_factory=dict)
    """Every table read, edge or not, with the columns certainly used: filters and joins too."""
    writes: dict[TableName, Schema] = field(default_factory=dict)
    """Every table written, with the columns that the SQL gives it."""
    unresolved: set[ColumnName] = field(default_factory=set)
    """For each name that no table in scope has, the columns that it could have meant."""

    def merge(self, other: "Trace") -> "Trace":
        """Adds what the other found to this one, and returns this one."""
        certain = {
            edge
            for trace in (self, other)
            for edge in (*trace.table_edges, *trace.column_edges)
            if edge not in trace.conditional
        }
        self.conditional = (self.conditional | other.conditional) - certain
        self.table_edges |= other.table_edges
        self.column_edges |= other.column_edges
        self.gaps = list(dict.fromkeys([*self.gaps, *other.gaps]))
        for edge, kind in other.transformations.items():
            self.transformations[edge] = max(kind, self.transformations.get(edge, kind))
        for table, columns in other.reads.items():
            self.reads[table] = self.reads.get(table, set()) | columns
        self.writes = self.writes | {t: s for t, s in other.writes.items() if t not in self.writes}
        self.unresolved |= other.unresolved
        return self


@dataclass(frozen=True, slots=True)
class Definition:
    """A routine or model that a script creates."""

    type: str
    """PROCEDURE, FUNCTION or MODEL. Table and aggregate functions are FUNCTION."""
    name: TableName | None
    """None for a TEMP routine."""
    statement: str
    description: str | None = None
