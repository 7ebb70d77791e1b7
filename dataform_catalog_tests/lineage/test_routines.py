"""Calls are traced as if the routine's body stood in their place."""

import json
from pathlib import Path

import pytest

from dataform_catalog.diagnostics import Code
from dataform_catalog.lineage import definitions, trace, trace_body
from dataform_catalog.lineage.resolving import library
from dataform_catalog.names import ColumnName

from .tracing import (
    CASES,
    OUT,
    TABLES,
    Known,
    action,
    columns,
    dotted_edges,
    dotted_fields,
    gaps,
    reads,
    table,
    tables,
    trace_case,
)


def _cases():
    for path in sorted((Path(__file__).parent / "cases/routines").glob("*.json")):
        content = json.loads(path.read_text(encoding="utf-8"))
        yield from (content | case for case in content["cases"])


def defined(*statements):
    found = [definitions(one, default_project="p", max_sql_bytes=10**6)[0] for one in statements]
    return {str(one.name): one.statement for one in found}


def called(sql, *statements, known=TABLES):
    return trace(sql, known, default_project="p", routines=defined(*statements))


def procedure(head, body):
    return f"CREATE PROCEDURE d.{head} BEGIN {body}; END"


class Listed:
    def __init__(self, *statements):
        self.statements, self.asked = defined(*statements), []

    def look_up(self, name):
        self.asked.append(str(name))
        return self.statements.get(str(name))


@pytest.mark.parametrize("case", list(_cases()), ids=lambda case: case["id"])
def test_case_is_exact(case):
    options = {"default_project": "acme-analytics", "target": case.get("target")}
    result = trace(case["sql"], case["tables"], routines=case["routines"], **options)
    expected = {tuple(edge) for edge in case["table_edges"] + case["column_edges"]}
    assert dotted_edges(result) - set(map(tuple, case["optional"])) == expected
    assert (result.gaps, result.errors) == ([], [])
    if "field_edges" in case:
        assert dotted_fields(result) - set(map(tuple, case["optional"])) == set(
            map(tuple, case["field_edges"])
        )


TOTAL, NAME = "(SELECT MAX(total) FROM d.orders)", "(SELECT MAX(name) FROM d.buyers)"
ID, STATUS = "(SELECT MAX(id) FROM d.buyers)", "(SELECT MAX(status) FROM d.orders)"
HOME = "(SELECT ANY_VALUE(home) FROM d.buyers)"
INTO = "CREATE TABLE d.out AS"
NOTE = procedure("note(x STRING)", "INSERT d.log (note) VALUES (x)")

