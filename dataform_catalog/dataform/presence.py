"""Whether a repository that was seen earlier is still one to sync."""

from collections.abc import Callable

from dataform_catalog.config import Config
from dataform_catalog.dataform.snapshot import Listing
from dataform_catalog.names import RepositoryName


def has_left(unselected: RepositoryName, listing: Listing, config: Config) -> bool:
    """For one that a listing did not select. Leaving withdraws its claims, so a doubt keeps it."""
    dataform = config.dataform
    if unselected in listing.present or dataform.retires(unselected):
        return True
    if unselected.is_local and dataform.repositories.selects_repository(unselected):
        return not any(local.name in listing.failures for local in dataform.local)
    return not dataform.selects(unselected) or listing.is_gone(unselected)


class Presence:
    """Asks Dataform whether single repositories still exist, with as few listings as it can."""

    def __init__(self, config: Config, discover: Callable[[Config], Listing]) -> None:
        self._config = config
        self._discover = discover
        self._listings: dict[tuple[str, tuple[str, ...]], Listing] = {}

    def is_gone(self, name: RepositoryName) -> bool:
        if not is_hosted(name, self._config):
            return False
        nearby = self._list(name.project, (name.location,))
        if name in nearby.present or nearby.failures:
            return False
        # An empty location proves nothing, so the whole project decides.
        return self._list(name.project, self._config.dataform.locations).is_gone(name)

    def _list(self, project: str, locations: tuple[str, ...]) -> Listing:
        if (project, locations) not in self._listings:
            narrowed = self._config.with_section(
                "dataform", projects=(project,), locations=locations, local=()
            )
            self._listings[project, locations] = self._discover(narrowed)
        return self._listings[project, locations]


def is_hosted(name: RepositoryName, config: Config) -> bool:
    """Whether it is for a listing of the configured projects and locations to say that it exists."""
    dataform = config.dataform
    is_listed = name.project in dataform.projects and name.location in (dataform.locations or [name.location])
    is_on_disk = name.is_local or any(local.name == str(name) for local in dataform.local)
    return is_listed and not is_on_disk
