import pytest

from dataform_catalog_tests.graphs import declaration, notebook, operation, table
from dataform_catalog_tests.standins.blindata import properties
from dataform_catalog_tests.standins.server import Answer


@pytest.fixture(autouse=True)
def shop(world):
    world.release(table("mart.orders"))
    world.tables("mart.orders")


def seed(world, name, project=None, **raw):
    carried = properties(bigQueryProjectId=project) if project else []
    return world.blindata.seed("systems", name=name, additionalProperties=carried, **raw)


def systems(export):
    return {system["name"]: system for system in export["systems"]}


def test_every_project_read_or_written_gets_a_database_system(world):
    world.release(declaration("public.open.users"), table("mart.orders", "select id from other.raw.orders"))
    world.tables("public.open.users", "other.raw.orders")
    found = systems(world.settle())
    assert set(found) == {"acme", "public", "other", "Google Dataform"}
    assert (found["public"]["subtype"], found["public"]["technology"]) == ("DATABASE", "Google BigQuery")
    assert found["public"]["properties"] == {"bigQueryProjectId": "public"}


def test_a_reused_system_gains_the_property_and_nothing_else(world):
    before = world.blindata.seed(
        "systems",
        name="acme",
        description="Ours",
        team={"code": "t"},
        additionalProperties=properties(tier="1"),
    )
    world.settle()
    added = properties(tier="1", bigQueryProjectId="acme")
    assert world.blindata.one("systems", name="acme") == before | {"additionalProperties": added}


def test_a_project_that_may_not_get_a_system_fails_its_repository_before_a_write(world):
    world.release(table("mart.orders", "select id from other.raw.orders"))
    world.tables("other.raw.orders")
    world.configure(systems={"create": ["ac*"]})
    report = world.sync(may_fail=True)
    assert "other has no System" in report.repository()["error"]
    assert world.blindata.writes == []


def test_without_the_process_layer_there_is_no_dataform_system(world):
    world.release(table("mart.orders"), operation("ops.grant", "select 1"))
    world.configure(capabilities={"processLayer": False})
    export = world.settle()
    assert (set(systems(export)), export.names) == ({"acme"}, {"acme.mart.orders"})


def test_projects_pinned_to_one_system_share_its_entities(world):
    world.release(table("zeta.mart.orders", description="Zeta's"), repository="zoo")
    world.tables("zeta.mart.orders")
    world.configure(systems={"projectSystems": {"acme": "One", "zeta": "One"}})
    assert world.settle().entity("One.mart.orders")["description"] == "Zeta's"
    assert {found["winner"].rpartition("/")[2] for found in world.report["targetCollisions"]} == {"zoo"}


def test_a_refused_system_fails_the_repository(world):
    world.blindata.fail(403, lambda call: call.method == "POST")
    assert "refused to create this system" in world.sync(may_fail=True).repository()["error"]


def test_a_project_id_is_found_although_lists_show_empty_properties(world):
    carrier = seed(world, "Carrier", "acme")
    rows = [*(seed(world, f"Other {n}") for n in range(11)), carrier]
    page = {
        "content": [row | {"additionalProperties": []} for row in rows],
        "totalElements": 12,
        "last": True,
    }
    world.configure(capabilities={"processLayer": False})
    world.blindata.fail(
        Answer(body=page), lambda call: call.method == "GET" and call.path.endswith("/systems")
    )
    world.sync()
    assert world.blindata.one("entities")["system"] == {"uuid": carrier["uuid"]}


@pytest.mark.parametrize("edits", [{}, {"technology": "Other", "description": "Ours"}])
@pytest.mark.parametrize("configured", ["Google Dataform", "Pipelines"])
def test_a_renamed_dataform_system_is_reused(world, configured, edits):
    world.configure(systems={"dataformSystem": configured}, cleanup={"enabled": True, "graceDays": 0})
    world.release(table("mart.orders"), notebook("nb.n", "x = 1", dependencies=["mart.orders"]))
    world.sync()
    world.edit("systems", configured, name="Renamed", **edits)
    world.sync()
    assert world.blindata.writes == []
    world.release(table("mart.other"), repository="another")
    assert set(systems(world.settle("another"))) == {"acme", "Renamed"}


def test_a_configuration_that_names_its_own_dataform_system_does_not_take_anothers(world):
    world.sync()
    world.release(table("mart.other"), repository="another")
    world.configure(dataform={"repositories": {"exclude": ["shop"]}}, systems={"dataformSystem": "Team B"})
    assert world.settle().entity("acme.another")["system"] == "Team B"
