"""`python -m dataform_catalog.orchestration.materialize`: syncs every repository, with no daemon."""

import os
import sys

from dagster import DagsterInstance, JobDefinition

from dataform_catalog.config import load_config
from dataform_catalog.errors import InputError
from dataform_catalog.orchestration.keys import CLEANUP_JOB, DISCOVERY_JOB, SYNC_JOB, Keys
from dataform_catalog.orchestration.location import build_definitions

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def main() -> int:
    try:
        config = load_config()
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    keys, job = Keys(config.dagster.name), build_definitions(config).resolve_job_def
    with DagsterInstance.get() if os.environ.get("DAGSTER_HOME") else DagsterInstance.ephemeral() as instance:
        passed = [_run(job(keys.name(DISCOVERY_JOB)), instance)]
        for key in instance.get_dynamic_partitions(keys.partition_set):
            print(f"Materializing {key}", file=sys.stderr)
            passed.append(_run(job(keys.name(SYNC_JOB)), instance, key))
        passed.append(_run(job(keys.name(CLEANUP_JOB)), instance))
    return 0 if all(passed) else 1


def _run(job: JobDefinition, instance: DagsterInstance, key: str | None = None) -> bool:
    result = job.execute_in_process(_QUIET, instance, partition_key=key, raise_on_error=False)
    for event in result.get_step_failure_events():
        error = event.step_failure_data.error
        while error and error.cause:
            error = error.cause
        message = error.message.removeprefix("dagster._core.definitions.events.Failure: ") if error else ""
        print(f"{event.step_key} failed: {message.strip()}", file=sys.stderr)
    return result.success


if __name__ == "__main__":
    sys.exit(main())
