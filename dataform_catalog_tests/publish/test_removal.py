from datetime import UTC, datetime, timedelta

import pytest

from dataform_catalog_tests.graphs import assertion, declaration, notebook, operation, table
from dataform_catalog_tests.world import resource_name

OLD = resource_name("old")
KEEP = table("d.keep")


@pytest.fixture(autouse=True)
def tables(world):
    world.tables("raw.a", "raw.b", "d.t", "d.u", "d.keep", id="INT64", x="INT64")


def ends(export):
    return {*export.table_flows, *export.column_flows}


def age_marks(world, days):
    since = (datetime.now(UTC) - timedelta(days=days)).isoformat()
    for resource in ("entities", "flows", "checks"):
        for stored in world.blindata.all(resource):
            for found in stored.get("additionalProperties") or []:
                if found["name"] == "dataformMissingSince":
                    found["value"] = since


def test_a_stale_flow_is_removed_and_the_report_keeps_it(world):
    world.release(table("d.t", "select id, x from raw.a"))
    world.sync()
    world.release(table("d.t", "select id from raw.a"))
    assert ends(world.settle()) == {"a > t", "a.id > t.id"}
    (removed,) = (change for change in world.report["changes"] if change["operation"] == "remove")
    assert (removed["kind"], removed["before"]["from"]["field"], removed["after"]) == ("flow", "x", None)


def test_a_disabled_action_stays_and_loses_its_flows(world):
    world.release(table("d.t", "select id from raw.a"))
    world.sync()
    world.release(table("d.t", "select id from raw.a", disabled=True))
    export = world.settle()
    assert (export["flows"], export.properties("d.t")["dataformDisabled"]) == ([], "true")
    assert world.report.codes == {"ACTION_DISABLED"}


def test_another_jobs_flow_stays_even_in_our_scope(world):
    world.release(KEEP)
    world.sync()
    system = world.blindata.one("systems", name="acme")
    world.blindata.seed(
        "flows", name="By hand", scope="dataform:acme/eu/shop", fromSystem=system, toSystem=system
    )
    assert len(world.settle()["flows"]) == 1


@pytest.mark.parametrize(
    "sql", ["select from (", "select id from raw.gone", "select nothing as id from raw.a"]
)
def test_an_action_with_a_gap_keeps_the_flows_that_it_could_hide(world, sql):
    source = "raw.gone" if "gone" in sql else "raw.a"
    world.tables("raw.gone")
    world.release(declaration("raw.a"), table("d.t", f"select id from {source}", dependencies=["raw.a"]))
    before = world.settle()["flows"]
    world.bigquery.drop("acme.raw.gone")
    world.release(declaration("raw.a"), table("d.t", sql, dependencies=["raw.a"]))
    assert world.settle()["flows"] == before


def test_a_gap_keeps_no_flow_that_it_could_not_hide(world):
    world.release(
        operation("ops.load", "insert d.t (id) select id from raw.a; insert d.u (id) select id from raw.a")
    )
    world.sync()
    world.release(operation("ops.load", "insert d.t (id) select nothing from raw.a"))
    assert ends(world.settle()) == {"a > t", "a.id > t.id"}


@pytest.mark.parametrize(
    "capability", ["lineage", "columnLineage", "processLayer", "qualityChecks", "bigQueryMetadata"]
)
def test_what_a_switched_off_capability_leaves_out_is_never_removed(world, capability):
    world.configure(cleanup={"enabled": True, "graceDays": 0})
    reader = notebook("nb.n", "x = 1", dependencies=["d.t"])
    world.release(table("d.t", "select id from raw.a"), reader, assertion("checks.c", "select id from d.t"))
    before = world.settle()
    world.configure(capabilities={capability: False})
    after = world.settle()
    # What a check or a process entity told of reads is now kept on a table.
    for entity in (*before["entities"], *after["entities"]):
        for name in ("dataformGapsAndReads", "dataformGapsAndReadsIndex"):
            entity["properties"].pop(name, None)
    assert after == before


def many(count):
    return [operation(f"ops.o{n}", "insert d.t (id) select 1 from raw.a") for n in range(count)]


@pytest.mark.parametrize(("before", "after", "refused"), [(21, 0, True), (42, 21, False)])
def test_removing_more_than_twenty_and_more_than_the_share_waits_for_force(world, before, after, refused):
    world.release(KEEP, *many(before))
    world.sync()
    world.release(KEEP, *many(after))
    assert len(world.settle()["flows"]) == (before if refused else after)
    assert ("CLEANUP_REFUSED" in world.report.codes) is refused
    assert len(world.settle(force_cleanup=True)["flows"]) == after


def test_disabling_most_checks_waits_for_force(world):
    world.release(KEEP, *(assertion(f"checks.c{n}") for n in range(21)))
    world.sync()
    world.release(KEEP)
    assert {check["enabled"] for check in world.settle()["qualityChecks"]} == {True}
    assert {check["enabled"] for check in world.settle(force_cleanup=True)["qualityChecks"]} == {False}


def test_what_follows_from_a_compilation_with_no_actions_waits_for_force(world):
    world.release(table("d.t", "select id from raw.a"))
    before = world.settle()
    world.release()
    assert world.settle() == before
    assert world.report.codes == {"CLEANUP_REFUSED"}
    assert world.settle(force_cleanup=True)["flows"] == []


