import pytest

from dataform_catalog_tests.graphs import declaration, table
from dataform_catalog_tests.standins.blindata import properties

CUSTOMER = "STRUCT<email STRING, country STRING>"


def summary(export, name="d.t"):
    return [
        (one["name"], one["type"], one["position"], one["description"])
        for one in export.entity(name)["fields"]
    ]


def test_only_top_level_columns_are_fields_with_whole_types_and_positions(world):
    columns = {"id": "INT64", "tags": "ARRAY<STRING>", "customer": CUSTOMER}
    world.bigquery.add_table("acme.d.t", columns, descriptions={"tags": "From BigQuery"})
    world.release(table("d.t", columns={"ID": "The key", "absent": "Not a column"}))
    assert summary(world.settle()) == [
        ("id", "INT64", 1, "The key"),
        ("tags", "ARRAY<STRING>", 2, "From BigQuery"),
        ("customer", CUSTOMER, 3, None),
    ]


def test_policy_tags_are_listed_on_the_top_level_field(world):
    tags = {"customer.email": "tags/2", "customer.country": "tags/1"}
    world.bigquery.add_table("acme.d.t", {"customer": CUSTOMER}, policy_tags=tags)
    world.release(table("d.t"))
    assert world.settle().fields("d.t")["customer"]["properties"]["bigqueryPolicyTags"] == "tags/1, tags/2"


def test_a_stored_spelling_is_kept(world):
    world.crawl("acme.d.t", {"ID": "STRING"})
    world.tables("d.t", "d.source")
    world.release(table("d.t", "select id from d.source"))
    export = world.settle()
    assert summary(export) == [("ID", "INT64", 1, None)]
    assert set(export.column_flows) == {"source.id > t.ID"}


def test_a_changed_column_is_updated_in_place(world):
    world.tables("d.t", a="INT64", b="STRING")
    world.release(table("d.t"))
    world.sync()
    uuid = world.blindata.one("fields", name="b")["uuid"]
    world.tables("d.t", b="BYTES", a="INT64")
    assert summary(world.settle()) == [("b", "BYTES", 1, None), ("a", "INT64", 2, None)]
    assert world.blindata.one("fields", name="b")["uuid"] == uuid


def test_a_dropped_column_is_marked_and_is_no_longer_known(world):
    world.tables("d.source", "d.t", a="INT64", b="INT64")
    world.release(table("d.t", "select * from d.source"))
    world.sync()
    world.tables("d.source", a="INT64")
    assert world.settle().fields("d.source")["b"]["properties"] == {"dataformMissing": "true"}
    world.bigquery.deny("acme")
    assert set(world.settle().column_flows) == {"source.a > t.a"}
    world.bigquery.allow("acme")
    world.tables("d.source", a="INT64", b="INT64")
    assert world.settle().fields("d.source")["b"]["properties"] == {}


@pytest.mark.parametrize("action", [table, declaration])
def test_without_metadata_a_new_table_gets_its_documented_columns_untyped(world, action):
    world.configure(capabilities={"bigQueryMetadata": False})
    world.release(action("d.t", columns={"id": "The key"}))
    export = world.settle()
    assert summary(export) == [("id", None, None, "The key")]
    assert "dataformColumnsPending" not in export.properties("d.t")
    assert (world.bigquery.calls, world.report.codes) == ([], set())


def test_documented_columns_of_a_new_table_survive_an_interrupted_run(world):
    world.release(declaration("d.t", columns={"id": "The key"}))
    world.blindata.fail(503, lambda call: call.method == "POST" and "fields" in call.path)
    world.sync(may_fail=True)
    world.blindata.faults.clear()
    assert world.export().properties("d.t")["dataformColumnsPending"] == "true"
    assert summary(world.settle()) == [("id", None, None, "The key")]


def test_a_crawl_and_a_steward_lose_nothing(world):
    world.crawl("acme.d.t", {"id": "INT64"}, description="Crawled", team={"code": "x"}, futureKey=[1])
    stewarded = {"logicalFields": [{"uuid": "glossary"}], "description": "By a steward"}
    world.edit("fields", "id", additionalProperties=properties(owner="ann"), **stewarded)
    world.bigquery.add_table(
        "acme.d.t", {"id": "INT64"}, description="BigQuery's", policy_tags={"id": "tags/1"}
    )
    world.release(table("d.t"))
    export = world.settle()
    entity, field = world.blindata.one("entities", name="t"), world.blindata.one("fields", name="id")
    assert (entity["description"], entity["team"], entity["futureKey"]) == ("Crawled", {"code": "x"}, [1])
    assert field.items() >= stewarded.items()
    assert export.fields("d.t")["id"]["properties"] == {"owner": "ann", "bigqueryPolicyTags": "tags/1"}


@pytest.mark.parametrize(("setting", "text"), [("dataform", "Dataform's"), ("keepEdits", "Edited")])
def test_an_edit_is_replaced_and_kept_in_the_report_unless_keep_edits_leaves_it(world, setting, text):
    world.configure(catalog={"descriptions": setting})
    world.tables("d.t", customer=CUSTOMER)
    columns = {"customer": "Dataform's", "customer.email": "Work"}
    world.release(table("d.t", description="Dataform's", columns=columns))
    assert world.settle().fields("d.t")["customer"]["description"] == "Dataform's\n`customer.email`: Work"
    world.edit("entities", "t", description="Edited")
    world.edit("fields", "customer", description="Edited")
    export = world.settle()
    assert export.entity("d.t")["description"] == text
    assert export.fields("d.t")["customer"]["description"].startswith(text)
    replaced = [change["before"]["description"] for change in world.report["changes"]]
    assert replaced == ([] if text == "Edited" else ["Edited", "Edited"])
