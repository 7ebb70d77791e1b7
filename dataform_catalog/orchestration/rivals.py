"""Whether the other claimants of a run's tables still exist."""

from collections.abc import Callable

from dataform_catalog.config import Config
from dataform_catalog.dataform.snapshot import Listing
from dataform_catalog.names import RepositoryName
from dataform_catalog.orchestration.partitions import is_hosted


class Rivals:
    """Asks Dataform whether repositories still exist. It lists little, since the run holds the pool."""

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
