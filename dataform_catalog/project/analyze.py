"""From a pipeline to its analysis: lineage that joins only what exists, with a gap for the rest."""

from collections.abc import Iterator
from dataclasses import replace

from dataform_catalog.bigquery.metadata import MetadataSource, Reason
from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.diagnostics import UNKNOWN_COLUMNS, UNREAD_CODE, Code, Diagnostic
from dataform_catalog.lineage.result import TableEdge, Trace
from dataform_catalog.names import ColumnName, TableName, fold
from dataform_catalog.project.action_tracer import ActionTracer, TraceCache
from dataform_catalog.project.history import HistorySource, add_history
from dataform_catalog.project.model import ActionLineage, Coverage, Project
from dataform_catalog.project.pipeline import ActionInstance, Pipeline, Role, is_skipped_notebook
from dataform_catalog.project.routines import KnownRoutines
from dataform_catalog.project.shards import on_wildcards
from dataform_catalog.project.tables import KnownTables, StoredSchemas
from dataform_catalog.project.tracing import Tracing

_DISABLED = Diagnostic(
    Code.ACTION_DISABLED, "The action is disabled, so its lineage is not published.", "Enable it to get it."
)


def analyze(
    pipeline: Pipeline,
    metadata: MetadataSource,
    stored: StoredSchemas,
    history: HistorySource | None = None,
    cache: TraceCache | None = None,
) -> Project:
    known = KnownTables(pipeline, metadata, stored)
    tracer = ActionTracer(
        pipeline.config, known, KnownRoutines(pipeline, metadata), {} if cache is None else cache
    )
    traced = Tracing(pipeline, known, tracer).run()
    add_history(traced, pipeline, known, tracer, history)
    existing = {
        name: facts
        for name, facts in known.facts.items()
        if name in pipeline.tables or not facts.lacks_metadata(Reason.NOT_FOUND)
    }
    project = Project(pipeline, existing)
    for instance in pipeline.instances:
        if instance.action.disabled and instance.moves_data:
            project.lineage[instance] = ActionLineage(Trace(gaps=[_DISABLED]))
        elif instance in traced or instance.action.kind is Kind.NOTEBOOK:
            lineage = project.lineage[instance] = traced.get(instance) or ActionLineage(Trace())
            lineage.trace = _on_what_exists(lineage.trace, known, project)
            if lineage.history:
                lineage.history.trace = _on_what_exists(lineage.history.trace, known, project)
            lineage.dependency_edges = _dependency_edges(project, instance, lineage.trace)
    return project


def _on_what_exists(trace: Trace, known: KnownTables, project: Project) -> Trace:
    return _on_existing_columns(_on_existing_tables(on_wildcards(trace, known), project), project)


def _on_existing_tables(trace: Trace, project: Project) -> Trace:
    named = {*trace.reads, *trace.writes, *(table for edge in trace.table_edges for table in edge)}
    absent = {table for table in named if table not in project.tables}
    if not absent:
        return trace
    gaps = [
        Diagnostic(
            Code.TABLE_NOT_FOUND,
            f"It names {table}, which BigQuery does not have.",
            "Check the name, or run what creates it.",
            table=table,
        )
        for table in sorted(absent)
    ]
    others = [gap for gap in trace.gaps if not (gap.code in UNKNOWN_COLUMNS and gap.table in absent)]
    return replace(trace.without(absent), gaps=others + gaps)


def _on_existing_columns(trace: Trace, project: Project) -> Trace:
    if not project.pipeline.config.capabilities.column_lineage:
        return replace(
            trace, column_edges=set(), gaps=[gap for gap in trace.gaps if gap.code not in UNKNOWN_COLUMNS]
        )
    ends = {end for edge in trace.column_edges for end in edge}
    columns = {table: project.tables[table].column_names for table in {end.table for end in ends}}
    absent = {end for end in ends if fold(end.name) not in columns[end.table]}
    if not absent:
        return trace
    edges = {edge for edge in trace.column_edges if absent.isdisjoint(edge)}
    reported = {gap.table for gap in trace.gaps if gap.code is Code.COLUMNS_UNAVAILABLE}
    gaps = [
        _unknown_columns(table, absent, project) for table in sorted({end.table for end in absent} - reported)
    ]
    return replace(trace, column_edges=edges, gaps=trace.gaps + gaps)


def _unknown_columns(table: TableName, absent: set[ColumnName], project: Project) -> Diagnostic:
    if project.tables[table].schema.complete:
        names = ", ".join(sorted(column.name for column in absent if column.table == table))
        message = f"It writes columns that {table} does not have: {names}."
        return Diagnostic(Code.UNRESOLVED_COLUMN, message, "Run the action, then sync again.", table=table)
    return Diagnostic(
        Code.COLUMNS_UNAVAILABLE,
        f"The columns of {table} are not known, so its column lineage is skipped.",
        "Let the job read the table in BigQuery, or switch on capabilities.inferColumns.",
        table=table,
    )


def _dependency_edges(project: Project, instance: ActionInstance, trace: Trace) -> frozenset[TableEdge]:
    """Dependencies are not lineage, except for a notebook's inputs and where the code could not be read."""
    targets = set()
    if instance.action.kind is Kind.NOTEBOOK and project.pipeline.config.capabilities.process_layer:
        targets.add(instance.entity)
    own = project.spell(instance.entity)
    for gap in trace.gaps:
        if gap.code not in UNREAD_CODE or not instance.moves_data:
            continue
        if gap.target and gap.target in project.tables:
            targets.add(gap.target)
        elif gap.target is None and instance.role is Role.BUILDER and not _is_filled(own, trace):
            targets.add(own)
    if not targets:
        return frozenset()
    sources = set(map(project.spell, project.pipeline.input_tables(instance))) - targets
    return frozenset(TableEdge(source, target) for source in sources for target in targets)


def _is_filled(table: TableName, trace: Trace) -> bool:
    return any(edge.target == table for edge in trace.table_edges)


def gap_warnings(project: Project, *, of_assertions: bool) -> Iterator[Diagnostic]:
    """The gaps of either the assertions or the actions that move data, as a sync reports them."""
    for instance, lineage in project.lineage.items():
        if instance.moves_data == of_assertions:
            continue
        for gap in (*lineage.trace.gaps, *(lineage.history.warnings if lineage.history else ())):
            if not (of_assertions and gap.code in UNKNOWN_COLUMNS):
                yield _as_warning(gap, instance)


def _as_warning(gap: Diagnostic, instance: ActionInstance) -> Diagnostic:
    action = instance.action
    return replace(
        gap,
        message=f"{action.file_path or action.target}: {gap.message}",
        subject=instance.id,
        action=instance.id,
        file=action.file_path,
        span=None,
        target=None,
        table=None,
    )


def coverage(project: Project) -> Coverage:
    """An action counts once, by its worst environment."""
    capabilities = project.pipeline.config.capabilities
    if not capabilities.lineage:
        return Coverage()
    counted, with_gaps, not_analyzed = set(), set(), set()
    for instance, lineage in project.lineage.items():
        action, trace = instance.action, lineage.trace
        if not instance.moves_data or action.disabled or is_skipped_notebook(action.kind, capabilities):
            continue
        counted.add(instance.id)
        if trace.gaps:
            with_gaps.add(instance.id)
        has_flows = trace.table_edges or (lineage.history and lineage.history.trace.table_edges)
        if not has_flows and any(gap.code in UNREAD_CODE for gap in trace.gaps):
            not_analyzed.add(instance.id)
    return Coverage(len(counted - with_gaps), len(with_gaps - not_analyzed), len(not_analyzed))
