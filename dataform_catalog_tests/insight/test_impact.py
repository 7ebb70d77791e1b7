import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataform_catalog.cli.impact_tree import tree_lines
from dataform_catalog.insight.impact.as_json import to_json
from dataform_catalog.insight.impact.walk import find_impact
from dataform_catalog.project.graph import Node
from dataform_catalog_tests.graphs import (
    assertion,
    declaration,
    graph,
    notebook,
    operation,
    row_conditions,
    table,
    unique_key,
    write_graph,
)
from dataform_catalog_tests.insight.catalogs import Drawn
from dataform_catalog_tests.world import run_cli

TAG = "projects/acme/locations/eu/taxonomies/1/policyTags/22"
SHOP, CRM = "dataform:acme/eu/shop:acme.", "dataform:acme/eu/crm:acme."
USERS = declaration("raw.users")
PEOPLE = table(
    "d.people",
    "select id, lower(email) as Mail from raw.users",
    columns={"mail": {"description": "Theirs.", "bigqueryPolicyTags": [TAG]}},
    bigquery={"clusterBy": ["mail"]},
)


def impact(world, *arguments):
    result = world.run("impact", "--json", *arguments)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def steps(found):
    return {(step["from"], step["to"], step["how"]) for step in found["steps"]}


def gaps(found, key="gaps"):
    return {(gap["code"], gap["table"].rpartition(".")[2]) for gap in found[key]}


def sync_shop(world, *more):
    world.configure(capabilities={"inferColumns": True})
    world.tables("raw.users", id="INT64", email="STRING", age="INT64")
    world.release(
        USERS, PEOPLE, unique_key("d.people", "id"), row_conditions("d.people", "mail != ''"), *more
    )
    world.release(
        declaration("d.people"),
        table("crm.letters", "select Mail as address from d.people"),
        table("crm.reachable", "select id from d.people where Mail is not null"),
        table("crm.counted", "select count(id) as n from crm.reachable"),
        repository="crm",
    )
    world.sync()
    return world


@pytest.fixture
def shop(new_world):
    return sync_shop(new_world(embedded=True))


def test_a_column_is_followed_across_repositories_and_a_filter_carries_nothing_on(either):
    found = impact(sync_shop(either), "acme.raw.users.EMAIL")
    assert steps(found) == {
        ("acme.raw.users.email", "acme.d.people.Mail", "TRANSFORMATION"),
        ("acme.d.people.Mail", "acme.crm.letters.address", "IDENTITY"),
        ("acme.d.people.Mail", "acme.crm.reachable", "FILTER"),
    }
    assert found["tables"] == ["acme.crm.letters", "acme.crm.reachable", "acme.d.people"]
    assert found["columns"] == ["acme.crm.letters.address", "acme.d.people.Mail"]
    assert found["actions"] == [f"{CRM}crm.letters", f"{CRM}crm.reachable", f"{SHOP}d.people"]
    assert found["qualityChecks"] == [
        "dataform:acme/eu/shop:production:assertions.d_people_assertions_rowConditions"
    ]
    assert found["gaps"] == []


def test_the_tree_gives_files_repositories_keys_and_checks(shop):
    assert shop.run("impact", "acme.raw.users.email").stdout.splitlines() == [
        "acme.raw.users.email",
        "└── acme.d.people.Mail  transformed  [cluster]  definitions/people.sqlx",
        "    ├── check assertions.d_people_assertions_rowConditions  definitions/people.sqlx",
        "    ├── acme.crm.letters.address  copied  definitions/letters.sqlx in crm",
        "    └── acme.crm.reachable  filter or join only  definitions/reachable.sqlx in crm",
        "",
        "Downstream: 3 tables, 2 columns, 3 actions, 1 quality check. No gaps on the way.",
    ]


def test_a_table_reaches_every_table_and_check_below_it(shop):
    found = impact(shop, "acme.d.people")
    assert found["tables"] == ["acme.crm.counted", "acme.crm.letters", "acme.crm.reachable"]
    assert "acme.crm.counted.n" in found["columns"]
    assert len(found["qualityChecks"]) == 2


