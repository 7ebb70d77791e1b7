import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from dataform_catalog.dataform import programs
from dataform_catalog.errors import InputError, OutageError, SyncError
from dataform_catalog_tests.dataform.support import codes, read_path, tables
from dataform_catalog_tests.graphs import graph, table


def test_overrides_are_single_arguments(cli, folder):
    read_path(folder, tablePrefix="--watch; $(x)", vars={"a": "1", "b": "two words"}, disableAssertions=True)
    assert cli.calls[0]["arguments"] == [
        "compile",
        str(folder),
        "--json",
        "--timeout=120s",
        "--disable-assertions",
        "--table-prefix=--watch; $(x)",
        "--vars=a=1,b=two words",
    ]


@pytest.mark.parametrize(
    "overrides",
    [{"vars": {"a": "se,cret"}}, {"vars": {"a": "se=cret"}}, {"vars": {"a,b": ""}}, {"schemaSuffix": "42"}],
)
def test_an_override_that_the_cli_would_mangle_is_refused(cli, folder, overrides):
    with pytest.raises(InputError, match="workflow_settings") as caught:
        read_path(folder, **overrides)
    assert "cret" not in str(caught.value)
    assert not cli.calls


def test_the_cli_gets_what_npm_needs_and_no_secret(cli, folder, monkeypatch):
    secrets = ["BLINDATA_API_KEY", "BLINDATA_CLIENT_SECRET", "GOOGLE_APPLICATION_CREDENTIALS", "ANY_OTHER"]
    needed = ["HOME", "https_proxy", "NODE_EXTRA_CA_CERTS", "npm_config_offline"]
    for name in secrets + needed:
        monkeypatch.setenv(name, "x")
    read_path(folder)
    assert cli.calls[0]["variables"].keys() & {*secrets, *needed} == set(needed)


def test_without_the_cli_npx_runs_the_pinned_one(bare_path, folder):
    bare_path.install("npx")
    assert tables(read_path(folder)) == {"production": ["orders"]}
    assert bare_path.calls[0]["arguments"][:3] == ["--yes", programs.PINNED_CLI, "compile"]


def test_without_node_the_error_says_what_to_install(bare_path, folder):
    with pytest.raises(SyncError, match=r"Install Node\.js"):
        read_path(folder)


def test_errors_in_files_give_a_partial_read(cli, folder):
    cli.reply(json.dumps(graph(table("d.t"), errors=["definitions/a.sqlx"])), "errors", status=1)
    snapshot = read_path(folder)
    assert (tables(snapshot), codes(snapshot)) == ({"production": ["t"]}, ["COMPILATION_ERRORS"])


@pytest.mark.parametrize("stdout", ["", '{"tables": []}'])
def test_a_fatal_error_is_quoted_without_colours_or_stack(cli, folder, stdout):
    stack = "\x1b[91mError: bad settings\n    at x (/cli.js:1)"
    cli.reply(stdout, f"\x1b[91mDataform encountered an error: bad settings\x1b[0m\n{stack}", 1)
    with pytest.raises(InputError, match=r"compile [^:]+: bad settings\. Mend"):
        read_path(folder)


def failed_npm(*lines):
    """As the CLI reports it: the cause stands only below the heading of the stack."""
    npm = "".join(f"npm error {line}\n" for line in (*lines, "A complete log of this run can be found in: x"))
    failed = "Command failed: npm i --ignore-scripts"
    return f"\x1b[91mDataform encountered an error: {failed}\x1b[0m\n\x1b[91mError: {failed}\n{npm}    at x"


def test_a_failed_install_gives_npms_reason(cli, folder):
    cli.reply(stderr=failed_npm("notarget No matching version found for @dataform/core@3.0.38."), status=1)
    with pytest.raises(InputError, match=r"No matching version found for @dataform/core@3\.0\.38\. Mend"):
        read_path(folder)


def test_an_unreachable_registry_may_pass_and_shows_no_token(cli, folder):
    cli.reply(stderr=failed_npm("ECONNREFUSED https://me:hunter2@npm.example/core"), status=1)
    with pytest.raises(OutageError, match=r"https://npm\.example/core"):
        read_path(folder)


def test_a_cli_that_hangs_is_stopped(cli, folder, monkeypatch):
    monkeypatch.setattr(programs, "COMMAND_SECONDS", 1)
    cli.reply(sleep=60)
    with pytest.raises(OutageError, match="did not finish"):
        read_path(folder)
    with pytest.raises(ProcessLookupError):
        os.kill(cli.calls[0]["pid"], 0)


def test_a_stopped_sync_ends_its_compile(cli, folder):
    cli.reply(sleep=60)
    command = [sys.executable, "-m", "dataform_catalog.cli", "sync", str(folder)]
    with subprocess.Popen(command, cwd=folder.parent, stderr=subprocess.PIPE) as sync:
        while not cli.calls and sync.poll() is None:
            time.sleep(0.05)
        sync.terminate()
        assert b"Traceback" not in sync.communicate(timeout=50)[1]
    with pytest.raises(ProcessLookupError):
        os.kill(cli.calls[0]["pid"], 0)


