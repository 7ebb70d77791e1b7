"""Runs the tracer over a pipeline, until every action has been traced with the best known columns."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from dataform_catalog.dataform.snapshot import Kind, Script
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.lineage import trace_script
from dataform_catalog.lineage.notebooks import trace_notebook
from dataform_catalog.lineage.preparations import trace_preparation
from dataform_catalog.lineage.result import UNKNOWN, Schema, Trace
from dataform_catalog.names import TableName, fold
from dataform_catalog.project.pipeline import ActionInstance, Pipeline, Role
from dataform_catalog.project.tables import KnownTables
from dataform_catalog.sql.types import Column

# Two or three rounds settle all but tables that feed each other.
_MAX_ROUNDS = 20


@dataclass
class _Lookups:
    """Remembers its answers: a trace holds as long as they would be the same."""

    tables: KnownTables
    building: TableName | None
    answers: dict[TableName, tuple[TableName, Schema]] = field(default_factory=dict)

    def look_up(self, name: TableName) -> tuple[TableName, Schema]:
        if name == self.building and self.tables.facts[name].inferred:
            return name, UNKNOWN  # Its columns come from this very query.
        self.answers[name] = self.tables.look_up(name)
        return self.answers[name]

    def still_hold(self) -> bool:
        return all(self.tables.look_up(name) == answer for name, answer in self.answers.items())


class Tracing:
    def __init__(self, pipeline: Pipeline, tables: KnownTables) -> None:
        self._pipeline = pipeline
        self._tables = tables
        self._cache: dict[object, tuple[Trace, _Lookups]] = {}
        self._parts: dict[ActionInstance, list[Trace]] = {}
        self._writers: defaultdict[TableName, dict[ActionInstance, Schema]] = defaultdict(dict)

    def run(self) -> dict[ActionInstance, Trace]:
        instances = [instance for instance in self._pipeline.instances if self._is_traced(instance)]
        for _ in range(_MAX_ROUNDS):
            instances = _inputs_first(instances, self._inputs)
            changed = [instance for instance in instances if self._update(instance)]
            if not (self._tables.load_mentioned() or changed):
                break
        if self._pipeline.config.capabilities.infer_columns:
            self._infer_from_use(instances)
        return {instance: Trace.merged(self._parts[instance]) for instance in instances}

    def _is_traced(self, instance: ActionInstance) -> bool:
        capabilities = self._pipeline.config.capabilities
        if not instance.moves_data:
            return instance.action.kind is Kind.ASSERTION
        if instance.action.kind is Kind.NOTEBOOK and not capabilities.notebook_lineage:
            return False
        return not instance.action.disabled and (capabilities.lineage or capabilities.infer_columns)

    def _inputs(self, instance: ActionInstance) -> Iterator[ActionInstance]:
        """Its dependencies and, once it has been traced, the writers of tables that it names without them."""
        for name in instance.action.dependencies:
            if (other := self._pipeline.find(instance.environment, name)) and self._is_traced(other):
                yield other
        for trace in self._parts.get(instance, ()):
            for table in trace.reads:
                yield from self._writers.get(table, ())

    def _update(self, instance: ActionInstance) -> bool:
        """Traces what is out of date, and tells whether that changed any table's inferred columns."""
        action, changed = instance.action, False
        sources: list[Script | str] = (
            [action.contents] if action.contents is not None else list(action.scripts)
        )
        self._parts[instance] = []
        written: set[TableName] = set()
        for source in sources:
            if action.kind is Kind.ASSERTION and isinstance(source, Script):
                # A star in an assertion shows the failing rows; it does not test every column.
                source = _selecting("1", source)
            trace = self._trace(instance, source, is_first=not self._parts[instance])
            self._parts[instance].append(trace)
            for table in trace.writes.keys() - written:
                changed |= self._infer(table, instance, trace.writes[table])
            written.update(trace.writes)
        if not sources and action.kind is not Kind.OPERATIONS:
            gap = Diagnostic(
                Code.SQL_NOT_ANALYZED,
                "The compilation holds no code for it, as when it is compiled at run time.",
            )
            self._parts[instance].append(Trace(gaps=[gap]))
        return changed

    def _trace(self, instance: ActionInstance, source: Script | str, *, is_first: bool) -> Trace:
        action, project = instance.action, instance.environment.default_project
        fills_target = instance.moves_data and action.kind not in (Kind.OPERATIONS, Kind.NOTEBOOK)
        target = action.target if fills_target else None
        key = (source, target, project, is_first)
        if key in self._cache and self._cache[key][1].still_hold():
            return self._cache[key][0]
        tables = _Lookups(self._tables, target if is_first else None)
        limit = self._pipeline.config.limits.max_sql_bytes
        if isinstance(source, Script):
            trace = trace_script(
                source.before,
                source.query,
                source.after,
                tables,
                default_project=project,
                target=target,
                max_sql_bytes=limit,
                appends=not is_first,
            )
        elif target:
            trace = trace_preparation(
                source, tables, default_project=project, target=target, max_sql_bytes=limit
            )
        else:
            trace = trace_notebook(source, tables, default_project=project, max_sql_bytes=limit)
        self._cache[key] = trace, tables
        return trace

    def _infer(self, table: TableName, instance: ActionInstance, schema: Schema) -> bool:
        facts = self._tables.facts.get(table)
        if facts is None or not facts.inferred:
            return False
        writers = self._writers[table]
        writers[instance] = schema
        best = min(
            writers,
            key=lambda writer: (
                writer.entity != table,
                writer.entity != table and not writers[writer].complete,
            ),
        )
        before, facts.schema = facts.schema, writers[best]
        return before != facts.schema

    def _infer_from_use(self, instances: list[ActionInstance]) -> None:
        """A table whose columns are not all known has at least those that SQL takes from it or gives it."""
        used: defaultdict[TableName, dict[str, str]] = defaultdict(dict)

        def note(trace: Trace) -> None:
            named = [(table, name) for table, names in trace.reads.items() for name in sorted(names)]
            for table, name in (*named, *sorted(end for edge in trace.column_edges for end in edge)):
                used[table].setdefault(fold(name), name)
            for table, schema in trace.writes.items():
                used[table] = {fold(column.name): column.name for column in schema.columns} | used[table]

        for instance in instances:
            for trace in self._parts[instance]:
                note(trace)
        for instance in reversed(instances):
            if self._is_open(instance.entity) and instance.role is Role.BUILDER and instance.moves_data:
                for trace in self._through_stars(
                    instance, self._beyond_schema(instance.entity, used[instance.entity])
                ):
                    self._parts[instance].append(trace)
                    note(trace)
        for table, names in used.items():
            if self._is_open(table):
                facts = self._tables.facts[table]
                extra = map(Column, self._beyond_schema(table, names))
                facts.schema = Schema((*facts.schema.columns, *extra), complete=False)

    def _through_stars(self, instance: ActionInstance, columns: list[str]) -> list[Trace]:
        """Columns that later actions take from a `SELECT *` must come from the table behind the star."""
        selected = ", ".join(f"`{name}`" for name in columns if "`" not in name)
        scripts = [script for script in instance.action.scripts if script.query and selected]
        return [
            replace(self._trace(instance, _selecting(selected, script), is_first=True), gaps=[])
            for script in scripts
        ]

    def _is_open(self, table: TableName) -> bool:
        facts = self._tables.facts.get(table)
        return facts is not None and facts.inferred and not facts.schema.complete

    def _beyond_schema(self, table: TableName, names: dict[str, str]) -> list[str]:
        known = {fold(column.name) for column in self._tables.facts[table].schema.columns}
        return [name for folded, name in sorted(names.items()) if folded not in known]


def _selecting(columns: str, script: Script) -> Script:
    query = (script.query or "").rstrip().rstrip(";")
    return Script(script.before, f"SELECT {columns} FROM ({query}\n)")


def _inputs_first(
    instances: list[ActionInstance], inputs: Callable[[ActionInstance], Iterator[ActionInstance]]
) -> list[ActionInstance]:
    """A topological order that, unlike graphlib's, tolerates cycles: scripts often feed each other."""
    ordered: list[ActionInstance] = []
    seen: set[ActionInstance] = set()
    stack: list[tuple[ActionInstance | None, Iterator[ActionInstance]]] = [(None, iter(instances))]
    while stack:
        instance, pending = stack[-1]
        if unseen := next((other for other in pending if other not in seen), None):
            seen.add(unseen)
            stack.append((unseen, inputs(unseen)))
        else:
            stack.pop()
            ordered += [instance] if instance else []
    return ordered
