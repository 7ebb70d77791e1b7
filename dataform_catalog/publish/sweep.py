"""Syncs many repositories in one process: reads all for their claims, then syncs one at a time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass

from dataform_catalog.bigquery.sources import open_jobs, open_metadata
from dataform_catalog.catalog.protocol import Change
from dataform_catalog.config import Config, Globs
from dataform_catalog.dataform.repositories import Repositories
from dataform_catalog.dataform.snapshot import Listing
from dataform_catalog.diagnostics import Diagnostic
from dataform_catalog.errors import InputError, SyncError
from dataform_catalog.names import RepositoryName
from dataform_catalog.patience import PATIENCE, Patience
from dataform_catalog.project.analyze import coverage
from dataform_catalog.project.history import HistorySource
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import Pipeline
from dataform_catalog.publish.claims import Claims
from dataform_catalog.publish.connections import Connections
from dataform_catalog.publish.gone import Gone, require_not_retired
from dataform_catalog.publish.gone_cleanup import cataloged_repositories, clean_gone_repositories, with_known
from dataform_catalog.publish.guard import Guard
from dataform_catalog.publish.journal.writer import Journal, new_run_id
from dataform_catalog.publish.outcome import Layer, LayerOutcome, Observer, failure_for
from dataform_catalog.publish.owners import Owners
from dataform_catalog.publish.report import RepositoryReport, RunReport
from dataform_catalog.publish.repository import RepositorySync
from dataform_catalog.publish.shared_metadata import SharedMetadata
from dataform_catalog.publish.spool import Spool

INTERRUPTED = "The run was interrupted. The next one finishes it."


@dataclass(frozen=True)
class Options:
    repositories: Sequence[str] = ()
    """Globs on the id or the resource name. None selects all."""
    dry_run: bool = False
    force_cleanup: bool = False


class Progress(Observer):
    def began(self, verb: str, repository: RepositoryName, index: int, total: int) -> None: ...


class Sweep(Observer):
    def __init__(
        self,
        config: Config,
        options: Options,
        progress: Progress | None = None,
        patience: Patience = PATIENCE,
        on_synced: Callable[[Project], Iterable[Diagnostic]] = lambda project: (),
    ) -> None:
        """`on_synced` hears of each repository that was written whole, and may add to its warnings."""
        self.report = RunReport(new_run_id(), options.dry_run)
        self.journal = None if options.dry_run else Journal(config, self.report.run_id)
        self._config = config
        self._options = options
        self._on_synced = on_synced
        self._globs = Globs(include=tuple(options.repositories) or ("*",))
        self._progress = progress or Progress()
        self._repositories = Repositories(config, patience)
        self._metadata = SharedMetadata(open_metadata(config, patience))
        self.connections = Connections(config, patience, self, self.journal)
        self._history = HistorySource(self._repositories.windows, open_jobs(config, patience))
        self._claims: dict[RepositoryName, Claims] = {}
        self._unread: set[RepositoryName] = set()
        self._unfinished: dict[RepositoryName, RepositoryReport] = {}

    def run(self) -> RunReport:
        """Raises only `InputError`, and only before any write. Other failures are in the report."""
        with closing(self.connections):
            self._run()
        return self.report

    def mark_interrupted(self) -> None:
        for report in (self.report.run, *self._unfinished.values()):
            report.error = report.error or INTERRUPTED

    def planned(self, layer: Layer, changes: int) -> None:
        self._progress.planned(layer, changes)

    def applied(self, change: Change) -> None:
        if change.before is not None or self._options.dry_run:
            self.report.changes.append(change)
        self._progress.applied(change)

    def unconfirmed(self, change: Change) -> None:
        if change.before is not None:
            self.report.unconfirmed.append(change)

    def _run(self) -> None:
        listing = self._list()
        pipelines = self._read_all(listing)
        owners = Owners(self._claims, Gone(self._config, listing.is_gone), self._read_claims)
        for index, pipeline in enumerate(pipelines):
            self._progress.began("Syncing", pipeline.repository, index, len(pipelines))
            self._sync(pipeline, owners, self._unfinished[pipeline.repository])
            del self._unfinished[pipeline.repository]
            self._metadata.release(pipeline.tables)
        self._clean_gone(listing)
        if self._options.repositories and not (self.report.repositories or self.report.gone):
            known = ", ".join(repository.id for repository in listing.selected[:10]) or "none"
            globs = ", ".join(self._options.repositories)
            raise InputError(f"No repository matches {globs}. The configuration selects: {known}.")

    def _list(self) -> Listing:
        listing = self._repositories.discover()
        require_not_retired(listing.selected, self._config)
        for name, error in listing.failures.items():
            if name in self._config.dataform.projects or self._globs.may_select(name):
                self.report.add(name).fail(error)
        if listing.forbidden:
            with self.report.run.guarded(), self.connections.open() as publisher:
                listing = with_known(
                    listing, self._config, cataloged_repositories(self._config, publisher.stored)
                )
        self._finish(self.report.run, {}, listing.warnings)
        return listing

    def _read_all(self, listing: Listing) -> Spool[Pipeline] | list[Pipeline]:
        selected = list(filter(self._globs.selects_repository, listing.selected))
        pipelines: Spool[Pipeline] | list[Pipeline] = Spool() if len(selected) > 1 else []
        self._unread = set(listing.selected) - set(selected)
        for index, name in enumerate(selected):
            self._progress.began("Reading", name, index, len(selected))
            report = self._unfinished[name] = self.report.add(str(name))
            with report.guarded():
                pipeline = self._read(name)
                report.describe(pipeline)
                self._metadata.expect(pipeline.tables)
                pipelines.append(pipeline)
        return pipelines

    def _read(self, name: RepositoryName) -> Pipeline:
        snapshot = self._repositories.read(name)
        pipeline = Pipeline(snapshot, self._config)
        self._claims[name] = Claims.of(pipeline, self._guard(pipeline))
        return pipeline

    def _guard(self, pipeline: Pipeline) -> Guard:
        return Guard(pipeline.snapshot, self._config, force=self._options.force_cleanup)

    def _read_claims(self, name: RepositoryName) -> None:
        """A repository that `--repository` leaves out may have dropped what the catalog says it claims."""
        if name in self._unread:
            self._unread.remove(name)
            with suppress(SyncError):  # The catalog then stands in for it.
                self._read(name)

    def _sync(self, pipeline: Pipeline, owners: Owners, report: RepositoryReport) -> None:
        outcomes: dict[Layer, LayerOutcome] = {}
        warnings = list(pipeline.snapshot.warnings)
        try:
            with report.guarded(), self.connections.open() as publisher:
                sync = RepositorySync(
                    pipeline,
                    self._guard(pipeline),
                    self._metadata,
                    publisher,
                    lambda: owners,
                    history=self._history,
                )
                outcomes = sync.outcomes
                report.coverage = coverage(sync.project)
                systems = publisher.stored.systems()
                for cloud_project in sync.project.cloud_projects:
                    name = systems.name(cloud_project)
                    self.report.systems.setdefault(cloud_project, (name, name not in systems.stored))
                for layer in Layer:
                    with self.connections.watching(publisher):
                        sync.run(layer)
                if not self._options.dry_run:
                    warnings += self._on_synced(sync.project)
        finally:
            self._finish(report, outcomes, warnings)

    def _clean_gone(self, listing: Listing) -> None:
        if not self._config.cleanup.enabled:
            return
        outcomes: dict[RepositoryName, LayerOutcome] = {}
        try:
            with self.report.run.guarded(), self.connections.open() as publisher:
                force, selects = self._options.force_cleanup, self._globs.selects_repository
                clean_gone_repositories(
                    listing, self._config, publisher, outcomes, force=force, selects=selects
                )
        finally:
            for name, outcome in outcomes.items():
                self.report.gone.append(report := RepositoryReport(str(name)))
                self._finish(report, {Layer.CLEANUP: outcome})

    def _finish(
        self,
        report: RepositoryReport,
        outcomes: Mapping[Layer, LayerOutcome],
        others: Iterable[Diagnostic] = (),
    ) -> None:
        warnings = set(others)
        for layer, outcome in outcomes.items():
            report.counts[layer] = outcome.counts
            warnings.update(outcome.warnings)
            self.report.collisions |= {found.table: found for found in outcome.collisions}
        self.report.warn(report, warnings)
        report.error = report.error or failure_for(warnings, self._config.sync.fail_on)
