"""One table in several environments, and reads that miss some of them."""

import pytest

from dataform_catalog_tests.graphs import assertion, declaration, graph, operation, table, view
from dataform_catalog_tests.standins.server import Answer
from dataform_catalog_tests.world import resource_name

SHOP = resource_name("shop")


@pytest.fixture(autouse=True)
def tables(world):
    world.tables("raw.a", "raw.b", "d.t", "d_dev.t", id="INT64", x="INT64")


def release_both(world):
    for environment, source in (("production", "a"), ("dev", "b")):
        world.release(
            declaration("raw.a", description=environment, columns={"id": environment}),
            table(
                "d.t",
                f"select id from raw.{source}",
                description=environment,
                columns={"id": environment},
                tags=[environment],
            ),
            operation("ops.load", "insert d.t (x) select x from raw.a", description=environment),
            assertion("checks.c", "select id from d.t"),
            environment=environment,
        )


def test_a_table_built_by_several_environments_is_one_entity_and_one_flow(world):
    for environment in ("staging", "production"):
        world.release(table("d.t", "select id from raw.a"), environment=environment)
    export = world.settle()
    assert export.properties("d.t")["dataformEnvironments"] == "production, staging"
    assert [flow["properties"]["dataformEnvironments"] for flow in export["flows"]] == [
        "production, staging"
    ] * 2


@pytest.mark.parametrize(
    ("names", "winner"),
    [(["a", "prod", "production"], "production"), (["a", "prod"], "prod"), (["b", "a"], "a")],
)
def test_production_wins_then_prod_then_the_first_by_name(world, names, winner):
    for name in names:
        world.release(table("d.t", description=name), environment=name)
    assert world.settle().entity("d.t")["description"] == winner


def test_entities_take_the_real_name_and_action_ids_the_canonical_one(world):
    world.release(table("d.t"))
    world.release(table("d_dev.t", canonical="d.t"), environment="dev")
    found = world.settle().properties("d_dev.t")
    assert (found["dataformActionId"], found["dataformEnvironments"]) == (
        "dataform:acme/eu/shop:acme.d.t",
        "dev",
    )


def filter_out(world):
    world.configure(dataform={"environments": {"exclude": ["production"]}})


def lose_compilation(world):
    live = world.dataform.resource(f"{SHOP}/releaseConfigs/production")["releaseCompilationResult"]
    world.dataform.fail(403, lambda call: live.rpartition("/")[2] in call.path)


def break_compilation(world):
    world.release(errors=["definitions/t.sqlx"])


def compile_nothing(world):
    world.release()


@pytest.mark.parametrize("miss", [filter_out, lose_compilation, break_compilation, compile_nothing])
def test_an_environment_that_is_not_read_whole_keeps_its_place_and_the_values_it_won(world, miss):
    world.configure(cleanup={"enabled": True, "graceDays": 0})
    release_both(world)
    before = world.settle()
    miss(world)
    assert world.settle() == before


def test_the_actions_of_a_compilation_with_errors_are_read_but_nothing_is_removed(world):
    world.release(
        table("d.t", "select id from raw.a", tags=["daily"]), assertion("checks.c", "select 1 from d.t")
    )
    world.sync()
    world.release(table("d.t", "select id from raw.b", description="New"), errors=["definitions/c.sqlx"])
    export = world.settle()
    assert set(export.table_flows) == {"a > t", "b > t"}
    assert export.entity("d.t")["description"] == "New"
    assert (
        export.properties("d.t").items()
        >= {"dataformTags": "daily", "dataformAssertions": "manual:c"}.items()
    )
    assert "definitions/c.sqlx" in world.report.warnings("COMPILATION_ERRORS")[0]["message"]
    world.release(table("d.t", "select id from raw.b"))
    assert set(world.settle().table_flows) == {"b > t"}


def test_an_environment_that_a_complete_listing_lacks_has_lost_its_actions(world):
    release_both(world)
    world.sync()
    world.dataform.delete(f"{SHOP}/releaseConfigs/production")
    export = world.settle()
    assert (export.entity("d.t")["description"], export.properties("d.t")["dataformEnvironments"]) == (
        "dev",
        "dev",
    )
    assert {flow["properties"]["dataformEnvironments"] for flow in export["flows"]} == {"dev"}
    assert [check["enabled"] for check in export["qualityChecks"]] == [True, False]


def test_a_repository_whose_compilations_expired_loses_nothing(world):
    compilation = world.dataform.compile(
        world.dataform.add_repository(SHOP), graph(view("d.t", "select id from raw.a"))
    )
    before = world.settle()
    assert before.properties("d.t")["dataformEnvironments"] == "default"
    world.dataform.delete(compilation)
    assert world.settle() == before


def test_match_names_the_environments_of_an_orchestrated_repository(world):
    world.dataform.add_repository(SHOP)
    world.dataform.compile(SHOP, graph(table("d.t")), git_commitish="prod")
    world.dataform.compile(SHOP, graph(table("d_dev.t")), overrides={"schemaSuffix": "dev"})
    match = {"production": {"gitCommitish": "prod"}, "dev": {"schemaSuffix": "dev"}}
    world.configure(dataform={"environments": {"match": match}})
    export = world.settle()
    assert [export.properties(name)["dataformEnvironments"] for name in ("d.t", "d_dev.t")] == [
        "production",
        "dev",
    ]


def test_a_listing_of_release_configurations_with_unreachable_locations_removes_nothing(world):
    release_both(world)
    before = world.settle()
    partial = {
        "releaseConfigs": [world.dataform.resource(f"{SHOP}/releaseConfigs/dev")],
        "unreachable": ["eu"],
    }
    world.dataform.fail(Answer(body=partial), lambda call: call.path.endswith("/releaseConfigs"))
    assert world.settle(may_fail=True) == before
    assert "could not reach eu" in world.report.repository()["error"]


def test_an_older_run_does_not_replace_that_of_an_environment_that_is_not_read(world):
    world.configure(capabilities={"runMetadata": True})
    release_both(world)
    world.dataform.invoke(SHOP, "dev", states={"d.t": "FAILED"})
    world.dataform.invoke(SHOP, "production")
    before = world.settle()
    filter_out(world)
    assert world.settle() == before


def test_a_compilation_with_errors_keeps_nested_lines_and_can_enable_an_action(world):
    world.release(table("d.t", columns={"x.y": "Nested"}, disabled=True))
    world.sync()
    world.release(table("d.t"), errors=["includes/docs.js"])
    export = world.settle()
    assert export.fields("d.t")["x"]["description"] == "`x.y`: Nested"
    assert "dataformDisabled" not in export.properties("d.t")


@pytest.mark.parametrize(
    ("key", "code"), [("environments", "NO_ENVIRONMENT"), ("repositories", "NO_REPOSITORY")]
)
def test_a_filter_that_leaves_out_everything_is_reported(world, key, code):
    world.release(table("d.t"))
    world.configure(dataform={key: {"include": ["typo"]}})
    assert world.sync().codes == {code}
