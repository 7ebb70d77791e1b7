"""Another repository's gaps and reads, on a table that this one wins from it.

If the loser still builds the table, they move to the loser's own entity. That is where it puts them when it
syncs second, so the order of syncs makes no difference. Either way its index no longer lists the table.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import Entity
from dataform_catalog.catalog.properties import with_properties
from dataform_catalog.names import RepositoryName
from dataform_catalog.project.graph import Action
from dataform_catalog.project.graph.action_facts import merge_environments
from dataform_catalog.project.graph.encoding import (
    Index,
    decode_actions,
    decode_index,
    encode_actions,
    short_key,
)
from dataform_catalog.project.graph.table_names import scope_of
from dataform_catalog.publish.plan import Plan
from dataform_catalog.publish.subjects import OURS, Subject

_BEFORE_THE_TABLES = -1


def plan_handover(
    plan: Plan, subjects: list[Subject], entity_of: Callable[[RepositoryName], Entity | None]
) -> None:
    won: defaultdict[RepositoryName, list[Subject]] = defaultdict(list)
    for subject in subjects:
        if subject.case in OURS and subject.stored:
            for former in properties.repositories(subject.stored.properties, properties.REPOSITORY):
                if former != subject.claimants.owner:
                    won[former].append(subject)
    for loser, tables in sorted(won.items()):
        entity = entity_of(loser)
        # Repositories that differ only in their location share one entity, which has its own plan.
        if entity is None or any(entity.key == subject.key for subject in subjects):
            continue
        index = decode_index(entity.properties)
        if index and index.scope == loser.scope and any(index.lists(table.key) for table in tables):
            plan.put(entity, _after_losing(tables, loser, entity, index), _BEFORE_THE_TABLES)


def _after_losing(tables: list[Subject], loser: RepositoryName, entity: Entity, index: Index) -> Entity:
    moved = [
        replace(action, environments=(environment,))
        for table in tables
        if loser in table.claimants.builders
        for action in _actions_on(table.stored, loser)
        for environment in action.environments
        if action.has_more_than_flows and index.lists(table.key, environment)
    ]
    lost = {short_key(table.key) for table in tables}
    listed = {environment: keys - lost for environment, keys in index.entities.items()}
    for action in moved:
        listed[action.environments[0]] |= {short_key(entity.key)}
    updates = {
        **encode_actions(merge_environments((*_actions_on(entity, loser), *moved))),
        properties.GAPS_AND_READS_INDEX: index.model_copy(update={"entities": listed}).text,
    }
    return with_properties(entity, updates)


def _actions_on(entity: Entity | None, repository: RepositoryName) -> Iterator[Action]:
    stored = decode_actions(entity.properties) if entity else None
    return (action for action in stored or () if scope_of(action.id) == repository.scope)
