"""What Dagster's run history says of a repository: whether it is running, and when it is due."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from dagster import AssetKey, DagsterInstance, DagsterRunStatus, RunRecord, RunsFilter

from dataform_catalog.orchestration.assets import GONE_REPOSITORIES
from dataform_catalog.orchestration.jobs import CLEANUP_JOB
from dataform_catalog.publish.outcome import Layer

_PARTITION_TAG = "dagster/partition"
_WHOLE_SYNC = frozenset(AssetKey(layer.value) for layer in Layer if layer is not Layer.CLEANUP)
_UNFINISHED = [
    DagsterRunStatus.QUEUED,
    DagsterRunStatus.NOT_STARTED,
    DagsterRunStatus.STARTING,
    DagsterRunStatus.STARTED,
    DagsterRunStatus.CANCELING,
]
_RECENT_RUNS = 5
_LONGEST_WAIT_AFTER_FAILURE = 3600.0
_LONGEST_WAIT_FOR_SUBMISSION = 3600.0


@dataclass(frozen=True)
class History:
    recent: Sequence[RunRecord]
    """Newest first."""
    assets: frozenset[AssetKey]
    """A run with fewer, such as one layer alone, does not put off the next."""

    @classmethod
    def of_repository(cls, instance: DagsterInstance, key: str) -> Self:
        """Every run of the partition counts, whoever launched it."""
        return cls(
            instance.get_run_records(RunsFilter(tags={_PARTITION_TAG: key}), _RECENT_RUNS), _WHOLE_SYNC
        )

    @classmethod
    def of_cleanup(cls, instance: DagsterInstance) -> Self:
        recent = instance.get_run_records(RunsFilter(job_name=CLEANUP_JOB.name), _RECENT_RUNS)
        return cls(recent, frozenset([AssetKey(GONE_REPOSITORIES)]))

    def due_at(self, interval: float) -> float:
        for record in self.recent:
            run = record.dagster_run
            if run.asset_selection is None or self.assets <= run.asset_selection:
                if run.is_success:
                    return (record.start_time or record.create_timestamp.timestamp()) + interval
                return record.update_timestamp.timestamp() + min(interval, _LONGEST_WAIT_AFTER_FAILURE)
        return 0.0

    def run_key(self, subject: str) -> str:
        """Dagster spends a key even on a run that fails, so each names the run that it follows."""
        return f"{subject}:after:{self.recent[0].dagster_run.run_id if self.recent else 'nothing'}"


def busy(instance: DagsterInstance) -> set[str]:
    """The partition keys of queued and running runs, and the job names of those that have none."""
    return {
        record.dagster_run.tags.get(_PARTITION_TAG, record.dagster_run.job_name)
        for record in instance.get_run_records(RunsFilter(statuses=_UNFINISHED))
        if not _is_abandoned(record)
    }


def _is_abandoned(record: RunRecord) -> bool:
    """Nothing ever ends a run that was created but not submitted."""
    age = time.time() - record.create_timestamp.timestamp()
    return record.dagster_run.status is DagsterRunStatus.NOT_STARTED and age > _LONGEST_WAIT_FOR_SUBMISSION
