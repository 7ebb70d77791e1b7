"""Which of the gaps and reads in a catalog still hold.

An entity outlives its action, and nobody writes to it afterwards. So each repository keeps an index of the
entities whose gaps and reads are current, on its own entity or, without the process layer, on one of its
tables. The index also tells what the last sync could not read, and what it set out to write.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import Entity
from dataform_catalog.config import Config
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.names import SCOPE_PREFIX
from dataform_catalog.project.graph.checksums import Checksums
from dataform_catalog.project.graph.encoding import (
    Index,
    decode_actions,
    decode_index,
    decode_own_action,
    short_key,
)
from dataform_catalog.project.graph.gaps import gap, repository_gap
from dataform_catalog.project.graph.records import Action
from dataform_catalog.project.graph.table_names import TableNames, repository_id, scope_of
from dataform_catalog.project.pipeline import REPOSITORY_TYPE


class _StoredIndex(NamedTuple):
    holder: Entity
    content: Index

    @property
    def is_on_table(self) -> bool:
        return self.holder.type != REPOSITORY_TYPE

    def is_older_than(self, other: "_StoredIndex") -> bool:
        """An index on a table lists all its repository's tables, and the other's no longer has this one."""
        return self.content.lists(other.holder.key) and not other.content.lists(self.holder.key)


class StoredActions:
    def __init__(self, entities: list[Entity], names: TableNames, config: Config) -> None:
        self._entities = sorted(entities, key=lambda entity: entity.key)
        self._actions = {entity.key: decode_actions(entity.properties) for entity in entities}
        self._names = names
        self._config = config
        self._scopes_with_entity = {
            repository.scope
            for entity in entities
            if entity.type == REPOSITORY_TYPE
            for repository in properties.repositories(entity.properties, properties.REPOSITORY)
        }
        self._owned: defaultdict[str, set[str]] = defaultdict(set)
        """By scope, the short keys of a repository's entities."""
        self._holding: defaultdict[str, set[str]] = defaultdict(set)
        """By scope, the short keys of the entities that hold a repository's gaps and reads."""
        found: defaultdict[str, list[_StoredIndex]] = defaultdict(list)
        for entity in self._entities:
            if action_id := entity.properties.get(properties.ACTION_ID):
                self._owned[scope_of(action_id)].add(short_key(entity.key))
            for action in self._actions[entity.key] or ():
                self._holding[scope_of(action.id)].add(short_key(entity.key))
            if index := decode_index(entity.properties):
                found[index.scope].append(_StoredIndex(entity, index))
        self._indexes = {scope: self._newest(indexes) for scope, indexes in found.items()}

    def current(self) -> Iterator[Action]:
        for entity in self._entities:
            stored = self._actions[entity.key]
            for action in stored or ():
                if environments := self._current_environments(entity, action):
                    yield replace(action, environments=environments)
            if own := decode_own_action(self._names.of(entity.key), entity):
                needs_codes = stored is None and self._may_be_current(entity, own)
                yield own if needs_codes else replace(own, gaps=(), inputs=())

    def repository_gaps(
        self, action_ids: Iterable[str], checksums: Mapping[tuple[str, str], Checksums]
    ) -> Iterator[Diagnostic]:
        """`action_ids` and `checksums` are those of the catalog's flows and checks."""
        # The cleanup removes the flows of a repository that is gone, but no index from a table.
        present = self._scopes_with_entity | {scope for scope, _ in checksums}
        for scope, indexes in sorted(self._indexes.items()):
            codes = {code for one in indexes for code in _codes_of_last_sync(one.content)}
            if scope in present and all(_lacks_flows(one.content, checksums) for one in indexes):
                codes.add(Code.FLOWS_NOT_CATALOGED)
            if all(map(self._has_lost_reads, indexes)):
                codes.add(Code.READS_NOT_CATALOGED)
            yield from (repository_gap(code, scope) for code in sorted(codes))
        if self._config.capabilities.lineage:
            for scope in sorted(self._scopes_with_entity - self._indexes.keys()):
                yield repository_gap(Code.READS_NOT_CATALOGED, scope)
        if not (self._config.capabilities.process_layer and self._scopes_with_entity):
            yield from self._uncataloged_operations(action_ids)

    def is_indexed(self, action_id: str, environments: Collection[str]) -> bool:
        """Whether these environments of the action's repository have been synced since the first release."""
        indexes = self._indexes.get(scope_of(action_id), ())
        return bool(environments) and all(
            any(name in one.content.entities for one in indexes) for name in environments
        )

    def _newest(self, indexes: list[_StoredIndex]) -> list[_StoredIndex]:
        """A repository leaves an index behind when its first table goes, or the process layer is switched."""
        process_layer = self._config.capabilities.process_layer
        indexes = [one for one in indexes if one.is_on_table != process_layer] or indexes
        return [one for one in indexes if not any(map(one.is_older_than, indexes))] or indexes

    def _current_environments(self, entity: Entity, action: Action) -> tuple[str, ...]:
        """Those in which what this entity says of the action still holds."""
        scope = scope_of(action.id)
        if scope not in self._indexes:
            return action.environments if scope in self._scopes_with_entity else ()
        indexes = [one.content for one in self._indexes[scope]]
        return tuple(
            name for name in action.environments if any(index.lists(entity.key, name) for index in indexes)
        )

    def _may_be_current(self, entity: Entity, action: Action) -> bool:
        is_indexed = self.is_indexed(action.id, action.environments)
        return not is_indexed or bool(self._current_environments(entity, action))

    def _has_lost_reads(self, index: _StoredIndex) -> bool:
        """Whether an entity that it lists was never written, or was since edited or won by another."""
        scope = index.content.scope
        held = self._holding[scope] | self._owned[scope] if index.is_on_table else self._holding[scope]
        return any(keys - held for keys in index.content.entities.values())

    def _uncataloged_operations(self, action_ids: Iterable[str]) -> Iterator[Diagnostic]:
        scopes = {scope_of(id_) for id_ in action_ids if id_.startswith(SCOPE_PREFIX)}
        for entity in self._entities:
            for name in (properties.REPOSITORY, properties.DECLARED_BY):
                scopes.update(one.scope for one in properties.repositories(entity.properties, name))
        with_table = {scope for scope, indexes in self._indexes.items() if indexes[0].is_on_table}
        uncataloged = set(map(repository_id, scopes - with_table))
        if not self._config.capabilities.process_layer:
            # A repository of operations alone leaves nothing in the catalog.
            configured = {repository_id(one.name) for one in self._config.dataform.local}
            uncataloged |= configured - set(map(repository_id, scopes))
            uncataloged |= {f"any repository of {project}" for project in self._config.dataform.projects}
        if uncataloged:
            yield replace(gap(Code.OPERATIONS_NOT_CATALOGED), subject=properties.join(uncataloged))


def _codes_of_last_sync(index: Index) -> Iterator[Code]:
    if index.environments_with_errors:
        yield Code.COMPILATION_ERRORS
    if index.has_unknown_actions:
        yield Code.ACTION_NOT_SUPPORTED
    if index.has_unknown_environment or not index.entities:
        yield Code.NO_ENVIRONMENT


def _lacks_flows(index: Index, stored: Mapping[tuple[str, str], Checksums]) -> bool:
    return any(
        stored.get((index.scope, environment), Checksums()).lack_some_of(found)
        for environment, found in index.checksums.items()
    )
