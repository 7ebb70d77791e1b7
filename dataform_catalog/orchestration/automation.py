"""The sensor and the schedules. They list repositories and request runs, and read none."""

import logging
import math
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from dagster import (
    DagsterInstance,
    DefaultScheduleStatus,
    DefaultSensorStatus,
    RunRequest,
    ScheduleDefinition,
    ScheduleEvaluationContext,
    SensorDefinition,
    SensorEvaluationContext,
    SensorResult,
    SkipReason,
    schedule,
    sensor,
)

from dataform_catalog.config import Config
from dataform_catalog.dataform.repositories import Repositories
from dataform_catalog.dataform.snapshot import Listing
from dataform_catalog.errors import OutageError
from dataform_catalog.orchestration.history import History, busy
from dataform_catalog.orchestration.jobs import CLEANUP_JOB, SYNC_JOB
from dataform_catalog.orchestration.partitions import PARTITIONS, Roster, listing_problems, take_roster
from dataform_catalog.patience import Patience

MAX_REQUESTS_PER_TICK = 25
"""The daemon takes over a second to submit each."""
_TICK_SECONDS = 60
_LISTING_SECONDS = 45
"""A tick that takes over a minute loses its result."""


def build_sensor(config: Config, patience: Patience) -> SensorDefinition:
    interval = config.sync.interval_minutes * 60

    @sensor(
        jobs=[SYNC_JOB, CLEANUP_JOB],
        minimum_interval_seconds=min(_TICK_SECONDS, math.ceil(interval)),
        # Nothing is written to a team's catalog until someone says so.
        default_status=DefaultSensorStatus.STOPPED if config.blindata else DefaultSensorStatus.RUNNING,
        description=f"Discovers repositories and syncs each every {config.sync.interval_minutes:g} minutes.",
    )
    def dataform_repositories_sensor(context: SensorEvaluationContext) -> SensorResult:
        roster, problems = _discover(context.instance, context.log, config, patience)
        requests = _due(context.instance, roster.to_sync, interval, cleans=config.cleanup.enabled)
        idle = "No repository is due." if roster.to_sync else "The configuration selects no repository."
        return SensorResult(
            run_requests=requests,
            skip_reason=None if requests else " ".join(problems) or idle,
            dynamic_partitions_requests=[
                *([PARTITIONS.build_add_request(roster.added)] if roster.added else []),
                *([PARTITIONS.build_delete_request(roster.retired)] if roster.retired else []),
            ],
        )

    return dataform_repositories_sensor


def build_schedules(config: Config, patience: Patience) -> list[ScheduleDefinition]:
    if (cron := config.sync.schedule) is None:
        return []
    status = DefaultScheduleStatus.STOPPED if config.blindata else DefaultScheduleStatus.RUNNING

    @schedule(cron, job=SYNC_JOB, default_status=status, execution_timezone="UTC")
    def dataform_sweep(context: ScheduleEvaluationContext) -> list[RunRequest] | SkipReason:
        """Syncs every repository that is not being synced already."""
        roster, problems = _discover(context.instance, context.log, config, patience)
        roster.apply(context.instance)  # The sensor may be stopped.
        running = busy(context.instance)
        requests = [RunRequest(key, partition_key=key) for key in roster.to_sync if key not in running]
        return requests or SkipReason(" ".join(problems) or "No repository is idle.")

    @schedule(cron, job=CLEANUP_JOB, default_status=status, execution_timezone="UTC")
    def dataform_cleanup(context: ScheduleEvaluationContext) -> RunRequest | SkipReason:
        """Cleans up after deleted repositories."""
        is_running = CLEANUP_JOB.name in busy(context.instance)
        return SkipReason("The last cleanup has not finished.") if is_running else RunRequest()

    return [dataform_sweep, dataform_cleanup] if config.cleanup.enabled else [dataform_sweep]


def _discover(
    instance: DagsterInstance, log: logging.Logger, config: Config, patience: Patience
) -> tuple[Roster, list[str]]:
    listing = _list_in_time(config, patience)
    problems = listing_problems(listing)
    for problem in problems:
        log.warning(problem)
    return take_roster(instance, listing, config), problems


def _list_in_time(config: Config, patience: Patience) -> Listing:
    hasty = replace(
        patience, timeout=min(patience.timeout, 8), attempts=3, max_wait=min(patience.max_wait, 2)
    )
    worker = ThreadPoolExecutor(1)
    try:
        return worker.submit(Repositories(config, hasty).discover).result(_LISTING_SECONDS)
    except TimeoutError:
        late = OutageError(
            f"Dataform was not listed within {_LISTING_SECONDS} s, so no new repository was found. "
            "If this lasts, set dataform.locations, or materialize `repositories`."
        )
        listing = Repositories(config.with_section("dataform", projects=()), hasty).discover()
        return replace(listing, failures=listing.failures | dict.fromkeys(config.dataform.projects, late))
    finally:
        worker.shutdown(wait=False)


def _due(instance: DagsterInstance, keys: list[str], interval: float, *, cleans: bool) -> list[RunRequest]:
    running, now = busy(instance), time.time()
    candidates = []
    if cleans and CLEANUP_JOB.name not in running:
        history = History.of_cleanup(instance)
        request = RunRequest(history.run_key(CLEANUP_JOB.name), job_name=CLEANUP_JOB.name)
        candidates.append((history.due_at(interval), request))
    for key in keys:
        if key not in running:
            history = History.of_repository(instance, key)
            request = RunRequest(history.run_key(key), job_name=SYNC_JOB.name, partition_key=key)
            candidates.append((history.due_at(interval), request))
    candidates.sort(key=lambda candidate: candidate[0])
    return [request for due_at, request in candidates[:MAX_REQUESTS_PER_TICK] if due_at <= now]
