"""A formula is the author's own text, and its digest changes only when the logic does."""

import random
from dataclasses import replace

import pytest

from dataform_catalog.lineage import trace_script
from dataform_catalog.lineage.formula import MAX_LENGTH
from dataform_catalog.lineage.tracer import ListedTables
from dataform_catalog.names import ColumnName, TableName
from dataform_catalog.sql.tokens import NUMBER, STRING

from .tracing import CASES, OUT, action, tokens


def traced(sql):
    return action(sql=sql, formulas=True, max_sql_bytes=1_000_000)


def formula(sql):
    return traced(sql).formulas[ColumnName(OUT, "x")]


def traced_case(case, sql=None, formulas=True):
    target = TableName.parse(case["target"]) if "target" in case else None
    options = {"default_project": "acme-analytics", "max_sql_bytes": 100_000, "formulas": formulas}
    return trace_script((), sql or case["sql"], (), ListedTables(case["tables"]), target=target, **options)


def all_formulas(result):
    return result.formulas | result.row_formulas


@pytest.mark.parametrize(
    ("sql", "lines"),
    [
        ("SELECT Round(total*1.2,  2) x FROM d.orders", ["Round(total*1.2,  2)"]),
        ("SELECT o.total AS x FROM d.orders o", ["o.total"]),
        ("SELECT * FROM (SELECT SUM(total) AS x FROM d.orders)", ["SUM(total)"]),
        (
            """WITH a AS (SELECT id, total - 1 AS net, status || '!' AS unused FROM d.orders),
            b AS (SELECT id, net, net * 2 AS twice FROM a) SELECT b.twice + id AS x FROM b""",
            ["b.twice + id", "twice = net * 2", "net = total - 1"],
        ),
        ("SELECT -n AS x FROM (SELECT total AS n FROM d.orders)", ["-n", "n = total"]),
        ("SELECT total + 1 AS x FROM d.orders UNION ALL SELECT id FROM d.log", ["total + 1", "id"]),
        (
            "SELECT ABS(id) AS x FROM (SELECT id FROM d.log UNION ALL SELECT -total FROM d.orders)",
            ["ABS(id)", "id = id", "id = -total"],
        ),
        (
            """DECLARE rate DEFAULT 0.2; CREATE TEMP TABLE t AS SELECT total * rate AS tax FROM d.orders;
            SELECT SUM(tax) AS x FROM t""",
            ["SUM(tax)", "tax = total * rate", "rate = 0.2"],
        ),
        (
            "SELECT s.n AS x FROM (SELECT STRUCT(net AS n) AS s FROM (SELECT -total AS net FROM d.orders))",
            ["s.n", "s = STRUCT(net AS n)", "net = -total"],
        ),
        ("SELECT UPPER(tag) AS x FROM d.buyers, UNNEST(tags) tag", ["UPPER(tag)"]),
        (
            "SELECT UPPER(w) AS x FROM d.buyers, UNNEST(SPLIT(name)) w",
            ["UPPER(w)", "w = UNNEST(SPLIT(name))"],
        ),
        (
            "SELECT (SELECT y FROM (SELECT id + 1 AS y)) AS x FROM d.log",
            ["(SELECT y FROM (SELECT id + 1 AS y))"],
        ),
        (
            "SELECT RANK() OVER w AS x FROM d.orders WINDOW w AS (ORDER BY total)",
            ["RANK() OVER w", "w = (ORDER BY total)"],
        ),
        (
            "SELECT * FROM d.orders PIVOT (SUM(total) FOR status IN ('paid' AS x))",
            ["SUM(total) FOR status IN ('paid')"],
        ),
        (
            "WITH a AS (SELECT MAX(id) AS top FROM d.log) SELECT (SELECT * FROM a) AS x",
            ["(SELECT * FROM a)", "top = MAX(id)"],
        ),
        (
            "WITH a AS (SELECT id, -id AS n FROM d.log) SELECT ARRAY(SELECT AS STRUCT * FROM a) AS x",
            ["ARRAY(SELECT AS STRUCT * FROM a)", "n = -id"],
        ),
        ("EXECUTE IMMEDIATE 'INSERT d.out (x) SELECT -?' USING 7", ["-?", "?1 = 7"]),
        (
            "CREATE TEMP TABLE t AS SELECT home x, name FROM d.buyers;"
            "UPDATE t SET x.zip = LOWER(name) WHERE TRUE; SELECT * FROM t",
            ["home", "x.zip = LOWER(name)"],
        ),
        ("FROM d.orders |> SET total = total / 2 |> SELECT total AS x", ["total", "total = total / 2"]),
        ("UPDATE d.out SET x = LOWER(name) FROM d.buyers WHERE TRUE", ["LOWER(name)"]),
        ("UPDATE d.out SET x.a = 1, x.b = name FROM d.buyers WHERE TRUE", ["x.a = 1", "x.b = name"]),
        (
            "DECLARE a, b INT64; SET (a, b) = (SELECT AS STRUCT 1, 2); SELECT b AS x",
            ["b", "b = (SELECT AS STRUCT 1, 2)._field_2"],
        ),
    ],
)
def test_a_formula_is_the_expression_and_then_what_it_rests_on(sql, lines):
    assert formula(sql).text(masked=False).split("\n") == lines


