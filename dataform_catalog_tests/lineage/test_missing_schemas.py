"""With a table's columns unknown, what is certain is published and the rest is reported."""

import pytest

from dataform_catalog.diagnostics import Code
from dataform_catalog.lineage.result import Schema
from dataform_catalog.sql.types import Column

from .tracing import OUT, Known, action, columns, gaps, query, reads, script, table, tables


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT a AS x FROM d.open",
        "SELECT a.deep.er AS x FROM d.open",
        "SELECT a AS x FROM (SELECT * FROM d.open)",
        "SELECT x FROM (SELECT * EXCEPT (a), a AS x FROM d.open)",
        "SELECT a AS x FROM d.open, d.log",
        "SELECT o.a AS x FROM d.open o, d.other",
        "SELECT a AS x FROM d.open JOIN d.other USING (a)",
        "SELECT a AS x FROM d.open o JOIN d.other p ON o.a = p.b",
        "SELECT a AS x FROM d.open WHERE a > (SELECT MAX(a) FROM d.open)",
        "SELECT a AS x FROM d.open, UNNEST(GENERATE_ARRAY(1, 3)) n",
        "SELECT a AS x FROM (SELECT * FROM d.open UNION ALL SELECT * FROM d.open)",
        "SELECT x FROM (SELECT *, a AS x FROM d.open UNION ALL SELECT *, NULL FROM d.other)",
        "SELECT last.a AS x FROM (SELECT ARRAY_AGG(o LIMIT 1)[0] AS last FROM d.open o)",
        "SELECT (SELECT value.text FROM UNNEST(a) WHERE key = 'k') AS x FROM d.open",
        "SELECT (SELECT MAX(v) FROM UNNEST(a), UNNEST(value) v WHERE key = 'k') AS x FROM d.open",
        "SELECT DATE_TRUNC(a, MONTH) AS x FROM d.open WHERE _PARTITIONDATE < CURRENT_DATE ORDER BY x",
        "DECLARE v INT64; SELECT a + v AS x FROM d.open",
        "FROM d.open |> RENAME a AS x |> SELECT x",
    ],
)
def test_a_certain_column_needs_no_schema(sql):
    result = query(sql)
    assert (columns(result), result.gaps) == ({"open.a > out.x"}, [])
    assert reads(result)["open"] == {"a"}


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT a FROM d.open, d.other",
        "SELECT a FROM (SELECT * FROM d.open, d.other)",
        "SELECT (SELECT MAX(a) FROM d.other) AS a FROM d.open",
        "SELECT (SELECT MAX(total) FROM d.other) AS a FROM d.orders",
        "SELECT a FROM d.open o, o.items",
    ],
)
def test_a_name_that_two_could_supply_is_credited_to_neither(sql):
    result = query(sql)
    assert (columns(result), gaps(result)) == (set(), [(Code.UNRESOLVED_COLUMN, "out")])
    assert not any({"a", "total"} & used for used in result.reads.values())
    assert result.table_edges


def test_a_variable_that_an_unknown_column_could_hide_gives_a_gap_and_no_column_edge():
    declared = "DECLARE top DEFAULT (SELECT MAX(total) FROM d.orders)"
    result = query(f"{declared}; SELECT a * top AS x FROM d.open")
    assert (columns(result), gaps(result)) == ({"open.a > out.x"}, [(Code.UNRESOLVED_COLUMN, "out")])
    filtered = query(f"{declared}; SELECT a AS x FROM d.open WHERE a > top")
    assert (tables(filtered), filtered.gaps) == ({"open > out", "orders > out"}, [])
    shown = query(f"{declared}; SELECT top AS x FROM d.open o WHERE o.top > 0")
    assert (columns(shown), shown.gaps) == ({"open.top > out.x"}, [])


def test_a_name_over_an_unknown_array_may_be_an_outer_column():
    result = query("SELECT (SELECT SUM(quantity * rate) FROM UNNEST(a)) AS x FROM d.open")
    assert columns(result) == {"open.a > out.x"}
    assert set(gaps(result)) == {(Code.UNRESOLVED_COLUMN, "out")}


