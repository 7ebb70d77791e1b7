"""Checks a set-up before anything is written. It only reads."""

from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property

from dataform_catalog.bigquery import probes as bigquery_probes
from dataform_catalog.bigquery.metadata import (
    Job,
    MetadataSource,
    Reason,
    RoutineMetadata,
    TableMetadata,
    Unavailable,
)
from dataform_catalog.bigquery.sources import open_metadata
from dataform_catalog.catalog.backends import check_catalog, open_catalog
from dataform_catalog.catalog.systems import SystemMap
from dataform_catalog.config import Config
from dataform_catalog.dataform import probes as dataform_probes
from dataform_catalog.dataform.repositories import Repositories
from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.diagnostics import Code
from dataform_catalog.errors import SyncError
from dataform_catalog.names import TableName
from dataform_catalog.patience import PATIENCE, Patience
from dataform_catalog.project.analyze import analyze
from dataform_catalog.project.history import action_key, could_gain, job_of
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import Pipeline, created_routines
from dataform_catalog.publish.gone import require_not_retired
from dataform_catalog.publish.journal.runs import check_journal
from dataform_catalog.publish.layers.project_systems import plan_project_systems
from dataform_catalog.publish.outcome import failure_for
from dataform_catalog.verdicts import Status, Verdict
from dataform_catalog.wording import counted

MAX_REPOSITORIES_READ = 20
"""Enough to learn which datasets to try, and few enough to answer soon."""
_JOBS_TRIED = 3


def examine(config: Config, patience: Patience = PATIENCE) -> Iterator[tuple[str, Verdict]]:
    """Each verdict with its section, as soon as it is known."""
    if not (config.dataform.projects or config.dataform.local):
        remedy = "None is named. Set dataform.projects or dataform.local."
        yield "Dataform", Verdict(Status.FAIL, "Repositories", remedy)
    failed = False
    for verdict in dataform_probes.checks(config, patience):
        failed |= verdict.status is Status.FAIL
        yield "Dataform", verdict
    needs = _Needs(config, patience)
    yield from _read_repositories(config, patience, needs, quiet=failed)
    tables, routines = needs.tables, needs.routines
    for verdict in bigquery_probes.checks(config, tables, routines | needs.called, patience):
        yield "BigQuery", verdict
    for verdict in bigquery_probes.job_checks(config, needs.jobs, patience):
        yield "BigQuery", verdict
    failed = False
    for verdict in check_catalog(config, patience):
        failed |= verdict.status is Status.FAIL
        yield "Catalog", verdict
    yield "Catalog", check_journal(config)
    if not failed and "*" not in config.systems.create:
        yield "Catalog", _systems(config, {name.project for name in tables | routines}, patience)


class _Needs:
    """What a sync of the repositories would read from BigQuery."""

    def __init__(self, config: Config, patience: Patience) -> None:
        self.tables: set[TableName] = set()
        self.routines: set[TableName] = set()
        self.called: set[TableName] = set()
        """Routines whose definitions it would ask for."""
        self.jobs: dict[str, list[Job]] = {}
        """A few in each project whose history it may read."""
        self._config = config
        self._patience = patience

    def add(self, pipeline: Pipeline, repositories: Repositories) -> None:
        project = analyze(pipeline, _Unread(self.called), lambda _: {})
        self.tables.update(project.tables)
        self.routines.update(created_routines(pipeline))
        if self._config.capabilities.runtime_lineage and pipeline.snapshot.hosted:
            jobs = self.jobs.setdefault(pipeline.repository.project, [])
            jobs += self._recent_jobs(project, repositories) if len(jobs) < _JOBS_TRIED else ()

    def _recent_jobs(self, project: Project, repositories: Repositories) -> list[Job]:
        """Any job shows the permissions, but those that a sync would read come first."""
        pipeline = project.pipeline
        ran = [one for one in project.lineage if one.moves_data and one.action.kind is not Kind.NOTEBOOK]
        chosen = sorted(ran, key=lambda one: not could_gain(one, project.trace(one)))[:_JOBS_TRIED]
        windows = repositories.windows(pipeline.repository, list(map(action_key, chosen))) if chosen else {}
        return [
            job_of(run, one, project.trace(one), pipeline, self._table)
            for one in chosen
            for run in windows[action_key(one)].runs
        ]

    def _table(self, name: TableName) -> object:
        with suppress(SyncError):  # The checks of tables report it.
            return self._metadata.tables([name])[name]
        return None

    @cached_property
    def _metadata(self) -> MetadataSource:
        return open_metadata(self._config, self._patience)


