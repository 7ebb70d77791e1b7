"""`impact` names every action that reads a column, or else a gap."""

import json

import pytest

from dataform_catalog_tests.graphs import (
    assertion,
    declaration,
    graph,
    incremental,
    notebook,
    operation,
    row_conditions,
    table,
    view,
    write_graph,
)
from dataform_catalog_tests.world import resource_name, run_cli

EMAIL = "acme.d.people.email"
PEOPLE = table("d.people", "select 1 as id, 'a' as email, 2 as age")
EXPORT = "export data options(uri='gs://b/*', format='CSV') as select email from d.people"
MODEL = "create or replace model d.m options(model_type='linear_reg') as select age from d.people"


@pytest.mark.parametrize("process_layer", [True, False])
@pytest.mark.parametrize(
    "sql",
    [
        "select email from d.people",
        "assert (select count(email) from d.people) > 0",
        "if exists(select 1 from d.people where email is null) then select 1; end if",
        "delete from d.people where email is null",
        "update d.people set email = lower(email) where true",
        "create function d.f(n int64) as ((select max(email) from d.people where id = n))",
        "create table function d.f() as select email from d.people",
        "create procedure d.p() begin insert d.other select email from d.people; end",
        "create row access policy mine on d.people grant to ('user:a@b.c') filter using (email = 'a')",
        "alter table d.people alter column email set options(description = 'a')",
        "alter table d.people rename column email to mail",
    ],
)
def test_a_read_that_gives_no_flow_is_listed(disk, sql, process_layer):
    disk.capabilities["processLayer"] = process_layer
    disk.release(PEOPLE, operation("d.reader", sql))
    disk.sync()
    found = disk.impact(EMAIL)
    assert (found.actions, found["tables"], found["gaps"]) == (["reader"], [], [])
    assert [step["file"] for step in found["steps"]] == ["definitions/reader.sqlx"]
    assert disk.impact("acme.d.people").actions == ["reader"]
    assert disk.impact("acme.d.people.age").actions == disk.impact(EMAIL, "--values-only").actions == []
    assert disk.export()["flows"] == []


def test_a_table_that_reads_itself_needs_its_column_and_feeds_no_table(disk):
    sql = "select id, day from raw.a"
    disk.release(incremental("d.t", sql, f"{sql} where day > (select max(day) from d.t)"))
    disk.sync()
    found = disk.impact("acme.d.t.day")
    assert (found.actions, found["tables"]) == (["t"], [])
    assert disk.impact("acme.d.t.id").actions == []


@pytest.mark.parametrize("sql", ["create table d.c like d.people", "alter table d.people rename to folk"])
def test_a_statement_that_takes_a_whole_table_needs_each_column(disk, sql):
    disk.release(PEOPLE, operation("d.reader", sql))
    disk.sync()
    assert disk.impact(EMAIL).actions == ["reader"]


def test_a_value_is_followed_from_one_column_of_a_table_to_another(disk):
    update = operation("d.fill", "update d.people set id = if(age > 1, length(email), 0) where true")
    disk.release(PEOPLE, update, table("d.ids", "select id from d.people"))
    disk.sync()
    assert disk.impact(EMAIL, "--values-only").short("columns") == ["d.ids.id", "d.people.id"]
    assert disk.impact("acme.d.people.age", "--values-only")["columns"] == []
    assert "d.people.email" in disk.impact("acme.d.ids.id", "--upstream").short("columns")
    assert "people.email > people.id" not in disk.export().column_flows


@pytest.mark.parametrize(
    "reader",
    [
        table("d.r", "select id from raw.a a where to_json_string(a) like '%x%'"),
        table("d.r", "select count(*) as n from (select distinct * from raw.a)"),
        assertion("d.r", "select 1 from raw.a a where id > 0 and to_json_string(a) = ''"),
        notebook("d.r", "import pandas_gbq\npandas_gbq.read_gbq('raw.a').to_csv('a.csv')"),
    ],
    ids=["row", "distinct", "assertion", "notebook"],
)
def test_a_whole_row_of_unknown_columns_is_a_gap_wherever_it_is_read(disk, reader):
    disk.release(table("d.t", "with a as (select * from raw.a) select email from a"), reader)
    disk.sync()
    gaps = disk.impact("acme.raw.a.email")["gaps"]
    assert [(gap["code"], gap["action"].rpartition(".")[2]) for gap in gaps] == [("COLUMNS_UNAVAILABLE", "r")]