def test_a_field_of_a_large_struct_has_a_line_of_its_own_unless_it_is_only_passed_on():
    struct = "STRUCT(home.zip, LOWER(home.city) AS city, 1 AS a, 2 AS b, 3 AS c, 4 AS d)"
    found = formula(f"SELECT home.zip || home.city AS x FROM (SELECT {struct} AS home FROM d.buyers)")
    assert found.text(masked=False).split("\n")[1:] == [f"home = {struct}", "home.city = LOWER(home.city)"]


@pytest.mark.parametrize(("item", "first"), [("newest.*", "newest.x"), ("-newest.x AS x", "-newest.x")])
def test_a_field_of_a_whole_row_rests_on_that_column_alone(item, first):
    sql = f"""WITH t AS (SELECT -id AS k, total * 2 AS x, LOWER(status) AS other FROM d.orders),
    one AS (SELECT ARRAY_AGG(t ORDER BY k)[0] AS newest FROM t) SELECT {item} FROM (SELECT newest FROM one)"""
    assert set(formula(sql).text(masked=False).split("\n")) == {
        *(first, "newest = ARRAY_AGG(t ORDER BY k)[0]", "k = -id", "x = total * 2")
    }


def test_the_formula_of_rows_is_the_clauses_that_decide_them():
    result = traced(
        """WITH b AS (SELECT id, LOWER(name) AS low FROM d.buyers)
        SELECT (SELECT MAX(id) FROM d.log WHERE note = low) AS x
        FROM d.orders LEFT JOIN b ON b.id = buyer WHERE low != 'test' GROUP BY low"""
    )
    assert result.row_formulas[OUT].text(masked=True).split("\n") == [
        *(
            "FROM p.d.orders",
            "FROM p.d.buyers",
            "LEFT JOIN b ON b.id = buyer",
            "WHERE low != ?",
            "GROUP BY low",
        ),
        "low = LOWER(name)",
    ]


def test_a_formula_is_cut_though_each_cte_doubles_it():
    steps = "".join(f", c{n + 1} AS (SELECT a.x + b.x + {n} AS x FROM c{n} a, c{n} b)" for n in range(1000))
    text = formula(f"WITH c0 AS (SELECT id AS x FROM d.log){steps} SELECT * FROM c1000").text(masked=False)
    assert text.startswith("a.x + b.x + 999\nx = a.x + b.x + 998\n")
    assert (len(text), text[-1]) == (MAX_LENGTH, "…")


