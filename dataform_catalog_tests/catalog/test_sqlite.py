"""The embedded catalog's file."""

import json
import resource
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from dataform_catalog.catalog.backends import check_catalog
from dataform_catalog.catalog.embedded.catalog import SqliteCatalog
from dataform_catalog.catalog.export import export
from dataform_catalog.catalog.objects import Result, System
from dataform_catalog.catalog.overlay import Overlay
from dataform_catalog.catalog.protocol import Change
from dataform_catalog.config import parse_config
from dataform_catalog.errors import InputError, OutageError, SyncError
from dataform_catalog.verdicts import Status
from dataform_catalog_tests.catalog import samples as s

HERE = Path(__file__).parent

WRITER = """
import sys
from pathlib import Path
from dataform_catalog.catalog.embedded.catalog import SqliteCatalog
from dataform_catalog_tests.catalog import samples as s

print(flush=True)
sys.stdin.read()
for number in range(10):
    catalog = s.populate(SqliteCatalog(Path(sys.argv[1], str(number), "catalog.db")))
    assert s.update(catalog, s.TOTALS, properties={sys.argv[2]: "was here"}) == {}
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "città 1?" / "catalog.db"


def run_sql(path, script):
    path.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def test_nothing_is_created_before_the_first_write(path):
    catalog = SqliteCatalog(path)
    catalog.require([System])
    s.apply(catalog, [])
    assert export(catalog) == {
        name: [] for name in ("systems", "entities", "routines", "flows", "qualityChecks")
    }
    assert not path.parent.exists()
    s.create(SqliteCatalog(path), s.ACME)
    assert catalog.systems() == [s.ACME]
    assert list(path.parent.iterdir()) == [path]


def test_a_catalog_of_version_1_opens_and_exports_as_it_did(path):
    run_sql(path, (HERE / "catalog_v1.sql").read_text("utf-8"))
    catalog = SqliteCatalog(path)
    assert export(catalog) == json.loads((HERE / "catalog_v1.json").read_bytes())
    assert catalog.checks(s.SUITE.code)[0].last_run == s.NOON
    assert (
        s.update(catalog, s.ORDERS, type="VIEW")
        == s.create(catalog, Result(s.UNIQUE.code, s.NOON, True))
        == {}
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: run_sql(path, "PRAGMA user_version = 2"), "newer"),
        (lambda path: run_sql(path, "PRAGMA application_id = 0"), "not a catalog"),
        (lambda path: path.write_text("name,type\n" * 500), "not a catalog"),
        (lambda path: path.write_text("\n"), "not a catalog"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "damaged"),
    ],
)
def test_a_newer_foreign_or_damaged_file_is_refused_and_untouched(path, spoil, message):
    s.populate(SqliteCatalog(path)).close()
    spoil(path)
    content = path.read_bytes()
    for use in (export, s.populate):
        with pytest.raises(InputError, match=message):
            use(SqliteCatalog(path))
    assert path.read_bytes() == content


def test_a_folder_is_not_a_catalog(tmp_path):
    with pytest.raises(SyncError, match=r"catalog\.path"):
        SqliteCatalog(tmp_path).systems()


def test_a_lock_that_is_never_released_is_an_outage(path):
    catalog = s.populate(SqliteCatalog(path, lock_wait=0.01))
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(OutageError, match="locked"):
            s.create(catalog, System("new"))
    assert s.create(catalog, System("new")) == {}


def test_processes_that_create_it_together_lose_no_write(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": HERE.parents[1]}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, tmp_path, name], **pipes) for name in "abc"]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait(60) for writer in writers] == [0, 0, 0]
    for file in tmp_path.glob("*/catalog.db"):
        assert SqliteCatalog(file).entities([s.TOTALS.key])[0].properties.keys() == set("abc")


def test_threads_can_share_it(path):
    catalog = SqliteCatalog(path)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: (s.create(catalog, System(str(n))), catalog.systems()), range(20)))
    assert len(catalog.systems()) == 20


def test_text_that_is_not_unicode_costs_only_its_object(path):
    assert s.create(SqliteCatalog(path), System("a", description="\ud800"), System("b")).keys() == {"a"}


def test_a_removed_entity_takes_its_fields_flows_and_links_along_in_a_dry_run_too(path):
    catalog = s.populate(SqliteCatalog(path))
    for each in (Overlay(catalog), s.populate(Overlay(SqliteCatalog(path.with_name("none")))), catalog):
        assert s.remove(each, s.ORDERS) == {}
        (check,) = each.checks(s.SUITE.code)
        assert (each.fields([s.ORDERS.key]), each.flows(), check.entities | check.fields) == (
            [],
            [s.SYSTEM_FLOW],
            set(),
        )


def test_what_a_removed_entity_takes_along_is_handed_over_and_can_be_put_back(path):
    catalog, saved = s.populate(SqliteCatalog(path)), []
    before = export(catalog)
    catalog.apply([Change(s.ORDERS, None)], lambda *outcome: None, saved.extend)
    assert s.apply(catalog, [Change(change.after, change.before) for change in reversed(saved)]) == {}
    assert export(catalog) == before


@pytest.mark.parametrize(
    "damage",
    [
        "entities SET properties = '{\"a\": '",
        "flows SET properties = '[]'",
        "systems SET properties = '{\"a\": 1}'",
        "fields SET position = 'first'",
        "fields SET description = x'00ff'",
        "routines SET definition = CAST(x'ff' AS TEXT)",
        "checks SET last_run = 9000000000000000000",
        "check_links SET field = x'00'",
    ],
)
def test_a_damaged_cell_is_a_message_and_is_left_alone(path, damage):
    s.populate(SqliteCatalog(path)).close()
    run_sql(path, f"UPDATE {damage}")
    content = path.read_bytes()
    with pytest.raises(InputError, match="damaged"):
        export(SqliteCatalog(path))
    (verdict,) = check_catalog(parse_config({"catalog": {"path": str(path)}}, path.parent))
    assert (verdict.status, "damaged" in verdict.detail) == (Status.FAIL, True)
    assert path.read_bytes() == content


def test_a_full_disk_is_a_message_and_loses_nothing(path):
    catalog = s.populate(SqliteCatalog(path))
    before, limits = export(catalog), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size, limits[1]))
    try:
        with pytest.raises(SyncError, match="has room"):
            s.update(catalog, s.ORDERS, description="long " * 100_000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert export(catalog) == export(SqliteCatalog(path)) == before


@pytest.mark.usefixtures("ctrl_c")
def test_a_signal_waits_until_a_committed_batch_is_told(path):
    told = []

    def interrupt(change, refusal):
        signal.raise_signal(signal.SIGINT)
        told.append(change.after)

    with pytest.raises(KeyboardInterrupt):
        SqliteCatalog(path).apply([Change(None, System(name)) for name in "abc"], interrupt)
    assert told == SqliteCatalog(path).systems() != []
