"""The optional cleanup: what Dataform no longer has is marked, and removed after a grace period."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime

from dataform_catalog.catalog.objects import Check, Entity, Flow
from dataform_catalog.config import Config
from dataform_catalog.layers import properties, removal
from dataform_catalog.layers.entities import PROCESS_TYPES, REPOSITORY_TYPE
from dataform_catalog.layers.pipeline import Pipeline, Role
from dataform_catalog.layers.plan import Plan
from dataform_catalog.layers.quality_checks import disabled, environment_of
from dataform_catalog.names import RepositoryName

# The repository's entity goes last: it is how the next run finds what an interrupted one left.
_COLUMN_FLOWS, _TABLE_FLOWS, _PROCESSES, _REPOSITORY = range(4)

AllFlows = Callable[[], Iterable[Flow]]
"""Reads every flow in the catalog, which is worth its cost only when an entity is about to go."""


def plan_process_cleanup(
    pipeline: Pipeline, stored: list[Entity], all_flows: AllFlows, now: datetime
) -> Plan:
    """For the operations and notebooks that a repository has deleted."""
    plan = Plan()
    current = {step.entity.name for step in pipeline.steps if step.role is Role.PROCESS}
    ours = _process_entities(stored, pipeline.repository)
    stale = [
        entity
        for entity in ours
        if entity.key.name not in current
        and not removal.unread_environments(
            plan, pipeline, properties.split(entity.properties, properties.ENVIRONMENTS)
        )
    ]
    if removal.allows_objects(plan, pipeline, "process entities", stale=len(stale), own=len(ours)):
        _retire_entities(plan, stale, pipeline.config, all_flows, now)
    return plan


def plan_gone_repository(
    repository: RepositoryName,
    config: Config,
    stored: tuple[list[Entity], list[Flow], list[Check]],
    all_flows: AllFlows,
    now: datetime,
) -> Plan:
    plan = Plan()
    entities, flows, checks = stored
    flows = [flow for flow in flows if removal.is_written_by(flow, repository)]
    left_out = {
        flow.name
        for flow in flows
        if removal.is_switched_off(flow, config) or removal.is_filtered_out(flow, config)
    }
    # A column flow that stays needs its table flow.
    needed = {_tables_of(flow) for flow in flows if flow.name in left_out}
    removed = set()
    for flow in flows:
        if flow.name in left_out or (not flow.target.field and _tables_of(flow) in needed):
            continue
        if removal.is_due(flow, config, now):
            plan.remove(flow, _COLUMN_FLOWS if flow.target.field else _TABLE_FLOWS)
            removed.add(flow.name)
        else:
            _mark(plan, flow, now)
    entities = [
        entity
        for entity in _process_entities(entities, repository)
        if not removal.is_filtered_out(entity, config)
    ]
    _retire_entities(
        plan, entities, config, lambda: (flow for flow in all_flows() if flow.name not in removed), now
    )
    if removed or any(removal.is_due(entity, config, now) for entity in entities):
        for check in checks:
            if (environment := environment_of(check)) and config.dataform.environments.selects(environment):
                plan.put(check, disabled(check))
    return plan


def _process_entities(stored: list[Entity], repository: RepositoryName) -> list[Entity]:
    types = (REPOSITORY_TYPE, *PROCESS_TYPES.values())
    return [entity for entity in stored if entity.type in types and removal.is_written_by(entity, repository)]


def _retire_entities(
    plan: Plan, entities: list[Entity], config: Config, all_flows: AllFlows, now: datetime
) -> None:
    due = {entity.key for entity in entities if removal.is_due(entity, config, now)}
    flows = [flow for flow in all_flows() if {flow.source.entity, flow.target.entity} & due] if due else []
    for entity in entities:
        if entity.key in due and removal.allows_entity(plan, entity, flows):
            plan.remove(entity, _REPOSITORY if entity.type == REPOSITORY_TYPE else _PROCESSES)
        else:
            _mark(plan, entity, now)


def _mark(plan: Plan, stored: Flow | Entity, now: datetime) -> None:
    since = properties.timestamp(removal.missing_since(stored, now))
    plan.put(stored, replace(stored, properties={**stored.properties, properties.MISSING_SINCE: since}))


def _tables_of(flow: Flow) -> tuple[object, ...]:
    return flow.properties[properties.ACTION_ID], flow.source.entity, flow.target.entity
