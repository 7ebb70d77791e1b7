import pytest

from dataform_catalog_tests.graphs import declaration, incremental, operation, table, view


@pytest.fixture(autouse=True)
def no_account(world):
    world.configure(capabilities={"bigQueryMetadata": False, "inferColumns": True})


def test_a_built_table_gets_its_querys_columns_and_a_source_those_taken_from_it(world):
    world.release(declaration("raw.a"), table("d.t", "select id, x + 1 as y from raw.a where z > 0"))
    export = world.settle()
    assert (set(export.fields("raw.a")), set(export.fields("d.t"))) == ({"id", "x", "z"}, {"id", "y"})
    assert set(export.column_flows) == {"a.id > t.id", "a.x > t.y"}
    assert export.properties("raw.a")["dataformInferred"] == "true"
    assert {field["type"] for field in export.fields("d.t").values()} == {None}
    assert world.report.codes == set()


def test_stars_expand_along_a_chain_in_any_order_with_or_without_ref(world):
    chain = [
        view(f"d.v{n}", f"select * from d.v{n - 1}", dependencies=[f"d.v{n - 1}"] * (n % 2))
        for n in range(1, 60)
    ]
    world.release(*reversed(chain), table("d.v0", "select id from raw.a"))
    assert "v58.id > v59.id" in world.settle().column_flows
    assert world.report.codes == set()


def test_a_column_taken_from_a_star_is_traced_back_to_its_source(world):
    world.release(
        view("d.s", "select * from raw.a"), table("d.t", "select id from d.s", dependencies=["d.s"])
    )
    assert set(world.settle().column_flows) == {"a.id > s.id", "s.id > t.id"}
    assert world.report.codes == {"COLUMNS_UNAVAILABLE"}


def test_a_name_that_two_sources_could_supply_is_credited_to_neither(world):
    world.release(table("d.t", "select a.id, x from raw.a, raw.b"))
    export = world.settle()
    assert (set(export.column_flows), export.fields("raw.b")) == ({"a.id > t.id"}, {})
    assert world.report.codes == {"UNRESOLVED_COLUMN"}


def test_a_table_that_a_script_creates_or_an_incremental_rereads_has_its_columns(world):
    merge = "select id from raw.a union all select * from d.t"
    world.release(
        operation("ops.make", "create table d.m as select id from raw.a"),
        incremental("d.t", "select * from d.m", merge),
    )
    assert set(world.settle().column_flows) == {"a.id > m.id", "m.id > t.id", "a.id > t.id"}
    assert world.report.codes == set()


def test_inferred_fields_are_never_read_back_as_a_whole_schema(world):
    world.release(table("d.t", "select id from raw.a"))
    world.sync()
    world.release(table("d.u", "select * from raw.a"))
    assert world.settle().fields("d.u") == {}
    assert world.report.codes == {"COLUMNS_UNAVAILABLE"}


def test_an_inferred_entity_is_updated_freely(world):
    world.release(declaration("raw.a", description="One"), table("d.t", "select id, x from raw.a"))
    world.sync()
    world.release(declaration("raw.a", description="Two"), view("d.t", "select id, y from raw.a"))
    export = world.settle()
    assert (export.entity("raw.a")["description"], export.entity("d.t")["type"]) == ("Two", "VIEW")
    assert export.fields("d.t")["x"]["properties"] == {"dataformMissing": "true"}
    assert set(export.column_flows) == {"a.id > t.id", "a.y > t.y"}


def test_a_table_that_another_job_cataloged_gets_no_inferred_column(world):
    world.crawl("acme.raw.a")
    world.release(table("d.t", "select id from raw.a"))
    export = world.settle()
    assert (export.fields("raw.a"), export.properties("raw.a"), export.column_flows) == ({}, {}, {})


def test_the_mark_goes_once_the_table_has_a_typed_field(world):
    world.release(declaration("raw.a"), table("d.t", "select id from raw.a"))
    world.sync()
    world.tables("raw.a", "d.t")
    world.configure(capabilities={"bigQueryMetadata": True})
    export = world.settle()
    assert "dataformInferred" not in export.properties("raw.a") | export.properties("d.t")
    assert export.fields("d.t")["id"]["type"] == "INT64"
