"""Lineage from run history: what an action really ran, where its code cannot tell.

Job text holds literals. Nothing leaves here but the names of tables and columns, and formulas to be masked.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice

from dataform_catalog.bigquery.metadata import Job, JobScript, JobSource, Reason, TableMetadata, Unavailable
from dataform_catalog.dataform.snapshot import ActionKey, Kind, PastRun, Window
from dataform_catalog.diagnostics import UNREAD_CODE, Code, Diagnostic
from dataform_catalog.lineage.result import Trace
from dataform_catalog.names import NO_PROJECT, RepositoryName, TableName, fold
from dataform_catalog.project.action_tracer import ActionTracer
from dataform_catalog.project.history_script import RanScript, is_call, opening_of
from dataform_catalog.project.model import ActionLineage, History
from dataform_catalog.project.pipeline import ActionInstance, Pipeline
from dataform_catalog.project.tables import KnownTables
from dataform_catalog.wording import counted

_JOBS_AT_A_TIME = 50
"""Their texts are all that is held in memory."""
_MAX_ROUNDS = 10
_TABLES_TRIED = 3


@dataclass(frozen=True)
class HistorySource:
    windows: Callable[[RepositoryName, Collection[ActionKey]], Mapping[ActionKey, Window]]
    jobs: JobSource


def add_history(
    lineage: Mapping[ActionInstance, ActionLineage],
    pipeline: Pipeline,
    known: KnownTables,
    tracer: ActionTracer,
    source: HistorySource | None,
) -> None:
    """Only actions with a gap that history could fill cost a call."""
    capabilities = pipeline.config.capabilities
    wanting = [one for one in lineage if capabilities.lineage and could_gain(one, lineage[one].trace)]
    if not (wanting and source and capabilities.runtime_lineage and pipeline.snapshot.hosted):
        advice = "For a hosted repository, capabilities.runtimeLineage reads what really ran."
        for instance in wanting:
            _note(instance, lineage[instance], remedy=advice)
        return
    windows = source.windows(pipeline.repository, list(map(action_key, wanting)))
    metadata = {name: facts.answer for name, facts in known.facts.items()}.get
    runs = {
        one: [
            job_of(run, one, lineage[one].trace, pipeline, metadata) for run in windows[action_key(one)].runs
        ]
        for one in wanting
    }
    answers = _traces(runs, tracer, known, source.jobs)
    for instance in wanting:
        found = list(islice(answers, len(runs[instance])))
        traces = [one for one in found if isinstance(one, Trace)]
        trace = _of_known_columns(Trace.merged(traces), known)
        causes = (one.message for one in found if isinstance(one, Unavailable))
        cause = windows[action_key(instance)].problem or next(causes, None) or _untraced(trace)
        lineage[instance].history = History(trace, (_unavailable(cause),) if cause else ())
        read = f"Its run history was read for {counted(len(traces), 'run')}, and another run may differ."
        if gone := sum(_is_gone(name, known, pipeline) for name in {*trace.reads, *trace.writes}):
            read += f" It gives no flows for {counted(gone, 'table')} that BigQuery no longer has."
        _note(instance, lineage[instance], message=read)


def action_key(instance: ActionInstance) -> ActionKey:
    return ActionKey(instance.environment.name, instance.action.target)


def job_of(
    run: PastRun,
    instance: ActionInstance,
    trace: Trace,
    pipeline: Pipeline,
    metadata: Callable[[TableName], object],
) -> Job:
    """A job runs in its repository's project, and in the location of the tables that it uses."""

    def location(names: Iterable[TableName]) -> str:
        tables = (metadata(name) for name in names if name.project != NO_PROJECT)
        found = (table.location for table in tables if isinstance(table, TableMetadata) and table.location)
        return next(found, run.location)

    target, repository = instance.action.target, pipeline.repository
    used = (instance.entity, *sorted(trace.writes), *sorted(trace.reads), *pipeline.input_tables(instance))
    # A lone CALL names no table, but its target's dataset has a location.
    beside = (name for name in pipeline.tables if name._replace(name=target.name) == target)
    locations = (run.location, location(used), location(islice(beside, _TABLES_TRIED)), repository.location)
    return Job(repository.project, run.job_id, locations)


