"""From a pipeline to its analysis: lineage that joins only what exists, with a gap for the rest."""

from collections import Counter
from dataclasses import replace

from dataform_catalog.bigquery.metadata import MetadataSource, Reason
from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.diagnostics import Code, RunWarning
from dataform_catalog.lineage.result import ColumnEdge, Gap, TableEdge, Trace
from dataform_catalog.names import ColumnName, TableName, fold
from dataform_catalog.project.model import Analysis, StepLineage
from dataform_catalog.project.pipeline import Pipeline, Role, Step
from dataform_catalog.project.tables import KnownTables, StoredSchemas
from dataform_catalog.project.tracing import Tracing
from dataform_catalog.publish.outcome import Coverage
from dataform_catalog.publish.removal import UNKNOWN_COLUMNS, UNREAD_CODE

_DISABLED = Gap(
    Code.ACTION_DISABLED, "The action is disabled, so its lineage is not published. Enable it to get it."
)


def analyze(pipeline: Pipeline, metadata: MetadataSource, stored: StoredSchemas) -> Analysis:
    known = KnownTables(pipeline, metadata, stored)
    traces = Tracing(pipeline, known).run()
    existing = {
        name: facts
        for name, facts in known.facts.items()
        if name in pipeline.tables or not facts.lacks_metadata(Reason.NOT_FOUND)
    }
    analysis = Analysis(pipeline, existing, {})
    columns = {
        name: {fold(column.name) for column in facts.schema.columns} for name, facts in existing.items()
    }
    for step in pipeline.steps:
        if step.action.disabled and step.moves_data:
            analysis.lineage[step] = StepLineage(Trace(gaps=[_DISABLED]))
        elif step in traces or step.action.kind is Kind.NOTEBOOK:
            trace = _on_existing_tables(traces.get(step) or Trace(), analysis)
            trace = _on_existing_columns(trace, analysis, columns)
            analysis.lineage[step] = StepLineage(trace, _dependency_edges(analysis, step, trace))
    return analysis


def _on_existing_tables(trace: Trace, analysis: Analysis) -> Trace:
    named = {*trace.reads, *trace.writes, *(table for edge in trace.table_edges for table in edge)}
    absent = {table for table in named if table not in analysis.tables}
    if not absent:
        return trace
    gaps = [
        Gap(
            Code.TABLE_NOT_FOUND,
            f"It names {table}, which BigQuery does not have. Check the name, or run what creates it.",
            table=table,
        )
        for table in sorted(absent)
    ]
    others = [gap for gap in trace.gaps if not (gap.code in UNKNOWN_COLUMNS and gap.table in absent)]
    return replace(trace.without(absent), gaps=others + gaps)


def _on_existing_columns(trace: Trace, analysis: Analysis, columns: dict[TableName, set[str]]) -> Trace:
    if not analysis.pipeline.config.capabilities.column_lineage:
        return replace(
            trace, column_edges=set(), gaps=[gap for gap in trace.gaps if gap.code not in UNKNOWN_COLUMNS]
        )
    edges: set[ColumnEdge] = set()
    absent: set[ColumnName] = set()
    for edge in trace.column_edges:
        if unknown := [end for end in edge if fold(end.name) not in columns[end.table]]:
            absent.update(unknown)
        else:
            edges.add(edge)
    reported = {gap.table for gap in trace.gaps if gap.code is Code.COLUMNS_UNAVAILABLE}
    gaps = [
        _unknown_columns(table, absent, analysis)
        for table in sorted({end.table for end in absent} - reported)
    ]
    return replace(trace, column_edges=edges, gaps=trace.gaps + gaps)


def _unknown_columns(table: TableName, absent: set[ColumnName], analysis: Analysis) -> Gap:
    if analysis.tables[table].schema.complete:
        names = ", ".join(sorted(column.name for column in absent if column.table == table))
        message = f"It writes columns that {table} does not have: {names}. Run the action, then sync again."
        return Gap(Code.UNRESOLVED_COLUMN, message, table=table)
    message = (
        f"The columns of {table} are not known, so its column lineage is skipped. "
        "Let the job read the table in BigQuery, or switch on capabilities.inferColumns."
    )
    return Gap(Code.COLUMNS_UNAVAILABLE, message, table=table)


def _dependency_edges(analysis: Analysis, step: Step, trace: Trace) -> set[TableEdge]:
    """Dependencies are not lineage, except for a notebook's inputs and where the code could not be read."""
    targets = set()
    if step.action.kind is Kind.NOTEBOOK and analysis.pipeline.config.capabilities.process_layer:
        targets.add(step.entity)
    own = analysis.spell(step.entity)
    for gap in trace.gaps:
        if gap.code not in UNREAD_CODE or not step.moves_data:
            continue
        if gap.target and gap.target in analysis.tables:
            targets.add(gap.target)
        elif gap.target is None and step.role is Role.BUILDER and not _is_filled(own, trace):
            targets.add(own)
    if not targets:
        return set()
    sources = set(map(analysis.spell, analysis.pipeline.input_tables(step))) - targets
    return {TableEdge(source, target) for source in sources for target in targets}


def _is_filled(table: TableName, trace: Trace) -> bool:
    return any(edge.target == table for edge in trace.table_edges)


def gap_warnings(analysis: Analysis, *, of_assertions: bool) -> list[RunWarning]:
    return [
        RunWarning(gap.code, step.id, f"{step.action.file_path or step.action.target}: {gap.message}")
        for step, lineage in analysis.lineage.items()
        for gap in lineage.trace.gaps
        if (not step.moves_data and gap.code not in UNKNOWN_COLUMNS if of_assertions else step.moves_data)
    ]


def coverage(analysis: Analysis) -> Coverage:
    """An action counts once, by its worst environment."""
    capabilities = analysis.pipeline.config.capabilities
    grades: dict[str, int] = {}
    for step, lineage in analysis.lineage.items():
        is_skipped = step.action.kind is Kind.NOTEBOOK and not capabilities.notebook_lineage
        if capabilities.lineage and step.moves_data and not step.action.disabled and not is_skipped:
            trace = lineage.trace
            unread = not trace.table_edges and any(gap.code in UNREAD_CODE for gap in trace.gaps)
            grades[step.id] = max(grades.get(step.id, 0), 2 if unread else 1 if trace.gaps else 0)
    counts = Counter(grades.values())
    return Coverage(complete=counts[0], partial=counts[1], not_analyzed=counts[2])