def test_a_call_of_a_routine_that_reads_a_table_is_a_gap_at_that_table(disk):
    disk.release(
        PEOPLE,
        operation("d.inner", "create function d.mail() as ((select max(email) from d.people))"),
        operation(
            "d.outer", "create function d.f() as (lower(d.mail())); create function d.g(x int64) as (x)"
        ),
        operation("d.pure", "create function d.twice(x int64) as (2 * x)"),
        table("d.t", "select d.f() as mail"),
        table("d.u", "select d.twice(id) as n from d.people"),
    )
    assert disk.sync()["warnings"] == []
    assert "dataformLineageGaps" not in disk.export().properties("d.t")
    for question in ([EMAIL, "--values-only"], ["acme.d.t.mail", "--upstream"]):
        assert disk.impact(*question).gaps == {("ROUTINE_NOT_ANALYZED", "t")}
    disk.sync("--routines")
    found = disk.impact(EMAIL, "--values-only")
    assert (found.short("columns"), found.gaps) == (["d.t.mail"], set())


def test_a_body_that_cannot_be_read_is_a_gap(disk):
    disk.release(PEOPLE, operation("d.p", "create procedure d.p() begin select email frm d.people a b; end"))
    disk.sync()
    assert disk.impact(EMAIL).gaps == {("SQL_NOT_ANALYZED", "p")}


def test_a_script_with_a_gap_and_no_flow_is_upstream_of_what_it_writes(disk):
    disk.table("d.log", id="INT64")
    disk.release(operation("d.fill", "insert d.log (id) select id from raw.absent"))
    disk.sync()
    assert disk.impact("acme.d.log.id", "--upstream").gaps == {("TABLE_NOT_FOUND", "fill")}


def test_a_check_counts_for_a_column_that_it_has_no_link_to(disk):
    disk.capabilities["inferColumns"] = False
    disk.release(
        table("d.t", columns={"id": "The key."}),
        row_conditions("d.t", "id > age"),
        table("d.u", "select 1 as x from d.t where age > 0 and height > 0"),
    )
    disk.sync()
    assert [len(disk.impact(f"acme.d.t.{name}")["qualityChecks"]) for name in ("id", "age", "height")] == [
        1,
        1,
        0,
    ]


def test_an_action_that_was_left_out_is_a_gap_until_it_goes(disk):
    disk.release(PEOPLE, ("tables", table("d.t")[1] | {"type": "hologram", "enumType": "HOLOGRAM"}))
    disk.sync()
    assert disk.impact(EMAIL).gaps == {("ACTION_NOT_SUPPORTED", "shop")}
    disk.release(PEOPLE)
    disk.sync()
    assert disk.impact(EMAIL).gaps == set()


def test_a_repository_whose_reads_are_not_cataloged_is_never_all_clear(world):
    def elsewhere():
        found = json.loads(world.run("impact", "acme.d.people", "--json").stdout)
        assert "No gaps" not in world.run("impact", "acme.d.people").stdout
        return {(gap["code"], gap["table"]) for gap in found["gapsElsewhere"]}

    world.release(PEOPLE)
    world.configure(capabilities={"lineage": False})
    world.sync()
    world.configure(capabilities={"lineage": True})
    assert elsewhere() == {("READS_NOT_CATALOGED", "shop")}
    world.dataform.add_repository(resource_name("idle"))
    world.sync()
    assert elsewhere() == {("NO_ENVIRONMENT", "idle")}


def test_a_first_sync_that_never_came_to_its_flows_is_never_all_clear(world):
    world.configure(capabilities={"inferColumns": True})
    world.release(PEOPLE, table("d.t", "select email from d.people"))
    world.blindata.ignored = {"flows": ["toPhysicalEntity"]}
    assert world.sync(may_fail=True)["status"] == "failed"
    assert gap_codes(world) == ["FLOWS_NOT_CATALOGED"]
    world.blindata.ignored = {}
    world.sync()
    assert gap_codes(world) == []


