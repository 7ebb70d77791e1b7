import json
import re
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from dataform_catalog_tests.graphs import assertion, graph, operation, table, write_graph
from dataform_catalog_tests.publish.scenario import first_version, second_version
from dataform_catalog_tests.standins.blindata import properties
from dataform_catalog_tests.world import run_cli

KEEP = table("d.keep")


def revert(world, *arguments, exit_code=0):
    world.blindata.calls.clear()
    result = world.run("revert", *arguments)
    assert result.exit_code == exit_code, result.output
    return result


def journal_files(world):
    return sorted((world.folder / ".dataform-catalog/journal").glob("*/*"))


def listed(world):
    return [line.split()[0] for line in revert(world, "--list").stdout.splitlines()]


def describe(world, description, sql="select id from raw.a"):
    world.tables("raw.a", "raw.b", "d.t")
    world.release(table("d.t", sql, description=description))
    return world.sync()["runId"]


@pytest.mark.parametrize(
    "options",
    [{"embedded": True}, {}, {"ignored": {"flows": ["additionalProperties"]}, "omit_empty": True}],
    ids=["embedded", "blindata", "flows without properties"],
)
def test_every_kind_of_write_is_taken_back_and_a_revert_is_a_run_too(new_world, options):
    world = new_world(**options)
    first_version(world)
    first = world.settle()
    second_version(world)
    second = world.settle()
    revert(world)
    reverted = world.export()
    added = reverted.checks["checks.c"]
    reverted["qualityChecks"].remove(added)
    assert (reverted, added["enabled"]) == (first, False)
    revert(world)
    assert world.export()["flows"] == second["flows"]
    assert world.settle() == second


def test_what_a_run_created_stays_and_is_counted_but_for_its_flows_and_checks(world):
    world.tables("raw.a")
    world.release(table("d.t", "select id from raw.a", columns={"id": "Key"}), assertion("checks.c"))
    before = world.settle()
    result = revert(world)
    after = world.export()
    assert (after["flows"], after.checks["checks.c"]["enabled"]) == ([], False)
    assert (after["systems"], after["entities"]) == (before["systems"], before["entities"])
    assert "3 entities, 2 fields, 1 quality suite, 2 Systems" in result.stderr
    assert world.settle() == before


def test_a_removed_flow_and_entity_return_with_teams_links_and_a_stewards_field(world):
    world.configure(cleanup={"enabled": True, "graceDays": 0})
    world.tables("raw.a", "d.t", "d.keep")
    world.release(KEEP, operation("ops.load", "insert d.t (id) select 1 from raw.a"))
    world.sync()
    extras = {"team": {"code": "sales"}, "glossary": [{"uuid": "g1"}], "description": "By a steward"}
    world.blindata.edit("flows", world.blindata.one("flows"), name="Renamed", **extras)
    world.edit("entities", "ops.load", **extras)
    entity = world.blindata.one("entities", name="ops.load")
    world.blindata.seed("fields", physicalEntity=entity, name="note", logicalFields=[{"uuid": "g2"}])
    world.blindata._index["links to", entity["uuid"]].clear()  # A tenant that removes fields with it.
    world.release(KEEP)
    world.sync()
    world.blindata.remove("fields", world.blindata.one("fields", name="note"))
    assert world.blindata.all("flows") == world.blindata.all("entities", name="ops.load") == []
    revert(world)
    assert world.blindata.one("flows", name="Renamed", **extras)
    assert world.blindata.one("entities", name="ops.load", **extras)
    assert world.blindata.one("fields", name="note")["logicalFields"] == [{"uuid": "g2"}]


def test_a_value_that_someone_changed_since_stays_and_is_listed(world):
    describe(world, "One")
    world.release(table("d.t", "select id from raw.b", description="Two", tags=["new"]))
    world.sync()
    world.edit("entities", "t", description="By a steward")
    (column_flow,) = (flow for flow in world.blindata.all("flows") if flow.get("toPhysicalField"))
    world.blindata.edit("flows", column_flow, description="Checked")
    result = revert(world)
    export = world.export()
    assert export.entity("d.t")["description"] == "By a steward"
    assert "dataformTags" not in export.properties("d.t")
    assert {*export.table_flows, *export.column_flows} == {"a > t", "a.id > t.id", "b > t", "b.id > t.id"}
    assert "Kept entity acme.d.t: description changed since" in result.stdout
    assert len(result.stdout.splitlines()) == 3


