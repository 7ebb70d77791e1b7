"""What an event says of its job and its datasets. No SQL is sent, beyond the formulas that are allowed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from typing import Any, NamedTuple

from openlineage.client.facet_v2 import column_lineage_dataset as lineage
from openlineage.client.facet_v2 import (
    documentation_dataset,
    documentation_job,
    job_type_job,
    schema_dataset,
    tags_job,
)

from dataform_catalog.catalog import properties
from dataform_catalog.config import FormulaSetting
from dataform_catalog.insight.openlineage.jobs import Job
from dataform_catalog.project.formulas import lowered
from dataform_catalog.project.graph import Field, Graph, Link, LinkKind, Node, Table
from dataform_catalog.sql.types import Type, parse_type

PRODUCER = f"urn:dataform-catalog:{version('dataform-catalog')}"
BIGQUERY = "bigquery"
"""The namespace of datasets, as OpenLineage's naming rules give it."""

Facets = dict[str, Any]


class Input(NamedTuple):
    """One way in which a source column bears on a table."""

    target: Node
    """Its column, or the whole table if it decides which rows there are."""
    source: Node
    type: str
    subtype: str


def column_inputs(job: Job) -> set[Input]:
    """Between top-level columns, which are what consumers link."""
    inputs = set()
    for link in job.links:
        source, target = link.source, link.target
        if link.kind is not LinkKind.FLOW or source.table not in job.inputs:
            continue
        if source.column and target.column:
            inputs.add(Input(target.top, source.top, *_type_and_subtype(link)))
        elif not source.column:
            for name, how in link.flow.filters:
                inputs.add(Input(target.whole, Node.of(source.table, name).top, "INDIRECT", how.name))
    return inputs


def _type_and_subtype(link: Link) -> tuple[str, str]:
    if link.indirect:
        return "INDIRECT", link.indirect.name
    transformation = link.column_transformation
    return "DIRECT", "" if transformation is None else transformation.name


def job_facets(job: Job, graph: Graph) -> Facets:
    action = job.actions[0] if job.actions else None
    tags = {
        properties.ACTION_ID: job.action_id,
        "dataformEnvironment": job.environment,
        properties.FILE_PATH: action and action.file,
        properties.GAPS: properties.join(job.gaps),
    }
    facets: Facets = {
        "jobType": job_type_job.JobTypeJobFacet(
            "BATCH", "DATAFORM", action.kind.name if action else None, producer=PRODUCER
        ),
        "tags": tags_job.TagsJobFacet(
            [tags_job.TagsJobFacetFields(name, value, "DATAFORM") for name, value in tags.items() if value],
            producer=PRODUCER,
        ),
    }
    if action and (description := graph.tables[action.entity].description):
        facets["documentation"] = documentation_job.DocumentationJobFacet(description, producer=PRODUCER)
    return facets


def table_facets(table: Table) -> Facets:
    facets: Facets = {}
    if table.description:
        facets["documentation"] = documentation_dataset.DocumentationDatasetFacet(
            table.description, producer=PRODUCER
        )
    if columns := _known_columns(table):
        # The SQL that reads a source shows some of its columns, and not their order.
        is_ordered = table.repository is not None or not table.is_inferred
        fields = [
            _schema_field(
                column.name, parse_type(column.type), place if is_ordered else None, column.description
            )
            for place, column in enumerate(columns, start=1)
        ]
        facets["schema"] = schema_dataset.SchemaDatasetFacet(fields, producer=PRODUCER)
    return facets


def lineage_facets(job: Job, table: Table, inputs: Iterable[Input], formulas: FormulaSetting) -> Facets:
    """`inputs` are those of this table, sorted."""
    by_column: defaultdict[str, defaultdict[Node, list[Input]]] = defaultdict(lambda: defaultdict(list))
    for one in inputs:
        by_column[one.target.column][one.source].append(one)
    if not by_column:
        return {}
    # A table's formulas are those of the action that builds it.
    allowed = formulas if table.action == job.action_id else "none"
    columns = {
        column.name: lineage.Fields(_input_fields(by_column[column.name], lowered(column.formula, allowed)))
        for column in table.fields.values()
        if column.name in by_column
    }
    of_rows = _input_fields(by_column[""], None)
    return {"columnLineage": lineage.ColumnLineageDatasetFacet(columns, of_rows, producer=PRODUCER)}


def _input_fields(sources: Mapping[Node, list[Input]], formula: str | None) -> list[lineage.InputField]:
    return [
        lineage.InputField(
            BIGQUERY,
            source.table,
            source.column,
            [lineage.Transformation(one.type, one.subtype or None, formula) for one in ways],
        )
        for source, ways in sources.items()
    ]


def _known_columns(table: Table) -> list[Field]:
    """BigQuery's, or inferred ones. The few that are only documented must not replace a whole schema."""
    present = [column for column in table.fields.values() if properties.MISSING not in column.properties]
    typed = [column for column in present if column.type and not column.is_inferred]
    return typed or (present if table.is_inferred else [])


def _schema_field(
    name: str, type_: Type | None, place: int | None, description: str | None = None
) -> schema_dataset.SchemaDatasetFacetFields:
    nested = (type_.core.fields if type_ and type_.core else None) or ()
    fields = [
        _schema_field(one.name, one.type, number) for number, one in enumerate(nested, start=1) if one.name
    ]
    text = str(type_) if type_ and type_.is_certain else None
    return schema_dataset.SchemaDatasetFacetFields(name, text, description, place, fields or None)
