import pytest

from dataform_catalog_tests.graphs import declaration, table
from dataform_catalog_tests.publish.layers.planning import Planning, T, after, crawled, in_bigquery

CUSTOMER = "STRUCT<email STRING, country STRING>"


def summary(planning):
    return [(name, one.type, one.position, one.description) for name, one in planning.fields.items()]


def test_columns_get_whole_types_positions_and_descriptions_matched_without_case():
    action = table("d.t", columns={"ID": "The key", "absent": "Not a column"})
    planning = Planning(action, bigquery=[in_bigquery({"id": "INT64", "customer": CUSTOMER})])
    assert summary(planning) == [("id", "INT64", 1, "The key"), ("customer", CUSTOMER, 2, None)]


def test_a_crawls_nested_field_is_not_marked_missing():
    stored = crawled({"customer": "RECORD", "customer.email": "STRING", "dropped": "STRING"})
    fields = Planning(table("d.t"), stored=stored, bigquery=[in_bigquery({"customer": CUSTOMER})]).fields
    assert [name for name in fields if "dataformMissing" in fields[name].properties] == ["dropped"]


@pytest.mark.parametrize("action", [table, declaration])
def test_without_metadata_a_new_table_gets_its_documented_columns_untyped(action):
    planning = Planning(action("d.t", columns={"id": "The key"}))
    assert summary(planning) == [("id", None, None, "The key")]
    assert "dataformColumnsPending" in planning.entities[T].properties
    assert "dataformColumnsPending" not in after(planning.plan_fields(), {})[T].properties


def test_without_metadata_a_cataloged_table_gets_descriptions_but_no_column():
    planning = Planning(table("d.t", columns={"id": "The key", "x": "More"}), stored=crawled({"id": "INT64"}))
    assert summary(planning) == [("id", "INT64", 1, "The key")]
