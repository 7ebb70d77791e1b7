"""Syncs many repositories in one process: reads all for their claims, then syncs one at a time."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

from dataform_catalog.bigquery.sources import open_metadata
from dataform_catalog.catalog.backends import open_catalog
from dataform_catalog.catalog.overlay import Overlay
from dataform_catalog.catalog.protocol import Change
from dataform_catalog.config import Config, Globs
from dataform_catalog.dataform.repositories import Repositories
from dataform_catalog.dataform.snapshot import Listing
from dataform_catalog.errors import InputError, SyncError
from dataform_catalog.layers.claims import Claims
from dataform_catalog.layers.owners import Owners
from dataform_catalog.layers.pipeline import Pipeline
from dataform_catalog.names import RepositoryName
from dataform_catalog.patience import PATIENCE, Patience
from dataform_catalog.report import RunWarning
from dataform_catalog.sync.analyze import coverage
from dataform_catalog.sync.gone import clean_gone_repositories
from dataform_catalog.sync.outcome import Layer, Observer, failure_for
from dataform_catalog.sync.repository import RepositorySync
from dataform_catalog.sync.run_report import RepositoryReport, RunReport
from dataform_catalog.sync.shared_metadata import SharedMetadata
from dataform_catalog.sync.spool import Spool
from dataform_catalog.sync.stored import Stored

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    repositories: Sequence[str] = ()
    """Globs on the id or the resource name. None selects all."""
    dry_run: bool = False
    force_cleanup: bool = False
    single_input: bool = False
    """The user named one file or folder, so a fault in it is wrong usage and not a failed repository."""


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
        self.report = RunReport(options.dry_run)
        self._config = config
        self._options = options
        self._progress = progress or Progress()
        self._patience = patience
        self._catalog_failure: SyncError | None = None
        self._overlay: Overlay | None = None

    def run(self) -> RunReport:
        """Raises only `InputError`, and only before any write. Other failures are in the report."""
        metadata = SharedMetadata(open_metadata(self._config, self._patience))
        with closing(open_catalog(self._config, self._patience)) as catalog:
            self._overlay = Overlay(catalog) if self._options.dry_run else None
            repositories = Repositories(self._config, self._patience)
            listing = self._list(repositories)
            pipelines, claims = self._read_all(repositories, listing, metadata)
            owners = Owners(claims, listing.is_gone)
            reports = {report.name: report for report in self.report.repositories}
            for index, pipeline in enumerate(pipelines):
                self._progress.began("Syncing", pipeline.repository, index, len(pipelines))
                self._sync(pipeline, metadata, owners, reports[str(pipeline.repository)])
                metadata.release(pipeline.tables)
            self._clean_gone(listing)
        return self.report

    def planned(self, layer: Layer, changes: int) -> None:
        self._progress.planned(layer, changes)

    def applied(self, change: Change) -> None:
        self._progress.applied(change)
        if change.before is not None or self._options.dry_run:
            self.report.changes.append(change)

    def _selects(self, repository: RepositoryName) -> bool:
        return Globs(include=tuple(self._options.repositories) or ("*",)).selects(
            repository.id, str(repository)
        )

    def _list(self, repositories: Repositories) -> Listing:
        listing = repositories.discover()
        for name, error in listing.failures.items():
            with self._guarded(self._add_report(name)):
                raise error
        self._finish(self.report.run, list(listing.warnings))
        globs = self._options.repositories
        if (
            globs
            and not listing.failures
            and not self._config.cleanup.enabled
            and not any(map(self._selects, listing.selected))
        ):
            known = ", ".join(repository.id for repository in listing.selected[:10]) or "none"
            raise InputError(f"No repository matches {', '.join(globs)}. The configuration selects: {known}.")
        return listing

    def _read_all(
        self, repositories: Repositories, listing: Listing, metadata: SharedMetadata
    ) -> tuple[Spool[Pipeline], dict[RepositoryName, Claims]]:
        pipelines: Spool[Pipeline] = Spool()
        claims = {}
        selected = list(filter(self._selects, listing.selected))
        for index, name in enumerate(selected):
            self._progress.began("Reading", name, index, len(selected))
            with self._guarded(report := self._add_report(str(name))):
                pipeline = Pipeline(
                    repositories.read(name), self._config, force_cleanup=self._options.force_cleanup
                )
                report.describe(pipeline)
                claims[name] = Claims.of(pipeline)
                metadata.expect(pipeline.tables)
                pipelines.append(pipeline)
        return pipelines, claims

    def _sync(
        self, pipeline: Pipeline, metadata: SharedMetadata, owners: Owners, report: RepositoryReport
    ) -> None:
        warnings = list(pipeline.snapshot.warnings)
        with self._guarded(report), self._open_stored() as stored:
            sync = RepositorySync(pipeline, metadata, stored, lambda: owners)
            report.coverage = coverage(sync.analysis)
            systems = stored.systems()
            for project in sync.analysis.projects:
                name = systems.name(project)
                self.report.systems.setdefault(project, (name, name not in systems.stored))
            try:
                for layer in Layer:
                    sync.run(layer)
            finally:
                for layer, outcome in sync.outcomes.items():
                    report.counts[layer] = outcome.counts
                    warnings += outcome.warnings
                    self.report.collisions |= {found.table: found for found in outcome.collisions}
        self._finish(report, warnings)

    def _clean_gone(self, listing: Listing) -> None:
        if not self._config.cleanup.enabled:
            return
        with self._guarded(self.report.run), self._open_stored() as stored:
            for name, outcome in clean_gone_repositories(
                listing, self._config, stored, force=self._options.force_cleanup, selects=self._selects
            ):
                self.report.gone.append(report := RepositoryReport(str(name)))
                report.counts[Layer.CLEANUP] = outcome.counts
                self._finish(report, outcome.warnings)

    @contextmanager
    def _open_stored(self) -> Iterator[Stored]:
        """A fresh catalog for each repository, as a catalog remembers the ids of all that it has seen."""
        if self._catalog_failure:
            raise self._catalog_failure
        with closing(open_catalog(self._config, self._patience)) as catalog:
            stored = Stored(self._overlay or catalog, self._config, self)
            try:
                stored.systems()
            except SyncError as error:
                self._catalog_failure = (
                    error  # It is down, or refuses the key: every repository would wait for that.
                )
                raise
            yield stored

    def _add_report(self, name: str) -> RepositoryReport:
        self.report.repositories.append(RepositoryReport(name))
        return self.report.repositories[-1]

    def _finish(self, report: RepositoryReport, warnings: list[RunWarning]) -> None:
        self.report.warn(report, warnings)
        report.error = report.error or failure_for(set(warnings), self._config.sync.fail_on)

    @contextmanager
    def _guarded(self, report: RepositoryReport) -> Iterator[None]:
        """One repository's failure is its own."""
        try:
            yield
        except SyncError as error:
            if isinstance(error, InputError) and self._options.single_input:
                raise
            report.error = str(error)
        except Exception as error:
            logger.exception("dataform-catalog has a fault, met in %s", report.name)
            report.error = f"Unexpected {type(error).__name__}. Report it with the traceback above."
