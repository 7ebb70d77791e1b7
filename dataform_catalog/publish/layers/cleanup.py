"""The optional cleanup: what Dataform no longer has is marked, and removed after a grace period."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import NamedTuple, Self

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import Check, Entity, Flow
from dataform_catalog.catalog.properties import with_properties
from dataform_catalog.config import Config
from dataform_catalog.names import RepositoryName
from dataform_catalog.project.pipeline import PROCESS_TYPES, REPOSITORY_TYPE, Pipeline, Role
from dataform_catalog.publish.guard import (
    Guard,
    allows_entity,
    is_due,
    is_filtered_out,
    is_switched_off,
    is_written_by,
    missing_since,
)
from dataform_catalog.publish.layers.quality_checks import disabled, environment_of
from dataform_catalog.publish.plan import Plan, table_of

# The repository's entity goes last: it is how the next run finds what an interrupted one left.
_COLUMN_FLOWS, _TABLE_FLOWS, _PROCESSES, _REPOSITORY = range(4)

AllFlows = Callable[[], Iterable[Flow]]
"""Reads every flow in the catalog, which is worth its cost only when an entity is about to go."""


def plan_process_cleanup(
    pipeline: Pipeline, guard: Guard, stored: list[Entity], all_flows: AllFlows, now: datetime
) -> Plan:
    """For the operations and notebooks that a repository has deleted."""
    plan = Plan()
    current = {instance.entity.name for instance in pipeline.instances if instance.role is Role.PROCESS}
    ours = _process_entities(stored, pipeline.repository)
    stale = [
        entity
        for entity in ours
        if entity.key.name not in current
        and not guard.keeping_objects(plan, properties.split(entity.properties, properties.ENVIRONMENTS))
    ]
    if guard.allows_share(plan, "process entities", stale=len(stale), stored=ours):
        _retire_entities(plan, stale, pipeline.config, all_flows, now)
    return plan


class Remains(NamedTuple):
    """What a repository that is gone left behind, less what filters and capabilities leave out."""

    entities: list[Entity]
    flows: list[Flow]
    checks: list[Check]

    @classmethod
    def of(
        cls,
        repository: RepositoryName,
        config: Config,
        dataform_system: str,
        entities: list[Entity],
        flows: list[Flow],
        checks: list[Check],
    ) -> Self:
        def is_left_out(stored: Entity | Flow | Check) -> bool:
            is_off = isinstance(stored, Flow) and is_switched_off(stored, config, dataform_system)
            return is_off or is_filtered_out(stored, config)

        flows = [flow for flow in flows if is_written_by(flow, repository)]
        needed = {table_of(flow) for flow in flows if is_left_out(flow)}
        return cls(
            [entity for entity in _process_entities(entities, repository) if not is_left_out(entity)],
            [
                flow
                for flow in flows
                if not (is_left_out(flow) if flow.target.field else table_of(flow) in needed)
            ],
            [check for check in checks if check.enabled and environment_of(check) and not is_left_out(check)],
        )


def plan_gone_repository(config: Config, remains: Remains, all_flows: AllFlows, now: datetime) -> Plan:
    plan = Plan()
    removed = {flow.name for flow in remains.flows if is_due(flow, config, now)}
    for flow in remains.flows:
        if flow.name in removed:
            plan.remove(flow, _COLUMN_FLOWS if flow.target.field else _TABLE_FLOWS)
        else:
            _mark(plan, flow, now)
    for check in remains.checks:
        if is_due(check, config, now):
            plan.put(check, disabled(check))
        else:
            _mark(plan, check, now)
    _retire_entities(
        plan,
        remains.entities,
        config,
        lambda: (flow for flow in all_flows() if flow.name not in removed),
        now,
    )
    return plan


def _process_entities(stored: list[Entity], repository: RepositoryName) -> list[Entity]:
    types = (REPOSITORY_TYPE, *PROCESS_TYPES.values())
    return [entity for entity in stored if entity.type in types and is_written_by(entity, repository)]


def _retire_entities(
    plan: Plan, entities: list[Entity], config: Config, all_flows: AllFlows, now: datetime
) -> None:
    due = {entity.key for entity in entities if is_due(entity, config, now)}
    flows = [flow for flow in all_flows() if {flow.source.entity, flow.target.entity} & due] if due else []
    for entity in entities:
        if entity.key in due and allows_entity(plan, entity, flows):
            plan.remove(entity, _REPOSITORY if entity.type == REPOSITORY_TYPE else _PROCESSES)
        else:
            _mark(plan, entity, now)


def _mark(plan: Plan, stored: Flow | Entity | Check, now: datetime) -> None:
    since = properties.timestamp(missing_since(stored, now))
    plan.put(stored, with_properties(stored, {properties.MISSING_SINCE: since}))