def gap_codes(world, key="gaps"):
    return [gap["code"] for gap in json.loads(world.run("impact", "acme.d.people", "--json").stdout)[key]]


@pytest.mark.parametrize("process_layer", [True, False])
@pytest.mark.parametrize(
    ("later", "route"),
    [
        ([table("d.t", "select id, email from d.people")], "flows"),
        ([table("d.t", "select email from d.people")], "flows"),
        ([table("d.t", "select id from d.people"), assertion("d.c", "select email from d.people")], "checks"),
    ],
    ids=["more flows", "as many flows", "a check"],
)
def test_a_later_sync_that_fails_halfway_is_never_all_clear(world, later, route, process_layer):
    world.configure(capabilities={"inferColumns": True, "processLayer": process_layer})
    world.release(PEOPLE, table("d.t", "select id from d.people"))
    world.sync()
    world.release(PEOPLE, *later)
    world.blindata.fail(503, lambda call: call.method != "GET" and route in call.path.lower())
    assert world.sync(may_fail=True)["status"] == "failed"
    assert "FLOWS_NOT_CATALOGED" in gap_codes(world)
    world.blindata.faults.clear()
    world.settle()
    assert "FLOWS_NOT_CATALOGED" not in gap_codes(world)


def test_a_flow_or_a_list_of_reads_that_someone_removed_is_a_gap(world):
    world.configure(capabilities={"inferColumns": True})
    world.release(PEOPLE, table("d.t", "select email from d.people"), operation("d.out", EXPORT))
    world.sync()
    world.blindata.remove("flows", world.blindata.all("flows")[-1])
    world.edit("entities", "d.out", additionalProperties=[])
    assert gap_codes(world) == ["FLOWS_NOT_CATALOGED"]
    assert gap_codes(world, "gapsElsewhere") == ["READS_NOT_CATALOGED"]


def test_an_environment_that_was_never_read_is_a_gap_unless_it_is_left_out(world):
    world.release(PEOPLE)
    world.dataform.release(resource_name("shop"), "dev")
    world.settle()
    assert gap_codes(world, "gapsElsewhere") == ["NO_ENVIRONMENT"]
    world.configure(dataform={"environments": {"exclude": ["dev"]}})
    world.settle()
    assert gap_codes(world, "gapsElsewhere") == []


def test_a_bare_star_over_unknown_columns_is_a_gap(disk):
    disk.release(table("d.t", "select email from raw.a"), operation("d.all", "select * from raw.a"))
    disk.sync()
    assert disk.impact("acme.raw.a.email").gaps == {("COLUMNS_UNAVAILABLE", "all")}


@pytest.mark.parametrize("process_layer", [True, False])
def test_an_export_is_a_gap_for_the_columns_that_it_reads(disk, process_layer):
    disk.capabilities["processLayer"] = process_layer
    disk.release(PEOPLE, operation("d.out", EXPORT))
    disk.sync()
    found = disk.impact(EMAIL, "--values-only")
    assert (found.actions, found.gaps) == (["out"], {("DATA_EXPORTED", "out")})
    assert disk.impact("acme.d.people.age").gaps == set()


def test_a_repository_with_no_place_for_its_operations_is_never_all_clear(disk):
    disk.capabilities["processLayer"] = False
    disk.release(PEOPLE)
    disk.release(operation("d.out", EXPORT), repository="exports")
    disk.sync()
    assert disk.impact(EMAIL).gaps == {("OPERATIONS_NOT_CATALOGED", "exports")}
    shown = disk.run("impact", EMAIL)
    assert "Operations are not cataloged" in shown
    assert "No gaps" not in shown


def test_the_loser_of_a_collision_keeps_its_gaps_on_its_repository(disk):
    disk.release(PEOPLE, table("d.t", postOps=[EXPORT]), repository="a")
    disk.release(table("d.t"), repository="b")
    disk.sync()
    assert disk.impact(EMAIL).gaps == {("DATA_EXPORTED", "t")}
    assert "dataformLineageGaps" not in disk.export().properties("d.t")


