"""The properties of a repository's own entity."""

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import Entity
from dataform_catalog.catalog.properties import Updates, join
from dataform_catalog.dataform.snapshot import ReleaseConfig, WorkflowConfig
from dataform_catalog.project.pipeline import Pipeline
from dataform_catalog.publish.owners import Claimants


def repository_properties(pipeline: Pipeline, stored: Entity, claimants: Claimants) -> Updates:
    snapshot = pipeline.snapshot
    # One that moved to another location has the same entity, and the cleanup must still find it.
    former = {
        *properties.repositories(stored.properties, properties.REPOSITORY),
        *properties.repositories(stored.properties, properties.FORMER_REPOSITORIES),
    }
    updates = {
        properties.FORMER_REPOSITORIES: join(former - claimants.builders),
        properties.REPOSITORY: str(snapshot.repository),
        "dataformDisplayName": snapshot.display_name,
        "dataformLocation": snapshot.repository.location,
        "dataformGitUrl": snapshot.git_url,
        "dataformDefaultBranch": snapshot.default_branch,
        "dataformRepositoryKind": "BigQuery pipeline" if snapshot.is_pipeline else "Dataform repository",
        properties.MISSING_SINCE: None,
    }
    if snapshot.environments or snapshot.release_configs or not snapshot.hosted:
        # With neither, the empty list of release configurations may be an outage.
        updates["dataformReleaseConfigs"] = join(map(_release_line, snapshot.release_configs), "\n")
    if snapshot.workflow_configs is not None or not snapshot.hosted:
        updates["dataformWorkflowConfigs"] = join(map(_workflow_line, snapshot.workflow_configs or ()), "\n")
    missed_one = any(map(pipeline.config.dataform.environments.selects, snapshot.unread))
    if snapshot.environments and not (missed_one and "dataformCoreVersion" in stored.properties):
        last = max(
            snapshot.environments, key=lambda read: read.compiled_at.timestamp() if read.compiled_at else 0
        )
        updates |= {"dataformLastCompiledCommit": last.commit, "dataformCoreVersion": last.core_version}
    return updates


def _release_line(release: ReleaseConfig) -> str:
    git = release.git_commitish and f"git={release.git_commitish}"
    return _line(release, git, *(f"{name}={value}" for name, value in release.overrides))


def _workflow_line(workflow: WorkflowConfig) -> str:
    return _line(
        workflow,
        workflow.release_config and f"release={workflow.release_config}",
        f"targets={join(workflow.targets)}" if workflow.targets else None,
        f"tags={join(workflow.tags)}" if workflow.tags else None,
        None if workflow.targets or workflow.tags else "all actions",
        "with dependencies" if workflow.with_dependencies else None,
        "with dependents" if workflow.with_dependents else None,
    )


def _line(config: ReleaseConfig | WorkflowConfig, source: str | None, *rest: str | None) -> str:
    zone = f" ({config.time_zone})" if config.time_zone else ""
    schedule = config.schedule and f"schedule={config.schedule}{zone}"
    parts = filter(None, (source, schedule, "disabled" if config.disabled else None, *rest))
    return f"{config.id}: {'; '.join(parts)}".removesuffix(": ")
