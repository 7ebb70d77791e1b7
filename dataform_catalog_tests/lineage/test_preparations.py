import pytest
import yaml

from dataform_catalog.diagnostics import Code
from dataform_catalog.lineage.preparations import trace_preparation
from dataform_catalog.lineage.result import UNKNOWN, Schema
from dataform_catalog.names import TableName
from dataform_catalog.sql.types import Column

COLUMNS = {"a": ("id", "Email", "note"), "b": ("id", "y")}
OUT = TableName("p", "d", "out")


class Tables:
    def look_up(self, name):
        return name, Schema(tuple(map(Column, COLUMNS[name.name]))) if name.name in COLUMNS else UNKNOWN


def traced(contents):
    return trace_preparation(contents, Tables(), default_project="p", target=OUT, max_sql_bytes=10_000)


def trace(*nodes, **more):
    return traced(yaml.safe_dump({"nodes": list(nodes), **more}))


def table(name):
    return {"table": {"project": "p", "dataset": "d", "table": name}}


def node(node_id, source, *steps, to=None):
    return {"id": node_id, "source": source, "steps": list(steps), "destination": to and table(to)}


def column(name, sql):
    return {"columnStep": {"columnName": name, "expression": {"sql": sql}}}


def shown(edges):
    return " ".join(sorted(f"{edge.source}>{edge.target}".replace("p.d.", "") for edge in edges))


def test_a_node_with_no_steps_copies_every_column():
    result = trace(node("n", table("b"), to="out"))

    assert (shown(result.table_edges), shown(result.column_edges)) == ("b>out", "b.id>out.id b.y>out.y")
    assert result.gaps == []


def test_steps_replace_add_filter_and_drop_columns_in_order():
    result = trace(
        node(
            "first",
            table("a"),
            column("email", "LOWER(email) -- tidy"),
            column("mail host", "NET.HOST(email)"),
        ),
        node(
            "second",
            {"nodeId": "first"},
            {"filterStep": {"expression": {"sql": "note IS NULL"}, "filterType": "ROW_FILTER_KEEP_ROWS"}},
            {"dropColumnsStep": {"columns": ["note"]}},
            column("note", "CAST(id AS STRING)"),
            {"keepColumnsStep": {"columns": ["note", "mail host"]}},
            to="out",
        ),
    )

    assert (shown(result.column_edges), result.gaps) == ("a.Email>out.mail host a.id>out.note", [])
    assert result.reads["p", "d", "a"] == {"id", "Email", "note"}
    assert [column.name for column in result.writes[OUT].columns] == ["note", "mail host"]


def test_each_destination_gets_only_the_sources_that_feed_it():
    result = trace(node("1", table("a"), to="out"), node("2", table("b"), to="other"))

    assert shown(result.table_edges) == "a>out b>other"


def test_without_a_destination_the_last_node_fills_the_actions_table():
    result = trace(
        node("2", {"nodeId": "1"}),
        node("1", {"table": {"table": "b"}}),
        configuration={"defaults": {"dataset": "d"}},
    )

    assert shown(result.table_edges) == "b>out"


JOIN = {"join": {"leftNodeId": "1", "rightNodeId": "2", "joinType": "JOIN_TYPE_LEFT"}}


@pytest.mark.parametrize(
    ("nodes", "edges", "code"),
    [
        (
            [node("1", table("a")), node("2", table("b")), node("3", JOIN, to="out")],
            "a>out b>out",
            "SQL_NOT_ANALYZED",
        ),
        ([node("1", table("a"), {"newKindOfStep": {}}, to="out")], "a>out", "SQL_NOT_ANALYZED"),
        ([node("1", table("a"), column("x", "'hunter2' +"), to="out")], "a>out", "SQL_NOT_ANALYZED"),
        ([node("1", table("unread"), column("x", "1"), to="out")], "unread>out", "COLUMNS_UNAVAILABLE"),
        ([node("1", {"nodeId": "gone"}, to="out")], "", "SQL_NOT_ANALYZED"),
        ([node("1", {"nodeId": "2"}, to="out"), node("2", {"nodeId": "1"})], "", "SQL_NOT_ANALYZED"),
    ],
)
def test_columns_that_are_not_certain_are_a_gap_and_the_table_edges_remain(nodes, edges, code):
    result = trace(*nodes)

    assert (shown(result.table_edges), result.column_edges) == (edges, set())
    [gap] = result.gaps
    assert gap.code == code
    assert "hunter2" not in gap.message


@pytest.mark.parametrize(
    "contents",
    [
        "",
        "nodes: [hunter2",
        "nodes: hunter2",
        "nodes: []",
        "[" * 5000,
        "#" * 10_001,
        "nodes: [&n {id: a}" + ", *n" * 60 + "]",
    ],
    ids=lambda contents: contents[:20],
)
def test_text_that_is_no_preparation_is_a_gap(contents):
    [gap] = traced(contents).gaps

    assert gap.code is Code.SQL_NOT_ANALYZED
    assert "hunter2" not in gap.message