@pytest.mark.parametrize("loser", [table("d.t", postOps=[EXPORT]), table("d.t", disabled=True)])
def test_the_gaps_of_a_collision_are_the_same_whichever_repository_syncs_first(new_world, loser):
    exports = []
    for order in ("ab", "ba"):
        world = new_world(embedded=True)
        world.tables("d.t", "d.people", id="INT64", email="STRING", age="INT64")
        world.release(PEOPLE, loser, operation("d.out", EXPORT), repository="a")
        world.release(table("d.t"), repository="b")
        for repository in order:
            world.sync(repository)
        exports.append(world.export())
        assert world.sync()["changes"] == []
    assert exports[0] == exports[1]


def test_the_gaps_of_a_deleted_repository_go_from_a_table_that_another_now_builds(world):
    world.tables("d.t", "d.people", id="INT64", email="STRING", age="INT64")
    world.release(PEOPLE, table("d.t", postOps=[EXPORT]), repository="old")
    world.sync()
    world.dataform.delete_repository(resource_name("old"))
    world.release(PEOPLE, table("d.t"), repository="new")
    world.settle()
    assert gap_codes(world) == gap_codes(world, "gapsElsewhere") == []


def test_without_the_process_layer_a_table_that_another_repository_wins_is_a_gap_until_the_next_sync(disk):
    disk.capabilities["processLayer"] = False
    disk.release(PEOPLE, table("d.t", postOps=[EXPORT]), repository="a")
    disk.sync()
    disk.release(table("d.t"), repository="b")
    disk.sync("--repository", "b")
    assert [gap["code"] for gap in disk.impact(EMAIL)["gapsElsewhere"]] == ["READS_NOT_CATALOGED"]
    disk.sync()
    found = disk.impact(EMAIL)
    assert (found.gaps, found["gapsElsewhere"]) == ({("DATA_EXPORTED", "t")}, [])


@pytest.mark.parametrize(("people", "project"), [("d_dev.people", "acme"), ("d.people", "lab")])
def test_an_operation_has_its_gaps_and_its_file_in_each_environment(disk, people, project):
    def actions(name):
        copy = operation("d.out", EXPORT.replace("d.people", name), f"insert d.log select id from {name}")
        return table(name, "select 1 as id, 'a' as email", canonical="d.people"), copy

    disk.release(*actions("d.people"))
    disk.release(*actions(people), environment="dev", project=project)
    disk.sync()
    for name in (EMAIL, f"{project}.{people}.email"):
        found = disk.impact(name)
        assert found.gaps >= {("DATA_EXPORTED", "out")}
        assert {step["file"] for step in found["steps"]} == {"definitions/out.sqlx"}


@pytest.mark.parametrize("process_layer", [True, False])
@pytest.mark.parametrize(
    "gone",
    [operation("d.out", EXPORT), operation("d.blind", "call d.p()"), table("a.first", postOps=[EXPORT])],
    ids=["operation", "unread", "table"],
)
def test_gaps_and_reads_go_with_their_action(disk, gone, process_layer):
    disk.capabilities["processLayer"] = process_layer
    disk.release(PEOPLE, gone)
    disk.sync()
    assert disk.impact(EMAIL).gaps
    disk.release(PEOPLE)
    disk.sync()
    found = disk.impact(EMAIL)
    assert found["gaps"] == found["gapsElsewhere"] == found["actions"] == []


def test_an_environment_that_is_not_read_whole_keeps_its_gaps(disk):
    disk.release(PEOPLE, operation("d.out", EXPORT))
    disk.release(
        PEOPLE,
        operation("d.out", EXPORT),
        operation("d.look", "select email from d.people"),
        environment="dev",
    )
    disk.sync()
    disk.release(PEOPLE)
    disk.release(PEOPLE, environment="dev", errors=["definitions/out.sqlx"])
    disk.sync()
    found = disk.impact(EMAIL)
    assert found.actions == ["look", "out"]
    assert found.gaps == {("DATA_EXPORTED", "out")}


