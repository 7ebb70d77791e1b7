"""`sync.failOn` fails the step that no layer waits for, so that every layer writes first."""

from collections.abc import Iterable, Iterator

from dagster import AssetExecutionContext, AssetMaterialization

from dataform_catalog.config import Config
from dataform_catalog.diagnostics import Diagnostic
from dataform_catalog.orchestration.keys import SYNC_ASSETS, Keys
from dataform_catalog.orchestration.metadata import WARNING_CODES, Metadata, describe_first
from dataform_catalog.orchestration.run_state import RunState
from dataform_catalog.publish.outcome import Layer, failure_for

_FAILS_RUN = "fails_run"


def describe_chosen_warnings(warnings: Iterable[Diagnostic], config: Config) -> Metadata:
    chosen = {warning for warning in warnings if warning.code in config.sync.fail_on}
    if not chosen:
        return {}
    return {_FAILS_RUN: f"{failure_for(chosen, config.sync.fail_on)} {describe_first(chosen)}"}


def chosen_failure(context: AssetExecutionContext, run: RunState, asset: str, own: Metadata) -> str | None:
    """`own` is the metadata of this step, which has no event yet."""
    if not run.config.sync.fail_on or _is_awaited(context, run.keys, asset):
        return None
    reasons = _reasons(run.materializations(context.run.run_id), run.config)
    if _FAILS_RUN in own:
        reasons.append(f"{asset}: {own[_FAILS_RUN]}")
    if inherited := _reasons(_not_repeated(context, run), run.config):
        reasons += ["This run did not repeat these steps. Once they are mended, re-execute all steps."]
    return "\n".join([*reasons, *inherited]) or None


def assets_in_run(context: AssetExecutionContext, run: RunState) -> list[str]:
    """Those of a sync that this run materializes, in their order."""
    return [*assets_to_repeat(context, run), *_assets_with_steps(context, run.keys)]


def assets_to_repeat(context: AssetExecutionContext, run: RunState) -> list[str]:
    """What the last step does first, when it is all that "Re-execute from failure" has launched.

    The warning was an earlier step's, and only doing that again shows that it is mended.
    """
    if not run.config.sync.fail_on or _assets_with_steps(context, run.keys) != [Layer.CLEANUP]:
        return []
    done = _done_before(context, run)
    return [asset for asset in SYNC_ASSETS if asset in done and asset != Layer.CLEANUP]


def _assets_with_steps(context: AssetExecutionContext, keys: Keys) -> list[str]:
    """A run that resumes another has fewer than its job."""
    selected, steps = context.job_def.asset_layer.selected_asset_keys, context.run.step_keys_to_execute
    return [
        asset
        for asset in SYNC_ASSETS
        if keys.asset(asset) in selected and (not steps or keys.name(asset) in steps)
    ]


def _is_awaited(context: AssetExecutionContext, keys: Keys, asset: str) -> bool:
    others = map(keys.asset, _assets_with_steps(context, keys))
    children = map(context.job_def.asset_layer.get, others)
    return any(keys.asset(asset) in child.parent_keys for child in children)


def _not_repeated(context: AssetExecutionContext, run: RunState) -> dict[str, AssetMaterialization]:
    """What a re-execution takes over from the runs before it, warnings and all."""
    repeated = assets_in_run(context, run)
    return {asset: event for asset, event in _done_before(context, run).items() if asset not in repeated}


def _done_before(context: AssetExecutionContext, run: RunState) -> dict[str, AssetMaterialization]:
    latest: dict[str, AssetMaterialization] = {}
    for run_id in _ancestors(context):
        latest = run.materializations(run_id) | latest
    return latest


def _ancestors(context: AssetExecutionContext) -> Iterator[str]:
    run_id = context.run.parent_run_id
    while run_id and (parent := context.instance.get_run_by_id(run_id)):
        yield run_id
        run_id = parent.parent_run_id


def _reasons(events: dict[str, AssetMaterialization], config: Config) -> list[str]:
    return [
        f"{asset}: {event.metadata[_FAILS_RUN].value}"
        for asset, event in events.items()
        if _FAILS_RUN in event.metadata
        # The configuration may have changed since an earlier run.
        and set(config.sync.fail_on).intersection(event.metadata[WARNING_CODES].value)  # type: ignore[arg-type]
    ]
