"""The properties that an action gives its table or process entity."""

from collections import defaultdict
from urllib.parse import quote

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.properties import Updates, flag, join
from dataform_catalog.dataform.snapshot import ActionRun, Kind
from dataform_catalog.names import RepositoryName, TableName
from dataform_catalog.project.assertions import find_assertions
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import ActionInstance, Role

_LAST_RUN = (
    "dataformLastRunState",
    properties.LAST_RUN_TIME,
    "dataformLastRunFailure",
    "dataformLastBigQueryJobId",
)


def console_url(repository: RepositoryName) -> str:
    project, location, id_ = (quote(part, safe="") for part in repository)
    return (
        "https://console.cloud.google.com/bigquery/dataform"
        f"/locations/{location}/repositories/{id_}/details/workspaces?project={project}"
    )


class ActionProperties:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._pipeline = project.pipeline
        self._assertions: defaultdict[tuple[str, TableName], set[str]] = defaultdict(set)
        for assertion in find_assertions(project):
            for table in assertion.tested:
                entry = f"{assertion.kind}:{assertion.instance.action.canonical_target.name}"
                self._assertions[assertion.instance.environment.name, table].add(entry)
        self._last_runs = {run.target: run for run in reversed(self._pipeline.snapshot.runs)}

    def of(self, instance: ActionInstance) -> dict[str, str | None]:
        action, repository = instance.action, self._pipeline.repository
        return {
            properties.REPOSITORY: None if instance.role is Role.DECLARER else str(repository),
            properties.ACTION_ID: instance.id,
            properties.FILE_PATH: action.file_path,
            "dataformTags": join(action.tags),
            properties.DISABLED: flag(action.disabled),
            **(self._of_process(instance) if instance.role is Role.PROCESS else self._of_table(instance)),
        }

    def of_last_run(self, instances: tuple[ActionInstance, ...]) -> Updates:
        """Nothing for an action outside the window of recent runs, which keeps what is stored."""
        runs = [
            self._last_runs[instance.action.target]
            for instance in instances
            if instance.action.target in self._last_runs
        ]
        return _of_run(max(runs, key=lambda run: run.invoked_at)) if runs else {}

    @staticmethod
    def without_last_run() -> dict[str, str | None]:
        return dict.fromkeys(_LAST_RUN)

    def _of_table(self, instance: ActionInstance) -> Updates:
        action, environment = instance.action, instance.environment
        hosted = self._pipeline.snapshot.hosted
        assertions = self._assertions[environment.name, self._project.spell(instance.entity)]
        return {
            properties.RELATION_TYPE: action.kind.value,
            "dataformGitCommit": environment.commit,
            "dataformCoreVersion": environment.core_version,
            properties.UNIQUE_KEY: ", ".join(action.unique_key)
            if action.kind is Kind.INCREMENTAL_TABLE
            else None,
            "dataformProtected": flag(action.protected and action.kind is Kind.INCREMENTAL_TABLE),
            properties.PARTITION_BY: action.partition_by,
            properties.CLUSTER_BY: ", ".join(action.cluster_by),
            "dataformTableFormat": action.table_format,
            "dataformStorageUri": action.storage_uri,
            "dataformLoadMode": action.load_mode,
            properties.ASSERTIONS: join(assertions, ";"),
            "dataformRepositoryUrl": console_url(self._pipeline.repository) if hosted else None,
        }

    def _of_process(self, instance: ActionInstance) -> Updates:
        action = instance.action
        is_notebook = action.kind is Kind.NOTEBOOK
        return {
            "dataformQueryCount": None
            if is_notebook
            else str(sum(len(script.before) for script in action.scripts)),
            "dataformDependencies": join(action.dependencies) if is_notebook else None,
            properties.MISSING_SINCE: None,
        }


def _of_run(run: ActionRun) -> Updates:
    started = properties.timestamp(run.started_at or run.invoked_at)
    return dict(zip(_LAST_RUN, (run.state, started, run.failure, run.bigquery_job_id), strict=True))