@pytest.mark.parametrize(
    ("added", "stays"),
    [
        ({"team": {"uuid": "t1"}}, True),
        ({"teamCode": "sales"}, True),
        ({"terms": [{"uuid": "g1"}]}, True),
        ({"createdBy": {"uuid": "u1"}, "permissions": ["EDIT"], "logicalFields": []}, False),
    ],
)
def test_a_created_flow_stays_once_it_has_a_team_or_a_glossary_link(world, added, stays):
    describe(world, "One")
    (table_flow,) = (flow for flow in world.blindata.all("flows") if not flow.get("toPhysicalField"))
    world.blindata.edit("flows", table_flow, **added)
    for flags in (["--dry-run"], []):
        assert (f"but {next(iter(added))} changed since" in revert(world, *flags).stdout) == stays
    assert len(world.blindata.all("flows")) == stays


def test_a_flow_that_a_later_run_created_again_without_its_team_is_listed(world):
    describe(world, "One")
    for flow in world.blindata.all("flows"):
        world.blindata.edit("flows", flow, team={"uuid": "t1"})
    removal, again = describe(world, "One", "select 1 as id"), describe(world, "One")
    assert revert(world, removal).stdout.count("in the catalog again, but team changed since") == 2
    assert revert(world, again).stdout == revert(world, removal).stdout == ""
    assert len(world.blindata.all("flows", team={"uuid": "t1"})) == 2
    assert (revert(world).stdout, world.blindata.all("flows")) == ("", [])


def test_a_run_is_taken_back_after_its_systems_were_renamed(world):
    first_version(world)
    world.sync()
    second_version(world)
    run = world.sync()["runId"]
    revert(world)
    expected = world.export()
    revert(world)
    for name in ("acme", "Google Dataform"):
        world.edit("systems", name, name=f"Our {name}")
    assert revert(world, run).stdout == ""
    for name in ("acme", "Google Dataform"):
        world.edit("systems", f"Our {name}", name=name)
    assert world.export() == expected


def test_a_created_flow_whose_table_was_renamed_is_listed(world):
    describe(world, "One")
    world.edit("entities", "a", name="renamed")
    assert revert(world).stdout.count("its ends changed since") == len(world.export()["flows"]) == 2


def test_a_property_set_between_the_runs_read_and_its_write_is_the_one_restored(world):
    world.tables("d.t")
    entity = world.crawl("acme.d.t", additionalProperties=properties(dataformTags="old"))
    world.release(table("d.t", tags=["new"]))

    def edit_late(call):
        if call.path.endswith(entity["uuid"]) and not edited:
            edited.append(world.edit("entities", "t", additionalProperties=properties(dataformTags="late")))

    edited = []
    world.blindata.faults.append(edit_late)
    world.blindata.seed("systems", name="Google Dataform")
    world.sync()
    assert (revert(world).stdout, world.export().properties("d.t")) == ("", {"dataformTags": "late"})


def test_an_older_run_is_named_by_the_start_of_its_id_and_the_list_is_newest_first(world):
    runs = [describe(world, text) for text in ("One", "Two")]
    world.release(table("d.t", "select id from raw.a", description="Two", tags=["later"]))
    runs.append(world.sync()["runId"])
    assert listed(world) == runs[::-1]
    revert(world, runs[1][:-1])
    export = world.export()
    assert (export.entity("d.t")["description"], export.properties("d.t")["dataformTags"]) == ("One", "later")
    assert f"(reverts {runs[1]})" in revert(world, "--list").stdout


