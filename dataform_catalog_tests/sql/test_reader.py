"""The tree: what it keeps, where each part is written, and which failures are certain."""

import pytest

from dataform_catalog.sql import commands as c
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.reader import read_expression, read_expressions, read_script
from dataform_catalog.sql.tokens import SqlError, name_span
from dataform_catalog.sql.types import Column, parse_type

from ..lineage.tracing import CASES


def text(node):
    return node.span.sql[node.span.start : node.span.end]


def statement(sql):
    (only,) = read_script([sql])
    return only


def errors(sql):
    return [node.error for node in s.walk(read_script([sql])) if isinstance(node, c.Unreadable)]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("a + b * c", "a + (b * c)"),
        ("a OR b AND NOT c = d", "a OR (b AND (NOT (c = d)))"),
        ("a BETWEEN b + 1 AND c AND d", "(a BETWEEN (b + 1) AND c) AND d"),
        ("a | b ^ c & d << e + f", "a | (b ^ (c & (d << (e + f))))"),
        ("a >> b > c", "(a >> b) > c"),
        ("-a.b[0] * c", "(-((a.b)[0])) * c"),
        ("a || b LIKE c", "(a || b) LIKE c"),
        ("d + INTERVAL n + 1 DAY < e", "(d + (INTERVAL (n + 1) DAY)) < e"),
        ("(a).upper().substr(1)", "SUBSTR(UPPER(a), 1)"),
        ("a <> b /* c */ and\n  d is not null", "a != b AND d IS NOT NULL"),
    ],
)
def test_operators_bind_as_in_googlesql(written, meant):
    assert read_expression(written) == read_expression(meant)


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("SELECT a {} b", "+", "-"),
        ("SELECT a {} (1)", "IN", "NOT IN"),
        ("SELECT a - {}", "b - c", "(b - c)"),
        ("SELECT a / {}", "1e3", "1e6"),
        ("SELECT {}'a'", "", "b"),
        ("SELECT COUNT({} a)", "", "DISTINCT"),
        ("SELECT {}LOG(a)", "", "SAFE."),
        ("SELECT {}(a AS INT64)", "CAST", "SAFE_CAST"),
        ("SELECT DATE_TRUNC(a, {})", "WEEK", "WEEK(MONDAY)"),
        ("SELECT EXTRACT({} FROM a)", "DAY", "YEAR"),
        ("SELECT a + INTERVAL 1 {}", "DAY", "HOUR"),
        ("SELECT ARRAY_AGG(a {} NULLS)", "IGNORE", "RESPECT"),
        ("SELECT ARRAY_AGG(a ORDER BY b {})", "ASC", "DESC"),
        ("SELECT ANY_VALUE(a HAVING {} b)", "MIN", "MAX"),
        ("SELECT SUM(a) OVER (ORDER BY b ROWS {} PRECEDING)", "1", "2"),
        ("SELECT SUM(a) OVER ({} BY b)", "ORDER", "PARTITION"),
        ("SELECT a FROM t {} JOIN u ON b", "LEFT", "FULL"),
        ("SELECT a FROM t GROUP BY {}(a)", "ROLLUP", "CUBE"),
        ("SELECT a FROM t {} b", "HAVING", "QUALIFY"),
        ("SELECT a FROM t ORDER BY a NULLS {}", "FIRST", "LAST"),
        ("SELECT a FROM t LIMIT {}", "1", "2"),
        ("SELECT a FROM t TABLESAMPLE SYSTEM ({} PERCENT)", "1", "2"),
        ("FROM t UNPIVOT {} NULLS (a FOR b IN (c))", "INCLUDE", "EXCLUDE"),
    ],
)
def test_what_changes_the_result_changes_the_tree(template, one, other):
    trees = [statement(template.format(part)) for part in (one, other)]
    assert all(isinstance(tree, s.Query) for tree in trees)
    assert trees[0] != trees[1]


def test_the_clauses_of_a_select_are_apart_and_each_is_a_slice():
    select = statement(
        "SELECT (a + b) * 2 AS x, t.* EXCEPT (c) FROM d.t LEFT JOIN d.u ON k WHERE NOT (w) "
        "GROUP BY 1, GROUPING SETS ((a, b), ROLLUP (a), ()) HAVING h QUALIFY q ORDER BY o DESC LIMIT 5"
    ).start
    parts = [*select.items, *select.source, select.where, select.having, select.qualify, select.order]
    assert list(map(text, [*parts, select.limit])) == [
        *("(a + b) * 2 AS x", "t.* EXCEPT (c)", "d.t", "LEFT JOIN d.u ON k", "NOT (w)", "h", "q"),
        *("ORDER BY o DESC", "LIMIT 5"),
    ]
    assert list(map(text, select.group.keys)) == ["1", "a", "b"]
    assert statement("SELECT a FROM t GROUP BY ALL").start.group.all


def test_the_slice_of_every_selected_expression_reads_back_as_that_expression():
    nodes = [node for case in CASES for node in s.walk(read_script([case["sql"]]))]
    expressions = [
        item.expression
        for node in nodes
        if isinstance(node, s.Select)
        for item in node.items
        if isinstance(item, s.Item) and "?" not in text(item)
    ]
    assert len(expressions) > 2000
    for expression in expressions:
        assert read_expression(text(expression)) == expression


def test_a_name_is_found_within_a_span():
    span = read_expression("1 + f('b', a.`B`, b)").operands[1].span
    assert [name_span(span, "b", last=last)[1:] for last in (False, True)] == [(13, 16), (18, 19)]