def test_a_project_that_has_never_compiled_is_never_all_clear(disk):
    for _ in range(2):
        disk.release(PEOPLE, errors=["definitions/reader.sqlx"])
        disk.sync()
        assert disk.impact(EMAIL).gaps == {("COMPILATION_ERRORS", "shop")}
    disk.release(PEOPLE)
    disk.sync()
    assert disk.impact(EMAIL).gaps == set()


def test_lineage_that_is_switched_off_is_never_all_clear(disk):
    disk.capabilities["lineage"] = False
    disk.release(PEOPLE)
    disk.sync()
    assert "No gaps" not in disk.run("impact", EMAIL)


def test_what_an_assertion_reads_beyond_its_check_is_listed(disk):
    disk.release(PEOPLE, table("d.t"), row_conditions("d.t", "id in (select age from d.people)"))
    disk.sync()
    assert disk.impact("acme.d.people.age").actions == ["d_t_assertions_rowConditions"]
    disk.capabilities["qualityChecks"] = False
    disk.release(PEOPLE, assertion("d.valid", "select * from d.people where email is null"))
    disk.sync()
    assert (disk.impact(EMAIL).actions, disk.impact("acme.d.people.age").actions) == (["valid"], [])


def test_a_name_that_an_assertion_cannot_place_is_a_gap(disk):
    sql = "select 1 from raw.a a join raw.b b on a.id = b.id where email is null"
    disk.release(table("d.t", "select phone from raw.a"), assertion("d.valid", sql))
    disk.sync()
    assert disk.impact("acme.raw.a.phone").gaps == {("UNRESOLVED_COLUMN", "a")}


def test_a_wildcard_reads_the_tables_that_it_matches_in_any_repository(disk):
    shards = [table(f"d.sales_{year}", f"select id, email from raw.shop_{year}") for year in (2025, 2026)]
    disk.release(*shards, table("d.salesmen", "select email from raw.staff"))
    disk.release(view("d.all", "select id, email from `d.sales_*`"), repository="next")
    disk.sync()
    assert disk.impact("acme.raw.shop_2025.email").short("columns") == ["d.all.email", "d.sales_2025.email"]
    assert disk.impact("acme.raw.staff.email").short("columns") == ["d.salesmen.email"]
    assert "raw.shop_2026.id" in disk.impact("acme.d.all.id", "--upstream").short("columns")


def test_a_wildcard_is_read_by_a_repository_that_names_a_shard_without_declaring_it(disk):
    disk.release(declaration("ga.hits_*"), table("d.all", "select ip from `ga.hits_*`"))
    readers = [("day", "20260101"), ("year", "2026*"), ("other", "archive")]
    disk.release(
        *(table(f"d.{n}", f"select ip from `ga.hits_{end}`") for n, end in readers), repository="next"
    )
    disk.sync()
    assert disk.impact("acme.ga.hits_*.ip").actions == ["all", "day", "year"]


def test_a_wildcard_comes_from_the_tables_that_it_matches_even_those_of_unknown_columns(disk):
    shards = table("d.s_1", "select email from raw.a"), table("d.s_2", "select 1 as id, * from raw.b")
    disk.release(*shards, view("d.all", "select email from `d.s_*`"))
    disk.sync()
    for name in ("acme.d.all.email", "acme.d.s_*.email"):
        found = disk.impact(name, "--upstream")
        assert ("raw.a.email" in found.short("columns"), found.gaps) == (
            True,
            {("COLUMNS_UNAVAILABLE", "s_2")},
        )


def test_a_wildcard_over_built_tables_has_the_columns_of_the_newest(disk):
    shards = table("d.s_2025", "select 1 as id"), table("d.s_2026", "select 1 as id, 2 as added")
    disk.release(view("d.all", "select * from `d.s_*`"), *shards)
    assert disk.sync()["warnings"] == []
    assert list(disk.export().fields("d.all")) == ["id", "added"]


