"""The code location under real Dagster processes."""

import json
import os
import shutil
import subprocess
import tempfile
from itertools import pairwise
from pathlib import Path

import pytest
import requests
import yaml
from dagster import DagsterEventType, DagsterInstance, DagsterRunStatus, RunsFilter

from dataform_catalog_tests.graphs import declaration, table
from dataform_catalog_tests.orchestration.support import (
    BIN,
    PARTITION_SET,
    ROOT,
    Location,
    deploy,
    free_port,
    key,
    serving,
    wait_for,
)
from dataform_catalog_tests.world import resource_name, run_cli

pytestmark = pytest.mark.stack

RIVALS = ("alpha", "beta", "omega")
ENDED = RunsFilter(statuses=[DagsterRunStatus.SUCCESS, DagsterRunStatus.FAILURE])
POOLED = ("project_systems", "dataform_system", "entities", "routines")


@pytest.fixture
def postgres_url():
    """A throwaway cluster on loopback."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        pytest.skip("PostgreSQL is not installed.")
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "--pgdata", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username=dagster", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "start", "--wait", "--log=log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F")
        try:
            yield f"postgresql://dagster@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


def rivals(world):
    world.tables("raw.orders", "mart.orders")
    for name in RIVALS:
        built = table("mart.orders", "select id from raw.orders", description=f"By {name}.")
        world.release(declaration("raw.orders"), built, repository=name)
    return world


def pooled_spans(instance):
    steps = (step for run in instance.get_runs() for step in instance.get_run_step_stats(run.run_id))
    return sorted((step.start_time, step.end_time) for step in steps if step.step_key in POOLED)


def test_concurrent_runs_that_share_only_postgresql_agree_on_owners(new_world, postgres_url):
    by_command, world = rivals(new_world()), rivals(new_world())
    by_command.sync()
    world.blindata.latency = 0.1  # Long enough for runs that did not take turns to create twins.
    settings = yaml.safe_load((ROOT / "dagster.yaml").read_text())
    settings["storage"] = {"postgres": {"postgres_url": postgres_url}}
    environments = {}
    for name in RIVALS:  # A home each, as on separate machines.
        (home := world.folder / name).mkdir()
        environments[name] = deploy(home) | {"DATAFORM_CATALOG_CONFIG": str(world.write_config())}
        (home / "dagster.yaml").write_text(yaml.safe_dump(settings))

    with DagsterInstance.from_config(str(home)) as instance:
        instance.add_dynamic_partitions(PARTITION_SET, list(map(key, RIVALS)))
        # As the manual says: in Dagster 1.13.28, first runs that race to create a pool on PostgreSQL crash.
        limit = [BIN / "dagster", "instance", "concurrency", "set", "dataform_catalog", "1"]
        subprocess.run(limit, env=environments["alpha"], check=True)
        command = [BIN / "dagster", "asset", "materialize", "-m", "dataform_catalog.definitions"]
        runs = [
            subprocess.Popen(
                [*command, "--select", "repository_snapshot*", "--partition", key(name)], env=environment
            )
            for name, environment in environments.items()
        ]
        try:
            assert [run.wait(300) for run in runs] == [0, 0, 0]
        finally:
            for run in runs:
                run.kill()
        records, spans = instance.get_run_records(), pooled_spans(instance)

    assert sorted(record.start_time for record in records)[1] < min(record.end_time for record in records)
    assert len(spans) == len(RIVALS) * len(POOLED)
    assert all(end <= start for (_, end), (start, _) in pairwise(spans))
    assert len(world.blindata.all("entities", name="orders")) == 2
    assert world.export() == by_command.export()


def test_queued_runs_of_one_repository_take_turns(world):
    rivals(world)
    environment = deploy(world.write_config().parent)
    tags = json.dumps({"dagster/partition": key("alpha")})
    launch = [BIN / "dagster", "job", "launch", "--job", "sync_repository", "--tags", tags]

    with DagsterInstance.from_config(str(world.folder)) as instance:
        instance.add_dynamic_partitions(PARTITION_SET, [key("alpha")])
        for _ in range(2):
            subprocess.run(launch, cwd=world.folder, env=environment, check=True, capture_output=True)
        with serving([BIN / "dagster-daemon", "run"], world.folder, environment) as daemon:
            wait_for(lambda: instance.get_runs_count(ENDED) == 2, daemon, seconds=300)
        first, second = sorted(instance.get_run_records(), key=lambda record: record.start_time)

    assert first.dagster_run.is_success
    assert second.dagster_run.is_success
    assert first.end_time <= second.start_time


def test_the_daemon_retries_an_outage_follows_a_release_and_cleans_up(new_world):
    """One daemon and one tick serve all three, since starting it is most of the cost."""
    world = new_world(embedded=True)  # With Blindata, the sensor starts stopped.
    world.tables("raw.orders", "mart.shop", "mart.deleted", "mart.flaky")
    world.configure(sync={"onRelease": True}, cleanup={"enabled": True, "graceDays": 0})
    environment = deploy(world.write_config().parent)

    def release(name, description, commit):
        built = table(f"mart.{name}", "select id from raw.orders", description=description)
        world.release(declaration("raw.orders"), built, repository=name, commit=commit)

    with DagsterInstance.from_config(str(world.folder)) as instance:
        for name in ("shop", "deleted"):
            release(name, "Old.", "1111111")
            Location(world, instance).sync(name)
        release("shop", "New.", "2222222")
        release("flaky", "At last.", "3333333")
        world.dataform.delete_repository(resource_name("deleted"))
        retried = []
        world.dataform.fail(503, lambda call: "/flaky" in call.path and not retried)

        def have_ended():
            for run in instance.get_runs(RunsFilter(tags={"dagster/partition": key("flaky")})):
                retried[:] = instance.all_logs(run.run_id, DagsterEventType.STEP_UP_FOR_RETRY)
            return instance.get_runs_count(ENDED) == 5

        with serving([BIN / "dagster-daemon", "run"], world.folder, environment) as daemon:
            wait_for(have_ended, daemon, seconds=300)
        runs = [run for run in instance.get_runs() if "dagster/sensor_name" in run.tags]
        partitions = set(instance.get_dynamic_partitions(PARTITION_SET))

    assert {(run.tags.get("dagster/partition", run.job_name), run.is_success) for run in runs} == {
        (key("flaky"), True),
        (key("shop"), True),
        ("clean_gone_repositories", True),
    }
    assert retried[0].step_key == "repository_snapshot"
    assert partitions == {key("flaky"), key("shop")}
    exported = world.export()
    assert exported.entity("mart.flaky")["description"] == "At last."
    assert exported.entity("mart.shop")["description"] == "New."
    assert set(exported.table_flows) == {"orders > flaky", "orders > shop"}


def test_dagster_dev_syncs_the_example_by_itself(tmp_path):
    served, by_command = tmp_path / "served", tmp_path / "by command"
    for folder in (served, by_command):
        shutil.copytree(ROOT / "dataform_catalog", folder / "dataform_catalog")
        shutil.copy(ROOT / "catalog.yaml", folder)
    port, environment = free_port(), deploy(served)

    with (
        DagsterInstance.from_config(str(served)) as instance,
        serving([BIN / "dagster", "dev", "--port", str(port)], served, environment) as server,
    ):
        (run,) = wait_for(lambda: instance.get_runs(ENDED), server, seconds=300)
        assert requests.get(f"http://127.0.0.1:{port}/server_info", timeout=60).ok

    assert run.is_success
    assert run.tags["dagster/sensor_name"] == "dataform_repositories_sensor"
    run_cli("sync", "--config", by_command / "catalog.yaml")
    exported = run_cli("export", "--config", served / "catalog.yaml").stdout
    assert "customer_orders" in exported
    assert exported == run_cli("export", "--config", by_command / "catalog.yaml").stdout
