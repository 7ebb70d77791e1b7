"""What counts as built from constants, for dynamic SQL."""

import pytest

from dataform_catalog.diagnostics import Code
from dataform_catalog.lineage.resolving.constants import Constants
from dataform_catalog.sql.reader import read_expression

from .tracing import action, columns, gaps, script

COPY = "EXECUTE IMMEDIATE 'INSERT d.log (id) SELECT id FROM d.' || {}"


def constants(sql):
    options = Constants(10_000).options(read_expression(sql), {})
    return options and [constant for constant, _ in options]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("CONCAT('a', NULL)", None),
        ("COALESCE(NULLIF('a', 'a'), 'b', unknown)", "b"),
        ("IF(1 + 1 = 2 AND NOT 'a' IN ('b', 'c'), 'yes', unknown)", "yes"),
        ("IF(NULL = 'a' OR FALSE, 'yes', 'no')", "no"),
        ("CASE 2 WHEN 1 THEN 'a' END", None),
        ("SUBSTR('orders', 2, 3) || SUBSTR('orders', -2) || LEFT('ab', 1) || RIGHT('ab', 5)", "rdersaab"),
        ("RTRIM('a, b, ', ', ')", "a, b"),
        ("SPLIT('a.b', '.')[SAFE_ORDINAL(3)]", None),
        ("ARRAY_TO_STRING(['a', NULL] || ['b'], '-')", "a-b"),
        ("FORMAT('%03d%% %t %T', 7, NULL, ['a\"', 'b'])", '007% NULL ["a\\"", "b"]'),
        ("FORMAT('%s', NULL)", None),
        ("FORMAT_DATE('%y%m', CAST('2026-03-01' AS DATE))", "2603"),
        ("CAST(TRUE AS STRING)", "true"),
        ("STRUCT<a STRING, b STRING>('x', 'y').B", "y"),
        (
            "(SELECT STRING_AGG(x, '' ORDER BY x) FROM UNNEST(['c', 'a', 'b']) x WITH OFFSET n WHERE n < 2)",
            "ac",
        ),
    ],
)
def test_an_expression_has_the_value_that_bigquery_gives_it(sql, expected):
    assert constants(sql) == [expected]


@pytest.mark.parametrize("condition", ["unknown", "1.0 = 1", "DATE '2026-1-1' = '2026-01-01'"])
def test_a_condition_that_is_not_worked_out_goes_both_ways(condition):
    assert constants(f"IF({condition}, 'a', 'b')") == ["a", "b"]


@pytest.mark.parametrize(
    "sql",
    [
        "FORMAT('%x', 255)",
        "FORMAT_DATE('%B', '2026-03-01')",
        "(SELECT STRING_AGG(DISTINCT x) FROM UNNEST(['a', 'a']) x)",
        "(SELECT STRING_AGG(x ORDER BY x DESC) FROM UNNEST(['a', 'b']) x)",
        "(SELECT MAX(x) FROM UNNEST(['a', 'b']) x)",
        "(SELECT x FROM UNNEST(['a', 'b']) x WHERE RAND() < 0.5)",
        "(SELECT 'a' FROM d.log)",
    ],
)
def test_anything_else_is_no_constant(sql):
    assert constants(sql) is None


@pytest.mark.parametrize(
    "sql",
    [
        f"FOR t IN (SELECT n FROM UNNEST(['orders']) n) DO BREAK; {COPY.format('t.n')}; END FOR",
        "DECLARE s DEFAULT ['a'];" + "SET s = s || s;" * 80 + COPY.format("s[0]"),
        "DECLARE s DEFAULT STRUCT('a' AS n);" + "SET s = (s, s);" * 80 + COPY.format("s.n"),
        "FOR t IN (SELECT n FROM UNNEST(['log', 'log', 'log']) n) DO " * 30
        + COPY.format("t.n")
        + "; END FOR" * 30,
        "DECLARE s DEFAULT 'a'; WHILE ARRAY_LENGTH([1]) > 0 DO SET s = s || 'a'; END WHILE;"
        + COPY.format("s"),
    ],
    ids=["left early", "doubling array", "doubling struct", "nested loops", "endless loop"],
)
def test_a_text_that_would_take_too_long_or_depends_on_the_run_is_a_gap(sql):
    assert set(gaps(action([sql]))) == {(Code.UNRESOLVED_PARAMETER, None)}


def test_a_name_that_a_branch_may_change_stays_with_its_column():
    result = script(
        "DECLARE t DEFAULT 'orders'; DECLARE c DEFAULT 'status';"
        "IF RAND() < 0.5 THEN SET t = 'buyers'; SET c = 'name'; END IF;"
        "EXECUTE IMMEDIATE FORMAT('INSERT d.log (note) SELECT %s FROM d.%s', c, t)"
    )
    assert (columns(result), result.gaps) == ({"orders.status > log.note", "buyers.name > log.note"}, [])


@pytest.mark.parametrize(
    ("template", "after"),
    [
        ("CREATE TABLE d.out AS SELECT %s AS x FROM d.orders", ""),
        ("CREATE TABLE d.out AS SELECT %s.* FROM d.unknown", ""),
        ("CREATE TABLE d.out AS SELECT * FROM %s", ""),
        ("CREATE TEMP TABLE t AS SELECT 1 AS %s", "SELECT secre FROM t"),
        ("CREATE TEMP TABLE t (%s INT64)", "CREATE TABLE d.out AS SELECT * FROM t a, t b"),
    ],
)
def test_a_constant_that_is_spliced_in_reaches_no_message(template, after):
    result = script(f"EXECUTE IMMEDIATE FORMAT('{template}', 'secret'); {after}")
    messages = [one.text for one in result.gaps + result.errors]
    assert messages
    assert "secret" not in " ".join(messages)


def test_a_formula_numbers_its_question_marks():
    sql = "EXECUTE IMMEDIATE 'INSERT d.log (id) SELECT id * ? FROM d.orders' USING 2 + 3"
    (formula,) = action([sql], formulas=True).formulas.values()
    assert formula.text(masked=False).splitlines() == ["id * ?", "?1 = 2 + 3"]
