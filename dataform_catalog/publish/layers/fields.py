"""Physical fields: the top-level columns of each table."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from dataform_catalog.bigquery.metadata import ColumnMetadata
from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import EntityKey, Field, FieldKey
from dataform_catalog.catalog.properties import with_properties
from dataform_catalog.catalog.protocol import Change
from dataform_catalog.lineage.result import UNKNOWN, Schema
from dataform_catalog.names import fold
from dataform_catalog.project.documentation import Documentation, documentation, stale_documentation
from dataform_catalog.project.graph.encoding import encode_tags
from dataform_catalog.project.model import Project, TableFacts
from dataform_catalog.project.pipeline import Pipeline
from dataform_catalog.publish.guard import Guard
from dataform_catalog.publish.layers.computed import Computed
from dataform_catalog.publish.layers.descriptions import Texts, describe
from dataform_catalog.publish.plan import Plan
from dataform_catalog.publish.subjects import Case, Subject
from dataform_catalog.sql.types import Column, parse_type

StoredFields = Mapping[EntityKey, Mapping[str, Field]]
"""Each entity's fields by folded name."""


def stored_schema(fields: Iterable[Field]) -> Schema:
    """The columns that the catalog knows: fields with a type and a position, which the table still has."""
    known = sorted(
        (stored.position, stored.key.name, stored.type)
        for stored in fields
        if stored.type
        and stored.position is not None
        and properties.MISSING not in stored.properties
        and not _is_nested(stored)
    )
    return Schema(tuple(Column(name, parse_type(type_)) for _, name, type_ in known)) if known else UNKNOWN


def plan_fields(project: Project, guard: Guard, subjects: list[Subject], stored: StoredFields) -> Plan:
    plan, computed = Plan(Field), Computed(project, guard)
    plan.warnings += dict.fromkeys(stale_documentation(project))
    for subject in subjects:
        if subject.facts is None:
            continue
        if subject.stored is None:
            plan.lacks("entities", subject.key)
        elif subject.case is not Case.UNREADABLE_DECLARATION:
            _TableFields(plan, project.pipeline, guard, computed, subject, subject.facts).plan_against(
                stored[subject.key]
            )
            if subject.case is Case.OWNED and properties.COLUMNS_PENDING in subject.stored.properties:
                done = with_properties(subject.stored, {properties.COLUMNS_PENDING: None})
                plan.stages[1].append(Change(subject.stored, done))
    return plan


class _TableFields:
    """The fields of one table. Every `name` here is folded."""

    def __init__(
        self,
        plan: Plan,
        pipeline: Pipeline,
        guard: Guard,
        computed: Computed,
        subject: Subject,
        facts: TableFacts,
    ) -> None:
        winner = subject.winner
        self._plan = plan
        self._computed = computed
        self._subject = subject
        self._keeps_edits = pipeline.config.catalog.keeps_edits
        self._docs = documentation(winner.action.columns) if winner else {}
        self._columns = {fold(one.name): one for one in facts.metadata.columns} if facts.metadata else {}
        self._positions = {name: position for position, name in enumerate(self._columns, start=1)}
        typed = {name: column.name for name, column in self._columns.items()}
        self._wanted = typed or _untyped_names(subject, facts, self._docs)
        """The columns that the table is known to have, each with its spelling."""
        # Only BigQuery, or the whole query that builds an inferred table, can tell that a column is gone.
        has_whole_query = subject.is_inferred and facts.schema.complete and winner is not None
        self._knows_all = bool(typed) or (has_whole_query and guard.may_drop(*guard.partial_environments))
        self._may_drop_lines = winner is not None and guard.may_drop(winner.environment.name)

    def plan_against(self, stored: Mapping[str, Field]) -> None:
        subject, wanted = self._subject, self._wanted
        from_sql = self._computed.of_table(subject)
        for name in (*wanted, *(name for name in stored if name not in wanted)):
            before = stored.get(name)
            desired = before or Field(FieldKey(subject.key, wanted[name]))
            if subject.case is not Case.OWNED_ELSEWHERE or before is None:
                if name in self._columns:
                    desired = _typed(desired, self._columns[name], self._positions[name])
                elif name in wanted:
                    desired = _untyped(desired, self._docs.get(name))
                elif self._knows_all and not _is_nested(desired):
                    missing = with_properties(desired, {properties.MISSING: "true"})
                    self._plan.put(before, self._computed.apply(missing, subject, None))
                    continue
            if subject.case in (Case.OWNED, Case.MENTIONED):
                desired = self._described(desired, name)
            desired = self._computed.apply(desired, subject, from_sql.get(name))
            self._plan.put(before, desired, is_skipped=subject.loses_collision)

    def _described(self, stored: Field, name: str) -> Field:
        doc = self._docs.get(name) or Documentation(name)
        from_bigquery = self._columns[name].description if name in self._columns else None
        # Each nested field has a line in its column's description. A partial read must lose none.
        lines = properties.split(stored.properties, properties.NESTED_FIELDS)
        may_rebuild = self._may_drop_lines or lines <= doc.nested.keys()
        texts = Texts(doc.description, from_bigquery, doc.nested if may_rebuild else None)
        return describe(stored, texts, self._plan, keep_edits=self._keeps_edits)


def _untyped_names(subject: Subject, facts: TableFacts, docs: Mapping[str, Documentation]) -> dict[str, str]:
    """The columns to create without BigQuery's word: never on a table that another job cataloged."""
    if not subject.is_new or facts.has_typed_columns:
        return {}
    inferred = facts.schema if subject.is_inferred else UNKNOWN
    documented = {} if inferred.complete else {name: doc.name for name, doc in docs.items()}
    return documented | {fold(column.name): column.name for column in inferred.columns}


def _typed(stored: Field, column: ColumnMetadata, position: int) -> Field:
    if (column.type and column.type != stored.type) or position != stored.position:
        stored = replace(stored, type=column.type or stored.type, position=position)
    if not (column.tags or stored.properties):
        return stored
    return with_properties(stored, {**encode_tags(stored.key.name, column.tags), properties.MISSING: None})


def _untyped(stored: Field, doc: Documentation | None) -> Field:
    tags = encode_tags(stored.key.name, doc.policy_tags if doc else ())
    return with_properties(stored, {properties.MISSING: None, **tags})


def _is_nested(stored: Field) -> bool:
    """Some crawls catalog `customer.email` as a field. No top-level column has a dot in its name."""
    return "." in stored.key.name
