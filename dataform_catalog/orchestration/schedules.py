"""The schedules that `sync.schedule` adds."""

from functools import partial

from dagster import (
    DefaultScheduleStatus,
    Failure,
    RunRequest,
    ScheduleDefinition,
    ScheduleEvaluationContext,
    SkipReason,
    schedule,
)

from dataform_catalog.config import Config
from dataform_catalog.orchestration.history import History
from dataform_catalog.orchestration.jobs import Jobs
from dataform_catalog.orchestration.keys import CLEANUP_JOB, SYNC_JOB, Keys
from dataform_catalog.orchestration.partitions import take_roster
from dataform_catalog.orchestration.ticks import list_in_time, report_problems
from dataform_catalog.patience import Patience


def build_schedules(config: Config, patience: Patience, jobs: Jobs) -> list[ScheduleDefinition]:
    if (cron := config.sync.schedule) is None:
        return []
    keys = Keys(config.dagster.name)
    status = DefaultScheduleStatus.STOPPED if config.blindata else DefaultScheduleStatus.RUNNING

    def sweep(context: ScheduleEvaluationContext) -> list[RunRequest] | SkipReason:
        """Syncs every repository that is not being synced already."""
        roster = take_roster(context.instance, list_in_time(config, patience), config)
        problems = report_problems(roster.listing, context.log)
        roster.apply(context.instance)  # The sensor may be stopped.
        busy = History(context.instance, keys).busy()
        requests = [RunRequest(key, partition_key=key) for key in roster.to_sync if key not in busy]
        if roster.unshown_failures and not requests:
            raise Failure(problems)
        return requests or SkipReason(problems or "No repository is idle.")

    def clean(context: ScheduleEvaluationContext) -> RunRequest | SkipReason:
        """Cleans up after deleted repositories."""
        is_running = CLEANUP_JOB in History(context.instance, keys).busy()
        return SkipReason("The last cleanup has not finished.") if is_running else RunRequest()

    on_cron = partial(schedule, cron, default_status=status, execution_timezone="UTC")
    schedules = [on_cron(name=keys.name("dataform_sweep"), job=jobs[SYNC_JOB])(sweep)]
    if config.cleanup.enabled:
        schedules.append(on_cron(name=keys.name("dataform_cleanup"), job=jobs[CLEANUP_JOB])(clean))
    return schedules
