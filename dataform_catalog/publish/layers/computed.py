"""What a field learns from the SQL that writes it: its formula and, while inferred, its position and type."""

from collections.abc import Iterable
from typing import get_args

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import Field
from dataform_catalog.catalog.properties import Updates, has_action_of, with_properties
from dataform_catalog.catalog.protocol import Catalog
from dataform_catalog.config import FormulaSetting
from dataform_catalog.names import fold
from dataform_catalog.project.formulas import formulas, lowered
from dataform_catalog.project.inference import inferred_type_text
from dataform_catalog.project.model import Project
from dataform_catalog.publish.guard import Guard
from dataform_catalog.publish.plan import Plan
from dataform_catalog.publish.subjects import OURS, Case, Subject, main_entity

_COMPUTED = (properties.FORMULA, properties.INFERRED_POSITION, properties.INFERRED_TYPE)
_SETTINGS: tuple[str, ...] = get_args(FormulaSetting)


class Computed:
    def __init__(self, project: Project, guard: Guard) -> None:
        self._project = project
        self._guard = guard
        self._scope = project.pipeline.repository.scope
        self._capabilities = project.pipeline.config.capabilities
        self._formulas = formulas(project)
        self._written_with_gaps = {
            table for one in project.lineage.values() if one.trace.gaps for table in one.trace.writes
        }
        for history in filter(None, (one.history for one in project.lineage.values())):
            if history.warnings or history.trace.gaps:
                self._written_with_gaps.update(history.trace.writes)

    def of_table(self, subject: Subject) -> dict[str, dict[str, str | None]]:
        """By folded column."""
        if subject.case not in (Case.OWNED, Case.MENTIONED) or subject.facts is None:
            return {}
        found: dict[str, dict[str, str | None]] = {}
        for name, formula in self._formulas.get(subject.name, {}).items():
            found[name] = {properties.FORMULA: formula}
        if not subject.is_inferred:
            return found
        schema = subject.facts.schema if subject.facts.schema.complete else subject.facts.written
        for position, (name, type_) in enumerate(schema.columns, start=1):
            inferred = {
                properties.INFERRED_POSITION: str(position),
                properties.INFERRED_TYPE: inferred_type_text(type_),
            }
            found.setdefault(fold(name), {}).update(inferred)
        return found

    def apply(self, field: Field, subject: Subject, found: Updates | None) -> Field:
        if not found and field.properties.keys().isdisjoint(_COMPUTED):
            return field
        writer = field.properties.get(properties.COMPUTED_BY)
        if subject.case is Case.OWNED:
            writer = None
        elif subject.case is Case.MENTIONED and found and (writer or "") <= self._scope:
            writer = self._scope  # Where scripts of several repositories fill a table, the last one wins.
        elif writer != self._scope and subject.case is not Case.WINNER_UNREAD:
            return field
        kept = field.properties if self._may_have_missed(subject) else {}
        updates = {**{name: kept.get(name) for name in _COMPUTED}, **(found or {})}
        if field.type:
            updates |= {properties.INFERRED_POSITION: None, properties.INFERRED_TYPE: None}
        if properties.FORMULA not in (found or {}):
            updates[properties.FORMULA] = lowered(updates[properties.FORMULA], self._capabilities.formulas)
        return with_properties(
            field, updates | {properties.COMPUTED_BY: writer if any(updates.values()) else None}
        )

    def _may_have_missed(self, subject: Subject) -> bool:
        """Whether a stored value that this read did not find may still hold."""
        if not self._capabilities.lineage or subject.case not in (Case.OWNED, Case.MENTIONED):
            return True
        if subject.winner and subject.is_built:
            has_gaps = bool(self._project.trace(subject.winner).gaps)
            return has_gaps or not self._guard.may_drop(subject.winner.environment.name)
        return subject.name in self._written_with_gaps or bool(self._guard.partial_environments)


def highest_setting(subjects: Iterable[Subject], project: Project) -> str:
    """The most that any of the repository's stored formulas may show. Its main entity remembers it."""
    pipeline = project.pipeline
    stored = (one.stored for one in subjects if one.stored and one.case in OURS)
    settings = {entity.properties.get(properties.FORMULA_SETTING, "") for entity in stored}
    return max(
        settings.intersection(_SETTINGS) | {pipeline.config.capabilities.formulas}, key=_SETTINGS.index
    )


def plan_lowering(plan: Plan, project: Project, subjects: list[Subject], catalog: Catalog) -> None:
    """Once after the setting is lowered: the tables that the repository used to write keep formulas too."""
    setting, scope = project.pipeline.config.capabilities.formulas, project.pipeline.repository.scope
    main = main_entity(subjects)
    if main is None or main.stored is None or highest_setting(subjects, project) == setting:
        return
    cases = {subject.key: subject.case for subject in subjects}
    former = {
        entity.key
        for system in catalog.systems()
        for entity in catalog.entities_of(system.name)
        if has_action_of(entity.properties, project.pipeline.repository)
    }
    unwritten = {
        key for key in former | cases.keys() if cases.get(key) in (None, Case.UNREADABLE_DECLARATION)
    }
    for field in catalog.fields(unwritten):
        is_ours = field.key.entity in former or field.properties.get(properties.COMPUTED_BY) == scope
        if is_ours and (formula := field.properties.get(properties.FORMULA)):
            plan.put(field, with_properties(field, {properties.FORMULA: lowered(formula, setting)}))
    done = with_properties(main.stored, {properties.FORMULA_SETTING: None if setting == "none" else setting})
    plan.put(main.stored, done, stage=2)
