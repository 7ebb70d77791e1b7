"""For each entity of a repository: what is stored, who claims it, and which rule of the mapping applies."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import Entity, EntityKey
from dataform_catalog.catalog.systems import SystemMap
from dataform_catalog.names import RepositoryName, TableName, environment_order
from dataform_catalog.project.model import Project, TableFacts
from dataform_catalog.project.pipeline import ActionInstance, Role, repository_entity
from dataform_catalog.publish.guard import Guard
from dataform_catalog.publish.owners import Claimants, Owners


class Case(Enum):
    UNREADABLE_DECLARATION = auto()
    """A declared or mentioned table that the catalog has and BigQuery did not give."""
    OWNED_ELSEWHERE = auto()
    """Another repository has the better claim."""
    REPOSITORY = auto()
    """The repository's own entity."""
    OWNED = auto()
    """This repository owns it, and its winning environment was read."""
    WINNER_UNREAD = auto()
    """This repository owns it, but the environment whose values it shows was not read."""
    MENTIONED = auto()
    """Only SQL names it, and no repository claims it."""


OURS = (Case.REPOSITORY, Case.OWNED, Case.WINNER_UNREAD)


@dataclass(frozen=True, slots=True)
class Subject:
    key: EntityKey
    name: TableName
    case: Case
    stored: Entity | None
    facts: TableFacts | None
    """None for a process entity."""
    claimants: Claimants
    instances: tuple[ActionInstance, ...]
    """This repository's that build it, else those that declare it. The winning environment's is first."""
    environments: frozenset[str]
    """Those of `instances`, and those that keep their place after a partial read."""

    @property
    def winner(self) -> ActionInstance | None:
        """The action whose description and properties are written."""
        return self.instances[0] if self.case is Case.OWNED else None

    @property
    def is_built(self) -> bool:
        return _builds(self.instances)

    @property
    def is_new(self) -> bool:
        return _is_new(self.stored, self.facts)

    @property
    def is_inferred(self) -> bool:
        return _is_inferred(self.stored, self.facts)

    @property
    def loses_collision(self) -> bool:
        return self.case is Case.OWNED_ELSEWHERE and self.is_built


def _builds(instances: tuple[ActionInstance, ...]) -> bool:
    return bool(instances) and instances[0].role is not Role.DECLARER


def _is_new(stored: Entity | None, facts: TableFacts | None) -> bool:
    """Whether no job but this one has cataloged it, and this one has not finished."""
    return stored is None or properties.COLUMNS_PENDING in stored.properties or _is_inferred(stored, facts)


def _is_inferred(stored: Entity | None, facts: TableFacts | None) -> bool:
    return bool(facts and facts.inferred) and (stored is None or properties.INFERRED in stored.properties)


def main_entity(subjects: list[Subject]) -> Subject | None:
    """The repository's own entity or, without the process layer, the first table that it owns."""
    owned = (subject for subject in subjects if subject.case in OURS and _stays_writable(subject))
    return min(
        owned, key=lambda one: (one.case is not Case.REPOSITORY, not one.is_built, one.key), default=None
    )


def _stays_writable(subject: Subject) -> bool:
    """An unreadable declaration is written once and never again."""
    facts = subject.facts
    return facts is None or subject.is_built or subject.is_inferred or facts.metadata is not None


def entity_keys(project: Project, systems: SystemMap) -> dict[TableName, EntityKey]:
    pipeline = project.pipeline
    names = set(project.tables)
    if pipeline.config.capabilities.process_layer:
        names.add(repository_entity(pipeline.repository))
        names.update(instance.entity for instance in pipeline.instances if instance.role is Role.PROCESS)
    return {name: systems.key(project.spell(name)) for name in sorted(names)}


def find_subjects(
    project: Project, guard: Guard, systems: SystemMap, entities: Mapping[EntityKey, Entity], owners: Owners
) -> list[Subject]:
    repository = project.pipeline.repository
    keys = entity_keys(project, systems)
    claimants = owners.claimants(keys, entities, systems)
    instances_of = _instances_by_key(project, keys)
    subjects = []
    for key, any_name in {key: name for name, key in keys.items()}.items():
        instances, stored, owner = instances_of.get(key, ()), entities.get(key), claimants[key].owner
        name = project.spell(instances[0].entity if instances else any_name)
        facts = project.tables.get(name)
        environments = _environments(repository, guard, instances, stored)
        if facts and not (facts.metadata or _builds(instances) or _is_new(stored, facts)):
            case = Case.UNREADABLE_DECLARATION
        elif owner not in (repository, None):
            case = Case.OWNED_ELSEWHERE
        elif name == repository_entity(repository):
            case = Case.REPOSITORY
        elif environments and instances[0].environment.name == min(environments, key=environment_order):
            case = Case.OWNED
        else:
            case = Case.WINNER_UNREAD if owner else Case.MENTIONED
        subjects.append(Subject(key, name, case, stored, facts, claimants[key], instances, environments))
    return subjects


def _instances_by_key(
    project: Project, keys: Mapping[TableName, EntityKey]
) -> dict[EntityKey, tuple[ActionInstance, ...]]:
    found: defaultdict[EntityKey, list[ActionInstance]] = defaultdict(list)
    for instance in project.pipeline.instances:
        if instance.role is not Role.NONE and instance.entity in keys:
            found[keys[instance.entity]].append(instance)
    return {
        key: tuple([one for one in instances if one.role is not Role.DECLARER] or instances)
        for key, instances in found.items()
    }


def _environments(
    repository: RepositoryName, guard: Guard, instances: tuple[ActionInstance, ...], stored: Entity | None
) -> frozenset[str]:
    values = stored.properties if stored else {}
    is_from_here = properties.has_action_of(values, repository)
    building, declaring = (
        guard.keeping(properties.split(values, name)) if is_from_here else set()
        for name in (properties.ENVIRONMENTS, properties.DECLARED_IN)
    )
    read = frozenset(instance.environment.name for instance in instances)
    if _builds(instances):
        return read | building
    # A declaration yields to an environment that was not read and may still build the table.
    return read | declaring if read and not building else frozenset()
