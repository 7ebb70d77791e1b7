"""Leaves out what follows from another mistake, and doubts what rests on a table that may have changed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from dataform_catalog.diagnostics import UNREAD_CODE, Code, Diagnostic
from dataform_catalog.names import TableName, fold
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import ActionInstance, inputs_first

_OF_THE_WHOLE_ROW = (Code.DUPLICATE_COLUMN, Code.UNNAMED_COLUMN, Code.COLUMN_COUNT)
_OF_THE_TEXT_ALONE = (Code.SYNTAX_ERROR, Code.NOT_GROUPED)


@dataclass(frozen=True)
class _Doubt:
    """Why a table may have other columns than it seems to."""

    names: frozenset[str] = frozenset()
    """The folded names that it would have, but for a misspelling."""
    is_wrong: bool = False
    """A mistake in its row as a whole could have cost it any column."""
    is_reshaped: bool = False
    """A script may have given it any column."""

    def joined(self, others: Iterable["_Doubt"]) -> "_Doubt":
        doubts = [self, *others]
        return _Doubt(
            frozenset().union(*(doubt.names for doubt in doubts)),
            any(doubt.is_wrong for doubt in doubts),
            any(doubt.is_reshaped for doubt in doubts),
        )


def without_cascades(
    project: Project, findings: Mapping[ActionInstance, list[Diagnostic]]
) -> Iterator[tuple[ActionInstance, Diagnostic]]:
    if not any(findings.values()):
        return
    doubts = defaultdict(_Doubt, dict.fromkeys(_reshaped(project), _Doubt(is_reshaped=True)))

    def writers(instance: ActionInstance) -> Iterator[ActionInstance]:
        return (one for table in project.tables_read(instance) for one in project.writers.get(table, ()))

    for instance in inputs_first(project.pipeline.instances, writers):
        trace, errors = project.trace(instance), project.trace(instance).errors
        inherited = {table: doubts[table] for table in _inputs(project, instance) if table in doubts}
        meant = frozenset(
            fold(one.nearest) for one in errors if one.code is Code.UNKNOWN_COLUMN and one.nearest
        )
        own = _Doubt(meant, is_wrong=any(error.code in _OF_THE_WHOLE_ROW for error in errors))
        in_sql = _Doubt(meant).joined(inherited.values())
        # Its keys and its documentation speak of its own table, so they follow from its own mistakes too.
        misspelt = _Doubt(frozenset(fold(error.name) for error in errors if error.name))
        in_settings = in_sql.joined((own, misspelt, doubts.get(instance.entity, _Doubt())))
        for finding in findings.get(instance, ()):
            if kept := _kept(finding, in_sql if finding in errors else in_settings):
                yield instance, kept
        for table in (table for table in trace.writes if project.builders.get(table) is instance):
            passed_on = (doubt for source, doubt in inherited.items() if _has_all(project, table, source))
            if (doubt := own.joined(passed_on)) != _Doubt():
                doubts[table] = doubts[table].joined([doubt])


def _kept(finding: Diagnostic, doubt: _Doubt) -> Diagnostic | None:
    if finding.code in _OF_THE_TEXT_ALONE:
        return finding
    if doubt.is_wrong or (finding.name and fold(finding.name) in doubt.names):
        return None
    if not doubt.is_reshaped:
        return finding
    if finding.code is Code.STALE_DOCUMENTATION:
        return None
    message = f"{finding.message} This is not certain, since a script can change the table's columns."
    return replace(finding, code=Code.UNRESOLVED_COLUMN, message=message)


def _inputs(project: Project, instance: ActionInstance) -> set[TableName]:
    """The tables whose columns its SQL rests on, less its own."""
    bodies = project.lineage[instance].bodies if instance in project.lineage else None
    used = {
        *project.tables_read(instance),
        *project.trace(instance).writes,
        *(bodies.reads if bodies else ()),
    }
    return used - {instance.entity}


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
