"""How many errors `check` finds, beside sqlglot's qualify, and what `check` and `diff` cost beside `sync`.

    python -m dataform_catalog_tests.benchmarks.gate [--only errors|cost] [--verdicts FILE]

ZetaSQL's analyzer judges each edit, which takes minutes. `--verdicts` keeps its verdicts for the next run.
"""

import json
import logging
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

import click
import sqlglot
from rich.console import Console
from rich.table import Table
from sqlglot.optimizer.qualify import qualify

from dataform_catalog_tests.graphs import graph, table, write_graph
from dataform_catalog_tests.insight.edited_cases import codes_by_case

from .edits import VALID, judged
from .lineage import CASES, PROJECT
from .lineage_tools import Sqlglot
from .sync import MEASURE

EDITS_PER_QUERY = 14
ACTIONS, COLUMNS = 5000, 20


def judged_edits():
    for path in sorted(CASES.glob("*.json")):
        content = json.loads(path.read_text(encoding="utf-8"))
        queries = [case["sql"] for case in content["cases"] if case["kind"] == "select"]
        yield {
            "tables": content["tables"],
            "cases": list(judged(queries, content["tables"], EDITS_PER_QUERY)),
        }


def qualify_refuses(sql, schema):
    try:
        qualify(sqlglot.parse_one(sql, dialect="bigquery"), "bigquery", catalog=PROJECT, schema=schema)
    except Exception:
        return True
    return False


def errors(verdicts):
    if verdicts and verdicts.exists():
        sets = json.loads(verdicts.read_bytes())
    else:
        sets = list(judged_edits())
        if verdicts:
            verdicts.write_text(json.dumps(sets))
    logging.getLogger("sqlglot").setLevel(logging.CRITICAL)
    made, ours, theirs = Counter(), Counter(), Counter()
    for one in sets:
        cases = one["cases"]
        schema = Sqlglot(one["tables"], PROJECT).schema
        for case, codes in zip(cases, codes_by_case(one["tables"], cases), strict=True):
            expected = case["expected"]
            assert not (expected == VALID and codes), f"A false {codes} in:\n{case['sql']}"
            is_refused = qualify_refuses(case["sql"], schema)
            for row in [VALID] if expected == VALID else [expected, "all errors"]:
                made[row] += 1
                ours[row] += bool(codes) if expected == VALID else expected in codes
                theirs[row] += is_refused
    shown = Table("ZetaSQL's verdict", "Edits", "check gives that code", "qualify refuses it")
    for row in sorted(made):
        shown.add_row(row, f"{made[row]:,}", *(f"{found[row] / made[row]:.1%}" for found in (ours, theirs)))
    shown.caption = "For valid edits, the share that is wrongly refused."
    return shown


def chain(first):
    """Each table takes all its columns from the one before, so a change in the first reaches them all."""
    names = [f"d{n // 100}.t{n}" for n in range(ACTIONS)]
    listed = ", ".join(f"c{n}" if n % 4 else f"c{n} + 1 as c{n}" for n in range(COLUMNS))
    docs = {f"c{n}": "What it means." for n in range(COLUMNS)}
    actions = [
        table(name, f"select {listed} from {source} where c0 > 0", columns=docs, dependencies=[source])
        for source, name in pairwise(names)
    ]
    return graph(table(names[0], f"select {', '.join(f'{first} as c{n}' for n in range(COLUMNS))}"), *actions)


def cost():
    shown = Table(f"{ACTIONS:,} actions", "CPU", "Over that of the first sync", "Peak memory")
    commands = {
        "first sync": ["sync", "new.json"],
        "unchanged sync": ["sync", "new.json"],
        "check": ["check", "new.json"],
        "diff": ["diff", "old.json", "new.json"],
    }
    with tempfile.TemporaryDirectory() as folder:
        for number, name in enumerate(("old.json", "new.json")):
            write_graph(Path(folder, name), chain(number))
        first = None
        for name, command in commands.items():
            arguments = [sys.executable, "-c", MEASURE, "-m", "dataform_catalog.cli", *command]
            ran = subprocess.run(arguments, cwd=folder, capture_output=True, text=True, check=True)
            status, cpu, kilobytes = json.loads(ran.stdout.splitlines()[-1])
            assert not status, ran.stderr
            first = first or cpu
            shown.add_row(name, f"{cpu:.0f} s", f"{cpu / first:.2f}", f"{kilobytes / 1000:,.0f} MB")
    return shown


@click.command(help=__doc__)
@click.option("--only", type=click.Choice(["errors", "cost"]))
@click.option("--verdicts", type=click.Path(path_type=Path))
def main(only, verdicts):
    if only != "cost":
        Console().print(errors(verdicts))
    if only != "errors":
        Console().print(cost())


if __name__ == "__main__":
    main()
