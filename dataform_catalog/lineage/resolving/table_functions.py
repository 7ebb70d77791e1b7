"""The columns of BigQuery's table functions, as far as their definitions tell."""

from dataclasses import dataclass, field

from dataform_catalog.diagnostics import Code
from dataform_catalog.lineage.resolving.expressions import Expressions, ResolveQuery
from dataform_catalog.lineage.resolving.joins import ResolveTable
from dataform_catalog.lineage.resolving.labels import Labels
from dataform_catalog.lineage.resolving.lookup import Lookup
from dataform_catalog.lineage.resolving.problems import Problems
from dataform_catalog.lineage.resolving.scope import Scope
from dataform_catalog.lineage.resolving.usage import Usage
from dataform_catalog.lineage.resolving.values import (
    CONSTANT,
    TRANSFORMATION,
    UNTRACED,
    Hole,
    Relation,
    Rest,
    Row,
    Value,
)
from dataform_catalog.sql import syntax as s

_ADDED = {
    "APPENDS": ("_CHANGE_TYPE", "_CHANGE_TIMESTAMP"),
    "CHANGES": ("_CHANGE_TYPE", "_CHANGE_TIMESTAMP", "_CHANGE_IS_FOR_UPDATE"),
    "EXTERNAL_OBJECT_TRANSFORM": (),
}
# The input column that feeds whatever a function adds to its input. Options and the model decide what
# that is, so the added columns can be picked by name, and a star leaves a gap.
_PROMPTS = {
    **dict.fromkeys(("ML.GENERATE_TEXT", "AI.GENERATE_TEXT", "AI.GENERATE_TABLE"), "prompt"),
    **dict.fromkeys(
        ("ML.GENERATE_EMBEDDING", "ML.GENERATE_TEXT_EMBEDDING", "AI.GENERATE_EMBEDDING"), "content"
    ),
    **dict.fromkeys(("ML.TRANSLATE", "ML.UNDERSTAND_TEXT"), "text_content"),
}
_KEEP_THEIR_INPUT = frozenset(
    {"ML.PREDICT", "ML.EXPLAIN_PREDICT", "ML.DETECT_ANOMALIES", "ML.RECONSTRUCTION_LOSS", "ML.RECOMMEND"}
    | {"ML.ANNOTATE_IMAGE", "ML.TRANSCRIBE", "ML.PROCESS_DOCUMENT"}
)


@dataclass
class Arguments:
    """By name where they have one, and always by position."""

    tables: list[Row] = field(default_factory=list)
    written: dict[str | int, s.Expression] = field(default_factory=dict)

    def strings(self, name: str, place: int) -> list[str]:
        """The column names that an argument gives as literals."""
        return _strings(self.written.get(name) or self.written.get(place))


def _strings(expression: s.Expression | None) -> list[str]:
    if isinstance(expression, s.ArrayOf):
        return [text for element in expression.elements for text in _strings(element)[:1]]
    if isinstance(expression, s.StructOf) and expression.fields:
        return _strings(expression.fields[0].expression)
    if isinstance(expression, s.Constant) and expression.kind == "STRING" and expression.text:
        return [expression.text]
    return []


@dataclass(slots=True)
class TableFunctions:
    _query: ResolveQuery
    _table: ResolveTable
    _expressions: Expressions
    _lookup: Lookup
    _usage: Usage
    _problems: Problems
    _labels: Labels

    def call(self, call: s.TableCall, scope: Scope, piped: Row | None) -> Relation:
        arguments = Arguments([piped] if piped else [])
        for place, argument in enumerate(call.arguments, start=len(arguments.tables)):
            if isinstance(argument.table, s.Path):
                arguments.tables.append(self._table(argument.table, scope).row)
            elif argument.table:
                arguments.tables.append(self._query(argument.table, scope).row)
            elif argument.value:
                self._expressions.value(argument.value, scope)
                arguments.written[argument.name or place] = argument.value
        self._labels.clause(self._usage.rows, call, call.span)
        row = self._columns(call, arguments)
        if not row.rests:
            self._problems.doubt()  # Its options, or a later BigQuery, may give it other columns.
        return Relation(row)

    def _columns(self, call: s.TableCall, arguments: Arguments) -> Row:
        name, tables = call.name.upper(), arguments.tables

        def picked(row: Row, names: list[str]) -> list[Value]:
            with self._problems.doubting():
                values = [self._lookup.field(row, column.partition(".")[0], call.span) for column in names]
            self._usage.named += values
            return values

        def computed(inputs: list[Value]) -> Value:
            return self._labels.label(Value(inputs), (call, inputs), call.span)

        if not tables:
            is_about_model = name.startswith("ML.")
            return Row.open(UNTRACED) if is_about_model else self._stored(call)
        first = tables[0]
        if name in _ADDED:
            return _with(first, list(_ADDED[name]), [CONSTANT] * len(_ADDED[name]))
        if name == "RANGE_SESSIONIZE":
            keys = arguments.strings("range_column", 1) + arguments.strings("partitioning_columns", 2)
            return _with(first, ["session_range"], [computed(picked(first, keys))])
        if name == "GAP_FILL":
            keys = arguments.strings("ts_column", 1) + arguments.strings("partitioning_columns", 3)
            named = keys + (filled := arguments.strings("value_columns", 4))
            values = picked(first, named)
            return Row(list(named), values) if filled else first
        if name == "VECTOR_SEARCH":
            column = arguments.strings("column_to_search", 1)
            searched = picked(first, column)
            if len(tables) == 1:
                return Row(["base", "distance"], [first, computed(searched)])
            searched += picked(tables[1], arguments.strings("query_column_to_search", 3) or column)
            return Row(["query", "base", "distance"], [tables[1], first, computed(searched)])
        if name in _PROMPTS:
            added = Value(picked(first, [_PROMPTS[name]]), TRANSFORMATION, None)
            return first.among(Rest(self._labels.label(added, (call, added), call.span)))
        self._usage.shown += tables
        if not name.startswith(("ML.", "AI.")):
            return self._stored(call)
        message = (
            f"The columns that {name} computes at {self._problems.places.of(call.span)} depend on its model, "
            "which is not analyzed."
        )
        hole = Hole.at(call.span, Code.ROUTINE_NOT_ANALYZED, message, "They have table lineage only.")
        return first.among(Rest(hole)) if name in _KEEP_THEIR_INPUT else Row.open(hole)

    def _stored(self, call: s.TableCall) -> Row:
        message = (
            f"The table function {call.name} at {self._problems.places.of(call.span)} is not analyzed, "
            "so what it reads and returns is unknown."
        )
        remedy = "To trace it, write its query in the action or in a view."
        hole = Hole.at(call.span, Code.ROUTINE_NOT_ANALYZED, message, remedy)
        self._usage.rows.append(hole)
        return Row.open(hole)


def _with(row: Row, names: list[str | None], values: list[Value]) -> Row:
    return Row(row.names + names, row.values + values, row.rests, row.tables)
