"""Invalid, truncated, huge or deeply nested SQL costs its own statement and nothing else."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from dataform_catalog.diagnostics import Code
from dataform_catalog.lineage import definitions, mask_literals
from dataform_catalog.sql.tokens import MAX_DEPTH

from .tracing import CASES, action, columns, gaps, query, script, tables, tokens, trace_case

GOOD = "INSERT d.log (id) SELECT id FROM d.orders"


@pytest.mark.parametrize(
    "bad",
    [
        "SELECT FROM",
        "SELECT total + FROM d.orders",
        "SELECT (total FROM d.orders",
        "SELECT total 'secret' FROM d.orders",
        "SELECT CASE WHEN 'secret' END FROM d.orders",
        "SELECT SUM(total * x -> 1) FROM d.orders",
        "SELEC 'secret'",
        "SELECT 'secret FROM d.orders",
        "SELECT 'it's secret' FROM d.orders",
        'SELECT "secret,\n total FROM d.orders',
        "SELECT /* ' */ total FROM `d.secret",
        "END",
        "ELSE SELECT 1",
        "SELECT * FROM ${ref('secret')}",
        "SELECT SUM(total) OVER missing FROM d.orders",
    ],
)
def test_an_invalid_statement_costs_only_itself_and_is_never_quoted(bad, capfd):
    result = script(f"{GOOD};\n{bad};\nINSERT d.log (note) SELECT name FROM d.buyers")
    assert columns(result) == {"orders.id > log.id", "buyers.name > log.note"}
    (gap,) = result.gaps
    assert gap.code is Code.SQL_NOT_ANALYZED
    assert "line 2 " in gap.message
    assert "secret" not in gap.message
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "tail", ["SELECT 'secret", "SELECT `secret", "SELECT 1 /* secret", "BEGIN SELECT 1;"]
)
def test_truncated_text_keeps_the_statements_before_it(tail):
    result = script(f"{GOOD}; {tail}")
    assert columns(result) == {"orders.id > log.id"}
    assert gaps(result) == [(Code.SQL_NOT_ANALYZED, None)]


def test_an_unclosed_string_ends_with_its_own_text():
    result = action(["SELECT 'oops"], "SELECT id FROM d.orders")
    assert columns(result) == {"orders.id > out.id"}
    assert "line 1 of pre-operation 1" in result.gaps[0].message


@pytest.mark.parametrize("sql", ["SELECT id FROM", "garbage", "", "-- nothing"])
def test_a_failed_query_is_a_gap_of_its_target(sql):
    assert gaps(query(sql)) == [(Code.SQL_NOT_ANALYZED, "out")]


def test_a_failed_statement_is_a_gap_of_the_table_it_names():
    assert gaps(script("MERGE d.log USING oops oops oops")) == [(Code.SQL_NOT_ANALYZED, "log")]


@pytest.mark.parametrize(
    ("failed", "reader"),
    [
        ("CREATE TEMP TABLE t AS SELECT oops oops oops", "SELECT x FROM t"),
        ("CREATE TEMP TABLE t (x INT64); INSERT t SELECT oops oops oops", "SELECT x FROM t"),
        ("DECLARE v INT64; SET v = (SELECT oops oops oops)", "SELECT v AS x"),
        ("DECLARE v DEFAULT (SELECT oops oops oops)", "SELECT 1 AS x FROM d.orders WHERE id > v"),
        ("CREATE TEMP FUNCTION f(a INT64) AS (oops oops oops)", "SELECT f(1) AS x"),
    ],
)
def test_a_failure_reaches_the_tables_that_depend_on_it(failed, reader):
    assert gaps(query(f"{failed}; {reader}")) == [(Code.SQL_NOT_ANALYZED, "out")]


def test_sql_past_the_size_limit_is_refused_by_its_bytes():
    sql = "SELECT id FROM d.orders -- " + "é" * 20
    assert not action(sql=sql, max_sql_bytes=len(sql) + 20).gaps
    result = action(sql=sql, max_sql_bytes=len(sql) + 19)
    assert gaps(result) == [(Code.SQL_NOT_ANALYZED, "out")]
    assert "limits.maxSqlBytes" in result.gaps[0].message


NESTED = {
    "brackets": lambda n: f"SELECT {'(' * n}id{')' * n} AS id FROM d.orders",
    "calls": lambda n: f"SELECT {'SAFE.DATE(' * n}id{')' * n} AS id FROM d.orders",
    "structs": lambda n: f"SELECT {'STRUCT(' * n}id{')' * n} AS id FROM d.orders",
    "cases": lambda n: f"SELECT {'CASE WHEN TRUE THEN ' * n}id{' END' * n} AS id FROM d.orders",
    "subscripts": lambda n: f"SELECT id{'[0]' * n} AS id FROM d.orders",
    "chained calls": lambda n: f"SELECT (id){'.f()' * n} AS id FROM d.orders",
    "types": lambda n: f"SELECT CAST(id AS {'ARRAY<' * n}INT64{'>' * n}) AS id FROM d.orders",
    "scalar subqueries": lambda n: f"SELECT {'(SELECT ' * n}id{')' * n} AS id FROM d.orders",
    "derived tables": lambda n: f"{'SELECT id FROM (' * n}SELECT id FROM d.orders{')' * n}",
    "joins": lambda n: f"SELECT o.id FROM d.orders o {'JOIN d.log ' * n}{'ON TRUE ' * n}",
    "blocks": lambda n: f"{'BEGIN ' * n}SELECT id FROM d.orders;{'END;' * n}",
}


@pytest.mark.parametrize("shape", NESTED)
def test_nesting_is_traced_up_to_the_limit_and_refused_past_it(shape):
    assert columns(query(NESTED[shape](MAX_DEPTH - 2))) == {"orders.id > out.id"}
    (gap,) = query(NESTED[shape](5000)).gaps
    assert f"more than {MAX_DEPTH} levels" in gap.message


def test_threads_trace_deep_sql_and_leave_the_recursion_limit_as_it_was():
    limit = sys.getrecursionlimit()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(query, [nested(MAX_DEPTH - 2) for nested in NESTED.values()] * 2))
    assert all(columns(result) == {"orders.id > out.id"} for result in results)
    assert sys.getrecursionlimit() == limit


def chain(first, step, size):
    steps = ", ".join(f"c{i + 1} AS ({step.format(f'c{i}')})" for i in range(size))
    return f"WITH c0 AS ({first}), {steps} SELECT * FROM c{size}"


LONG = {
    "sums": lambda n: f"SELECT {' + '.join(['id'] * n)} AS id FROM d.orders",
    "conditions": lambda n: f"SELECT {' OR '.join(['NOT id BETWEEN 1 AND 2'] * n)} AS id FROM d.orders",
    "concatenations": lambda n: f"SELECT {' || '.join(['id'] * n)} AS id FROM d.orders",
    "negations": lambda n: f"SELECT {'NOT ' * n}id AS id FROM d.orders",
    "unions": lambda n: " UNION ALL ".join(["SELECT id FROM d.orders"] * n),
    "joins": lambda n: "SELECT id FROM d.orders " + " ".join(f"JOIN d.log l{i} USING (id)" for i in range(n)),
    "arrays": lambda n: "SELECT o.id FROM d.orders o, d.buyers b " + "LEFT JOIN b.tags " * n,
    "pipes": lambda n: "FROM d.orders |> SELECT id" + " |> SET id = id + 1" * n,
    "CTEs read twice": lambda n: chain(
        "SELECT id FROM d.orders", "SELECT a.id + b.id id FROM {0} a, {0} b", n
    ),
}


@pytest.mark.parametrize("shape", LONG)
def test_a_long_flat_chain_is_no_nesting(shape):
    result = query(LONG[shape](2000))
    assert (columns(result), result.gaps) == ({"orders.id > out.id"}, [])


def test_what_doubles_at_each_step_does_not_explode():
    structs = chain("SELECT id s FROM d.orders", "SELECT IF(TRUE, (s, s), NULL) s FROM {0}", 80)
    assert columns(query(structs)) == {"orders.id > out.s"}
    stars = chain("SELECT id FROM d.orders", "SELECT *, * FROM {0}", 80)
    assert gaps(query(stars)) == [(Code.SQL_NOT_ANALYZED, "out")]
    define = "CREATE TEMP FUNCTION f{0}(s ANY TYPE) AS (IFNULL(f{1}(s), f{1}(s)));".format
    calls = "".join(define(i + 1, i) for i in range(60)) + "SELECT f60(home) AS s FROM d.buyers"
    assert columns(query(calls)) == {"buyers.home > out.s"}
    texts = "DECLARE s DEFAULT 'ab';" + "SET s = s || s;" * 80 + "EXECUTE IMMEDIATE s"
    assert gaps(script(texts)) == [(Code.UNRESOLVED_PARAMETER, None)]


def test_dynamic_sql_that_runs_itself_ends():
    result = script(
        f"DECLARE s DEFAULT 'EXECUTE IMMEDIATE s; EXECUTE IMMEDIATE s'; EXECUTE IMMEDIATE s; {GOOD}"
    )
    assert {code for code, _ in gaps(result)} == {Code.SQL_NOT_ANALYZED}
    assert tables(result) == {"orders > log"}


def words(sql):
    return [sql[start:end] for _, start, end in tokens(sql)]


def mutated(rng, sql, donor):
    parts = words(sql)
    for _ in range(rng.randint(1, 3)):
        at, other = rng.randrange(len(parts)), rng.randrange(len(parts))
        match rng.randrange(6):
            case 0:
                parts = parts[: at + 1]
            case 1:
                parts[at : at + rng.randint(1, 4)] = [""]
            case 2:
                parts[at], parts[other] = parts[other], parts[at]
            case 3:
                parts[at:at] = parts[other : other + rng.randint(1, 8)]
            case 4:
                start = rng.randrange(len(donor))
                parts[at:at] = donor[start : start + rng.randint(1, 8)]
            case _:
                parts[at] = rng.choice(
                    [*"()[],.;*'`\\@?<>\0", "END", "BEGIN", "AS", "NULL", "STRUCT()", "[]"]
                )
    return " ".join(parts).replace(" - ", "-").replace(" . ", ".")


@pytest.mark.parametrize("seed", range(4))
def test_mutations_of_the_cases_never_raise(seed):
    rng = random.Random(seed)
    traced = 0
    for case in CASES:
        sql = mutated(rng, case["sql"], words(rng.choice(CASES)["sql"]))
        result = trace_case(case, sql, tables=None if seed % 2 else {})
        for source, target in result.column_edges:
            assert (source.table, target.table) in result.table_edges, sql
        traced += bool(result.table_edges)
        definitions(sql, default_project="p", max_sql_bytes=100_000)
        mask_literals(sql)
    assert traced > 10
