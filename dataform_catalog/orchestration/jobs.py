"""The jobs that the sensor, the schedules and command-line backfills launch."""

from functools import partial

from dagster import define_asset_job, in_process_executor

from dataform_catalog.orchestration.assets import GONE_REPOSITORIES, PARTITIONED, REPOSITORIES

_job = partial(
    define_asset_job,
    # A process for each step would import everything and read the repository again, at many times the cost.
    executor_def=in_process_executor,
    # Steps retry outages themselves. A run is retried only after a crash, and then from a fresh read.
    run_tags={"dagster/retry_strategy": "ALL_STEPS", "dagster/retry_on_asset_or_op_failure": "false"},
)

SYNC_JOB = _job("sync_repository", list(PARTITIONED), description="Syncs one repository to the catalog.")
DISCOVERY_JOB = _job("discover_repositories", [REPOSITORIES], description="Updates the partitions.")
CLEANUP_JOB = _job(
    "clean_gone_repositories", [GONE_REPOSITORIES], description="Cleans up after deleted repositories."
)
