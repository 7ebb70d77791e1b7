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
from dataform_catalog.project.graph.action_facts import actions_of, entity_name, in_environments
from dataform_catalog.project.graph.encoding import Index, decode_actions, decode_index, encode_actions
from dataform_catalog.project.graph.table_names import split_action_id
from dataform_catalog.project.model import Project
from dataform_catalog.publish.guard import Guard
from dataform_catalog.publish.subjects import OURS, Case, Subject, main_entity


class GapsAndReads:
    def __init__(self, project: Project, guard: Guard, subjects: list[Subject]) -> None:
        self._pipeline = project.pipeline
        self._capabilities = project.pipeline.config.capabilities
        self._guard = guard
        self._scope = project.pipeline.repository.scope
        self._owned = [subject for subject in subjects if subject.case in OURS]
        self._main = main_entity(subjects)
        self._built = {entity_name(one.name): one for one in self._owned if one.is_built}
        self._placed: defaultdict[EntityKey, list[Action]] = defaultdict(list)
        self._stored = [
            action
            for subject in self._owned
            if subject.stored
            for action in decode_actions(subject.stored.properties) or ()
        ]
        self._has_flows = any(
            one.trace.table_edges for instance, one in project.lineage.items() if instance.moves_data
        )
        found = list(filter(self._is_news, self._with_reads_of_unread_runs(project)))
        for action in in_environments((*found, *self._kept(found))):
            if holder := self._built.get(action.entity, self._main):
                self._placed[holder.key].append(action)

    def updates(self, subject: Subject) -> Updates:
        if not self._capabilities.lineage:
            return {}
        actions = self._placed.get(subject.key, [])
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

    def _is_news(self, action: Action) -> bool:
        """Whether it says more than its entity's other properties, which name one action and its file."""
        if not action.is_bare:
            return True
        if subject := self._built.get(action.entity):
            stored = subject.stored.properties if subject.stored else {}
            return action.id != (subject.winner.id if subject.winner else stored.get(properties.ACTION_ID))
        return action.is_process

    def _with_reads_of_unread_runs(self, project: Project) -> Iterator[Action]:
        """Run history that was not read whole removes nothing."""
        stored = {(one.id, name): one.reads for one in self._stored for name in one.environments}
        unread = {
            (instance.id, instance.environment.name)
            for instance, lineage in project.lineage.items()
            if lineage.history and lineage.history.warnings
        }
        for action in actions_of(project):
            key = action.id, action.environments[0]
            reads = stored.get(key) if key in unread else None
            yield replace(action, reads=tuple(dict.fromkeys((*reads, *action.reads)))) if reads else action

    def _kept(self, found: list[Action]) -> Iterator[Action]:
        """What is stored of environments that this read may have missed some of."""
        read = {(action.id, name) for action in found for name in action.environments}
        for action in self._stored:
            is_skipped = action.kind is Kind.NOTEBOOK and not self._capabilities.notebook_lineage
            unread = action.environments if is_skipped else self._guard.keeping(action.environments)
            kept = [name for name in unread if (action.id, name) not in read]
            if kept and split_action_id(action.id)[0] == self._scope:
                yield replace(action, environments=tuple(kept))

    def _index(self, main: Subject) -> Index:
        marks: dict[str, set[str]] = {one.name: set() for one in self._pipeline.snapshot.environments}
        faulty = self._pipeline.faulty_environments
        kept: list[Index] = []
        for stored in self._stored_indexes():
            faulty = (faulty - stored.entities.keys()) | self._guard.keeping(stored.faulty)
            for name in self._guard.keeping(stored.entities):
                marks.setdefault(name, set()).update(stored.entities[name])
                kept.append(stored)
        for subject in self._owned:
            names = {name for action in self._placed.get(subject.key, ()) for name in action.environments}
            for name in names if main.case is Case.REPOSITORY else names | subject.environments:
                marks.setdefault(name, set()).add(Index.mark(subject.key))
        return Index(
            version=1,
            scope=self._scope,
            entities={name: frozenset(listed) for name, listed in marks.items()},
            faulty=frozenset(faulty),
            has_unknown_actions=self._pipeline.has_unknown_actions
            or any(one.has_unknown_actions for one in kept),
            has_flows=self._has_flows or any(one.has_flows for one in kept),
        )

    def _stored_indexes(self) -> Iterator[Index]:
        indexes = (decode_index(subject.stored.properties) for subject in self._owned if subject.stored)
        return (index for index in indexes if index and index.scope == self._scope)
