import pytest

from dataform_catalog_tests.graphs import assertion, declaration, incremental, notebook, operation, table

SOURCES = (declaration("raw.a"), declaration("raw.b"))
ACTION = "dataform:acme/eu/shop:acme.d.t"


@pytest.fixture(autouse=True)
def tables(world):
    world.tables("raw.a", "raw.b", "d.t", "d.u", id="INT64", x="INT64", y="INT64")


def test_flows_carry_the_process_the_transformation_and_the_columns_used_and_no_literal(world):
    sql = """select id, sum(a.x) as x, id + 424242 as y
             from raw.a join raw.b using (id) where b.y = 'hush' group by 1"""
    world.release(*SOURCES, table("d.t", sql))
    export = world.settle()
    common = {"dataformActionId": ACTION, "dataformEnvironments": "production", "dataformEvidence": "SQL"}
    assert export.table_flows == {
        "a > t": common | {"dataformColumnsUsed": "id, x", "dataformFilters": "id (GROUP_BY), id (JOIN)"},
        "b > t": common | {"dataformColumnsUsed": "id, y", "dataformFilters": "id (JOIN), y (FILTER)"},
    }
    for flow, how in {
        "a.id > t.id": "IDENTITY",
        "a.x > t.x": "AGGREGATION",
        "a.id > t.y": "TRANSFORMATION",
    }.items():
        assert export.column_flows[flow] == common | {"dataformTransformation": how}
    stored = world.blindata.all("flows")
    assert {flow["scope"] for flow in stored} == {"dataform:acme/eu/shop"}
    assert "hush" not in str(stored)
    assert "424242" not in str(stored)


def test_a_table_is_one_script_and_an_incremental_table_two(world):
    before = ["declare top int64 default (select max(y) from raw.b)"]
    after = ["insert into d.u (id) select id from d.t"]
    world.release(incremental("d.t", "select top as x", "select id from raw.a", preOps=before, postOps=after))
    assert set(world.settle().column_flows) == {"b.y > t.x", "a.id > t.id", "t.id > u.id"}


def test_a_write_inside_a_branch_is_conditional(world):
    sql = "if true then insert d.t (id) select id from raw.a; end if; insert d.u (id) select id from raw.a"
    world.release(operation("ops.load", sql))
    flows = world.settle().table_flows
    assert (flows["a > t"].get("conditional"), flows["a > u"].get("conditional")) == ("true", None)


def test_two_actions_between_the_same_tables_have_a_flow_each(world):
    world.release(*(operation(f"ops.{name}", "insert d.t (id) select id from raw.a") for name in "xy"))
    assert len(world.settle()["flows"]) == 4


def test_dependencies_and_assertions_give_no_flow(world):
    world.release(
        *SOURCES, table("d.t", dependencies=["raw.a"]), assertion("checks.c", "select id from raw.b")
    )
    assert world.settle()["flows"] == []


def test_dependencies_stand_in_where_the_sql_cannot_be_analyzed(world):
    broken = table("d.t", "select from where (", dependencies=["raw.a", "checks.c"])
    world.release(*SOURCES, assertion("checks.c"), broken, table("d.u", "select id from raw.b"))
    export = world.settle()
    assert {flow: found["dataformEvidence"] for flow, found in export.table_flows.items()} == {
        "a > t": "DEPENDENCY",
        "b > u": "SQL",
    }
    (gap,) = world.report["warnings"]
    assert (gap["code"], gap["subject"]) == ("SQL_NOT_ANALYZED", ACTION)
    assert gap["message"].startswith("definitions/t.sqlx: ")
    assert world.report.repository()["lineage"] == {
        "actions": 2,
        "complete": 1,
        "partial": 0,
        "notAnalyzed": 1,
    }
    assert export.properties("d.t")["dataformLineageGapInputs"] == "acme.raw.a"


