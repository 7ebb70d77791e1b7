"""For each entity of a repository: what is stored, who owns it, and which action speaks for it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import Entity, EntityKey
from dataform_catalog.catalog.systems import SystemMap
from dataform_catalog.names import TableName, environment_order
from dataform_catalog.project.model import Project, TableFacts
from dataform_catalog.project.pipeline import ActionInstance, Pipeline, Role, repository_entity
from dataform_catalog.publish.owners import Claimants, Owners


@dataclass(frozen=True, slots=True)
class Subject:
    key: EntityKey
    name: TableName
    stored: Entity | None
    facts: TableFacts | None
    """None for a process entity."""
    claimants: Claimants
    is_ours: bool
    """Whether this repository owns it, or nobody does."""
    instances: tuple[ActionInstance, ...]
    """The instances that build it; if none does, those that declare it. None for a table only mentioned."""
    environments: frozenset[str]
    """Those of `instances`, and those that had it and were not read whole."""
    voice: ActionInstance | None
    """The instance whose values are written. None when the winning environment was not read."""

    @property
    def is_built(self) -> bool:
        return any(instance.role is not Role.DECLARER for instance in self.instances)

    @property
    def is_new(self) -> bool:
        """Whether no job but this one has cataloged it, and this one has not finished."""
        return self.stored is None or self.has(properties.COLUMNS_PENDING) or self.is_inferred

    @property
    def is_inferred(self) -> bool:
        if not (self.facts and self.facts.inferred):
            return False
        return self.stored is None or self.has(properties.INFERRED)

    @property
    def is_writable(self) -> bool:
        """A table that we do not build and cannot read is left as another job stored it."""
        return self.is_built or self.is_new or self.facts is None or self.facts.metadata is not None

    @property
    def is_described_by_us(self) -> bool:
        """A table that nobody claims can get BigQuery's description from any repository that mentions it."""
        return self.is_ours and (self.voice is not None or self.claimants.owner is None)

    def has(self, name: str) -> bool:
        return self.stored is not None and name in self.stored.properties


def entity_keys(project: Project, systems: SystemMap) -> dict[TableName, EntityKey]:
    pipeline = project.pipeline
    names = set(project.tables)
    if pipeline.config.capabilities.process_layer:
        names.add(repository_entity(pipeline.repository))
        names.update(instance.entity for instance in pipeline.instances if instance.role is Role.PROCESS)
    return {name: project.key(systems, name) for name in sorted(names)}


def find_subjects(
    project: Project, systems: SystemMap, stored: Mapping[EntityKey, Entity], owners: Owners
) -> list[Subject]:
    pipeline = project.pipeline
    keys = entity_keys(project, systems)
    claimants = owners.claimants(keys, stored, systems)
    instances: defaultdict[EntityKey, list[ActionInstance]] = defaultdict(list)
    for instance in pipeline.instances:
        if instance.role is not Role.NONE and instance.entity in keys:
            instances[keys[instance.entity]].append(instance)
    subjects = []
    for key, name in {key: name for name, key in keys.items()}.items():
        ours = [instance for instance in instances[key] if instance.role is not Role.DECLARER] or instances[
            key
        ]
        environments, voice = _choose_voice(pipeline, ours, stored.get(key))
        name = project.spell((voice or ours[0]).entity if ours else name)
        is_ours = claimants[key].owner in (pipeline.repository, None)
        facts = project.tables.get(name)
        subjects.append(
            Subject(
                key, name, stored.get(key), facts, claimants[key], is_ours, tuple(ours), environments, voice
            )
        )
    return subjects


def _choose_voice(
    pipeline: Pipeline, instances: list[ActionInstance], stored: Entity | None
) -> tuple[frozenset[str], ActionInstance | None]:
    if not instances:
        return frozenset(), None
    is_declared = instances[0].role is Role.DECLARER
    if is_declared and _unread_environments(pipeline, stored, properties.ENVIRONMENTS):
        return frozenset(), None  # An environment that was not read may still build it.
    kept = _unread_environments(
        pipeline, stored, properties.DECLARED_IN if is_declared else properties.ENVIRONMENTS
    )
    environments = frozenset(kept | {instance.environment.name for instance in instances})
    winner = min(environments, key=environment_order)
    return environments, instances[0] if instances[0].environment.name == winner else None


def _unread_environments(pipeline: Pipeline, stored: Entity | None, name: str) -> set[str]:
    """The environments that this repository listed in the property, and did not read whole this time."""
    action_id = stored.properties.get(properties.ACTION_ID, "") if stored else ""
    if stored is None or not action_id.startswith(f"{pipeline.repository.scope}:"):
        return set()
    return set(filter(pipeline.is_partial, properties.split(stored.properties, name)))
