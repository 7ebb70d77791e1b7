"""Translates a REST table resource, from the API or from a file, into metadata with GoogleSQL types."""

import re
import sys
from collections.abc import Iterator
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from dataform_catalog.bigquery.metadata import ColumnMetadata, PolicyTag, TableMetadata
from dataform_catalog.names import TableName

_GOOGLESQL_NAMES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}
_DEFAULT_TIMESTAMP_PRECISION = 6
_RESERVED_WORD = re.compile(
    "ALL|AND|ANY|ARRAY|AS|ASC|ASSERT_ROWS_MODIFIED|AT|BETWEEN|BY|CASE|CAST|COLLATE|CONTAINS|CREATE|CROSS|"
    "CUBE|CURRENT|DEFAULT|DEFINE|DESC|DISTINCT|ELSE|END|ENUM|ESCAPE|EXCEPT|EXCLUDE|EXISTS|EXTRACT|FALSE|"
    "FETCH|FOLLOWING|FOR|FROM|FULL|GROUP|GROUPING|GROUPS|HASH|HAVING|IF|IGNORE|IN|INNER|INTERSECT|INTERVAL|"
    "INTO|IS|JOIN|LATERAL|LEFT|LIKE|LIMIT|LOOKUP|MERGE|NATURAL|NEW|NO|NOT|NULL|NULLS|OF|ON|OR|ORDER|OUTER|"
    "OVER|PARTITION|PRECEDING|PROTO|QUALIFY|RANGE|RECURSIVE|RESPECT|RIGHT|ROLLUP|ROWS|SELECT|SET|SOME|"
    "STRUCT|TABLESAMPLE|THEN|TO|TREAT|TRUE|UNBOUNDED|UNION|UNNEST|USING|WHEN|WHERE|WINDOW|WITH|WITHIN",
    re.IGNORECASE,
)

_Name = Annotated[str, Field(min_length=1)]


class Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _PolicyTags(Part):
    names: list[str] | None = None


class _RangeElement(Part):
    type: _Name


class _Field(Part):
    name: _Name
    type: _Name
    mode: str | None = None
    description: str | None = None
    fields: "list[_Field] | None" = None
    policy_tags: _PolicyTags | None = None
    max_length: int | None = None
    precision: int | None = None
    scale: int | None = None
    timestamp_precision: int | None = None
    range_element_type: _RangeElement | None = None


class _Schema(Part):
    fields: list[_Field] | None = None


class _Reference(Part):
    project_id: _Name
    dataset_id: _Name
    table_id: _Name


class _Table(Part):
    table_reference: _Reference
    type: str | None = None
    description: str | None = None
    location: str | None = None
    labels: dict[str, str | None] | None = None
    table_schema: _Schema | None = Field(None, alias="schema")


def table_metadata(resource: object) -> TableMetadata:
    """Raises pydantic's `ValidationError` for anything but a table resource."""
    table = _Table.model_validate(resource)
    reference = table.table_reference
    fields = table.table_schema.fields if table.table_schema else None
    return TableMetadata(
        name=TableName(reference.project_id.lower(), reference.dataset_id, reference.table_id),
        type=table.type or None,
        columns=tuple(map(_column, fields or ())),
        description=table.description or None,
        labels=tuple(sorted((key, value or "") for key, value in (table.labels or {}).items())),
        location=table.location or None,
    )


def _column(field: _Field) -> ColumnMetadata:
    tags = tuple(_policy_tags(field, ()))
    # A project has far fewer names and types than columns.
    return ColumnMetadata(
        sys.intern(field.name), sys.intern(_whole_type(field)), field.description or None, tags
    )


def _policy_tags(field: _Field, path: tuple[str, ...]) -> Iterator[PolicyTag]:
    if field.policy_tags:
        yield from (PolicyTag(path, name) for name in field.policy_tags.names or ())
    for child in field.fields or ():
        yield from _policy_tags(child, (*path, child.name))


def _whole_type(field: _Field) -> str:
    # The API has no ARRAY type: only the mode tells.
    is_array = (field.mode or "").upper() == "REPEATED"
    return f"ARRAY<{_element_type(field)}>" if is_array else _element_type(field)


def _element_type(field: _Field) -> str:
    """A name that is not known here passes through, since BigQuery keeps adding types."""
    name = _GOOGLESQL_NAMES.get(field.type.upper(), field.type.upper())
    match name:
        case "STRUCT":
            members = (f"{identifier(child.name)} {_whole_type(child)}" for child in field.fields or ())
            return f"STRUCT<{', '.join(members)}>"
        case "RANGE" if field.range_element_type:
            return f"RANGE<{field.range_element_type.type.upper()}>"
        case "STRING" | "BYTES" if field.max_length:
            return f"{name}({field.max_length})"
        case "NUMERIC" | "BIGNUMERIC" if field.precision:
            scale = "" if field.scale is None else f", {field.scale}"
            return f"{name}({field.precision}{scale})"
        case "TIMESTAMP" if field.timestamp_precision not in (None, _DEFAULT_TIMESTAMP_PRECISION):
            return f"TIMESTAMP({field.timestamp_precision})"
    return name


def identifier(name: str) -> str:
    is_plain = name.isascii() and name.isidentifier() and not _RESERVED_WORD.fullmatch(name)
    return name if is_plain else f"`{name}`"
