"""Accuracy, speed and scaling of the SQL tracer, beside sqlglot's lineage() and bqsqlparse.

    python -m dataform_catalog_tests.benchmarks.lineage [FOLDER_OF_COMPILED_GRAPHS]

Times are process CPU time, the best of several rounds, shown only as ratios from this run.
"""

import gc
import json
import logging
import time
from collections import Counter
from graphlib import TopologicalSorter
from itertools import count
from pathlib import Path
from typing import NamedTuple

import click
from rich.console import Console
from rich.table import Table

from dataform_catalog.lineage import trace

from .lineage_tools import TOOLS, BareParse, Ours, OursWithFormulas
from .nested_copies import nested_copies

CASES = Path(__file__).parents[1] / "lineage" / "cases"
PROJECT = "acme-analytics"
ROUNDS = 5
_serial = count()


class Workload(NamedTuple):
    """SQL texts that share their tables. Each is a case, or at least has a case's `sql`."""

    tables: dict
    cases: list
    project: str = PROJECT

    def of_kind(self, kind):
        return self._replace(cases=[case for case in self.cases if case["kind"] == kind])


def case_sets():
    return {"core": case_files("shared.json") + case_files("fields.json"), "hard": case_files("hard_*.json")}


def case_files(pattern):
    return [Workload(**json.loads(path.read_text(encoding="utf-8"))) for path in sorted(CASES.glob(pattern))]


def attempt(tool, case, types=None):
    """What a tool finds, or None if it raises. With `types`, its field edges. Ours must not raise."""
    try:
        if types is not None:
            return tool.field_edges(case["sql"], case.get("target"), types)
        return tool(case["sql"], case.get("target"))
    except Exception:
        if isinstance(tool, Ours):
            raise
        return None


def score(build, workloads):
    tally = Counter()
    for workload in workloads:
        tool = build(workload.tables, workload.project)
        for case in workload.cases:
            tables, columns = (_pairs(e) - _pairs(case["optional"]) for e in attempt(tool, case) or ((), ()))
            expected = _pairs(case["column_edges"])
            tally[case["kind"]] += 1
            tally["exact", case["kind"]] += (tables, columns) == (_pairs(case["table_edges"]), expected)
            tally.update(right=len(columns & expected), reported=len(columns), expected=len(expected))
    return tally


def _pairs(edges):
    # The peers do not keep the letter case of a query's output names, and are not marked down for it.
    return {(str(source).lower(), str(target).lower()) for source, target in edges}


def accuracy(sets):
    table = Table("Cases", "Tool", "Exact", "Queries", "Scripts", "Precision", "Recall", title="Accuracy")
    table.caption = "Precision and recall are of column edges."
    for name, workloads in sets.items():
        for build in TOOLS:
            tally = score(build, workloads)
            exact = tally["exact", "select"] + tally["exact", "script"]
            table.add_row(
                name,
                build.name,
                f"{exact / (tally['select'] + tally['script']):.1%}",
                *(f"{tally['exact', kind]}/{tally[kind]}" for kind in ("select", "script")),
                *(f"{tally['right'] / tally[whole]:.1%}" for whole in ("reported", "expected")),
            )
        table.add_section()
    return table


def field_accuracy():
    table = Table("Cases", "Tool", "Exact", "Precision", "Recall", title="Accuracy of field edges")
    for name in ("fields.json", "hard_fields.json", "hard_leaves.json"):
        (workload,) = case_files(name)
        for build in TOOLS:
            tool, tally = build(workload.tables, workload.project), Counter()
            for case in workload.cases:
                tables = workload.tables | {case.get("target"): case.get("target_columns", ())}
                types = {f"{name}.{c['name']}".lower(): c["type"] for name, cs in tables.items() for c in cs}
                found = _pairs(attempt(tool, case, types) or ()) - _pairs(case["optional"])
                expected = _pairs(case.get("field_edges", case["column_edges"]))
                tally.update(exact=int(found == expected), right=len(found & expected))
                tally.update(reported=len(found), expected=len(expected))
            shares = (f"{tally['right'] / tally[whole]:.1%}" for whole in ("reported", "expected"))
            table.add_row(name, build.name, f"{tally['exact']}/{len(workload.cases)}", *shares)
        table.add_section()
    return table


def best_times(jobs):
    """The CPU time of each job, a list of (tool, case). Jobs take turns, so that all meet the same load."""
    best = [float("inf")] * len(jobs)
    for _ in range(ROUNDS):
        for index, job in enumerate(jobs):
            # A new comment each time, so that no cache of earlier answers can help.
            calls = [(tool, f"{case['sql']}\n-- {next(_serial)}", case.get("target")) for tool, case in job]
            gc.collect()
            gc.freeze()
            start = time.process_time()
            for tool, sql, target in calls:
                tool(sql, target)
            best[index] = min(best[index], time.process_time() - start)
    return best


