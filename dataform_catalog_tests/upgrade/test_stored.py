"""What the release stored opens whole, and syncs with nothing doubled."""

import json

import pytest
from dagster import DagsterInstance

from dataform_catalog_tests.graphs import table
from dataform_catalog_tests.orchestration.support import LAYERS, Location, deploy, key, metadata
from dataform_catalog_tests.publish.scenario import first_version, second_version
from dataform_catalog_tests.world import Export

pytestmark = pytest.mark.stack

CLI = ("-m", "dataform_catalog.cli")
MATERIALIZE = ("-m", "dataform_catalog.orchestration.materialize")


def contains(new, old):
    """Whether `new` is `old`, but for added keys."""
    if isinstance(old, dict):
        return all(name in new and contains(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(contains, new, old))
    return new == old


def uuids(world):
    return {resource: set(stored) for resource, stored in world.blindata.objects.items()}


@pytest.mark.parametrize("embedded", [True, False], ids=["embedded", "blindata"])
def test_a_catalog_of_the_release(new_world, released, embedded):
    world = new_world(embedded=embedded)
    first_version(world)
    config = ("--config", world.write_config())
    released(*CLI, "sync", *config)
    stored, objects = Export(json.loads(released(*CLI, "export", *config))), uuids(world)
    assert all(stored.values())
    assert contains(world.export(), stored)
    assert "acme.d.unbuilt" in json.loads(world.run("impact", "acme.raw.a", "--json").stdout)["tables"]

    upgraded = world.settle()
    assert contains(upgraded, stored)
    assert uuids(world) == objects
    second_version(world)
    fresh = new_world(embedded=embedded)
    for version in (first_version, second_version):
        version(fresh)
        fresh.sync()
    assert world.settle() == fresh.export()


def test_an_event_log_of_the_release(world, released, current):
    world.tables("d.t", "raw.a")
    for repository in "ab":
        world.release(table("d.t", "select id from raw.a", description=repository), repository=repository)
    config = str(world.write_config())
    deploy(world.folder)
    home = {"DAGSTER_HOME": str(world.folder), "DATAFORM_CATALOG_CONFIG": config}
    released(*MATERIALIZE, **home)
    objects = uuids(world)
    # Only the release's claims now say that b owns the table.
    world.edit("entities", "t", additionalProperties=[])

    with DagsterInstance.from_config(str(world.folder)) as instance:
        location = Location(world, instance)
        assert location.partitions == {key("a"), key("b")}
        result = location.sync("a")
    assert {metadata(result, layer)["created"] for layer in LAYERS} == {0}
    assert world.export().entity("d.t")["description"] == "b"
    current(*MATERIALIZE, **home)
    assert (uuids(world), world.export().properties("d.t")["dataformRepository"][-1]) == (objects, "b")
