"""What Dagster's run history says of a job or repository: whether it is running, and when it is due."""

import time
from collections.abc import Iterator, Set
from dataclasses import dataclass
from itertools import islice

from dagster import DagsterInstance, DagsterRun, DagsterRunStatus, RunRecord, RunsFilter

from dataform_catalog.orchestration.keys import ASSETS_OF_JOB, SNAPSHOT, SYNC_ASSETS, Keys
from dataform_catalog.publish.outcome import Layer

_PARTITION_TAG = "dagster/partition"
_WHOLE_SYNC = frozenset(SYNC_ASSETS) - {SNAPSHOT, Layer.CLEANUP}
_UNFINISHED = [
    DagsterRunStatus.QUEUED,
    DagsterRunStatus.NOT_STARTED,
    DagsterRunStatus.STARTING,
    DagsterRunStatus.STARTED,
    DagsterRunStatus.CANCELING,
]
_PAGE_SIZES = (1, 10, 100, 1000)
"""The newest run is nearly always the one that is looked for."""
_RECENT_RUNS = 11
_LONGEST_WAIT_AFTER_FAILURE = 3600.0
_LONGEST_WAIT_FOR_SUBMISSION = 3600.0


@dataclass(frozen=True)
class LastRuns:
    """Of one repository, or of one job without partitions."""

    subject: str
    newest: RunRecord | None
    whole: RunRecord | None
    """The newest that was to do all the work. One layer alone does not put off the next sync."""

    @property
    def failed(self) -> bool:
        return self.whole is not None and not self.whole.dagster_run.is_success

    def due_at(self, interval: float) -> float:
        if self.whole is None:
            return 0.0
        if self.failed:
            return self.whole.update_timestamp.timestamp() + min(interval, _LONGEST_WAIT_AFTER_FAILURE)
        return (self.whole.start_time or self.whole.create_timestamp.timestamp()) + interval

    @property
    def next_run_key(self) -> str:
        """Dagster spends a key even on a run that fails, so each names the run that it follows."""
        return f"{self.subject}:after:{self.newest.dagster_run.run_id if self.newest else 'nothing'}"


@dataclass(frozen=True)
class History:
    instance: DagsterInstance
    keys: Keys

    def of_repository(self, key: str) -> LastRuns:
        """Every run of the partition counts, whoever launched it."""
        return self._last_runs(key, RunsFilter(tags={_PARTITION_TAG: key}), _WHOLE_SYNC)

    def recent_syncs(self, key: str) -> Iterator[DagsterRun]:
        """The whole ones among the partition's last few runs, newest first."""
        records = islice(self._newest_first(RunsFilter(tags={_PARTITION_TAG: key})), _RECENT_RUNS)
        return (one.dagster_run for one in records if self._assets_of(one.dagster_run) >= _WHOLE_SYNC)

    def of_job(self, job: str) -> LastRuns:
        return self._last_runs(job, RunsFilter(job_name=self.keys.name(job)), set(ASSETS_OF_JOB[job]))

    def busy(self) -> set[str]:
        """The partition keys of queued and running runs, and the plain names of such jobs."""
        busy: set[str] = set()
        for record in self.instance.get_run_records(RunsFilter(statuses=_UNFINISHED)):
            run = record.dagster_run
            if (assets := self._assets_of(run)) and not _is_abandoned(record):
                busy.update(job for job, own in ASSETS_OF_JOB.items() if assets.intersection(own))
                if partition_key := run.tags.get(_PARTITION_TAG):
                    busy.add(partition_key)
        return busy

    def _last_runs(self, subject: str, runs: RunsFilter, work: Set[str]) -> LastRuns:
        newest = None
        for record in self._newest_first(runs):
            newest = newest or record
            if work <= self._assets_of(record.dagster_run):
                return LastRuns(subject, newest, record)
        return LastRuns(subject, newest, None)

    def _newest_first(self, runs: RunsFilter) -> Iterator[RunRecord]:
        cursor = None
        for size in _PAGE_SIZES:
            page = self.instance.get_run_records(runs, size, cursor=cursor)
            yield from page
            if len(page) < size:
                return
            cursor = page[-1].dagster_run.run_id

    def _assets_of(self, run: DagsterRun) -> set[str]:
        """Empty for a run of another catalog, which may well have the same partition keys."""
        steps, selection = run.step_keys_to_execute, run.asset_selection
        return {
            asset
            for job, assets in ASSETS_OF_JOB.items()
            if steps or selection or run.job_name == self.keys.name(job)
            for asset in assets
            if (not steps or self.keys.name(asset) in steps)
            and (not selection or self.keys.asset(asset) in selection)
        }


def _is_abandoned(record: RunRecord) -> bool:
    """Nothing ever ends a run that was created but not submitted."""
    age = time.time() - record.create_timestamp.timestamp()
    return record.dagster_run.status is DagsterRunStatus.NOT_STARTED and age > _LONGEST_WAIT_FOR_SUBMISSION
