"""Keeps each repository's claims in Dagster's event log, which runs on all machines share."""

from collections.abc import Iterable

from dagster import AssetKey, AssetMaterialization, AssetRecordsFilter, DagsterInstance

from dataform_catalog.names import RepositoryName
from dataform_catalog.orchestration.partitions import PARTITION_SET, parse_key
from dataform_catalog.publish.claims import Claims

CLAIMS_KEY = AssetKey("repository_claims")
_ENTRY = "claims"
_BATCH = 500


def publish_claims(instance: DagsterInstance, repository: RepositoryName, claims: Claims) -> None:
    # Runless, since deleting a run deletes the events that it made.
    instance.report_runless_asset_event(
        AssetMaterialization(
            CLAIMS_KEY,
            description="What the repository builds and declares. Other repositories' runs read it.",
            partition=repository.partition_key,
            metadata={_ENTRY: claims.to_json()},
        )
    )


def current_claims(instance: DagsterInstance) -> dict[RepositoryName, Claims]:
    """A repository that lost its partition claims nothing."""
    names = map(parse_key, instance.get_dynamic_partitions(PARTITION_SET))
    return latest_claims(instance, filter(None, names))


def latest_claims(
    instance: DagsterInstance, repositories: Iterable[RepositoryName]
) -> dict[RepositoryName, Claims]:
    unread = {repository.partition_key: repository for repository in repositories}
    claims = {}
    while unread:
        # Newest first. One repository's history can fill a page, so the next asks only for the others.
        keys = list(unread)[:_BATCH]
        page = instance.fetch_materializations(
            AssetRecordsFilter(CLAIMS_KEY, asset_partitions=keys), limit=len(keys)
        )
        for record in page.records:
            event = record.asset_materialization
            if event and (repository := unread.pop(event.partition or "", None)):
                claims[repository] = Claims.from_json(str(event.metadata[_ENTRY].value))
        if len(page.records) < len(keys):
            for key in keys:
                unread.pop(key, None)
    return claims
