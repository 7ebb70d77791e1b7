"""System routines: the procedures and functions that operations create."""

from collections.abc import Container, Mapping

from dataform_catalog.bigquery.metadata import RoutineMetadata, Unavailable
from dataform_catalog.catalog.objects import EntityKey, Routine
from dataform_catalog.lineage.result import Definition
from dataform_catalog.names import TableName
from dataform_catalog.project.pipeline import Pipeline, Role, Step
from dataform_catalog.publish.layers.project_systems import SystemMap
from dataform_catalog.publish.plan import Plan


def created_routines(pipeline: Pipeline) -> dict[TableName, tuple[Step, Definition]]:
    routines: dict[TableName, tuple[Step, Definition]] = {}
    for step in pipeline.steps:
        for definition in step.definitions:
            if definition.name and definition.type != "MODEL":
                routines.setdefault(definition.name, (step, definition))
    return routines


def count_temp_routines(pipeline: Pipeline) -> int:
    """Each action counts once, however many environments have it."""
    steps = {step.id: step for step in reversed(pipeline.steps)}
    return sum(definition.name is None for step in steps.values() for definition in step.definitions)


def plan_routines(
    pipeline: Pipeline,
    systems: SystemMap,
    stored: Container[EntityKey],
    metadata: Mapping[TableName, RoutineMetadata | Unavailable],
) -> Plan:
    """Only adds: a stored routine may be a crawl's, and nothing tells."""
    plan = Plan()
    routines = {systems.key(name): (name, *created) for name, created in created_routines(pipeline).items()}
    for key, (name, step, definition) in routines.items():
        if key in stored:
            plan.unchanged += 1
        elif key.system not in systems.stored:
            plan.lacks("project_systems", key.system)
        elif isinstance(answer := metadata[name], RoutineMetadata) or not step.action.disabled:
            known = answer if isinstance(answer, RoutineMetadata) else RoutineMetadata(definition.type)
            description = _documented(step, name) or known.description or definition.description
            plan.put(
                None, Routine(key, definition.type, known.definition or definition.statement, description)
            )
    return plan


def _documented(step: Step, routine: TableName) -> str | None:
    """An operation's description is its routine's, unless it creates several or builds a table."""
    is_only_one = step.role is Role.PROCESS and sum(other.name is not None for other in step.definitions) == 1
    return step.action.description if is_only_one or routine == step.action.target else None
