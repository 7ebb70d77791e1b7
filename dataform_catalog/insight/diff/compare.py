"""What changed between two versions of a project, what that breaks, and what to run."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

from dataform_catalog.config import Config
from dataform_catalog.dataform.snapshot import Snapshot
from dataform_catalog.diagnostics import Diagnostic
from dataform_catalog.insight.check.findings import check, mistake
from dataform_catalog.insight.check.sources import Sources, pipeline_of
from dataform_catalog.insight.diff.breaks import Name, Reader, readers_in_project
from dataform_catalog.insight.diff.caveats import (
    Caveat,
    catalog_caveats,
    doubted_names,
    project_caveats,
    unchecked_columns,
)
from dataform_catalog.insight.diff.changes import find_changes
from dataform_catalog.insight.diff.logic import LogicChange
from dataform_catalog.insight.diff.other_readers import OtherReaders
from dataform_catalog.insight.diff.plan import RunPlan, plan_runs
from dataform_catalog.insight.diff.removals import find_removals
from dataform_catalog.insight.diff.renames import find_renames, under_new_names
from dataform_catalog.names import TableName
from dataform_catalog.project.graph import Graph
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import Role


@dataclass(frozen=True)
class Diff:
    added: list[str]
    removed: list[str]
    renamed: dict[TableName, TableName]
    """Their names are in neither `added` nor `removed`."""
    changed: dict[str, str]
    """Each with how its lineage changed."""
    logic: list[LogicChange]
    edited: int
    """How many actions are new or have other code, which need not change a table: think of an assertion."""
    breaks: dict[str, list[Reader]]
    introduced: list[Diagnostic]
    """What `check` says of the new version alone."""
    inherited: list[Diagnostic]
    """What it says of both."""
    plan: RunPlan
    caveats: list[Caveat]
    unchecked: list[str]
    """Newly read columns of sources whose columns are not known."""


def compare(
    before: Snapshot, after: Snapshot, config: Config, sources: Sources, catalog: Graph | None
) -> Diff:
    # Under one name, the two agree on action ids.
    before = replace(before, repository=after.repository)
    original, later = (pipeline_of(snapshot, config, formulas=True) for snapshot in (before, after))
    renames = find_renames(original, later)
    # A renamed declaration is another source, with other data.
    moved = {one: other for one, other in renames.items() if one.role is Role.BUILDER}
    earlier = pipeline_of(under_new_names(before, moved), config, formulas=True) if moved else original
    old, new = sources.analyze(earlier, later, formerly_built=[instance.entity for instance in moved])
    removals, changes = find_removals(old, new), find_changes(old, new)
    removals.tables.update(instance.entity for instance in moved)
    removals.actions.update(moved)

    readers: defaultdict[str, set[Reader]] = defaultdict(set)
    for name, reader in readers_in_project(old, new, removals):
        readers[str(name)].add(reader)
    caveats = project_caveats(old, new, removals)
    if failure := sources.failure:
        caveats.insert(0, Caveat("both", failure.code, failure.subject, failure.text))
    if catalog:
        builders = old.builders | {instance.entity: instance for instance in moved}
        others = OtherReaders(catalog, builders, after.repository.scope)
        unbuilt: list[Name] = [*(removals.tables & builders.keys()), *removals.fields.values()]
        for name in unbuilt:
            readers[str(name)].update(others.of(name))
        caveats += catalog_caveats(others, unbuilt)

    renamed = {one.entity: other.entity for one, other in renames.items()}
    introduced, inherited = _split(old, check(old, sources), new, check(new, sources, old))
    caveats += doubted_names(introduced, caveats)
    narrowed = {name.table for name in removals.fields}
    return Diff(
        added=sorted(set(map(str, changes.added)).difference(map(str, renamed.values()))),
        removed=sorted(map(str, (*(removals.tables - renamed.keys()), *removals.fields.values()))),
        renamed=renamed,
        changed=dict(sorted((str(node), how) for node, how in changes.lineage.items())),
        logic=changes.logic,
        edited=len(changes.actions),
        breaks={name: sorted(readers[name]) for name in sorted(readers) if readers[name]},
        introduced=introduced,
        inherited=inherited,
        plan=plan_runs(old, new, changes, narrowed, {instance.entity for instance in moved.values()}),
        caveats=caveats,
        unchecked=unchecked_columns(old, new),
    )


def _split(
    old: Project, before: list[Diagnostic], new: Project, after: list[Diagnostic]
) -> tuple[list[Diagnostic], list[Diagnostic]]:
    """Those that are new, and those that were there."""
    known = Counter(_identities(old, before))
    introduced: list[Diagnostic] = []
    inherited: list[Diagnostic] = []
    for finding, identity in zip(after, _identities(new, after), strict=True):
        (inherited if known[identity] > 0 else introduced).append(finding)
        known[identity] -= 1
    return introduced, inherited


def _identities(project: Project, findings: list[Diagnostic]) -> Iterator[Hashable]:
    """A finding stays the same when lines move. A built-in assertion's name can shift, unlike its table's."""
    parents = {instance.id: instance.action.parent for instance in project.pipeline.instances}
    for one in findings:
        yield (
            one.code,
            parents.get(one.action or "") or one.action or one.file,
            mistake(one),
            one.table,
        )