BASE = (
    "WITH o AS (SELECT buyer, total / 100 AS net FROM d.orders WHERE status = 'paid') "
    "SELECT b.name, SUM(o.net) AS x FROM o JOIN d.buyers b ON b.id = o.buyer GROUP BY b.name"
)


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("SUM(o.net)", "sum( /* all */ (`net`) )", ""),
        ("net", "amount", ""),
        (" b ON b.id = o.buyer GROUP BY b.name", " AS b ON id = buyer GROUP BY 1", ""),
        ("FROM o JOIN", "FROM (SELECT * FROM o) o INNER JOIN", ""),
        ("AS x FROM", "AS x, (SELECT MAX(id) FROM d.log WHERE id > 1) AS more FROM", ""),
        ("100", "1000", "x"),
        ("total /", "total *", "x"),
        ("SUM(", "SUM(DISTINCT ", "x"),
        ("'paid'", "'PAID'", "rows"),
        ("WHERE", "WHERE NOT", "rows"),
        ("JOIN", "LEFT JOIN", "rows"),
        ("SELECT buyer,", "SELECT id AS buyer,", "rows"),
        ("SELECT buyer,", "SELECT DISTINCT buyer,", "rows"),
        ("GROUP BY b.name", "GROUP BY ROLLUP (b.name)", "rows"),
        ("GROUP BY b.name", "GROUP BY b.name LIMIT 1", "rows"),
    ],
)
def test_a_digest_changes_with_the_logic_alone(old, new, changed):
    before, after = (all_formulas(traced(sql)) for sql in (BASE, BASE.replace(old, new)))
    differ = [key for key in before if before[key].digest != after[key].digest]
    assert ["rows" if key == OUT else key.name for key in differ] == changed.split()


def test_a_field_of_a_long_struct_has_a_line_of_its_own():
    fields = ", ".join(f"id + {number} AS f{number}" for number in range(300))
    text = formula(f"SELECT s.f299 AS x FROM (SELECT (SELECT AS STRUCT {fields}) AS s FROM d.log)").text(
        masked=False
    )
    assert text.startswith("s.f299\ns.f299 = id + 299\ns = (SELECT AS STRUCT id + 0 AS f0")


@pytest.mark.parametrize(
    ("sql", "start"),
    [
        ("SELECT s.* FROM (SELECT STRUCT({}) AS s FROM d.log)", "s.x\ns.x = -id\ns = STRUCT(id + 0 AS f0"),
        ("SELECT STRUCT({}).* FROM d.log", "-id"),
        ("SELECT AS VALUE STRUCT({}) FROM d.log", "-id"),
    ],
)
def test_a_star_over_a_long_struct_shows_each_field_its_own_expression(sql, start):
    fields = "".join(f"id + {number} AS f{number}, " for number in range(300))
    assert formula(sql.format(f"{fields}-id AS x")).text(masked=False).startswith(start)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT s.a AS x FROM (SELECT (SELECT AS STRUCT id AS a FROM d.log WHERE note = '{}') AS s)",
        "SELECT {} AS x FROM d.open, d.other",
        "SELECT (SELECT MAX({}) FROM UNNEST(items)) AS x FROM d.open",
        "DECLARE v DEFAULT '{}'; SELECT v AS x",
        "CREATE TEMP FUNCTION f() RETURNS STRING LANGUAGE js AS 'return {}'; SELECT f() AS x",
    ],
)
def test_a_change_to_anything_that_a_column_rests_on_changes_its_digest(sql):
    assert formula(sql.format("one")).digest != formula(sql.format("other")).digest


@pytest.mark.parametrize(
    "source",
    [
        "d.log one JOIN d.log other ON one.id = other.id",
        "d.open one, d.open other",
        "(SELECT MAX(id) AS id FROM d.log WHERE id > 1) one, (SELECT MAX(id) AS id FROM d.log) other",
        "d.open t, UNNEST(t.a) one, UNNEST(t.a) other",
    ],
)
def test_two_uses_of_one_table_are_told_apart(source):
    one, other = (formula(f"SELECT {alias}.id AS x FROM {source}") for alias in ("one", "other"))
    assert one.digest != other.digest


@pytest.mark.parametrize("form", ["STRUCT({})", "(SELECT AS STRUCT {})"])
def test_a_field_of_a_struct_changes_alone(form):
    sql = f"SELECT s AS x, s.a FROM (SELECT {form.format('id AS a, total + {} AS b')} AS s FROM d.orders)"
    (old, old_a), (new, new_a) = (traced(sql.format(number)).formulas.values() for number in (1, 2))
    assert [name for name in old.fields if old.fields[name].digest != new.fields[name].digest] == ["b"]
    assert (old.digest != new.digest, old_a.digest == new_a.digest) == (True, True)


