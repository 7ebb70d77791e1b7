"""Reads one repository through the Dataform API."""

from collections.abc import Collection

from pydantic.alias_generators import to_camel

from dataform_catalog.config import Config
from dataform_catalog.dataform.api import DataformApi, last_segment
from dataform_catalog.dataform.compilation import Reading
from dataform_catalog.dataform.connection import Message
from dataform_catalog.dataform.environments import Environments, default_branch
from dataform_catalog.dataform.invocations import Invocations
from dataform_catalog.dataform.live_compilations import warn_of_live_compilations
from dataform_catalog.dataform.looks import MAX_PAGES
from dataform_catalog.dataform.redaction import without_credentials
from dataform_catalog.dataform.runs import recent_runs
from dataform_catalog.dataform.snapshot import ActionKey, ReleaseConfig, Snapshot, Window, WorkflowConfig
from dataform_catalog.dataform.windows import read_windows
from dataform_catalog.diagnostics import Code
from dataform_catalog.errors import SyncError
from dataform_catalog.names import RepositoryName

_PIPELINE_LABEL = "bigquery-workflow"
_PAGES_OF_A_GLANCE = 5
# Not `vars`, whose values may be secrets.
_SHOWN_OVERRIDES = (
    "default_database",
    "default_schema",
    "default_location",
    "database_suffix",
    "schema_suffix",
    "table_prefix",
)


def read_hosted(api: DataformApi, name: RepositoryName, config: Config) -> Snapshot:
    repository = api.repository(name)
    environments = Environments(api, name, config.dataform.environments, lambda: default_branch(repository))
    reading = Reading()
    environments.read_into(reading)
    workflows = _workflow_configs(api, name, reading)
    invocations = Invocations(environments, workflows or ())
    warn_of_live_compilations(invocations, reading)
    wants_runs = config.capabilities.run_metadata and reading.environments
    runs = recent_runs(invocations, reading) if wants_runs else ()
    return Snapshot(
        repository=name,
        environments=tuple(reading.environments),
        unread=frozenset(reading.unread),
        hosted=True,
        display_name=repository.display_name or None,
        is_pipeline=_PIPELINE_LABEL in repository.labels,
        git_url=without_credentials(repository.git_remote_settings.url) or None,
        default_branch=default_branch(repository),
        release_configs=tuple(map(_release_config, environments.release_configs.values())),
        workflow_configs=workflows,
        runs=runs,
        warnings=tuple(sorted(reading.warnings)),
    )


def read_commits(api: DataformApi, name: RepositoryName, config: Config) -> dict[str, str | None]:
    return _environments(api, name, config, _PAGES_OF_A_GLANCE).commits()


def read_run_windows(
    api: DataformApi, name: RepositoryName, actions: Collection[ActionKey], config: Config
) -> dict[ActionKey, Window]:
    try:
        invocations = Invocations(
            _environments(api, name, config), _workflow_configs(api, name, Reading()) or ()
        )
    except SyncError as error:
        return dict.fromkeys(actions, Window((), str(error)))
    return read_windows(invocations, actions, config.runtime)


def _environments(
    api: DataformApi, name: RepositoryName, config: Config, max_pages: int = MAX_PAGES
) -> Environments:
    settings = config.dataform.environments
    return Environments(api, name, settings, lambda: default_branch(api.repository(name)), max_pages)


def _workflow_configs(
    api: DataformApi, name: RepositoryName, reading: Reading
) -> tuple[WorkflowConfig, ...] | None:
    try:
        workflows = map(_workflow_config, api.workflow_configs(name))
    except SyncError as error:
        message = f"Its workflow configurations were not read, so those in the catalog stay. {error}"
        reading.warn(Code.LISTING_INCOMPLETE, str(name), message)
        return None
    return tuple(sorted(workflows, key=lambda workflow: workflow.id))


def _release_config(config: Message) -> ReleaseConfig:
    overrides = ((to_camel(name), getattr(config.code_compilation_config, name)) for name in _SHOWN_OVERRIDES)
    return ReleaseConfig(
        id=last_segment(config.name),
        git_commitish=config.git_commitish or None,
        schedule=config.cron_schedule or None,
        time_zone=config.time_zone or None,
        disabled=config.disabled,
        overrides=tuple((name, value) for name, value in overrides if value),
    )


def _workflow_config(config: Message) -> WorkflowConfig:
    selection = config.invocation_config
    targets = ((target.database, target.schema, target.name) for target in selection.included_targets)
    return WorkflowConfig(
        id=last_segment(config.name),
        release_config=last_segment(config.release_config) or None,
        schedule=config.cron_schedule or None,
        time_zone=config.time_zone or None,
        disabled=config.disabled,
        targets=tuple(".".join(filter(None, parts)) for parts in targets),
        tags=tuple(selection.included_tags),
        with_dependencies=selection.transitive_dependencies_included,
        with_dependents=selection.transitive_dependents_included,
    )
