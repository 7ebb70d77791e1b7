"""What the tracer is given and what it finds."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field, replace
from enum import IntEnum, StrEnum
from itertools import product
from typing import NamedTuple, Protocol, Self, TypeVar

from dataform_catalog.diagnostics import Diagnostic
from dataform_catalog.lineage.formula import Formula
from dataform_catalog.lineage.shapes import Path, follow, leaves
from dataform_catalog.names import ColumnName, FieldName, TableName, fold
from dataform_catalog.sql.types import Column, Type


@dataclass(frozen=True, slots=True)
class Schema:
    columns: tuple[Column, ...] = ()
    complete: bool = True
    """False when the table may have more columns than these."""
    lacks: frozenset[str] = frozenset()
    """The folded names that it certainly does not have, as after `SELECT * EXCEPT`."""

    def __hash__(self) -> int:
        return hash(self.columns[:1])  # It is a key only beside its table's name, and can be wide.

    def with_columns(self, columns: Iterable[Column]) -> "Schema":
        """Adds those that it lacks."""
        merged: dict[str, Column] = {}
        for column in (*self.columns, *columns):
            merged.setdefault(fold(column.name), column)
        return Schema(tuple(merged.values()), self.complete, self.lacks.difference(merged))


UNKNOWN = Schema(complete=False)
SESSION = "_SESSION"


class Tables(Protocol):
    def look_up(self, name: TableName) -> tuple[TableName, Schema]:
        """The table that a name in SQL means, such as a shard's wildcard, and its columns.

        One in the dataset `SESSION` is taken for a temp table of the script.
        """


class Routines(Protocol):
    def look_up(self, name: TableName) -> str | None:
        """The CREATE statement of a stored routine, if it is at hand. It never waits."""


class Transformation(IntEnum):
    """Ordered: along a path, and among several paths, the greatest holds."""

    IDENTITY = 0
    TRANSFORMATION = 1
    AGGREGATION = 2


class Indirect(StrEnum):
    """How a source bears on a result that does not carry its value. The names are OpenLineage's."""

    CONDITIONAL = "CONDITIONAL"
    WINDOW = "WINDOW"
    SORT = "SORT"
    FILTER = "FILTER"
    JOIN = "JOIN"
    GROUP_BY = "GROUP_BY"


class TableEdge(NamedTuple):
    source: TableName
    target: TableName


class ColumnEdge(NamedTuple):
    source: ColumnName
    target: ColumnName


class FieldEdge(NamedTuple):
    source: FieldName
    target: FieldName


class FieldPath(NamedTuple):
    """One way from a part of a column edge's source to a part of its target."""

    source: tuple[str, ...]
    """The fields below the column. Without any, the whole column."""
    target: tuple[str, ...]
    copies: bool
    """Whether each leaf feeds only its namesake. If not, every leaf of the source feeds every leaf."""
    transformation: Transformation
    indirect: Indirect | None


class OwnEdge(NamedTuple):
    """From one field of a table to another, as in `UPDATE t SET a = b`. It gives no flow."""

    source: FieldName
    target: FieldName
    transformation: Transformation
    indirect: Indirect | None


