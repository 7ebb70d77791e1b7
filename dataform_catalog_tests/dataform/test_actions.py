"""Each test reads its graph from a file and through the API, and holds that both agree."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import dataform_catalog
from dataform_catalog.dataform.snapshot import Action, ColumnDoc, Kind, Script
from dataform_catalog.names import TableName
from dataform_catalog_tests import graphs
from dataform_catalog_tests.dataform.support import SHOP, codes, hosted, read_path, tables
from dataform_catalog_tests.graphs import graph, table, target

ORDERS = TableName("acme", "staging", "orders")


@pytest.fixture
def read(dataform, tmp_path):
    def both_ways(compiled, overrides=None):
        dataform.release(SHOP, "production", compiled, overrides=overrides)
        api = hosted(dataform).read(SHOP)
        file = read_path(graphs.write_graph(tmp_path / "graph.json", compiled))
        assert api.environments[0].actions == tuple(
            replace(action, on_schema_change=None) for action in file.environments[0].actions
        )
        for field in ("errors", "default_project", "core_version", "whole"):
            assert getattr(api.environments[0], field) == getattr(file.environments[0], field)
        assert api.warnings == file.warnings
        return api

    return both_ways


@pytest.fixture
def read_one(read):
    return lambda action, **settings: read(graph(action), **settings).environments[0].actions[0]


def test_the_bundled_example_is_the_same_from_either_reader(read):
    files = (Path(dataform_catalog.__file__).parent / "example").glob("*.json")
    [compiled] = [each for file in files if "projectConfig" in (each := json.loads(file.read_bytes()))]
    assert len(read(compiled).environments[0].actions) == len(compiled["targets"])


def test_every_kind_is_read(read):
    snapshot = read(
        graph(
            table("d.TABLE"),
            graphs.view("d.VIEW"),
            graphs.view("d.MATERIALIZED_VIEW", materialized=True),
            graphs.incremental("d.INCREMENTAL_TABLE"),
            graphs.declaration("d.DECLARATION"),
            graphs.operation("d.OPERATIONS", "select 1"),
            graphs.assertion("d.ASSERTION"),
            graphs.notebook("d.NOTEBOOK", "print(1)"),
            graphs.data_preparation("d.DATA_PREPARATION", "from t"),
            graphs.unit_test("d.UNIT_TEST"),
        )
    )
    assert {action.target.name: action.kind for action in snapshot.environments[0].actions} == {
        kind.name: kind for kind in Kind
    }
    assert not snapshot.warnings


def test_an_incremental_table_has_all_its_settings(read_one):
    action = graphs.incremental(
        "staging_dev.orders",
        "select 1",
        "select 2",
        canonical="staging.orders",
        description="Orders.",
        columns={"customer": "", "customer.email": {"description": "Mail.", "bigqueryPolicyTags": ["pii"]}},
        labels={"team": "sales", "cost": "low"},
        tags=["b", "a"],
        disabled=True,
        dependencies=["src.raw.orders"],
        preOps=["declare x int64", " "],
        incrementalPostOps=["select 3"],
        uniqueKey=["id", "day"],
        protected=True,
        bigquery={
            "partitionBy": "day",
            "clusterBy": ["z", "a"],
            "tableFormat": "ICEBERG",
            "storageUri": "gs://b",
        },
    )
    assert read_one(action) == Action(
        kind=Kind.INCREMENTAL_TABLE,
        target=TableName("acme", "staging_dev", "orders"),
        canonical_target=ORDERS,
        file_path="definitions/orders.sqlx",
        tags=("b", "a"),
        disabled=True,
        description="Orders.",
        columns=(ColumnDoc(("customer",)), ColumnDoc(("customer", "email"), "Mail.", ("pii",))),
        labels=(("cost", "low"), ("team", "sales")),
        dependencies=(TableName("src", "raw", "orders"),),
        scripts=(
            Script(("declare x int64",), "select 1"),
            Script(("declare x int64",), "select 2", ("select 3",)),
        ),
        unique_key=("id", "day"),
        protected=True,
        partition_by="day",
        cluster_by=("z", "a"),
        table_format="ICEBERG",
        storage_uri="gs://b",
    )


def test_an_incremental_form_that_does_not_differ_is_not_a_second_script(read_one):
    assert read_one(graphs.incremental("d.t", "select 1")).scripts == (Script(query="select 1"),)


def test_an_operation_keeps_its_queries_apart(read_one):
    action = read_one(graphs.operation("d.t", "select 1", "select 2", has_output=True))
    assert (action.scripts, action.has_output) == ((Script(before=("select 1", "select 2")),), True)


def test_only_a_built_in_assertion_has_a_parent(read_one):
    assert read_one(graphs.unique_key("staging.orders", "id")).parent == ORDERS
    assert read_one(graphs.assertion("d.manual", dependencies=["staging.orders"])).parent is None


@pytest.mark.parametrize("load", [{"replace": {}}, {"append": {}}, {"unique": {"columnName": "id"}}])
def test_a_data_preparation_has_its_load_mode_in_either_form(read_one, load):
    yaml = json.dumps({"configuration": {"load": load}})
    in_sqlx = read_one(graphs.data_preparation("d.t", "from s", load=load))
    in_yaml = read_one(graphs.data_preparation("d.t", yaml=yaml))
    assert in_sqlx.load_mode == in_yaml.load_mode == next(iter(load)).upper()
    assert (in_sqlx.scripts, in_sqlx.contents) == ((Script(query="from s"),), None)
    assert (in_yaml.scripts, in_yaml.contents) == ((), yaml)


def test_a_data_preparation_in_broken_yaml_is_still_read(read_one):
    assert read_one(graphs.data_preparation("d.t", yaml="a: [")).load_mode is None


@pytest.mark.parametrize("name", ["d_dev_dev.p_p_t", "d_dev.p_t"])
def test_a_data_preparation_gets_its_suffix_and_prefix_once(read_one, name):
    action = graphs.data_preparation(name, "from s", canonical="d.t", targets=[target("d_dev.p_t")])
    read = read_one(action, overrides={"schemaSuffix": "dev", "tablePrefix": "p"})
    assert read.target == TableName("acme", "d_dev", "p_t")


def test_a_target_with_no_project_takes_the_repositorys(read):
    [environment] = read(graph(table("staging.orders"), project=None)).environments
    assert (environment.actions[0].target, environment.default_project) == (ORDERS, "acme")


def test_an_operation_needs_no_dataset_but_a_table_does(read):
    snapshot = read(graph(graphs.operation(".label", "select 1"), table(".orders")))
    assert (tables(snapshot), codes(snapshot)) == ({"production": ["label"]}, ["ACTION_NOT_SUPPORTED"])


def test_an_unknown_kind_is_reported(read):
    snapshot = read(graph(table("d.t")) | {"propertyGraphs": [{"target": target("acme.d.g")}]})
    assert tables(snapshot) == {"production": ["t"]}
    assert [(each.code, each.subject) for each in snapshot.warnings] == [("ACTION_NOT_SUPPORTED", "acme.d.g")]


def test_an_unknown_relation_type_is_reported(dataform):
    compilation = dataform.release(SHOP, "production", graph(table("d.t")))
    dataform.actions[compilation][0]["relation"]["relationType"] = 99
    snapshot = hosted(dataform).read(SHOP)
    assert (tables(snapshot), codes(snapshot)) == ({"production": []}, ["ACTION_NOT_SUPPORTED"])


def test_a_table_compiled_just_in_time_is_kept_and_reported(read):
    snapshot = read(graph(table("d.t", None, jitCode="ctx => 'select 1'")))
    assert (tables(snapshot), codes(snapshot)) == ({"production": ["t"]}, ["ACTION_NOT_SUPPORTED"])


@pytest.mark.parametrize("queries", [[], [""], ["\n\n"]])
def test_an_empty_operation_in_a_graph_is_not_taken_for_one_compiled_just_in_time(tmp_path, queries):
    compiled = graph(graphs.operation("d.empty", *queries), graphs.operation("d.late", jitCode="ctx => ''"))
    snapshot = read_path(graphs.write_graph(tmp_path / "graph.json", compiled))
    assert [bool(action.scripts) for action in snapshot.environments[0].actions] == [True, False]
    assert [warning.subject for warning in snapshot.warnings] == ["acme.d.late"]


def test_compilation_errors_name_their_files_and_no_local_path(read):
    message = "Cannot find module '/home/ann/my shop/includes/x.js'\n    at load (/home/ann/cli.js:1:2)"
    errors = [
        {"fileName": "definitions/a.sqlx", "message": message, "stack": "at /home/ann"},
        "definitions/b.js",
    ]
    snapshot = read(graph(table("d.t"), errors=errors))
    [warning] = snapshot.warnings
    assert (warning.code, snapshot.environments[0].whole) == ("COMPILATION_ERRORS", False)
    assert "definitions/a.sqlx (Cannot find module 'x.js'), definitions/b.js" in warning.message
    assert "/home" not in warning.message
    assert tables(snapshot) == {"production": ["t"]}


def test_a_graph_gives_how_an_incremental_table_is_updated(tmp_path):
    keys = {"where": "day > 1", "onSchemaChange": "EXTEND", "bigquery": {"updatePartitionFilter": "day > 0"}}
    compiled = graph(graphs.incremental("d.a", "select 1 -- one", **keys), graphs.incremental("d.b"))
    given, plain = read_path(graphs.write_graph(tmp_path / "g.json", compiled)).environments[0].actions
    assert (given.on_schema_change, given.update_partition_filter) == ("EXTEND", "day > 0")
    assert given.scripts[1].query == "select * from (select 1 -- one\n) as subquery where day > 1"
    assert (plain.on_schema_change, len(plain.scripts)) == ("IGNORE", 1)


def test_a_compilation_error_has_its_action_and_what_it_could_not_resolve(read):
    message = 'Missing dependency detected: Action "acme.d.a" depends on "{"schema":"raw","name":"x"}" which'
    error = {"fileName": "definitions/a.sqlx", "message": message, "actionTarget": target("acme.d.a")}
    [found] = read(graph(errors=[error])).environments[0].errors
    assert (found.file, str(found.target)) == ("definitions/a.sqlx", "acme.d.a")
    assert found.unresolved == (None, "raw", "x")
