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
            _plan_table(plan, project.pipeline, guard, computed, subject, subject.facts, stored[subject.key])
            if subject.case is Case.OWNED and properties.COLUMNS_PENDING in subject.stored.properties:
                done = with_properties(subject.stored, {properties.COLUMNS_PENDING: None})
                plan.stages[1].append(Change(subject.stored, done))
    return plan


def _plan_table(
    plan: Plan,
    pipeline: Pipeline,
    guard: Guard,
    computed: Computed,
    subject: Subject,
    facts: TableFacts,
    stored: Mapping[str, Field],
) -> None:
    winner = subject.winner
    docs = documentation(winner.action.columns) if winner else {}
    from_sql = computed.of_table(subject)
    columns = {fold(column.name): column for column in facts.metadata.columns} if facts.metadata else {}
    positions = {name: position for position, name in enumerate(columns, start=1)}
    names = {name: column.name for name, column in columns.items()} or _untyped_names(subject, facts, docs)
    # Only BigQuery, or the whole query that builds an inferred table, can tell that a column is gone.
    whole_query = subject.is_inferred and facts.schema.complete and winner is not None
    knows_all = bool(columns) or (whole_query and guard.may_drop(*guard.partial_environments))
    may_drop_lines = winner is not None and guard.may_drop(winner.environment.name)

    for name in (*names, *(name for name in stored if name not in names)):
        before = stored.get(name)
        desired = before or Field(FieldKey(subject.key, names[name]))
        if subject.case is not Case.OWNED_ELSEWHERE or before is None:
            if name in columns:
                desired = _typed(desired, columns[name], positions[name])
            elif name in names:
                tags = encode_tags(desired.key.name, docs[name].policy_tags if name in docs else ())
                desired = with_properties(desired, {properties.MISSING: None, **tags})
            elif knows_all and not _is_nested(desired):
                desired = with_properties(desired, {properties.MISSING: "true"})
                plan.put(before, computed.apply(desired, subject, None))
                continue
        if subject.case in (Case.OWNED, Case.MENTIONED):
            doc = docs.get(name) or Documentation(name)
            fallback = columns[name].description if name in columns else None
            written = properties.split(desired.properties, properties.NESTED_FIELDS)
            may_rebuild = may_drop_lines or written <= doc.nested.keys()
            texts = Texts(doc.description, fallback, doc.nested if may_rebuild else None)
            desired = describe(desired, texts, plan, keep_edits=pipeline.config.catalog.keeps_edits)
        desired = computed.apply(desired, subject, from_sql.get(name))
        plan.put(before, desired, is_skipped=subject.loses_collision)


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


def _is_nested(stored: Field) -> bool:
    """Some crawls catalog `customer.email` as a field. No top-level column has a dot in its name."""
    return "." in stored.key.name
