"""An error is certain, points at the name at fault, and is given once for one mistake."""

import pytest

from dataform_catalog.lineage.result import Schema
from dataform_catalog.sql.types import Column

from .tracing import OUT, Known, action, query, script


def errors(result):
    """Each code, with the text that it marks."""
    return [(error.code, error.span.sql[error.span.start : error.span.end]) for error in result.errors]


@pytest.mark.parametrize(
    ("sql", "name", "nearest"),
    [
        ("SELECT totl FROM d.orders", "totl", "total"),
        ("SELECT id FROM d.orders o WHERE o.Stauts = 'x'", "Stauts", "status"),
        ("SELECT ord.id FROM d.orders AS ords", "ord", "ords"),
        ("SELECT 1 AS x FROM d.orders JOIN d.log USING (note)", "note", None),
        ("SELECT * EXCEPT (totl) FROM d.orders", "totl", "total"),
        ("SELECT RANK() OVER (ORDER BY totl) AS x FROM d.orders", "totl", "total"),
        ("SELECT home.cty FROM d.buyers", "cty", "city"),
        ("SELECT IF(TRUE, home, NULL).cty FROM d.buyers", "cty", "city"),
        ("SELECT s.b FROM (SELECT STRUCT(x AS a) AS s FROM d.open)", "b", None),
        ("SELECT name.first FROM d.buyers", "first", None),
        ("SELECT a.city FROM (SELECT ARRAY_AGG(home) AS a FROM d.buyers)", "city", None),
        ("WITH a AS (SELECT x AS first FROM d.open) SELECT frist FROM a", "frist", "first"),
        ("SELECT kind FROM `d.events_*` WHERE _TABLE_SUFIX > ''", "_TABLE_SUFIX", "_TABLE_SUFFIX"),
        ("INSERT d.log (id, nte) VALUES (1, 'x')", "nte", "note"),
        ("UPDATE d.log SET nte = 'x' WHERE TRUE", "nte", "note"),
        ("UPDATE d.buyers SET home.cty = 'x' WHERE TRUE", "cty", "city"),
        ("ALTER TABLE d.log DROP COLUMN nte", "nte", "note"),
        ("CREATE TABLE d.new (day DATE) PARTITION BY dya", "dya", "day"),
        ("IF TRUE THEN SELECT totl FROM d.orders; END IF", "totl", "total"),
    ],
)
def test_an_unknown_name_is_marked_and_the_nearest_suggested(sql, name, nearest):
    result = query(sql)
    assert errors(result) == [("UNKNOWN_COLUMN", name)]
    assert (result.errors[0].name, result.errors[0].nearest) == (name, nearest)


@pytest.mark.parametrize(
    ("sql", "code", "marked"),
    [
        ("SELECT id FROM d.orders, d.log, d.open", "AMBIGUOUS_COLUMN", "id"),
        ("SELECT t.id FROM (SELECT * FROM d.orders, d.log) t", "AMBIGUOUS_COLUMN", "id"),
        ("SELECT a, SUM(b) AS a FROM d.open GROUP BY a", "AMBIGUOUS_COLUMN", "a"),
        ("SELECT a, b AS A FROM d.open", "DUPLICATE_COLUMN", "A"),
        ("SELECT o.*, l.* FROM d.orders o, d.log l", "DUPLICATE_COLUMN", "l.*"),
        ("SELECT a, b + 1 FROM d.open", "UNNAMED_COLUMN", "b + 1"),
        ("SELECT CURRENT_DATE", "UNNAMED_COLUMN", "SELECT CURRENT_DATE"),
        ("CREATE TEMP TABLE t AS SELECT * FROM (SELECT 1)", "UNNAMED_COLUMN", "*"),
        ("SELECT a FROM d.open UNION ALL SELECT 1, 2", "COLUMN_COUNT", "SELECT 1, 2"),
        ("SELECT 1 AS a UNION ALL SELECT *, 1, 2 FROM d.open", "COLUMN_COUNT", "SELECT *, 1, 2 FROM d.open"),
        ("SELECT 1 AS a UNION ALL BY NAME SELECT 1 AS b", "COLUMN_COUNT", "SELECT 1 AS b"),
    ],
)
def test_other_mistakes_are_marked_where_they_are(sql, code, marked):
    assert errors(query(sql)) == [(code, marked)]