def test_a_table_has_its_columns_defaults_keys_and_layout():
    table = statement(
        """CREATE OR REPLACE TABLE d.t (
          id INT64 DEFAULT CAST(0 AS INT64) NOT NULL PRIMARY KEY NOT ENFORCED OPTIONS (description = 'a, b'),
          home STRUCT<city STRING(20) COLLATE 'und:ci' NOT NULL, zips ARRAY<INT>>,
          key DATE,
          CONSTRAINT owner FOREIGN KEY (id) REFERENCES d.u (uid) NOT ENFORCED
        ) DEFAULT COLLATE '' PARTITION BY DATE_TRUNC(key, MONTH) CLUSTER BY id, key
        WITH CONNECTION `us.c` OPTIONS (labels = [('a', 'b')]) AS SELECT 1, NULL, NULL"""
    )
    assert [f"{name} {type_}" for name, type_ in table.columns] == [
        *("id INT64", "home STRUCT<city STRING, zips ARRAY<INT64>>", "key DATE")
    ]
    assert [(item.name, text(item.expression)) for item in table.defaults] == [("id", "CAST(0 AS INT64)")]
    assert [(key.columns, key.referenced_columns) for key in table.keys] == [(["id"], []), (["id"], ["uid"])]
    assert list(map(text, table.partition + table.cluster)) == ["DATE_TRUNC(key, MONTH)", "id", "key"]
    assert (list(table.options), text(table.query)) == (["labels"], "SELECT 1, NULL, NULL")


@pytest.mark.parametrize(
    "template",
    [
        "CREATE EXTERNAL TABLE d.t (a INT64) WITH CONNECTION DEFAULT {} OPTIONS (format = 'CSV')",
        "LOAD DATA INTO d.t (a INT64) PARTITIONS (p = 1) FROM FILES (format = 'CSV') {} WITH CONNECTION us.c",
    ],
)
def test_columns_from_the_paths_of_files_are_listed_or_left_open(template):
    clauses = ("", "WITH PARTITION COLUMNS", "WITH PARTITION COLUMNS (dt DATE)")
    found = [statement(template.format(clause)).path_columns for clause in clauses]
    assert found == [None, [], [Column("dt", parse_type("DATE"))]]


def test_routines_have_their_parameters_and_bodies():
    procedure, function, script = read_script(
        [
            "CREATE PROCEDURE d.p(a INT64, OUT b ARRAY<INT64>, INOUT out STRING, inout DATE) "
            "BEGIN SET b = [a]; END;"
            "CREATE TABLE FUNCTION d.f(t TABLE<a INT64>, x ANY TYPE) RETURNS TABLE<b INT64> AS FROM t;"
            "CREATE FUNCTION d.js(x INT64) RETURNS INT64 LANGUAGE js OPTIONS (library = []) AS 'return x;'"
        ]
    )
    assert [(one.name, one.mode) for one in procedure.parameters + function.parameters] == [
        *(("a", "IN"), ("b", "OUT"), ("out", "INOUT"), ("inout", "IN"), ("t", "TABLE"), ("x", "IN"))
    ]
    assert (text(procedure.body), text(function.body), script.body) == (
        "BEGIN SET b = [a]; END",
        "FROM t",
        None,
    )


def test_a_block_may_open_in_one_text_and_end_in_another():
    (block,) = read_script(["IF a THEN", "SELECT 1", "ELSE SELECT 2; END IF"])
    assert [[text(one) for one in body] for body in block.bodies] == [["SELECT 1"], ["SELECT 2"]]


def test_expressions_are_read_alone():
    assert list(map(text, read_expressions("DATE(ts), b -- c"))) == ["DATE(ts)", "b"]
    for sql in ("a b", "a; b", "a, b", ""):
        with pytest.raises(SqlError):
            read_expression(sql)


@pytest.mark.parametrize(
    "marked",
    [
        "SELECT id,§, amount FROM d.t",
        "SELECT a AS x §b FROM d.t",
        "SELECT a FORM §d.t",
        "§SELCT a FROM d.t",
        "SELECT SUM(a §AS total FROM d.t",
        "SELECT a FROM d.t WHERE §GROUP BY a",
        "SELECT a FROM d.t WHERE a =§= 1",
        "SELECT CASE WHEN a THEN b §FROM d.t",
        "SELECT a FROM d.t UNION §SELECT a FROM d.u",
        "WITH a AS (SELECT 1), §SELECT * FROM a",
        "WITH a AS (SELECT 1) §b AS (SELECT 2) SELECT 3",
        "SELECT §'a\n, 'b', 'c\nFROM d.t",
        "SELECT a §/* b",
        "CREATE TABLE d.t AS SELECT a,§, b",
        "CREATE PROCEDURE d.p() BEGIN DELETE d.t WHERE§; END",
        "IF a §b THEN SELECT 1; END IF",
    ],
)
def test_a_certain_error_points_at_its_token(marked):
    first = errors(marked.replace("§", ""))[0]
    assert (first.certain, first.span.start) == (True, marked.index("§"))


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT NEW p.Message {a: 1}",
        "SELECT * FROM UNNEST(a, b)",
        "SELECT * FROM d.t NATURAL JOIN d.u",
        "SELECT * FROM d.t ALIGN (a)",
        "FROM d.t |> FORK (|> SELECT a)",
        "DELETE d.t WHERE a THEN RETURN a",
        "CREATE PIPELINE d.p",
        "VACUUM d.t",
        "BEGIN SELECT 1;",
    ],
)
def test_what_may_be_googlesql_is_no_certain_error(sql):
    assert [error.certain for error in errors(sql)] == [False]
