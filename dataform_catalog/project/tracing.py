"""The order of tracing: each action is traced until it has seen the best known columns of what it reads."""

from collections.abc import Iterator
from dataclasses import replace

from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.diagnostics import Code
from dataform_catalog.lineage.result import UNKNOWN, Trace
from dataform_catalog.names import TableName, fold
from dataform_catalog.project.action_tracer import ActionTracer
from dataform_catalog.project.inference import Inference
from dataform_catalog.project.model import ActionLineage
from dataform_catalog.project.pipeline import (
    ActionInstance,
    Pipeline,
    Role,
    inputs_first,
    is_skipped_notebook,
)
from dataform_catalog.project.tables import KnownTables
from dataform_catalog.sql.types import Column

# Two or three rounds settle all but tables that feed each other, and long chains of routines in BigQuery.
_MAX_ROUNDS = 20


class Tracing:
    def __init__(self, pipeline: Pipeline, tables: KnownTables, tracer: ActionTracer) -> None:
        self._pipeline = pipeline
        self._tables = tables
        self._tracer = tracer
        self._inference = Inference(tables)
        self._scripts: dict[ActionInstance, list[Trace]] = {}
        self._behind_stars: dict[ActionInstance, list[Trace]] = {}

    def run(self) -> dict[ActionInstance, ActionLineage]:
        instances = [instance for instance in self._pipeline.instances if self._is_traced(instance)]
        for _ in range(_MAX_ROUNDS):
            instances = inputs_first(instances, self._inputs)
            changed = [instance for instance in instances if self._update(instance)]
            if not (self._tracer.load_named() or changed):
                break
        for instance in instances:
            for trace in self._scripts[instance]:
                self._inference.note_use(trace)
        for _ in range(_MAX_ROUNDS):
            for instance in reversed(instances):
                self._look_behind_stars(instance)
            if not [instance for instance in instances if self._resolve_by_use(instance)]:
                break
        self._inference.finish()
        return {instance: self._lineage(instance) for instance in instances}

    def _is_traced(self, instance: ActionInstance) -> bool:
        capabilities = self._pipeline.config.capabilities
        if not instance.moves_data:
            return instance.action.kind is Kind.ASSERTION
        if is_skipped_notebook(instance.action.kind, capabilities):
            return False
        return not instance.action.disabled and (capabilities.lineage or capabilities.infer_columns)

    def _inputs(self, instance: ActionInstance) -> Iterator[ActionInstance]:
        """Its dependencies and, once it has been traced, the writers of tables that it names without them."""
        for name in instance.action.dependencies:
            if (other := self._pipeline.find(instance.environment, name)) and self._is_traced(other):
                yield other
        for trace in self._scripts.get(instance, ()):
            for read in trace.reads:
                for table in (read, *self._tables.matches(read)):
                    yield from self._inference.writers.get(table, ())

    def _update(self, instance: ActionInstance) -> bool:
        """Traces what is out of date, and tells whether that changed any table's inferred columns."""
        changed = False
        written: set[TableName] = set()
        added = self._added_by_later_runs(instance)
        self._scripts[instance] = []
        for trace in self._tracer.traces(instance):
            self._scripts[instance].append(trace)
            for table in trace.writes.keys() - written:
                schema = trace.writes[table]
                if added and table == instance.entity:
                    schema = schema.with_columns(added)
                changed |= self._inference.note_write(table, instance, schema)
            written.update(trace.writes)
        return changed or added != self._added_by_later_runs(instance)

    def _added_by_later_runs(self, instance: ActionInstance) -> tuple[Column, ...]:
        """The columns that only the incremental query has, if `onSchemaChange` gives them to the table."""
        scripts = self._scripts.get(instance, [])
        if len(scripts) < 2 or instance.action.on_schema_change not in ("EXTEND", "SYNCHRONIZE"):
            return ()
        full, incremental = (trace.writes.get(instance.entity, UNKNOWN).columns for trace in scripts[:2])
        known = {fold(column.name) for column in full}
        return tuple(column for column in incremental if fold(column.name) not in known)

    def _look_behind_stars(self, instance: ActionInstance) -> None:
        """Columns that later actions take from a `SELECT *` must come from the table behind the star."""
        if instance.role is not Role.BUILDER or not instance.moves_data:
            return
        if self._tables.facts[instance.entity].inferred and (
            shown := self._inference.only_shown(instance.entity)
        ):
            traces = self._tracer.also_selecting(instance, shown)
            self._behind_stars[instance] = [_edges_only(trace) for trace in traces]
            for trace in traces:
                self._inference.note_use(trace)

    def _resolve_by_use(self, instance: ActionInstance) -> bool:
        """A name that several tables could have is that of the one where other SQL has shown it."""
        before = self._scripts[instance]
        if not _unresolved(before) or not any(map(self._inference.only_shown, _read(before))):
            return False
        after = list(self._tracer.traces(instance, self._inference.with_shown))
        if _unresolved(after) >= _unresolved(before):
            return False
        # The SQL that showed a column may itself be wrong, so no error may rest on it.
        self._scripts[instance] = [
            replace(new, errors=old.errors, writes=old.writes) for new, old in zip(after, before, strict=True)
        ]
        for trace in after:
            self._inference.note_use(trace)
        return True

    def _lineage(self, instance: ActionInstance) -> ActionLineage:
        scripts = self._scripts[instance]
        traces = [*scripts, *self._behind_stars.get(instance, ())]
        whole = traces[0] if len(traces) == 1 else Trace.merged(traces)
        incremental = scripts[1] if len(scripts) > 1 else None
        return ActionLineage(whole, incremental, bodies=self._tracer.bodies(instance))


def _edges_only(trace: Trace) -> Trace:
    return replace(trace, gaps=[], errors=[], unresolved=set(), row_formulas={})


def _unresolved(traces: list[Trace]) -> int:
    return sum(gap.code is Code.UNRESOLVED_COLUMN for trace in traces for gap in trace.gaps)


def _read(traces: list[Trace]) -> set[TableName]:
    return {table for trace in traces for table in trace.reads}