def test_upstream_gives_the_origins(shop):
    found = impact(shop, "acme.crm.counted.n", "--upstream")
    assert found["columns"] == ["acme.crm.reachable.id", "acme.d.people.id", "acme.raw.users.id"]
    assert ("acme.crm.reachable.id", "acme.crm.counted.n", "AGGREGATION") in steps(found)


def test_an_unused_column_has_an_empty_answer(shop):
    result = shop.run("impact", "acme.raw.users.age")
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (
        0,
        "Downstream: nothing found. No gaps on the way.",
    )


@pytest.mark.parametrize(
    ("arguments", "matches"),
    [
        (["*.MAIL"], ["acme.d.people.Mail"]),
        (["*mail"], ["acme.d.people.Mail", "acme.raw.users.email"]),
        (["acme.d.*"], ["acme.d.people"]),
        (["`ACME.d.people`"], ["acme.d.people"]),
        (["--policy-tag", TAG], ["acme.d.people.Mail"]),
        (["--policy-tag", "22"], ["acme.d.people.Mail"]),
        (["acme.d.*", "--policy-tag", "*/taxonomies/1/*"], ["acme.d.people.Mail"]),
    ],
)
def test_globs_and_policy_tags_select(shop, arguments, matches):
    assert impact(shop, *arguments)["matches"] == matches


def test_a_mistake_gets_suggestions(shop):
    for arguments, suggestion in [
        (["acme.d.peple"], "acme.d.people"),
        (["acme.d.People"], "acme.d.people"),
        (["acme.raw.users.emial"], "acme.raw.users.email"),
        (["acme.raw.users.email.domain"], "acme.raw.users.email"),
        (["users.email"], "acme.raw.users.email"),
        (["*.adress"], "*.address"),
        (["*.leters"], "*.letters"),
        (["acme.crm"], "acme.crm.*"),
        (["crm.*"], "acme.crm.*"),
        (["acme.crn.*"], "acme.crm.*"),
        (["crm.l*"], "*.crm.l*"),
        (["--policy-tag", "2"], TAG),
    ]:
        result = shop.run("impact", *arguments)
        assert (result.exit_code, result.stdout) == (2, "")
        assert f"Did you mean:\n  {suggestion}\n" in result.stderr
    assert shop.run("impact").exit_code == 2


def test_an_empty_catalog_asks_for_a_sync(either):
    result = either.run("impact", "a.b.c")
    assert result.exit_code == 2
    assert "dataform-catalog sync" in result.stderr


def test_names_use_the_project_whatever_its_system_is_called(either):
    pins = {"example.com:src": "Lake", "acme": "Lake"}
    either.configure(systems={"projectSystems": pins}, capabilities={"inferColumns": True})
    either.release(
        declaration("example.com:src.raw.events_*"),
        table("d.days", "select day from `example.com:src.raw.events_*`"),
    )
    either.sync()
    assert steps(impact(either, "example.com:src.raw.events_*.day")) == {
        ("example.com:src.raw.events_*.day", "acme.d.days.day", "IDENTITY")
    }


def test_gaps_on_the_way_are_shown_and_the_rest_kept_apart(either):
    sync_shop(
        either,
        table("d.broken", "select from from", dependencies=["d.people"]),
        table("d.off", "select mail from d.people", dependencies=["d.people"], disabled=True),
        operation(
            "d.export", "export data options(uri='gs://b/*', format='CSV') as select mail from d.people"
        ),
        operation("d.blind", "call d.something()"),
        declaration("raw.other"),
        table("d.far", "select from from", dependencies=["raw.other"]),
    )
    found = impact(either, "acme.raw.users.email")
    assert gaps(found) == {
        ("SQL_NOT_ANALYZED", "broken"),
        ("DEPENDENCY_ONLY", "broken"),
        ("ACTION_DISABLED", "off"),
        ("DATA_EXPORTED", "export"),
        ("ROUTINE_NOT_ANALYZED", "blind"),
    }
    assert gaps(found, "gapsElsewhere") == {("SQL_NOT_ANALYZED", "far")}
    assert ("SQL_NOT_ANALYZED", "broken") in gaps(impact(either, "acme.d.broken", "--upstream"))
    assert "definitions/broken.sqlx" in either.run("impact", "acme.raw.users.email").stdout