@pytest.fixture(scope="module")
def results():
    return [(case, traced_case(case)) for case in CASES]


def test_every_written_column_has_a_formula_and_asking_for_them_changes_nothing_else(results):
    for case, result in results:
        assert all(result.formulas[edge.target].text(masked=False) for edge in result.column_edges), case[
            "id"
        ]
        plain = traced_case(case, formulas=False)
        assert set(result.gaps) == set(plain.gaps), case["id"]
        assert replace(result, formulas={}, row_formulas={}, gaps=plain.gaps) == plain, case["id"]


def rewritten(sql, change):
    parts, done = [], 0
    for key, start, end in tokens(sql):
        parts += [sql[done:start], change(key, sql[start:end])]
        done = end
    return "".join(parts)


def test_layout_comments_and_keyword_case_change_no_digest(results):
    def relaid(key, text):
        return f"\n {text.swapcase()} /* so */" if key in ("SELECT", "FROM", "AS", "WHERE", "CASE") else text

    for case, result in results:
        digests = [
            [one.digest for one in all_formulas(each).values()]
            for each in (result, traced_case(case, rewritten(case["sql"], relaid)))
        ]
        assert digests[0] == digests[1], case["id"]


STRINGS = ["'{}'", '"a\\"{}"', "r'\\d{}'", "b'{}'", "'''a'\n{}'''", 'rb"""{}"""', "'a' '{}'", "'-- {}'"]
NUMBERS = ["{}", "{}.5", ".{}", "{}e3", "0x{}"]
COMMENTS = ["/* {} */", "-- {}\n", "# it's {}\n"]
SECRET = "86420"


def test_dynamic_sql_that_is_one_string_is_masked_like_any_other():
    sql = "EXECUTE IMMEDIATE 'INSERT d.out (x) SELECT id + 1 FROM d.log'"
    assert formula(sql).text(masked=True) == "id + ?"


def test_a_whole_row_shows_no_name_that_pivot_made_of_a_literal():
    sql = "SELECT TO_JSON(p) AS x FROM d.orders PIVOT (SUM(total) FOR status IN ('secret', 'b' AS b)) p"
    assert formula(sql).text(masked=True) == "TO_JSON(p)\nb = SUM(total) FOR status IN (?)"


def test_no_literal_or_comment_survives_in_a_masked_formula():
    rng, shown = random.Random(0), 0

    def secret(key, text):
        if key in (STRING, NUMBER):
            return rng.choice(STRINGS if key == STRING else NUMBERS).format(SECRET)
        return f"{text}{rng.choice(COMMENTS).format(SECRET)}" if key in ",(" else text

    for case in CASES:
        for one in all_formulas(traced_case(case, rewritten(case["sql"], secret))).values():
            shown += SECRET in one.text(masked=False)
            assert SECRET not in one.text(masked=True), case["id"]
    assert shown > 500


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT DATE '{SECRET}-01-01' + INTERVAL {SECRET} DAY AS x",
        f"SELECT STRUCT(JSON '[{SECRET}]', NUMERIC '{SECRET}', RANGE<DATE> '[{SECRET}, NULL)') AS x",
        f"DECLARE v DEFAULT 's{SECRET}'; SELECT v AS x",
        f"EXECUTE IMMEDIATE 'INSERT d.out (x) SELECT id + {SECRET} FROM d.log'",
        f"EXECUTE IMMEDIATE 'INSERT d.out (x) SELECT @a' USING 's{SECRET}' AS a",
        f"DECLARE v DEFAULT 's{SECRET}'; EXECUTE IMMEDIATE 'INSERT d.out (x) SELECT ' || v || ' FROM d.open'",
        f"DECLARE v DEFAULT 's{SECRET}'; EXECUTE IMMEDIATE 'CREATE TEMP TABLE t AS SELECT -id AS ' || v || "
        "' FROM d.log'; EXECUTE IMMEDIATE 'INSERT d.out (x) SELECT ABS(' || v || ') FROM t'",
    ],
)
def test_typed_literals_variables_and_dynamic_sql_are_masked_too(sql):
    assert SECRET in formula(sql).text(masked=False)
    assert SECRET not in formula(sql).text(masked=True)
