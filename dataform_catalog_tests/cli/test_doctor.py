import pytest

from dataform_catalog_tests.graphs import declaration, graph, operation, table, write_graph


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


def test_a_dataset_that_only_sql_names_is_tried(world):
    world.release(table("d.t", "select id from other.secret.x"))
    world.bigquery.fail(403, lambda call: "secret" in call.path)
    (failure,) = failures(world.run("doctor"))
    assert "bigquery.tables.get on other.secret" in failure


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"systems": {"create": ["other"]}}, "Project acme has no System"),
        ({"dataform": {"repositories": {"include": ["shpo"]}}}, "leaves out every repository"),
        ({"sync": {"failOn": ["COMPILATION_ERRORS"]}}, "definitions/x.sqlx"),
    ],
)
def test_settings_under_which_a_sync_fails_or_does_nothing_fail(world, settings, words):
    world.release(table("d.t"), errors=["definitions/x.sqlx"])
    assert world.run("doctor").exit_code == 0
    world.configure(**settings)
    (failure,) = failures(world.run("doctor"))
    assert words in failure
    assert world.blindata.writes == []


def test_a_project_that_has_a_system_needs_no_leave_to_create_one(world):
    set_up(world).crawl("acme.d.t")
    world.configure(systems={"create": []})
    assert "pass     systems.create" in world.run("doctor").stdout


def test_only_local_repositories_that_are_selected_are_checked(world):
    write_graph(world.folder / "shop.json", graph(table("d.t")))
    shop = {"name": "shop", "environments": {"production": {"path": "shop.json"}, "test": {"path": "."}}}
    absent = {"name": "absent", "environments": {"production": {"path": "absent"}}}
    filters = {"repositories": {"exclude": ["absent"]}, "environments": {"exclude": ["test"]}}
    world.settings["dataform"] = {"local": [shop, absent], **filters}
    result = world.run("doctor")
    assert (failures(result), "Node.js" in result.stdout) == ([], False)
