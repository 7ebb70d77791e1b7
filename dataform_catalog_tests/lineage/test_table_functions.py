"""BigQuery's own table functions, graphs and lakehouse names, as its manual describes them."""

import pytest

from dataform_catalog.diagnostics import Code
from dataform_catalog.names import TableName

from .tracing import OUT, action, columns, gaps, query, reads, script, table, tables

SERIES = "data_col => 'total', timestamp_col => 'status', id_cols => ['buyer']"
FEATURES = "(SELECT id AS entity_id, total, status AS feature_timestamp FROM d.orders)"


def sources(result):
    """Each column that is written, in order, with the columns that feed it."""
    edges = [(edge.target.name, edge.source.name) for edge in sorted(result.column_edges)]
    names = [column.name for column in result.writes[OUT].columns]
    return " ".join("<".join([name, *(source for to, source in edges if to == name)]) for name in names)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (
            f"AI.FORECAST(TABLE d.orders, {SERIES})",
            "buyer<buyer forecast_timestamp<status forecast_value<total confidence_level "
            "prediction_interval_lower_bound<total prediction_interval_upper_bound<total ai_forecast_status",
        ),
        (
            f"AI.FORECAST(TABLE d.orders, {SERIES}, output_historical_time_series => TRUE) |> DROP buyer",
            "time_series_type time_series_timestamp<status time_series_data<total confidence_level "
            "prediction_interval_lower_bound<total prediction_interval_upper_bound<total ai_forecast_status",
        ),
        (
            "AI.DETECT_ANOMALIES((SELECT id v, note t FROM d.log), (SELECT total v, status t FROM d.orders), "
            "data_col => 'v', timestamp_col => 't') |> SELECT time_series_data, is_anomaly",
            "time_series_data<total is_anomaly<id<total",
        ),
        (
            f"AI.EVALUATE(TABLE d.orders, TABLE d.orders, {SERIES}) |> SELECT buyer, mean_squared_error",
            "buyer<buyer mean_squared_error<total",
        ),
        (
            "d.log |> CALL ML.TREND(data_col => 'id', timestamp_col => 'note')",
            "note<note time_series_type id<id trend<id status",
        ),
        (
            f"ML.DETECT_CHANGE_POINTS(TABLE d.orders, {SERIES}) |> SELECT end_timestamp, metrics.max",
            "end_timestamp<status max<total",
        ),
        (
            "ML.CORRELATION(TABLE d.orders, target_col => 'total', target_correlation_cols => 'id', "
            "dimension_cols => ['status']) |> DROP segment_size, segment_proportion",
            "segment<status status<status target_col corr_col correlation<id<total",
        ),
        (
            "AI.KEY_DRIVERS(TABLE d.orders, metric_col => 'SUM(total)', dimension_cols => ['status'], "
            "interest_label_col => 'id') |> SELECT drivers, status, difference",
            "drivers<status status<status difference<id<total",
        ),
        (f"ML.FEATURES_AT_TIME({FEATURES})", "entity_id<id total<total feature_timestamp"),
        (
            f"ML.ENTITY_FEATURES_AT_TIME({FEATURES}, (SELECT id AS entity_id, note AS time FROM d.log))",
            "entity_id<id total<total feature_timestamp<note",
        ),
        (
            "AI.SEARCH(TABLE d.log, 'note', (SELECT MAX(name) FROM d.buyers)) |> SELECT base.id, distance",
            "id<id distance<name<note",
        ),
        (
            "VECTOR_SEARCH(TABLE d.log, 'note', query_value => (SELECT MAX(name) FROM d.buyers))",
            "base<id<note distance<name<note",
        ),
        (
            "VECTOR_SEARCH(TABLE d.log, 'note', (SELECT name FROM d.buyers))",
            "query<name base<id<note distance<name<note",
        ),
        (
            "TUMBLE(TABLE d.log, 'note', INTERVAL 5 MINUTE)",
            "id<id note<note window_start<note window_end<note",
        ),
        (
            "EXTERNAL_OBJECT_TRANSFORM((SELECT note AS uri FROM d.log), ['SIGNED_URL'])",
            "uri<note signed_url<note",
        ),
    ],
)
def test_a_function_gives_the_columns_that_the_manual_lists(call, expected):
    result = query(f"FROM {call}")
    assert (sources(result), result.gaps) == (expected, [])


def test_a_star_over_generated_text_has_the_result_and_a_gap_for_what_the_model_adds():
    call = (
        "ML.GENERATE_TEXT(MODEL d.m, (SELECT note AS prompt FROM d.log), STRUCT(TRUE AS flatten_json_output))"
    )
    result = query(f"SELECT * FROM {call}")
    assert columns(result) == {"log.note > out.prompt", "log.note > out.ml_generate_text_llm_result"}
    assert (gaps(result), result.models) == ([(Code.COLUMNS_UNAVAILABLE, "out")], {table("m")})


@pytest.mark.parametrize(
    ("call", "why"),
    [
        ("AI.FORECAST(TABLE d.orders, data_col => 'total', id_cols => SPLIT('a'))", "not literals"),
        ("ML.GENERATE_EMBEDDING(MODEL d.m, TABLE d.orders)", "its model"),
        ("ML.DESCRIBE_DATA(TABLE d.orders)", "all the columns"),
    ],
)
def test_columns_that_the_call_does_not_tell_are_a_gap(call, why):
    result = query(f"SELECT x FROM {call}")
    assert (tables(result), columns(result)) == ({"orders > out"}, set())
    assert [why in gap.message for gap in result.gaps] == [True]


