from itertools import permutations
from pathlib import Path

import pytest
from dagster import AssetKey, AssetMaterialization

from dataform_catalog.names import RepositoryName, TableName
from dataform_catalog.orchestration.claims_log import ClaimsLog
from dataform_catalog.publish.claims import Claims, Rank
from dataform_catalog_tests.graphs import declaration, table
from dataform_catalog_tests.orchestration.support import LAYERS, metadata
from dataform_catalog_tests.world import resource_name

CLAIMS_KEY = AssetKey("repository_claims")
UP_TO_ENTITIES = LAYERS[:3]


def rivals(world):
    """Both build mart.orders, which the last name wins, and declare raw.orders."""
    world.tables("raw.orders", "mart.orders")
    for name in ("alpha", "omega"):
        built = table("mart.orders", "select id from raw.orders", description=f"By {name}.")
        world.release(declaration("raw.orders"), built, repository=name)
    return world


@pytest.fixture
def contested(world, location):
    rivals(world)
    location.sync("omega", only=UP_TO_ENTITIES)
    return location


def is_listing(call):
    return call.path.endswith("/repositories")


def description_after(location, repository):
    location.sync(repository, only=["entities"])
    return location.world.export().entity("mart.orders")["description"]


@pytest.mark.parametrize("order", list(permutations(["alpha", "omega"])))
def test_any_order_gives_the_command_lines_catalog(new_world, world, location, order):
    by_command = rivals(new_world())
    by_command.sync()
    rivals(world)
    last = [location.sync(name) for name in order][-1]

    assert world.export() == by_command.export()
    (check,) = (one for one in last.get_asset_check_evaluations() if one.check_name == "no_target_collisions")
    assert not check.passed
    assert check.metadata["collisions"].value[0]["winner"] == resource_name("omega")
    assert "wins, as" in check.metadata["first"].value
    assert metadata(last, "entities")["warning_codes"]["TARGET_COLLISION"] == 1
    assert metadata(last, "entities")["skipped"] == (order[-1] == "alpha")


def test_a_run_sees_claims_published_after_its_own_read(world, location):
    rivals(world)
    location.discover()
    omega = RepositoryName.parse(resource_name("omega"))
    claims = Claims({"production": {TableName("acme", "mart", "orders"): Rank.BUILDS}})

    def overlap(call):
        if call.method == "POST" and call.path.endswith("/systems"):
            ClaimsLog(location.instance, location.keys).publish(omega, claims)

    # The stand-in answers in its own thread, so a run can be overtaken at a chosen call.
    world.blindata.faults.append(overlap)
    result = location.sync("alpha", only=["repository_snapshot", *UP_TO_ENTITIES])
    assert [one.check_name for one in result.get_asset_check_evaluations() if not one.passed] == [
        "no_target_collisions"
    ]


def test_the_runner_up_takes_a_table_that_its_owner_dropped(world, contested):
    assert description_after(contested, "alpha") == "By omega."
    world.release(table("mart.other"), repository="omega")
    contested.sync("omega", only=["repository_snapshot"])
    assert description_after(contested, "alpha") == "By alpha."
    assert world.export().properties("raw.orders")["dataformDeclaredBy"] == resource_name("alpha")


@pytest.mark.parametrize("is_retired", [True, False])
def test_the_runner_up_takes_the_table_of_a_deleted_owner(world, contested, is_retired):
    world.dataform.delete_repository(resource_name("omega"))
    if is_retired:
        assert metadata(contested.discover(), "repositories")["retired"] == 1
    assert all(check.passed for check in contested.sync("alpha").get_asset_check_evaluations())
    assert world.export().entity("mart.orders")["description"] == "By alpha."
    assert world.export().properties("raw.orders")["dataformDeclaredBy"] == resource_name("alpha")
    assert world.sync()["changes"] == []


@pytest.mark.parametrize("locations", [["eu", "us"], []])
def test_a_deleted_owner_may_have_been_the_last_of_its_location(world, location, locations):
    rivals(world).configure(dataform={"locations": locations})
    owner = "projects/acme/locations/us/repositories/last"
    world.release(table("mart.orders", description="By last."), repository=owner)
    location.sync("acme.us.last", only=UP_TO_ENTITIES)
    assert description_after(location, "alpha") == "By last."
    world.dataform.delete_repository(owner)
    assert description_after(location, "alpha") == "By alpha."


@pytest.mark.parametrize("doubt", ["outage", "refusal", "unreachable location"])
def test_an_owner_keeps_its_table_while_its_deletion_is_in_doubt(world, contested, doubt):
    world.dataform.delete_repository(resource_name("omega"))
    if doubt == "unreachable location":
        world.dataform.unreachable = {"eu"}
    else:
        world.dataform.fail(503 if doubt == "outage" else 403, is_listing)
    assert description_after(contested, "alpha") == "By omega."


def test_a_rival_that_exists_costs_one_listing_of_its_location(world, contested):
    world.configure(dataform={"projects": ["acme", "other"], "locations": ["eu", "us"]})
    contested.sync("alpha")
    assert len(list(filter(is_listing, world.dataform.calls))) == 1


def test_an_owner_that_cannot_be_read_keeps_its_table(world, contested):
    world.dataform.fail(403, lambda call: "/omega" in call.path)
    assert not contested.sync("omega", may_fail=True).success
    assert description_after(contested, "alpha") == "By omega."


def test_an_owner_without_claims_keeps_its_table_when_the_listing_fails(world, contested):
    contested.instance.wipe_assets([CLAIMS_KEY])
    world.dataform.delete_repository(resource_name("omega"))
    world.dataform.fail(403, is_listing)
    assert description_after(contested, "alpha") == "By omega."
    assert len(list(filter(is_listing, world.dataform.calls))) == 1


def test_claims_are_published_on_change_and_outlive_their_run(world, contested):
    def published():
        return len(contested.instance.fetch_materializations(CLAIMS_KEY, limit=10).records)

    contested.instance.delete_run(contested.instance.get_runs()[0].run_id)
    contested.sync("omega", only=["repository_snapshot"])
    assert published() == 1
    world.release(table("mart.other"), repository="omega")
    contested.sync("omega", only=["repository_snapshot"])
    assert published() == 2


def test_the_latest_claims_are_found_behind_a_long_history(location):
    names = [RepositoryName("example.com:acme", "eu", f"r{number}") for number in range(4)]
    expected = {}
    for version, name in enumerate([names[0], names[1], *[names[2]] * 9]):
        expected[name] = Claims({"production": {TableName("acme", "mart", f"v{version}"): Rank.BUILDS}})
        ClaimsLog(location.instance, location.keys).publish(name, expected[name])
    assert ClaimsLog(location.instance, location.keys).latest(names) == expected


def test_claims_stored_in_version_1_are_still_read(world, location):
    rivals(world)
    location.discover()
    text = Path(__file__).with_name("claims_v1.json").read_text()
    location.instance.report_runless_asset_event(
        AssetMaterialization("repository_claims", partition="acme.eu.omega", metadata={"claims": text})
    )
    location.sync("alpha", only=UP_TO_ENTITIES)
    declarers = world.export().properties("raw.orders")["dataformDeclaredBy"]
    assert resource_name("alpha") in declarers
    assert resource_name("omega") in declarers
