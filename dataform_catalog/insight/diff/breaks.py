"""Who in the project still needs what a new version removes."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.insight.diff.code import (
    asks_only_of,
    created_keys,
    is_unchanged,
    mentions,
    names_unqualified,
)
from dataform_catalog.insight.diff.removals import Removals
from dataform_catalog.lineage.result import Trace
from dataform_catalog.names import FieldName, TableName, fold
from dataform_catalog.project.keys import keys_of
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import ActionInstance, Role

Name = TableName | FieldName

READS = "reads it"
TESTS = "tests it"
_WRITES = "writes to it"


class Reader(NamedTuple):
    name: str
    """An action's target; for another job, where its flow ends or the name of its check."""
    reason: str
    action: str = ""
    file: str = ""
    repository: str = ""
    """Empty for the project itself."""


def readers_in_project(old: Project, new: Project, removals: Removals) -> Iterator[tuple[Name, Reader]]:
    if not (removals.tables or removals.actions or removals.fields):
        return
    search = _Search(old, new, removals)
    for instance in new.pipeline.instances:
        action = instance.action
        if not action.disabled:
            reasons: dict[Name, str] = {}
            for name, reason in search.needs(instance):
                reasons.setdefault(name, reason)  # A table that is read is usually a dependency too.
            for name, reason in reasons.items():
                yield name, Reader(str(action.target), reason, instance.id, action.file_path or "")


