"""What may go. A layer says what it wants, and asks here before it drops anything that is stored."""

from collections.abc import Collection, Iterable
from collections.abc import Set as AbstractSet
from datetime import UTC, datetime, timedelta

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import Check, Entity, Flow
from dataform_catalog.config import Config
from dataform_catalog.dataform.snapshot import Snapshot
from dataform_catalog.diagnostics import UNKNOWN_COLUMNS, UNREAD_CODE, Code, Diagnostic
from dataform_catalog.names import RepositoryName, TableName
from dataform_catalog.publish.plan import Plan

ALWAYS_ALLOWED = 20
"""So many objects may go whatever their share, or a small repository could never shrink."""

_FORCE = (
    "If that is right, sync with --force-cleanup (in Dagster, with force_cleanup in the run configuration)."
)


class Guard:
    """Judges one read of one repository.

    A partial read only adds: an environment that is filtered out, unread or has errors keeps what it has.
    """

    def __init__(self, snapshot: Snapshot, config: Config, *, force: bool = False) -> None:
        self._repository = snapshot.repository
        self._config = config
        self._force = force
        self._read = {read.name for read in snapshot.environments}
        # A compilation with no actions is more often an accident than a wish to remove everything.
        self._emptied = {
            read.name for read in snapshot.environments if read.whole and not read.actions and not force
        }
        faulty = {read.name for read in snapshot.environments if not read.whole}
        self.partial_environments = snapshot.unread | self._emptied | faulty
        """Those known to exist. A filter can leave out others."""
        self._whole = self._read - self.partial_environments

    def keeping(self, environments: Iterable[str]) -> set[str]:
        """Those of `environments` that keep what they have."""
        return set(filter(self._is_partial, environments))

    def may_drop(self, *environments: str) -> bool:
        """Whether what this read did not find in these environments is really gone from them."""
        return not any(map(self._is_partial, environments))

    def _is_partial(self, environment: str) -> bool:
        return environment not in self._whole and (
            not self._read
            or environment in self.partial_environments
            or not self._config.dataform.environments.selects(environment)
        )

    def members(self, wanted: AbstractSet[str], stored: AbstractSet[str], environment: str) -> set[str]:
        """What a stored list becomes."""
        return {*wanted} if self.may_drop(environment) else {*wanted, *stored}

    def updates(self, wanted: properties.Updates, environment: str) -> dict[str, str | None]:
        """The updates of properties that may be made."""
        may_drop = self.may_drop(environment)
        return {name: value for name, value in wanted.items() if value or may_drop}

    def keeping_objects(self, plan: Plan, environments: Iterable[str]) -> set[str]:
        """`keeping`, for a flow, check or entity that would go. It warns where force would remove it."""
        kept = self.keeping(environments)
        for environment in kept & self._emptied:
            message = f"The compilation of {environment} has no actions, so nothing of it was removed."
            plan.warn(Code.CLEANUP_REFUSED, environment, message, _FORCE)
        return kept

    def allows_share(
        self, plan: Plan, what: str, *, stale: int, stored: Iterable[Flow | Check | Entity]
    ) -> bool:
        own = sum(properties.ADDED_WHILE_HELD not in one.properties for one in stored)
        if self._force or stale <= ALWAYS_ALLOWED or stale <= self._config.cleanup.max_removed_share * own:
            return True
        _hold_back(plan, self._repository, f"{stale} of its {own} {what} are stale")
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
    _hold_back(plan, repository, f"{gone} of {known} repositories are gone")
    return False


def _hold_back(plan: Plan, repository: RepositoryName, how_many: str) -> None:
    message = f"{how_many}, more than cleanup.maxRemovedShare allows, so all stay."
    plan.warn(Code.CLEANUP_REFUSED, repository, message, _FORCE)


def allows_entity(plan: Plan, entity: Entity, flows: Iterable[Flow]) -> bool:
    """Removing an entity would take with it the flows that end there."""
    for flow in flows:
        if entity.key in (flow.source.entity, flow.target.entity):
            message = f"It is gone from Dataform, but the flow {flow.name} still uses it."
            plan.warn(Code.CLEANUP_REFUSED, entity.key, message, "Remove that flow first.")
            return False
    return True


def is_written_by(stored: Flow | Entity, repository: RepositoryName) -> bool:
    """What another job or a person wrote is never removed, even in our scope or System."""
    if isinstance(stored, Entity):
        return stored.properties.get(properties.REPOSITORY) == str(repository)
    return properties.has_action_of(stored.properties, repository)


def is_switched_off(flow: Flow, config: Config, dataform_system: str) -> bool:
    capabilities = config.capabilities
    return (
        not capabilities.lineage
        or (flow.target.field is not None and not capabilities.column_lineage)
        or (flow.target.system == dataform_system and not capabilities.process_layer)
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


def missing_since(stored: Flow | Entity | Check, now: datetime) -> datetime:
    """When its grace period began. A mark that cannot be read starts a new one."""
    try:
        since = datetime.fromisoformat(stored.properties.get(properties.MISSING_SINCE, ""))
    except ValueError:
        return now
    return since if since.tzinfo else since.replace(tzinfo=UTC)


def is_due(stored: Flow | Entity | Check, config: Config, now: datetime) -> bool:
    return now - missing_since(stored, now) >= timedelta(days=config.cleanup.grace_days)
