"""Runs one step, and turns what it did, or how it failed, into Dagster's events."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from dagster import (
    AssetCheckResult,
    AssetExecutionContext,
    AssetKey,
    AssetObservation,
    Failure,
    MaterializeResult,
)

from dataform_catalog.diagnostics import Diagnostic
from dataform_catalog.errors import OutageError, SyncError
from dataform_catalog.orchestration.metadata import Metadata, report_replaced, report_warnings
from dataform_catalog.orchestration.session import SESSION_KEY, Session
from dataform_catalog.publish.outcome import failure_for

Events = Iterator[MaterializeResult[None] | AssetObservation | AssetCheckResult]

_FAILS_RUN = "fails_run"


@dataclass
class Work:
    """A step fills it in as it goes, so it is also true of one that fails."""

    metadata: Metadata = field(default_factory=dict)
    warnings: list[Diagnostic] = field(default_factory=list)
    checks: list[AssetCheckResult] = field(default_factory=list)


def run_step(context: AssetExecutionContext, name: str, do: Callable[[Session, Work], None]) -> Events:
    session: Session = getattr(context.resources, SESSION_KEY)
    work, failure = Work(), None
    try:
        do(session, work)
    except SyncError as error:
        # Raised later: Dagster records an exception's whole chain, and a library's text may hold a secret.
        failure = Failure(str(error), allow_retries=isinstance(error, OutageError))
        session.close()
    metadata = (
        work.metadata
        | report_warnings(work.warnings, context.log)
        | report_replaced(session.take_replaced(), context.log)
    )
    if verdict := failure_for(set(work.warnings), session.config.sync.fail_on):
        metadata[_FAILS_RUN] = verdict
    failure = failure or _chosen_failure(context, session, name, verdict)

    if AssetKey(name) in context.selected_asset_keys:
        if failure is None:
            yield MaterializeResult(asset_key=name, metadata=metadata)
        else:
            partition = context.partition_key if context.assets_def.partitions_def else None
            yield AssetObservation(name, partition=partition, metadata=metadata)
    yield from work.checks
    if failure:
        raise failure


def selected_assets(context: AssetExecutionContext) -> set[str]:
    """The assets of the whole run, not of this step. A run that resumes another has fewer than its job."""
    names = {key.to_user_string() for key in context.job_def.asset_layer.selected_asset_keys}
    return names.intersection(context.run.step_keys_to_execute or names)


def _chosen_failure(
    context: AssetExecutionContext, session: Session, name: str, verdict: str | None
) -> Failure | None:
    """`sync.failOn` fails a step that no layer waits for, so that every layer writes first."""
    if not session.config.sync.fail_on or _is_awaited(context, name):
        return None
    verdicts = {
        asset: event.metadata[_FAILS_RUN].value
        for asset, event in session.materializations().items()
        if _FAILS_RUN in event.metadata
    } | ({name: verdict} if verdict else {})
    if not verdicts:
        return None
    return Failure("\n".join(f"{asset}: {why}" for asset, why in verdicts.items()), allow_retries=False)


def _is_awaited(context: AssetExecutionContext, name: str) -> bool:
    layer = context.job_def.asset_layer
    group = layer.get(AssetKey(name)).group_name
    children = (layer.get(AssetKey.from_user_string(other)) for other in selected_assets(context))
    return any(AssetKey(name) in child.parent_keys and child.group_name == group for child in children)