def test_a_column_named_by_a_literal_reaches_no_message():
    (gap,) = query("SELECT forecast_value FROM AI.FORECAST(TABLE d.orders, data_col => 'secret')").gaps
    assert (gap.code, "secret" in gap.text) == (Code.UNRESOLVED_COLUMN, False)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT name FROM GRAPH_TABLE(d.g MATCH (a:Person)-[e {k: 1}]->{1, 3}(b) RETURN b.name)",
        "GRAPH d.g MATCH (a) RETURN a.name NEXT RETURN name",
        "SELECT name FROM GRAPH_EXPAND('d.g')",
        "SELECT ARRAY { GRAPH d.g MATCH (a {k: 1}) RETURN a.name } AS names",
        "SELECT 1 IN { GRAPH d.g MATCH (a) RETURN a.id } AS x WHERE EXISTS { GRAPH d.g MATCH (a) RETURN a }",
    ],
)
def test_a_graph_query_uses_its_graph_and_no_table(sql):
    result = query(sql)
    assert (result.models, result.reads) == ({table("g")}, {})
    assert gaps(result) == [(Code.ROUTINE_NOT_ANALYZED, "out")]


@pytest.mark.parametrize(
    ("sql", "read"),
    [
        (
            "CREATE PROPERTY GRAPH d.g NODE TABLES (d.log KEY (id), d.buyers AS b KEY (id) NO PROPERTIES) "
            "EDGE TABLES (d.orders KEY (id) SOURCE KEY (buyer) REFERENCES b (id) "
            "LABEL Bought PROPERTIES (status AS s, MEASURE(SUM(total)) AS spend))",
            {"log": {"id", "note"}, "buyers": {"id"}, "orders": {"id", "buyer", "status", "total"}},
        ),
        (
            "CREATE MODEL d.m OPTIONS (model_type = 'ARIMA_PLUS') "
            "AS (training_data AS (SELECT total FROM d.orders), custom_holiday AS (FROM d.log))",
            {"orders": {"total"}, "log": {"id", "note"}},
        ),
        ("CREATE SEARCH INDEX i ON d.log (ALL COLUMNS)", {"log": set()}),
        ("CREATE VECTOR INDEX i ON d.log (note) STORING (id) OPTIONS (a = 1)", {"log": {"id", "note"}}),
        (
            "CREATE ROW ACCESS POLICY p ON d.orders GRANT TO ('user:a') "
            "FILTER USING (buyer IN (SELECT id FROM d.buyers WHERE name = SESSION_USER()))",
            {"orders": {"buyer"}, "buyers": {"id", "name"}},
        ),
    ],
)
def test_what_is_built_on_tables_reads_them_and_writes_none(sql, read):
    result = script(sql)
    assert (reads(result), result.writes, result.gaps, result.errors) == (read, {}, [], [])


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("`my-p.lake-1.sales.t`", ("my-p", "lake-1.sales", "t")),
        ("my-p.lake.sales.t", ("my-p", "lake.sales", "t")),
        ("`my-p`.`lake.sales`.t", ("my-p", "lake.sales", "t")),
        ("`example.com:p.sales.t`", ("example.com:p", "sales", "t")),
        ("`example.com:p.lake.sales.t`", ("example.com:p", "lake.sales", "t")),
    ],
)
def test_a_catalog_and_namespace_are_the_dataset(written, meant):
    result = script(
        f"INSERT {written} (x) SELECT id FROM d.log; CREATE TABLE d.out AS SELECT t.y FROM {written}"
    )
    assert result.table_edges == {(table("log"), TableName(*meant)), (TableName(*meant), OUT)}


def test_sql_within_a_graph_query_reads_its_tables():
    graph = (
        "GRAPH_TABLE(d.g MATCH (a) FILTER a.id IN (SELECT id FROM d.log WHERE note = a.n) RETURN a.id AS k)"
    )
    result = query(f"SELECT total FROM d.orders JOIN {graph} ON k = buyer")
    assert (reads(result)["log"], tables(result)) == ({"id", "note"}, {"orders > out", "log > out"})
    assert result.errors == []


def test_the_columns_of_paths_are_known_even_if_those_of_the_files_are_not():
    result = query("CREATE EXTERNAL TABLE d.files WITH PARTITION COLUMNS (dt DATE); SELECT * FROM d.files")
    assert (columns(result), gaps(result)) == ({"files.dt > out.dt"}, [(Code.COLUMNS_UNAVAILABLE, "out")])


@pytest.mark.parametrize(("how", "names"), [("INTO", {"id", "note"}), ("OVERWRITE", {"note"})])
def test_a_load_that_overwrites_replaces_the_columns(how, names):
    result = query(f"LOAD DATA {how} d.log (note STRING) FROM FILES (uris = ['gs://a']); SELECT * FROM d.log")
    assert {target.name for _, target in result.column_edges} == names


@pytest.mark.parametrize("paths", ["", "WITH PARTITION COLUMNS (dt DATE)", "WITH PARTITION COLUMNS"])
def test_a_load_into_a_table_keeps_the_columns_that_the_script_gave_it(paths):
    create = "CREATE TABLE IF NOT EXISTS d.files (sku STRING, dt DATE)"
    loaded = action([create, f"LOAD DATA INTO d.files FROM FILES (uris = ['gs://a']) {paths}"])
    assert loaded.writes == action([create]).writes


def test_columns_that_the_paths_of_files_decide_are_not_lost_in_silence():
    create = "CREATE EXTERNAL TABLE d.files (sku STRING) WITH PARTITION COLUMNS OPTIONS (format = 'CSV')"
    named, starred = (query(f"{create}; SELECT {items} FROM d.files") for items in ("sku, dt", "*"))
    assert (columns(named), named.gaps) == ({"files.sku > out.sku", "files.dt > out.dt"}, [])
    assert gaps(starred) == [(Code.COLUMNS_UNAVAILABLE, "out")]