class _Search:
    def __init__(self, old: Project, new: Project, removals: Removals) -> None:
        self._old, self._new, self._removals = old, new, removals
        self._earlier = {instance.id: instance for instance in old.pipeline.instances}
        # Without its declaration a source is still there, for SQL that names it in full.
        self._unbuilt = removals.tables - {
            one.entity for one in removals.actions if one.role is Role.DECLARER
        }
        gone: defaultdict[str, list[ActionInstance]] = defaultdict(list)
        for instance in removals.actions:
            gone[instance.action.canonical_target.name].append(instance)
        self._referred: defaultdict[TableName | str | None, list[TableName]] = defaultdict(list)
        """By the action that Dataform blames for a `ref()` to nothing, else by the file."""
        for error in new.compilation_errors:
            if reference := error.unresolved:
                for instance in gone[reference.name]:
                    if reference.could_mean(instance.action.canonical_target):
                        self._referred[error.target or error.file].append(instance.action.target)

    def needs(self, instance: ActionInstance) -> Iterator[tuple[Name, str]]:
        """Each removed name that it needs, with the reason."""
        trace, earlier = self._new.trace(instance), self._earlier.get(instance.id)
        reads = TESTS if instance.action.kind is Kind.ASSERTION else READS
        yield from ((table, reads) for table in self._tables_read(trace))
        yield from ((table, _WRITES) for table in trace.writes.keys() & self._unbuilt)
        yield from ((table, "refers to it") for table in self._unresolved_tables(instance, earlier))
        depended_on = self._removals.tables.intersection(instance.action.dependencies)
        yield from ((table, "depends on it") for table in depended_on)
        yield from self._keys(instance, trace)
        yield from ((name, _WRITES) for name in self._written(instance, trace))
        yield from ((name, reads) for name in self._named(trace) if not self._passes_on(instance, name))
        if earlier:
            yield from self._still_needed(earlier, instance, reads)
        if (lineage := self._new.lineage.get(instance)) and (bodies := lineage.bodies):
            needed: list[Name] = [*self._tables_read(bodies), *self._named(bodies)]
            yield from ((name, "reads it in a routine") for name in needed)

    def _keys(self, instance: ActionInstance, trace: Trace) -> Iterator[tuple[FieldName, str]]:
        keys = [(FieldName(instance.action.target, key.path), key.role) for key in keys_of(instance.action)]
        for key, role in (*keys, *(created_keys(instance) if trace.creates else ())):
            if name := self._removals.holding(key):
                yield name, f"names it in its {role}"

    def _still_needed(
        self, earlier: ActionInstance, instance: ActionInstance, reads: str
    ) -> Iterator[tuple[FieldName, str]]:
        """Columns that it used, and that its new trace cannot show, since they are gone."""
        before, after = self._old.trace(earlier), self._new.trace(instance)
        lost = {name for read in before.field_reads if (name := self._removals.fields.get(read.folded))}
        if _gained(Code.COLUMN_COUNT, before.errors, after.errors):
            # A UNION of stars or an INSERT by position needs a column that it never names.
            yield from ((name, reads) for name in lost)
            yield from ((name, _WRITES) for name in self._written(instance, before))
        else:
            yield from ((name, reads) for name in lost if self._is_captured(name, earlier, instance))

    def _tables_read(self, trace: Trace) -> Iterator[TableName]:
        yield from trace.reads.keys() & self._unbuilt
        for table in trace.reads:
            if self._unbuilt.issuperset(matched := self._old.matches(table)):
                yield from matched

    def _named(self, trace: Trace) -> Iterator[FieldName]:
        """Through a wildcard, a column that only some of its tables lack is NULL for them."""
        for name in trace.field_reads | trace.unresolved:
            tables = [name.table, *self._new.matches(name.table)]
            removed = [self._removals.holding(name._replace(table=table)) for table in tables]
            if name in trace.unresolved or len(tables) == 1 or all(removed[1:]):
                yield from filter(None, removed)

    def _written(self, instance: ActionInstance, trace: Trace) -> Iterator[FieldName]:
        """In tables that other actions build."""
        for table, schema in trace.writes.items():
            if self._new.builders.get(table) is not instance:
                names = (FieldName(table, (column.name,)) for column in schema.columns)
                yield from filter(None, map(self._removals.holding, names))

    def _unresolved_tables(
        self, instance: ActionInstance, earlier: ActionInstance | None
    ) -> Iterator[TableName]:
        action, before = instance.action, self._old.trace(earlier) if earlier else Trace()
        needed = {*before.reads, *(earlier.action.dependencies if earlier else ())}
        yield from (*self._referred[action.target], *self._referred[action.canonical_target])
        # An error that names no action names at best a file, which can hold many.
        in_file = set(self._referred[action.file_path])
        yield from in_file & needed
        gaps = self._new.trace(instance).gaps
        if self._new.compilation_errors and _gained(Code.SQL_NOT_ANALYZED, before.gaps, gaps):
            yield from in_file | (needed & self._removals.tables)

    def _passes_on(self, instance: ActionInstance, name: FieldName) -> bool:
        """A star does not break: its table loses the column too, and whoever reads that one breaks."""
        is_lost = name._replace(table=instance.entity).folded in self._removals.fields
        return is_lost and not mentions(instance.action, name.path[-1])

    def _is_captured(self, name: FieldName, earlier: ActionInstance, instance: ActionInstance) -> bool:
        """Whether the SQL still names a removed column, which now seems to be another table's.

        Once `a` loses `n`, `SELECT n FROM a, unknown` gives no error, since `unknown` could have it.
        """
        before, after = self._old.trace(earlier), self._new.trace(instance)
        key = fold(name.path[-1])
        has_moved = any(self._is_new_home(table, key, before, after) for table in after.reads)
        if has_moved or name.table not in after.reads:
            return False
        is_read_elsewhere = bool(_columns_named(key, after) - _columns_named(key, before))
        is_undecided = _gained(Code.UNRESOLVED_COLUMN, before.gaps, after.gaps)
        is_still_given = name._replace(table=instance.entity).folded not in self._removals.fields
        is_same_query = is_still_given and is_unchanged(earlier.action, instance.action)
        if is_read_elsewhere or is_undecided or is_same_query:
            return names_unqualified(instance.action, key)
        return asks_only_of(instance, name)

    def _is_new_home(self, table: TableName, key: str, before: Trace, after: Trace) -> bool:
        """Whether the column may have moved to this table: one that was just joined, or just gained it."""
        if table not in before.reads:
            return not self._new.given(table).complete or key in map(fold, after.reads[table])
        had, has = (
            {fold(column.name) for column in one.given(table).columns} for one in (self._old, self._new)
        )
        return key in has - had


def _columns_named(key: str, trace: Trace) -> set[FieldName]:
    """Of those that it reads, in any table."""
    return {name.folded for name in trace.field_reads if fold(name.path[0]) == key}


def _gained(code: Code, before: list[Diagnostic], after: list[Diagnostic]) -> bool:
    return sum(one.code is code for one in after) > sum(one.code is code for one in before)
