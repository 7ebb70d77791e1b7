import itertools
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from dataform_catalog_tests.graphs import table
from dataform_catalog_tests.standins.server import HANG

NAMES = [f"d.t{n}" for n in range(60)]


@pytest.fixture(autouse=True)
def stewarded(world):
    for name in NAMES:
        world.crawl(f"acme.{name}", description="By a steward")
    world.release(*(table(name, description="Dataform's") for name in NAMES))


def stop(world, service, number, when, then=None):
    """Signals a sync at the first call that `when` picks. `then` meets that call and all later ones."""
    command = [sys.executable, "-m", "dataform_catalog.cli", "sync", "--config", world.write_config()]
    signalled = []

    def inject(call):
        if not signalled and when(call):
            signalled.append(call)
            process.send_signal(number)
        return then if signalled else None

    service.faults.append(inject)
    process = subprocess.Popen(
        [*command, "--report", "report.json"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        messages = process.communicate(timeout=120)[1]
    finally:
        process.kill()
    service.faults.clear()
    assert b"Traceback" not in messages
    assert messages.count(b"The run was interrupted") == (number != signal.SIGKILL)
    return process.returncode


def nth_put(n):
    puts = itertools.count()
    return lambda call: call.method == "PUT" and next(puts) == n


def overwritten(world):
    return {f"acme.d.{raw['name']}" for raw in world.blindata.all("entities", description="Dataform's")}


@pytest.mark.parametrize(
    ("number", "then"), [(signal.SIGTERM, None), (signal.SIGINT, None), (signal.SIGTERM, HANG)]
)
def test_a_stopped_run_reports_all_that_it_replaced_and_can_be_reverted(world, number, then):
    world.blindata.latency = 0.05
    assert stop(world, world.blindata, number, nth_put(5), then) == 1
    report = json.loads(Path("report.json").read_bytes())
    assert (report["status"], report["repositories"][0]["status"]) == ("failed", "failed")
    assert {change["key"] for change in report["changes"]} == overwritten(world)
    assert 5 < len(overwritten(world)) < len(NAMES)
    assert any(change.get("confirmed") is False for change in report["changes"]) is bool(then)
    world.blindata.latency = 0
    assert (world.run("revert", report["runId"]).exit_code, overwritten(world)) == (0, set())


@pytest.mark.parametrize("service", ["dataform", "bigquery", "blindata"])
def test_a_run_stops_while_a_read_hangs(world, service):
    hanging = getattr(world, service)
    assert stop(world, hanging, signal.SIGTERM, lambda call: True, HANG) == 1
    assert "interrupted" in json.loads(Path("report.json").read_bytes())["error"]
    assert (len(hanging.calls) <= 32, world.blindata.writes) == (True, [])


def test_a_killed_run_can_be_reverted(world):
    assert stop(world, world.blindata, signal.SIGKILL, nth_put(20)) == -signal.SIGKILL
    assert len(overwritten(world)) > 20
    assert (world.run("revert").exit_code, overwritten(world)) == (0, set())
