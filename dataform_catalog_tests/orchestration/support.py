"""A world's code location on a Dagster instance."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from dagster import AssetKey, DagsterRun, DagsterRunStatus, build_sensor_context
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteJobOrigin, RemoteRepositoryOrigin

from dataform_catalog.orchestration import build_definitions
from dataform_catalog.orchestration.keys import Keys

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
PARTITION_SET = "dataform_repositories"
LAYERS = ["project_systems", "dataform_system", "entities", "fields", "routines", "flows", "quality_checks"]


def key(repository):
    return repository if "." in repository else f"acme.eu.{repository}"


class Location:
    def __init__(self, world, instance):
        self.world = world
        self.instance = instance
        self.cursor = None

    @property
    def defs(self):
        return build_definitions(self.world.config, patience=self.world.patience)

    @property
    def keys(self):
        return Keys(self.world.config.dagster.name)

    @property
    def partitions(self):
        return set(self.instance.get_dynamic_partitions(self.keys.partition_set))

    def run(self, job, *, may_fail=False, force_cleanup=False, **options):
        run_config = {
            "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
            "resources": {self.keys.name("repository_sync"): {"config": {"force_cleanup": force_cleanup}}},
        }
        result = self.defs.resolve_job_def(self.keys.name(job)).execute_in_process(
            run_config, self.instance, raise_on_error=False, **options
        )
        assert may_fail or result.success, failures(result)
        return result

    def discover(self, **options):
        return self.run("discover_repositories", **options)

    def sync(self, repository="shop", only=None, **options):
        self.instance.add_dynamic_partitions(self.keys.partition_set, [key(repository)])
        selection = only and list(map(self.keys.asset, only))
        return self.run(
            "sync_repository", partition_key=key(repository), asset_selection=selection, **options
        )

    def tick(self):
        """Evaluates the sensor and changes the partitions, as the daemon does."""
        defs = self.defs
        with build_sensor_context(
            instance_ref=self.instance.get_ref(), definitions=defs, cursor=self.cursor
        ) as context:
            tick = defs.sensors[0].evaluate_tick(context)
        self.cursor = tick.cursor
        for request in tick.dynamic_partitions_requests:
            if type(request).__name__.startswith("Add"):
                self.instance.add_dynamic_partitions(self.keys.partition_set, request.partition_keys)
            else:
                for retired in request.partition_keys:
                    self.instance.delete_dynamic_partition(self.keys.partition_set, retired)
        return tick

    def requested(self):
        return [request.partition_key or request.job_name for request in self.tick().run_requests]

    def record_run(
        self, repository, status=DagsterRunStatus.SUCCESS, only=None, job="sync_repository", tags=None
    ):
        """Puts a run in the history without running it."""
        # Dagster queues only a run that says where its code is.
        location = RegisteredCodeLocationOrigin("dataform_catalog.definitions")
        self.instance.add_run(
            DagsterRun(
                job,
                status=status,
                tags=({"dagster/partition": key(repository)} if repository else {}) | (tags or {}),
                asset_selection=only and frozenset(map(AssetKey, only)),
                remote_job_origin=RemoteJobOrigin(RemoteRepositoryOrigin(location, "__repository__"), job),
            )
        )


def error_shown(result, asset):
    """On the page of the partition that failed."""
    return result.asset_observations_for_node(asset)[-1].metadata["error"].value


def metadata(result, asset):
    (event,) = result.asset_materializations_for_node(asset)
    return {name: entry.value for name, entry in event.metadata.items()}


def materialized(result):
    return [event.asset_key.to_user_string() for event in result.get_asset_materialization_events()]


def failures(result):
    return {
        event.step_key: event.step_failure_data.error.to_string()
        for event in result.get_step_failure_events()
    }


def retries(result):
    return [event.step_key for event in result.all_events if event.is_step_up_for_retry]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def deploy(folder):
    """Makes `folder`, which has a catalog.yaml, a deployment. Returns the environment of its commands."""
    for name in ("workspace.yaml", "dagster.yaml"):
        shutil.copy(ROOT / name, folder)
    return os.environ | {"DAGSTER_HOME": str(folder), "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}


@contextmanager
def serving(command, folder, environment):
    """Runs a server with its children, and leaves none behind."""
    with (folder / "server.log").open("w") as log:
        server = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True
        )
    try:
        yield server
    finally:
        server.terminate()
        with suppress(subprocess.TimeoutExpired):
            server.wait(20)
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def wait_for(find, server, seconds):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert server.poll() is None, "The server stopped. See server.log."
        assert time.monotonic() < deadline, f"Still waiting after {seconds} s. See server.log."
        time.sleep(1)
    return found
