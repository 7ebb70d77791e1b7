"""Syncs many repositories in one process: reads all for their claims, then syncs one at a time."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass

from dataform_catalog.bigquery.sources import open_metadata
from dataform_catalog.catalog.protocol import Change
from dataform_catalog.config import Config, Globs
from dataform_catalog.dataform.repositories import Repositories
from dataform_catalog.dataform.snapshot import Listing
from dataform_catalog.diagnostics import Diagnostic
from dataform_catalog.errors import InputError, SyncError
from dataform_catalog.names import RepositoryName
from dataform_catalog.patience import PATIENCE, Patience
from dataform_catalog.project.analyze import coverage
from dataform_catalog.project.pipeline import Pipeline
from dataform_catalog.publish.claims import Claims
from dataform_catalog.publish.connections import Connections
from dataform_catalog.publish.gone import Gone, require_not_retired
from dataform_catalog.publish.gone_cleanup import clean_gone_repositories
from dataform_catalog.publish.guard import Guard
from dataform_catalog.publish.outcome import Layer, Observer, failure_for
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
    ) -> None:
        self._report = RunReport(options.dry_run)
        self._config = config
        self._options = options
        self._globs = Globs(include=tuple(options.repositories) or ("*",))
        self._progress = progress or Progress()
        self._repositories = Repositories(config, patience)
        self._metadata = SharedMetadata(open_metadata(config, patience))
        self._connections = Connections(config, patience, self, dry_run=options.dry_run)
        self._claims: dict[RepositoryName, Claims] = {}
        self._unread: set[RepositoryName] = set()
        self._unfinished: dict[RepositoryName, RepositoryReport] = {}

    def run(self) -> RunReport:
        """Raises only `InputError`, and only before any write. Other failures are in the report."""
        try:
            with closing(self._connections):
                self._run()
        except KeyboardInterrupt:
            for report in (self._report.run, *self._unfinished.values()):
                report.error = report.error or INTERRUPTED
        return self._report

    def planned(self, layer: Layer, changes: int) -> None:
        self._progress.planned(layer, changes)

    def applied(self, change: Change) -> None:
        if change.before is not None or self._options.dry_run:
            self._report.changes.append(change)
        self._progress.applied(change)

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
        if self._options.repositories and not (self._report.repositories or self._report.gone):
            known = ", ".join(repository.id for repository in listing.selected[:10]) or "none"
            globs = ", ".join(self._options.repositories)
            raise InputError(f"No repository matches {globs}. The configuration selects: {known}.")

    def _list(self) -> Listing:
        listing = self._repositories.discover()
        require_not_retired(listing.selected, self._config)
        for name, error in listing.failures.items():
            if name in self._config.dataform.projects or self._globs.may_select(name):
                self._report.add(name).fail(error)
        self._finish(self._report.run, list(listing.warnings))
        return listing

    def _read_all(self, listing: Listing) -> Spool[Pipeline]:
        pipelines: Spool[Pipeline] = Spool()
        selected = list(filter(self._globs.selects_repository, listing.selected))
        self._unread = set(listing.selected) - set(selected)
        for index, name in enumerate(selected):
            self._progress.began("Reading", name, index, len(selected))
            report = self._unfinished[name] = self._report.add(str(name))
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
        warnings = list(pipeline.snapshot.warnings)
        with report.guarded(), self._connections.open() as publisher:
            sync = RepositorySync(pipeline, self._guard(pipeline), self._metadata, publisher, lambda: owners)
            report.coverage = coverage(sync.project)
            systems = publisher.stored.systems()
            for cloud_project in sync.project.cloud_projects:
                name = systems.name(cloud_project)
                self._report.systems.setdefault(cloud_project, (name, name not in systems.stored))
            try:
                for layer in Layer:
                    sync.run(layer)
            finally:
                for layer, outcome in sync.outcomes.items():
                    report.counts[layer] = outcome.counts
                    warnings += outcome.warnings
                    self._report.collisions |= {found.table: found for found in outcome.collisions}
        self._finish(report, warnings)

    def _clean_gone(self, listing: Listing) -> None:
        if not self._config.cleanup.enabled:
            return
        with self._report.run.guarded(), self._connections.open() as publisher:
            for name, outcome in clean_gone_repositories(
                listing,
                self._config,
                publisher,
                force=self._options.force_cleanup,
                selects=self._globs.selects_repository,
            ):
                self._report.gone.append(report := RepositoryReport(str(name)))
                report.counts[Layer.CLEANUP] = outcome.counts
                self._finish(report, outcome.warnings)

    def _finish(self, report: RepositoryReport, warnings: list[Diagnostic]) -> None:
        self._report.warn(report, warnings)
        report.error = report.error or failure_for(set(warnings), self._config.sync.fail_on)
