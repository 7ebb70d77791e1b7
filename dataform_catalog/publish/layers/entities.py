"""Physical entities: tables on their project's System, and process entities on the Dataform System."""

from dataclasses import replace

from dataform_catalog.bigquery.metadata import Reason, Unavailable
from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import Entity
from dataform_catalog.catalog.properties import flag, join, with_properties
from dataform_catalog.catalog.systems import SystemMap
from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.diagnostics import Code
from dataform_catalog.names import NO_PROJECT
from dataform_catalog.project.model import Project, TableFacts
from dataform_catalog.project.pipeline import (
    PROCESS_TYPES,
    REPOSITORY_TYPE,
    ActionInstance,
    Role,
    repository_entity,
)
from dataform_catalog.publish.layers.action_properties import ActionProperties
from dataform_catalog.publish.layers.descriptions import Texts, describe
from dataform_catalog.publish.layers.repository_properties import repository_properties
from dataform_catalog.publish.plan import Plan
from dataform_catalog.publish.subjects import Subject

_DEFAULT_TYPES = {
    Kind.TABLE: "TABLE",
    Kind.INCREMENTAL_TABLE: "TABLE",
    Kind.DATA_PREPARATION: "TABLE",
    Kind.VIEW: "VIEW",
    Kind.ASSERTION: "VIEW",
    Kind.MATERIALIZED_VIEW: "MATERIALIZED_VIEW",
}


def plan_entities(project: Project, systems: SystemMap, subjects: list[Subject]) -> Plan:
    layer = _Entities(project)
    for subject in subjects:
        if subject.key.system in systems.stored:
            layer.plan.put(subject.stored, layer.desired(subject))
        else:
            is_process = subject.name.project == NO_PROJECT
            layer.plan.lacks("dataform_system" if is_process else "project_systems", subject.key.system)
        if subject.facts and isinstance(subject.facts.answer, Unavailable):
            _warn_unavailable(layer.plan, subject, subject.facts.answer)
    return layer.plan


class _Entities:
    def __init__(self, project: Project) -> None:
        self.plan = Plan()
        self._pipeline = project.pipeline
        self._actions = ActionProperties(project)

    def desired(self, subject: Subject) -> Entity:
        entity = subject.stored or _new_entity(subject)
        facts = subject.facts
        if facts and facts.has_typed_columns:
            entity = with_properties(entity, {properties.INFERRED: None})
        if not subject.is_writable:
            return entity
        if facts and subject.instances:
            entity = with_properties(entity, {properties.DECLARED_BY: join(subject.claimants.declarers)})
        if facts and (subject.is_ours or subject.stored is None):
            entity = _with_bigquery_facts(entity, facts)
        if not subject.is_ours:
            return entity
        if subject.name == repository_entity(self._pipeline.repository):
            updates = repository_properties(self._pipeline, entity, subject.claimants)
            return replace(with_properties(entity, updates), type=REPOSITORY_TYPE)
        if subject.environments:
            listed = join(subject.environments)
            built, declared = (listed, None) if subject.is_built else (None, listed)
            entity = with_properties(
                entity, {properties.ENVIRONMENTS: built, properties.DECLARED_IN: declared}
            )
        if subject.voice:
            entity = _with_defaults(self._with_action(entity, subject.voice), subject, subject.voice)
        if subject.is_built:
            entity = self._with_last_run(entity, subject)
        if not subject.is_described_by_us:
            return entity
        texts = Texts(
            subject.voice.action.description if subject.voice else None,
            facts.metadata.description if facts and facts.metadata else None,
        )
        return describe(entity, texts, self.plan, keep_edits=self._pipeline.config.catalog.keeps_edits)

    def _with_action(self, entity: Entity, instance: ActionInstance) -> Entity:
        updates = self._actions.of(instance)
        if entity.properties.get(properties.ACTION_ID) != instance.id:
            updates |= self._actions.without_last_run()  # The stored run was another action's.
        elif self._pipeline.is_partial(instance.environment.name):
            assertions = properties.split(entity.properties, properties.ASSERTIONS, ";")
            assertions.update(filter(None, (updates.get(properties.ASSERTIONS) or "").split(";")))
            updates = properties.additions(updates | {properties.ASSERTIONS: join(assertions, ";")})
            updates[properties.DISABLED] = flag(instance.action.disabled)  # Its flows follow this read.
        return with_properties(entity, updates)

    def _with_last_run(self, entity: Entity, subject: Subject) -> Entity:
        run = self._actions.of_last_run(subject.instances)
        stored_time = entity.properties.get(properties.LAST_RUN_TIME, "")
        is_older = (run.get(properties.LAST_RUN_TIME) or "") < stored_time
        if is_older and any(map(self._pipeline.is_partial, subject.environments)):
            return entity  # An environment that was not read has run since.
        return with_properties(entity, run)


def _with_defaults(entity: Entity, subject: Subject, instance: ActionInstance) -> Entity:
    """What Dataform says of the type and labels, where nothing better is known."""
    if instance.role is Role.PROCESS:
        return replace(entity, type=PROCESS_TYPES[instance.action.kind])
    if subject.is_new and not (subject.facts and subject.facts.metadata):
        entity = with_properties(entity, {properties.LABELS: properties.labels(instance.action.labels)})
    default = _DEFAULT_TYPES.get(instance.action.kind)
    return replace(entity, type=(default or entity.type) if subject.is_inferred else (entity.type or default))


def _new_entity(subject: Subject) -> Entity:
    facts = subject.facts
    if facts is None or facts.metadata:
        return Entity(subject.key)
    # The owner may document columns, and must know that no other job cataloged this table.
    documented = not subject.is_ours or bool(subject.voice and subject.voice.action.columns)
    marks = {
        properties.COLUMNS_PENDING: flag(documented and not facts.lacks_metadata(Reason.NO_SHARD)),
        properties.INFERRED: flag(facts.inferred),
    }
    return with_properties(Entity(subject.key), marks)


def _with_bigquery_facts(entity: Entity, facts: TableFacts) -> Entity:
    entity = with_properties(entity, {"dataformWildcard": flag(facts.name.is_wildcard)})
    if (metadata := facts.metadata) is None:
        return entity
    updates = {
        properties.LABELS: properties.labels(metadata.labels),
        "dataformWildcardSampleShard": metadata.sample_shard,
    }
    return replace(with_properties(entity, updates), type=metadata.type or entity.type)


def _warn_unavailable(plan: Plan, subject: Subject, answer: Unavailable) -> None:
    if answer.reason is Reason.NO_SHARD:
        plan.warn(Code.WILDCARD_SCHEMA_UNAVAILABLE, subject.name, answer.message)
    elif answer.reason is not Reason.SWITCHED_OFF:
        plan.warn(Code.METADATA_UNAVAILABLE, subject.name, answer.message)
