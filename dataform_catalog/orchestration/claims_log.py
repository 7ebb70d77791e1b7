"""Keeps each repository's claims in Dagster's event log, which runs on all machines share."""

from collections.abc import Iterable
from dataclasses import dataclass

from dagster import AssetMaterialization, AssetRecordsFilter, DagsterInstance

from dataform_catalog.names import RepositoryName
from dataform_catalog.orchestration.keys import CLAIMS, Keys
from dataform_catalog.orchestration.partitions import parse_key
from dataform_catalog.publish.claims import Claims

_ENTRY = "claims"
_BATCH = 500


@dataclass(frozen=True)
class ClaimsLog:
    instance: DagsterInstance
    keys: Keys

    def publish(self, repository: RepositoryName, claims: Claims) -> None:
        # Runless, since deleting a run deletes the events that it made.
        self.instance.report_runless_asset_event(
            AssetMaterialization(
                self.keys.asset(CLAIMS),
                description="What the repository builds and declares. Other repositories' runs read it.",
                partition=repository.partition_key,
                metadata={_ENTRY: claims.to_json()},
            )
        )

    def current(self) -> dict[RepositoryName, Claims]:
        """A repository that lost its partition claims nothing."""
        names = map(parse_key, self.instance.get_dynamic_partitions(self.keys.partition_set))
        return self.latest(filter(None, names))

    def latest(self, repositories: Iterable[RepositoryName]) -> dict[RepositoryName, Claims]:
        unread = {repository.partition_key: repository for repository in repositories}
        claims = {}
        while unread:
            # Newest first. One repository's history can fill a page, so the next asks only for the others.
            batch = list(unread)[:_BATCH]
            page = self.instance.fetch_materializations(
                AssetRecordsFilter(self.keys.asset(CLAIMS), asset_partitions=batch), limit=len(batch)
            )
            for record in page.records:
                event = record.asset_materialization
                if event and (repository := unread.pop(event.partition or "", None)):
                    claims[repository] = Claims.from_json(str(event.metadata[_ENTRY].value))
            if len(page.records) < len(batch):
                for key in batch:
                    unread.pop(key, None)
        return claims