def test_packages_are_installed_in_a_copy(cli, folder):
    (folder / "workflow_settings.yaml").write_text("defaultProject: acme")
    (folder / "package.json").write_text("{}")
    before = sorted(folder.rglob("*"))
    read_path(folder)
    (install, copy), (compile_, compiled) = (call["arguments"][:2] for call in cli.calls)
    assert (install, compile_, compiled) == ("install", "compile", copy)
    assert sorted(folder.rglob("*")) == before
    assert not Path(copy).exists()


def test_installed_packages_are_used_in_place(cli, folder):
    (folder / "workflow_settings.yaml").write_text("defaultProject: acme")
    (folder / "package.json").write_text("{}")
    (folder / "node_modules/@dataform/core").mkdir(parents=True)
    read_path(folder)
    assert [call["arguments"][:2] for call in cli.calls] == [["compile", str(folder)]]


def on_core(folder, version):
    (folder / "workflow_settings.yaml").unlink()
    settings = {
        "warehouse": "bigquery",
        "defaultDatabase": "acme",
        "defaultSchema": "d",
        "defaultLocation": "EU",
    }
    (folder / "dataform.json").write_text(json.dumps(settings))
    (folder / "package.json").write_text(json.dumps({"dependencies": {"@dataform/core": version}}))


@pytest.mark.parametrize(
    ("core", "installed", "fetched"),
    [
        ("2.9.0", "3.0.62", programs.LEGACY_CLI),
        ("^1.20.2", "3.0.62", programs.LEGACY_CLI),
        ("2.9.0", "2.9.0", None),
        ("3.0.62", "2.9.0", programs.PINNED_CLI),
        ("3.0.62", "3.0.62", None),
    ],
)
def test_the_installed_cli_is_used_only_if_it_fits_the_core(cli, folder, core, installed, fetched):
    cli.install("npx")
    (cli.folder / "package.json").write_text(json.dumps({"name": "@dataform/cli", "version": installed}))
    on_core(folder, core)
    read_path(folder)
    assert [call["arguments"][1] if "--yes" in call["arguments"] else None for call in cli.calls] == [
        fetched
    ] * 2


@pytest.mark.stack
@pytest.mark.parametrize("core", ["1.22.0", "2.9.0"])
def test_the_real_cli_compiles_an_old_core_with_overrides_and_leaves_the_folder(folder, core):
    on_core(folder, core)
    (folder / "definitions/one.sqlx").write_text('config { type: "inline" }\nselect 1 as id')
    (folder / "definitions/orders.sqlx").write_text('config { type: "view" }\nselect id from ${ref("one")}')
    before = {file: file.read_bytes() for file in folder.rglob("*.*")}
    snapshot = read_path(folder, schemaSuffix="dev", tablePrefix="x", defaultDatabase="other")
    [orders] = snapshot.environments[0].actions
    assert (str(orders.target), orders.canonical_target[1:]) == ("other.d_dev.x_orders", ("d", "orders"))
    assert not snapshot.warnings
    assert {file: file.read_bytes() for file in folder.rglob("*.*")} == before


def test_a_folder_that_is_no_project_is_refused(cli, folder):
    with pytest.raises(InputError, match="not a Dataform project"):
        read_path(folder / "definitions")


@pytest.mark.parametrize(
    ("name", "text", "remedy"),
    [
        ("workflow_settings.yaml", "a: b\ndefaultProject: [", "line 2"),
        ("workflow_settings.yaml", "a: b\nc:\xa0d\ne: f", "no-break spaces"),
        ("workflow_settings.yaml", "", "keys and values"),
        ("dataform.json", '{"a": "b",\n// c\n}', "line 2"),
    ],
)
def test_broken_settings_name_their_file_and_the_cause(cli, tmp_path, name, text, remedy):
    (tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=f"{name} is not valid .*{remedy}"):
        read_path(tmp_path)


@pytest.mark.stack
def test_the_real_cli_compiles_with_overrides_logs_and_errors(folder, tmp_path):
    files = {
        "orders.sqlx": 'config { type: "view" }\nselect "${dataform.projectConfig.vars.env}" as env',
        "prep.dp.sqlx": 'config { type: "dataPreparation", name: "prep" }\nFROM ${ref("orders")}',
        "log.js": "console.log(JSON.stringify({tables: []}))",
        "broken.js": "publish(",
    }
    for name, text in files.items():
        (folder / "definitions" / name).write_text(text)
    (tmp_path / "link").symlink_to(folder)
    before = sorted(folder.rglob("*"))
    snapshot = read_path(tmp_path / "link", schemaSuffix="dev", vars={"env": "two words"})
    orders, prep = snapshot.environments[0].actions
    assert (str(orders.target), str(prep.target)) == ("acme.staging_dev.orders", "acme.staging_dev.prep")
    assert '"two words"' in orders.scripts[0].query
    assert "definitions/broken.js" in snapshot.warnings[0].message
    assert sorted(folder.rglob("*")) == before