def test_a_star_over_unknown_columns_is_not_called_a_filter(folder):
    star = table("d.all", "select * from raw.users where email is not null")
    run_cli("sync", write_graph(folder / "shop.json", graph(star)))
    shown = run_cli("impact", "acme.raw.users.email").stdout
    assert "acme.d.all  read, and perhaps carried" in shown
    assert "COLUMNS_UNAVAILABLE" in shown


def test_a_notebook_is_an_action_and_no_table(new_world):
    world = sync_shop(new_world(embedded=True), notebook("d.study", "x = 1", dependencies=["raw.users"]))
    found = impact(world, "acme.raw.users")
    assert f"{SHOP}d.study" in found["actions"]
    assert not [name for name in found["tables"] if "study" in name]


def test_a_column_that_enters_a_dataframe_is_not_called_a_filter(new_world):
    cell = "import pandas_gbq as g\ng.to_gbq(g.read_gbq('select age from raw.users'), 'd.out')"
    world = new_world(embedded=True)
    world.tables("d.out", years="INT64")
    sync_shop(world, notebook("d.copy", cell))
    assert "acme.d.out  read, and perhaps carried" in world.run("impact", "acme.raw.users.age").stdout
    assert gaps(impact(world, "acme.raw.users.age")) == {("TABLES_ONLY", "out")}
    assert gaps(impact(world, "acme.d.out.years", "--upstream")) == {("TABLES_ONLY", "users")}


def test_without_column_lineage_no_read_is_called_a_filter(new_world):
    world = new_world(embedded=True)
    world.configure(capabilities={"columnLineage": False})
    shown = sync_shop(world).run("impact", "acme.raw.users.email").stdout
    assert "acme.d.people  read, and perhaps carried" in shown
    assert "TABLES_ONLY" in shown


def test_a_deleted_assertion_depends_on_nothing(new_world):
    world = sync_shop(
        new_world(embedded=True), assertion("d.adults", "select 1 from raw.users where age < 18")
    )
    assert len(impact(world, "acme.raw.users.age")["qualityChecks"]) == 1
    sync_shop(world)
    assert impact(world, "acme.raw.users.age")["qualityChecks"] == []


def test_other_jobs_flows_are_followed_and_those_without_columns_are_gaps(world):
    sync_shop(world)
    letters = world.blindata.one("entities", name="letters")
    mailer = world.blindata.seed("systems", name="Mailer")
    world.blindata.seed(
        "flows", name="send", fromSystem=letters["system"], fromPhysicalEntity=letters, toSystem=mailer
    )
    assert impact(world, "acme.raw.users")["systems"] == ["Mailer"]
    assert gaps(impact(world, "acme.raw.users.email")) == {("TABLES_ONLY", "Mailer")}


def test_it_finds_what_sync_path_wrote(folder):
    run_cli("sync", write_graph(folder / "shop.json", graph(USERS, PEOPLE)))
    assert "acme.d.people.Mail" in run_cli("impact", "*.email").stdout


def test_a_deep_chain_of_diamonds_costs_a_short_line_per_step():
    catalog, depth = Drawn(), 1500
    for level in range(depth):
        for side in "ab":
            catalog.flow(f"t{level}.x", f"{side}{level}.x")
            catalog.flow(f"{side}{level}.x", f"t{level + 1}.x")
    lines = [line.plain for line in tree_lines(find_impact(catalog.graph(), [Node("p.d.t0", "x")]))]
    assert sum("── " in line for line in lines) == 4 * depth
    assert max(map(len, lines)) < 120


@given(st.sets(st.tuples(st.integers(0, 7), st.integers(0, 7)).filter(lambda pair: pair[0] != pair[1])))
def test_any_graph_gives_its_reachable_columns_and_prints_each_step_once(edges):
    catalog = Drawn()
    catalog.table("t0", ["x"])
    for source, target in edges:
        catalog.flow(f"t{source}.x", f"t{target}.x")
    reached = set()
    for _ in range(8):
        reached |= {target for source, target in edges if source == 0 or source in reached}
    found = find_impact(catalog.graph(), [Node("p.d.t0", "x")])
    assert to_json(found)["columns"] == [f"p.d.t{index}.x" for index in sorted(reached)]
    assert sum("── " in line.plain for line in tree_lines(found)) == len(found.all_steps)
