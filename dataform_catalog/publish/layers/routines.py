"""System routines: the procedures and functions that operations create."""

from collections.abc import Container, Mapping

from dataform_catalog.bigquery.metadata import RoutineMetadata, Unavailable
from dataform_catalog.catalog.objects import EntityKey, Routine
from dataform_catalog.catalog.systems import SystemMap
from dataform_catalog.names import TableName
from dataform_catalog.project.pipeline import ActionInstance, Pipeline, Role, created_routines
from dataform_catalog.publish.plan import Plan


def count_temp_routines(pipeline: Pipeline) -> int:
    """Each action counts once, however many environments have it."""
    instances = {instance.id: instance for instance in reversed(pipeline.instances)}
    return sum(
        definition.name is None for instance in instances.values() for definition in instance.definitions
    )


def plan_routines(
    pipeline: Pipeline,
    systems: SystemMap,
    stored: Container[EntityKey],
    metadata: Mapping[TableName, RoutineMetadata | Unavailable],
) -> Plan:
    """Only adds: a stored routine may be a crawl's, and nothing tells."""
    plan = Plan()
    routines = {systems.key(name): (name, *created) for name, created in created_routines(pipeline).items()}
    for key, (name, instance, definition) in routines.items():
        if key in stored:
            plan.unchanged += 1
        elif key.system not in systems.stored:
            plan.lacks("project_systems", key.system)
        elif isinstance(answer := metadata[name], RoutineMetadata) or not instance.action.disabled:
            known = answer if isinstance(answer, RoutineMetadata) else RoutineMetadata(definition.type)
            description = _documented(instance, name) or known.description or definition.description
            plan.put(
                None, Routine(key, definition.type, known.definition or definition.statement, description)
            )
    return plan


def _documented(instance: ActionInstance, routine: TableName) -> str | None:
    """An operation's description is its routine's, unless it creates several or builds a table."""
    is_only_one = (
        instance.role is Role.PROCESS and sum(other.name is not None for other in instance.definitions) == 1
    )
    return instance.action.description if is_only_one or routine == instance.action.target else None
