"""Who still needs what a new version removes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from dataform_catalog.catalog import properties
from dataform_catalog.dataform.snapshot import Kind, Script
from dataform_catalog.diagnostics import Code
from dataform_catalog.insight.diff.ddl import created_tables, routine_bodies
from dataform_catalog.insight.diff.keys import key_columns
from dataform_catalog.insight.diff.missing_refs import missing_refs
from dataform_catalog.insight.diff.removals import Removals
from dataform_catalog.insight.diff.retracing import NEVER_NAMED, Retracing
from dataform_catalog.insight.diff.versions import Version, code_of, folded
from dataform_catalog.lineage import mask_literals
from dataform_catalog.lineage.result import Trace
from dataform_catalog.names import ColumnName, TableName, fold
from dataform_catalog.project.graph import Graph, Node
from dataform_catalog.project.graph.table_names import split_action_id
from dataform_catalog.project.pipeline import ActionInstance

Name = TableName | ColumnName

READS = "reads it"
TESTS = "tests it"


class Reader(NamedTuple):
    name: str
    """An action's target; for another job, where its flow ends or the name of its check."""
    reason: str
    action: str = ""
    file: str = ""
    repository: str = ""
    """Empty for the project itself."""


def readers_in_project(old: Version, new: Version, removals: Removals) -> Iterator[tuple[Name, Reader]]:
    search = _Search(old, new, removals)
    for instance in new.pipeline.instances:
        if not instance.action.disabled:
            reads = TESTS if instance.action.kind is Kind.ASSERTION else READS
            # The first reason stands: a table that is read is usually a dependency too.
            reasons = dict(reversed(list(search.needs(instance, reads))))
            for name, reason in reasons.items():
                yield (
                    name,
                    Reader(str(instance.action.target), reason, instance.id, instance.action.file_path or ""),
                )


class _Search:
    def __init__(self, old: Version, new: Version, removals: Removals) -> None:
        self._old, self._new, self._removals = old, new, removals
        # Without its declaration a source is still there, for SQL that names it in full.
        self._unbuilt = removals.tables & old.builders.keys()
        self._referred: defaultdict[str, list[TableName]] = defaultdict(list)
        self._retracing = Retracing(new, removals.columns.values())
        by_name: defaultdict[str, list[ActionInstance]] = defaultdict(list)
        for instance in old.instances.values():
            if instance in removals.actions or (instance.has_table and instance.entity in removals.tables):
                by_name[instance.action.canonical_target.name].append(instance)
        for ref in set(missing_refs(new.errors)):
            for instance in by_name[ref.name]:
                if ref.could_mean(instance.action.canonical_target):
                    self._referred[ref.action or ref.file].append(instance.action.target)

    def needs(self, instance: ActionInstance, reads: str) -> Iterator[tuple[Name, str]]:
        trace, action = self._new.trace(instance), instance.action
        earlier = self._old.instances.get(instance.id)
        before = self._old.trace(earlier) if earlier else Trace()
        # Unchanged code that no longer resolves can need a column that it never names.
        no_longer_fits = (
            earlier is not None
            and code_of(earlier) == code_of(instance)
            and _gained(Code.UNRESOLVED_COLUMN, before, trace)
        )
        for table in trace.reads.keys() & self._unbuilt:
            yield table, reads
        for table in trace.writes.keys() & self._unbuilt:
            yield table, "writes to it"
        for table in self._unresolved_tables(instance, earlier, before, trace):
            yield table, "refers to it"
        for table in self._removals.tables.intersection(action.dependencies):
            yield table, "depends on it"
        own_keys = key_columns(action.unique_key, action.partition_by, action.cluster_by)
        for table, keys in ((action.target, own_keys), *created_tables(instance).items()):
            for name, setting in keys:
                if spelled := self._removals.columns.get(ColumnName(table, name)):
                    yield spelled, f"names it in its {setting}"
        for column in self._columns_read(instance, before, trace, no_longer_fits):
            if spelled := self._removals.columns.get(column):
                yield spelled, reads
        # An INSERT by position is such code.
        for column in self._columns_written(instance, [trace, before] if no_longer_fits else [trace]):
            if spelled := self._removals.columns.get(folded(column)):
                yield spelled, "writes to it"
        for needed in self._needs_of_routines(instance):
            yield needed, "reads it in a routine"

    def _needs_of_routines(self, instance: ActionInstance) -> Iterator[Name]:
        """A stored routine's body has no lineage, but fails all the same."""
        for body, parameters in routine_bodies(instance):
            trace = self._retracing.trace(instance, [Script((body,))])
            yield from trace.reads.keys() & self._unbuilt
            for column in _reads(trace) & self._removals.columns.keys():
                if column.name not in parameters and _names(body, column.name):
                    yield self._removals.columns[column]

    def _columns_written(self, instance: ActionInstance, traces: list[Trace]) -> Iterator[ColumnName]:
        """In tables that other actions build."""
        for table, schema in (pair for one in traces for pair in one.writes.items()):
            if self._new.builders.get(table) is not instance:
                yield from (ColumnName(table, column.name) for column in schema.columns)

    def _unresolved_tables(
        self, instance: ActionInstance, earlier: ActionInstance | None, before: Trace, trace: Trace
    ) -> Iterator[TableName]:
        needed = {*before.reads, *(earlier.action.dependencies if earlier else ())}
        for name in (str(instance.action.target), str(instance.action.canonical_target)):
            yield from self._referred.get(name, ())
        # An error that names no action names at best a file, which can hold many.
        in_file = set(self._referred.get(instance.action.file_path or "", ()))
        yield from in_file & needed
        if self._new.errors and _gained(Code.SQL_NOT_ANALYZED, before, trace):
            yield from in_file | (needed & self._removals.tables)

    def _columns_read(
        self, instance: ActionInstance, before: Trace, trace: Trace, no_longer_fits: bool
    ) -> set[ColumnName]:
        columns = _reads(trace) | {folded(name.column) for name in trace.unresolved}
        if lost := _reads(before) & self._removals.columns.keys():
            if no_longer_fits and not trace.unresolved:
                return columns | lost  # As in a UNION of stars.
            captured = self._captured(instance, before, trace, lost)
            columns |= {one for one in captured if not self._has_moved(one, before, trace)}
        return {one for one in columns & self._removals.columns.keys() if not self._passes_on(instance, one)}

    def _captured(
        self, instance: ActionInstance, before: Trace, trace: Trace, lost: set[ColumnName]
    ) -> Iterator[ColumnName]:
        """A bare name whose column is gone seems to be an outer query's, or an unknown table's."""
        # A notebook or a data preparation has no script, so its earlier self stands in.
        restored = _reads(
            self._retracing.trace(instance, instance.action.scripts) if instance.action.scripts else before
        )
        found = {column.name for column in _reads(trace) - restored}
        for column in lost & restored:
            is_named = instance.action.scripts and column._replace(name=NEVER_NAMED) not in restored
            if is_named or column.name in found:
                yield column

    def _passes_on(self, instance: ActionInstance, column: ColumnName) -> bool:
        """A star does not break: its table loses the column too, and whoever reads that one breaks."""
        return ColumnName(instance.entity, column.name) in self._removals.columns and not any(
            _names(mask_literals(sql), column.name) for sql in code_of(instance)
        )

    def _has_moved(self, column: ColumnName, before: Trace, after: Trace) -> bool:
        """Whether the name can now mean a column of a table that was just joined, or just gained it."""
        old, new = self._old, self._new
        for table in after.reads.keys() - {column.table}:
            if table not in before.reads and (
                not new.schema(table).complete or ColumnName(table, column.name) in _reads(after)
            ):
                return True
            if new.gives(table, column.name) and not old.gives(table, column.name):
                return True
        return False


