"""Follows what a script writes back to the tables it reads."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.lineage.resolving.values import (
    CONSTANT,
    HIDDEN,
    SHADOWED,
    Hole,
    Scan,
    Source,
    Value,
    leaves,
)
from dataform_catalog.lineage.result import (
    UNKNOWN,
    ColumnEdge,
    FieldPath,
    Schema,
    TableEdge,
    Trace,
    Transformation,
)
from dataform_catalog.names import ColumnName, FieldName, TableName
from dataform_catalog.sql.types import Column

_KINDS = tuple(Transformation)


@dataclass(slots=True)
class Write:
    columns: list[tuple[str | None, Value]]
    """Without a name where it is not known which column the value goes to."""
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


@dataclass
class Findings:
    """Followed only at the script's end, when every loop has fed its values back."""

    written: defaultdict[TableName, Written] = field(default_factory=lambda: defaultdict(Written))
    exports: list[tuple[str, Value]] = field(default_factory=list)
    faults: list[Hole] = field(default_factory=list)
    """Gaps of the whole script, unless they turn out to reach a table."""
    unattributed: list[Hole] = field(default_factory=list)
    """Gaps of the whole script in any case: statements that could have written anywhere."""
    trace: Trace = field(default_factory=Trace)

    def finish(self, used: list[Value], scanned: Iterable[TableName]) -> Trace:
        trace = self.trace
        gaps: dict[Diagnostic, None] = {}
        certain: set[TableEdge | ColumnEdge] = set()
        for table, written in self.written.items():
            trace.writes[table] = written.schema()
            for write in written.writes:
                edges = self._follow(table, write, gaps)
                (trace.conditional if write.conditional else certain).update(edges)
                used += [value for _, value in write.columns]
        trace.conditional -= certain
        trace.column_edges = set(trace.transformations)
        for edge, kind in trace.transformations.items():
            trace.paths[edge] = frozenset({FieldPath((), (), False, kind, None)})
        reported = {gap.message for gap in gaps}
        for hole in (*(hole for hole in self.faults if hole.message not in reported), *self.unattributed):
            gaps[Diagnostic(hole.code, hole.message, table=hole.table)] = None
        trace.gaps = [*gaps, *(_export_gap(place, value) for place, value in self.exports)]
        trace.reads = {table: set() for table in scanned}
        for leaf in leaves(used):
            if isinstance(leaf, Source):
                trace.reads.setdefault(leaf.column.table, set()).add(leaf.column.name)
                trace.field_reads.add(FieldName(leaf.column.table, (leaf.column.name,)))
        return trace

    def _follow(
        self, target: TableName, write: Write, gaps: dict[Diagnostic, None]
    ) -> list[TableEdge | ColumnEdge]:
        transformations = self.trace.transformations
        edges: list[TableEdge | ColumnEdge] = []
        tables = set()
        for name, value in write.columns:
            column = ColumnName(target, name or "")
            for leaf, kind in _origins(value, 0 if name else HIDDEN):
                if isinstance(leaf, Hole):
                    gaps[Diagnostic(leaf.code, leaf.message, target=target, table=leaf.table)] = None
                elif not isinstance(leaf, Source) or leaf.column.table == target:
                    continue
                elif kind == SHADOWED:
                    gaps[_shadowed_variable(leaf.column, target)] = None
                elif kind == HIDDEN:
                    gaps[_unknown_fields(leaf.column, target)] = None
                else:
                    edge = ColumnEdge(leaf.column, column)
                    if transformations.get(edge, -1) < kind:
                        transformations[edge] = _KINDS[kind]
                    edges.append(edge)
                    tables.add(leaf.column.table)
        for leaf in leaves([write.rows]):
            if isinstance(leaf, Scan):
                tables.add(leaf.table)
            elif isinstance(leaf, Hole):
                gaps[Diagnostic(leaf.code, leaf.message, target=target, table=leaf.table)] = None
        table_edges = [TableEdge(table, target) for table in tables if table != target]
        self.trace.table_edges.update(table_edges)
        return edges + table_edges


def _origins(value: Value, kind: int) -> list[tuple[Value, int]]:
    """The leaves under a value, each with the greatest kind along every path to it."""
    if not value.inputs:
        return [(value, kind)]
    origins, pending = [], [(value, kind)]
    seen: dict[Value, int] = {}
    for value, kind in pending:
        if value.kind > kind:
            kind = value.kind
        kinds = seen.get(value, 0)
        if not kinds >> kind & 1:
            seen[value] = kinds | 1 << kind
            for inner in value.inputs:
                if inner.inputs:
                    pending.append((inner, kind))
                elif inner is not CONSTANT:
                    origins.append((inner, kind))
    return origins


def _unknown_fields(column: ColumnName, target: TableName) -> Diagnostic:
    message = (
        f"The fields of a value computed from {column} are not known, so a star over them cannot be traced. "
        "Make the table's schema readable, or name the fields in the SQL."
    )
    return Diagnostic(Code.COLUMNS_UNAVAILABLE, message, target=target, table=column.table)


def _shadowed_variable(column: ColumnName, target: TableName) -> Diagnostic:
    message = (
        f"A variable computed from {column} is used beside a table whose columns are not known, and a column "
        "of the same name would take its place. Make the tables' schemas readable."
    )
    return Diagnostic(Code.UNRESOLVED_COLUMN, message, target=target)


def _export_gap(place: str, value: Value) -> Diagnostic:
    found = list(leaves([value]))
    columns = {leaf.column for leaf in found if isinstance(leaf, Source)}
    tables = {leaf.table for leaf in found if isinstance(leaf, Scan)} - {column.table for column in columns}
    names = ", ".join(sorted(map(str, (*columns, *tables)))) or "no table"
    message = (
        f"EXPORT DATA at {place} sends data out of BigQuery, where lineage ends. It reads {names}. "
        "Record the destination in the catalog if it matters."
    )
    return Diagnostic(Code.DATA_EXPORTED, message)
