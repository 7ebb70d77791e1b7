"""Asset checks. They only read, and one that does not pass stops nothing."""

import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass

from dagster import AssetCheckResult, AssetCheckSeverity, AssetCheckSpec, MetadataValue, PreviewWarning

from dataform_catalog.bigquery.metadata import Reason, Unavailable
from dataform_catalog.orchestration.metadata import SAMPLES, Metadata
from dataform_catalog.orchestration.partitions import PARTITIONS
from dataform_catalog.project.analyze import coverage
from dataform_catalog.publish.outcome import Layer
from dataform_catalog.publish.repository import RepositorySync


@dataclass(frozen=True)
class Check:
    layer: Layer
    name: str
    description: str
    measure: Callable[[RepositorySync], tuple[bool, Metadata]]

    def spec(self) -> AssetCheckSpec:
        # Without partitions, a check would show only the last repository to run. They are a preview.
        with warnings.catch_warnings(action="ignore", category=PreviewWarning):
            return AssetCheckSpec(
                self.name, asset=self.layer.value, description=self.description, partitions_def=PARTITIONS
            )

    def evaluate(self, sync: RepositorySync) -> AssetCheckResult:
        passed, metadata = self.measure(sync)
        return AssetCheckResult(
            passed=passed,
            asset_key=self.layer.value,
            check_name=self.name,
            metadata=metadata,
            severity=AssetCheckSeverity.WARN,
        )


def _collisions(sync: RepositorySync) -> tuple[bool, Metadata]:
    found = sorted(sync.collisions())
    shown = [asdict(one) | {"repositories": list(one.repositories)} for one in found[:SAMPLES]]
    return not found, {"count": len(found), "collisions": MetadataValue.json(shown)}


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
    Check(Layer.ENTITIES, "no_target_collisions", "No other repository builds these tables.", _collisions),
    Check(Layer.ENTITIES, "tables_readable", "BigQuery described every table.", _unreadable_tables),
    Check(Layer.FLOWS, "lineage_complete", "Every action's lineage is free of gaps.", _lineage_coverage),
)
