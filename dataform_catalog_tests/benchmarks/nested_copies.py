"""What a deeply nested table costs when action after action copies it."""

import json
import tempfile
import time
from pathlib import Path

from rich.table import Table

from dataform_catalog_tests.graphs import declaration, graph, table, write_graph
from dataform_catalog_tests.standins.bigquery import table_resource
from dataform_catalog_tests.world import run_cli

DEPTH = 15
SIZES = ((1_000, 200), (10_000, 20), (10_000, 200))
"""Leaves and actions."""


def nested_type(leaves):
    """Each level holds its share of the leaves, and the next level."""
    type_ = "STRUCT<last STRING>"
    for _ in range(DEPTH - 1):
        own = ", ".join(f"f{number} STRING" for number in range(leaves // (DEPTH - 1)))
        type_ = f"STRUCT<{own}, inner_ {type_}>"
    return type_


def measure(folder, leaves, actions):
    """The CPU of a sync, and of `impact` on the deepest leaf."""
    resource = table_resource("acme.d.t0", {"doc": nested_type(leaves)})
    (folder / "tables.json").write_text(json.dumps([resource]), encoding="utf-8")
    settings = {"bigquery": {"tablesFile": "tables.json"}, "capabilities": {"inferColumns": True}}
    config = folder / "catalog.yaml"
    config.write_text(json.dumps(settings), encoding="utf-8")
    copies = [table(f"d.t{number + 1}", f"SELECT * FROM d.t{number}") for number in range(actions)]
    path = write_graph(folder / "copies.json", graph(declaration("d.t0"), *copies))
    leaf = ".".join(("doc", *["inner_"] * (DEPTH - 1), "last"))
    start = time.process_time()
    run_cli("sync", path, "--config", config)
    synced = time.process_time()
    reached = json.loads(run_cli("impact", f"acme.d.t0.{leaf}", "--json", "--config", config).stdout)[
        "fields"
    ]
    asked = time.process_time()
    if set(reached) - {f"acme.d.t0.{leaf}"} != {f"acme.d.t{number + 1}.{leaf}" for number in range(actions)}:
        raise AssertionError("One leaf must reach its copies and nothing else, or the times mean nothing.")
    return synced - start, asked - synced


def nested_copies():
    result = Table("Leaves", "Actions", "sync", "impact", title="CPU of copies, over that of the first row")
    times = []
    for size in (SIZES[0], *SIZES):  # The first run pays for the imports.
        with tempfile.TemporaryDirectory() as folder:
            times.append(measure(Path(folder), *size))
    for (leaves, actions), own in zip(SIZES, times[1:], strict=True):
        ratios = (f"{one / first:.1f}" for one, first in zip(own, times[1], strict=True))
        result.add_row(f"{leaves:,}", str(actions), *ratios)
    return result
