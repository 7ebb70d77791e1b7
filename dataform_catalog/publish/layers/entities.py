"""Physical entities: tables on their project's System, and process entities on the Dataform System."""

from dataclasses import replace

from dataform_catalog.bigquery.metadata import Reason, Unavailable
from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import Entity
from dataform_catalog.catalog.properties import flag, join, with_properties
from dataform_catalog.catalog.systems import SystemMap
from dataform_catalog.diagnostics import Code
from dataform_catalog.names import NO_PROJECT
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import (
    DEFAULT_TYPES,
    PROCESS_TYPES,
    REPOSITORY_TYPE,
    ActionInstance,
    Role,
)
from dataform_catalog.publish.guard import Guard
from dataform_catalog.publish.layers.action_properties import ActionProperties
from dataform_catalog.publish.layers.computed import highest_setting
from dataform_catalog.publish.layers.descriptions import Texts, describe
from dataform_catalog.publish.layers.gaps_and_reads import GapsAndReads
from dataform_catalog.publish.layers.repository_properties import repository_properties
from dataform_catalog.publish.plan import Plan
from dataform_catalog.publish.subjects import OURS, Case, Subject, main_entity


def plan_entities(project: Project, guard: Guard, systems: SystemMap, subjects: list[Subject]) -> Plan:
    layer = _Entities(project, guard, subjects)
    for subject in subjects:
        if subject.key.system in systems.stored:
            layer.plan.put(subject.stored, layer.desired(subject), is_skipped=subject.loses_collision)
        else:
            is_process = subject.name.project == NO_PROJECT
            layer.plan.lacks("dataform_system" if is_process else "project_systems", subject.key.system)
        if subject.facts and isinstance(subject.facts.answer, Unavailable):
            _warn_unavailable(layer.plan, subject, subject.facts.answer)
    return layer.plan


class _Entities:
    def __init__(self, project: Project, guard: Guard, subjects: list[Subject]) -> None:
        self.plan = Plan(Entity)
        self._pipeline = project.pipeline
        self._guard = guard
        self._actions = ActionProperties(project)
        self._gaps_and_reads = GapsAndReads(project, guard, subjects)
        self._main = main_entity(subjects)
        self._formulas = highest_setting(subjects, project)

    def desired(self, subject: Subject) -> Entity:
        entity = self._by_case(subject)
        if subject.case not in OURS:
            return entity
        formulas = self._formulas if subject is self._main and self._formulas != "none" else None
        return with_properties(
            entity, {**self._gaps_and_reads.updates(subject), properties.FORMULA_SETTING: formulas}
        )

    def _by_case(self, subject: Subject) -> Entity:
        entity = subject.stored or _new_entity(subject)
        if subject.facts and subject.facts.has_typed_columns:
            entity = with_properties(entity, {properties.INFERRED: None})
        match subject.case:
            case Case.UNREADABLE_DECLARATION:
                return entity
            case Case.OWNED_ELSEWHERE:
                entity = _with_declarers(entity, subject)
                return entity if subject.stored else _with_bigquery_facts(entity, subject)
            case Case.MENTIONED:
                return self._described(_with_bigquery_facts(entity, subject), subject)
            case Case.WINNER_UNREAD:
                return self._with_last_run(_as_owner(entity, subject), subject)
            case Case.OWNED:
                entity = self._with_action(_as_owner(entity, subject), subject.instances[0])
                entity = _with_defaults(entity, subject, subject.instances[0])
                return self._described(self._with_last_run(entity, subject), subject)
            case Case.REPOSITORY:
                updates = repository_properties(self._pipeline, entity, subject.claimants)
                return replace(with_properties(entity, updates), type=REPOSITORY_TYPE)

    def _described(self, entity: Entity, subject: Subject) -> Entity:
        texts = Texts(
            subject.winner.action.description if subject.winner else None,
            subject.facts.metadata.description if subject.facts and subject.facts.metadata else None,
        )
        return describe(entity, texts, self.plan, keep_edits=self._pipeline.config.catalog.keeps_edits)

    def _with_action(self, entity: Entity, instance: ActionInstance) -> Entity:
        wanted, environment = self._actions.of(instance), instance.environment.name
        if entity.properties.get(properties.ACTION_ID) != instance.id:
            # What is stored was another action's, so none of it stays.
            return with_properties(entity, wanted | self._actions.without_last_run())
        assertions = self._guard.members(
            set(filter(None, (wanted.get(properties.ASSERTIONS) or "").split(";"))),
            properties.split(entity.properties, properties.ASSERTIONS, ";"),
            environment,
        )
        updates = self._guard.updates(wanted | {properties.ASSERTIONS: join(assertions, ";")}, environment)
        # Its flows follow even a partial read, so this does too.
        return with_properties(entity, updates | {properties.DISABLED: flag(instance.action.disabled)})

    def _with_last_run(self, entity: Entity, subject: Subject) -> Entity:
        run = self._actions.of_last_run(subject.instances) if subject.is_built else {}
        stored_time = entity.properties.get(properties.LAST_RUN_TIME, "")
        is_older = (run.get(properties.LAST_RUN_TIME) or "") < stored_time
        if is_older and not self._guard.may_drop(*subject.environments):
            return entity  # An environment that was not read has run since.
        return with_properties(entity, run)


