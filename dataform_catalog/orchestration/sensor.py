"""The sensor. It lists repositories and requests their runs, and reads none."""

import math
import time
from collections.abc import Iterator

from dagster import (
    DefaultSensorStatus,
    RunRequest,
    SensorDefinition,
    SensorEvaluationContext,
    SensorResult,
    sensor,
)

from dataform_catalog.config import Config
from dataform_catalog.dataform.presence import is_hosted
from dataform_catalog.orchestration import ticks
from dataform_catalog.orchestration.history import History, LastRuns
from dataform_catalog.orchestration.jobs import Jobs
from dataform_catalog.orchestration.keys import CLEANUP_JOB, DISCOVERY_JOB, SYNC_JOB, Keys
from dataform_catalog.orchestration.partitions import take_roster
from dataform_catalog.orchestration.releases import look_in_turns, request_for_release
from dataform_catalog.patience import Patience

MAX_REQUESTS_PER_TICK = 25
"""The daemon takes over a second to submit each."""
_TICK_SECONDS = 60
_FAILURES_TAG = "dataform_catalog/failures"


def build_sensor(config: Config, patience: Patience, jobs: Jobs) -> SensorDefinition:
    minutes = config.sync.interval_minutes
    on_release = ", and when it is released" if config.sync.on_release else ""

    @sensor(
        name=Keys(config.dagster.name).name("dataform_repositories_sensor"),
        jobs=list(jobs.values()),
        minimum_interval_seconds=min(_TICK_SECONDS, math.ceil(minutes * 60)),
        # Nothing is written to a team's catalog until someone says so.
        default_status=DefaultSensorStatus.STOPPED if config.blindata else DefaultSensorStatus.RUNNING,
        description=f"Discovers repositories and syncs each every {minutes:g} minutes{on_release}.",
    )
    def evaluate(context: SensorEvaluationContext) -> SensorResult:
        return _Tick(context, config, patience).result()

    return evaluate


class _Tick:
    def __init__(self, context: SensorEvaluationContext, config: Config, patience: Patience) -> None:
        self._context = context
        self._config = config
        self._patience = patience
        self._keys = Keys(config.dagster.name)
        self._history = History(context.instance, self._keys)
        self._interval = config.sync.interval_minutes * 60
        self._deadline = time.monotonic() + ticks.DATAFORM_SECONDS
        self._roster = take_roster(context.instance, ticks.list_in_time(config, patience), config)
        self._busy = self._history.busy()

    def result(self) -> SensorResult:
        roster, partitions = self._roster, self._keys.partitions
        problems = ticks.report_problems(roster.listing, self._context.log)
        idle = {key: self._history.of_repository(key) for key in roster.to_sync if key not in self._busy}
        released = self._released(idle) if self._config.sync.on_release else {}
        waiting = [last for key, last in idle.items() if key not in released]
        requests = [*self._discovery(), *released.values(), *self._due(waiting)][:MAX_REQUESTS_PER_TICK]
        nothing = "No repository is due." if roster.to_sync else "The configuration selects no repository."
        return SensorResult(
            run_requests=requests,
            skip_reason=None if requests else problems or nothing,
            dynamic_partitions_requests=[
                *([partitions.build_add_request(roster.added)] if roster.added else []),
                *([partitions.build_delete_request(roster.dropped)] if roster.dropped else []),
            ],
        )

    def _due(self, repositories: list[LastRuns]) -> Iterator[RunRequest]:
        """The longest overdue first."""
        cleans = self._config.cleanup.enabled and CLEANUP_JOB not in self._busy
        candidates = [(CLEANUP_JOB, self._history.of_job(CLEANUP_JOB))] if cleans else []
        candidates += [(SYNC_JOB, last) for last in repositories]
        for job, last in sorted(candidates, key=lambda candidate: candidate[1].due_at(self._interval)):
            if self._is_due(last):
                yield self._request(job, last)

    def _released(self, idle: dict[str, LastRuns]) -> dict[str, RunRequest]:
        context = self._context
        hosted = (
            name.partition_key for name in self._roster.listing.selected if is_hosted(name, self._config)
        )
        found = look_in_turns(
            ticks.hasty_repositories(self._config, self._patience),
            # A first sync is due whatever its commits.
            [key for key in hosted if key in idle and idle[key].whole],
            context.cursor or "",
            self._deadline,
            context.log,
        )
        if found:
            context.update_cursor(next(reversed(found)))
        requests = {key: request_for_release(self._history, idle[key], found[key]) for key in found}
        return {key: request for key, request in requests.items() if request}

    def _discovery(self) -> Iterator[RunRequest]:
        """Its run turns red for a failure that no partition shows, and green once that is mended."""
        if DISCOVERY_JOB in self._busy:
            return
        last = self._history.of_job(DISCOVERY_JOB)
        failures = " ".join(self._roster.unshown_failures)
        shown = last.whole.dagster_run.tags.get(_FAILURES_TAG, "") if last.whole else ""
        if failures != shown or (failures and self._is_due(last)):
            yield self._request(DISCOVERY_JOB, last, {_FAILURES_TAG: failures} if failures else None)

    def _is_due(self, last: LastRuns) -> bool:
        return last.due_at(self._interval) <= time.time()

    def _request(self, job: str, last: LastRuns, tags: dict[str, str] | None = None) -> RunRequest:
        key = last.subject if job == SYNC_JOB else None
        return RunRequest(last.next_run_key, job_name=self._keys.name(job), partition_key=key, tags=tags)