# The routines, a script that calls them, and the same script with their bodies written out.
INLINED = {
    "a body's variable hides none of its caller's": (
        [procedure("p()", f"DECLARE v DEFAULT {STATUS}; INSERT d.log (note) VALUES (v)")],
        f"DECLARE v DEFAULT {NAME}; CALL d.p(); {INTO} SELECT v",
        f"DECLARE v DEFAULT {NAME}; INSERT d.log (note) VALUES ({STATUS}); {INTO} SELECT v",
    ),
    "nor does it reach the caller's handler": (
        [procedure("p()", f"DECLARE v DEFAULT {STATUS}")],
        f"DECLARE v DEFAULT {NAME}; BEGIN CALL d.p(); EXCEPTION WHEN ERROR THEN {INTO} SELECT v; END",
        f"DECLARE v DEFAULT {NAME}; BEGIN SELECT 1; EXCEPTION WHEN ERROR THEN {INTO} SELECT v; END",
    ),
    "an IN argument is a copy": (
        [procedure("p(x STRING)", f"SET x = {STATUS}")],
        f"DECLARE v DEFAULT {NAME}; CALL d.p(v); {INTO} SELECT v",
        f"{INTO} SELECT {NAME} AS v",
    ),
    "an OUT argument starts empty": (
        [procedure("p(OUT x STRING)", f"SET x = IFNULL(x, {STATUS})")],
        f"DECLARE v DEFAULT {NAME}; CALL d.p(v); {INTO} SELECT v",
        f"{INTO} SELECT IFNULL(NULL, {STATUS}) AS v",
    ),
    "arguments may be swapped": (
        [procedure("swap(INOUT a STRING, INOUT b STRING)", "SET (a, b) = (b, a)")],
        f"DECLARE b DEFAULT {NAME}; DECLARE a DEFAULT {STATUS}; CALL d.swap(b, a); {INTO} SELECT a, b",
        f"{INTO} SELECT {NAME} AS a, {STATUS} AS b",
    ),
    "an early RETURN keeps its value": (
        [
            procedure(
                "p(OUT x STRING)", f"IF RAND() > 0.5 THEN SET x = {NAME}; RETURN; END IF; SET x = {STATUS}"
            )
        ],
        f"DECLARE v STRING; CALL d.p(v); {INTO} SELECT v",
        f"{INTO} SELECT IF(RAND() > 0.5, {NAME}, {STATUS}) AS v",
    ),
    "an unused argument gives nothing": (
        [procedure("p(x STRING, y STRING)", "INSERT d.log (note) VALUES (y)")],
        f"CALL d.p({NAME}, {STATUS})",
        f"INSERT d.log (note) VALUES ({STATUS})",
    ),
    "a column wins over a parameter": (
        [procedure("p(status STRING)", f"{INTO} SELECT status FROM d.orders")],
        f"CALL d.p({NAME})",
        f"{INTO} SELECT status FROM d.orders",
    ),
    "a struct is renamed by position": (
        [procedure("p(s STRUCT<a STRING, b STRING>)", f"{INTO} SELECT s.b, s")],
        f"CALL d.p({HOME})",
        f"DECLARE s STRUCT<a STRING, b STRING> DEFAULT {HOME}; {INTO} SELECT s.b, s",
    ),
    "a struct comes back": (
        [procedure("p(OUT s STRUCT<a STRING, b STRING>)", f"SET s = ({NAME}, {STATUS})")],
        f"DECLARE v STRUCT<x STRING, y STRING>; CALL d.p(v); {INTO} SELECT v.y",
        f"{INTO} SELECT {STATUS} AS y FROM d.buyers",
    ),
    "a caller's temp table is read and changed": (
        [procedure("p()", "INSERT t SELECT name FROM d.buyers; CREATE TEMP TABLE u AS SELECT x AS y FROM t")],
        f"CREATE TEMP TABLE t AS SELECT status AS x FROM d.orders; CALL d.p(); {INTO} FROM t, u",
        f"{INTO} SELECT x, x y FROM (SELECT status x FROM d.orders UNION ALL SELECT name FROM d.buyers)",
    ),
    "a temp table is made in a branch": (
        [procedure("p()", "CREATE OR REPLACE TEMP TABLE t AS SELECT name AS x FROM d.buyers")],
        f"CREATE TEMP TABLE t AS SELECT status x FROM d.orders; IF TRUE THEN CALL d.p(); END IF;"
        f"{INTO} FROM t",
        f"{INTO} SELECT status AS x FROM d.orders UNION ALL SELECT name FROM d.buyers",
    ),
    "a temp table is replaced by each call": (
        [procedure("p(v STRING)", "CREATE OR REPLACE TEMP TABLE t AS SELECT v")],
        f"CALL d.p({NAME}); INSERT d.log (note) FROM t; CALL d.p({STATUS}); {INTO} FROM t",
        f"INSERT d.log (note) SELECT {NAME}; {INTO} SELECT {STATUS} AS v",
    ),
    "a constant passes through two calls and an OUT argument": (
        [
            procedure("named(short STRING, OUT whole STRING)", "SET whole = 'd.' || short"),
            procedure(
                "p(t STRING)",
                f"DECLARE n STRING; CALL d.named(t, n); EXECUTE IMMEDIATE '{INTO} SELECT id FROM ' || n",
            ),
        ],
        "CALL d.p('orders')",
        f"{INTO} SELECT id FROM d.orders",
    ),
    "functions build the text of dynamic SQL": (
        ["CREATE FUNCTION d.copy(t STRING) AS ((SELECT CONCAT('INSERT d.log (id) SELECT id FROM ', t)))"],
        "CREATE TEMP FUNCTION named(t STRING) AS ('d.' || t); EXECUTE IMMEDIATE d.copy(named('orders'))",
        "INSERT d.log (id) SELECT id FROM d.orders",
    ),
    "a constant stays one in a loop that calls": (
        [procedure("p(t STRING)", "EXECUTE IMMEDIATE FORMAT('INSERT d.log (id) SELECT id FROM d.%s', t)")],
        "DECLARE t DEFAULT 'orders'; LOOP CALL d.p(t); END LOOP",
        "LOOP INSERT d.log (id) SELECT id FROM d.orders; END LOOP",
    ),
    "a loop's row is an argument": (
        [NOTE],
        "FOR b IN (SELECT home FROM d.buyers) DO CALL d.note(b.home.zip); END FOR",
        "INSERT d.log (note) SELECT home.zip FROM d.buyers",
    ),
    "an INOUT argument feeds the loop's next pass": (
        [procedure("p(INOUT x STRING)", f"INSERT d.log (note) VALUES (x); SET x = {NAME}")],
        "DECLARE v STRING; LOOP CALL d.p(v); END LOOP",
        f"INSERT d.log (note) VALUES ({NAME})",
    ),
    "recursion rotates its arguments": (
        [
            procedure(
                "p(a STRING, b STRING, c STRING, e STRING)",
                "INSERT d.log (note) VALUES (a); IF a > '' THEN CALL d.p(b, c, e, a); END IF",
            )
        ],
        f"CALL d.p('', '', {STATUS}, {NAME})",
        f"INSERT d.log (note) VALUES ({NAME}), ({STATUS})",
    ),
    "mutual recursion hands a value up": (
        [
            procedure(
                "even(n INT64, OUT x STRING, OUT y STRING)",
                f"IF n = 0 THEN SET x = {NAME}; RETURN; END IF; CALL d.odd(n - 1, y, x)",
            ),
            procedure("odd(n INT64, OUT x STRING, OUT y STRING)", "CALL d.even(n - 1, x, y)"),
        ],
        f"DECLARE a, b STRING; CALL d.even(9, a, b); {INTO} SELECT a, b",
        f"{INTO} SELECT {NAME} AS a, {NAME} AS b",
    ),
    "recursion names another table": (
        [
            procedure(
                "p(t STRING)",
                "EXECUTE IMMEDIATE 'INSERT d.log (id) SELECT id FROM d.' || t; "
                "IF t = 'orders' THEN CALL d.p('buyers'); END IF",
            )
        ],
        "CALL d.p('orders')",
        "INSERT d.log (id) SELECT id FROM d.orders UNION ALL SELECT id FROM d.buyers",
    ),
    "recursion builds a text without end": (
        [
            procedure(
                "p(s STRING)", "INSERT d.log (note) VALUES (s); IF s < 'b' THEN CALL d.p(s || 'a'); END IF"
            )
        ],
        f"CALL d.p(''); CALL d.p({NAME})",
        f"INSERT d.log (note) VALUES ({NAME})",
    ),
    "the script's own definition wins": (
        [procedure("note(x STRING)", f"{INTO} SELECT x")],
        f"{NOTE}; CALL d.note({NAME})",
        f"INSERT d.log (note) VALUES ({NAME})",
    ),
    "dynamic SQL calls": (
        [NOTE],
        f"EXECUTE IMMEDIATE 'CALL d.note(@x)' USING {NAME} AS x",
        f"INSERT d.log (note) VALUES ({NAME})",
    ),
    "a table argument shows only its listed columns": (
        ["CREATE TABLE FUNCTION d.f(t TABLE<home STRUCT<a STRING, b STRING>, ID INT64>) AS SELECT * FROM t"],
        f"{INTO} SELECT * FROM d.f(TABLE d.buyers)",
        f"{INTO} SELECT CAST(home AS STRUCT<a STRING, b STRING>) AS home, id AS ID FROM d.buyers",
    ),
    "ANY TABLE and ANY TYPE take what they are given": (
        ["CREATE TABLE FUNCTION d.f(t ANY TABLE, s ANY TYPE) AS SELECT t.* EXCEPT (id), s.zip FROM t"],
        f"{INTO} SELECT * FROM d.f(TABLE d.log, {HOME})",
        f"{INTO} SELECT note, {HOME}.zip FROM d.log",
    ),
    "arguments are named, and results declared": (
        [
            "CREATE TABLE FUNCTION d.f(a STRING, b STRING) RETURNS TABLE<y STRING, x STRING> AS "
            "SELECT a AS x, b AS y, 1 AS z"
        ],
        f"INSERT d.log SELECT LENGTH(y), x FROM d.f(b => {NAME}, a => {STATUS})",
        f"INSERT d.log SELECT LENGTH({NAME}), {STATUS}",
    ),
    "a table function is piped into and nested": (
        ["CREATE TABLE FUNCTION d.f(n INT64, t TABLE<id INT64>) AS SELECT id + n AS id FROM t"],
        f"{INTO} FROM d.f(1, (FROM d.orders |> CALL d.f({ID})))",
        f"{INTO} SELECT id + {ID} AS id FROM d.orders",
    ),
    "a body sees neither its caller's CTEs nor its columns": (
        ["CREATE TABLE FUNCTION d.f(id INT64) AS WITH t AS (FROM d.log) SELECT note FROM t WHERE id > 0"],
        f"{INTO} WITH t AS (SELECT name AS note FROM d.buyers) "
        "SELECT ARRAY(SELECT note FROM d.f(o.buyer)) AS notes FROM d.orders o",
        f"{INTO} SELECT ARRAY(SELECT note FROM d.log) AS notes FROM d.orders",
    ),
    "a function's tables are in its own project": (
        ["CREATE TABLE FUNCTION q.d.f() AS SELECT x FROM d.t"],
        f"{INTO} SELECT x, id FROM q.d.f(), d.orders",
        f"{INTO} SELECT x, id FROM (SELECT x FROM q.d.t), d.orders",
    ),
    "a function gives the fields that it selects": (
        [
            "CREATE FUNCTION d.Find(k INT64) AS "
            "((SELECT AS STRUCT name, home.city FROM d.buyers WHERE id = k LIMIT 1))"
        ],
        f"{INTO} SELECT SAFE.d.Find(buyer).city, `p.d.Find`(1) AS whole FROM d.orders",
        f"{INTO} SELECT CONCAT(buyer, b.home.city) city, STRUCT(name, home.city) whole "
        "FROM d.orders, d.buyers b",
    ),
    "a function that only asks whether rows exist gives a table edge": (
        ["CREATE FUNCTION d.has(k INT64) AS (EXISTS(SELECT 1 FROM d.buyers WHERE id = k))"],
        f"{INTO} SELECT status FROM d.orders WHERE d.has(buyer)",
        f"{INTO} SELECT status FROM d.orders WHERE EXISTS(SELECT 1 FROM d.buyers WHERE id = buyer)",
    ),
    "a procedure calls a table function that calls a function": (
        [
            f"CREATE FUNCTION d.g() AS ({NAME})",
            "CREATE TABLE FUNCTION d.f(t TABLE<x STRING>) AS SELECT x || d.g() AS y FROM t",
            procedure(
                "p()", f"CREATE TEMP TABLE s AS SELECT status x FROM d.orders; {INTO} FROM d.f(TABLE s)"
            ),
        ],
        "CALL d.p()",
        f"{INTO} SELECT status || {NAME} AS y FROM d.orders",
    ),
    "a function in another language is fed by its arguments": (
        ["CREATE FUNCTION d.f(x STRING) RETURNS STRING LANGUAGE js AS 'return x'"],
        f"{INTO} SELECT d.f(name) AS x, NET.HOST(name) AS y FROM d.buyers",
        f"{INTO} SELECT LOWER(name) AS x, LOWER(name) AS y FROM d.buyers",
    ),
}


