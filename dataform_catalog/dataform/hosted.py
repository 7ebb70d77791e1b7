"""Reads one repository through the Dataform API."""

from pydantic.alias_generators import to_camel

from dataform_catalog.config import Config
from dataform_catalog.dataform.api import DataformApi, Message, last_segment
from dataform_catalog.dataform.compilation import Reading
from dataform_catalog.dataform.environments import Compilations, Orchestrated, Released
from dataform_catalog.dataform.redaction import without_credentials
from dataform_catalog.dataform.runs import recent_runs
from dataform_catalog.dataform.snapshot import ActionRun, ReleaseConfig, Snapshot, WorkflowConfig
from dataform_catalog.diagnostics import Code
from dataform_catalog.errors import SyncError
from dataform_catalog.names import RepositoryName

_PIPELINE_LABEL = "bigquery-workflow"
_BRANCH_WITHOUT_A_REMOTE = "main"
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
    remote = repository.git_remote_settings
    default_branch = remote.effective_default_branch or remote.default_branch or None
    release_configs = sorted(api.release_configs(name), key=lambda release: last_segment(release.name))
    compilations, settings, reading = Compilations(api, name), config.dataform.environments, Reading()
    source = (
        Released(compilations, release_configs)
        if release_configs
        else Orchestrated(compilations, default_branch or _BRANCH_WITHOUT_A_REMOTE, settings)
    )
    source.read_into(reading, settings)
    workflows = _workflow_configs(api, name, reading)
    wants_runs = config.capabilities.run_metadata and reading.environments
    runs = _runs(compilations, source, workflows or (), reading) if wants_runs else ()
    return Snapshot(
        repository=name,
        environments=tuple(reading.environments),
        unread=frozenset(reading.unread),
        hosted=True,
        display_name=repository.display_name or None,
        is_pipeline=_PIPELINE_LABEL in repository.labels,
        git_url=without_credentials(remote.url) or None,
        default_branch=default_branch,
        release_configs=tuple(map(_release_config, release_configs)),
        workflow_configs=workflows,
        runs=runs,
        warnings=tuple(sorted(reading.warnings)),
    )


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


def _runs(
    compilations: Compilations,
    source: Released | Orchestrated,
    workflows: tuple[WorkflowConfig, ...],
    reading: Reading,
) -> tuple[ActionRun, ...]:
    """All or nothing: with the newest invocation missing, an older one would pass for the last run."""
    environments = [environment.name for environment in reading.environments]
    by_workflow = {workflow.id: workflow.release_config for workflow in workflows}
    try:
        return tuple(recent_runs(compilations, environments, by_workflow, source.environment_of))
    except SyncError as error:
        message = f"Its runs were not read, so those in the catalog stay. {error}"
        reading.warn(Code.RUN_METADATA_UNAVAILABLE, str(compilations.repository), message)
        return ()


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
