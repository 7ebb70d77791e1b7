import json
from pathlib import Path

import pytest

from dataform_catalog_tests.graphs import graph, table, write_graph
from dataform_catalog_tests.standins.blindata import API_KEY
from dataform_catalog_tests.world import Export, resource_name, run_cli

SHOP = graph(table("d.t", "select id from raw.a"))


def test_a_graph_syncs_with_no_account_and_no_configuration():
    write_graph(Path("my shop.json"), SHOP)
    result = run_cli("sync", "my shop.json")
    assert (result.exit_code, result.stdout) == (0, "")
    export = Export(json.loads(run_cli("export").stdout))
    assert set(export.column_flows) == {"a.id > t.id"}
    assert export.properties("d.t")["dataformEnvironments"] == "default"


def test_a_path_reads_only_a_configuration_that_is_named(world, monkeypatch):
    monkeypatch.chdir(world.folder)
    monkeypatch.setenv("DATAFORM_CATALOG_CONFIG", str(world.write_config()))
    path = write_graph(Path("shop.json"), SHOP)
    assert run_cli("sync", path).exit_code == 0
    assert world.blindata.calls == []
    assert world.run("sync", path).exit_code == 0
    assert "Google Dataform.acme.shop" in world.export().names
    assert world.dataform.calls == []


def test_the_summary_groups_warnings_by_code_and_fail_on_makes_them_failures(world):
    world.release(*(table(f"d.t{n}") for n in range(5)))
    result = world.run("sync")
    assert result.exit_code == 0
    assert "METADATA_UNAVAILABLE (5)" in result.stderr
    assert "and 2 more" in result.stderr
    assert world.run("sync", "--fail-on", "NO_ENVIRONMENT").exit_code == 0
    assert world.run("sync", "--fail-on", "NO_ENVIRONMENT, METADATA_UNAVAILABLE").exit_code == 1
    world.configure(sync={"failOn": ["METADATA_UNAVAILABLE"]})
    assert world.run("sync", "--report", "out/report.json").exit_code == 1
    assert json.loads(Path("out/report.json").read_bytes())["status"] == "failed"


def test_the_report_has_its_documented_shape(world):
    world.tables("d.t", "raw.a")
    world.release(table("d.t", "select id from raw.a"))
    report = world.sync()
    assert report.keys() >= {"status", "dryRun", "repositories", "warnings", "targetCollisions", "changes"}
    repository = report.repository()
    assert (report["status"], report["dryRun"], repository["status"], repository["error"]) == (
        "ok",
        False,
        "ok",
        None,
    )
    assert repository["environments"] == [
        {"name": "production", "commit": "c0ffee", "compiledAt": "2026-01-01T00:01:00+00:00"}
    ]
    assert repository["counts"]["flows"] == {"created": 2, "updated": 0, "unchanged": 0, "removed": 0}


def test_repository_globs_match_the_id_or_the_resource_name(world):
    for repository in ("a1", "a2", "b", "c"):
        world.dataform.add_repository(resource_name(repository))
    assert world.run("sync", "--repository", "a*", "--repository", "*/repositories/c").exit_code == 0
    assert {entity["name"] for entity in world.export()["entities"]} == {"a1", "a2", "c"}


def test_a_dry_run_opens_with_systems_and_replaced_descriptions(world):
    world.crawl("acme.d.t", description="Old [bold]\x1b[2J")
    world.tables("d.t", "src.raw.a")
    world.release(table("d.t", "select id from src.raw.a", description="New"))
    lines = [line.strip() for line in world.run("sync", "--dry-run").stdout.splitlines()]
    assert lines[:8] == [
        "Systems",
        "acme -> acme (existing)",
        "src -> src (new)",
        "",
        "Descriptions that would be replaced",
        "acme.d.t",
        '- "Old [bold]\\u001b[2J"',
        '+ "New"',
    ]
    assert {"update entity acme.d.t", 'type: none -> "TABLE"', "create field src.raw.a.id"} <= set(lines)
    assert world.blindata.writes == []


def test_a_dry_run_creates_no_embedded_catalog():
    assert run_cli("sync", write_graph(Path("shop.json"), SHOP), "--dry-run").exit_code == 0
    assert [path.name for path in Path().iterdir()] == ["shop.json"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "There is no configuration file"),
        (["nowhere"], "does not exist"),
        (["list.json"], "list.json"),
        (["broken.json"], "broken.json"),
        (["shop.json", "--schema-suffix", "dev"], "shop.json"),
        (["--schema-suffix", "dev"], "need a PATH"),
        (["shop.json", "--vars", "a"], "name=value"),
        (["shop.json", "--fail-on", "SQL_NOT_ANALYSED"], "Did you mean SQL_NOT_ANALYZED?"),
        (["shop.json", "--repository", "shpo"], "The configuration selects: shop"),
        (["shop.json", "--report", "."], "Cannot write the report"),
        (["--config", "empty.yaml"], "names no repository"),
    ],
)
def test_a_users_mistake_exits_2_with_its_cause_and_writes_nothing(arguments, message):
    write_graph(Path("shop.json"), SHOP)
    for name, content in {"list.json": "[1]", "broken.json": '{"tables": [', "empty.yaml": ""}.items():
        Path(name).write_text(content)
    result = run_cli("sync", *arguments)
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert not Path(".dataform-catalog").exists()


def test_a_configured_file_that_is_missing_costs_only_its_repository(new_world):
    world = new_world(embedded=True)
    world.release(table("d.t"))
    world.configure(
        dataform={"local": [{"name": "lost", "environments": {"default": {"path": "lost.json"}}}]}
    )
    result = world.run("sync")
    assert (result.exit_code, "lost.json" in result.stderr) == (1, True)
    assert "acme.d.t" in world.export().names


def test_a_missing_key_is_named(world, monkeypatch):
    monkeypatch.delenv("BLINDATA_API_KEY")
    result = world.run("sync")
    assert (result.exit_code, "BLINDATA_API_KEY" in result.stderr) == (2, True)


def test_a_refused_key_is_tried_once_and_never_shown(world, monkeypatch):
    for repository in "abc":
        world.release(table("d.t"), repository=repository)
    monkeypatch.setenv("BLINDATA_API_KEY", "hunter2")
    result = world.run("sync", "--report", "report.json")
    assert (result.exit_code, "BLINDATA_API_KEY" in result.stderr, len(world.blindata.calls)) == (1, True, 1)
    assert "hunter2" not in result.output + Path("report.json").read_text()


def test_no_secret_reaches_the_catalog_the_report_or_the_screen(world):
    world.dataform.add_repository(resource_name("shop"), git_url="https://me:hunter2@git.example/shop.git")
    outputs = [
        world.run("sync", *flags, "--report", "report.json").output + Path("report.json").read_text()
        for flags in (["--dry-run"], [])
    ]
    everything = "".join([*outputs, str(world.blindata.objects)])
    assert "git.example" in everything
    assert "hunter2" not in everything
    assert API_KEY not in everything


def test_a_broken_repository_that_is_not_selected_fails_nothing(world):
    world.release(table("d.t"))
    world.configure(
        dataform={"local": [{"name": "lost", "environments": {"default": {"path": "lost.json"}}}]}
    )
    assert world.run("sync", "--repository", "shop").exit_code == 0
    assert world.run("sync", "--repository", "lost").exit_code == 2
