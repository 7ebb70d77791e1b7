"""How the tables of two versions differ."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from dataform_catalog.dataform.snapshot import Action, Kind
from dataform_catalog.diagnostics import Code
from dataform_catalog.insight.diff.code import (
    circumstances,
    hides_sources,
    is_partitioned_alike,
    is_unchanged,
)
from dataform_catalog.insight.diff.logic import LogicChange, lineage_changes, logic_changes
from dataform_catalog.insight.diff.removals import tables_of
from dataform_catalog.lineage.result import Trace
from dataform_catalog.names import TableName, fold
from dataform_catalog.project.absence import absences, leaves_of
from dataform_catalog.project.graph import Node
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import ROUTINE_TYPES, ActionInstance

_STORED = {Kind.TABLE, Kind.INCREMENTAL_TABLE}


@dataclass
class Changes:
    added: set[Node] = field(default_factory=set)
    lineage: dict[Node, str] = field(default_factory=dict)
    """Each with how its sources changed."""
    logic: list[LogicChange] = field(default_factory=list)
    different: set[Node] = field(default_factory=set)
    """What can hold other values for its own code's sake. A whole table stands for its choice of rows."""
    rebuilt: set[TableName] = field(default_factory=set)
    """Tables that must be made again, though what they hold stays the same."""
    repartitioned: set[TableName] = field(default_factory=set)
    """Those whose partitioning or clustering changed."""
    actions: set[ActionInstance] = field(default_factory=set)
    """Those that are new, or whose code or logic changed."""


def find_changes(old: Project, new: Project) -> Changes:
    changes = Changes(added={Node(str(table)) for table in tables_of(new).keys() - tables_of(old).keys()})
    changes.different |= changes.added
    # A script can also fill a table that no action builds.
    built_by_one = old.builders.keys() ^ new.builders.keys()
    changes.different |= {Node(str(table)) for table in new.builders.keys() & built_by_one}
    for table in (old.writers.keys() | new.writers.keys() | new.builders.keys()) - built_by_one:
        _compare(table, old, new, changes)
    earlier = {instance.id: instance for instance in old.lineage}
    for instance, lineage in new.lineage.items():
        before = earlier.get(instance.id)
        if not (before and is_unchanged(before.action, instance.action)):
            changes.actions.add(instance)
            changes.different.update(_beyond_formulas(before, instance, lineage.trace))
        elif _digests(old.trace(before)) != _digests(lineage.trace):
            changes.actions.add(instance)
    changes.logic.sort(key=lambda change: str(change.node))
    return changes


def _beyond_formulas(before: ActionInstance | None, instance: ActionInstance, trace: Trace) -> Iterator[Node]:
    if before and circumstances(before.action) != circumstances(instance.action):
        yield from (Node(str(table)) for table in trace.writes)
    # A routine is compared where it is called. A model is trained again.
    yield from (Node(str(one.name)) for one in instance.definitions if one.type not in ROUTINE_TYPES)


def _digests(trace: Trace) -> list[str]:
    return [formula.digest for formula in (*trace.formulas.values(), *trace.row_formulas.values())]


def _compare(table: TableName, old: Project, new: Project, changes: Changes) -> None:
    before, after = (_makers(project, table) for project in (old, new))
    was, now = [old.trace(one) for one in before], [new.trace(one) for one in after]
    is_same_code = len(before) == len(after) and all(
        is_unchanged(one.action, other.action) and one.action.disabled == other.action.disabled
        for one, other in zip(before, after, strict=True)
    )
    is_opaque = any(one.action.contents for one in after) or any(
        _hides(trace, table) for trace in (*was, *now)
    )
    if is_opaque and not is_same_code:
        changes.different.add(Node(str(table)))
    if table in new.builders:
        _compare_settings(table, old.builders[table].action, new.builders[table].action, changes)
        if not (_is_comparable(old, table, was) and _is_comparable(new, table, now)):
            return  # It has a caveat.
        added = set(_added_fields(table, old, new))
        changes.added |= added
        changes.different |= added
        had, has = ({fold(name): name for name, _ in one.given(table).columns} for one in (old, new))
        kept = {key: name for key, name in has.items() if key in had}
    else:
        written = [edge.target for trace in (*was, *now) for edge in trace.column_edges]
        written += [column for trace in (*was, *now) for column in trace.formulas]
        kept = {fold(column.name): column.name for column in written if column.table == table}
    logic = list(logic_changes(table, was, now, kept, (after or before)[0].action.file_path))
    lineage = dict(lineage_changes(table, was, now, kept))
    # Where a name no longer resolves in the same code, the error says all.
    if not (is_same_code and any(trace.errors for trace in (*was, *now))):
        changes.logic += logic
    changes.lineage |= lineage
    explained = {change.node for change in logic}
    changes.different.update(node for change in logic for node in change.parts())
    changes.different.update(node for node in lineage.keys() - explained if node.column)


def _compare_settings(table: TableName, earlier: Action, later: Action, changes: Changes) -> None:
    if earlier.kind is not later.kind:
        changes.rebuilt.add(table)
    elif set(map(fold, earlier.unique_key)) != set(map(fold, later.unique_key)):
        changes.different.add(Node(str(table)))
    if {earlier.kind, later.kind} <= _STORED and not is_partitioned_alike(earlier, later):
        changes.repartitioned.add(table)


def _makers(project: Project, table: TableName) -> list[ActionInstance]:
    builder = [project.builders[table]] if table in project.builders else []
    return list(dict.fromkeys((*builder, *project.writers.get(table, ()))))


def _hides(trace: Trace, table: TableName) -> bool:
    unread = (gap for gap in trace.gaps if hides_sources(gap) or gap.code is Code.ACTION_DISABLED)
    return any(gap.target in (table, None) for gap in unread)


def _is_comparable(project: Project, table: TableName, traces: list[Trace]) -> bool:
    has_sources = any(edge.target == table for trace in traces for edge in trace.table_edges)
    return bool(project.given(table).columns) or has_sources or not _hides(traces[0], table)


def _added_fields(table: TableName, old: Project, new: Project) -> Iterator[Node]:
    had, has = old.given(table), new.given(table)
    if had == has:
        return
    for absence in absences(had, leaves_of(has)).values():
        yield Node(str(table), absence.path[0], absence.path[1:])
    if had.complete:
        return
    # Where a star over unknown columns was spelled out, a copy may have been there all along.
    known = {fold(column.name) for column in (*had.columns, *old.tables[table].schema.columns)}
    known.update(
        fold(target.name)
        for source, target in new.trace(new.builders[table]).column_edges
        if fold(source.name) == fold(target.name)
        and not (source.table in old.builders and old.given(source.table).complete)
    )
    yield from (Node(str(table), name) for name, _ in has.columns if fold(name) not in known)