def _new_entity(subject: Subject) -> Entity:
    facts = subject.facts
    if facts is None or facts.metadata:
        return Entity(subject.key)
    # The owner may document columns, and must know that no other job cataloged this table.
    documented = subject.case is Case.OWNED_ELSEWHERE or bool(
        subject.winner and subject.winner.action.columns
    )
    marks = {
        properties.COLUMNS_PENDING: flag(documented and not facts.lacks_metadata(Reason.NO_SHARD)),
        properties.INFERRED: flag(facts.inferred),
    }
    return with_properties(Entity(subject.key), marks)


def _as_owner(entity: Entity, subject: Subject) -> Entity:
    """What the owner writes whichever of its environments were read."""
    entity = _with_bigquery_facts(_with_declarers(entity, subject), subject)
    if not subject.environments:
        return entity
    listed = join(subject.environments)
    built, declared = (listed, None) if subject.is_built else (None, listed)
    return with_properties(entity, {properties.ENVIRONMENTS: built, properties.DECLARED_IN: declared})


def _with_declarers(entity: Entity, subject: Subject) -> Entity:
    """Any claimant of a table writes the full list."""
    if not (subject.facts and subject.instances):
        return entity
    return with_properties(entity, {properties.DECLARED_BY: join(subject.claimants.declarers)})


def _with_bigquery_facts(entity: Entity, subject: Subject) -> Entity:
    if (facts := subject.facts) is None:
        return entity
    entity = with_properties(entity, {"dataformWildcard": flag(facts.name.is_wildcard)})
    if (metadata := facts.metadata) is None:
        return entity
    updates = {
        properties.LABELS: properties.labels(metadata.labels),
        "dataformWildcardSampleShard": metadata.sample_shard,
    }
    return replace(with_properties(entity, updates), type=metadata.type or entity.type)


def _with_defaults(entity: Entity, subject: Subject, instance: ActionInstance) -> Entity:
    """What Dataform says of the type and labels, where nothing better is known."""
    if instance.role is Role.PROCESS:
        return replace(entity, type=PROCESS_TYPES[instance.action.kind])
    if subject.is_new and not (subject.facts and subject.facts.metadata):
        entity = with_properties(entity, {properties.LABELS: properties.labels(instance.action.labels)})
    default = DEFAULT_TYPES.get(instance.action.kind)
    return replace(entity, type=(default or entity.type) if subject.is_inferred else (entity.type or default))


def _warn_unavailable(plan: Plan, subject: Subject, answer: Unavailable) -> None:
    if answer.reason is Reason.NO_SHARD:
        plan.warn(Code.WILDCARD_SCHEMA_UNAVAILABLE, subject.name, answer.message)
    elif answer.reason is not Reason.SWITCHED_OFF:
        plan.warn(Code.METADATA_UNAVAILABLE, subject.name, answer.message)
