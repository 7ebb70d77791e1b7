"""Asset checks. They only read, and one that does not pass stops nothing."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

from dagster import (
    AssetCheckEvaluation,
    AssetCheckResult,
    AssetCheckSeverity,
    AssetCheckSpec,
    AssetExecutionContext,
    MetadataValue,
    PreviewWarning,
)

from dataform_catalog.bigquery.metadata import Reason, Unavailable
from dataform_catalog.diagnostics import Code
from dataform_catalog.errors import InputError, SyncError
from dataform_catalog.orchestration.keys import Keys
from dataform_catalog.orchestration.metadata import SAMPLES, Metadata, describe_first
from dataform_catalog.orchestration.run_state import RunState
from dataform_catalog.project.analyze import coverage
from dataform_catalog.publish.outcome import Layer
from dataform_catalog.publish.repository import RepositorySync


@dataclass(frozen=True)
class AssetCheck:
    layer: Layer
    name: str
    description: str
    measure: Callable[[RepositorySync], tuple[bool, Metadata]]

    def spec(self, keys: Keys) -> AssetCheckSpec:
        # Without partitions, a check would show only the last repository to run. They are a preview.
        with warnings.catch_warnings(action="ignore", category=PreviewWarning):
            return AssetCheckSpec(
                self.name,
                asset=keys.asset(self.layer),
                description=self.description,
                partitions_def=keys.partitions,
            )

    def evaluate(self, run: RunState, partition_key: str) -> AssetCheckResult:
        return self.result(run.keys, *self.measure(run.sync(partition_key)))

    def result(self, keys: Keys, passed: bool, metadata: Metadata) -> AssetCheckResult:
        return AssetCheckResult(
            passed=passed,
            asset_key=keys.asset(self.layer),
            check_name=self.name,
            metadata=metadata,
            severity=AssetCheckSeverity.WARN,
        )


def evaluate_everywhere(
    checks: Sequence[AssetCheck], run: RunState, context: AssetExecutionContext
) -> list[AssetCheckResult]:
    """For the UI's "Execute all", whose run has no partition. Each repository gets a status of its own."""
    partitions = context.instance.get_dynamic_partitions(run.keys.partition_set)
    if not partitions:
        raise InputError("There is no repository to check yet. Materialize `repositories` first.")
    results: dict[AssetCheck, dict[str, AssetCheckResult]] = {check: {} for check in checks}
    for key in partitions:
        try:
            own = [check.evaluate(run, key) for check in checks]
        except SyncError as error:
            own = [check.result(run.keys, False, {"error": str(error)}) for check in checks]
        run.forget_repository()
        for check, result in zip(checks, own, strict=True):
            results[check][key] = result
    return [_record(check, results[check], run.keys, context) for check in checks]


def record_status(context: AssetExecutionContext, result: AssetCheckResult, partition_key: str) -> None:
    """For a check that is not its step's own, or not of its run's partition."""
    assert result.asset_key and result.check_name
    # As this run's event: Dagster stores a runless status only once for each partition.
    context.log_event(
        AssetCheckEvaluation(
            result.asset_key,
            result.check_name,
            result.passed,
            result.metadata,
            severity=result.severity,
            partition=partition_key,
        )
    )


def _record(
    check: AssetCheck, results: dict[str, AssetCheckResult], keys: Keys, context: AssetExecutionContext
) -> AssetCheckResult:
    # Failures go last, since the UI shows the latest status as the check's.
    for key, result in sorted(results.items(), key=lambda item: not item[1].passed):
        record_status(context, result, key)
    failed = [key for key, result in results.items() if not result.passed]
    return check.result(keys, not failed, {"failed": MetadataValue.json(failed[:SAMPLES])})


def _collisions(sync: RepositorySync) -> tuple[bool, Metadata]:
    found = sorted(sync.collisions())
    shown = [asdict(one) | {"repositories": list(one.repositories)} for one in found[:SAMPLES]]
    metadata = {"count": len(found), "collisions": MetadataValue.json(shown)}
    if found and (told := [one for one in sync.claim_warnings() if one.code is Code.TARGET_COLLISION]):
        metadata["first"] = describe_first(told)
    return not found, metadata


def _unreadable_tables(sync: RepositorySync) -> tuple[bool, Metadata]:
    reasons = {
        str(facts.name): facts.answer.message
        for facts in sync.project.tables.values()
        if isinstance(facts.answer, Unavailable) and facts.answer.reason is not Reason.SWITCHED_OFF
    }
    shown = dict(sorted(reasons.items())[:SAMPLES])
    return not reasons, {"count": len(reasons), "tables": MetadataValue.json(shown)}


def _lineage_coverage(sync: RepositorySync) -> tuple[bool, Metadata]:
    found = coverage(sync.project)
    return found.complete == found.actions, {"actions": found.actions, **asdict(found)}


CHECKS = (
    AssetCheck(
        Layer.ENTITIES, "no_target_collisions", "No other repository builds these tables.", _collisions
    ),
    AssetCheck(Layer.ENTITIES, "tables_readable", "BigQuery described every table.", _unreadable_tables),
    AssetCheck(Layer.FLOWS, "lineage_complete", "Every action's lineage is free of gaps.", _lineage_coverage),
)