def test_a_named_shard_has_its_own_columns_and_its_wildcards_flows(disk):
    disk.table("ga.hits_20260101", id="INT64", old="STRING")
    disk.table("ga.hits_20260102", id="INT64", new="STRING")
    disk.table("d.day", id="INT64", old="STRING")
    disk.table("d.both", old="STRING", new="STRING")
    both = "select a.old, b.new from ga.hits_20260101 a join `ga.hits_*` b using (id)"
    disk.release(
        declaration("ga.hits_*"), table("d.day", "select * from ga.hits_20260101"), table("d.both", both)
    )
    assert disk.sync()["warnings"] == []
    assert set(disk.export().column_flows) == {"hits_*.id > day.id", "hits_*.new > both.new"}
    assert disk.impact("acme.ga.hits_*.old").actions == ["both", "day"]


@pytest.mark.parametrize("process_layer", [True, False])
def test_a_model_passes_table_lineage_on(disk, process_layer):
    disk.capabilities["processLayer"] = process_layer
    disk.release(PEOPLE, operation("d.m", MODEL, has_output=True))
    disk.release(table("d.weights", "select weight from ml.weights(model d.m)"), repository="next")
    disk.sync()
    assert disk.impact("acme.d.people").short("tables") == ["d.weights"]
    assert disk.impact("acme.d.weights", "--upstream").short("tables") == ["d.people"]
    found = disk.impact("acme.d.people.age")
    assert (found.actions, found.gaps) == (["m"], {("TABLES_ONLY", "m")})


def test_a_property_graph_is_a_process_entity_that_reads_its_tables(disk):
    sql = "create or replace property graph d.social node tables (d.people key (id))"
    disk.release(PEOPLE, operation("d.social", sql, has_output=True))
    disk.sync()
    assert disk.export().entity("d.social")["type"] == "DATAFORM_OPERATIONS"
    assert disk.impact("acme.d.people").actions == disk.impact("acme.d.people.id").actions == ["social"]


def test_with_routines_a_call_has_the_flows_of_the_body(disk):
    body = "create procedure d.p() begin insert d.log (mail) select email from d.people; end"
    disk.release(PEOPLE, operation("d.p", body), operation("d.run", "call d.p()"))
    disk.sync()
    assert disk.impact(EMAIL).gaps == {("ROUTINE_NOT_ANALYZED", "run")}
    assert disk.sync("--routines")["warnings"] == []
    found = disk.impact(EMAIL)
    assert (found.short("columns"), found.actions, found.gaps) == (["d.log.mail"], ["p", "run"], set())


def test_a_column_that_one_action_shows_settles_anothers_name(disk):
    disk.release(
        table("d.unsure", "select timestamp from raw.logs, unnest(arr) x"),
        table("d.sure", "select timestamp from raw.logs"),
    )
    assert disk.sync()["warnings"] == []
    assert disk.impact("acme.raw.logs.timestamp").short("columns") == [
        "d.sure.timestamp",
        "d.unsure.timestamp",
    ]


@pytest.mark.parametrize(
    "command", [["impact", EMAIL, "--json"], ["impact", "*.id", "--upstream"], ["export"]]
)
def test_a_project_answers_as_after_a_sync_and_stores_nothing(folder, command):
    path = write_graph(
        folder / "shop.json", graph(PEOPLE, operation("d.out", EXPORT), view("d.v", "from d.people"))
    )
    asked = run_cli(*command, "--project", path)
    assert (asked.exit_code, list(folder.iterdir())) == (0, [path])
    run_cli("sync", path)
    assert asked.stdout == run_cli(*command).stdout


def test_a_project_never_reaches_the_configured_catalog(world):
    path = write_graph(world.folder / "shop.json", graph(PEOPLE))
    assert json.loads(world.run("export", "--project", path).stdout)["entities"]
    assert world.blindata.calls == []


def test_mistakes_with_a_project_are_named(folder):
    (folder / "bad.json").write_text("{")
    for arguments, words in [
        (["impact", EMAIL, "--project", "bad.json"], "bad.json"),
        (["export", "--project", "absent"], "does not exist"),
        (["impact", EMAIL, "--routines"], "need --project"),
    ]:
        result = run_cli(*arguments)
        assert (result.exit_code, result.stdout) == (2, "")
        assert words in result.stderr
