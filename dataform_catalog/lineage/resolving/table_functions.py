"""Calls in a FROM clause: BigQuery's own table functions here, and users' in `user_table_functions`."""

from contextlib import suppress
from dataclasses import dataclass

from dataform_catalog.diagnostics import Code, Span
from dataform_catalog.lineage.resolving import built_in_tables as built_in
from dataform_catalog.lineage.resolving.expressions import Expressions, ResolveQuery
from dataform_catalog.lineage.resolving.joins import ResolveTable, ResolveTableCall
from dataform_catalog.lineage.resolving.labels import Labels
from dataform_catalog.lineage.resolving.lookup import Lookup
from dataform_catalog.lineage.resolving.problems import Problems
from dataform_catalog.lineage.resolving.scope import Scope
from dataform_catalog.lineage.resolving.tables import ScriptTables
from dataform_catalog.lineage.resolving.usage import Usage
from dataform_catalog.lineage.resolving.values import UNTRACED, Hole, Relation, Rest, Row, Value
from dataform_catalog.names import TableName
from dataform_catalog.sql import syntax as s

_SUMMARIES = ("ML.DESCRIBE_DATA", "ML.TFDV_DESCRIBE", "ML.TFDV_VALIDATE", "ML.VALIDATE_DATA_DRIFT")
_GRAPHS = ("GRAPH_TABLE", "GRAPH_EXPAND")
_OTHERS = frozenset({*_SUMMARIES, *_GRAPHS, "EXTERNAL_QUERY"})


@dataclass(slots=True)
class TableFunctions:
    _query: ResolveQuery
    _table: ResolveTable
    _user_call: ResolveTableCall
    _expressions: Expressions
    _lookup: Lookup
    _tables: ScriptTables
    _usage: Usage
    _problems: Problems
    _labels: Labels

    def call(self, call: s.TableCall, scope: Scope, piped: Row | None) -> Relation:
        name = call.name.upper()
        takes_model = any(argument.model for argument in call.arguments)
        if not (takes_model or name in built_in.FUNCTIONS or name in _OTHERS):
            return self._user_call(call, scope, piped)
        with self._problems.doubting(name in _GRAPHS):  # A subquery may name the graph's variables.
            arguments = self._arguments(call, scope, piped)
        self._labels.clause(call, call.span)
        if function := built_in.FUNCTIONS.get(name):
            self._problems.doubt()  # Its options, or a later BigQuery, may give it other columns.
            with suppress(built_in.UnknownColumnsError):
                return Relation(function(arguments))
        self._usage.shown += arguments.tables
        if not arguments.tables and name.startswith(("ML.", "AI.")):
            return Relation(Row.open(UNTRACED))  # It tells of a model, and of no table.
        hole = self._unknown_columns(name, call.span)
        if arguments.tables and name in built_in.KEEP_THEIR_INPUT:
            return Relation(arguments.table().among(Rest(hole)))
        if name == "EXTERNAL_QUERY":
            self._usage.rows.append(hole)
        return Relation(Row.open(hole))

    def _arguments(self, call: s.TableCall, scope: Scope, piped: Row | None) -> built_in.Call:
        def column(table: Row, name: str) -> Value:
            if name.lower() not in table.index:
                self._problems.literal_names.update(name.lower().split("."))
            value: Value = table
            for part in name.split("."):
                value = self._lookup.field(value, part, call.span)
            self._usage.named.append(value)
            return value

        def computed(inputs: list[Value]) -> Value:
            return self._labels.label(Value(inputs), (call, inputs), call.span)

        found = built_in.Call([piped] if piped else [], {}, {}, column, computed)
        for place, argument in enumerate(call.arguments, start=len(found.tables)):
            key = argument.name or place
            if argument.model:
                self._use_model(argument.model.parts, argument.span)
            elif isinstance(argument.table, s.Path):
                found.tables.append(self._table(argument.table, scope).row)
            elif argument.table and _takes_scalar(call, key):
                found.values[key] = self._query(argument.table, scope).single()
            elif argument.table:
                found.tables.append(self._query(argument.table, scope).row)
            elif argument.value:
                found.written[key] = argument.value
                found.values[key] = self._expressions.value(argument.value, scope)
        if call.name.upper() == "GRAPH_EXPAND":
            with suppress(built_in.UnknownColumnsError):
                self._use_model(found.names("graph_name", 0), call.span)
        return found

    def _use_model(self, parts: list[str], span: Span) -> None:
        if isinstance(name := self._tables.full_name(".".join(parts), span), TableName):
            self._usage.models.add(name)

    def _unknown_columns(self, name: str, span: Span) -> Hole:
        if name == "EXTERNAL_QUERY":
            why = "come from another database, whose SQL is not analyzed"
        elif name in _GRAPHS:
            why = "come from a graph query, which is not analyzed"
        elif name in _SUMMARIES:
            why = "describe all the columns of its input"
        elif name in built_in.FUNCTIONS and name not in built_in.KEEP_THEIR_INPUT:
            why = "depend on arguments that are not literals"
        else:
            why = "depend on its model, which is not analyzed"
        places = self._problems.places
        message = f"The columns that {places.name(name, span)} gives at {places.of(span)} {why}."
        return Hole.at(span, Code.ROUTINE_NOT_ANALYZED, message, "They have no column lineage.")


def _takes_scalar(call: s.TableCall, key: str | int) -> bool:
    """Whether a subquery in this place gives one value, and not a table."""
    if isinstance(key, str):
        return key in ("query_value", "lexical_search_query_value", "time")
    return (call.name.upper(), key) in (("AI.SEARCH", 2), ("ML.FEATURES_AT_TIME", 1))