def could_gain(instance: ActionInstance, trace: Trace) -> bool:
    has_a_job = instance.moves_data and instance.action.kind is not Kind.NOTEBOOK
    return has_a_job and any(_is_fillable(instance, gap) for gap in trace.gaps)


def _is_fillable(instance: ActionInstance, gap: Diagnostic) -> bool:
    """History has the same text as the action where a function or the syntax is the gap."""
    if gap.code not in UNREAD_CODE:
        return False
    is_compiled_at_run_time = not instance.action.scripts and instance.action.contents is None
    return gap.code is Code.UNRESOLVED_PARAMETER or is_compiled_at_run_time or is_call(gap.span)


def _is_gone(name: TableName, known: KnownTables, pipeline: Pipeline) -> bool:
    facts = None if name in pipeline.tables else known.facts.get(name)
    return facts is not None and facts.lacks_metadata(Reason.NOT_FOUND)


def _note(instance: ActionInstance, lineage: ActionLineage, message: str = "", remedy: str = "") -> None:
    gaps = [
        replace(gap, message=f"{gap.message} {message}".strip(), remedy=f"{gap.remedy} {remedy}".strip())
        if _is_fillable(instance, gap)
        else gap
        for gap in lineage.trace.gaps
    ]
    lineage.trace = replace(lineage.trace, gaps=gaps)


def _traces(
    runs: Mapping[ActionInstance, list[Job]], tracer: ActionTracer, known: KnownTables, jobs: JobSource
) -> Iterator[Trace | Unavailable]:
    """One for each job, in their order."""
    openings = {instance: opening_of(instance.action) for instance in runs}
    pending = ((instance, job) for instance, own in runs.items() for job in own)
    while batch := list(islice(pending, _JOBS_AT_A_TIME)):
        answers = jobs.scripts([job for _, job in batch])
        asked = [(instance, answers[job]) for instance, job in batch]
        # Runs of one action mostly have the same text.
        scripts = {
            (instance, answer): RanScript(answer, openings[instance])
            for instance, answer in dict.fromkeys(asked)
            if isinstance(answer, JobScript)
        }
        for _ in range(_MAX_ROUNDS):
            traces = {key: script.trace(key[0], known, tracer) for key, script in scripts.items()}
            if not tracer.load_named():
                break
        for instance, answer in asked:
            yield traces[instance, answer] if isinstance(answer, JobScript) else answer


def _of_known_columns(trace: Trace, known: KnownTables) -> Trace:
    """A value that was spliced into dynamic SQL can look like a column."""
    columns = {table: known.facts[table].column_names for table in trace.reads if table in known.facts}

    def is_known(table: TableName, column: str) -> bool:
        return fold(column) in columns.get(table, ())

    return replace(
        trace,
        reads={table: {one for one in names if is_known(table, one)} for table, names in trace.reads.items()},
        field_reads={name for name in trace.field_reads if is_known(*name.column)},
        filters={(name, how) for name, how in trace.filters if is_known(*name.column)},
        errors=[],
    )


def _untraced(trace: Trace) -> str | None:
    """The tracer's own messages may name what job text holds, so none is passed on."""
    unread = {Code.SQL_NOT_ANALYZED, Code.UNRESOLVED_PARAMETER}
    if any(gap.code in unread or (gap.code is Code.TABLE_NOT_FOUND and not gap.table) for gap in trace.gaps):
        return "Some statements that ran could not be traced. Check that they name their tables' datasets."
    return None


def _unavailable(cause: str) -> Diagnostic:
    message = "Its run history was not read whole, so flows from earlier runs stay."
    return Diagnostic(Code.RUN_HISTORY_UNAVAILABLE, message, cause)
