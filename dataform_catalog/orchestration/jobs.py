"""The jobs that the sensor, the schedules and command-line backfills launch."""

from typing import Any

from dagster import define_asset_job, in_process_executor

from dataform_catalog.orchestration.keys import ASSETS_OF_JOB, CLEANUP_JOB, DISCOVERY_JOB, SYNC_JOB, Keys

Jobs = dict[str, Any]
"""By their plain names. Dagster does not export the type of an asset job."""

_DESCRIPTIONS = {
    SYNC_JOB: "Syncs one repository to the catalog.",
    DISCOVERY_JOB: "Updates the partitions, and fails if a repository cannot be listed or named.",
    CLEANUP_JOB: "Cleans up after deleted repositories.",
}
# Steps retry outages themselves. A run is retried only after a crash, and then from a fresh read.
_RETRIES = {"dagster/retry_strategy": "ALL_STEPS", "dagster/retry_on_asset_or_op_failure": "false"}


def build_jobs(keys: Keys) -> Jobs:
    return {
        job: define_asset_job(
            keys.name(job),
            list(map(keys.asset, assets)),
            description=_DESCRIPTIONS[job],
            # With a process for each step, each would import everything and read the repository again.
            executor_def=in_process_executor,
            run_tags=_RETRIES,
        )
        for job, assets in ASSETS_OF_JOB.items()
    }
