"""A full disk, a narrow encoding and odd names give a message, and lose nothing."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from dataform_catalog.files import replacing
from dataform_catalog_tests.graphs import graph, table, write_graph
from dataform_catalog_tests.world import run_cli

needs_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="Only Linux has /dev/full.")


def run(*arguments, room=None, stdout=subprocess.PIPE, **environment):
    """`room` is the most bytes that a file can take."""
    ran = subprocess.run(
        [sys.executable, "-B", "-m", "dataform_catalog.cli", *arguments],
        stdout=stdout,
        stderr=subprocess.PIPE,
        env=os.environ | environment,
        preexec_fn=None if room is None else lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert b"Traceback" not in ran.stderr
    assert b"Exception ignored" not in ran.stderr
    return ran


@pytest.fixture(autouse=True)
def synced(empty_folder):
    write_graph(Path("shop.json"), graph(table("d.注文", "select id from raw.a")))
    assert run_cli("sync", "shop.json").exit_code == 0


@pytest.mark.parametrize(
    "arguments", [("explore", "--output"), ("sync", "shop.json", "--dry-run", "--report")], ids=lambda a: a[0]
)
def test_a_full_disk_leaves_the_earlier_file(arguments):
    Path("out").mkdir()
    Path("out/file").write_text("Earlier")
    ran = run(*arguments, "out/file", room=100)
    assert ran.returncode and b"Cannot write out/file" in ran.stderr
    assert [path.read_text() for path in Path("out").iterdir()] == ["Earlier"]


def test_a_full_temporary_folder_costs_only_memory():
    write_graph(Path("shop.json"), graph(table("d.new")))
    ran = run("sync", "shop.json", "--dry-run", room=100)
    assert (ran.returncode, b"uses memory instead" in ran.stderr) == (0, True)
    assert b"create entity acme.d.new" in ran.stdout


@pytest.mark.parametrize("arguments", [("sync", "folder"), ("export", "--project", "shop.json")])
def test_no_room_for_a_temporary_folder_is_a_message(arguments):
    Path("folder").mkdir()
    Path("folder/workflow_settings.yaml").write_text("defaultProject: acme")
    ran = run(*arguments, room=0)
    assert (ran.returncode, b"set TMPDIR" in ran.stderr) == (1, True)


@needs_full_device
def test_a_report_that_cannot_be_written_still_leaves_the_summary_and_the_journal():
    write_graph(Path("shop.json"), graph(table("d.new")))
    result = run_cli("sync", "shop.json", "--report", "/dev/full")
    assert result.exit_code == 1
    assert all(words in result.stderr for words in ("Synced 1 of 1", "takes this run back", "No space left"))


@needs_full_device
@pytest.mark.parametrize("arguments", [["export"], ["impact", "acme.raw.a"]], ids=lambda a: a[0])
def test_a_full_standard_output_is_a_failure(arguments):
    with Path("/dev/full").open("w") as full:
        ran = run(*arguments, stdout=full)
    assert (ran.returncode, b"No space left on device" in ran.stderr) == (1, True)


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_what_an_encoding_lacks_is_escaped(encoding):
    ran = run("impact", "acme.raw.a", PYTHONIOENCODING=encoding)
    assert (ran.returncode, rb"`-- acme.d.\u6ce8\u6587" in ran.stdout) == (0, True)


def test_a_name_cannot_start_a_line_or_steer_the_terminal():
    odd = "x\nSynced\x1b[2J\u202e"
    write_graph(Path("shop.json"), graph(table(f"d.{odd}", "select from (", file=f"{odd}.sqlx")))
    output = run_cli("sync", "shop.json", "--dry-run", "--report", "report.json").output
    assert output.count(r"x\nSynced\x1b[2J\u202e") > 2
    assert not [raw for raw in ("\nSynced", "\x1b", "\u202e") if raw in output]
    assert odd in json.loads(Path("report.json").read_bytes())["warnings"][0]["subject"]


def test_a_replaced_file_keeps_its_permissions_and_the_link_to_it():
    Path("real").write_text("Earlier")
    Path("real").chmod(0o600)
    Path("link").symlink_to("real")
    with replacing(Path("link")) as file:
        file.write("Später")
    assert (Path("real").read_text("utf-8"), Path("real").stat().st_mode & 0o777) == ("Später", 0o600)
