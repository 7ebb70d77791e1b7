import pytest

from dataform_catalog_tests.graphs import assertion, row_conditions, table, unique_key
from dataform_catalog_tests.world import resource_name

SHOP = resource_name("shop")
SUITE = "dataform:acme/eu/shop:production"
TABLE = table("d.t")
KEY = "d.t:uniqueKey(id)"


@pytest.fixture(autouse=True)
def tables(world):
    world.tables("d.t", "d.u", id="INT64", email="STRING", other="STRING")


def links(check):
    return [link["name"] for link in check["entities"]], [link["field"] for link in check["fields"]]


def test_each_assertion_is_a_check_linked_to_what_it_tests(world):
    manual = "select * from d.t join d.u using (id) where u.email is null"
    world.release(
        TABLE,
        unique_key("d.t", "id", "email"),
        row_conditions("d.t", "email != 'boss@acme.example'", non_null=["id"]),
        assertion("checks.orphans", manual, description="No orphans"),
    )
    checks = world.settle().checks
    assert {name: (check["description"], *links(check)) for name, check in checks.items()} == {
        "d.t:uniqueKey(id, email)": ("No two rows have the same id, email.", ["t"], ["email", "id"]),
        "assertions.d_t_assertions_rowConditions": (
            "Every row meets these conditions: email != '…'; id IS NOT NULL.",
            ["t"],
            ["email", "id"],
        ),
        "checks.orphans": ("No orphans", ["t", "u"], ["id", "email", "id"]),
    }
    assert {(check["suite"], check["code"]) for check in checks.values()} == {
        (SUITE, f"{SUITE}:{name}") for name in checks
    }


def test_only_an_environment_with_assertions_has_a_suite_and_codes_are_canonical(world):
    world.release(TABLE)
    world.release(assertion("checks_dev.p_fresh", canonical="checks.fresh"), environment="dev")
    assert [check["code"] for check in world.settle()["qualityChecks"]] == [
        "dataform:acme/eu/shop:dev:checks.fresh"
    ]
    assert world.blindata.one("suites")["code"] == "dataform:acme/eu/shop:dev"


def test_a_unique_key_keeps_its_check_when_another_is_deleted(world):
    world.release(TABLE, unique_key("d.t", "email"), unique_key("d.t", "id", index=1))
    world.sync()
    uuid = world.blindata.one("checks", name=KEY)["uuid"]
    world.release(TABLE, unique_key("d.t", "id"))
    assert {name: check["enabled"] for name, check in world.settle().checks.items()} == {
        KEY: True,
        "d.t:uniqueKey(email)": False,
    }
    assert world.blindata.one("checks", name=KEY)["uuid"] == uuid


def test_long_names_and_codes_are_cut_and_stay_apart(world):
    world.release(*(assertion(f"checks.{'c' * 300}{ending}") for ending in "12"))
    assert [(len(check["name"]), len(check["code"])) for check in world.settle().checks.values()] == [
        (255, 255)
    ] * 2


def test_a_check_is_disabled_and_enabled_with_its_assertion(world):
    for disabled in (True, False, True):
        world.release(TABLE, unique_key("d.t", "id", disabled=disabled))
        assert world.settle().checks[KEY]["enabled"] is not disabled


def test_a_stewards_changes_to_a_check_stay(world):
    world.release(TABLE, table("d.u"), assertion("checks.c", "select * from d.t where id = 0"))
    world.sync()
    edits = {"warningThreshold": 50, "team": {"code": "x"}, "description": "Edited", "enabled": False}
    world.edit("checks", "checks.c", physicalEntities=world.blindata.all("entities", schema="d"), **edits)
    world.release(TABLE, table("d.u"), assertion("checks.c", "select * from d.t where email = ''"))
    assert links(world.settle().checks["checks.c"]) == (["t", "u"], ["email"])
    assert world.blindata.one("checks").items() >= edits.items()


def test_checks_can_be_switched_off(world):
    world.configure(capabilities={"qualityChecks": False})
    world.release(TABLE, unique_key("d.t", "id"))
    assert world.settle()["qualityChecks"] == []


def test_runs_are_not_read_unless_asked_for(world):
    world.release(TABLE)
    world.dataform.invoke(SHOP, "production")
    assert "dataformLastRunState" not in world.settle().properties("d.t")
    # They are listed once all the same, for LIVE_COMPILATION_BEHIND.
    [listing] = (call for call in world.dataform.calls if "Invocations" in call.path)
    assert listing.path.endswith("/workflowInvocations")


def test_an_action_gets_the_last_run_that_included_it(world):
    world.configure(capabilities={"runMetadata": True})
    world.release(TABLE, table("d.u"))
    world.dataform.invoke(SHOP, "production", states={"d.t": "FAILED", "d.u": "FAILED"})
    world.sync()
    world.dataform.invoke(SHOP, "production", only=["d.u"])
    export = world.settle()
    assert {name: value for name, value in export.properties("d.t").items() if "Last" in name} == {
        "dataformLastBigQueryJobId": "job-2-0",
        "dataformLastRunFailure": "Query error: it went wrong.",
        "dataformLastRunState": "FAILED",
        "dataformLastRunTime": "2026-01-01T00:02:05Z",
    }
    assert export.properties("d.u")["dataformLastRunState"] == "SUCCEEDED"
    assert "dataformLastRunFailure" not in export.properties("d.u")


def test_the_stored_run_stays_when_runs_cannot_be_read(world):
    world.configure(capabilities={"runMetadata": True})
    world.release(TABLE)
    world.dataform.invoke(SHOP, "production")
    before = world.settle()
    world.dataform.fail(403, lambda call: "Invocations" in call.path)
    assert world.settle() == before
    assert world.report.codes == {"RUN_METADATA_UNAVAILABLE"}


def test_each_assertion_that_succeeded_or_failed_gives_one_result(world):
    world.configure(capabilities={"runMetadata": True})
    world.release(assertion("checks.c"))
    world.dataform.now = world.dataform.now.replace(microsecond=123456)
    for state in ("SUCCEEDED", "SKIPPED", "FAILED"):
        world.dataform.invoke(SHOP, "production", states={"checks.c": state})
    world.settle()
    assert [row["metric"] for _, row in sorted(world.blindata.results.items())] == ["0", "1"]
    assert world.blindata.one("checks")["lastSemaphore"] == "RED"
