"""The optional cleanup of repositories that no longer exist."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import Entity
from dataform_catalog.config import Config
from dataform_catalog.dataform.snapshot import Listing
from dataform_catalog.names import SCOPE_PREFIX, RepositoryName
from dataform_catalog.publish.apply import Publisher
from dataform_catalog.publish.gone import Gone
from dataform_catalog.publish.guard import allows_repository
from dataform_catalog.publish.layers.cleanup import Remains, plan_gone_repository
from dataform_catalog.publish.outcome import LayerOutcome
from dataform_catalog.publish.plan import Plan
from dataform_catalog.publish.stored import Stored


def clean_gone_repositories(
    listing: Listing,
    config: Config,
    publisher: Publisher,
    outcomes: dict[RepositoryName, LayerOutcome],
    *,
    force: bool = False,
    selects: Callable[[RepositoryName], bool] = lambda _: True,
) -> None:
    """It fills `outcomes` as it goes, so they stay true if it is interrupted."""
    if not config.cleanup.enabled or not (listing.complete or config.dataform.retired):
        return
    stored = publisher.stored
    cataloged = cataloged_repositories(config, stored)
    listing = with_known(listing, config, cataloged)
    present = {*listing.selected, *(name for name in cataloged if name not in Gone(config, listing.is_gone))}
    gone = {
        name: remains
        for name in sorted(cataloged.keys() - present)
        if _may_clean(name, listing, config)
        and any(remains := _remains(name, cataloged[name], config, stored))
    }
    for name in filter(selects, gone):
        plan = Plan()
        known = len(present) + len(gone)
        if allows_repository(plan, config, name, gone=len(gone), known=known, force=force):
            plan = plan_gone_repository(config, gone[name], stored.catalog.flows, datetime.now(UTC))
        publisher.apply(plan, outcomes.setdefault(name, LayerOutcome()))


def with_known(listing: Listing, config: Config, known: Iterable[RepositoryName]) -> Listing:
    """A location that policy forbids hides something only if a repository was synced from there."""
    return listing.knowing(name for name in known if not config.dataform.retires(name))


def _may_clean(name: RepositoryName, listing: Listing, config: Config) -> bool:
    if not config.dataform.retires(name):
        return config.dataform.repositories.selects_repository(name)
    # A failed listing would hide that it is retired by mistake.
    is_unseen = (name.id if name.is_local else name.project) in listing.failures
    return not (is_unseen and config.dataform.selects(name))


def cataloged_repositories(config: Config, stored: Stored) -> dict[RepositoryName, list[Entity]]:
    """Each with its process entities. Only without those is it worth reading every flow to find them."""
    capabilities, catalog = config.capabilities, stored.catalog
    if not capabilities.process_layer:
        scopes = {flow.scope or "" for flow in catalog.flows()} if capabilities.lineage else set()
        suites = catalog.suites(SCOPE_PREFIX) if capabilities.quality_checks else []
        scopes.update(suite.code.rpartition(":")[0] for suite in suites)
        ours = (scope for scope in scopes if scope.startswith(SCOPE_PREFIX) and scope.count("/") == 2)
        return {RepositoryName.from_scope(scope): [] for scope in ours}
    found: dict[RepositoryName, list[Entity]] = {}
    for entity in catalog.entities_of(stored.systems().dataform_system):
        for name in properties.repositories(entity.properties, properties.REPOSITORY):
            found.setdefault(name, []).append(entity)
        for name in properties.repositories(entity.properties, properties.FORMER_REPOSITORIES):
            found.setdefault(name, [])
    return found


def _remains(name: RepositoryName, entities: list[Entity], config: Config, stored: Stored) -> Remains:
    flows = stored.catalog.flows(name.scope) if config.capabilities.lineage else []
    suites = stored.suites(name) if config.capabilities.quality_checks else {}
    checks = [check for checks in suites.values() for check in checks]
    return Remains.of(name, config, stored.systems().dataform_system, entities, flows, checks)
