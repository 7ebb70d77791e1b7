import pytest

from dataform_catalog_tests.graphs import declaration, operation, table


def set_up(world):
    world.tables("d.t", "ga.events_1")
    world.bigquery.add_routine("acme.lib.f")
    world.release(
        table("d.t"), declaration("ga.events_*"), operation("lib.f", "create function lib.f() as (1)")
    )
    return world


def failures(result):
    return [line for line in result.stdout.splitlines() if line.startswith("  FAIL")]


def test_a_sound_set_up_passes_with_reads_alone(world):
    result = set_up(world).run("doctor")
    assert (result.exit_code, failures(result)) == (0, [])
    for permission in ("dataform.compilationResults.query", "bigquery.tables.list", "bigquery.routines.get"):
        assert f"pass     {permission}" in result.stdout
    assert [service.writes for service in world.services] == [[], [], []]


@pytest.mark.parametrize(
    ("service", "path", "remedy"),
    [
        ("dataform", "releaseConfigs", "roles/dataform.viewer"),
        ("bigquery", "/d/", "roles/bigquery.metadataViewer"),
    ],
)
def test_a_missing_permission_fails_once_with_its_role(world, service, path, remedy):
    getattr(set_up(world), service).fail(403, lambda call: path in call.path)
    result = world.run("doctor")
    (failure,) = failures(result)
    assert (result.exit_code, remedy in failure) == (1, True)


def test_a_route_spelled_differently_gives_the_line_to_add(new_world):
    world = set_up(new_world(routes={"flows": "/data_flows"}))
    assert "dataFlows: /data_flows" in failures(world.run("doctor"))[0]
    world.configure(blindata={"routes": {"dataFlows": "/data_flows"}})
    assert world.run("doctor").exit_code == 0


def test_it_creates_no_embedded_catalog(new_world):
    world = set_up(new_world(embedded=True))
    assert world.run("doctor").exit_code == 0
    assert [path.name for path in world.folder.iterdir()] == ["catalog.yaml"]
