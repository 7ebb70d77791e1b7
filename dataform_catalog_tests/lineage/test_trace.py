"""What a trace holds beside its edges: transformations, reads, writes, conditions and gaps."""

import subprocess
import sys
from pathlib import Path

import pytest

from dataform_catalog.diagnostics import Code
from dataform_catalog.lineage.result import Schema, Trace
from dataform_catalog.sql.types import Column, parse_type

from .tracing import OUT, Known, action, columns, gaps, query, reads, script, short, table, tables


@pytest.mark.parametrize(
    ("sql", "kind"),
    [
        ("SELECT total AS x FROM d.orders", "IDENTITY"),
        ("WITH a AS (SELECT (total) AS x FROM d.orders) SELECT * FROM a UNION ALL SELECT NULL", "IDENTITY"),
        ("SELECT s.total AS x FROM (SELECT STRUCT(total, id) AS s FROM d.orders)", "IDENTITY"),
        ("SELECT total AS x FROM d.orders GROUP BY total", "IDENTITY"),
        ("SELECT -total AS x FROM d.orders", "TRANSFORMATION"),
        ("SELECT CAST(total AS STRING) AS x FROM d.orders", "TRANSFORMATION"),
        ("SELECT STRUCT(total) AS x FROM d.orders", "TRANSFORMATION"),
        ("SELECT home.city AS x FROM d.buyers", "TRANSFORMATION"),
        ("SELECT x FROM d.buyers, UNNEST(tags) AS x", "TRANSFORMATION"),
        ("SELECT LAG(total) OVER (ORDER BY total) AS x FROM d.orders", "TRANSFORMATION"),
        ("SELECT total AS x FROM d.orders UNION ALL SELECT total + 1 FROM d.orders", "TRANSFORMATION"),
        ("SELECT ROUND(x) AS x FROM (SELECT SUM(total) AS x FROM d.orders)", "AGGREGATION"),
        ("SELECT SUM(total) OVER () AS x FROM d.orders", "AGGREGATION"),
        ("SELECT ARRAY_AGG(o LIMIT 1)[0].total AS x FROM d.orders o", "AGGREGATION"),
    ],
)
def test_the_greatest_transformation_on_any_path_holds(sql, kind):
    assert [found.name for found in query(sql).transformations.values()] == [kind]


@pytest.mark.parametrize(
    ("sql", "used"),
    [
        ("SELECT 1 AS x FROM d.orders WHERE total > 0 GROUP BY buyer ORDER BY MAX(ID)", "total buyer id"),
        ("WITH a AS (SELECT * FROM d.orders) SELECT id FROM a", "id"),
        ("WITH a AS (SELECT o.* FROM d.orders o) SELECT id FROM a", "id"),
        ("WITH a AS (SELECT id, total FROM d.orders) SELECT id FROM a", "id total"),
        ("WITH a AS (SELECT * EXCEPT (status) FROM d.orders) SELECT id FROM a", "id status"),
        ("WITH a AS (SELECT DISTINCT * FROM d.orders) SELECT id FROM a", "id buyer total status"),
        ("SELECT * FROM d.orders", "id buyer total status"),
        ("SELECT 1 AS x FROM d.orders o WHERE TO_JSON_STRING(o) != ''", "id buyer total status"),
        ("SELECT COUNT(*) AS x FROM d.orders", ""),
        ("SELECT EXISTS (SELECT * FROM d.orders) AS x", ""),
        ("SELECT o.id AS o FROM d.orders o GROUP BY o ORDER BY MAX(o.total)", "id total"),
        ("SELECT buyer AS total FROM d.orders ORDER BY total", "buyer"),
        ("SELECT note FROM d.log JOIN d.orders USING (id)", "id"),
        ("CREATE TEMP TABLE t AS SELECT * FROM d.orders; SELECT id FROM t", "id"),
    ],
)
def test_reads_are_the_columns_whose_rename_would_matter(sql, used):
    assert reads(query(sql))["orders"] == set(used.split())


def test_reads_include_the_target_and_merge_conditions():
    result = script(
        "MERGE d.log t USING d.orders s ON t.id = s.id "
        "WHEN MATCHED AND total > 0 THEN UPDATE SET note = status"
    )
    assert reads(result) == {"log": {"id"}, "orders": {"id", "total", "status"}}


def test_writes_have_a_type_only_where_it_is_certain():
    result = query("SELECT id, CAST(total AS decimal(9, 2)) AS t, total + 1 AS u, NULL AS n FROM d.orders")
    assert result.writes == {
        OUT: Schema(
            (Column("id", parse_type("INT64")), Column("t", parse_type("NUMERIC")), Column("u"), Column("n"))
        )
    }


