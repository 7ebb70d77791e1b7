"""Git references, on real repositories. The Dataform CLI is a script that prints the folder's graph.json."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from dataform_catalog_tests.graphs import graph, table, write_graph
from dataform_catalog_tests.world import run_cli

pytestmark = pytest.mark.skipif(not shutil.which("git") or os.name == "nt", reason="needs Git and a shell")


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *identity, *map(str, arguments)], check=True, capture_output=True)


def write(folder, columns, commit=True):
    folder = Path(folder)
    folder.mkdir(exist_ok=True)
    (folder / "workflow_settings.yaml").write_text("defaultProject: acme\ndataformCoreVersion: 3.0.62\n")
    write_graph(folder / "graph.json", graph(table("d.a", f"select {columns} from raw.x")))
    if commit:
        git("add", "-A")
        git("commit", "-m", columns)


def added(*arguments):
    result = run_cli("diff", "--json", *arguments)
    assert result.exit_code == 0, result.stderr
    return [name.removeprefix("acme.d.") for name in json.loads(result.stdout)["added"]]


def refusal(*arguments):
    result = run_cli("diff", *arguments)
    assert result.exit_code == 2
    return result.stderr


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    for name in ("bin", "mon dépôt"):
        (tmp_path / name).mkdir()
    (tmp_path / "bin" / "dataform").write_text('#!/bin/sh\n[ "$1" = compile ] && cat "$2/graph.json"\n')
    (tmp_path / "bin" / "dataform").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path / "mon dépôt")
    git("init", "-b", "main")


def test_either_side_is_a_reference_and_the_repository_stays_as_it_is():
    Path(".gitattributes").write_text("graph.json export-ignore\n")
    write(".", "id")
    write(".", "id, x")
    write(".", "id, x, y", commit=False)

    def state():
        return {
            path: (path.read_bytes(), path.stat().st_mtime_ns) for path in Path().rglob("*") if path.is_file()
        }

    before = state()
    assert added("main") == added("HEAD", "graph.json") == ["a.y"]
    assert added("HEAD~1", ".") == ["a.x", "a.y"]
    assert added("HEAD~1", "HEAD") == ["a.x"]
    assert added(".", "HEAD") == []
    assert state() == before


def test_a_path_that_exists_wins():
    write(".", "id, x")
    write("main", "id", commit=False)
    assert added("main") == ["a.x"]


def test_a_project_in_a_subfolder_with_a_link_out_of_it(monkeypatch):
    write("shared", "id")
    write("shop [1]", "id")
    Path("shop [1]/graph.json").unlink()
    Path("shop [1]/graph.json").symlink_to("../shared/graph.json")
    write("shared", "id, x")
    write("shared", "id, x, y", commit=False)
    assert added("main", "shop [1]") == ["a.y"]
    monkeypatch.chdir("shop [1]")
    monkeypatch.setenv("GIT_DIR", ".git")  # As in a hook.
    assert added("HEAD~1") == ["a.x", "a.y"]


def test_a_project_that_the_old_side_lacks_is_all_new_and_says_so():
    write("before", "id")
    write("shop", "id, x")
    assert added("HEAD~1", "shop") == ["a"]
    assert "HEAD~1 has no Dataform project in shop" in run_cli("diff", "HEAD~1", "shop").stdout
    assert added("HEAD~1:before", "shop") == ["a.x"]
    write("shop", "id, x, y")
    assert added("HEAD~1", "HEAD:shop") == added("HEAD~1:shop", "HEAD") == ["a.y"]
    git("reset", "--hard", "HEAD~1")
    assert "HEAD~1 has no Dataform project in shop" in refusal("shop", "HEAD~1")


@pytest.mark.parametrize(
    "given", ["mian", "--output=written", "-h", "^main", "main..HEAD", "", "x" * 5000, "main:../.."]
)
def test_what_is_no_commit_is_refused_and_never_an_option(given):
    write(".", "id")
    assert refusal("--", given).count("Error: ") == 1
    assert not Path("written").exists()


def test_a_range_is_named_as_one():
    write(".", "id")
    assert "In place of a range" in refusal("main...HEAD")


def test_a_clone_that_lacks_the_commit_says_why(tmp_path, monkeypatch):
    write(".", "id")
    git("branch", "release")
    write(".", "id, x")
    git("clone", "--depth=1", "--no-single-branch", Path.cwd().as_uri(), tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    assert "shallow" in refusal("HEAD~1")
    assert "Did you mean origin/release?" in refusal("release")
    assert added("origin/release") == ["a.x"]


def test_no_repository_and_no_git_are_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(".", "id", commit=False)
    assert "not a git repository" in refusal("main")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert "install Git" in refusal("main")