def relative_cpu(build, workloads):
    """A tool's CPU over a bare parse, on the texts that both finish: giving up early is not speed."""
    parse, finished = BareParse({}, PROJECT), []
    for workload in workloads:
        tool = build(workload.tables, workload.project)
        finished += [(tool, case) for case in workload.cases if attempt(parse, case) and attempt(tool, case)]
    if not finished:
        return "-"
    bare, traced = best_times([[(parse, case) for _, case in finished], finished])
    return f"{traced / bare:.2f} ({len(finished)})"


def speed(sets):
    table = Table(
        "SQL", "Texts", *(build.name for build in TOOLS), title="CPU, as a multiple of sqlglot.parse"
    )
    table.caption = "In brackets: the texts timed, those on which neither the tool nor sqlglot.parse raises."
    for name, workloads in sets.items():
        for kind, label in (("select", "queries"), ("script", "scripts")):
            chosen = [workload.of_kind(kind) for workload in workloads]
            if texts := sum(len(workload.cases) for workload in chosen):
                table.add_row(f"{name} {label}", str(texts), *(relative_cpu(b, chosen) for b in TOOLS))
    return table


def graph_workload(path):
    """A compiled graph's distinct table queries and operations, with the columns that the queries give."""
    graph = json.loads(path.read_text(encoding="utf-8"))
    project = graph["projectConfig"].get("defaultDatabase", PROJECT)

    def dotted(target):
        return f"{target.get('database', project)}.{target['schema']}.{target['name']}"

    actions = {dotted(action["target"]): action for action in graph.get("tables", [])}
    needs = {name: map(dotted, action.get("dependencyTargets", [])) for name, action in actions.items()}
    tables, cases = {}, {}
    for name in filter(actions.get, TopologicalSorter(needs).static_order()):
        sql = actions[name]["query"]
        cases[sql] = {"kind": "select", "sql": sql, "target": name}
        for written, schema in trace(sql, tables, default_project=project, target=name).writes.items():
            if schema.complete:
                tables[str(written)] = [{"name": n, "type": t and str(t)} for n, t in schema.columns]
    for operation in graph.get("operations", []):
        sql = "\n;\n".join(operation.get("queries", []))
        cases[sql] = {"kind": "script", "sql": sql}
    return Workload(tables, list(cases.values()), project)


def _chain(size, step):
    ctes = ", ".join(f"t{i + 1} AS ({step.format(f't{i}')})" for i in range(size))
    return f"WITH t0 AS (SELECT c0, c1 FROM raw.wide), {ctes} SELECT * FROM t{size}"


def _columns(size):
    outputs = ", ".join(f"c{i} + 1 AS d{i}" for i in range(size))
    return f"WITH t AS (SELECT * FROM raw.wide) SELECT {outputs} FROM t"


def _branches(size):
    return " UNION ALL ".join(f"SELECT c{i} AS a, c0 + {i} AS b FROM raw.wide" for i in range(size))


SHAPES = {
    "CTEs": lambda size: _chain(size, "SELECT c0 + 1 AS c0, c1 FROM {0}"),
    "CTEs that read the last twice": lambda size: _chain(
        size, "SELECT a.c0 + b.c1 AS c0, b.c1 FROM {0} a, {0} b"
    ),
    "columns": _columns,
    "UNION branches": _branches,
}


def scaling(small=100, large=1000):
    builds = (Ours, OursWithFormulas, BareParse)
    table = Table("Shape", *(build.name for build in builds), title=f"CPU at {large} over CPU at {small}")
    for name, shape in SHAPES.items():
        jobs = []
        for size in (small, large):
            tables = {f"{PROJECT}.raw.wide": [{"name": f"c{i}", "type": "INT64"} for i in range(size)]}
            case = {"sql": shape(size), "target": f"{PROJECT}.out.result"}
            if not Ours(tables, PROJECT)(**case)[1]:
                raise click.ClickException(f"{size} {name} gave no column edge, so their time means nothing")
            jobs += [[(build(tables, PROJECT), case)] for build in builds]
        times = best_times(jobs)
        table.add_row(name, *(f"{times[len(builds) + at] / times[at]:.1f}" for at in range(len(builds))))
    return table


@click.command(help=__doc__)
@click.argument("graphs", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(graphs):
    logging.getLogger("sqlglot").setLevel(logging.CRITICAL)
    console, sets = Console(), case_sets()
    console.print(accuracy(sets))
    console.print(field_accuracy())
    if graphs:
        sets["graph"] = [graph_workload(path) for path in sorted(graphs.glob("*.json"))]
    console.print(speed(sets))
    console.print(scaling())
    console.print(nested_copies())


if __name__ == "__main__":
    main()