def _names(sql: str, column: str) -> bool:
    return re.search(rf"\b{re.escape(column)}\b", sql, re.IGNORECASE) is not None


def _reads(trace: Trace) -> set[ColumnName]:
    return {ColumnName(table, fold(name)) for table, names in trace.reads.items() for name in names}


def _gained(code: Code, before: Trace, after: Trace) -> bool:
    return sum(gap.code is code for gap in after.gaps) > sum(gap.code is code for gap in before.gaps)


class OtherReaders:
    """What the catalog holds of other repositories and jobs. The project's own entries are out of date."""

    def __init__(self, graph: Graph, old: Version) -> None:
        self._graph = graph
        built = {graph.spell(str(table)) for table in old.builders} & graph.tables.keys()
        stored = (graph.tables[name].properties for name in built)
        owners = Counter(
            split_action_id(one[properties.ACTION_ID])[0] for one in stored if properties.REPOSITORY in one
        )
        self.knows_the_project = bool(built)
        # A folder's name says nothing of its repository, which is the one that builds most of its tables.
        self._own_scope = max(sorted(owners), key=owners.__getitem__, default=old.pipeline.repository.scope)
        self._own_targets = {str(instance.action.canonical_target) for instance in old.builders.values()}

    def of(self, name: Name) -> Iterator[Reader]:
        table_name, column = (name.table, fold(name.name)) if isinstance(name, ColumnName) else (name, "")
        table = self._graph.tables.get(self._graph.spell(str(table_name)))
        if table is None or (column and column not in table.fields):
            return
        node = Node(table.name, table.fields[column].name if column else "")
        for link in self._graph.downstream.get(node, ()):
            yield from self._reader(link.action, link.target.table, READS, self._graph.file_of(link.action))
        for check in table.checks:
            tests = not column or column in check.tested[table.name]
            if tests and check.is_live:
                yield from self._reader(check.action, check.name, TESTS, check.file)

    def is_other(self, action: str) -> bool:
        scope, target = split_action_id(action)
        return scope != self._own_scope and target not in self._own_targets

    def _reader(self, action: str, name: str, reason: str, file: str | None) -> Iterator[Reader]:
        if self.is_other(action):
            scope, target = split_action_id(action)
            yield Reader(
                target or name, reason, action, file or "", scope.rpartition("/")[2] or "another job"
            )