@pytest.mark.parametrize("name", INLINED)
def test_a_call_gives_what_its_body_would(name):
    statements, sql, inlined = INLINED[name]
    result, expected = called(sql, *statements), trace(inlined, TABLES, default_project="p")
    assert expected.column_edges
    assert (result.table_edges, result.field_edges) == (expected.table_edges, expected.field_edges)
    assert (result.gaps, expected.gaps, result.errors) == ([], [], [])


def test_every_lineage_case_gives_the_same_edges_from_inside_a_routine():
    for case in CASES:
        known = case["tables"] | ({case["target"]: case["target_columns"]} if "target" in case else {})
        if case["kind"] == "script":
            statement, sql = f"CREATE PROCEDURE ops.r() BEGIN\n{case['sql']}\n; END", "CALL ops.r()"
        else:
            statement, sql = f"CREATE TABLE FUNCTION ops.r() AS {case['sql']}", "SELECT * FROM ops.r()"
        options = {"default_project": "acme-analytics", "target": case.get("target")}
        result, plain = trace(sql, known, routines={"ops.r": statement}, **options), trace_case(case)
        assert (result.table_edges, result.field_edges) == (plain.table_edges, plain.field_edges), case["id"]


def test_a_write_is_conditional_if_its_call_is():
    for template, is_conditional in (("{}", False), ("IF TRUE THEN {}; END IF", True)):
        result = called(template.format(f"CALL d.note({NAME})"), NOTE)
        assert bool(result.conditional) == is_conditional


