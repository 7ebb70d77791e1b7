from dataclasses import replace
from itertools import product

import pytest

from dataform_catalog_tests.graphs import table
from dataform_catalog_tests.publish.scenario import first_version, second_version
from dataform_catalog_tests.standins.server import LOST_ANSWER, RESET, STALL


def history(world):
    for version in (first_version, second_version):
        version(world)
        world.sync()
    return outcome(world)


def outcome(world):
    for service in world.services:
        service.faults.clear()
    return (
        world.export(),
        {kind: len(stored) for kind, stored in world.blindata.objects.items()},
        world.blindata.results,
    )


@pytest.mark.parametrize("seed", range(2))
def test_with_a_tenth_of_all_calls_failing_the_catalog_equals_a_clean_runs(new_world, seed):
    flaky = new_world(unique=bool(seed % 2))
    flaky.patience = replace(flaky.patience, attempts=10)
    for service in flaky.services:
        service.stall_seconds = 0.02
        service.fail_at_random(0.1, seed)
    assert history(flaky) == history(new_world())


def die_at(world, write):
    """That write lands unanswered, and the run never hears from Blindata again."""
    seen = []

    def inject(call):
        if len(seen) > write:
            return RESET
        if call.method != "GET":
            seen.append(call)
        return LOST_ANSWER if len(seen) > write else None

    world.blindata.faults.append(inject)
    return seen


def sync_and_die(world, write):
    """Whether the run got as far as that write."""
    world.patience = replace(world.patience, attempts=1)
    seen = die_at(world, write)
    world.sync(may_fail=True)
    world.blindata.faults.clear()
    return len(seen) > write


def test_runs_that_are_each_killed_at_their_first_write_end_as_one_whole_run_does(new_world):
    """So a run is killed at every write there is, and none loses what the next needs."""
    world, whole = new_world(unique=False), new_world()
    for version in (first_version, second_version):
        version(world), version(whole)
        whole.sync()
        kills = next(count for count in range(200) if not sync_and_die(world, 0))
        assert (kills > 10, outcome(world)) == (True, outcome(whole))


def test_a_killed_run_is_finished_by_the_very_next(new_world):
    expected = history(new_world())
    for first, second in ((2, 1), (8, 4), (15, 7), (22, 10)):
        world = new_world(unique=False)
        for version, write in ((first_version, first), (second_version, second)):
            version(world)
            assert sync_and_die(world, write)
            world.sync()
        assert outcome(world) == expected, f"killed at writes {first} and {second}"


def test_a_token_that_expires_mid_run_is_renewed(new_world):
    world = new_world(token_uses=15)
    world.settings["blindata"] = world.blindata.settings(oauth=True)
    assert history(world) == history(new_world())


def test_filters_that_blindata_ignores_change_nothing(new_world):
    assert history(new_world(ignore_filters=True)) == history(new_world())


@pytest.mark.parametrize("status", [400, 403])
def test_a_refused_object_costs_only_itself_and_what_needs_it(world, status):
    world.tables("raw.a", "d.refused", "d.t")
    world.release(table("d.refused", "select id from raw.a"), table("d.t", "select id from raw.a"))
    world.blindata.fail(status, lambda call: call.method == "POST" and call.json().get("name") == "refused")
    report = world.sync()
    assert [(one["code"], one["subject"]) for one in report["warnings"]] == [
        ("WRITE_REFUSED", "acme.d.refused")
    ]
    assert set(world.export().column_flows) == {"a.id > t.id"}
    world.blindata.faults.clear()
    assert len(world.settle().column_flows) == 2


def test_one_repositorys_failure_is_its_own(world):
    world.tables("d.a", "d.b", "d.c")
    for repository in "abc":
        world.release(table(f"d.{repository}"), repository=repository)
    world.dataform.fail(500, lambda call: "/repositories/b" in call.path)
    report = world.sync(may_fail=True)
    assert [one["status"] for one in report["repositories"]] == ["ok", "failed", "ok"]
    assert {"acme.d.a", "acme.d.c"} <= world.export().names


@pytest.mark.parametrize("service", ["bigquery", "blindata"])
def test_a_service_that_is_down_is_not_asked_about_every_table(world, service):
    for repository in "abcdefgh":
        world.release(*(table(f"{repository}.t{n}") for n in range(50)), repository=repository)
    getattr(world, service).fail(503)
    report = world.sync(may_fail=True)
    assert {one["status"] for one in report["repositories"]} == {"failed"}
    assert len(getattr(world, service).calls) < 200
    assert world.blindata.writes == []


