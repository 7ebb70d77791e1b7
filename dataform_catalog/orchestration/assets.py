"""The assets, and the work of each one's step."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from dagster import (
    AssetExecutionContext,
    AssetsDefinition,
    AssetSpec,
    Backoff,
    MetadataValue,
    RetryPolicy,
    multi_asset,
)

from dataform_catalog.config import Config
from dataform_catalog.dataform.snapshot import Listing
from dataform_catalog.errors import InputError, OutageError, SyncError
from dataform_catalog.insight.openlineage.after_sync import Sender
from dataform_catalog.names import RepositoryName
from dataform_catalog.orchestration.checks import CHECKS, evaluate_everywhere, record_status
from dataform_catalog.orchestration.fail_on import assets_in_run, assets_to_repeat
from dataform_catalog.orchestration.keys import (
    CLAIMS,
    GONE_REPOSITORIES,
    REPOSITORIES,
    RUN_RESOURCE,
    SNAPSHOT,
    SYNC_ASSETS,
    Keys,
)
from dataform_catalog.orchestration.metadata import SAMPLES, describe_counts, describe_read
from dataform_catalog.orchestration.partitions import take_roster
from dataform_catalog.orchestration.pool import pool_warnings
from dataform_catalog.orchestration.releases import tag_with_commits
from dataform_catalog.orchestration.steps import Events, Step
from dataform_catalog.patience import Patience
from dataform_catalog.publish.gone import require_not_retired
from dataform_catalog.publish.gone_cleanup import clean_gone_repositories
from dataform_catalog.publish.outcome import Layer, LayerOutcome
from dataform_catalog.publish.repository import SHARED_LAYERS, RepositorySync

_DESCRIPTIONS = {
    REPOSITORIES: "Lists the repositories, and adds and drops their partitions.",
    SNAPSHOT: "Reads the repository, publishes its claims and traces its SQL. It writes to no catalog.",
    CLAIMS: (
        "The tables that each repository builds and declares. Runs read it to agree on who owns a table that "
        "repositories share. A sync records it when it has changed, so it is never materialized by hand."
    ),
    Layer.PROJECT_SYSTEMS: "A System for each Google Cloud project that the repository touches.",
    Layer.DATAFORM_SYSTEM: "The System that holds repositories, operations and notebooks.",
    Layer.ENTITIES: "The tables and views that the repository builds, declares or names, and its processes.",
    Layer.FIELDS: "Their columns, with types, descriptions and policy tags.",
    Layer.ROUTINES: "The procedures and functions that its SQL creates.",
    Layer.FLOWS: "Table and column lineage. Stale flows are removed, and any OpenLineage events sent.",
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


def build_assets(config: Config, patience: Patience) -> list[AssetsDefinition | AssetSpec]:
    keys = Keys(config.dagster.name)
    # With sync.failOn, the last step may repeat the shared layers.
    pooled = {*SHARED_LAYERS, Layer.CLEANUP} if config.sync.fail_on else set(SHARED_LAYERS)
    # Each call has had its own retries by then, and the sensor comes back later.
    retries = RetryPolicy(max_retries=2, delay=8 * patience.backoff, backoff=Backoff.EXPONENTIAL)
    asset = partial(_asset, keys, retry_policy=retries)
    layers = [
        asset(
            layer.value,
            partial(_write_and_check, layer),
            deps=[before, *_NEEDS.get(layer, ())],
            partitions_def=keys.partitions,
            pool=keys.pool if layer in pooled else None,
            check_specs=[check.spec(keys) for check in CHECKS if check.layer is layer],
        )
        for before, layer in zip(SYNC_ASSETS, Layer, strict=False)
    ]
    return [
        asset(REPOSITORIES, _discover),
        asset(SNAPSHOT, _read, partitions_def=keys.partitions),
        *layers,
        asset(GONE_REPOSITORIES, _clean_gone),
        _spec(keys, CLAIMS, partitions_def=keys.partitions),
    ]


def _spec(keys: Keys, name: str, **options: Any) -> AssetSpec:
    return AssetSpec(keys.asset(name), description=_DESCRIPTIONS[name], group_name=keys.group, **options)


def _asset(
    keys: Keys, name: str, work: Callable[[Step], None], deps: Sequence[str] = (), **options: Any
) -> AssetsDefinition:
    @multi_asset(
        name=keys.name(name),
        specs=[_spec(keys, name, deps=map(keys.asset, deps))],
        can_subset=bool(options.get("check_specs")),
        required_resource_keys={keys.name(RUN_RESOURCE)},
        **options,
    )
    def compute(context: AssetExecutionContext) -> Events:
        yield from Step(name, context, getattr(context.resources, keys.name(RUN_RESOURCE))).execute(work)

    return compute


def _begin(step: Step) -> RepositorySync:
    """Whichever step comes first in its run tells what the read found."""
    context = step.context
    if not context.has_partition_key:
        raise InputError("A run syncs one repository. Choose a partition, or launch a backfill for several.")
    sync = step.run.sync(context.partition_key)
    if step.asset == assets_in_run(context, step.run)[0]:
        step.warnings += sync.pipeline.snapshot.warnings
        tag_with_commits(context.instance, context.run.run_id, sync.pipeline.snapshot)
    return sync


def _read(step: Step) -> None:
    step.metadata = describe_read(_begin(step).pipeline)


def _write_and_check(layer: Layer, step: Step) -> None:
    context, run = step.context, step.run
    if step.materializes:
        for asset in assets_to_repeat(context, run):
            Step(asset, context, run).repeat(_read if asset == SNAPSHOT else partial(_rewrite, Layer(asset)))
        _write(layer, step)
    selected = {key.name for key in context.selected_asset_check_keys}
    checks = [check for check in CHECKS if check.name in selected]
    if context.has_partition_key:
        step.checks = [check.evaluate(run, context.partition_key) for check in checks]
    else:
        step.checks = evaluate_everywhere(checks, run, context)


def _write(layer: Layer, step: Step) -> None:
    sync = _begin(step)
    shared = [asset for asset in assets_in_run(step.context, step.run) if asset in SHARED_LAYERS]
    if shared and layer == shared[0]:  # Once in a run.
        step.warnings += pool_warnings(step.context.instance, step.run.keys.pool)
    try:
        sync.run(layer)
    finally:
        step.metadata = describe_counts([sync.outcomes[layer].counts])
        step.warnings += sync.outcomes[layer].warnings
    if layer is Layer.FLOWS:
        step.warnings += Sender().send(sync.project)


def _rewrite(layer: Layer, step: Step) -> None:
    _write(layer, step)
    key = step.context.partition_key
    for check in CHECKS:
        if check.layer is layer:
            record_status(step.context, check.evaluate(step.run, key), key)


def _discover(step: Step) -> None:
    listing, instance = step.run.listing, step.context.instance
    roster = take_roster(instance, listing, step.run.config)
    roster.apply(instance)
    step.metadata = {
        "repositories": len(listing.selected),
        "added": len(roster.added),
        "retired": len(roster.dropped),
    }
    step.warnings += roster.listing.warnings
    require_not_retired(listing.selected, step.run.config)
    _raise_failures(listing)


def _clean_gone(step: Step) -> None:
    run = step.run
    if not run.config.cleanup.enabled:
        step.context.log.info("cleanup.enabled is off, so nothing is removed.")
        return
    step.warnings += run.listing.warnings
    outcomes: dict[RepositoryName, LayerOutcome] = {}
    clean_gone_repositories(run.listing, run.config, run.open_publisher(), outcomes, force=run.force_cleanup)
    step.warnings += (warning for outcome in outcomes.values() for warning in outcome.warnings)
    step.metadata = describe_counts(outcome.counts for outcome in outcomes.values()) | {
        "gone": len(outcomes),
        "repositories": MetadataValue.json(list(map(str, outcomes))[:SAMPLES]),
    }
    _raise_failures(run.listing)


def _raise_failures(listing: Listing) -> None:
    if failures := listing.failures:
        may_pass = any(isinstance(error, OutageError) for error in failures.values())
        message = "\n".join(f"{name}: {error}" for name, error in failures.items())
        raise OutageError(message) if may_pass else SyncError(message)