def test_formulas_pass_through_parameters():
    routines = Listed(
        "CREATE FUNCTION d.half(x NUMERIC) AS (x / 2)",
        "CREATE TABLE FUNCTION d.f(rate NUMERIC) AS SELECT d.half(total) * rate AS due FROM d.orders",
        procedure("p(pct NUMERIC)", f"{INTO} SELECT due FROM d.f(pct / 100)"),
    )
    formulas = action(["CALL d.p(20 + 3)"], routines=routines, formulas=True).formulas
    assert formulas[ColumnName(OUT, "due")].text(masked=True).splitlines() == [
        *("due", "due = d.half(total) * rate", "d.half = x / ?", "rate = pct / ?", "pct = ? + ?")
    ]


def test_a_definition_is_asked_for_once_and_parsed_once():
    library.read_routine.cache_clear()
    routines = Listed(NOTE)
    for _ in range(2):
        action(
            ["CALL d.note('a'); CALL p.d.note(ML.DISTANCE(d.f(), d.f())); CALL BQ.ABORT()"], routines=routines
        )
    assert routines.asked == ["p.d.note", "p.d.f"] * 2
    assert library.read_routine.cache_info().misses == 1


@pytest.mark.parametrize(
    ("sql", "statement", "why"),
    [
        ("CALL d.other()", NOTE, "could not be read"),
        ("CALL d.note()", NOTE, "does not fit"),
        ("CALL d.p()", "CREATE PROCEDURE d.p() WITH CONNECTION us.c LANGUAGE PYTHON AS 'pass'", "not SQL"),
        (
            f"{INTO} FROM d.f()",
            "CREATE TABLE FUNCTION d.f() AS SELECT secret secret secret",
            "could not be read",
        ),
        (f"{INTO} FROM d.f()", "CREATE TABLE FUNCTION d.f() AS FROM d.f()", "calls itself"),
        (f"{INTO} SELECT d.f() x", "CREATE FUNCTION d.f() AS (d.f() + 1)", "calls itself"),
        (f"{INTO} SELECT d.f(1) x", NOTE, "could not be read"),
        ("CALL d.p()", procedure("p()", "CALL d.p(); CALL d.p()"), "without end"),
        ("EXECUTE IMMEDIATE 'CALL d.' || 'secret' || '()'", NOTE, "could not be read"),
    ],
)
def test_a_call_that_is_not_entered_says_why(sql, statement, why):
    (gap,) = called(sql, statement).gaps[:1]
    assert gap.code is Code.ROUTINE_NOT_ANALYZED
    assert why in gap.message
    assert "secret" not in gap.text


