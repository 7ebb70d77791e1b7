"""`python -m dataform_catalog.orchestration.materialize`: syncs every repository, with no daemon."""

import os
import sys

from dagster import DagsterInstance, JobDefinition

from dataform_catalog.errors import InputError
from dataform_catalog.orchestration.jobs import CLEANUP_JOB, DISCOVERY_JOB, SYNC_JOB
from dataform_catalog.orchestration.location import build_definitions
from dataform_catalog.orchestration.partitions import PARTITION_SET

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def main() -> int:
    try:
        job = build_definitions().resolve_job_def
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    with DagsterInstance.get() if os.environ.get("DAGSTER_HOME") else DagsterInstance.ephemeral() as instance:
        passed = [_run(job(DISCOVERY_JOB.name), instance)]
        for key in instance.get_dynamic_partitions(PARTITION_SET):
            print(f"Materializing {key}", file=sys.stderr)
            passed.append(_run(job(SYNC_JOB.name), instance, key))
        passed.append(_run(job(CLEANUP_JOB.name), instance))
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
