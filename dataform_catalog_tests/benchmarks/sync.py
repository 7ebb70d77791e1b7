"""The cost of `dataform-catalog sync`, run as its own process against the stand-ins."""

import argparse
import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from rich.console import Console
from rich.table import Table

from dataform_catalog.cli.lean import lean_process
from dataform_catalog.publish.journal.runs import find_run
from dataform_catalog.publish.journal.writer import Journal
from dataform_catalog_tests.graphs import table
from dataform_catalog_tests.release import ROOT, importing, unpack
from dataform_catalog_tests.world import World

LATENCY = 0.02
TABLES_PER_DATASET = 100
# Linux counts in a child's peak the memory of the process that forked it, which here holds the stand-ins.
# So a small process in between starts the command and measures it.
MEASURE = """
import json, os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.executable, [sys.executable, *sys.argv[1:]], os.environ), 0)
print(json.dumps([status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss]))
"""


@dataclass
class Cost:
    seconds: float
    cpu: float
    megabytes: float
    calls: int
    writes: int
    updated: list


@contextmanager
def new_world(**options):
    with tempfile.TemporaryDirectory() as folder, World(Path(folder), **options) as world:
        world.dataform.page_size = world.bigquery.page_size = 1000
        yield world


def release(world, tables, columns=20, repository="shop", commit="c0ffee", description="The first."):
    """A chain of tables, each column of which is documented and comes from the table before."""
    names = [f"{repository}_{n // TABLES_PER_DATASET}.t{n}" for n in range(tables)]
    listed = [f"c{n}" for n in range(columns)]
    world.tables(*names, **dict.fromkeys(listed, "INT64"))
    docs = {name: f"What {name} means." for name in listed}
    actions = [
        table(
            name,
            f"select {', '.join(listed)} from {source} where c0 > 0",
            columns=docs,
            dependencies=[source],
        )
        for source, name in pairwise(names)
    ]
    first = table(names[0], f"select {', '.join(f'1 as {name}' for name in listed)}", description=description)
    world.release(first, *actions, repository=repository, commit=commit)


def sync(world, *arguments, code=ROOT):
    world.blindata.calls.clear()
    report = world.folder / "report.json"
    command = ["-m", "dataform_catalog.cli", "sync", "--config", world.write_config(), "--report", report]
    started = time.monotonic()
    ran = subprocess.run(
        [sys.executable, "-c", MEASURE, *command, *arguments],
        env=importing(code),
        capture_output=True,
        text=True,
    )
    seconds = time.monotonic() - started
    status, cpu, peak = json.loads(ran.stdout)
    if status:
        sys.exit(ran.stderr)
    updated = [change["kind"] for change in json.loads(report.read_bytes())["changes"]]
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(seconds, cpu, megabytes, len(world.blindata.calls), len(world.blindata.writes), updated)


def latency():
    with new_world() as world:
        release(world, 500)
        for service in world.services:
            service.latency = LATENCY
        first = sync(world)
        floor = first.calls * LATENCY / world.config.blindata.concurrency
        created = sum(map(len, world.blindata.objects.values()))
        yield (
            f"First sync of 500 tables ({first.seconds:.0f} s) / its latency floor",
            first.seconds / floor,
            1.5,
        )
        yield f"Calls per object created ({created:,} objects)", first.calls / created, 1.1
        again = sync(world)
        yield "Unchanged re-run: writes", again.writes, 0
        yield "Unchanged re-run: reads per table", again.calls / 500, 0.25
        release(world, 500, description="Changed.")
        yield "One changed description: writes", sync(world).writes, 1
        release(world, 500, description="Changed.", commit="decade")
        commit = sync(world)
        yield "New commit: calls per object updated", commit.calls / len(commit.updated), 2.1
        yield (
            "New commit: fields, flows and checks updated",
            sum(kind != "entity" for kind in commit.updated),
            0,
        )
        for service in world.services:
            service.latency = 0
        release(world, 500, repository="neighbour")
        sync(world, "--repository", "neighbour")
        crowded = sync(world, "--repository", "shop")
        yield "Re-run's calls beside a neighbour as large / alone", crowded.calls / again.calls, 1


def size(actions):
    for catalog in ("Blindata", "Embedded"):
        with new_world(embedded=catalog == "Embedded") as world:
            release(world, actions // 10)
            small = sync(world), sync(world)
        with new_world(embedded=catalog == "Embedded") as world:
            release(world, actions)
            large = sync(world), sync(world)
            yield (
                f"{catalog}: the journal's share of a first sync's CPU",
                journal_cpu(world) / large[0].cpu,
                0.1,
            )
            code = unpack(world.folder / "release")
            compileall.compile_dir(code, quiet=1)  # Or the release alone would pay for that.
            released = sync(world, code=code)
        assert released.updated == large[1].updated == []
        for name, few, many in zip(("first sync", "unchanged sync"), small, large, strict=True):
            yield (
                f"{catalog}, {name}: CPU ({many.cpu:.0f} s) / a tenth of the actions",
                many.cpu / few.cpu,
                12,
            )
            yield f"{catalog}, {name}: peak memory, MB", round(many.megabytes), 1000
        for what, unit, ours, theirs in (
            ("CPU", "s", large[1].cpu, released.cpu),
            ("peak memory", "MB", large[1].megabytes, released.megabytes),
        ):
            yield (
                f"{catalog}, unchanged sync: {what} / the release's ({theirs:.0f} {unit})",
                ours / theirs,
                0.7,
            )


def journal_cpu(world):
    """Saves the first sync's changes again. The difference of two whole syncs would drown in their noise."""
    changes = find_run(world.config, None).changes()
    started = time.process_time()
    # With the command's settings for the garbage collector, or the stand-ins' objects would be counted too.
    with lean_process(), Journal(world.config, "again").saving(changes) as batch:
        for change in changes:
            batch.settled(change, None)
    return time.process_time() - started


def repositories():
    peaks = []
    for count in (5, 50):
        with new_world() as world:
            for n in range(count):
                release(world, 50, columns=5, repository=f"r{n}")
            peaks.append(sync(world).megabytes)
    yield f"Peak memory of 50 repositories ({peaks[1]:.0f} MB) / 5", peaks[1] / peaks[0], 1.1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("latency", "size", "repositories"))
    parser.add_argument("--actions", type=int, default=5000, help="for size [default: 5000]")
    arguments = parser.parse_args()
    parts = {"latency": latency(), "size": size(arguments.actions), "repositories": repositories()}
    results = Table("Measure", "Result", "At most", title=f"Sync, on {os.cpu_count()} cores")
    for part in [parts[arguments.only]] if arguments.only else parts.values():
        for name, value, target in part:
            shown = f"{value:.2f}" if isinstance(value, float) else str(value)
            results.add_row(name, shown, str(target), style=None if value <= target else "red")
    Console(width=110).print(results)


if __name__ == "__main__":
    main()