@dataclass
class _Unread:
    """Reads nothing, and notes the routines that are asked for."""

    asked: set[TableName]

    def tables(self, names: Collection[TableName]) -> dict[TableName, TableMetadata | Unavailable]:
        return dict.fromkeys(names, Unavailable(Reason.SWITCHED_OFF))

    def routines(self, names: Collection[TableName]) -> dict[TableName, RoutineMetadata | Unavailable]:
        self.asked.update(names)
        return dict.fromkeys(names, Unavailable(Reason.SWITCHED_OFF))


def _read_repositories(
    config: Config, patience: Patience, needs: _Needs, *, quiet: bool
) -> Iterator[tuple[str, Verdict]]:
    """`quiet`: the cause of a failure has been given."""
    repositories = Repositories(config.with_section("runtime", last_runs=1, days=None), patience)
    listing = repositories.discover()
    if not quiet:
        for subject, failure in listing.failures.items():
            yield "Dataform", Verdict(Status.FAIL, subject, str(failure))
    for warning in listing.warnings:
        if warning.code is Code.NO_REPOSITORY:
            yield "Dataform", Verdict(Status.FAIL, warning.subject, warning.text)
    try:
        require_not_retired(listing.selected, config)
    except SyncError as error:
        yield "Dataform", Verdict(Status.FAIL, "dataform.retired", str(error))
    for name in listing.selected[:MAX_REPOSITORIES_READ]:
        subject = f"Repository {name}"
        try:
            pipeline = Pipeline(repositories.read(name), config)
        except SyncError as error:
            yield "Dataform", Verdict(Status.UNKNOWN if quiet else Status.FAIL, subject, str(error))
            continue
        needs.add(pipeline, repositories)
        yield "Dataform", _of_pipeline(subject, pipeline)
    if (unread := len(listing.selected) - MAX_REPOSITORIES_READ) > 0:
        detail = "They were not read. `sync --dry-run` reads all and writes nothing."
        yield "Dataform", Verdict(Status.UNKNOWN, f"{unread} more repositories", detail)


def _of_pipeline(subject: str, pipeline: Pipeline) -> Verdict:
    snapshot = pipeline.snapshot
    read = ", ".join(f"{one.name} has {counted(len(one.actions), 'action')}" for one in snapshot.environments)
    notes = [f"{warning.code}: {warning.text}" for warning in snapshot.warnings]
    status = Status.PASS if snapshot.environments else Status.UNKNOWN
    if failure := failure_for(snapshot.warnings, pipeline.config.sync.fail_on):
        status, notes = Status.FAIL, [*notes, failure]
    return Verdict(status, subject, " ".join(filter(None, (read and f"{read}.", *notes))))


def _systems(config: Config, projects: set[str], patience: Patience) -> Verdict:
    subject = "systems.create"
    try:
        with closing(open_catalog(config, patience)) as catalog:
            plan_project_systems(projects, SystemMap(config.systems, catalog.systems()))
    except SyncError as error:
        return Verdict(Status.FAIL, subject, str(error))
    if not projects:
        return Verdict(Status.UNKNOWN, subject, "No repository names a project.")
    return Verdict(Status.PASS, subject, "Each project has a System, or may get one.")
