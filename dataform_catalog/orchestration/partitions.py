"""One partition for each repository, and when one comes or goes."""

from dataclasses import dataclass

from dagster import DagsterInstance

from dataform_catalog.config import Config
from dataform_catalog.dataform.presence import has_left
from dataform_catalog.dataform.snapshot import Listing
from dataform_catalog.names import RepositoryName
from dataform_catalog.orchestration.keys import Keys


@dataclass(frozen=True)
class Roster:
    """What a listing means for the partitions."""

    listing: Listing
    """With a warning for each known repository that a location policy hides."""
    partition_set: str
    to_sync: list[str]
    added: list[str]
    dropped: list[str]
    unshown_failures: list[str]
    """The projects and local repositories that failed, and have no partition whose run would show it."""

    def apply(self, instance: DagsterInstance) -> None:
        instance.add_dynamic_partitions(self.partition_set, self.added)
        for key in self.dropped:
            instance.delete_dynamic_partition(self.partition_set, key)


def take_roster(instance: DagsterInstance, listing: Listing, config: Config) -> Roster:
    partition_set = Keys(config.dagster.name).partition_set
    existing = set(instance.get_dynamic_partitions(partition_set))
    listed = [name.partition_key for name in listing.selected]
    unlisted = {key: parse_key(key) for key in sorted(existing.difference(listed))}
    listing = listing.knowing(filter(None, unlisted.values()))
    kept = {key: name for key, name in unlisted.items() if name and not has_left(name, listing, config)}
    # One whose file broke or whose project was not listed is still run: it syncs, or shows the failure.
    listed_under = {key: name.id if name.is_local else name.project for key, name in kept.items()}
    return Roster(
        listing,
        partition_set,
        to_sync=listed + [key for key in kept if listed_under[key] in listing.failures],
        added=[key for key in listed if key not in existing],
        dropped=[key for key in unlisted if key not in kept],
        unshown_failures=sorted(listing.failures.keys() - listed_under.values()),
    )


def parse_key(key: str) -> RepositoryName | None:
    """None for a key that names no repository: the UI lets anyone type one."""
    return RepositoryName.from_partition_key(key) if key.count(".") >= 2 else None
