"""Times the sensor's ticks over many hosted repositories, of which the first and the last were released."""

import argparse
import tempfile
import time
from pathlib import Path

from dagster import DagsterInstance

from dataform_catalog.patience import PATIENCE
from dataform_catalog_tests.graphs import table
from dataform_catalog_tests.orchestration.support import PARTITION_SET, Location, deploy, key
from dataform_catalog_tests.world import World

TICKS = 2


def populate(location, names):
    location.instance.add_dynamic_partitions(PARTITION_SET, list(map(key, names)))
    for name in names:
        commit = "beef" if name in (names[0], names[-1]) else "c0ffee"
        location.world.release(table(f"mart.{name}"), repository=name, commit=commit)
        location.record_run(name, tags={"dataform_catalog/commits": '{"production": "c0ffee"}'})


def timed_tick(location):
    calls = location.world.dataform.calls
    calls.clear()
    started, cpu = time.monotonic(), time.process_time()
    requested = location.requested()
    seconds, cpu = time.monotonic() - started, time.process_time() - cpu
    print(f"{seconds:5.1f} s, {cpu:.1f} s of CPU, {len(calls)} calls of Dataform, requested {requested}")
    return requested


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", type=int, nargs="?", default=500)
    parser.add_argument("--latency", type=float, default=0.2, help="seconds that each call takes")
    options = parser.parse_args()
    names = [f"r{number:04}" for number in range(options.repositories)]
    with tempfile.TemporaryDirectory() as folder, World(Path(folder), embedded=True) as world:
        world.configure(sync={"onRelease": True})
        world.patience, world.dataform.latency = PATIENCE, options.latency
        deploy(world.folder)
        with DagsterInstance.from_config(folder) as instance:
            populate(location := Location(world, instance), names)
            requested = {one for _ in range(TICKS) for one in timed_tick(location)}
    raise SystemExit(0 if requested == {key(names[0]), key(names[-1])} else "A release was not requested.")


if __name__ == "__main__":
    main()
