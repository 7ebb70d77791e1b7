"""The columns of BigQuery's own table functions, as its manual gives them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from dataform_catalog.lineage.resolving.values import CONSTANT, UNTRACED, Array, Rest, Row, Value
from dataform_catalog.names import fold
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.reader import read_expression
from dataform_catalog.sql.tokens import SqlError

_Columns = dict[str, Value]


class UnknownColumnsError(Exception):
    """The call alone does not tell the columns, as when an argument that names some is no literal."""


@dataclass(slots=True)
class Call:
    tables: list[Row]
    written: dict[str | int, s.Expression]
    """The scalar arguments, by name where they have one and else by position. Likewise their values."""
    values: dict[str | int, Value]
    column: Callable[[Row, str], Value]
    computed: Callable[[list[Value]], Value]
    """What the function makes of these inputs."""

    def table(self, at: int = 0) -> Row:
        if not -len(self.tables) <= at < len(self.tables):
            raise UnknownColumnsError
        return self.tables[at]

    def names(self, name: str, place: int = -1) -> list[str]:
        """The column names that an argument gives as literals."""
        return _strings(self.written.get(name) or self.written.get(place))

    def columns(self, name: str, place: int = -1, table: int = 0) -> _Columns:
        return {one: self.column(self.table(table), one) for one in self.names(name, place)}

    def inputs(self, name: str, place: int = -1) -> list[Value]:
        """Those columns in each of its tables."""
        return [self.column(table, one) for table in self.tables for one in self.names(name, place)]

    def scalar(self, name: str, place: int) -> list[Value]:
        return [value for key in (name, place) if (value := self.values.get(key))]

    def is_true(self, name: str) -> bool:
        """An argument, or an option in a STRUCT."""
        structs = [one for one in self.written.values() if isinstance(one, s.StructOf)]
        options = [item.expression for one in structs for item in one.fields if fold(item.name or "") == name]
        return any(
            isinstance(one, s.Constant) and one.text == "true" for one in (self.written.get(name), *options)
        )


def _strings(expression: s.Expression | None) -> list[str]:
    match expression:
        case None | s.Constant(text=None):
            return []
        case s.ArrayOf(elements):
            return [text for element in elements for text in _strings(element)[:1]]
        case s.StructOf([first, *_]):
            return _strings(first.expression)
        case s.Cast(operand):
            return _strings(operand)
        case s.Constant(str(text), "STRING"):
            return [text]
    raise UnknownColumnsError


def _each(names: str, value: Value = CONSTANT) -> _Columns:
    return dict.fromkeys(names.split(), value)


def _row(columns: _Columns, after: Row | None = None) -> Row:
    after = after or Row([], [])
    return Row([*after.names, *columns], [*after.values, *columns.values()], after.rests, after.tables)


def _changes(added: str, call: Call) -> Row:
    return _row(_each(added), call.table())


def _signed_urls(call: Call) -> Row:
    return _row({"signed_url": call.computed([call.column(call.table(), "uri")])}, call.table())


def _sessions(call: Call) -> Row:
    keys = call.inputs("range_column", 1) + call.inputs("partitioning_columns", 2)
    return _row({"session_range": call.computed(keys)}, call.table())


def _windows(call: Call) -> Row:
    return _row(
        _each("window_start window_end", call.computed(call.inputs("timestamp_column", 1))), call.table()
    )


def _gap_fill(call: Call) -> Row:
    keys = (
        call.columns("ts_column", 1)
        | call.columns("time_series_column")
        | call.columns("partitioning_columns", 3)
    )
    filled = call.columns("value_columns", 4)
    return _row(keys | filled) if filled else call.table()


def _search(call: Call) -> Row:
    searched = [
        *call.columns("column_to_search", 1).values(),
        *call.columns("lexical_search_columns").values(),
    ]
    if len(call.tables) == 1:
        searched += call.scalar("query_value", 2) + call.scalar("lexical_search_query_value", -1)
        return _row({"base": call.table(), "distance": call.computed(searched)})
    query, names = call.table(1), call.names("query_column_to_search", 3) or call.names("column_to_search", 1)
    is_only_column = len(query.values) == 1 and not query.rests
    searched += query.values if is_only_column else [call.column(query, name) for name in names]
    return _row({"query": query, "base": call.table(), "distance": call.computed(searched)})


def _features(call: Call) -> Row:
    """Its `feature_timestamp` is the time that was asked for, and not the stored one."""
    features, key = call.table(), "feature_timestamp"
    asked = [call.column(call.table(1), "time")] if len(call.tables) > 1 else call.scalar("time", 1)
    time = call.computed(asked)
    call.column(features, key)
    if key not in features.index:
        return _row({key: time}, features.without(frozenset({key})))
    values = [
        time if fold(name or "") == key else one
        for name, one in zip(features.names, features.values, strict=True)
    ]
    return Row(features.names, values, features.rests, features.tables)


def _series(call: Call) -> tuple[_Columns, Value, Value]:
    """A time series' ids as its last table has them, and what is computed from its times and its data."""
    ids = call.columns("id_cols", table=-1)
    return ids, call.computed(call.inputs("timestamp_col")), call.computed(call.inputs("data_col"))


def _forecast(call: Call) -> Row:
    ids, time, data = _series(call)
    if call.is_true("output_historical_time_series"):
        points = _each("time_series_type") | {"time_series_timestamp": time, "time_series_data": data}
    else:
        points = {"forecast_timestamp": time, "forecast_value": data}
    bounds = _each("prediction_interval_lower_bound prediction_interval_upper_bound", data)
    return _row(ids | points | _each("confidence_level") | bounds | _each("ai_forecast_status"))


