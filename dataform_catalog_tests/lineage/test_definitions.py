"""The routines that a script creates."""

import pytest

from dataform_catalog.lineage import definitions
from dataform_catalog.lineage.result import Definition

from .tracing import table


def defined(sql):
    return definitions(sql, default_project="p", max_sql_bytes=10_000)


def test_a_procedure_is_defined_with_its_whole_body():
    statement = """CREATE OR REPLACE PROCEDURE d.load(IN x INT64)
    OPTIONS (strict_mode = false, description = 'Loads')
    BEGIN
      CREATE TEMP FUNCTION inner_one() AS (1);
      IF x > 0 THEN BEGIN SELECT CASE WHEN x = 1 THEN 1 END; END; END IF;
    END"""
    assert defined(f"SELECT 1; -- first\n{statement}; SELECT 2") == [
        Definition("PROCEDURE", table("load"), statement, "Loads")
    ]


@pytest.mark.parametrize(
    ("statement", "type_", "name", "description"),
    [
        ("create function `p.d.f`(x int64) as (x) options (description = 'a' 'b')", "FUNCTION", "f", "ab"),
        ("CREATE TABLE FUNCTION IF NOT EXISTS d.f() AS SELECT 1", "FUNCTION", "f", None),
        ("CREATE AGGREGATE FUNCTION d.f(x INT64) AS (SUM(x))", "FUNCTION", "f", None),
        ("CREATE TEMP FUNCTION f() RETURNS INT64 LANGUAGE js AS '''return 1;'''", "FUNCTION", None, None),
        ("CREATE MODEL d.m OPTIONS (model_type = 'kmeans') AS SELECT 1", "MODEL", "m", None),
    ],
)
def test_each_kind_of_routine_is_found_plain_or_in_dynamic_sql(statement, type_, name, description):
    expected = [Definition(type_, name and table(name), statement, description)]
    assert defined(f"BEGIN {statement}; END") == expected
    assert defined(f'EXECUTE IMMEDIATE """{statement}"""') == expected


@pytest.mark.parametrize(
    "sql",
    [
        "-- CREATE FUNCTION d.f() AS (1)\nSELECT 'CREATE PROCEDURE d.p() BEGIN END'",
        "CREATE TABLE function.model AS SELECT 1 AS procedure",
        "CREATE FUNCTION",
        "CREATE FUNCTION d.f() AS (1)" + " " * 10_000,
    ],
    ids=["mentioned", "names", "truncated", "too long"],
)
def test_nothing_else_is_a_definition(sql):
    assert defined(sql) == []