def test_without_routines_the_gap_names_the_capability():
    result = action([f"{NOTE}; CALL d.note({NAME}); {INTO} SELECT d.f(x) AS x FROM d.g()"])
    assert [gap.code for gap in result.gaps] == [Code.ROUTINE_NOT_ANALYZED] * 2
    assert all("capabilities.routineLineage" in gap.remedy for gap in result.gaps)
    assert not result.table_edges


def test_a_mistake_in_a_body_is_an_error_where_it_is_created_and_a_gap_where_it_is_called():
    statement = procedure("p()", f"SELECT id,, x; {INTO} SELECT id, amuont FROM d.orders")
    assert [error.code for error in called(statement).errors] == [Code.SYNTAX_ERROR]
    result = called("CALL d.p()", statement)
    assert (columns(result), result.errors) == ({"orders.id > out.id"}, [])
    assert set(gaps(result)) == {(Code.SQL_NOT_ANALYZED, None), (Code.UNRESOLVED_COLUMN, "out")}
    assert all("line 1 of the routine p.d.p" in gap.message for gap in result.gaps)


CHAINS = {
    "procedures": (
        lambda i, calls: procedure(f"r{i}()", "; ".join([f"CALL d.r{i + 1}()"] * calls)),
        "CALL d.r0()",
    ),
    "table functions": (
        lambda i, calls: (
            f"CREATE TABLE FUNCTION d.r{i}() AS " + " UNION ALL ".join([f"(FROM d.r{i + 1}())"] * calls)
        ),
        "SELECT * FROM d.r0()",
    ),
}


