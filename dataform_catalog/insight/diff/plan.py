"""What to run so that the tables match the new version."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.insight.diff.changes import Changes
from dataform_catalog.insight.diff.reach import Reach
from dataform_catalog.names import TableName
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import ActionInstance

_PROTECTED = "is protected, so `--full-refresh` leaves it as it is. Lift `protected`, or backfill it."
_REPARTITIONED = "is partitioned or clustered otherwise, so BigQuery refuses to replace it. Drop it first."
_VIEWS = (Kind.VIEW, Kind.MATERIALIZED_VIEW)


@dataclass(frozen=True)
class RunPlan:
    rerun: list[str] = field(default_factory=list)
    """The tables whose contents can differ."""
    full_refresh: list[str] = field(default_factory=list)
    """Those of them whose old rows an incremental run would leave as they are."""
    protected: list[str] = field(default_factory=list)
    """Those of them that Dataform refuses to refresh fully."""
    repartitioned: list[str] = field(default_factory=list)
    """The tables that BigQuery cannot replace, since their partitioning or clustering changed."""
    commands: list[str] = field(default_factory=list)

    @property
    def obstacles(self) -> dict[str, str]:
        """What the commands cannot do for a table, in words that follow its name."""
        return dict.fromkeys(self.protected, _PROTECTED) | dict.fromkeys(self.repartitioned, _REPARTITIONED)


def plan_runs(
    old: Project, new: Project, changes: Changes, narrowed: set[TableName], renamed: set[TableName]
) -> RunPlan:
    """`narrowed` are the tables that lost a column or a field."""
    reached = list(Reach(new).links(changes.different)) if changes.different else []
    stale = {node.table for node in changes.different} | {link.target.table for link in reached}
    remade = narrowed | renamed | changes.rebuilt | changes.repartitioned | set(_views_of(renamed, new))
    enabled = {table for table, builder in new.builders.items() if not builder.action.disabled}
    rerun = sorted((t for t in enabled | new.writers.keys() if str(t) in stale or t in remade), key=str)
    action_ids = {link.action for link in reached} | {one.id for one in changes.actions if one.definitions}
    action_ids.update(one.id for table in rerun for one in _actions_for(table, new, changes))
    refreshes: dict[ActionInstance, bool] = {}  # Of each incremental table, whether it must be a full one.
    for table in rerun:
        builder = new.builders.get(table)
        if builder and builder.action.kind is Kind.INCREMENTAL_TABLE and _has_rows(old, table):
            drops_columns = builder.action.on_schema_change == "SYNCHRONIZE"
            is_full = str(table) in stale or (table in narrowed and not drops_columns)
            refreshes[builder] = is_full and table not in renamed
    refreshed = [instance.action for instance, is_full in refreshes.items() if is_full]
    actions = [
        one for one in new.pipeline.in_running_order if one.id in action_ids and not one.action.disabled
    ]
    return RunPlan(
        rerun=list(map(str, rerun)),
        full_refresh=[str(action.target) for action in refreshed],
        protected=[str(action.target) for action in refreshed if action.protected],
        repartitioned=sorted(map(str, (changes.repartitioned - renamed) & enabled)),
        commands=list(_commands(actions, refreshes)),
    )


def _actions_for(table: TableName, project: Project, changes: Changes) -> list[ActionInstance]:
    """Those to run for a table. What other actions wrote is lost when its builder makes it anew."""
    writers = project.writers.get(table, [])
    if builder := project.builders.get(table):
        return [builder, *writers]
    return [writer for writer in writers if writer in changes.actions]


def _views_of(tables: set[TableName], project: Project) -> Iterator[TableName]:
    """A view holds the names of the tables that it reads."""
    for table, builder in project.builders.items():
        if builder.action.kind in _VIEWS and not tables.isdisjoint(project.trace(builder).reads):
            yield table


def _has_rows(old: Project, table: TableName) -> bool:
    """Any other is made anew by its first run."""
    return table in old.builders and old.builders[table].action.kind not in _VIEWS


def _commands(actions: list[ActionInstance], refreshes: dict[ActionInstance, bool]) -> Iterator[str]:
    """In order. `--full-refresh` bears only on incremental tables, so other actions join either command."""
    is_full = next((refreshes[instance] for instance in actions if instance in refreshes), False)
    flags = {}
    for instance in actions:
        is_full = flags[instance] = refreshes.get(instance, is_full)
    for is_full, group in groupby(actions, flags.__getitem__):
        names = [".".join(filter(None, instance.action.target)) for instance in group]
        yield shlex.join(["dataform", "run", *(["--full-refresh"] if is_full else []), "--actions", *names])
