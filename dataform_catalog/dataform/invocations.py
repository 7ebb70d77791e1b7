"""A repository's invocations: which environment each ran, and what it did."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property, partial
from itertools import islice

from dataform_catalog.dataform.actions import table_name
from dataform_catalog.dataform.api import ACTION_STATES, last_segment
from dataform_catalog.dataform.api_actions import moment, preparation_target
from dataform_catalog.dataform.connection import Message
from dataform_catalog.dataform.environments import Environments
from dataform_catalog.dataform.looks import MAX_PAGES, Look
from dataform_catalog.dataform.snapshot import ActionRun, WorkflowConfig

RECENT_INVOCATIONS = 100


def invoked_at(invocation: Message) -> datetime:
    started: datetime = invocation.invocation_timing.start_time.ToDatetime(UTC)
    return started


def compilation_id(invocation: Message) -> str:
    return last_segment(invocation.resolved_compilation_result or invocation.compilation_result)


def selection(invocation: Message) -> bytes:
    """Equal for invocations that ask for the same targets and tags."""
    return bytes(invocation.invocation_config.SerializeToString(deterministic=True))


class Invocations:
    """Those that have started, without the runs of workspaces that no match names."""

    def __init__(self, environments: Environments, workflows: Sequence[WorkflowConfig]) -> None:
        self.environments = environments
        self.compilations = environments.compilations
        self._api, self._repository = self.compilations.api, self.compilations.repository
        self._workflows = {
            workflow.id: workflow.release_config
            for workflow in workflows
            if workflow.release_config in environments.released
        }
        self.look = Look(partial(self._api.invocations, self._repository), self._is_draft, MAX_PAGES)

    def newest_first(self, limit: int = RECENT_INVOCATIONS) -> Iterator[Message]:
        """The listing's order is only a habit of its ids, so each batch is put in the order of time."""
        listed = self.look.newest(limit)
        while batch := sorted(islice(listed, RECENT_INVOCATIONS), key=invoked_at, reverse=True):
            yield from batch

    def scheduled_environment(self, invocation: Message) -> str | None:
        """That of its workflow configuration, which is known without a call."""
        return self._workflows.get(last_segment(invocation.workflow_config))

    def environment_of(self, invocation: Message) -> str | None:
        if (environment := self.scheduled_environment(invocation)) or not compilation_id(invocation):
            return environment
        return self.environments.environment_of(self.compilations.get(compilation_id(invocation)))

    def action_runs(self, invocation: Message, environment: str) -> list[ActionRun]:
        actions = self._api.invoked_actions(self._repository, last_segment(invocation.name))
        return [
            self._action_run(action, invocation, environment)
            for action in actions
            if action.state < len(ACTION_STATES)
        ]

    def _action_run(self, action: Message, invocation: Message, environment: str) -> ActionRun:
        target = table_name(action.target, self._repository.project)
        if action.data_preparation_action.HasField("contents_sql") and compilation_id(invocation):
            settings = self.compilations.get(compilation_id(invocation)).code_compilation_config
            target = preparation_target(action, settings, self._repository.project)
        return ActionRun(
            environment=environment,
            target=target,
            state=ACTION_STATES[action.state],
            invoked_at=invoked_at(invocation),
            started_at=moment(action.invocation_timing, "start_time"),
            finished_at=moment(action.invocation_timing, "end_time"),
            failure=action.failure_reason or None,
            # A notebook's job is not BigQuery's.
            bigquery_job_id=action.bigquery_action.job_id or action.data_preparation_action.job_id or None,
        )

    def _is_draft(self, invocation: Message) -> bool:
        if not invocation.invocation_timing.HasField("start_time"):
            return True
        is_of_a_workspace = invocation.private_resource_metadata.user_scoped
        return is_of_a_workspace and compilation_id(invocation) not in self._of_matched_workspaces

    @cached_property
    def _of_matched_workspaces(self) -> set[str]:
        results = self.compilations.newest_first() if self.compilations.workspaces else ()
        return {last_segment(result.name) for result in results if result.workspace}
