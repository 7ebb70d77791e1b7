"""What a trace says of nested fields beyond the cases' edges: paths, indirect sources, reads and types."""

import pytest

from dataform_catalog.lineage import trace
from dataform_catalog.lineage.result import Schema
from dataform_catalog.sql.types import Column, parse_type

from .nested_queries import generated_case
from .tracing import OUT, Known, action, columns, gaps, query, script, short, table, trace_case


def fields(result):
    return set(map(short, result.field_edges))


def paths(result):
    return {
        (".".join(path.source), ".".join(path.target), path.copies)
        for paths in result.paths.values()
        for path in paths
    }


def test_field_edges_of_random_queries_agree_with_their_column_edges_whatever_schemas_are_known():
    for case in map(generated_case, range(100)):
        known, bare = (trace_case(case, tables=tables) for tables in (case["tables"], {}))
        assert (known.gaps, known.errors, bare.errors) == ([], [], []), case["sql"]
        for result in (known, bare):
            cut = {(source.column, target.column) for source, target in result.field_edges}
            assert cut == result.column_edges, case["sql"]


def test_a_struct_that_is_copied_whole_takes_one_path():
    leaves = ", ".join(f"f{number} INT64" for number in range(100))
    type_ = f"STRUCT<{', '.join(f's{number} STRUCT<{leaves}>' for number in range(100))}>"
    sql = "WITH a AS (SELECT * FROM d.t) SELECT IF(TRUE, big, NULL) big FROM a UNION ALL SELECT * FROM d.t"
    result = trace(sql, {"p.d.t": [{"name": "big", "type": type_}]}, default_project="p", target="p.d.out")
    assert paths(result) == {("", "", True)}
    assert len(result.field_edges) == 10_000


def test_only_the_part_whose_names_differ_is_taken_apart():
    result = query(
        "SELECT CAST((home, home) AS STRUCT<a STRUCT<city STRING, zip STRING>, "
        "b STRUCT<x STRING, y STRING>>) AS s FROM d.buyers"
    )
    assert paths(result) == {("", "a", True), ("city", "b.x", False), ("zip", "b.y", False)}


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT a.b.c AS x FROM d.open", ["open.a.b.c > out.x"]),
        ("SELECT e.b AS x FROM d.open o, UNNEST(o.a) e", ["open.a.b > out.x"]),
        ("SELECT s.b AS x FROM (SELECT LAG(a) OVER (ORDER BY 1) AS s FROM d.open)", ["open.a.b > out.x"]),
        ("SELECT STRUCT(a.b, STRUCT(c) AS d) AS x FROM d.open", ["open.a.b > out.x.b", "open.c > out.x.d.c"]),
        (
            "SELECT (SELECT value.n FROM UNNEST(a) WHERE key = 'k') AS x FROM d.open",
            ["open.a.value.n > out.x"],
        ),
        # The second struct is matched by position, and may call the field something else.
        ("SELECT COALESCE(a, b).c AS x FROM d.open", ["open.a.c > out.x", "open.b > out.x"]),
        ("SELECT a['k'].c AS x FROM d.open", ["open.a > out.x"]),
        ("UPDATE d.open t SET t.a.b = home.zip FROM d.buyers WHERE TRUE", ["buyers.home.zip > open.a.b"]),
        (
            "INSERT d.open (a) SELECT home FROM d.buyers",
            ["buyers.home.city > open.a", "buyers.home.zip > open.a"],
        ),
    ],
)
def test_without_a_type_a_path_ends_at_the_deepest_name_that_the_sql_gives(sql, expected):
    result = query(sql) if sql.startswith("SELECT") else script(sql)
    assert (fields(result), result.gaps) == (set(expected), [])


def test_the_fields_of_a_built_struct_are_known_to_the_next_action():
    built = query("SELECT STRUCT(a AS mail, STRUCT(b + 1 AS n) AS more) AS s FROM d.open").writes[OUT]
    assert str(built.columns[0].type) == "STRUCT<mail ?, more STRUCT<n _>>"
    result = action(sql="SELECT s.* FROM d.built", tables=Known(built=built))
    assert fields(result) == {"built.s.mail > out.mail", "built.s.more.n > out.more.n"}