def test_a_star_publishes_its_known_columns_and_reports_the_table():
    result = query("SELECT * REPLACE (a + 1 AS b) FROM d.log, d.open")
    assert columns(result) == {"log.id > out.id", "log.note > out.note", "open.a > out.b"}
    assert [(gap.code, gap.target, gap.table) for gap in result.gaps] == [
        (Code.COLUMNS_UNAVAILABLE, OUT, table("open"))
    ]
    assert not result.writes[OUT].complete


@pytest.mark.parametrize(
    "sql",
    [
        "INSERT d.open SELECT id FROM d.orders",
        "INSERT d.log SELECT * FROM d.open",
        "INSERT d.log (id, note) SELECT * FROM d.open",
        "MERGE d.open USING d.log ON FALSE WHEN NOT MATCHED THEN INSERT ROW",
        "CREATE TABLE d.new AS SELECT TO_JSON(o) AS x FROM d.open o",
        "CREATE TABLE d.new AS SELECT s.* FROM d.open",
        "CREATE TABLE d.new CLONE d.open",
    ],
)
def test_positions_and_whole_rows_need_the_schema(sql):
    result = script(sql)
    assert (columns(result), len(tables(result))) == (set(), 1)
    assert [(gap.code, gap.table) for gap in result.gaps] == [(Code.COLUMNS_UNAVAILABLE, table("open"))]


def test_branches_are_not_matched_by_name_when_their_positions_are_unknown():
    result = query("SELECT a FROM (SELECT * FROM d.open UNION ALL SELECT * FROM d.other)")
    assert columns(result) == {"open.a > out.a"}
    assert table("other") in {gap.table for gap in result.gaps}
    by_name = query("SELECT a FROM (SELECT * FROM d.open UNION ALL BY NAME SELECT * FROM d.other)")
    assert (columns(by_name), by_name.gaps) == ({"open.a > out.a", "other.a > out.a"}, [])


def test_an_incomplete_schema_settles_names_but_not_positions():
    known = Known(part=Schema((Column("A"),), complete=False))
    assert columns(action(sql="SELECT a FROM d.part, d.open", tables=known)) == {"part.A > out.a"}
    assert columns(action(["INSERT d.log (id) SELECT * FROM d.part"], tables=known)) == set()


def test_a_missing_column_costs_only_its_own_edge_and_says_whose_it_could_be():
    result = query("WITH a AS (SELECT * FROM d.orders) SELECT total, gone FROM a, (SELECT note FROM d.log)")
    assert (columns(result), gaps(result)) == (
        {"orders.total > out.total"},
        [(Code.UNRESOLVED_COLUMN, "out")],
    )
    assert set(map(str, result.unresolved)) == {"p.d.orders.gone"}


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT o.gone FROM d.orders o, d.log",
        "SELECT * EXCEPT (gone) FROM d.orders",
        "SELECT id FROM d.orders WHERE gone",
        "SELECT 1 AS x FROM d.open JOIN d.orders USING (gone)",
    ],
)
def test_a_missing_column_is_found_wherever_it_is_named(sql):
    assert set(map(str, query(sql).unresolved)) == {"p.d.orders.gone"}


def test_a_schema_that_is_behind_the_sql_gives_no_shifted_edge():
    result = script("INSERT d.log SELECT id, total, status FROM d.orders")
    assert (columns(result), tables(result)) == (set(), {"orders > log"})
    assert gaps(result) == [(Code.UNRESOLVED_COLUMN, "log")]


def test_a_temp_table_with_unknown_columns_keeps_what_is_certain():
    made = "CREATE TEMP TABLE t AS SELECT * FROM d.open"
    named = query(f"{made}; INSERT t (a) SELECT id FROM d.log; SELECT a FROM t")
    assert (columns(named), named.gaps) == ({"open.a > out.a", "log.id > out.a"}, [])
    positional = query(f"{made}; INSERT t SELECT id FROM d.log; SELECT a FROM t")
    assert (columns(positional), gaps(positional)) == (
        {"open.a > out.a"},
        [(Code.COLUMNS_UNAVAILABLE, "out")],
    )
