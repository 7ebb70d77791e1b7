"""Follows what a script writes back to the tables it reads."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache

from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.lineage.formula import Formula
from dataform_catalog.lineage.resolving.formulas import Formulas
from dataform_catalog.lineage.resolving.origins import Origin, Origins, sources
from dataform_catalog.lineage.resolving.problems import Problems
from dataform_catalog.lineage.resolving.usage import Usage
from dataform_catalog.lineage.resolving.values import (
    AGGREGATION,
    HIDDEN,
    IDENTITY,
    MOVED,
    SHADOWED,
    TRANSFORMATION,
    Hole,
    OpenTable,
    Scan,
    Source,
    Value,
    ends_of,
)
from dataform_catalog.lineage.result import (
    UNKNOWN,
    ColumnEdge,
    FieldPath,
    Indirect,
    OwnEdge,
    Schema,
    TableEdge,
    Trace,
    Transformation,
)
from dataform_catalog.lineage.shapes import Path
from dataform_catalog.names import ColumnName, FieldName, TableName
from dataform_catalog.sql.types import Column

_OF_FIELDS = {
    IDENTITY: Transformation.IDENTITY,
    MOVED: Transformation.IDENTITY,
    TRANSFORMATION: Transformation.TRANSFORMATION,
    AGGREGATION: Transformation.AGGREGATION,
}
_OF_COLUMNS = _OF_FIELDS | {MOVED: Transformation.TRANSFORMATION}
_MAX_SHARED_WAYS = 2
"""An edge with more is seldom like another."""

_Way = tuple[Path, Path, bool, int, Indirect | None]
"""What becomes a FieldPath."""


@dataclass(slots=True)
class Write:
    columns: list[tuple[Column | None, Value]]
    """None where it is not known which column the value goes to."""
    rows: Value
    conditional: bool


@dataclass(slots=True)
class Written:
    """All that the script puts in one table."""

    writes: list[Write] = field(default_factory=list)
    created: Schema | None = None
    named: dict[str, Column] = field(default_factory=dict)
    """The columns that DML has filled since, by folded name."""

    def schema(self) -> Schema:
        schema = self.created or UNKNOWN
        return schema if schema.complete else schema.with_columns(self.named.values())


class Outputs:
    """Followed only at the script's end, when every loop has fed its values back."""

    def __init__(self) -> None:
        self.written: defaultdict[TableName, Written] = defaultdict(Written)
        self.created: set[TableName] = set()
        self.reshaped: set[TableName] = set()
        self.exports: list[tuple[str, Value]] = []
        self.branches = 0
        """How many branches, loops and exception handlers the statement is inside."""

    @property
    def conditional(self) -> bool:
        return self.branches > 0

    @contextmanager
    def conditionally(self, applies: bool = True) -> Iterator[None]:
        self.branches += applies
        try:
            yield
        finally:
            self.branches -= applies

    def trace(self, usage: Usage, problems: Problems, with_formulas: bool) -> Trace:
        edges = _Edges(may_name_columns=not problems.spliced)
        for table, written in self.written.items():
            edges.trace.writes[table] = written.schema()
            for write in written.writes:
                edges.follow(table, write)
        trace = edges.finished()
        reported = {gap.message for gap in trace.gaps}
        faults = [hole for hole in problems.faults if hole.gap.message not in reported]
        trace.gaps += {hole.gap.message: hole.gap for hole in (*faults, *problems.unattributed)}.values()
        trace.gaps += [_export_gap(place, value) for place, value in self.exports]
        trace.errors, trace.unresolved = problems.errors, problems.unresolved
        trace.creates, trace.reshapes = self.created, self.reshaped
        usage.add_to(trace, edges.read)
        if with_formulas:
            self._add_formulas(trace, Formulas(problems.spliced, problems.literal_names))
        return trace

    def _add_formulas(self, trace: Trace, formulas: Formulas) -> None:
        for table, written in self.written.items():
            columns: defaultdict[str, list[Formula]] = defaultdict(list)
            rows = []
            for write in written.writes:
                for column, value in write.columns:
                    if column:
                        columns[column.name].append(formulas.of(value))
                unknown = [value for column, value in write.columns if not column]
                rows.append(formulas.of(Value([write.rows, *unknown])))
            trace.formulas |= {
                ColumnName(table, name): Formula.any_of(each) for name, each in columns.items()
            }
            if rows:
                trace.row_formulas[table] = Formula.any_of(rows)


