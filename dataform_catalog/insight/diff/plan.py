"""What to run so that the tables match the new version."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.diagnostics import UNREAD_CODE
from dataform_catalog.insight.diff.changes import Changes
from dataform_catalog.names import TableName, fold
from dataform_catalog.project.graph import Graph, Link, LinkKind, Node
from dataform_catalog.project.graph.from_project import graph_of
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import ActionInstance

PROTECTED = "is protected, so `--full-refresh` leaves it as it is. Lift `protected`, or backfill it."
_VIEWS = (Kind.VIEW, Kind.MATERIALIZED_VIEW)


@dataclass(frozen=True)
class RunPlan:
    rerun: list[str] = field(default_factory=list)
    """The tables whose contents can differ."""
    full_refresh: list[str] = field(default_factory=list)
    """Those of them whose old rows an incremental run would leave as they are."""
    protected: list[str] = field(default_factory=list)
    """Those of them that Dataform refuses to refresh fully."""
    commands: list[str] = field(default_factory=list)


def plan_runs(
    old: Project, new: Project, changes: Changes, narrowed: set[TableName], renamed: set[TableName]
) -> RunPlan:
    """`narrowed` are the tables that lost a column or a field."""
    reached = list(_reached(graph_of(new), changes.different)) if changes.different else []
    edited = {node.table for node in changes.different}
    stale = edited | {link.target.table for link in reached}
    # A view holds the names of the tables that it reads.
    views = {
        table
        for table, builder in new.builders.items()
        if builder.action.kind in _VIEWS and not renamed.isdisjoint(new.trace(builder).reads)
    }
    edited.update(map(str, narrowed | renamed | views | changes.rebuilt))
    enabled = {table for table, builder in new.builders.items() if not builder.action.disabled}
    rerun = sorted((t for t in enabled | new.writers.keys() if str(t) in stale or str(t) in edited), key=str)
    action_ids = {link.action for link in reached}
    refreshes: dict[ActionInstance, bool] = {}
    for table in rerun:
        builder = new.builders.get(table)
        if str(table) in edited:
            action_ids.update(instance.id for instance in new.writers.get(table, ()))
        if builder:
            action_ids.add(builder.id)
        if builder and builder.action.kind is Kind.INCREMENTAL_TABLE and _has_rows(old, table):
            drops_columns = builder.action.on_schema_change == "SYNCHRONIZE"
            is_full = str(table) in stale or (table in narrowed and not drops_columns)
            refreshes[builder] = is_full and table not in renamed
    refreshed = [instance.action for instance, is_full in refreshes.items() if is_full]
    actions = [
        one for one in new.pipeline.in_running_order if one.id in action_ids and not one.action.disabled
    ]
    return RunPlan(
        list(map(str, rerun)),
        [str(action.target) for action in refreshed],
        [str(action.target) for action in refreshed if action.protected],
        list(_commands(actions, refreshes)),
    )


def _has_rows(old: Project, table: TableName) -> bool:
    """Any other is made anew by its first run."""
    return table in old.builders and old.builders[table].action.kind not in _VIEWS


def _reached(graph: Graph, different: set[Node]) -> Iterator[Link]:
    """A whole table stands for its choice of rows, on which everything that reads it depends."""
    pending = [graph.node(*node) if node.column else node for node in different if node.table in graph.tables]
    seen = set(pending)
    for node in pending:
        for link in _links_from(graph, node):
            yield link
            if link.target not in seen:
                seen.add(link.target)
                pending.append(link.target)


def _links_from(graph: Graph, node: Node) -> Iterator[Link]:
    for link in graph.follow(node):
        if link.kind is LinkKind.FLOW or link.may_carry:
            yield link
    for link in graph.follow(node.whole) if node.column else ():
        gaps = (gap for action in graph.actions.get(link.action, ()) for gap in action.gaps)
        is_opaque = link.hides_columns or any(gap.code in UNREAD_CODE for gap in gaps)
        if link.kind is LinkKind.FLOW and (is_opaque or _chooses_rows(link, node)):
            yield link


def _chooses_rows(link: Link, node: Node) -> bool:
    own = f"{fold(node.field)}."
    filters = (f"{fold(name)}." for name, _ in link.flow.filters)
    return any(name.startswith(own) or own.startswith(name) for name in filters)


def _commands(actions: list[ActionInstance], refreshes: dict[ActionInstance, bool]) -> Iterator[str]:
    """In order. `--full-refresh` bears only on incremental tables, so other actions join either command."""
    is_full = next((refreshes[instance] for instance in actions if instance in refreshes), False)
    flags = {}
    for instance in actions:
        is_full = flags[instance] = refreshes.get(instance, is_full)
    for is_full, group in groupby(actions, flags.__getitem__):
        names = [".".join(filter(None, instance.action.target)) for instance in group]
        yield shlex.join(["dataform", "run", *(["--full-refresh"] if is_full else []), "--actions", *names])