@pytest.mark.parametrize(
    ("expression", "role"),
    [
        ("IF(status = 'x', total, 0)", "CONDITIONAL"),
        ("CASE status WHEN 'x' THEN total END", "CONDITIONAL"),
        ("ROUND(CASE WHEN LOWER(status) = 'x' THEN total END)", "CONDITIONAL"),
        ("NULLIF(CAST(total AS STRING), status)", "CONDITIONAL"),
        ("[total][OFFSET(LENGTH(status))]", "CONDITIONAL"),
        ("SUM(total) OVER (PARTITION BY status)", "WINDOW"),
        ("total + ROW_NUMBER() OVER (ORDER BY status)", "WINDOW"),
        ("ARRAY_AGG(total ORDER BY status)", "SORT"),
        ("ARRAY_AGG(STRUCT(total) ORDER BY status)", "SORT"),
        ("MAX_BY(total, status)", "SORT"),
        ("ANY_VALUE(total HAVING MIN status)", "SORT"),
    ],
)
def test_a_source_that_only_chooses_groups_or_orders_is_indirect(expression, role):
    result = query(f"WITH a AS (SELECT {expression} AS y FROM d.orders) SELECT y AS x FROM a")
    roles = {edge.source.name: {path.indirect for path in paths} for edge, paths in result.paths.items()}
    assert roles == {"total": {None}, "status": {role}}


def test_the_for_column_of_a_pivot_is_indirect():
    result = query(
        "SELECT * FROM (SELECT total, status FROM d.orders) PIVOT (SUM(total) FOR status IN ('a'))"
    )
    assert {edge.source.name for edge in result.column_edges if result.is_indirect(edge)} == {"status"}


@pytest.mark.parametrize(
    "expression", ["IF(total > 0, total, 0)", "total > 0", "COALESCE(total, 0)", "COUNTIF(total > 0)"]
)
def test_a_source_whose_value_is_carried_on_any_path_is_direct(expression):
    result = query(f"SELECT {expression} AS x FROM d.orders")
    assert [result.is_indirect(edge) for edge in result.column_edges] == [False]


@pytest.mark.parametrize(
    ("sql", "read"),
    [
        ("WITH a AS (SELECT home AS h FROM d.buyers) SELECT h.city FROM a", "home.city"),
        ("SELECT id FROM d.buyers WHERE home.zip = '1'", "id home.zip"),
        ("SELECT home, home.zip FROM d.buyers", "home home.zip"),
        ("SELECT home.zip FROM d.buyers WHERE home IS NULL", "home home.zip"),
        ("SELECT e.b FROM d.open o, UNNEST(o.a) e", "a.b"),
        ("SELECT COUNT(*) AS n FROM d.open o, UNNEST(o.a)", "a"),
    ],
)
def test_a_struct_that_is_only_taken_apart_is_not_read_whole(sql, read):
    assert {".".join(name.path) for name in query(sql).field_reads} == set(read.split())


def test_filters_are_the_fields_that_decide_the_rows():
    result = query(
        """WITH b AS (SELECT id, LOWER(home.city) AS city, home FROM d.buyers)
        SELECT b.home.zip, SUM(total) AS spent FROM d.orders o JOIN b ON b.id = o.buyer
        WHERE city = 'x' GROUP BY 1 ORDER BY spent"""
    )
    assert {f"{role} {'.'.join(name.path)}" for name, role in result.filters} == {
        *("JOIN id", "JOIN buyer", "FILTER home.city", "GROUP_BY home.zip", "SORT total")
    }


def test_an_array_that_is_unnested_decides_the_rows_unless_its_fields_are_used():
    result = query("SELECT e.b FROM d.open o, UNNEST(o.a) e, UNNEST(GENERATE_ARRAY(1, o.n))")
    assert [(name.path, role) for name, role in result.filters] == [(("n",), "JOIN")]


