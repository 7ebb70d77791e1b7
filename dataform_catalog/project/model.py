"""All that is known of one repository: its actions, its tables, and what each action reads and writes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from dataform_catalog.bigquery.metadata import Reason, TableMetadata, Unavailable
from dataform_catalog.dataform.snapshot import CompilationError
from dataform_catalog.diagnostics import Diagnostic
from dataform_catalog.lineage.result import UNKNOWN, Schema, TableEdge, Trace
from dataform_catalog.names import ColumnName, TableName, fold
from dataform_catalog.project.pipeline import ActionInstance, Pipeline, Role, created_routines


@dataclass(slots=True)
class TableFacts:
    name: TableName
    """As BigQuery spells it."""
    answer: TableMetadata | Unavailable
    schema: Schema = UNKNOWN
    """From BigQuery, else from an earlier record of BigQuery's, else inferred."""
    inferred: bool = False
    """Whether its columns are taken from the SQL. Those that only their use shows never make it complete."""
    written: Schema = UNKNOWN
    """The columns that SQL writes to it, whatever BigQuery has."""

    @property
    def metadata(self) -> TableMetadata | None:
        return self.answer if isinstance(self.answer, TableMetadata) else None

    @property
    def has_typed_columns(self) -> bool:
        return self.schema.complete and not self.inferred

    @property
    def column_names(self) -> set[str]:
        """Folded."""
        return {fold(column.name) for column in self.schema.columns}

    def lacks_metadata(self, reason: Reason) -> bool:
        return isinstance(self.answer, Unavailable) and self.answer.reason is reason


@dataclass(slots=True)
class History:
    """What an action's recent runs did."""

    trace: Trace
    """Its gaps say which flows it could lack, and are never shown."""
    warnings: tuple[Diagnostic, ...] = ()
    """Why some of those runs could not be read."""


@dataclass(slots=True)
class ActionLineage:
    trace: Trace
    """Its edges join only tables and columns that exist."""
    incremental: Trace | None = None
    """Of an incremental table's incremental form alone, as the tracer gave it."""
    dependency_edges: frozenset[TableEdge] = frozenset()
    bodies: Trace | None = None
    """Of the bodies of the routines that it creates. Only their reads count."""
    history: History | None = None


@dataclass(frozen=True)
class Project:
    pipeline: Pipeline
    tables: dict[TableName, TableFacts]
    """Every table that is built, declared or mentioned and exists, under each spelling of its name."""
    lineage: dict[ActionInstance, ActionLineage] = field(default_factory=dict)
    """Of each action that has code, assertions included."""

    def spell(self, name: TableName) -> TableName:
        return self.tables[name].name if name in self.tables else name

    def trace(self, instance: ActionInstance) -> Trace:
        """Empty for an action that has no code."""
        return self.lineage[instance].trace if instance in self.lineage else Trace()

    @cached_property
    def builders(self) -> dict[TableName, ActionInstance]:
        """Each table's action, enabled or not, else a script that creates it and that nobody declares."""
        builders: dict[TableName, ActionInstance] = {}
        for instance in self.pipeline.instances:
            if instance.role is Role.BUILDER:
                builders.setdefault(instance.entity, instance)
        for instance, lineage in self.lineage.items():
            for table in lineage.trace.creates - self.pipeline.tables:
                builders.setdefault(table, instance)
        return builders

    @cached_property
    def writers(self) -> dict[TableName, list[ActionInstance]]:
        """Whatever creates, fills or changes each table."""
        writers: dict[TableName, list[ActionInstance]] = {}
        for instance, lineage in self.lineage.items():
            for table in {*lineage.trace.writes, *(edge.target for edge in lineage.trace.table_edges)}:
                writers.setdefault(table, []).append(instance)
        return writers

    def read_by_routines(self, instance: ActionInstance) -> set[TableName]:
        """The tables read by the project's routines that it calls without entering, and by theirs."""
        tables: set[TableName] = set()
        called = list(self.trace(instance).calls)
        for name in called:
            if bodies := self._bodies.get((instance.environment.name, name)):
                tables.update(bodies.reads)
                called += bodies.calls.difference(called)
        return tables

    @cached_property
    def _bodies(self) -> dict[tuple[str, TableName | None], Trace | None]:
        return {
            (instance.environment.name, definition.name): lineage.bodies
            for instance, lineage in self.lineage.items()
            for definition in instance.definitions
        }

    def given(self, table: TableName) -> Schema:
        """Its columns from BigQuery or from the SQL that writes it, not those that only readers name."""
        if (facts := self.tables.get(table)) is None:
            return UNKNOWN
        return facts.written if facts.inferred else facts.schema

    def tables_read(self, instance: ActionInstance) -> dict[TableName, TableName]:
        """Each with the name that it is read by, which may be a wildcard."""
        return {table: name for name in self.trace(instance).reads for table in (name, *self.matches(name))}

    @property
    def compilation_errors(self) -> list[CompilationError]:
        """A file that does not compile comes before the many that then cannot `ref()` it."""
        errors = (error for one in self.pipeline.snapshot.environments for error in one.errors)
        return sorted(errors, key=lambda error: error.unresolved is not None)

    def matches(self, wildcard: TableName) -> list[TableName]:
        """The tables that a wildcard reads. For any other name, none."""
        return matched_by(wildcard, self.tables)

    @property
    def cloud_projects(self) -> set[str]:
        """Those that hold its tables and routines."""
        return {self.spell(name).project for name in (*self.tables, *created_routines(self.pipeline))}

    @cached_property
    def nested(self) -> frozenset[ColumnName]:
        """The columns that hold fields, as a type or some SQL shows, and so their copies too."""
        traces = [lineage.trace for lineage in self.lineage.values()]
        traces += [lineage.history.trace for lineage in self.lineage.values() if lineage.history]
        nested = {column for trace in traces for column in _columns_with_fields(trace)}
        return frozenset(_with_copies(nested, traces) if nested else ())


def _columns_with_fields(trace: Trace) -> Iterator[ColumnName]:
    yield from trace.types
    yield from (name.column for name in trace.field_reads if len(name.path) > 1)
    for edge in trace.column_edges:
        for path in trace.paths[edge]:
            if path.source:
                yield edge.source
            if path.target:
                yield edge.target


def _with_copies(columns: set[ColumnName], traces: list[Trace]) -> set[ColumnName]:
    """With every column that is a whole copy of one of them, or that one of them is a whole copy of."""
    copies: defaultdict[ColumnName, list[ColumnName]] = defaultdict(list)
    for trace in traces:
        for edge in trace.column_edges:
            if any(path.copies and not (path.source or path.target) for path in trace.paths[edge]):
                copies[edge.source].append(edge.target)
                copies[edge.target].append(edge.source)
    found, pending = set(columns), list(columns)
    while pending:
        unseen = [copy for copy in copies.pop(pending.pop(), ()) if copy not in found]
        found.update(unseen)
        pending += unseen
    return found


def matched_by(wildcard: TableName, tables: Iterable[TableName]) -> list[TableName]:
    if not wildcard.is_wildcard:
        return []
    return sorted(table for table in tables if table.dataset == wildcard.dataset and wildcard.matches(table))


@dataclass(frozen=True)
class Coverage:
    """Enabled actions that move data, by how much of their lineage is known."""

    complete: int = 0
    partial: int = 0
    not_analyzed: int = 0

    @property
    def actions(self) -> int:
        return self.complete + self.partial + self.not_analyzed