def test_sql_past_the_limit_is_a_gap(world):
    world.configure(limits={"maxSqlBytes": 10})
    world.release(*SOURCES, table("d.t", "select id from raw.a", dependencies=["raw.a"]))
    assert world.settle().table_flows["a > t"]["dataformEvidence"] == "DEPENDENCY"
    assert "maxSqlBytes" in world.report.warnings("SQL_NOT_ANALYZED")[0]["message"]


def test_a_notebook_is_traced_and_its_inputs_lead_to_its_entity(world):
    cell = "%%bigquery\ninsert d.t (id) select id from raw.b"
    world.release(*SOURCES, notebook("nb.load", cell, dependencies=["raw.a"]))
    before = world.settle()
    assert (set(before.table_flows), set(before.column_flows)) == ({"a > nb.load", "b > t"}, {"b.id > t.id"})
    world.configure(capabilities={"notebookLineage": False})
    assert world.settle() == before


def test_a_shard_means_its_wildcard_unless_it_is_declared_itself(world):
    world.tables("ga.events_1", "ga.events_2")
    sql = " union all ".join(f"select id from `ga.events_{suffix}`" for suffix in ("1", "2", "2*"))
    world.release(declaration("ga.events_*"), declaration("ga.events_2"), table("d.t", sql))
    assert set(world.settle().table_flows) == {"events_* > t", "events_2 > t"}


def test_a_table_that_bigquery_lacks_costs_only_its_own_edges(world):
    world.release(table("d.t", "select a.id, n.x from raw.a, nowhere.raw.n"))
    export = world.settle()
    assert (set(export.table_flows), set(export.column_flows)) == ({"a > t"}, {"a.id > t.id"})
    assert "nowhere" not in {system["name"] for system in export["systems"]}
    assert world.report.codes == {"TABLE_NOT_FOUND"}


def test_column_lineage_is_skipped_for_a_table_whose_columns_are_unknown(world):
    world.bigquery.deny("acme.raw.b")
    world.release(
        declaration("raw.b", columns={"x": "Untyped"}), table("d.t", "select a.id, b.x from raw.a, raw.b")
    )
    export = world.settle()
    assert (set(export.table_flows), set(export.column_flows)) == ({"a > t", "b > t"}, {"a.id > t.id"})
    assert "acme.raw.b" in world.report.warnings("COLUMNS_UNAVAILABLE")[0]["message"]


def test_a_crawls_fields_stand_in_for_bigquery(world):
    world.configure(capabilities={"bigQueryMetadata": False})
    world.crawl("acme.raw.a", {"id": "INT64"}), world.crawl("acme.d.t", {"id": "INT64"})
    world.release(table("d.t", "select * from raw.a"))
    assert set(world.settle().column_flows) == {"a.id > t.id"}


def test_a_column_that_the_table_does_not_have_yet_is_a_gap(world):
    world.release(table("d.t", "select id, x as brand_new from raw.a"))
    assert set(world.settle().column_flows) == {"a.id > t.id"}
    assert "brand_new" in world.report.warnings("UNRESOLVED_COLUMN")[0]["message"]


def test_long_names_are_cut_and_stay_apart(world):
    names = [f"d.{'t' * 200}{ending}" for ending in "12"]
    world.tables(*names)
    world.release(*(table(name, "select id from raw.a") for name in names))
    assert len(world.settle()["flows"]) == 4


def test_a_flow_that_a_steward_renamed_and_described_is_updated_in_place(world):
    world.release(table("d.t", "select 1 as id from raw.a"))
    world.sync()
    world.blindata.edit("flows", world.blindata.one("flows"), name="Nightly", description="Edited")
    world.release(table("d.t", "select 1 as id from raw.a where x > 0"))
    assert world.settle().table_flows["a > t"]["dataformColumnsUsed"] == "x"
    assert world.blindata.one("flows", name="Nightly")["description"] == "Edited"


@pytest.mark.parametrize(("capability", "flows"), [("lineage", 0), ("columnLineage", 1)])
def test_lineage_can_be_switched_off(world, capability, flows):
    world.configure(capabilities={capability: False})
    world.release(table("d.t", "select id from raw.a"))
    assert len(world.settle()["flows"]) == flows
