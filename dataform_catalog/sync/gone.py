"""The optional cleanup of repositories that no longer exist."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from dataform_catalog.catalog.objects import Entity
from dataform_catalog.config import Config
from dataform_catalog.dataform.snapshot import Listing
from dataform_catalog.layers import properties, removal
from dataform_catalog.layers.cleanup import plan_gone_repository
from dataform_catalog.layers.owners import named_repositories
from dataform_catalog.layers.plan import Plan
from dataform_catalog.names import RepositoryName
from dataform_catalog.sync.outcome import Layer, LayerOutcome
from dataform_catalog.sync.stored import Stored


def clean_gone_repositories(
    listing: Listing,
    config: Config,
    stored: Stored,
    *,
    force: bool = False,
    selects: Callable[[RepositoryName], bool] = lambda _: True,
) -> Iterator[tuple[RepositoryName, LayerOutcome]]:
    if not config.cleanup.enabled or not listing.complete:
        return
    entities = _process_entities(config, stored)
    known = set(entities) if config.capabilities.process_layer else _repositories_with_flows(config, stored)
    gone = sorted(
        repository
        for repository in known
        if listing.is_gone(repository)
        and config.dataform.repositories.selects(repository.id, str(repository))
    )
    for repository in filter(selects, gone):
        plan, outcome = Plan(), LayerOutcome()
        count = len(known | set(listing.selected))
        if removal.allows_repository(plan, config, repository, gone=len(gone), known=count, force=force):
            flows = stored.catalog.flows(repository.scope) if config.capabilities.lineage else []
            suites = stored.suites(repository) if config.capabilities.quality_checks else {}
            own = (
                entities.get(repository, []),
                flows,
                [check for checks in suites.values() for check in checks],
            )
            plan = plan_gone_repository(repository, config, own, stored.catalog.flows, datetime.now(UTC))
        stored.apply(Layer.CLEANUP, plan, outcome)
        yield repository, outcome


def _process_entities(config: Config, stored: Stored) -> dict[RepositoryName, list[Entity]]:
    by_repository: dict[RepositoryName, list[Entity]] = {}
    if config.capabilities.process_layer:
        for entity in stored.catalog.entities_of(config.systems.dataform_system):
            for repository in named_repositories(entity, properties.REPOSITORY):
                by_repository.setdefault(repository, []).append(entity)
    return by_repository


def _repositories_with_flows(config: Config, stored: Stored) -> set[RepositoryName]:
    """Without the process layer, only the flows tell which repositories there were."""
    scopes = {flow.scope or "" for flow in stored.catalog.flows()} if config.capabilities.lineage else set()
    return {
        RepositoryName.from_scope(scope)
        for scope in scopes
        if scope.startswith("dataform:") and scope.count("/") == 2
    }