class _Edges:
    def __init__(self, may_name_columns: bool) -> None:
        self._may_name_columns = may_name_columns
        """False after a constant was spliced into dynamic SQL, where it can pass for a column."""
        self.trace = Trace()
        self.read: set[Source | OpenTable] = set()
        self._origins = Origins()
        self._paths: dict[ColumnEdge, list[_Way]] = {}
        self._gaps: dict[tuple[str, TableName], Diagnostic] = {}
        self._certain: set[TableEdge | ColumnEdge] = set()

    def follow(self, target: TableName, write: Write) -> None:
        edges: list[TableEdge | ColumnEdge] = []
        tables = set()
        for column, value in write.columns:
            written = ColumnName(target, column.name if column else "")
            if column and column.type and not column.type.is_flat:
                self.trace.types[written] = column.type
            for source, ways in self._by_column(value, IDENTITY if column else HIDDEN, written).items():
                edges.append(edge := ColumnEdge(source.column, written))
                self._paths.setdefault(edge, []).extend(ways)
                tables.add(source.column.table)
                if source.type and not source.type.is_flat:
                    self.trace.types[source.column] = source.type
        for end in ends_of([write.rows]):
            if isinstance(end, Scan):
                tables.add(end.table)
            elif isinstance(end, Hole):
                self._gap(end.gap, target)
        table_edges = [TableEdge(table, target) for table in tables if table != target]
        self.trace.table_edges.update(table_edges)
        (self.trace.conditional if write.conditional else self._certain).update(edges, table_edges)

    def _by_column(self, value: Value, least: int, written: ColumnName) -> dict[Source, list[_Way]]:
        """The ways that give edges, by the whole column that they start in. The others give gaps."""
        found: dict[Source, list[_Way]] = {}
        target = written.table
        origins = self._origins.of(value, least)
        for end, fields, copies, kind, role in _without_repeats(origins) if least == HIDDEN else origins:
            if not isinstance(end, Source):
                self._gap(end.gap, target)
                if isinstance(end, OpenTable):
                    self.read.add(end)
                continue
            self.read.add(end)
            if end.column.table == target:
                filled = FieldName(target, (written.name, *fields))
                if kind < HIDDEN and filled.folded != end.name.folded:
                    self.trace.own_edges.add(OwnEdge(end.name, filled, _OF_FIELDS[kind], role))
            elif kind < HIDDEN:
                found.setdefault(end.root, []).append((end.name.path[1:], fields, copies, kind, role))
            else:
                table = end.column.table
                source = str(end.column) if self._may_name_columns else f"a column of {table}"
                gap = _shadowed_variable(source) if kind == SHADOWED else _unknown_fields(source, table)
                self._gap(gap, target)
        return found

    def _gap(self, gap: Diagnostic, target: TableName) -> None:
        if (gap.message, target) not in self._gaps:
            self._gaps[gap.message, target] = replace(gap, target=target)

    def finished(self) -> Trace:
        trace = self.trace
        for edge, ways in self._paths.items():
            paths = _shared_paths if len(ways) <= _MAX_SHARED_WAYS else _paths
            trace.paths[edge], trace.transformations[edge] = paths(*ways)
        trace.column_edges = set(trace.paths)
        if trace.conditional:
            trace.conditional -= self._certain
        trace.gaps = list(self._gaps.values())
        return trace


def _without_repeats(origins: list[Origin]) -> list[Origin]:
    """That a table's columns are not known explains each of them that cannot be placed."""
    unknown = {end.table for end, *_ in origins if type(end) is OpenTable}
    return [
        one
        for one in origins
        if not (one.kind == HIDDEN and isinstance(one.end, Source) and one.end.column.table in unknown)
    ]


def _paths(*ways: _Way) -> tuple[frozenset[FieldPath], Transformation]:
    """Of several ways between the same fields, the one with the greatest transformation holds."""
    kinds: dict[tuple[Path, Path, bool, Indirect | None], int] = {}
    for source, target, copies, kind, role in ways:
        if kind > kinds.get(key := (source, target, copies, role), -1):
            kinds[key] = kind
    paths = [
        FieldPath(source, target, copies, _OF_FIELDS[kind], role)
        for (source, target, copies, role), kind in kinds.items()
    ]
    return frozenset(paths), _OF_COLUMNS[max(kinds.values())]


_shared_paths = lru_cache(maxsize=1024)(_paths)
"""Most edges have one of a few, and a project keeps them all."""


def _unknown_fields(source: str, table: TableName) -> Diagnostic:
    return Diagnostic(
        Code.COLUMNS_UNAVAILABLE,
        f"The fields of a value computed from {source} are not known, so a star over them cannot be traced.",
        "Make the table's schema readable, or name the fields in the SQL.",
        table=table,
    )


def _shadowed_variable(source: str) -> Diagnostic:
    message = (
        f"A variable computed from {source} is used beside a table whose columns are not known, and a column "
        "of the same name would take its place."
    )
    return Diagnostic(Code.UNRESOLVED_COLUMN, message, "Make the tables' schemas readable.")


def _export_gap(place: str, value: Value) -> Diagnostic:
    columns = {end.column for end in sources([value]) if isinstance(end, Source)}
    tables = {end.table for end in ends_of([value]) if isinstance(end, Scan)}
    tables -= {column.table for column in columns}
    names = ", ".join(sorted(map(str, (*columns, *tables)))) or "no table"
    message = f"EXPORT DATA at {place} sends data out of BigQuery, where lineage ends. It reads {names}."
    return Diagnostic(Code.DATA_EXPORTED, message, "Record the destination in the catalog if it matters.")
