import pytest

from dataform_catalog_tests.graphs import (
    assertion,
    declaration,
    graph,
    incremental,
    operation,
    row_conditions,
    table,
    unique_key,
    unit_test,
)
from dataform_catalog_tests.world import resource_name

SHOP = resource_name("shop")


def test_names_keep_the_case_that_bigquery_uses(world):
    world.bigquery.case_insensitive.add("acme.Raw")
    world.tables("Raw.Orders", "mart.t", "mart.T")
    world.release(declaration("raw.orders"), table("mart.t", "select id from RAW.ORDERS"), table("mart.T"))
    export = world.settle()
    assert {name for name in export.names if name.startswith("acme.")} == {
        "acme.Raw.Orders",
        "acme.mart.t",
        "acme.mart.T",
    }
    assert set(export.column_flows) == {"Orders.id > t.id"}


def test_a_table_carries_every_property_that_is_not_empty(world):
    bigquery = {
        "partitionBy": "DATE(at)",
        "clusterBy": ["z", "a"],
        "tableFormat": "ICEBERG",
        "storageUri": "gs://b/t",
    }
    world.release(
        incremental("d.t", tags=["b", "a"], uniqueKey=["z", "id"], protected=True, bigquery=bigquery),
        unique_key("d.t", "id"),
        row_conditions("d.t", "id > 0"),
        assertion("checks.fresh", "select id from d.t"),
    )
    world.bigquery.add_table("acme.d.t", {"id": "INT64"}, labels={"tier": "gold", "pii": ""})
    assert world.settle().properties("d.t") == {
        "bigqueryLabels": "pii=, tier=gold",
        "dataformActionId": "dataform:acme/eu/shop:acme.d.t",
        "dataformAssertions": "manual:fresh;rowConditions:d_t_assertions_rowConditions;"
        "uniqueKey:d_t_assertions_uniqueKey_0",
        "dataformClusterBy": "z, a",
        "dataformCoreVersion": "3.0.62",
        "dataformEnvironments": "production",
        "dataformFilePath": "definitions/t.sqlx",
        "dataformGitCommit": "c0ffee",
        "dataformPartitionBy": "DATE(at)",
        "dataformProtected": "true",
        "dataformRelationType": "INCREMENTAL_TABLE",
        "dataformRepository": SHOP,
        "dataformRepositoryUrl": "https://console.cloud.google.com/bigquery/dataform"
        "/locations/eu/repositories/shop/details/workspaces?project=acme",
        "dataformStorageUri": "gs://b/t",
        "dataformTableFormat": "ICEBERG",
        "dataformTags": "a, b",
        "dataformUniqueKey": "z, id",
    }


def test_an_unreadable_table_is_published_with_the_values_already_stored(world):
    world.bigquery.add_table("acme.d.t", {"id": "INT64"}, labels={"a": "b"}, description="From BigQuery")
    world.tables("d.source")
    world.release(declaration("d.source"), table("d.t", "select id from d.source", labels={"x": "y"}))
    before = world.settle()
    world.bigquery.deny("acme")
    assert world.settle() == before
    assert world.report.codes == {"METADATA_UNAVAILABLE"}


def test_a_wildcard_is_one_entity_with_the_fields_of_its_newest_shard(world):
    world.tables("ga.events_20240101", old="STRING")
    world.tables("ga.events_20240102", name="STRING")
    world.tables("ga.events_intraday_20240103", other="STRING")
    world.release(declaration("ga.events_*"))
    export = world.settle()
    found = export.properties("ga.events_*")
    assert (found["dataformWildcard"], found["dataformWildcardSampleShard"]) == ("true", "events_20240102")
    assert list(export.fields("ga.events_*")) == ["name"]


@pytest.mark.parametrize("tables", [["ga.events_x"], ["ga.events_1", "ga.events_2", "ga.events_3"]])
def test_a_wildcard_with_no_shard_or_too_many_tables_has_no_fields(world, tables):
    world.tables(*tables)
    world.configure(limits={"maxTablesListedPerDataset": 2})
    world.release(declaration("ga.events_*", columns={"id": "Key"}))
    assert world.settle().fields("ga.events_*") == {}
    assert world.report.codes == {"WILDCARD_SCHEMA_UNAVAILABLE"}


def test_a_repository_is_an_entity_even_with_no_environment(world):
    world.dataform.add_repository(SHOP, labels={"bigquery-workflow": "x"})
    entity = world.settle().entity("Google Dataform.acme.shop")
    assert entity["type"] == "DATAFORM_REPOSITORY"
    assert entity["properties"]["dataformRepositoryKind"] == "BigQuery pipeline"
    assert world.report.codes == {"NO_ENVIRONMENT"}


def test_a_repository_carries_its_remote_and_its_schedules(world):
    world.dataform.add_repository(SHOP, git_url="https://me:secret@git.example/shop.git", displayName="Shop")
    world.dataform.release(
        SHOP, "dev", graph(table("d.t")), commit="old", disabled=True, overrides={"schemaSuffix": "dev"}
    )
    world.release(table("d.t"), cronSchedule="0 7 * * *", timeZone="Europe/Rome")
    selection = {"includedTags": ["daily"], "transitiveDependenciesIncluded": True}
    world.dataform.add_workflow(
        SHOP, "daily", "production", cronSchedule="0 8 * * *", invocationConfig=selection
    )
    properties = world.settle().properties("acme.shop")
    del properties["dataformGapsAndReadsIndex"]
    assert properties == {
        "dataformCoreVersion": "3.0.62",
        "dataformDefaultBranch": "main",
        "dataformDisplayName": "Shop",
        "dataformGitUrl": "https://git.example/shop.git",
        "dataformLastCompiledCommit": "c0ffee",
        "dataformLocation": "eu",
        "dataformReleaseConfigs": "dev: git=main; disabled; schemaSuffix=dev\n"
        "production: git=main; schedule=0 7 * * * (Europe/Rome)",
        "dataformRepository": SHOP,
        "dataformRepositoryKind": "Dataform repository",
        "dataformWorkflowConfigs": "daily: release=production; schedule=0 8 * * *; tags=daily; "
        "with dependencies",
    }


def test_unit_tests_are_only_counted(world):
    world.release(unit_test("tests.one"), table("d.t"))
    assert world.settle().names == {"Google Dataform.acme.shop", "acme.d.t"}
    assert world.report.repository()["unitTests"] == 1


def test_a_renamed_or_deleted_action_leaves_its_entity(world):
    world.configure(cleanup={"enabled": True, "graceDays": 0})
    world.tables("d.old", "d.new")
    world.release(table("d.old"))
    old = world.settle().entity("d.old")
    world.release(table("d.new"))
    export = world.settle()
    assert export.entity("d.old") == old
    assert "acme.d.new" in export.names


def test_temp_tables_and_information_schema_are_never_entities(world):
    sql = "create temp table x as select table_name from d.INFORMATION_SCHEMA.TABLES; select * from x"
    world.release(operation("ops.look", sql))
    assert world.settle().names == {"Google Dataform.acme.shop", "Google Dataform.acme.shop.ops.look"}
    assert world.bigquery.calls == []


def test_a_routine_is_cataloged_with_bigquerys_definition_and_gives_no_flow(world):
    world.bigquery.add_routine("acme.lib.load", "BEGIN SELECT 1; END")
    world.tables("d.t", "d.source")
    world.release(
        operation("lib.load", "create procedure lib.load() begin insert d.t select * from d.source; end")
    )
    export = world.settle()
    assert ([one["definition"] for one in export["routines"]], export["flows"]) == (
        ["BEGIN SELECT 1; END"],
        [],
    )