def _anomalies(call: Call) -> Row:
    ids, _, data = _series(call)
    points = {
        name: call.computed([*call.columns(argument, table=-1).values()])
        for name, argument in (("time_series_timestamp", "timestamp_col"), ("time_series_data", "data_col"))
    }
    found = _each("is_anomaly lower_bound upper_bound anomaly_probability", data)
    return _row(ids | points | found | _each("ai_detect_anomalies_status"))


def _evaluation(call: Call) -> Row:
    ids, _, data = _series(call)
    errors = """mean_absolute_error mean_squared_error root_mean_squared_error mean_absolute_percentage_error
    symmetric_mean_absolute_percentage_error mean_absolute_scaled_error"""
    return _row(ids | _each(errors, data) | _each("ai_evaluate_status"))


def _decomposition(components: str, call: Call) -> Row:
    ids, time, data = _series(call)
    times, points = (
        dict.fromkeys(call.names("timestamp_col"), time),
        dict.fromkeys(call.names("data_col"), data),
    )
    return _row(ids | times | _each("time_series_type") | points | _each(components, data) | _each("status"))


def _change_points(call: Call) -> Row:
    ids, time, data = _series(call)
    metrics = _row(_each("avg min max stddev count", data))
    return _row(ids | _each("begin_timestamp end_timestamp", time) | {"metrics": metrics} | _each("status"))


def _correlation(call: Call) -> Row:
    dimensions = call.columns("dimension_cols")
    parts = _row({"dimension_col": CONSTANT, "dimension_value": call.computed([*dimensions.values()])})
    correlation = call.computed(call.inputs("target_col") + call.inputs("target_correlation_cols"))
    names, sizes = _each("target_col corr_col"), _each("segment_size segment_proportion")
    return _row({"segment": Array(parts)} | dimensions | names | {"correlation": correlation} | sizes)


def _key_drivers(call: Call) -> Row:
    dimensions, inputs = call.columns("dimension_cols"), call.inputs("interest_label_col")
    for metric in call.names("metric_col"):
        with suppress(SqlError):  # It is a column, or SUM of one.
            paths = [node for node in s.walk(read_expression(metric)) if isinstance(node, s.Path)]
            inputs += [call.column(call.table(), path.parts[0]) for path in paths]
    measures = """metric_interest metric_reference difference relative_difference unexpected_difference
    relative_unexpected_difference apriori_support contribution"""
    drivers = {"drivers": call.computed([*dimensions.values()])}
    return _row(drivers | dimensions | _each(measures, call.computed(inputs)))


def _generated(prompt: str, result: str, call: Call) -> Row:
    """The model decides what else it adds, so that can be picked by name, and a star leaves a gap."""
    if not call.tables:
        return Row.open(UNTRACED)  # The embeddings that a model has learnt.
    if prompt not in call.table().index and not call.table().rests:
        raise UnknownColumnsError  # It takes a model's features, or the files of an object table.
    made = Value([call.computed([call.column(call.table(), prompt)])], type_=None)
    if result == "ml_generate_text_result" and call.is_true("flatten_json_output"):
        result = "ml_generate_text_llm_result"
    is_new = fold(result) not in call.table().index
    return _row(_each(result, made) if is_new else {}, call.table()).among(Rest(made))


_GENERATORS = {
    "ML.GENERATE_TEXT": ("prompt", "ml_generate_text_result"),
    "AI.GENERATE_TEXT": ("prompt", "result"),
    "AI.GENERATE_TABLE": ("prompt", ""),
    "ML.GENERATE_EMBEDDING": ("content", "ml_generate_embedding_result"),
    "ML.GENERATE_TEXT_EMBEDDING": ("content", ""),
    "AI.GENERATE_EMBEDDING": ("content", "embedding"),
    "ML.TRANSLATE": ("text_content", "ml_translate_result"),
    "ML.UNDERSTAND_TEXT": ("text_content", ""),
}
KEEP_THEIR_INPUT = (
    *("ML.PREDICT", "ML.EXPLAIN_PREDICT", "ML.DETECT_ANOMALIES", "ML.RECONSTRUCTION_LOSS", "ML.RECOMMEND"),
    *("ML.ANNOTATE_IMAGE", "ML.TRANSCRIBE", "ML.PROCESS_DOCUMENT", *_GENERATORS),
)
FUNCTIONS: dict[str, Callable[[Call], Row]] = {
    "APPENDS": partial(_changes, "_CHANGE_TYPE _CHANGE_TIMESTAMP"),
    "CHANGES": partial(_changes, "_CHANGE_TYPE _CHANGE_TIMESTAMP _CHANGE_IS_FOR_UPDATE"),
    "EXTERNAL_OBJECT_TRANSFORM": _signed_urls,
    "RANGE_SESSIONIZE": _sessions,
    "TUMBLE": _windows,
    "GAP_FILL": _gap_fill,
    "VECTOR_SEARCH": _search,
    "AI.SEARCH": _search,
    "VECTOR_INDEX.STATISTICS": lambda call: Row.open(UNTRACED),
    "ML.FEATURES_AT_TIME": _features,
    "ML.ENTITY_FEATURES_AT_TIME": _features,
    "AI.FORECAST": _forecast,
    "AI.DETECT_ANOMALIES": _anomalies,
    "AI.EVALUATE": _evaluation,
    "ML.TREND": partial(_decomposition, "trend"),
    "ML.SEASONALITY": partial(_decomposition, "yearly quarterly monthly weekly daily"),
    "ML.DETECT_CHANGE_POINTS": _change_points,
    "ML.CORRELATION": _correlation,
    "AI.KEY_DRIVERS": _key_drivers,
    **{name: partial(_generated, *columns) for name, columns in _GENERATORS.items()},
}
