"""Physical entities: tables on their project's System, and process entities on the Dataform System."""

from dataclasses import replace

from dataform_catalog.bigquery.metadata import Reason, Unavailable
from dataform_catalog.catalog.objects import Entity
from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.layers import properties
from dataform_catalog.layers.action_properties import ActionProperties
from dataform_catalog.layers.analysis import Analysis, TableFacts
from dataform_catalog.layers.descriptions import Texts, describe
from dataform_catalog.layers.owners import named_repositories
from dataform_catalog.layers.pipeline import NO_PROJECT, Role, Step, repository_entity
from dataform_catalog.layers.plan import Plan
from dataform_catalog.layers.project_systems import SystemMap
from dataform_catalog.layers.properties import Updates, flag, join
from dataform_catalog.layers.repository_properties import repository_properties
from dataform_catalog.layers.subjects import Subject
from dataform_catalog.report import Code

REPOSITORY_TYPE = "DATAFORM_REPOSITORY"
PROCESS_TYPES = {Kind.OPERATIONS: "DATAFORM_OPERATIONS", Kind.NOTEBOOK: "DATAFORM_NOTEBOOK"}
_DEFAULT_TYPES = {
    Kind.TABLE: "TABLE",
    Kind.INCREMENTAL_TABLE: "TABLE",
    Kind.DATA_PREPARATION: "TABLE",
    Kind.VIEW: "VIEW",
    Kind.ASSERTION: "VIEW",
    Kind.MATERIALIZED_VIEW: "MATERIALIZED_VIEW",
}


def plan_entities(analysis: Analysis, systems: SystemMap, subjects: list[Subject]) -> Plan:
    layer = _Entities(analysis)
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
    def __init__(self, analysis: Analysis) -> None:
        self.plan = Plan()
        self._pipeline = analysis.pipeline
        self._actions = ActionProperties(analysis)

    def desired(self, subject: Subject) -> Entity:
        entity = subject.stored or _new_entity(subject)
        facts = subject.facts
        if facts and facts.has_typed_columns:
            entity = _with(entity, {properties.INFERRED: None})
        if not subject.is_writable:
            return entity
        if facts and subject.steps:
            entity = _with(entity, {properties.DECLARED_BY: join(subject.claimants.declarers)})
        if facts and (subject.is_ours or subject.stored is None):
            entity = _with_bigquery_facts(entity, facts)
        if not subject.is_ours:
            return entity
        if subject.name == repository_entity(self._pipeline.repository):
            updates = repository_properties(self._pipeline, entity.properties)
            # One that moved to another location has the same entity, and the cleanup must still find it.
            former = {
                *named_repositories(entity, properties.REPOSITORY),
                *named_repositories(entity, properties.FORMER_REPOSITORIES),
            } - subject.claimants.builders
            updates = {**updates, properties.FORMER_REPOSITORIES: join(former)}
            return replace(_with(entity, updates), type=REPOSITORY_TYPE)
        if subject.environments:
            listed = join(subject.environments)
            built, declared = (listed, None) if subject.is_built else (None, listed)
            entity = _with(entity, {properties.ENVIRONMENTS: built, properties.DECLARED_IN: declared})
        if subject.is_built:
            run = self._actions.of_last_run(subject.steps)
            stored_time = entity.properties.get(properties.LAST_RUN_TIME, "")
            # An environment that was not read may have run since.
            is_behind = (run.get(properties.LAST_RUN_TIME) or "") < stored_time
            if not (is_behind and any(map(self._pipeline.is_partial, subject.environments))):
                entity = _with(entity, run)
        if subject.voice:
            entity = self._with_action(entity, subject, subject.voice)
        elif subject.claimants.owner:
            return entity
        texts = Texts(
            subject.voice.action.description if subject.voice else None,
            facts.metadata.description if facts and facts.metadata else None,
        )
        keep_edits = self._pipeline.config.catalog.descriptions == "keepEdits"
        return describe(entity, texts, self.plan, keep_edits=keep_edits)

    def _with_action(self, entity: Entity, subject: Subject, step: Step) -> Entity:
        updates = self._actions.of(step)
        same_action = entity.properties.get(properties.ACTION_ID) == step.id
        if same_action and self._pipeline.is_partial(step.environment.name):
            assertions = properties.split(entity.properties, properties.ASSERTIONS, ";")
            assertions.update(filter(None, (updates.get(properties.ASSERTIONS) or "").split(";")))
            updates = properties.additions(updates | {properties.ASSERTIONS: join(assertions, ";")})
            updates[properties.DISABLED] = flag(step.action.disabled)  # Its flows follow this read.
        elif not same_action and properties.ACTION_ID in entity.properties:
            # The stored run was another action's.
            updates = {
                **self._actions.without_last_run(),
                **updates,
                **self._actions.of_last_run(subject.steps),
            }
        if step.role is Role.PROCESS:
            return replace(_with(entity, updates), type=PROCESS_TYPES[step.action.kind])
        if subject.is_new and not (subject.facts and subject.facts.metadata):
            updates[properties.LABELS] = properties.labels(step.action.labels)
        default = _DEFAULT_TYPES.get(step.action.kind)
        kind = (default or entity.type) if subject.is_inferred else (entity.type or default)
        return replace(_with(entity, updates), type=kind)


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
    return _with(Entity(subject.key), marks)


def _with_bigquery_facts(entity: Entity, facts: TableFacts) -> Entity:
    entity = _with(entity, {"dataformWildcard": flag(facts.name.is_wildcard)})
    if (metadata := facts.metadata) is None:
        return entity
    updates = {
        properties.LABELS: properties.labels(metadata.labels),
        "dataformWildcardSampleShard": metadata.sample_shard,
    }
    return replace(_with(entity, updates), type=metadata.type or entity.type)


def _with(entity: Entity, updates: Updates) -> Entity:
    return replace(entity, properties=properties.merge(entity.properties, updates))


def _warn_unavailable(plan: Plan, subject: Subject, answer: Unavailable) -> None:
    if answer.reason is Reason.NO_SHARD:
        plan.warn(Code.WILDCARD_SCHEMA_UNAVAILABLE, subject.name, answer.message)
    elif answer.reason is not Reason.SWITCHED_OFF:
        plan.warn(Code.METADATA_UNAVAILABLE, subject.name, answer.message)
