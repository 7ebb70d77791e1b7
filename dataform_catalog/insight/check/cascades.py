"""Leaves out what follows from another mistake, or rests on a table that may have other columns."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from dataform_catalog.diagnostics import UNREAD_CODE, Code, Diagnostic
from dataform_catalog.names import TableName, fold
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import ActionInstance, inputs_first

_ANY_NAME = ""
_OF_THE_WHOLE_ROW = (Code.DUPLICATE_COLUMN, Code.UNNAMED_COLUMN, Code.COLUMN_COUNT)
_OF_THE_TEXT_ALONE = (Code.SYNTAX_ERROR, Code.NOT_GROUPED)


def without_cascades(
    project: Project, findings: Mapping[ActionInstance, list[Diagnostic]]
) -> Iterator[tuple[ActionInstance, Diagnostic]]:
    if not any(findings.values()):
        return
    # For each table, the folded names that it may have though it seems not to.
    doubts: defaultdict[TableName, set[str]] = defaultdict(set)
    doubts.update((table, {_ANY_NAME}) for table in _reshaped(project))

    def writers(instance: ActionInstance) -> Iterator[ActionInstance]:
        return (one for table in project.tables_read(instance) for one in project.writers.get(table, ()))

    for instance in inputs_first(project.pipeline.instances, writers):
        trace = project.trace(instance)
        bodies = project.lineage[instance].bodies if instance in project.lineage else None
        used = {*project.tables_read(instance), *trace.writes, *(bodies.reads if bodies else ())}
        used.discard(instance.entity)
        inherited = {table: doubts[table] for table in used if table in doubts}
        meant = {fold(one.nearest) for one in trace.errors if one.code is Code.UNKNOWN_COLUMN and one.nearest}
        own = meant | {_ANY_NAME for error in trace.errors if error.code in _OF_THE_WHOLE_ROW}
        misspelt = {fold(error.name) for error in trace.errors if error.name}
        for finding in findings.get(instance, ()):
            doubted = (
                meant if finding in trace.errors else own | misspelt | doubts.get(instance.entity, set())
            )
            if not _follows_from(finding, doubted.union(*inherited.values())):
                yield instance, finding
        for table in (table for table in trace.writes if project.builders.get(table) is instance):
            passed_on = (names for source, names in inherited.items() if _has_all(project, table, source))
            if names := own.union(*passed_on):
                doubts[table] |= names


def _follows_from(finding: Diagnostic, doubted: set[str]) -> bool:
    if finding.code in _OF_THE_TEXT_ALONE:
        return False
    if finding.code is Code.COLUMN_COUNT:
        return _ANY_NAME in doubted
    return _ANY_NAME in doubted or (finding.name is not None and fold(finding.name) in doubted)


def _reshaped(project: Project) -> Iterator[TableName]:
    """Tables whose columns depend on what ran last, or on code that was not read."""
    for instance, lineage in project.lineage.items():
        trace = lineage.trace
        if any(gap.code in UNREAD_CODE and gap.target is None for gap in trace.gaps):
            yield from trace.writes
        yield from (table for table in trace.creates if project.builders.get(table) is not instance)
        yield from trace.reshapes
        yield from lineage.bodies.reshapes if lineage.bodies else ()


def _has_all(project: Project, table: TableName, source: TableName) -> bool:
    """Whether it has every column of the source, as a star gives it."""
    own, theirs = ({fold(name) for name, _ in project.given(one).columns} for one in (table, source))
    return own >= theirs
