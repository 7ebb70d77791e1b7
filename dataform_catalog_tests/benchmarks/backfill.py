"""Backfills repositories through the real Dagster daemon, beside the command line's sync of the same.

Both write to the Blindata stand-in, under the supplied dagster.yaml.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from dagster import DagsterInstance, DagsterRunStatus, RunsFilter

from dataform_catalog_tests.graphs import declaration, table, unique_key
from dataform_catalog_tests.orchestration.support import BIN, deploy, serving, wait_for
from dataform_catalog_tests.world import World

COLUMNS = {f"c{number}": "INT64" for number in range(10)}
ENDED = RunsFilter(job_name="sync_repository", statuses=[DagsterRunStatus.SUCCESS, DagsterRunStatus.FAILURE])


def populate(world, options):
    """Every repository declares one shared source, and builds a chain of tables from it."""
    world.tables("raw.events", **COLUMNS)
    for number in range(options.repositories):
        names = [f"team{number}.t{index}" for index in range(options.tables)]
        world.tables(*names, **COLUMNS)
        chain = [
            table(name, f"select * from {source}", dependencies=[source])
            for source, name in zip(["raw.events", *names], names, strict=False)
        ]
        world.release(declaration("raw.events"), *chain, unique_key(names[-1], "c0"), repository=f"r{number}")
    for service in world.services:
        service.latency = options.latency
    world.write_config()


def command(world, environment, program, *arguments):
    done = subprocess.run([BIN / program, *arguments], cwd=world.folder, env=environment, capture_output=True)
    if done.returncode:
        raise SystemExit(done.stderr.decode())


def sync(world):
    started = time.monotonic()
    command(world, None, "dataform-catalog", "sync")
    return time.monotonic() - started


def backfill(world, count):
    """The seconds from the backfill command to the end of its last run, and the runs."""
    environment = deploy(world.folder)
    discover = ["asset", "materialize", "-m", "dataform_catalog.definitions", "--select", "repositories"]
    command(world, environment, "dagster", *discover)
    with (
        DagsterInstance.from_config(str(world.folder)) as instance,
        serving([BIN / "dagster-daemon", "run"], world.folder, environment) as daemon,
    ):
        wait_for(instance.get_daemon_heartbeats, daemon, seconds=300)
        started = time.time()
        command(
            world, environment, "dagster", "job", "backfill", "-j", "sync_repository", "--all", "--noprompt"
        )
        wait_for(lambda: instance.get_runs_count(ENDED) >= count, daemon, seconds=300 + 120 * count)
        records = instance.get_run_records(ENDED)
    return max(record.end_time for record in records) - started, records


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", type=int, nargs="?", default=50)
    parser.add_argument("--tables", type=int, default=10, help="in each repository, of 10 columns")
    parser.add_argument("--latency", type=float, default=0.02, help="seconds that each call takes")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as first,
        tempfile.TemporaryDirectory() as second,
        World(Path(first)) as by_command,
        World(Path(second)) as by_daemon,
    ):
        for world in (by_command, by_daemon):
            populate(world, options)
        alone = sync(by_command)
        seconds, records = backfill(by_daemon, options.repositories)
        calls = [len(world.blindata.calls) for world in (by_command, by_daemon)]
        for world in (by_command, by_daemon):
            world.blindata.latency = 0
        is_same = by_daemon.export() == by_command.export()

    count, passed = options.repositories, sum(record.dagster_run.is_success for record in records)
    median = statistics.median(record.end_time - record.start_time for record in records)
    print(f"{count} repositories of {options.tables} tables, at {options.latency * 1000:g} ms a call")
    print(f"  command line  {alone:6.1f} s  {calls[0]} Blindata calls")
    print(f"  backfill      {seconds:6.1f} s  {calls[1]} Blindata calls, {seconds / alone:.1f} times as long")
    print(f"  {seconds / count:.1f} s a repository; the median run took {median:.1f} s")
    print(f"  {passed} of {count} runs succeeded; the exports are {'equal' if is_same else 'DIFFERENT'}")
    raise SystemExit(0 if is_same and passed == count else 1)


if __name__ == "__main__":
    main()
