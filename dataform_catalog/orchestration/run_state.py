"""What the steps of one run share: one read of the repository, and one sync."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import cached_property, partial
from typing import Any

from dagster import (
    AssetMaterialization,
    DagsterEventType,
    Field,
    InitResourceContext,
    ResourceDefinition,
    resource,
)

from dataform_catalog.catalog.backends import open_catalog
from dataform_catalog.catalog.protocol import Change
from dataform_catalog.config import Config
from dataform_catalog.dataform.presence import Presence
from dataform_catalog.dataform.repositories import Repositories
from dataform_catalog.dataform.snapshot import Listing
from dataform_catalog.errors import InputError
from dataform_catalog.names import RepositoryName
from dataform_catalog.orchestration.claims_log import ClaimsLog
from dataform_catalog.orchestration.keys import (
    BIGQUERY_RESOURCE,
    CATALOG_RESOURCE,
    DATAFORM_RESOURCE,
    SYNC_ASSETS,
    Keys,
)
from dataform_catalog.orchestration.partitions import parse_key
from dataform_catalog.patience import Patience
from dataform_catalog.project.history import HistorySource
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import Pipeline
from dataform_catalog.publish.apply import Publisher
from dataform_catalog.publish.claims import Claims
from dataform_catalog.publish.gone import Gone, require_not_retired
from dataform_catalog.publish.guard import Guard
from dataform_catalog.publish.journal.writer import Journal
from dataform_catalog.publish.outcome import Layer, Observer
from dataform_catalog.publish.owners import Owners
from dataform_catalog.publish.repository import RepositorySync
from dataform_catalog.publish.stored import Stored


class RunState(Observer):
    """It reads nothing until a step asks, so any layer runs alone, and on fresh data."""

    def __init__(self, context: InitResourceContext, config: Config, patience: Patience) -> None:
        assert context.instance and context.run
        self.config = config
        self.keys = Keys(config.dagster.name)
        self.force_cleanup: bool = context.resource_config["force_cleanup"]
        self._instance = context.instance
        self._claims = ClaimsLog(context.instance, self.keys)
        self._run_id = context.run.run_id
        self._resources = context.resources
        self._patience = patience
        self._connections = ExitStack()
        self._read: tuple[Pipeline, Claims] | None = None
        self._project: Project | None = None
        self._sync: RepositorySync | None = None
        self._replaced: list[Change] = []

    @cached_property
    def listing(self) -> Listing:
        return self._discover(self.config)

    def sync(self, partition_key: str) -> RepositorySync:
        """The repository, read and analyzed, with its claims published."""
        if self._sync is None:
            self._read = self._read or self._read_and_claim(partition_key)
            pipeline, claims = self._read
            finished = self.materializations(self._run_id)
            bigquery = self._service(BIGQUERY_RESOURCE)
            sync = RepositorySync(
                pipeline,
                self._guard(pipeline),
                bigquery.open(self.config, self._patience),
                self.open_publisher(),
                partial(self._owners, pipeline.repository, claims, Presence(self.config, self._discover)),
                [layer for layer in Layer if layer in finished],
                HistorySource(
                    self._repositories(self.config).windows, bigquery.open_jobs(self.config, self._patience)
                ),
            )
            # A retry may hold the pool, so it does not analyze again.
            if self._project:
                sync.project = self._project
            self._project, self._sync = sync.project, sync
        return self._sync

    def open_publisher(self) -> Publisher:
        config = self._service(CATALOG_RESOURCE).written_by(self.config)
        catalog = self._connections.enter_context(closing(open_catalog(config, self._patience)))
        return Publisher(Stored(catalog, config), self, Journal(config, self._run_id))

    def materializations(self, run_id: str) -> dict[str, AssetMaterialization]:
        """A run's so far, by the asset's plain name. Under another executor, other processes made them."""
        entries = self._instance.all_logs(run_id, of_type=DagsterEventType.ASSET_MATERIALIZATION)
        events = filter(None, (entry.asset_materialization for entry in entries))
        plain = {self.keys.asset(asset): asset for asset in SYNC_ASSETS}
        return {plain[event.asset_key]: event for event in events if event.asset_key in plain}

    def applied(self, change: Change) -> None:
        if change.before is not None:
            self._replaced.append(change)

    def unconfirmed(self, change: Change) -> None:
        self.applied(change)  # The catalog may have made it.

    def take_replaced(self) -> list[Change]:
        """The updates and removals since the last call."""
        replaced, self._replaced = self._replaced, []
        return replaced

    def close(self) -> None:
        """Clients remember an outage, so this also comes before a retry, which opens new ones."""
        self._sync = None
        vars(self).pop("listing", None)
        self._connections.close()

    def forget_repository(self) -> None:
        """For a run that reads one after another."""
        self.close()
        self._read = self._project = None

    def _guard(self, pipeline: Pipeline) -> Guard:
        return Guard(pipeline.snapshot, self.config, force=self.force_cleanup)

    def _service(self, plain: str) -> Any:
        return getattr(self._resources, self.keys.name(plain))

    def _repositories(self, config: Config) -> Repositories:
        repositories: Repositories = self._service(DATAFORM_RESOURCE).open(config, self._patience)
        return repositories

    def _discover(self, config: Config) -> Listing:
        return self._repositories(config).discover()

    def _owners(self, own: RepositoryName, claims: Claims, presence: Presence) -> Owners:
        return Owners(
            self._claims.current() | {own: claims},
            Gone(self.config, lambda name: name != own and presence.is_gone(name)),
        )

    def _read_and_claim(self, partition_key: str) -> tuple[Pipeline, Claims]:
        name = parse_key(partition_key)
        if name is None or not self.config.dataform.selects(name):
            raise InputError(
                f"The partition {partition_key} is no repository that the configuration selects. "
                "Materialize `repositories` to bring the partitions up to date."
            )
        require_not_retired([name], self.config)
        pipeline = Pipeline(self._repositories(self.config).read(name), self.config)
        previous = self._claims.latest([name]).get(name)
        claims = Claims.of(pipeline, self._guard(pipeline), previous)
        if previous is None or previous.to_json() != claims.to_json():
            self._claims.publish(name, claims)
        return pipeline, claims


def build_run_state(config: Config, patience: Patience) -> ResourceDefinition:
    keys = Keys(config.dagster.name)
    force_cleanup = Field(
        bool, default_value=False, description="Makes the removals that CLEANUP_REFUSED held back."
    )

    @resource(
        config_schema={"force_cleanup": force_cleanup},
        required_resource_keys=set(map(keys.name, (DATAFORM_RESOURCE, BIGQUERY_RESOURCE, CATALOG_RESOURCE))),
        description="Reads the run's repository once, for all of its layers.",
    )
    def repository_sync(context: InitResourceContext) -> Iterator[RunState]:
        with closing(RunState(context, config, patience)) as state:
            yield state

    return repository_sync