@pytest.mark.parametrize("kind", CHAINS)
@pytest.mark.parametrize(("levels", "calls", "limit"), [(40, 3, "5,000 calls"), (60, 1, "50 levels")])
def test_calls_stop_at_a_stated_limit(kind, levels, calls, limit):
    define, call = CHAINS[kind]
    statements = [define(i, calls) for i in range(levels)]
    result = called(f"{INTO} {call}" if "FROM" in call else call, *statements)
    assert any(limit in gap.message for gap in result.gaps)
    assert len(result.gaps) <= 4


def test_functions_that_each_call_the_next_twice_cost_once():
    statements = [f"CREATE FUNCTION d.f{i}() AS (d.f{i + 1}() || d.f{i + 1}())" for i in range(40)]
    result = called(f"{INTO} SELECT d.f0() AS x", *statements, f"CREATE FUNCTION d.f40() AS ({NAME})")
    assert (columns(result), result.gaps) == ({"buyers.name > out.x"}, [])
    assert gaps(called("EXECUTE IMMEDIATE d.f0()", *statements))[0][0] is Code.UNRESOLVED_PARAMETER


@pytest.mark.parametrize(
    "statement",
    [
        procedure("p(s STRUCT<a INT64>, OUT n STRING)", "SET n = (SELECT name FROM d.buyers WHERE id = s.a)"),
        "CREATE FUNCTION d.f(s ANY TYPE) AS ((SELECT name FROM d.buyers WHERE id = s.a))",
        "CREATE TABLE FUNCTION d.f(t TABLE<a INT64>, u ANY TABLE) AS "
        "SELECT name, u.b FROM d.buyers, t, u WHERE id = a",
    ],
)
def test_a_body_is_traced_without_a_call(statement):
    (definition,) = definitions(statement, default_project="p", max_sql_bytes=1000)
    known = Known()
    result = trace_body(definition, known, default_project="p", max_sql_bytes=1000)
    assert (reads(result), result.gaps, result.errors) == ({"buyers": {"id", "name"}}, [], [])
    assert (known.asked, tables(result)) == ([table("buyers")], set())


def test_recursion_that_branches_with_other_constants_stays_within_the_limits():
    again = "IF n > 0 THEN CALL d.p(n - 1, s || 'a'); CALL d.p(n - 2, s || 'b'); END IF"
    body = f"INSERT d.log (note) VALUES ({NAME}); {again}"
    result = called("CALL d.p(90, '')", procedure("p(n INT64, s STRING)", body))
    assert (columns(result), result.gaps) == ({"buyers.name > log.note"}, [])
