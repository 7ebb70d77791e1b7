"""Every error and warning of a project."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.diagnostics import UNREAD_CODE, Code, Diagnostic, Span
from dataform_catalog.insight.check.cascades import without_cascades
from dataform_catalog.insight.check.compilation import compilation_findings, whole_actions
from dataform_catalog.insight.check.incremental import mismatches
from dataform_catalog.insight.check.ordering import missing_refs
from dataform_catalog.insight.check.policy_tags import lost_tags
from dataform_catalog.insight.check.sources import Sources
from dataform_catalog.lineage.result import Schema, Trace
from dataform_catalog.names import TableName, fold
from dataform_catalog.project.absence import absences
from dataform_catalog.project.documentation import stale_documentation
from dataform_catalog.project.keys import keys_of
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import ActionInstance
from dataform_catalog.sql.types import Column, parse_type

ERRORS = frozenset(
    {
        Code.UNKNOWN_COLUMN,
        Code.AMBIGUOUS_COLUMN,
        Code.DUPLICATE_COLUMN,
        Code.UNNAMED_COLUMN,
        Code.COLUMN_COUNT,
    }
    | {Code.NOT_GROUPED, Code.SYNTAX_ERROR, Code.INCREMENTAL_MISMATCH, Code.COMPILATION_ERRORS}
)
WARNINGS = frozenset(
    {Code.MISSING_REF, Code.STALE_DOCUMENTATION, Code.POLICY_TAG_LOST, Code.SQL_NOT_ANALYZED}
)
_SYNTAX_CONTEXT = 8
_UNCHECKED = UNREAD_CODE | {Code.TABLE_NOT_FOUND}


@dataclass(frozen=True)
class Rules:
    """What `--fail-on` and `--ignore` say."""

    fail_on: frozenset[Code] = frozenset()
    ignore: frozenset[Code] = frozenset()

    def blocks(self, finding: Diagnostic) -> bool:
        return finding.code in ERRORS or finding.code in self.fail_on

    def findings(self, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
        """Those that block come first."""
        shown = (ERRORS | WARNINGS | self.fail_on) - self.ignore
        return sorted((one for one in diagnostics if one.code in shown), key=lambda one: not self.blocks(one))

    def unchecked(self, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
        """The rest: what was not read, and so could hide an error."""
        shown = ERRORS | WARNINGS | self.fail_on | self.ignore
        return [one for one in diagnostics if one.code not in shown]


def check(project: Project, sources: Sources, earlier: Project | None = None) -> list[Diagnostic]:
    """Each has its action's dotted target as its subject. `earlier` is the version that last ran."""
    errors = {
        instance: list(_errors(project, instance, sources, earlier)) for instance in whole_actions(project)
    }
    warnings = [pair for pair in (*missing_refs(project), *lost_tags(project, sources)) if pair[0] in errors]
    gaps = [(instance, gap) for instance in errors for gap in _unchecked(project.trace(instance))]
    # Stale documentation can follow from an error, as another error can.
    by_id = {instance.id: instance for instance in project.pipeline.instances}
    for stale in stale_documentation(project):
        errors.setdefault(by_id[stale.subject], []).append(stale)
    found = [_of(*pair) for pair in (*without_cascades(project, errors), *gaps, *warnings)]
    return [
        *compilation_findings(project),
        *sorted(_once_each(found), key=lambda one: (one.file or "", one.subject)),
        *(one for one in project.pipeline.snapshot.warnings if one.code is not Code.COMPILATION_ERRORS),
        *filter(None, [sources.failure]),
    ]


def unknown_sources(project: Project) -> list[TableName]:
    """Tables that are read and not built, whose columns are not known: no name is checked against them."""
    read = {table for lineage in project.lineage.values() for table in lineage.trace.reads}
    return sorted(
        table
        for table in read - project.builders.keys()
        if not project.given(table).complete and not project.matches(table)
    )


def mistake(finding: Diagnostic) -> str:
    """What tells it from others of its code in one action, wherever in the text it moves."""
    if finding.name:
        return fold(finding.name)
    if not (span := finding.span):
        return ""
    # A stray comma is told from another by what leads up to it.
    is_syntax = finding.code is Code.SYNTAX_ERROR
    text = "".join(span.sql[0 if is_syntax else span.start : span.end].lower().split())
    return text[-_SYNTAX_CONTEXT:] if is_syntax else text


def _errors(
    project: Project, instance: ActionInstance, sources: Sources, earlier: Project | None
) -> Iterator[Diagnostic]:
    yield from project.trace(instance).errors
    yield from _in_routines(project, instance)
    yield from _unknown_keys(project, instance)
    if instance.action.kind is Kind.INCREMENTAL_TABLE:
        yield from mismatches(project, instance, _stored_columns(instance.entity, project, sources, earlier))


def _unchecked(trace: Trace) -> Iterator[Diagnostic]:
    """Code that was not read, and missing names of which the resolver could not be certain."""
    if any(error.code is Code.SYNTAX_ERROR for error in trace.errors):
        return
    is_doubted = trace.unresolved and not trace.errors
    codes = _UNCHECKED | {Code.UNRESOLVED_COLUMN} if is_doubted else _UNCHECKED
    yield from (gap for gap in trace.gaps if gap.code in codes)


def _in_routines(project: Project, instance: ActionInstance) -> Iterator[Diagnostic]:
    """The errors in the bodies of the routines that it creates, each placed in the action's own SQL."""
    for error in bodies.errors if (bodies := project.lineage[instance].bodies) else ():
        for sql in instance.action.operations:
            if error.span and (at := sql.find(error.span.sql)) >= 0:
                yield replace(error, span=Span(sql, at + error.span.start, at + error.span.end))
                break


def _of(instance: ActionInstance, diagnostic: Diagnostic) -> Diagnostic:
    action = instance.action
    # A built-in assertion's SQL is in no file, but the names in it are in its table's config block.
    is_built_in = action.parent is not None and diagnostic.span is not None
    setting = "assertions" if is_built_in else diagnostic.setting
    return replace(
        diagnostic, subject=str(action.target), action=instance.id, file=action.file_path, setting=setting
    )


def _once_each(findings: list[Diagnostic]) -> Iterator[Diagnostic]:
    """A name is wrong once, however often an action uses it, and an incremental table has its SQL twice."""
    seen = set()
    for finding in findings:
        if (key := (finding.subject, finding.code, mistake(finding) or finding.text)) not in seen:
            seen.add(key)
            yield finding


def _unknown_keys(project: Project, instance: ActionInstance) -> Iterator[Diagnostic]:
    action = instance.action
    for key in keys_of(action):
        if absence := absences(project.given(action.target), [key.path]).get(key.path):
            yield Diagnostic(
                Code.UNKNOWN_COLUMN,
                f"Its {key.role} names `{absence.dotted}`, which its query does not give.",
                absence.suggestion or f"Select it, or change {key.setting}.",
                setting=key.setting,
                name=absence.path[-1],
                nearest=absence.nearest,
            )


def _stored_columns(table: TableName, project: Project, sources: Sources, earlier: Project | None) -> Schema:
    """BigQuery's, else the earlier version's, else those of a first run. A view is replaced, not added to."""
    if (metadata := sources.in_bigquery(table)) and metadata.columns:
        if metadata.type != "VIEW":
            return Schema(tuple(Column(column.name, parse_type(column.type)) for column in metadata.columns))
    elif earlier and (builder := earlier.builders.get(table)):
        has_run = not builder.action.disabled and not earlier.trace(builder).errors
        if has_run and builder.action.kind is not Kind.VIEW:
            return earlier.given(table)
    return project.given(table)
