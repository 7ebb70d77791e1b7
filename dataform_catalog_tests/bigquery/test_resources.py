import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dataform_catalog.bigquery.metadata import ColumnMetadata, TableMetadata
from dataform_catalog.bigquery.resources import table_metadata
from dataform_catalog.names import TableName
from dataform_catalog_tests.standins.bigquery import table_resource


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ({"type": "INTEGER", "mode": "REQUIRED"}, "INT64"),
        ({"type": "FLOAT"}, "FLOAT64"),
        ({"type": "boolean"}, "BOOL"),
        ({"type": "STRING", "mode": "REPEATED"}, "ARRAY<STRING>"),
        ({"type": "STRING", "maxLength": "10"}, "STRING(10)"),
        ({"type": "NUMERIC", "precision": "10"}, "NUMERIC(10)"),
        ({"type": "BIGNUMERIC", "precision": "40", "scale": "2"}, "BIGNUMERIC(40, 2)"),
        ({"type": "TIMESTAMP", "timestampPrecision": "12"}, "TIMESTAMP(12)"),
        ({"type": "TIMESTAMP", "timestampPrecision": "6"}, "TIMESTAMP"),
        ({"type": "RANGE", "rangeElementType": {"type": "DATE"}}, "RANGE<DATE>"),
        ({"type": "JSON"}, "JSON"),
        ({"type": "SOMETHING_NEW"}, "SOMETHING_NEW"),
        (
            {
                "type": "RECORD",
                "mode": "REPEATED",
                "fields": [
                    {"name": "ids", "type": "INTEGER", "mode": "REPEATED"},
                    {"name": "from", "type": "STRING"},
                    {"name": "unit price", "type": "FLOAT64"},
                ],
            },
            "ARRAY<STRUCT<ids ARRAY<INT64>, `from` STRING, `unit price` FLOAT64>>",
        ),
    ],
)
def test_a_field_gets_its_whole_googlesql_type(field, expected):
    resource = {**table_resource("p.d.t"), "schema": {"fields": [{"name": "c", **field}]}}

    assert table_metadata(resource).columns == (ColumnMetadata("c", expected),)


def _struct(members):
    return f"STRUCT<{', '.join(f'f{index} {member}' for index, member in enumerate(members))}>"


def _array(element):
    return element if element.startswith("ARRAY") else f"ARRAY<{element}>"


TYPES = st.recursive(
    st.sampled_from(["INT64", "FLOAT64", "BOOL", "BYTES(4)", "NUMERIC(10, 2)", "RANGE<DATE>", "INTERVAL"]),
    lambda inner: inner.map(_array) | st.lists(inner, min_size=1, max_size=3).map(_struct),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(TYPES, st.booleans())
def test_any_type_survives_either_spelling_of_the_api(sql_type, legacy):
    resource = table_resource("p.d.t", {"c": sql_type}, legacy_types=legacy)

    assert table_metadata(resource).columns[0].type == sql_type


def test_policy_tags_of_nested_fields_are_listed_once_on_the_parent():
    resource = table_resource(
        "p.d.t",
        {"id": "INT64", "customer": "STRUCT<email STRING, home STRUCT<street STRING, zip STRING>>"},
        policy_tags={
            "customer.email": "tag/2",
            "customer.home.street": "tag/1",
            "customer.home.zip": "tag/1",
        },
    )

    assert [column.policy_tags for column in table_metadata(resource).columns] == [(), ("tag/1", "tag/2")]


def test_labels_are_sorted_and_may_be_empty():
    resource = table_resource("p.d.t", labels={"team": "growth", "pii": ""})

    assert table_metadata(resource).labels == (("pii", ""), ("team", "growth"))


def test_a_resource_needs_only_its_reference():
    resource = {
        "tableReference": table_resource("p.d.t")["tableReference"],
        "schema": None,
        "description": "",
    }

    assert table_metadata(resource) == TableMetadata(TableName("p", "d", "t"), None, ())
