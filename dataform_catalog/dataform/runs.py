"""What recent invocations did, at a cost that does not grow with the history."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import datetime
from itertools import islice

from dataform_catalog.dataform.actions import table_name
from dataform_catalog.dataform.api import Message, NotFoundError, last_segment
from dataform_catalog.dataform.api_actions import moment, preparation_target
from dataform_catalog.dataform.environments import Compilations
from dataform_catalog.dataform.snapshot import ActionRun

MAX_INVOCATIONS_LISTED = 100
NEWEST_INVOCATIONS = 10
"""Of each environment, these are read whatever they ran."""
MAX_INVOCATIONS_READ = 20
"""Up to this, so is the newest of each other selection, lest hourly runs of a tag hide the nightly one."""

_STATES = dict(enumerate(("PENDING", "RUNNING", "SKIPPED", "DISABLED", "SUCCEEDED", "CANCELLED", "FAILED")))


def recent_runs(
    compilations: Compilations,
    environments: Collection[str],
    workflow_environments: Mapping[str, str | None],
    environment_of: Callable[[Message], str | None],
) -> Iterator[ActionRun]:
    """Newest invocation first."""
    selections: dict[str, list[bytes]] = defaultdict(list)
    for invoked_at, invocation in _newest_first(compilations):
        selection = invocation.invocation_config.SerializeToString(deterministic=True)
        wanting = {name for name in environments if _is_worth_reading(selection, selections[name])}
        if not wanting:
            continue
        try:
            environment = workflow_environments.get(last_segment(invocation.workflow_config))
            if environment is None and _compilation_id(invocation):
                environment = environment_of(compilations.get(_compilation_id(invocation)))
            if environment is not None and environment in wanting:
                selections[environment].append(selection)
                yield from list(_action_runs(compilations, invocation, environment, invoked_at))
        except NotFoundError:
            continue  # It expired, or was deleted, after it was listed.


def _newest_first(compilations: Compilations) -> list[tuple[datetime, Message]]:
    listed = islice(compilations.api.invocations(compilations.repository), MAX_INVOCATIONS_LISTED)
    started = [
        (invoked_at, invocation)
        for invocation in listed
        if (invoked_at := moment(invocation.invocation_timing, "start_time"))
        and not invocation.private_resource_metadata.user_scoped
    ]
    return sorted(started, key=lambda pair: pair[0], reverse=True)


def _is_worth_reading(selection: bytes, read: list[bytes]) -> bool:
    return len(read) < NEWEST_INVOCATIONS or (len(read) < MAX_INVOCATIONS_READ and selection not in read)


def _compilation_id(invocation: Message) -> str:
    return last_segment(invocation.resolved_compilation_result or invocation.compilation_result)


def _action_runs(
    compilations: Compilations, invocation: Message, environment: str, invoked_at: datetime
) -> Iterator[ActionRun]:
    repository = compilations.repository
    for action in compilations.api.invoked_actions(repository, last_segment(invocation.name)):
        if action.state not in _STATES:
            continue
        target = table_name(action.target, repository.project)
        if action.data_preparation_action.HasField("contents_sql") and _compilation_id(invocation):
            settings = compilations.get(_compilation_id(invocation)).code_compilation_config
            target = preparation_target(action, settings, repository.project)
        yield ActionRun(
            environment=environment,
            target=target,
            state=_STATES[action.state],
            invoked_at=invoked_at,
            started_at=moment(action.invocation_timing, "start_time"),
            finished_at=moment(action.invocation_timing, "end_time"),
            failure=action.failure_reason or None,
            # A notebook's job is not BigQuery's.
            bigquery_job_id=action.bigquery_action.job_id or action.data_preparation_action.job_id or None,
        )