@dataclass(slots=True)
class Trace:
    table_edges: set[TableEdge] = field(default_factory=set)
    column_edges: set[ColumnEdge] = field(default_factory=set)
    gaps: list[Diagnostic] = field(default_factory=list)
    """Lineage that could not be traced. They hold object names only, never a literal or SQL text."""
    transformations: dict[ColumnEdge, Transformation] = field(default_factory=dict)
    paths: dict[ColumnEdge, frozenset[FieldPath]] = field(default_factory=dict)
    """Of every column edge. A struct that is copied whole takes one path, however many leaves it has."""
    types: dict[ColumnName, Type] = field(default_factory=dict)
    """Of the columns at the ends of edges, where they may hold structs."""
    conditional: set[TableEdge | ColumnEdge] = field(default_factory=set)
    """Edges that are written only inside a branch, loop or exception handler."""
    reads: dict[TableName, set[str]] = field(default_factory=dict)
    """Every table read, edge or not, with the columns certainly used: filters and joins too."""
    field_reads: set[FieldName] = field(default_factory=set)
    """The same columns, each as deep as the SQL goes. A struct that is used whole stands for its leaves."""
    starred: set[TableName] = field(default_factory=set)
    """The tables whose unknown columns are read by a star or as a whole row."""
    filters: set[tuple[FieldName, Indirect]] = field(default_factory=set)
    """The fields that decide which rows there are, whether or not they give an edge too."""
    writes: dict[TableName, Schema] = field(default_factory=dict)
    """Every table written, with the columns that the SQL gives it."""
    creates: set[TableName] = field(default_factory=set)
    """The tables and views that a CREATE statement or LOAD DATA defines."""
    reshapes: set[TableName] = field(default_factory=set)
    """The tables that may have other columns: after ALTER, CREATE IF NOT EXISTS, or several queries."""
    models: set[TableName] = field(default_factory=set)
    """The models and property graphs that it uses."""
    calls: set[TableName] = field(default_factory=set)
    """The stored routines that it calls while they are not entered."""
    required: set[FieldName] = field(default_factory=set)
    """The columns that ALTER or LIKE needs without reading them."""
    own_edges: set[OwnEdge] = field(default_factory=set)
    unresolved: set[FieldName] = field(default_factory=set)
    """For each name that nothing in scope has, the fields that it could have meant."""
    errors: list[Diagnostic] = field(default_factory=list)
    """Mistakes that BigQuery refuses, whatever the unknown schemas are. Each has a span."""
    formulas: dict[ColumnName, Formula] = field(default_factory=dict)
    """Of each column written, when they were asked for."""
    row_formulas: dict[TableName, Formula] = field(default_factory=dict)
    """Likewise, the clauses that decide each written table's rows: its filters, joins and grouping."""

    @property
    def field_edges(self) -> set[FieldEdge]:
        """From leaf to leaf. Where a type is not known, an end is the deepest name that the SQL gives."""
        return {
            pair
            for edge in self.column_edges
            for path in self.paths[edge]
            for pair in self._leaves(edge, path)
        }

    def _leaves(self, edge: ColumnEdge, path: FieldPath) -> Iterator[FieldEdge]:
        source_type = follow(self.types.get(edge.source), path.source)[1]
        if path.copies:
            pairs: Iterable[tuple[Path, Path]] = ((leaf, leaf) for leaf in leaves(source_type))
        else:
            pairs = product(leaves(source_type), leaves(follow(self.types.get(edge.target), path.target)[1]))
        for source, target in pairs:
            yield FieldEdge(
                FieldName(edge.source.table, (edge.source.name, *path.source, *source)),
                FieldName(
                    edge.target.table,
                    (edge.target.name, *follow(self.types.get(edge.target), path.target + target)[0]),
                ),
            )

    def is_indirect(self, edge: ColumnEdge) -> bool:
        """Whether its source only chooses, groups or orders."""
        return all(path.indirect for path in self.paths[edge])

    @classmethod
    def merged(cls, traces: Iterable["Trace"]) -> Self:
        """All that they found. A table that several write has the columns that the first gives it."""
        whole = cls()
        certain: set[TableEdge | ColumnEdge] = set()
        for trace in traces:
            whole.table_edges |= trace.table_edges
            whole.column_edges |= trace.column_edges
            whole.gaps += trace.gaps
            whole.errors += trace.errors
            whole.types = trace.types | whole.types
            whole.field_reads |= trace.field_reads
            whole.creates |= trace.creates
            whole.reshapes |= trace.reshapes
            whole.models |= trace.models
            whole.calls |= trace.calls
            whole.required |= trace.required
            whole.own_edges |= trace.own_edges
            whole.starred |= trace.starred
            whole.filters |= trace.filters
            whole.conditional |= trace.conditional
            whole.unresolved |= trace.unresolved
            certain.update(trace.table_edges - trace.conditional, trace.column_edges - trace.conditional)
            for edge, kind in trace.transformations.items():
                whole.transformations[edge] = max(kind, whole.transformations.get(edge, kind))
            for edge, paths in trace.paths.items():
                whole.paths[edge] = whole.paths[edge] | paths if edge in whole.paths else paths
            _add_formulas(whole.formulas, trace.formulas)
            _add_formulas(whole.row_formulas, trace.row_formulas)
            for table, columns in trace.reads.items():
                whole.reads.setdefault(table, set()).update(columns)
            for table, schema in trace.writes.items():
                whole.writes.setdefault(table, schema)
        whole.conditional -= certain
        # A query and its incremental form have most of their gaps in common, at different spans.
        gaps: dict[Diagnostic, Diagnostic] = {}
        for gap in whole.gaps:
            gaps.setdefault(replace(gap, span=None), gap)
        whole.gaps = list(gaps.values())
        whole.errors = list(dict.fromkeys(whole.errors))
        return whole

    def without(self, tables: Set[TableName]) -> Self:
        """Less the edges and reads of these tables."""
        return replace(
            self,
            table_edges={edge for edge in self.table_edges if tables.isdisjoint(edge)},
            column_edges={edge for edge in self.column_edges if tables.isdisjoint(end.table for end in edge)},
            reads={table: columns for table, columns in self.reads.items() if table not in tables},
            field_reads={name for name in self.field_reads if name.table not in tables},
            starred=self.starred - tables,
            filters={(name, kind) for name, kind in self.filters if name.table not in tables},
        )


_Name = TypeVar("_Name")


def _add_formulas(formulas: dict[_Name, Formula], more: dict[_Name, Formula]) -> None:
    for name, formula in more.items():
        formulas[name] = Formula.any_of([formulas[name], formula]) if name in formulas else formula


@dataclass(frozen=True, slots=True)
class Definition:
    """A routine, model or property graph that a script creates."""

    type: str
    """PROCEDURE, FUNCTION, MODEL or PROPERTY_GRAPH. Table and aggregate functions are FUNCTION."""
    name: TableName | None
    """None for a TEMP routine."""
    statement: str
    description: str | None = None
