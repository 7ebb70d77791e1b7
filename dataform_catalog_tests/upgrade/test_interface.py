"""A program written against the release keeps working."""

import json
from pathlib import Path

import pytest

from dataform_catalog_tests.graphs import assertion, declaration, graph, operation, table, write_graph

pytestmark = pytest.mark.stack

CLI = ("-m", "dataform_catalog.cli")


def test_commands_flags_settings_codes_and_dagsters_keys_are_all_still_there(release, released, current):
    script, config = Path(__file__).with_name("interface.py"), str(release / "catalog.yaml")
    old, new = (set(run(script, DATAFORM_CATALOG_CONFIG=config).splitlines()) for run in (released, current))
    assert {line.split()[0] for line in old} >= {
        "command",
        "setting",
        "code",
        "asset",
        "check",
        "job",
        "edge",
    }
    assert old - new == set()


def paths(value, path=""):
    """Each key of some JSON, with the type of its value."""
    if isinstance(value, dict):
        return {found for key in value for found in paths(value[key], f"{path}.{key}")}
    if isinstance(value, list):
        return {f"{path}[]", *(found for item in value for found in paths(item, f"{path}[]"))}
    return {f"{path}: {type(value).__name__}"}


def shop(columns, description):
    return graph(
        declaration("raw.a"),
        table("d.t", f"select {columns} from raw.a", description=description),
        table("d.u", "select email from d.t", dependencies=["d.t"]),
        assertion("checks.c", "select email from d.u"),
        operation("lib.f", "create function lib.f() as (1)"),
        operation("ops.send", "export data options (uri='gs://b/*', format='CSV') as select email from d.u"),
    )


def answers(run):
    """Of each command that gives JSON, with the same exit code from both versions."""
    old = write_graph(Path("old.json"), shop("id, email", "One"))
    write_graph(Path("shop.json"), shop("id, email", "One"))
    write_graph(Path("rival.json"), graph(table("d.u", "select 'x' as email")))
    local = [
        {"name": name, "environments": {"default": {"path": f"{name}.json"}}} for name in ("shop", "rival")
    ]
    capabilities = {"bigQueryMetadata": False, "inferColumns": True}
    Path("catalog.yaml").write_text(json.dumps({"dataform": {"local": local}, "capabilities": capabilities}))
    run(*CLI, "sync")
    export, impact = run(*CLI, "export"), run(*CLI, "impact", "acme.raw.a.email", "--json")
    new = write_graph(Path("shop.json"), shop("id, name", "Two"))
    run(*CLI, "sync", "--report", "report.json")
    diff = run(*CLI, "diff", old, new, "--json", exit_code=1)
    texts = {"export": export, "impact": impact, "report": Path("report.json").read_text(), "diff": diff}
    return {name: json.loads(text) for name, text in texts.items()}


def test_every_json_key_keeps_its_name_and_type(released, current, tmp_path_factory, monkeypatch):
    found = []
    for run in (released, current):
        monkeypatch.chdir(tmp_path_factory.mktemp("project"))
        found.append(answers(run))
    old, new = found
    assert paths(old) - paths(new) == set()
    assert new["report"]["targetCollisions"] == old["report"]["targetCollisions"] != []
    for name in ("added", "removed"):
        assert new["diff"][name] == old["diff"][name] != []
    assert set(new["impact"]["columns"]) == set(old["impact"]["columns"]) != set()
