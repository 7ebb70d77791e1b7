"""Runs one step, and turns what it did, or how it failed, into Dagster's events."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from dagster import (
    AssetCheckResult,
    AssetExecutionContext,
    AssetMaterialization,
    AssetObservation,
    Failure,
    MaterializeResult,
)

from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.errors import OutageError, SyncError
from dataform_catalog.orchestration.fail_on import chosen_failure, describe_chosen_warnings
from dataform_catalog.orchestration.metadata import Metadata, report_replaced, report_warnings
from dataform_catalog.orchestration.run_state import RunState
from dataform_catalog.wording import printable_lines

Events = Iterator[MaterializeResult[None] | AssetObservation | AssetCheckResult]

_NO_WARNINGS: Metadata = {"warning_count": 0}


@dataclass
class Step:
    """The step of one asset in one run. Its work fills it in as it goes, so it is true of a failure too."""

    asset: str
    """Its plain name."""
    context: AssetExecutionContext
    run: RunState
    metadata: Metadata = field(default_factory=dict)
    warnings: list[Diagnostic] = field(default_factory=list)
    checks: list[AssetCheckResult] = field(default_factory=list)

    @property
    def materializes(self) -> bool:
        """False when only its checks were selected."""
        return self.run.keys.asset(self.asset) in self.context.selected_asset_keys

    def execute(self, work: Callable[["Step"], None]) -> Events:
        error, may_pass = None, False
        try:
            work(self)
        except SyncError as failure:
            # Raised later: Dagster records an exception's whole chain, whose text may hold a secret.
            error, may_pass = printable_lines(failure), isinstance(failure, OutageError)
            self.run.close()
        except Exception as defect:
            if self.materializes:
                yield self._failed(f"An unexpected {type(defect).__name__}. The run's log has more.", {})
            raise
        metadata = self._report()
        error = error or chosen_failure(self.context, self.run, self.asset, metadata)
        if self.materializes:
            yield self._failed(error, metadata) if error else self._succeeded(metadata)
        yield from self.checks
        if error:
            raise Failure(error, allow_retries=may_pass)

    def repeat(self, work: Callable[["Step"], None]) -> None:
        """Within another asset's step, which fails if this work does."""
        work(self)
        key, metadata = self.run.keys.asset(self.asset), _NO_WARNINGS | self._report()
        self.context.log_event(
            AssetMaterialization(key, metadata=metadata, partition=self.context.partition_key)
        )

    def _report(self) -> Metadata:
        return (
            self.metadata
            | report_warnings(self.warnings, self.context.log)
            | report_replaced(self.run.take_replaced(), self.context.log)
            | self._way_back()
            | describe_chosen_warnings(self.warnings, self.run.config)
        )

    def _way_back(self) -> Metadata:
        has_changed = any(self.metadata.get(count) for count in ("created", "updated", "removed"))
        if not has_changed or any(warning.code is Code.JOURNAL_UNAVAILABLE for warning in self.warnings):
            return {}
        return {"revert": f"dataform-catalog revert {self.context.run.run_id}"}

    def _succeeded(self, metadata: Metadata) -> MaterializeResult[None]:
        key = self.run.keys.asset(self.asset)
        return MaterializeResult(asset_key=key, metadata=_NO_WARNINGS | metadata)

    def _failed(self, error: str, metadata: Metadata) -> AssetObservation:
        """A partition's page lays this over its last success, whose warning count must not show."""
        is_partitioned = self.context.assets_def.partitions_def and self.context.has_partition_key
        return AssetObservation(
            self.run.keys.asset(self.asset),
            description=error,
            partition=self.context.partition_key if is_partitioned else None,
            metadata={"error": error, "warning_count": None} | metadata,
        )