@pytest.mark.parametrize(
    "sql", ["INSERT d.log SELECT * FROM d.orders", "INSERT d.open (a, b) VALUES (1, 2), (3)"]
)
def test_an_insert_needs_as_many_values_as_columns(sql):
    assert [error.code for error in script(sql).errors] == ["COLUMN_COUNT"]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT totl FROM d.orders WHERE totl > 0 ORDER BY -totl",
        "WITH a AS (SELECT totl FROM d.orders) SELECT total, a.total + 1 AS more FROM a",
        "SELECT t.a, u FROM d.buyers, UNNEST(tgs) t, UNNEST(t.b) u",
        "SELECT o.*, l.* EXCEPT (idd) FROM d.orders o, d.log l",
    ],
)
def test_one_mistake_gives_one_error(sql):
    assert len(query(sql).errors) == 1


def test_two_mistakes_give_two_errors_each_at_its_first_place():
    sql = "SELECT totl, stauts FROM d.orders WHERE totl > 0"
    assert sorted(error.span.start for error in query(sql).errors) == [sql.index("totl"), sql.index("stauts")]


GONE = "SELECT gone FROM d.log"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT gone FROM d.orders, d.open",
        "SELECT gone FROM d.part",
        "SELECT * FROM d.open UNION ALL SELECT 1, 2",
        "SELECT *, a FROM d.open",
        "SELECT (SELECT o.gone FROM d.open) AS x FROM d.orders o",
        "SELECT (SELECT id FROM d.open) AS x FROM d.orders, d.log",
        "SELECT home.city AS home FROM d.buyers GROUP BY home.city",
        "SELECT id, id AS x FROM (SELECT o.id, o.id AS y FROM d.orders o, d.log ORDER BY id)",
        "SELECT c FROM (SELECT ARRAY_AGG(home) a FROM d.buyers), UNNEST(a.city) c WHERE c IN UNNEST(a.zip)",
        "SELECT TO_JSON(home).anything, d.stored(id).field FROM d.buyers",
        "SELECT _FILE_NAME, _ROW_TIMESTAMP FROM d.log",
        "SELECT * FROM d.orders PIVOT (SUM(total) FOR status IN (@a))",
        f"ALTER TABLE d.log ADD COLUMN gone INT64; {GONE}",
        f"IF @a THEN ALTER TABLE d.log DROP COLUMN note; END IF; {GONE.replace('gone', 'note')}",
        f"CREATE OR REPLACE TABLE d.log AS SELECT * FROM d.open; {GONE}",
        "CREATE TABLE IF NOT EXISTS d.open (a INT64); SELECT b FROM d.open",
        f"CALL d.migrate(); {GONE}",
        f"EXECUTE IMMEDIATE @sql; {GONE}",
        f"EXECUTE IMMEDIATE '{GONE}'; SELECT 1 AS x",
        f"BEGIN {GONE}; EXCEPTION WHEN ERROR THEN SELECT 1 AS x; END",
        f"IF EXISTS (SELECT 1 FROM d.INFORMATION_SCHEMA.COLUMNS) THEN {GONE}; END IF",
    ],
)
def test_what_could_be_valid_is_no_error(sql):
    assert action(sql=sql, tables=Known(part=Schema((Column("a"),), complete=False))).errors == []


def test_a_column_that_a_star_left_out_is_unknown_to_the_next_action():
    built = query("SELECT * EXCEPT (email, phone), '' AS phone FROM d.open").writes[OUT]
    result = action(sql="SELECT email, phone, other FROM d.built", tables=Known(built=built))
    assert errors(result) == [("UNKNOWN_COLUMN", "email")]


def test_an_old_shard_may_have_a_column_that_its_wildcard_lacks():
    assert [len(query(f"SELECT gone FROM `d.events_{end}`").errors) for end in ("*", "20200101")] == [1, 0]


def test_a_nested_name_says_which_stored_field_it_could_have_meant():
    sql = (
        "WITH a AS (SELECT home AS h FROM d.buyers), b AS (SELECT h.* FROM a) SELECT h.town, street FROM a, b"
    )
    assert set(map(str, query(sql).unresolved)) == {"p.d.buyers.home.town", "p.d.buyers.home.street"}


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT secrez FROM d.orders PIVOT (SUM(total) FOR status IN ('secret'))",
        "SELECT *, 1 AS secret FROM d.orders PIVOT (SUM(total) FOR status IN ('secret'))",
        "SELECT * FROM d.orders PIVOT (SUM(total) FOR status IN ('secret', 'secret'))",
    ],
)
def test_a_name_that_pivot_made_of_a_literal_is_in_no_message(sql):
    result = query(sql)
    assert result.errors
    assert "secret" not in repr(result.errors + result.gaps)