def test_declared_columns_are_written_with_their_whole_types():
    result = script(
        "CREATE TABLE d.new (a STRING(9) NOT NULL, b ARRAY<STRUCT<c INT OPTIONS (description = 'x'), "
        "d DATE>>, PRIMARY KEY (a) NOT ENFORCED)"
    )
    expected = (Column("a", parse_type("STRING")), Column("b", parse_type("ARRAY<STRUCT<c INT64, d DATE>>")))
    assert result.writes == {table("new"): Schema(expected)}


def test_an_insert_gives_an_incomplete_schema():
    result = script("INSERT d.new (a) SELECT id FROM d.orders; UPDATE d.new SET b = 1 WHERE TRUE")
    assert result.writes == {table("new"): Schema((Column("a"), Column("b")), complete=False)}


def test_a_table_is_read_as_the_script_left_it():
    result = script(
        """CREATE OR REPLACE TABLE d.log AS SELECT total AS a, id AS gone FROM d.orders;
        ALTER TABLE d.log ADD COLUMN b INT64, DROP COLUMN gone;
        CREATE TABLE d.copy AS SELECT * FROM d.log"""
    )
    assert {edge for edge in columns(result) if "copy" in edge} == {"log.a > copy.a", "log.b > copy.b"}


def test_edges_follow_a_column_that_is_renamed_or_dropped_after_it_was_written():
    result = action(
        sql="SELECT * FROM d.log",
        after=["ALTER TABLE d.out RENAME COLUMN id TO a", "ALTER TABLE d.out DROP COLUMN note"],
    )
    assert columns(result) == {"log.id > out.a"}
    assert reads(result) == {"log": {"id", "note"}}


def test_a_table_that_is_built_and_then_swapped_in_has_its_last_name():
    result = script(
        """CREATE TABLE d.next AS SELECT id FROM d.orders UNION ALL SELECT id FROM d.log;
        ALTER TABLE d.log RENAME TO old; ALTER TABLE d.next RENAME TO log;
        INSERT d.log SELECT id FROM d.buyers"""
    )
    assert (columns(result), result.gaps) == ({"orders.id > log.id", "buyers.id > log.id"}, [])
    assert list(result.writes) == [table("log")]


def test_target_columns_are_spelled_as_the_schema_spells_them():
    result = action(sql="SELECT STATUS AS NOTE FROM d.orders", target=table("log"))
    assert columns(result) == {"orders.status > log.note"}


@pytest.mark.parametrize(("appends", "copied"), [(False, {"id"}), (True, {"id", "note"})])
def test_a_query_that_appends_leaves_its_target_s_columns(appends, copied):
    after = ["CREATE TABLE d.copy AS SELECT * FROM d.log"]
    result = action([], "SELECT id FROM d.orders", after, target=table("log"), appends=appends)
    assert {column.name for column in result.writes[table("copy")].columns} == copied


def test_shards_mean_their_wildcard_unless_they_are_listed():
    result = query(
        "SELECT kind FROM d.events_20250101 UNION ALL SELECT day FROM `d.events_2025*` "
        "UNION ALL SELECT old FROM d.events_1999 UNION ALL SELECT x FROM d.events_other"
    )
    assert tables(result) == {"events_* > out", "events_1999 > out", "events_other > out"}


def test_a_whole_quoted_path_qualifies_a_column():
    result = query("SELECT `p.d.orders`.id FROM `p.d.orders`")
    assert (columns(result), result.gaps) == ({"orders.id > out.id"}, [])


def test_only_real_tables_are_looked_up():
    known = Known()
    result = action(
        ["CREATE TEMP TABLE t AS SELECT 1 AS a", "CREATE MODEL d.m AS SELECT id FROM d.log"],
        """WITH c AS (SELECT t.a FROM t, _SESSION.t AS u)
        SELECT 1 AS x FROM c, d.INFORMATION_SCHEMA.TABLES, `region-eu`.INFORMATION_SCHEMA.JOBS, d.__TABLES__,
        ML.WEIGHTS(MODEL d.m)""",
        tables=known,
    )
    assert (sorted(name.name for name in known.asked), result.gaps) == (["log", "out"], [])


def test_the_parts_of_an_action_are_one_script():
    result = action(
        ["DECLARE v DEFAULT (SELECT MAX(total) FROM d.orders) -- no semicolon", "IF v > 0 THEN", "BEGIN"],
        "SELECT v AS x -- nor here",
        ["END;", "END IF; INSERT d.log (id) SELECT x FROM d.out"],
    )
    assert (columns(result), result.gaps) == ({"orders.total > out.x", "out.x > log.id"}, [])
    assert set(map(short, result.conditional)) == {"orders > out", "orders.total > out.x"}


