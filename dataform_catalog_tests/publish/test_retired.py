"""Repositories that were moved, renamed or taken out of the configuration."""

import pytest

from dataform_catalog_tests.graphs import graph, table, write_graph
from dataform_catalog_tests.world import resource_name

OLD = "projects/zeta/locations/eu/repositories/shop"


def shop(description):
    return table("acme.d.t", "select id from acme.raw.a", description=description)


@pytest.fixture
def moved(world):
    """The old repository's name sorts last, so it would win."""
    world.tables("d.t", "raw.a")
    world.configure(dataform={"projects": ["zeta"]})
    world.release(shop("Old"), repository=OLD)
    world.sync()
    world.configure(dataform={"projects": ["acme"]})
    world.release(shop("New"))
    return world


def test_a_table_won_by_a_repository_that_is_not_configured_gives_the_line_to_add(moved):
    assert moved.settle().entity("d.t")["description"] == "Old"
    (warning,) = moved.report.warnings("OWNER_NOT_CONFIGURED")
    assert (warning["subject"], f'retired: ["{OLD}"]' in warning["message"]) == ("acme.d.t", True)


def test_a_retired_repository_loses_its_claims_at_once_and_the_rest_to_the_cleanup(moved):
    moved.configure(dataform={"retired": ["projects/zeta/*"]})
    export = moved.settle()
    assert (export.entity("d.t")["description"], len(export["flows"]), moved.report.codes) == (
        "New",
        4,
        set(),
    )
    moved.configure(cleanup={"enabled": True, "graceDays": 0})
    export = moved.settle()
    assert (len(export["flows"]), "Google Dataform.zeta.shop" in export.names) == (2, False)


def test_one_that_is_retired_and_selected_is_a_mistake(moved):
    moved.configure(dataform={"retired": ["shop"]})
    moved.blindata.calls.clear()
    assert "dataform.retired names it" in moved.run("doctor").stdout
    result = moved.run("sync")
    assert (result.exit_code, resource_name("shop") in result.stderr, moved.blindata.writes) == (2, True, [])


def test_an_outage_that_hides_that_mistake_removes_nothing_of_the_selected_one(moved):
    moved.sync()
    moved.configure(dataform={"retired": ["shop"]}, cleanup={"enabled": True, "graceDays": 0})
    moved.dataform.fail(503)
    assert "Google Dataform.acme.shop" in moved.settle(may_fail=True, force_cleanup=True).names


def test_a_renamed_folder_is_retired_too(new_world):
    world = new_world(embedded=True)
    world.tables("d.t", "raw.a")
    old, new = (write_graph(world.folder / f"{name}.json", graph(shop(name))) for name in ("zold", "new"))
    world.run("sync", old)
    assert "OWNER_NOT_CONFIGURED" in world.run("sync", new).stderr
    world.configure(dataform={"retired": ["zold"]}, cleanup={"enabled": True, "graceDays": 0})
    assert "OWNER_NOT_CONFIGURED" not in world.run("sync", new).stderr
    export = world.export()
    assert (export.entity("d.t")["description"], len(export["flows"])) == ("new", 2)
