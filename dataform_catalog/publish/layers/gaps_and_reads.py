"""What flows cannot say of an action: its gaps, and the reads that feed no table.

They go on the action's entity. If it has none, or another repository owns that, they go on the repository's
main entity, which also holds the index that `project/graph/stored_actions.py` explains.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import EntityKey
from dataform_catalog.catalog.properties import Updates, join
from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.project.graph import Action
from dataform_catalog.project.graph.action_facts import actions_of, entity_name, merge_environments
from dataform_catalog.project.graph.checksums import Checksums, checksums_of_project
from dataform_catalog.project.graph.encoding import (
    Index,
    decode_actions,
    decode_index,
    encode_actions,
    short_key,
)
from dataform_catalog.project.graph.table_names import scope_of
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import is_skipped_notebook
from dataform_catalog.publish.guard import Guard
from dataform_catalog.publish.subjects import OURS, Case, Subject, main_entity


class GapsAndReads:
    def __init__(self, project: Project, guard: Guard, subjects: list[Subject]) -> None:
        self._project = project
        self._pipeline = project.pipeline
        self._capabilities = project.pipeline.config.capabilities
        self._guard = guard
        self._scope = project.pipeline.repository.scope
        self._owned = [subject for subject in subjects if subject.case in OURS]
        self._main = main_entity(subjects)
        self._built = {entity_name(one.name): one for one in self._owned if one.is_built}
        self._stored_actions = [
            action
            for subject in self._owned
            if subject.stored
            for action in decode_actions(subject.stored.properties) or ()
        ]
        self._by_holder: defaultdict[EntityKey, list[Action]] = defaultdict(list)
        found = list(filter(self._is_worth_storing, self._found_actions()))
        for action in merge_environments((*found, *self._kept_actions(found))):
            if holder := self._built.get(action.entity, self._main):
                self._by_holder[holder.key].append(action)

    def updates(self, subject: Subject) -> Updates:
        if not self._capabilities.lineage:
            return {}
        actions = self._by_holder.get(subject.key, [])
        own = [
            action
            for action in actions
            if self._built.get(action.entity) is subject and action.kind is not Kind.ASSERTION
        ]
        return {
            **encode_actions(actions),
            properties.GAPS: join(gap.code for action in own for gap in action.gaps),
            properties.GAP_INPUTS: join(name for action in own for name in action.inputs),
            properties.GAPS_AND_READS_INDEX: self._index(subject).text if subject is self._main else None,
        }

    def _is_worth_storing(self, action: Action) -> bool:
        """Whether it says more than its entity's other properties, which name one action and its file."""
        if action.has_more_than_flows:
            return True
        if subject := self._built.get(action.entity):
            stored = subject.stored.properties if subject.stored else {}
            return action.id != (subject.winner.id if subject.winner else stored.get(properties.ACTION_ID))
        return action.is_process

    def _found_actions(self) -> Iterator[Action]:
        """One whose run history was not read whole also keeps the reads that are stored."""
        stored = {(one.id, name): one.reads for one in self._stored_actions for name in one.environments}
        with_partial_history = {
            (instance.id, instance.environment.name)
            for instance, lineage in self._project.lineage.items()
            if lineage.history and lineage.history.warnings
        }
        for action in actions_of(self._project):
            key = action.id, action.environments[0]
            if key in with_partial_history and key in stored:
                yield replace(action, reads=tuple(dict.fromkeys((*stored[key], *action.reads))))
            else:
                yield action

    def _kept_actions(self, found: list[Action]) -> Iterator[Action]:
        """What is stored of environments that this read may have missed some of."""
        read = {(action.id, name) for action in found for name in action.environments}
        for action in self._stored_actions:
            is_skipped = is_skipped_notebook(action.kind, self._capabilities)
            unread = action.environments if is_skipped else self._guard.keeping(action.environments)
            kept = [name for name in unread if (action.id, name) not in read]
            if kept and scope_of(action.id) == self._scope:
                yield replace(action, environments=tuple(kept))

    def _index(self, main: Subject) -> Index:
        pipeline, entities = self._pipeline, self._listed_entities(main)
        with_errors, has_unknown_actions = pipeline.environments_with_errors, pipeline.has_unknown_actions
        for stored in self._stored_indexes():
            for name in self._guard.keeping(stored.entities):
                entities[name] |= stored.entities[name]
                has_unknown_actions |= stored.has_unknown_actions
            # One that compiled before keeps all that it had then.
            with_errors = with_errors - stored.entities.keys()
            with_errors |= self._guard.keeping(stored.environments_with_errors)
        never_read = pipeline.snapshot.unread - entities.keys()
        return Index(
            version=1,
            scope=self._scope,
            entities={name: frozenset(keys) for name, keys in entities.items()},
            checksums=self._checksums(),
            environments_with_errors=frozenset(with_errors),
            has_unknown_actions=has_unknown_actions,
            has_unknown_environment=any(map(pipeline.config.dataform.environments.selects, never_read)),
        )

    def _checksums(self) -> dict[str, Checksums]:
        stored = {name: one for index in self._stored_indexes() for name, one in index.checksums.items()}
        checksums = {name: stored[name] for name in self._guard.keeping(stored)}
        for name, found in checksums_of_project(self._project).items():
            checksums.setdefault(name, found.keeping(stored.get(name, Checksums()), self._capabilities))
        return checksums

    def _listed_entities(self, main: Subject) -> defaultdict[str, set[str]]:
        """By environment: those that hold gaps or reads and, for an index on a table, all that are owned."""
        listed = defaultdict(set, {one.name: set[str]() for one in self._pipeline.snapshot.environments})
        for subject in self._owned:
            names = {name for action in self._by_holder.get(subject.key, ()) for name in action.environments}
            for name in names if main.case is Case.REPOSITORY else names | subject.environments:
                listed[name].add(short_key(subject.key))
        return listed

    def _stored_indexes(self) -> Iterator[Index]:
        indexes = (decode_index(subject.stored.properties) for subject in self._owned if subject.stored)
        return (index for index in indexes if index and index.scope == self._scope)