def test_a_process_entity_is_removed_only_by_the_cleanup_after_its_grace(world):
    world.release(KEEP, *many(1))
    world.sync()
    world.release(KEEP)
    assert "dataformMissingSince" not in world.settle().properties("ops.o0")
    world.configure(cleanup={"enabled": True})
    assert "dataformMissingSince" in world.settle().properties("ops.o0")
    age_marks(world, 7.1)
    assert "Google Dataform.acme.shop.ops.o0" not in world.settle().names


def release_old(world):
    reader = notebook("nb.n", "x = 1", dependencies=["d.t"])
    world.release(table("d.t", "select id from raw.a"), reader, assertion("checks.c"), repository="old")


@pytest.fixture
def before_deletion(world):
    world.configure(cleanup={"enabled": True})
    world.release(KEEP)
    release_old(world)
    before = world.settle()
    world.dataform.delete_repository(OLD)
    return before


def test_a_gone_repository_is_marked_then_loses_its_flows_and_process_entities(world, before_deletion):
    marked = world.settle()
    assert all("dataformMissingSince" in flow["properties"] for flow in marked["flows"])
    assert (len(marked["flows"]), marked.names) == (3, before_deletion.names)
    age_marks(world, 8)
    export = world.settle()
    assert (export["flows"], export.checks["checks.c"]["enabled"]) == ([], False)
    assert before_deletion.names - export.names == {
        "Google Dataform.acme.old",
        "Google Dataform.acme.old.nb.n",
    }


def test_a_repository_that_returns_loses_its_marks(world, before_deletion):
    world.sync()
    release_old(world)
    assert world.settle() == before_deletion


@pytest.mark.parametrize(
    "doubt",
    [
        lambda world: world.configure(cleanup={"enabled": False}),
        lambda world: world.configure(dataform={"repositories": {"exclude": ["old"]}}),
        lambda world: world.configure(dataform={"locations": ["us-central1"]}),
        lambda world: world.dataform.delete_repository(resource_name("shop")),
        lambda world: world.dataform.unreachable.add("eu"),
        lambda world: world.dataform.fail(503),
    ],
    ids=["no cleanup", "filtered", "other location", "empty listing", "unreachable", "outage"],
)
def test_a_repository_is_gone_only_if_a_complete_listing_lacks_it(world, before_deletion, doubt):
    world.configure(cleanup={"graceDays": 0})
    doubt(world)
    assert world.settle(may_fail=True, force_cleanup=True) == before_deletion


def test_most_repositories_going_at_once_waits_for_force(world, before_deletion):
    world.configure(cleanup={"graceDays": 0, "maxRemovedShare": 0.4})
    assert world.settle() == before_deletion
    assert world.report.warnings("CLEANUP_REFUSED")[0]["repository"] == OLD
    assert world.settle(force_cleanup=True)["flows"] == []


def test_a_gone_repository_is_found_by_its_flows_without_the_process_layer(world):
    world.configure(cleanup={"enabled": True, "graceDays": 0}, capabilities={"processLayer": False})
    world.release(KEEP)
    release_old(world)
    assert len(world.settle()["flows"]) == 2
    world.dataform.delete_repository(OLD)
    assert world.settle()["flows"] == []


def test_renaming_everything_waits_for_force_on_every_run(world):
    def release(dataset):
        world.release(
            *(operation(f"{dataset}.o{n}", "insert d.t (id) select 1 from raw.a") for n in range(21)),
            *(assertion(f"{dataset}.c{n}") for n in range(21)),
        )

    release("before")
    world.sync()
    release("after")
    export = world.settle()
    assert (len(export["flows"]), sum(check["enabled"] for check in export["qualityChecks"])) == (42, 42)
    export = world.settle(force_cleanup=True)
    assert (len(export["flows"]), sum(check["enabled"] for check in export["qualityChecks"])) == (21, 21)
    assert "dataformAddedWhileHeld" not in str(export)


def test_a_repository_that_moved_to_another_location_leaves_no_flow_behind(world):
    world.configure(cleanup={"enabled": True, "graceDays": 0}, dataform={"locations": ["eu", "us"]})
    world.dataform.locations += ["eu", "us"]
    former = "projects/acme/locations/us/repositories/shop"
    world.release(table("d.t", "select id from raw.a"), repository=former)
    world.sync()
    world.dataform.delete_repository(former)
    world.release(table("d.t", "select id from raw.a"))
    assert [flow["properties"]["dataformActionId"] for flow in world.settle()["flows"]] == [
        "dataform:acme/eu/shop:acme.d.t"
    ] * 2
    assert world.sync()["goneRepositories"] == []


def test_a_gone_repository_with_only_checks_is_found_without_the_process_layer(world):
    world.configure(cleanup={"enabled": True, "graceDays": 0}, capabilities={"processLayer": False})
    world.release(KEEP)
    world.release(assertion("checks.c"), repository="old")
    world.sync()
    world.dataform.delete_repository(OLD)
    assert not world.settle().checks["checks.c"]["enabled"]


def test_no_repository_is_gone_while_policy_forbids_a_location_where_one_was_synced(world, before_deletion):
    world.configure(cleanup={"graceDays": 0}, dataform={"locations": ["eu", "us"]})
    world.dataform.locations += ["eu", "us"]
    release_old(world)
    world.release(KEEP, repository="projects/acme/locations/us/repositories/far")
    before = world.settle()
    world.dataform.delete_repository(OLD)
    forbidden = world.dataform.error(403, reason="LOCATION_POLICY_VIOLATED")
    world.dataform.fail(forbidden, lambda call: "/locations/us" in call.path)
    assert world.settle() == before
    assert "LISTING_INCOMPLETE" in world.report.codes
