"""Runs the real `check` over many cases at once, each as an action of one project."""

import json
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from dataform_catalog.sql.types import parse_type
from dataform_catalog_tests.graphs import graph, operation, table, write_graph
from dataform_catalog_tests.world import run_cli


def codes_by_case(tables, cases, project="acme-analytics"):
    """The codes of each case's errors. `tables` are as in a file of lineage cases."""
    actions = [
        (operation if case.get("kind") == "script" else table)(f"edited.t{number}", case["sql"])
        for number, case in enumerate(cases)
    ]
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "tables.json").write_text(json.dumps([_resource(*one) for one in tables.items()]))
        (folder / "catalog.yaml").write_text("bigquery: {tablesFile: tables.json}")
        compiled = write_graph(folder / "graph.json", graph(*actions, project=project))
        result = run_cli("check", compiled, "--json", "--config", folder / "catalog.yaml")
    codes = defaultdict(set)
    for finding in json.loads(result.stdout)["findings"]:
        if finding["severity"] == "error":
            codes[finding["action"]].add(finding["code"])
    return [codes[f"{project}.edited.t{number}"] for number in range(len(cases))]


def _resource(name, columns):
    project, dataset, table_id = name.rsplit(".", 2)
    return {
        "tableReference": {
            "projectId": project,
            "datasetId": dataset,
            "tableId": table_id.replace("*", "99999999"),
        },
        "type": "TABLE",
        "schema": {"fields": [_field(column["name"], parse_type(column["type"])) for column in columns]},
    }


def _field(name, type_):
    mode, type_ = ("REPEATED", type_.element) if type_.name == "ARRAY" else ("NULLABLE", type_)
    fields = {"fields": [_field(*field) for field in type_.fields]} if type_.fields else {}
    return {"name": name, "type": "RECORD" if fields else type_.name, "mode": mode, **fields}
