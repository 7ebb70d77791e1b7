"""What everything is called in Dagster. Selections, alerts and the event log depend on these names."""

from dataclasses import dataclass

from dagster import AssetKey, DynamicPartitionsDefinition

from dataform_catalog.publish.outcome import Layer

SNAPSHOT = "repository_snapshot"
CLAIMS = "repository_claims"
REPOSITORIES = "repositories"
GONE_REPOSITORIES = "gone_repositories"
SYNC_ASSETS = (SNAPSHOT, *(layer.value for layer in Layer))
"""In the order in which they run."""

SYNC_JOB = "sync_repository"
DISCOVERY_JOB = "discover_repositories"
CLEANUP_JOB = "clean_gone_repositories"
ASSETS_OF_JOB = {SYNC_JOB: SYNC_ASSETS, DISCOVERY_JOB: (REPOSITORIES,), CLEANUP_JOB: (GONE_REPOSITORIES,)}

# Not `bigquery` or `dataform`, which a code location that takes these in may well have.
DATAFORM_RESOURCE = "dataform_api"
BIGQUERY_RESOURCE = "bigquery_metadata"
CATALOG_RESOURCE = "target_catalog"
RUN_RESOURCE = "repository_sync"


@dataclass(frozen=True)
class Keys:
    """Puts `dagster.name` in front of the plain names above."""

    prefix: str | None = None

    def name(self, plain: str) -> str:
        """Of a job, step, resource, sensor or schedule."""
        return f"{self.prefix}_{plain}" if self.prefix else str(plain)

    def asset(self, plain: str) -> AssetKey:
        return AssetKey([self.prefix, str(plain)] if self.prefix else str(plain))

    @property
    def group(self) -> str:
        return self.name("dataform_catalog")

    @property
    def pool(self) -> str:
        return self.name("dataform_catalog")

    @property
    def partition_set(self) -> str:
        return self.name("dataform_repositories")

    @property
    def partitions(self) -> DynamicPartitionsDefinition:
        return DynamicPartitionsDefinition(name=self.partition_set)
