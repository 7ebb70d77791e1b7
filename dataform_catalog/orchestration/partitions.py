"""One partition for each repository, and when one comes or goes."""

from dataclasses import dataclass

from dagster import DagsterInstance, DynamicPartitionsDefinition

from dataform_catalog.config import Config
from dataform_catalog.dataform.snapshot import Listing
from dataform_catalog.names import RepositoryName

PARTITION_SET = "dataform_repositories"
PARTITIONS = DynamicPartitionsDefinition(name=PARTITION_SET)


@dataclass(frozen=True)
class Roster:
    """What a listing means for the partitions."""

    to_sync: list[str]
    added: list[str]
    retired: list[str]

    def apply(self, instance: DagsterInstance) -> None:
        instance.add_dynamic_partitions(PARTITION_SET, self.added)
        for key in self.retired:
            instance.delete_dynamic_partition(PARTITION_SET, key)


def take_roster(instance: DagsterInstance, listing: Listing, config: Config) -> Roster:
    existing = set(instance.get_dynamic_partitions(PARTITION_SET))
    listed = [name.partition_key for name in listing.selected]
    unlisted = {key: parse_key(key) for key in sorted(existing.difference(listed))}
    kept = {key: name for key, name in unlisted.items() if name and not _is_retired(name, listing, config)}
    # One whose file broke or whose project was not listed is still run: it syncs, or shows the failure.
    unseen = [
        key for key, name in kept.items() if (name.id if name.is_local else name.project) in listing.failures
    ]
    return Roster(
        to_sync=listed + unseen,
        added=[key for key in listed if key not in existing],
        retired=[key for key in unlisted if key not in kept],
    )


def parse_key(key: str) -> RepositoryName | None:
    """None for a key that names no repository: the UI lets anyone type one."""
    return RepositoryName.from_partition_key(key) if key.count(".") >= 2 else None


def is_configured(name: RepositoryName, config: Config) -> bool:
    """Whether the configuration would select this repository, if it exists."""
    is_covered = _is_on_disk(name, config) or is_hosted(name, config)
    return is_covered and config.dataform.repositories.selects_repository(name)


def is_hosted(name: RepositoryName, config: Config) -> bool:
    """Whether it is for a listing of the configured projects and locations to say that it exists."""
    dataform = config.dataform
    is_listed = name.project in dataform.projects and name.location in (dataform.locations or [name.location])
    return is_listed and not _is_on_disk(name, config)


def _is_on_disk(name: RepositoryName, config: Config) -> bool:
    return name.is_local or any(local.name == str(name) for local in config.dataform.local)


def _is_retired(unlisted: RepositoryName, listing: Listing, config: Config) -> bool:
    """Retiring a partition withdraws its claims, so a doubt keeps it."""
    if unlisted in listing.present or not is_configured(unlisted, config):
        return True
    if unlisted.is_local:
        return not any(local.name in listing.failures for local in config.dataform.local)
    return listing.is_gone(unlisted)


def listing_problems(listing: Listing) -> list[str]:
    return [
        *(f"{name}: {error}" for name, error in listing.failures.items()),
        *(f"{warning.code} {warning.subject}: {warning.text}" for warning in listing.warnings),
    ]