@pytest.mark.parametrize(
    ("form", "is_conditional"),
    [
        ("BEGIN {}; END", False),
        ("BEGIN {}; EXCEPTION WHEN ERROR THEN SELECT 1; END", False),
        ("BEGIN SELECT 1; EXCEPTION WHEN ERROR THEN {}; END", True),
        ("IF TRUE THEN SELECT 1; ELSE {}; END IF", True),
        ("CASE 1 WHEN 1 THEN {}; END CASE", True),
        ("again: WHILE TRUE DO {}; END WHILE again", True),
        ("FOR r IN (SELECT 1) DO {}; END FOR", True),
        ("IF TRUE THEN {0}; END IF; {0}", False),
        ("IF TRUE THEN EXECUTE IMMEDIATE '{}'; END IF", True),
    ],
)
def test_an_edge_is_conditional_when_every_write_of_it_is(form, is_conditional):
    result = script(form.format("INSERT d.log (id) SELECT id FROM d.orders"))
    assert columns(result) == {"orders.id > log.id"}
    assert result.conditional == (result.table_edges | result.column_edges if is_conditional else set())


def test_a_handler_sees_every_value_that_its_block_assigned():
    result = script(
        """DECLARE v STRING;
        BEGIN SET v = (SELECT status FROM d.orders); SET v = (SELECT name FROM d.buyers);
        EXCEPTION WHEN ERROR THEN INSERT d.log (note) VALUES (v); END;
        INSERT d.after (v) VALUES (v)"""
    )
    assert columns(result) == {"orders.status > log.note", "buyers.name > log.note", "buyers.name > after.v"}


def test_a_loop_feeds_its_values_back():
    result = script(
        """DECLARE a, b, c INT64;
        LOOP INSERT d.log (id) VALUES (a);
        SET a = b; SET b = c; SET c = (SELECT id FROM d.orders); END LOOP"""
    )
    assert (columns(result), tables(result)) == ({"orders.id > log.id"}, {"orders > log"})


def test_a_variable_ends_with_its_block():
    assert columns(query("BEGIN DECLARE x INT64; END; SELECT x FROM d.open")) == {"open.x > out.x"}


def test_names_follow_a_constant_default_dataset():
    result = query("SET @@dataset_project_id = 'q'; SET @@dataset_id = 'e'; SELECT a FROM t")
    assert columns(result) == {"q.e.t.a > out.a"}
    assert gaps(query("SET @@dataset_id = @x; SELECT a FROM t")) == [(Code.UNRESOLVED_PARAMETER, "out")]
    assert gaps(query("SELECT a FROM t")) == [(Code.TABLE_NOT_FOUND, "out")]


@pytest.mark.parametrize(
    "text",
    [
        "'INSERT d.log (id) SELECT id FROM ' || source",
        "CONCAT('INSERT d.log (id) ', 'SELECT id FROM ', source)",
        "FORMAT('INSERT d.log (id) SELECT id + %d FROM %s WHERE status = %T', 2, source, 'x')",
        "REPLACE('INSERT d.log (id) SELECT id FROM #', '#', source)",
        "'INSERT d.log (id) SELECT id FROM d.' || SPLIT(source, '.')[OFFSET(1)]",
        "'INSERT d.log (id) VALUES (@a)' USING (SELECT MAX(id) FROM d.orders) AS a",
        "'INSERT d.log (note, id) VALUES (?, ?)' USING 'x', (SELECT MAX(id) FROM d.orders)",
        "'SELECT MAX(id) FROM d.orders' INTO n; INSERT d.log (id) VALUES (n)",
    ],
)
def test_dynamic_sql_built_from_constants_is_traced(text):
    result = script(f"DECLARE source DEFAULT 'd.orders'; DECLARE n INT64; EXECUTE IMMEDIATE {text}")
    assert (columns(result), result.gaps) == ({"orders.id > log.id"}, [])


def test_dynamic_sql_is_traced_for_each_text_that_branches_leave():
    result = script(
        """DECLARE source DEFAULT 'orders'; IF @x THEN SET source = 'buyers'; END IF;
        EXECUTE IMMEDIATE 'INSERT d.log (id) SELECT id FROM d.' || source"""
    )
    assert columns(result) == {"orders.id > log.id", "buyers.id > log.id"}
    assert result.conditional >= result.column_edges


