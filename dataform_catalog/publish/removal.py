"""Every reason not to remove something. Layers find what is stale, and ask here before they act."""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import Check, Entity, Flow
from dataform_catalog.config import Config
from dataform_catalog.diagnostics import UNKNOWN_COLUMNS, UNREAD_CODE, Code, Diagnostic
from dataform_catalog.names import RepositoryName, TableName
from dataform_catalog.project.pipeline import Pipeline
from dataform_catalog.publish.plan import Plan

ALWAYS_ALLOWED = 20
"""So many objects may go whatever their share, or a small repository could never shrink."""


_REMEDY = (
    "If that is right, sync with --force-cleanup (in Dagster, with force_cleanup in the run configuration)."
)


def is_written_by(stored: Flow | Entity, repository: RepositoryName) -> bool:
    """What another job or a person wrote is never removed, even in our scope or System."""
    if isinstance(stored, Entity):
        return stored.properties.get(properties.REPOSITORY) == str(repository)
    return stored.properties.get(properties.ACTION_ID, "").startswith(f"{repository.scope}:")


def is_switched_off(flow: Flow, config: Config) -> bool:
    capabilities = config.capabilities
    return (
        not capabilities.lineage
        or (flow.target.field is not None and not capabilities.column_lineage)
        or (flow.target.system == config.systems.dataform_system and not capabilities.process_layer)
    )


def is_filtered_out(stored: Flow | Entity | Check, config: Config) -> bool:
    environments = properties.split(stored.properties, properties.ENVIRONMENTS)
    return not all(map(config.dataform.environments.selects, environments))


def could_hide(
    gap: Diagnostic, sources: Collection[TableName], targets: Collection[TableName], *, columns: bool
) -> bool:
    """Whether the gap may be why a flow was not found. `columns`: a column flow whose table flow was."""
    if gap.code not in UNREAD_CODE | {Code.TABLE_NOT_FOUND} and not (columns and gap.code in UNKNOWN_COLUMNS):
        return False
    if gap.target:
        return gap.target in targets
    return gap.table is None or gap.table in sources or gap.table in targets


def unread_environments(plan: Plan, pipeline: Pipeline, environments: Iterable[str]) -> set[str]:
    """Those of `environments` that keep what they have, because this read may have missed some of it."""
    kept = set(filter(pipeline.is_partial, environments))
    for environment in kept & pipeline.empty_environments:
        message = f"The compilation of {environment} has no actions, so nothing of it was removed. {_REMEDY}"
        plan.warn(Code.CLEANUP_REFUSED, environment, message)
    return kept


def allows_objects(
    plan: Plan, pipeline: Pipeline, what: str, *, stale: int, stored: Iterable[Flow | Check | Entity]
) -> bool:
    own = sum(properties.ADDED_WHILE_HELD not in one.properties for one in stored)
    share = pipeline.config.cleanup.max_removed_share
    if pipeline.force_cleanup or stale <= ALWAYS_ALLOWED or stale <= share * own:
        return True
    message = f"{stale} of its {own} {what} are stale, more than cleanup.maxRemovedShare allows, so all stay."
    plan.warn(Code.CLEANUP_REFUSED, pipeline.repository, f"{message} {_REMEDY}")
    return False


def held_mark(stored: Flow | Check | None, *, is_held: bool) -> properties.Updates:
    """Marks what is added while a removal is held back. Counted, it would let the next run go ahead."""
    is_added = stored is None or properties.ADDED_WHILE_HELD in stored.properties
    return {properties.ADDED_WHILE_HELD: properties.flag(is_held and is_added)}


def allows_repository(
    plan: Plan, config: Config, repository: RepositoryName, *, gone: int, known: int, force: bool
) -> bool:
    if force or gone <= config.cleanup.max_removed_share * known:
        return True
    message = (
        f"{gone} of {known} repositories are gone, more than cleanup.maxRemovedShare allows, so all stay."
    )
    plan.warn(Code.CLEANUP_REFUSED, repository, f"{message} {_REMEDY}")
    return False


def allows_entity(plan: Plan, entity: Entity, flows: Iterable[Flow]) -> bool:
    """Removing an entity would take with it the flows that end there."""
    for flow in flows:
        if entity.key in (flow.source.entity, flow.target.entity):
            message = (
                f"It is gone from Dataform, but the flow {flow.name} still uses it. Remove that flow first."
            )
            plan.warn(Code.CLEANUP_REFUSED, entity.key, message)
            return False
    return True


def missing_since(stored: Flow | Entity | Check, now: datetime) -> datetime:
    """When its grace period began. A mark that cannot be read starts a new one."""
    try:
        since = datetime.fromisoformat(stored.properties.get(properties.MISSING_SINCE, ""))
    except ValueError:
        return now
    return since if since.tzinfo else since.replace(tzinfo=UTC)


def is_due(stored: Flow | Entity | Check, config: Config, now: datetime) -> bool:
    return now - missing_since(stored, now) >= timedelta(days=config.cleanup.grace_days)