def test_a_run_that_changes_nothing_saves_nothing(world):
    describe(world, "One")
    files = journal_files(world)
    describe(world, "One")
    world.release(table("d.t", "select id from raw.a", description="Two"))
    world.sync(dry_run=True)
    world.blindata.fail(403, lambda call: call.method == "PUT")
    assert world.sync().codes == {"WRITE_REFUSED"}
    assert journal_files(world) == files


def test_a_dry_run_prints_the_changes_and_writes_none(world):
    describe(world, "One"), describe(world, "Two")
    files = journal_files(world)
    assert 'description: "Two" -> "One"' in revert(world, "--dry-run").stdout
    assert (world.blindata.writes, journal_files(world)) == ([], files)


def test_a_refused_revert_fails_and_says_how_to_finish(world):
    describe(world, "One")
    run = describe(world, "Two", "select id from raw.b")
    world.configure(journal={"keepDays": 0})
    world.blindata.fail(403, lambda call: call.method == "PUT")
    assert f"revert {run} --config {world.write_config()}` does the rest" in revert(world, exit_code=1).stderr
    world.blindata.faults.clear()
    revert(world, run)
    assert world.export().entity("d.t")["description"] == "One"


def test_a_run_of_another_catalog_is_never_reverted(world):
    run = describe(world, "One")
    del world.settings["blindata"]
    assert listed(world) == []
    assert "has no run" in revert(world, exit_code=2).stderr
    assert "changed the catalog blindata:" in revert(world, run, exit_code=2).stderr


@pytest.mark.parametrize("journal", [{}, {"path": "elsewhere"}])
def test_a_bare_revert_after_trying_a_folder_leaves_the_configured_catalog_alone(world, monkeypatch, journal):
    def try_folder():
        path = write_graph(world.folder / "trial.json", graph(table("d.t", "select id from raw.a")))
        return re.search(r"revert (\S+)` takes", run_cli("sync", path).stderr)[1]

    monkeypatch.chdir(world.folder)
    world.configure(journal=journal)
    world.write_config()
    assert f"Reverted {try_folder()}" in run_cli("revert").stderr
    production, trial = describe(world, "One"), try_folder()
    before = world.export()
    refused = run_cli("revert")
    assert refused.exit_code == 2
    assert re.search(f"{trial}.*catalog.db.*{production}.*{world.blindata.url}", refused.stderr)
    assert f"Reverted {trial}" in run_cli("revert", trial).stderr
    assert world.export() == before
    assert f"Reverted {describe(world, 'Two')}" in run_cli("revert").stderr


def test_a_bare_revert_is_refused_when_another_configuration_made_the_newest_run(world, monkeypatch):
    monkeypatch.chdir(world.folder)
    world.write_config()
    production = describe(world, "One")
    del world.settings["blindata"]
    world.configure(catalog={"path": "staging.db"})
    staging, refused = describe(world, "One"), run_cli("revert")
    assert refused.exit_code == 2
    assert re.search(f"{staging}.*staging.db.*{production}", refused.stderr)


def test_a_team_that_the_tenant_does_not_take_back_is_not_called_restored(world):
    describe(world, "One")
    for flow in world.blindata.all("flows"):
        world.blindata.edit("flows", flow, team={"uuid": "t1"})
    describe(world, "One", "select 1 as id")
    world.blindata.ignored = {"flows": ["team"]}
    assert revert(world, exit_code=1).stderr.count("is back, but not with its former team") == 2


def test_a_run_that_outlived_its_journal_is_not_called_reverted(world):
    def block_journal(call):
        for path in journal_files(world) if call.method == "POST" and not blocked else ():
            blocked.append((path, path.rename(path.with_suffix(".away"))))
            path.mkdir()

    blocked = []
    world.blindata.faults.append(block_journal)
    describe(world, "One")
    ((path, away),) = blocked
    path.rmdir()
    away.rename(path)
    result = revert(world, exit_code=1)
    assert re.search("Reverted only part .* after its journal had failed", result.stderr, re.DOTALL)
    world.configure(journal={"keepDays": 0})
    describe(world, "Two")
    assert not path.parent.exists()


