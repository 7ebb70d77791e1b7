"""Which of the gaps and reads in a catalog still hold.

An entity outlives its action, and nobody writes to it afterwards. So each repository keeps an index of the
entities whose gaps and reads it still stands by, on its own entity or, failing that, on one of its tables.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Set
from dataclasses import replace

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import Entity
from dataform_catalog.config import Config
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.names import SCOPE_PREFIX
from dataform_catalog.project.graph.encoding import Index, decode_actions, decode_index, decode_own_action
from dataform_catalog.project.graph.gaps import gap, of_repository
from dataform_catalog.project.graph.records import Action
from dataform_catalog.project.graph.table_names import TableNames, split_action_id
from dataform_catalog.project.pipeline import REPOSITORY_TYPE


class StoredActions:
    def __init__(self, entities: list[Entity], names: TableNames, config: Config) -> None:
        self._entities = sorted(entities, key=lambda entity: entity.key)
        self._names = names
        self._config = config
        self._with_entity = {
            repository.scope
            for entity in entities
            if entity.type == REPOSITORY_TYPE
            for repository in properties.repositories(entity.properties, properties.REPOSITORY)
        }
        found: defaultdict[str, list[tuple[Entity, Index]]] = defaultdict(list)
        for entity in self._entities:
            if index := decode_index(entity.properties):
                found[index.scope].append((entity, index))
        self._indexes = {scope: self._newest(indexes) for scope, indexes in found.items()}

    def current(self) -> Iterator[Action]:
        for entity in self._entities:
            listed = decode_actions(entity.properties)
            for action in listed or ():
                if environments := self._standing(entity, action):
                    yield replace(action, environments=environments)
            if own := decode_own_action(self._names.of(entity.key), entity):
                yield (
                    own
                    if listed is None and self._is_only_word(entity, own)
                    else replace(own, gaps=(), inputs=())
                )

    def gaps(self, of_flows: Set[str], of_checks: Set[str]) -> Iterator[Diagnostic]:
        """Those of whole repositories, given the action ids that flows and checks name."""
        without_flows = self._with_entity - {split_action_id(id_)[0] for id_ in of_flows}
        for scope, indexes in sorted(self._indexes.items()):
            if any(index.faulty for _, index in indexes):
                yield of_repository(Code.COMPILATION_ERRORS, scope)
            if any(index.has_unknown_actions for _, index in indexes):
                yield of_repository(Code.ACTION_NOT_SUPPORTED, scope)
            if scope in without_flows and any(index.has_flows for _, index in indexes):
                yield of_repository(Code.FLOWS_NOT_CATALOGED, scope)
            if not any(index.entities for _, index in indexes):
                yield of_repository(Code.NO_ENVIRONMENT, scope)
        if self._config.capabilities.lineage:
            for scope in sorted(self._with_entity - self._indexes.keys()):
                yield of_repository(Code.READS_NOT_CATALOGED, scope)
        if not (self._config.capabilities.process_layer and self._with_entity):
            yield from self._uncataloged_operations(of_flows | of_checks)

    def _uncataloged_operations(self, action_ids: Iterable[str]) -> Iterator[Diagnostic]:
        placed = {
            scope for scope, ((entity, _), *_) in self._indexes.items() if entity.type != REPOSITORY_TYPE
        }
        scopes = {split_action_id(id_)[0] for id_ in action_ids if id_.startswith(SCOPE_PREFIX)}
        for entity in self._entities:
            for name in (properties.REPOSITORY, properties.DECLARED_BY):
                scopes.update(one.scope for one in properties.repositories(entity.properties, name))
        ids = {scope.rpartition("/")[2] for scope in scopes}
        unplaced = {scope.rpartition("/")[2] for scope in scopes - placed}
        if not self._config.capabilities.process_layer:
            # A repository of operations alone leaves no mark in the catalog.
            unplaced |= {one.name.rpartition("/")[2] for one in self._config.dataform.local} - ids
            unplaced |= {f"any repository of {project}" for project in self._config.dataform.projects}
        if unplaced:
            yield replace(gap(Code.OPERATIONS_NOT_CATALOGED), subject=properties.join(unplaced))

    def is_indexed(self, action_id: str, environments: Collection[str]) -> bool:
        """Whether these environments of the action's repository have been synced since the first release."""
        indexes = self._indexes.get(split_action_id(action_id)[0], ())
        return bool(environments) and all(
            any(name in one.entities for _, one in indexes) for name in environments
        )

    def _newest(self, indexes: list[tuple[Entity, Index]]) -> list[tuple[Entity, Index]]:
        """An index on a table lists all its repository's, so it tells that an earlier one's is gone."""
        wanted = self._config.capabilities.process_layer
        indexes = [one for one in indexes if (one[0].type == REPOSITORY_TYPE) == wanted] or indexes
        newest = [
            (entity, index)
            for entity, index in indexes
            if not any(index.lists(other.key) and not its.lists(entity.key) for other, its in indexes)
        ]
        return newest or indexes

    def _standing(self, entity: Entity, action: Action) -> tuple[str, ...]:
        """The environments in which the repository still stands by what this entity says of the action."""
        scope = split_action_id(action.id)[0]
        if scope not in self._indexes:
            return action.environments if scope in self._with_entity else ()
        indexes = [index for _, index in self._indexes[scope]]
        return tuple(
            name for name in action.environments if any(one.lists(entity.key, name) for one in indexes)
        )

    def _is_only_word(self, entity: Entity, action: Action) -> bool:
        """Whether the bare codes of the first release are all that is known of the action's gaps."""
        return not self.is_indexed(action.id, action.environments) or bool(self._standing(entity, action))