@pytest.mark.parametrize(
    "sql",
    [
        "SET s = (SELECT note FROM d.log); EXECUTE IMMEDIATE s",
        "EXECUTE IMMEDIATE FORMAT('SELECT %s', CURRENT_DATE())",
        "LOOP EXECUTE IMMEDIATE s; SET s = s || '0'; END LOOP",
        "EXECUTE IMMEDIATE 'SELECT note FROM d.log' INTO s; EXECUTE IMMEDIATE s",
    ],
)
def test_other_dynamic_sql_is_a_gap_of_any_table(sql):
    assert gaps(script(f"DECLARE s DEFAULT 'SELECT 1'; {sql}")) == [(Code.UNRESOLVED_PARAMETER, None)]


def test_a_stored_routine_gives_no_flow_and_its_call_a_gap():
    result = script("CREATE PROCEDURE d.p() BEGIN INSERT d.log (id) SELECT id FROM d.orders; END; CALL d.p()")
    assert (result.table_edges, gaps(result)) == (set(), [(Code.ROUTINE_NOT_ANALYZED, None)])


def test_a_stored_table_function_hides_its_own_columns_only():
    result = query("SELECT o.id, f.x FROM d.orders o, d.f(1) f")
    assert (columns(result), gaps(result)) == ({"orders.id > out.id"}, [(Code.ROUTINE_NOT_ANALYZED, "out")])


def test_an_export_names_the_columns_it_reads_and_not_its_destination():
    (gap,) = script(
        "EXPORT DATA OPTIONS (uri = 'gs://secret/*') AS SELECT id FROM d.orders WHERE total > 0"
    ).gaps
    assert gap.code is Code.DATA_EXPORTED
    assert "p.d.orders.id, p.d.orders.total" in gap.message
    assert "secret" not in gap.message


@pytest.mark.parametrize(
    "sql",
    [
        "GRANT `roles/x` ON TABLE d.log TO 'user:a@example.com'",
        "ALTER TABLE d.log SET OPTIONS (description = 'x'), ADD PRIMARY KEY (id) NOT ENFORCED",
        "ALTER MATERIALIZED VIEW d.v SET OPTIONS (enable_refresh = true)",
        "DROP TABLE IF EXISTS d.log; DROP TABLE FUNCTION d.f; TRUNCATE TABLE d.log",
        "CREATE SCHEMA IF NOT EXISTS e OPTIONS (location = 'EU')",
        "CREATE SEARCH INDEX i ON d.log (ALL COLUMNS)",
        "CREATE ROW ACCESS POLICY r ON d.log GRANT TO ('x') FILTER USING (id > 0)",
        "CREATE EXTERNAL TABLE d.e WITH CONNECTION `eu.c` OPTIONS (uris = ['gs://x'])",
        "CREATE TABLE FUNCTION d.f(x INT64) AS SELECT * FROM d.orders",
        "ASSERT (SELECT COUNT(*) FROM d.log) > 0 AS 'empty'; RAISE USING MESSAGE = 'x'",
        "BEGIN; COMMIT; BEGIN TRANSACTION; ROLLBACK TRANSACTION",
        "LOAD DATA OVERWRITE d.log FROM FILES (format = 'CSV', uris = ['gs://x'])",
        "CALL BQ.REFRESH_MATERIALIZED_VIEW('d.v'); SET @@query_label = 'a:b'",
    ],
)
def test_a_statement_without_lineage_gives_no_gap(sql):
    result = script(sql)
    assert (result.table_edges, result.gaps) == (set(), [])


def test_merged_traces_keep_the_strongest_claim():
    first = script(
        "IF TRUE THEN INSERT d.new (a, b) SELECT SUM(id), MAX(total) FROM d.orders; END IF; CALL d.p()"
    )
    second = script("INSERT d.new (a) SELECT id FROM d.orders WHERE buyer > 0; CALL d.p()")
    merged = Trace.merged([first, second])
    assert set(map(short, merged.conditional)) == {"orders.total > new.b"}
    assert {kind.name for kind in merged.transformations.values()} == {"AGGREGATION"}
    assert reads(merged) == {"orders": {"id", "total", "buyer"}}
    assert (merged.writes, merged.gaps) == (first.writes, first.gaps)
    assert reads(first) == {"orders": {"id", "total"}}


def test_the_tracer_imports_neither_dagster_nor_google_nor_pydantic():
    code = "import sys, dataform_catalog.lineage; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"dagster", "pydantic", "google.auth", "google.api_core"} & set(loaded.split())


def test_the_example_in_the_docs_runs():
    page = (Path(__file__).parents[2] / "docs" / "lineage.md").read_text(encoding="utf-8")
    names = {}
    exec(page.split("```python")[1].split("```")[0], names)
    assert names["result"].column_edges