def test_an_empty_id_as_of_an_unset_variable_names_no_run(world):
    describe(world, "One")
    assert "has no run ''" in revert(world, "", exit_code=2).stderr


def test_a_folder_synced_with_no_configuration_is_reverted_after_it_was_moved(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    for text in ("Ünï \U0001f600 \u2028\n", "Two"):
        run_cli("sync", write_graph(tmp_path / "shop.json", graph(table("d.t", description=text))))
    monkeypatch.chdir(shutil.move(tmp_path / "here", tmp_path / "there"))
    assert run_cli("revert").exit_code == 0
    assert json.loads(run_cli("export").stdout)["entities"][-1]["description"] == "Ünï \U0001f600 \u2028\n"


def test_text_that_is_not_valid_unicode_comes_back(world):
    world.crawl("acme.d.t", description="Cut \ud83d")
    describe(world, "One")
    revert(world)
    assert world.blindata.one("entities", name="t")["description"] == "Cut \ud83d"


def test_a_bucket_holds_the_journal(world):
    world.configure(journal={"path": f"memory://{world.folder.name}/journal"})
    describe(world, "One")
    run = describe(world, "Two", "select id from raw.b")
    assert (listed(world)[0], journal_files(world)) == (run, [])
    revert(world)
    export = world.export()
    assert (export.entity("d.t")["description"], set(export.table_flows)) == ("One", {"a > t"})


def test_a_default_path_that_cannot_be_written_is_a_warning(world):
    (world.folder / ".dataform-catalog").write_text("In the way")
    world.tables("d.t")
    world.release(table("d.t"))
    assert "acme.d.t" in world.settle().names
    assert [warning["code"] for warning in world.report["warnings"]] == ["JOURNAL_UNAVAILABLE"]


@pytest.mark.parametrize("path", ["file/journal", "nowhere://bucket/journal"])
def test_a_configured_path_that_cannot_be_written_fails_the_run_before_its_first_write(world, path):
    (world.folder / "file").write_text("In the way")
    world.configure(journal={"path": path})
    world.release(table("d.t"))
    assert re.search("FAIL +Journal", world.run("doctor").stdout)
    result = world.run("sync")
    assert (result.exit_code, "Cannot write the journal" in result.stderr) == (1, True)
    assert world.blindata.writes == []


def test_runs_older_than_keep_days_go_and_other_files_stay(world):
    old, recent = describe(world, "One"), describe(world, "Two")
    for path in journal_files(world):
        days = {old: 91, recent: 89}[path.parent.name]
        path.rename(path.with_name(f"{datetime.now(UTC) - timedelta(days):%Y%m%dT%H%M%S.%f}Z.jsonl"))
        path.with_name("notes.jsonl").write_text("Mine")
    newest = describe(world, "Three")
    assert listed(world) == [newest, recent]
    assert [path.name for path in journal_files(world) if path.parent.name == old] == ["notes.jsonl"]


@pytest.mark.parametrize(
    ("damage", "exit_code", "message"),
    [
        (lambda text: text + '{"n":9,"kind":"ent', 0, "1 updated"),
        (lambda text: text + '{"n":9,"kind":"entity","before":3,"after":null}\n', 2, r"Line 3 of .* damaged"),
        (lambda text: text.replace('"version":1', '"version":2'), 2, "newer dataform-catalog"),
        (lambda text: text.replace("One", "On\udcff"), 2, r"Line 2 of .* damaged"),
        (lambda text: "\ufeff" + text.rstrip().replace("\n", "\r\n\r\n"), 0, "1 updated"),
    ],
    ids=["cut by a kill", "damaged", "newer", "a bad byte", "saved in an editor"],
)
def test_a_journal_that_is_not_as_it_was_written(world, damage, exit_code, message):
    describe(world, "One")
    run = describe(world, "Two")
    (path,) = (path for path in journal_files(world) if path.parent.name == run)
    path.write_bytes(damage(path.read_text()).encode(errors="surrogateescape"))
    assert len(listed(world)) == 2
    assert re.search(message, revert(world, exit_code=exit_code).stderr)
