"""The cases of a file, as one Dataform graph, give their edges in the catalog."""

import json

import pytest

from dataform_catalog_tests.graphs import graph, operation, table, write_graph
from dataform_catalog_tests.standins.bigquery import table_resource
from dataform_catalog_tests.world import dotted, run_cli

from .tracing import CASES

SHARED = [case for case in CASES if case["id"].startswith("shared/")]


def edges(*keys):
    return {tuple(edge) for case in SHARED for key in keys for edge in case[key]}


def action(case):
    if case["kind"] == "select":
        return table(case["target"], case["sql"])
    return operation(f"scripts.{case['id'].removeprefix('shared/').replace('-', '_')}", case["sql"])


def resources():
    tables = SHARED[0]["tables"] | {c["target"]: c["target_columns"] for c in SHARED if "target" in c}
    return [
        table_resource(name.replace("*", "20250101"), {column["name"]: column["type"] for column in columns})
        for name, columns in tables.items()
    ]


@pytest.fixture
def synced(tmp_path):
    def sync(settings):
        (tmp_path / "tables.json").write_text(json.dumps(resources()), encoding="utf-8")
        config = tmp_path / "catalog.yaml"
        config.write_text(json.dumps(settings), encoding="utf-8")
        path = write_graph(tmp_path / "cases.json", graph(*map(action, SHARED), project="acme-analytics"))
        assert run_cli("sync", path, "--config", config).exit_code == 0
        flows = json.loads(run_cli("export", "--config", config).stdout)["flows"]
        return {(name_of(flow["from"]), name_of(flow["to"])) for flow in flows}

    return sync


def name_of(end):
    return ".".join(filter(None, (dotted(end), end["field"])))


def test_with_a_tables_file_the_flows_are_exactly_the_edges(synced):
    flows = synced({"bigquery": {"tablesFile": "tables.json"}})
    assert flows - edges("optional") == edges("table_edges", "column_edges")


def test_with_inferred_columns_every_table_flow_is_found_and_no_flow_is_a_guess(synced):
    flows = synced({"capabilities": {"bigQueryMetadata": False, "inferColumns": True}})
    known = {(a.lower(), b.lower()) for a, b in edges("table_edges", "column_edges", "optional")}
    assert {(a.lower(), b.lower()) for a, b in flows} <= known
    assert flows >= edges("table_edges")
    assert len(flows & edges("column_edges")) > len(edges("column_edges")) / 2
