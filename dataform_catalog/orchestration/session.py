"""What the steps of one run share: one read of the repository, and one sync."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import cached_property, partial

from dagster import (
    AssetMaterialization,
    DagsterEventType,
    Field,
    InitResourceContext,
    ResourceDefinition,
    resource,
)

from dataform_catalog.catalog.protocol import Change
from dataform_catalog.config import Config
from dataform_catalog.dataform.repositories import Repositories
from dataform_catalog.dataform.snapshot import Listing
from dataform_catalog.errors import InputError
from dataform_catalog.names import RepositoryName
from dataform_catalog.orchestration.claims_log import current_claims, latest_claims, publish_claims
from dataform_catalog.orchestration.partitions import is_configured, parse_key
from dataform_catalog.orchestration.resources import BIGQUERY_KEY, CATALOG_KEY, DATAFORM_KEY
from dataform_catalog.orchestration.rivals import Rivals
from dataform_catalog.patience import Patience
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import Pipeline
from dataform_catalog.publish.apply import Publisher
from dataform_catalog.publish.claims import Claims
from dataform_catalog.publish.gone import Gone
from dataform_catalog.publish.guard import Guard
from dataform_catalog.publish.outcome import Layer, Observer
from dataform_catalog.publish.owners import Owners
from dataform_catalog.publish.repository import RepositorySync
from dataform_catalog.publish.stored import Stored

SESSION_KEY = "repository_sync"


class Session(Observer):
    """It reads nothing until a step asks, so any layer runs alone, and on fresh data."""

    def __init__(self, context: InitResourceContext, config: Config, patience: Patience) -> None:
        assert context.instance and context.run
        self.config = config
        self.force_cleanup: bool = context.resource_config["force_cleanup"]
        self._instance = context.instance
        self._run_id = context.run.run_id
        self._services = context.resources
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
            pipeline, claims = self._read = self._read or self._read_and_claim(partition_key)
            finished = self.materializations()
            sync = RepositorySync(
                pipeline,
                Guard(pipeline.snapshot, self.config, force=self.force_cleanup),
                getattr(self._services, BIGQUERY_KEY).open(self.config, self._patience),
                self.open_publisher(),
                partial(self._owners, pipeline.repository, claims, Rivals(self.config, self._discover)),
                [layer for layer in Layer if layer in finished],
            )
            # A retry may hold the pool, so it does not analyze again.
            self._project = sync.project = self._project or sync.project
            self._sync = sync
        return self._sync

    def open_publisher(self) -> Publisher:
        catalog = getattr(self._services, CATALOG_KEY).open(self._patience)
        return Publisher(Stored(self._connections.enter_context(closing(catalog)), self.config), self)

    def materializations(self) -> dict[str, AssetMaterialization]:
        """This run's so far, by asset. Under another executor, other processes made them."""
        entries = self._instance.all_logs(self._run_id, of_type=DagsterEventType.ASSET_MATERIALIZATION)
        events = filter(None, (entry.asset_materialization for entry in entries))
        return {event.asset_key.to_user_string(): event for event in events}

    def applied(self, change: Change) -> None:
        if change.before is not None:
            self._replaced.append(change)

    def take_replaced(self) -> list[Change]:
        """The updates and removals since the last call."""
        replaced, self._replaced = self._replaced, []
        return replaced

    def close(self) -> None:
        """Clients remember an outage, so this also comes before a retry, which opens new ones."""
        self._sync = None
        vars(self).pop("listing", None)
        self._connections.close()

    def _repositories(self, config: Config) -> Repositories:
        repositories: Repositories = getattr(self._services, DATAFORM_KEY).open(config, self._patience)
        return repositories

    def _discover(self, config: Config) -> Listing:
        return self._repositories(config).discover()

    def _owners(self, own: RepositoryName, claims: Claims, rivals: Rivals) -> Owners:
        return Owners(
            current_claims(self._instance) | {own: claims},
            Gone(self.config, lambda name: name != own and rivals.is_gone(name)),
        )

    def _read_and_claim(self, partition_key: str) -> tuple[Pipeline, Claims]:
        name = parse_key(partition_key)
        if name is None or not is_configured(name, self.config):
            raise InputError(
                f"The partition {partition_key} is no repository that the configuration selects. "
                "Materialize `repositories` to bring the partitions up to date."
            )
        pipeline = Pipeline(self._repositories(self.config).read(name), self.config)
        previous = latest_claims(self._instance, [name]).get(name)
        claims = Claims.of(
            pipeline, Guard(pipeline.snapshot, self.config, force=self.force_cleanup), previous
        )
        if previous is None or previous.to_json() != claims.to_json():
            publish_claims(self._instance, name, claims)
        return pipeline, claims


def build_session(config: Config, patience: Patience) -> ResourceDefinition:
    force_cleanup = Field(
        bool, default_value=False, description="Makes the removals that CLEANUP_REFUSED held back."
    )

    @resource(
        config_schema={"force_cleanup": force_cleanup},
        required_resource_keys={DATAFORM_KEY, BIGQUERY_KEY, CATALOG_KEY},
        description="Reads the run's repository once, for all of its layers.",
    )
    def repository_sync(context: InitResourceContext) -> Iterator[Session]:
        with closing(Session(context, config, patience)) as session:
            yield session

    return repository_sync
