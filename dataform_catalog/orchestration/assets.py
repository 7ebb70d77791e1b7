"""The assets. Their keys are public: selections, alerts and the event log's history depend on them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from dagster import (
    AssetExecutionContext,
    AssetKey,
    AssetsDefinition,
    AssetSpec,
    Backoff,
    MetadataValue,
    RetryPolicy,
    multi_asset,
)

from dataform_catalog.dataform.snapshot import Listing
from dataform_catalog.errors import OutageError, SyncError
from dataform_catalog.orchestration.checks import CHECKS
from dataform_catalog.orchestration.metadata import SAMPLES, describe_counts, describe_read
from dataform_catalog.orchestration.partitions import PARTITIONS, take_roster
from dataform_catalog.orchestration.pool import POOL, pool_warnings
from dataform_catalog.orchestration.session import SESSION_KEY, Session
from dataform_catalog.orchestration.steps import Events, Work, run_step, selected_assets
from dataform_catalog.patience import Patience
from dataform_catalog.publish.gone_cleanup import clean_gone_repositories
from dataform_catalog.publish.outcome import Layer
from dataform_catalog.publish.repository import SHARED_LAYERS

GROUP = "dataform_catalog"
SNAPSHOT = "repository_snapshot"
REPOSITORIES = "repositories"
GONE_REPOSITORIES = "gone_repositories"
PARTITIONED = (SNAPSHOT, *(layer.value for layer in Layer))
"""In the order in which they run."""

_DESCRIPTIONS = {
    REPOSITORIES: "Lists the repositories, and adds and retires their partitions.",
    SNAPSHOT: "Reads the repository, publishes its claims and traces its SQL. It writes to no catalog.",
    Layer.PROJECT_SYSTEMS: "A System for each Google Cloud project that the repository touches.",
    Layer.DATAFORM_SYSTEM: "The System that holds repositories, operations and notebooks.",
    Layer.ENTITIES: "The tables and views that the repository builds, declares or names, and its processes.",
    Layer.FIELDS: "Their columns, with types, descriptions and policy tags.",
    Layer.ROUTINES: "The procedures and functions that its SQL creates.",
    Layer.FLOWS: "Table and column lineage. Stale flows are removed.",
    Layer.QUALITY_CHECKS: "A quality check for each assertion, with its results.",
    Layer.CLEANUP: "With cleanup.enabled, removes the process entities of deleted actions.",
    GONE_REPOSITORIES: "With cleanup.enabled, removes what deleted repositories left behind.",
}

# Each layer also waits for the one before it. These keep the order when a selection leaves that one out.
_NEEDS: dict[str, tuple[Layer, ...]] = {
    Layer.ENTITIES: (Layer.PROJECT_SYSTEMS,),
    Layer.ROUTINES: (Layer.PROJECT_SYSTEMS,),
    Layer.FLOWS: (Layer.ENTITIES, Layer.FIELDS),
    Layer.QUALITY_CHECKS: (Layer.ENTITIES, Layer.FIELDS),
    Layer.CLEANUP: (Layer.FLOWS,),
}

_Step = Callable[[AssetExecutionContext, Session, Work], None]


def build_assets(patience: Patience) -> list[AssetsDefinition]:
    # Each call has had its own retries by then, and the sensor comes back later.
    retries = RetryPolicy(max_retries=2, delay=8 * patience.backoff, backoff=Backoff.EXPONENTIAL)
    asset = partial(_asset, retry_policy=retries)
    layers = [
        asset(
            layer.value,
            partial(_write, layer),
            deps=[before, *map(str, _NEEDS.get(layer, ()))],
            partitions_def=PARTITIONS,
            pool=POOL if layer in SHARED_LAYERS else None,
            check_specs=[check.spec() for check in CHECKS if check.layer is layer],
        )
        for before, layer in zip(PARTITIONED, Layer, strict=False)
    ]
    return [
        asset(REPOSITORIES, _discover),
        asset(SNAPSHOT, _read, partitions_def=PARTITIONS),
        *layers,
        asset(GONE_REPOSITORIES, _clean_gone),
    ]


def _asset(name: str, step: _Step, deps: Sequence[str] = (), **options: Any) -> AssetsDefinition:
    has_checks = bool(options.get("check_specs"))

    @multi_asset(
        name=name,
        specs=[AssetSpec(name, deps=deps, description=_DESCRIPTIONS[name], group_name=GROUP)],
        can_subset=has_checks,
        required_resource_keys={SESSION_KEY},
        **options,
    )
    def compute(context: AssetExecutionContext) -> Events:
        yield from run_step(context, name, partial(step, context))

    return compute


def _read(context: AssetExecutionContext, session: Session, work: Work) -> None:
    pipeline = session.sync(context.partition_key).pipeline
    work.metadata = describe_read(pipeline)
    work.warnings += pipeline.snapshot.warnings


def _write(layer: Layer, context: AssetExecutionContext, session: Session, work: Work) -> None:
    sync = session.sync(context.partition_key)
    if AssetKey(layer.value) in context.selected_asset_keys:
        in_run = selected_assets(context)
        selected = [name for name in PARTITIONED if name in in_run]
        if layer == selected[0]:
            work.warnings += sync.pipeline.snapshot.warnings
        if layer == next((name for name in selected if name in SHARED_LAYERS), None):
            work.warnings += pool_warnings(context.instance)
        try:
            sync.run(layer)
        finally:
            work.metadata = describe_counts([sync.outcomes[layer].counts])
            work.warnings += sync.outcomes[layer].warnings
    names = {key.name for key in context.selected_asset_check_keys}
    work.checks = [check.evaluate(sync) for check in CHECKS if check.name in names]


def _discover(context: AssetExecutionContext, session: Session, work: Work) -> None:
    roster = take_roster(context.instance, session.listing, session.config)
    roster.apply(context.instance)
    work.metadata = {
        "repositories": len(session.listing.selected),
        "added": len(roster.added),
        "retired": len(roster.retired),
    }
    work.warnings += session.listing.warnings
    _raise_failures(session.listing)


def _clean_gone(context: AssetExecutionContext, session: Session, work: Work) -> None:
    if not session.config.cleanup.enabled:
        context.log.info("cleanup.enabled is off, so nothing is removed.")
        return
    work.warnings += session.listing.warnings
    outcomes = {}
    for name, outcome in clean_gone_repositories(
        session.listing, session.config, session.open_publisher(), force=session.force_cleanup
    ):
        outcomes[str(name)] = outcome
        work.warnings += outcome.warnings
    work.metadata = describe_counts(outcome.counts for outcome in outcomes.values()) | {
        "gone": len(outcomes),
        "repositories": MetadataValue.json(list(outcomes)[:SAMPLES]),
    }
    _raise_failures(session.listing)


def _raise_failures(listing: Listing) -> None:
    if failures := listing.failures:
        may_pass = any(isinstance(error, OutageError) for error in failures.values())
        message = "\n".join(f"{name}: {error}" for name, error in failures.items())
        raise OutageError(message) if may_pass else SyncError(message)