def test_a_missing_route_is_found_before_the_first_write(new_world):
    world = new_world(routes={"flows": "/data_flows"})
    world.release(table("d.t"))
    assert "dataFlows: /data_flows" in world.sync(may_fail=True).repository()["error"]
    assert world.blindata.writes == []


def test_a_missing_route_that_nothing_needs_stops_nothing(new_world):
    world = new_world(routes={"routines": None})
    world.release(table("d.t"))
    assert world.sync().repository()["counts"]["entities"]["created"] == 2


def test_a_refusal_leaves_no_column_flow_without_its_table_flow(world):
    world.tables("raw.a", "d.t")
    world.release(table("d.t", "select id from raw.a"))
    world.blindata.fail(403, lambda call: call.method == "POST" and "flows" in call.path, times=1)
    world.sync()
    assert world.export()["flows"] == []
    world.sync()
    world.release(table("d.t"))
    world.blindata.fail(403, lambda call: call.method == "DELETE", times=1)
    world.sync()
    assert len(world.export()["flows"]) == 2


def test_a_documented_column_that_was_refused_is_tried_again(world):
    world.release(table("d.t", columns={"id": "The key"}))
    world.blindata.fail(403, lambda call: call.method == "POST" and "fields" in call.path, times=1)
    assert "WRITE_REFUSED" in world.sync().codes
    assert list(world.settle().fields("d.t")) == ["id"]


def test_a_user_who_may_write_nothing_fails_the_repository(world):
    world.crawl("acme.d.t"), world.blindata.seed("systems", name="Google Dataform")
    world.release(table("d.t"))
    world.blindata.fail(403, lambda call: call.method != "GET")
    assert "permissions" in world.sync(may_fail=True).repository()["error"]


def test_a_catalog_whose_writes_stall_is_not_tried_for_every_repository(world):
    for repository in "abcdef":
        world.release(table("d.t"), repository=repository)
    world.patience = replace(world.patience, attempts=1, timeout=1)
    world.blindata.stall_seconds = 0.6
    world.blindata.fail(STALL, lambda call: call.method != "GET")
    report = world.sync(may_fail=True)
    assert "create the system acme" in report.repository("f")["error"]
    assert len(world.blindata.writes) == 2


def test_a_column_flow_that_always_fails_costs_only_itself(world):
    world.tables("raw.a", "d.t", id="INT64", x="INT64")
    world.release(table("d.t", "select id from raw.a"))
    world.release(table("d.later"), repository="zoo")
    world.sync()
    world.release(table("d.t", "select x from raw.a"))
    world.blindata.fail(500, lambda call: call.method == "POST" and b"raw.a.x" in call.body)
    report = world.sync()
    assert len(report.warnings("WRITE_REFUSED")) == 1
    export = world.export()
    assert (set(export.table_flows), export.column_flows) == ({"a > t"}, {})


@pytest.mark.parametrize("prefix", ["Copy of ", ""], ids=["other names", "twins"])
def test_the_copies_of_a_flow_change_together_go_in_one_run_and_all_come_back(world, prefix):
    def flows():
        return sorted((flow["name"], flow.get("teamCode", "")) for flow in world.blindata.all("flows"))

    world.blindata.unique = False
    world.tables("raw.a", "d.t")
    world.release(table("d.t", "select id from raw.a"))
    world.sync()
    for flow, team in product(world.blindata.all("flows"), ("sales", "risk")):
        world.blindata.seed("flows", **flow | {"uuid": None, "name": prefix + flow["name"], "teamCode": team})
    world.release(table("d.t", "select id + 1 as id from raw.a"))
    assert len({str(flow) for flow in world.settle()["flows"]}) == 2
    before = flows()
    world.release(table("d.t", "select 1 as id"))
    world.settle()
    assert flows() == []
    for _ in range(2):
        result = world.run("revert", world.report["runId"])
        assert (result.exit_code, flows()) == (0, before)


def test_repositories_that_wrote_before_their_outage_do_not_fail_later_ones(world):
    world.tables("raw.a", "d.a", "d.b", "d.c")
    for repository in "abc":
        world.release(table(f"d.{repository}", "select id from raw.a"), repository=repository)
    world.patience = replace(world.patience, attempts=1, timeout=1)
    world.blindata.stall_seconds = 0.6
    world.blindata.fail(STALL, lambda call: call.param("scope", "").endswith(("/a", "/b")))
    report = world.sync(may_fail=True)
    assert [one["status"] for one in report["repositories"]] == ["failed", "failed", "ok"]