@pytest.mark.parametrize(
    ("expression", "type_"),
    [
        ("home", "STRUCT<city STRING, zip STRING>"),
        ("home.zip", "STRING"),
        ("tags[0]", "STRING"),
        ("STRUCT(id, home.city AS town)", "STRUCT<id INT64, town STRING>"),
        ("ARRAY_AGG(STRUCT<n NUMERIC>(id))", "ARRAY<STRUCT<n NUMERIC>>"),
        ("IF(id > 0, name, NULL)", "STRING"),
        ("SAFE_CAST(name AS DATE)", "DATE"),
        ("IFNULL(id, 0.5)", None),
        ("NULLIF(id, 0.5)", None),
        ("COALESCE(id, @x)", None),
        ("COALESCE(STRUCT(id), @x)", None),
        ("STRUCT(id, id + 1 AS next)", None),
        ("STRUCT(NULL AS nothing)", None),
        ("[]", None),
        ("DECIMAL '1.5'", "NUMERIC"),
        ("RANGE<DATE> '[2030-01-01, NULL)'", "RANGE<DATE>"),
        ("STRUCT(JSON '{}' AS j)", "STRUCT<j JSON>"),
        ("IF(TRUE, DATE '2030-01-01', CURRENT_DATETIME())", None),
        ("name || name", "STRING"),
        ("id || id", None),
        ("(SELECT id EXCEPT DISTINCT SELECT id FROM d.log)", "INT64"),
        ("(SELECT id EXCEPT DISTINCT SELECT total FROM d.orders)", None),
    ],
)
def test_a_type_is_certain_only_where_nothing_could_change_it(expression, type_):
    ((_, found),) = query(f"SELECT {expression} AS x FROM d.buyers").writes[OUT].columns
    assert (found if found and found.is_certain else None) == parse_type(type_)


@pytest.mark.parametrize(
    ("statement", "is_emptied"),
    [
        ("TRUNCATE TABLE t", True),
        ("DELETE t WHERE TRUE", True),
        ("DELETE FROM t WHERE 1 = 1", True),
        ("DELETE t WHERE 1 = 0", False),
        ("DELETE t WHERE a = a", False),
        ("IF @now THEN DELETE t WHERE TRUE; END IF", False),
    ],
)
def test_a_temp_table_that_is_emptied_loses_its_sources(statement, is_emptied):
    result = script(
        f"""CREATE TEMP TABLE t AS SELECT note AS a FROM d.log; {statement};
        INSERT t SELECT home.zip FROM d.buyers; CREATE TABLE d.out AS SELECT a FROM t"""
    )
    assert fields(result) - {"buyers.home.zip > out.a"} == (set() if is_emptied else {"log.note > out.a"})


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("UPDATE t SET a = NULL WHERE TRUE", "home.city>h.city home.zip>h.zip"),
        ("UPDATE t x SET x.a = h.zip, h.zip = a WHERE 1 = 1", "home.zip>a home.city>h.city name>h.zip"),
        ("UPDATE t SET a = LOWER(a), h = (a, 'x') WHERE TRUE", "name>a name>h.city"),
        ("UPDATE t SET h.CITY = '' WHERE TRUE; UPDATE t SET h.zip = a WHERE TRUE", "name>a name>h.zip"),
        ("UPDATE t SET a = '', h.zip = '' WHERE a = ''", "name>a home.city>h.city home.zip>h.zip"),
        ("UPDATE t SET a = '' FROM d.log WHERE TRUE", "name>a home.city>h.city home.zip>h.zip"),
        ("IF @now THEN UPDATE t SET h = NULL WHERE TRUE; END IF", "name>a home.city>h.city home.zip>h.zip"),
    ],
)
def test_an_update_of_every_row_replaces_the_sources_of_a_temp_table(statement, expected):
    result = script(
        f"""CREATE TEMP TABLE t AS SELECT name AS a, home AS h FROM d.buyers; {statement};
        CREATE TABLE d.out AS SELECT * FROM t"""
    )
    assert fields(result) == {f"buyers.{edge}".replace(">", " > out.") for edge in expected.split()}


def test_a_column_that_the_project_has_shown_settles_a_name_beside_an_array():
    sql = "SELECT timestamp FROM d.logs, UNNEST(arr) x"
    assert gaps(action(sql=sql))
    result = action(sql=sql, tables=Known(logs=Schema((Column("timestamp"),), complete=False)))
    assert (columns(result), result.gaps) == ({"logs.timestamp > out.timestamp"}, [])


def test_a_star_gives_the_columns_that_its_table_is_known_to_have():
    result = action(sql="SELECT * EXCEPT (b) FROM d.open", also_selects=["a", "b"])
    assert (columns(result), result.starred) == ({"open.a > out.a"}, {table("open")})


def test_the_newest_row_of_an_unknown_table_is_one_gap():
    result = query("SELECT ARRAY_AGG(e ORDER BY ts)[0].* FROM (SELECT -x AS k, * FROM d.open) e")
    assert columns(result) == {"open.x > out.k"}
    assert [gap.message.partition(",")[0] for gap in result.gaps] == ["The columns of p.d.open are not known"]


def test_the_star_of_an_assertion_reads_no_column():
    result = action(sql="SELECT * FROM d.orders WHERE total < 0; -- none", target=None, tests=True)
    assert result.reads == {table("orders"): {"total"}}
