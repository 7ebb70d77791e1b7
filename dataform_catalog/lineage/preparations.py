"""Lineage of a data preparation written in YAML: nodes that each take a source through a list of steps."""

from dataclasses import dataclass

import yaml
from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from dataform_catalog.diagnostics import Code, Diagnostic, Span
from dataform_catalog.lineage.resolving.resolver import Resolver
from dataform_catalog.lineage.resolving.script import OwnQuery
from dataform_catalog.lineage.result import UNKNOWN, Routines, TableEdge, Tables, Trace
from dataform_catalog.lineage.tracer import trace_statements
from dataform_catalog.names import TableName, fold
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.reader import read_expression
from dataform_catalog.sql.tokens import SqlError, is_too_long

_MAX_DEPTH = 100
_MAX_ALIASES = 50
"""Aliases multiply: a few thousand can stand for a billion steps."""


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, coerce_numbers_to_str=True)


class _Defaults(_Part):
    project: str | None = None
    dataset: str | None = None


class _Table(_Defaults):
    table: str


class _Join(_Part):
    left_node_id: str
    right_node_id: str


class _End(_Part):
    table: _Table | None = None
    node_id: str | None = None
    join: _Join | None = None


class _Expression(_Part):
    sql: str | None = None


class _Operation(_Part):
    column_name: str | None = None
    columns: list[str] = []
    expression: _Expression = _Expression()


class _Step(_Part):
    column_step: _Operation | None = None
    filter_step: _Operation | None = None
    drop_columns_step: _Operation | None = None
    keep_columns_step: _Operation | None = None


class _Node(_Part):
    id: str | None = None
    source: _End = _End()
    steps: list[_Step] | None = None
    destination: _End | None = None

    @property
    def inputs(self) -> list[str]:
        join = self.source.join
        return [join.left_node_id, join.right_node_id] if join else list(filter(None, [self.source.node_id]))


class _Configuration(_Part):
    defaults: _Defaults = _Defaults()


class _Preparation(_Part):
    nodes: list[_Node]
    configuration: _Configuration | None = None


class _NotTracedError(Exception):
    """Its text completes "The data preparation ..."."""


def trace_preparation(
    contents: str,
    tables: Tables,
    *,
    default_project: str,
    target: TableName,
    max_sql_bytes: int,
    formulas: bool = False,
    routines: Routines | None = None,
) -> Trace:
    """Each step is traced as a pipe operator. Where that cannot be done, the table edges remain."""
    try:
        preparation = _parse(contents, max_sql_bytes)
        return _Tracer(preparation, tables, default_project, max_sql_bytes, formulas, routines).trace(target)
    except _NotTracedError as why:
        return Trace(gaps=[Diagnostic(Code.SQL_NOT_ANALYZED, f"The data preparation {why}")])


def _parse(contents: str, max_bytes: int) -> _Preparation:
    if is_too_long([contents], max_bytes):
        raise _NotTracedError("is longer than limits.maxSqlBytes. Raise the limit to have it traced.")
    try:
        _check_shape(contents)
        return _Preparation.model_validate(yaml.safe_load(contents))
    except (yaml.YAMLError, ValueError, RecursionError):
        raise _NotTracedError("is not YAML with a list of nodes. Save it again in BigQuery Studio.") from None


def _check_shape(contents: str) -> None:
    depth = aliases = 0
    for event in yaml.parse(contents, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        aliases += isinstance(event, yaml.AliasEvent)
        if depth > _MAX_DEPTH or aliases > _MAX_ALIASES:
            raise _NotTracedError(
                f"nests deeper than {_MAX_DEPTH} levels or has more than {_MAX_ALIASES} YAML aliases. "
                "Save it again in BigQuery Studio."
            )


@dataclass
class _Tracer:
    preparation: _Preparation
    tables: Tables
    default_project: str
    max_sql_bytes: int
    formulas: bool
    routines: Routines | None

    def __post_init__(self) -> None:
        self._nodes = {node.id: node for node in self.preparation.nodes}

    def trace(self, target: TableName) -> Trace:
        return Trace.merged(self._trace_node(node, table) for node, table in self._destinations(target))

    def _destinations(self, target: TableName) -> list[tuple[_Node, TableName]]:
        nodes = self.preparation.nodes
        named = [
            (node, self._name(node.destination.table, target.dataset))
            for node in nodes
            if node.destination and node.destination.table
        ]
        if named:
            return named
        # The action's configuration names the table, and the last node fills it.
        feeding = {node_id for node in nodes for node_id in node.inputs}
        last = [node for node in nodes if node.id not in feeding]
        if len(last) != 1:
            raise _NotTracedError("has no destination. Add one.")
        return [(last[0], target)]

    def _name(self, table: _Table, last_resort: str | None = None) -> TableName:
        defaults = (self.preparation.configuration or _Configuration()).defaults
        if not (dataset := table.dataset or defaults.dataset or last_resort):
            raise _NotTracedError("names a table without its dataset. Add the dataset.")
        project = table.project or defaults.project or self.default_project
        return self.tables.look_up(TableName(project.lower(), dataset, table.table))[0]

    def _upstream(self, last: _Node) -> list[_Node]:
        """The node and all that feed it, nearest first."""
        found, seen = [last], {last.id}
        for node in found:
            if not (node.source.table or node.inputs) or not set(node.inputs) <= self._nodes.keys():
                raise _NotTracedError("has a node whose source is missing or of an unknown kind. Check it.")
            found += [self._nodes[node_id] for node_id in node.inputs if node_id not in seen]
            seen.update(node.inputs)
        return found

    def _trace_node(self, last: _Node, destination: TableName) -> Trace:
        trace = Trace()
        try:
            nodes = self._upstream(last)
            sources = [self._name(node.source.table) for node in nodes if node.source.table]
            trace.reads = {source: set() for source in sources}
            trace.table_edges = {
                TableEdge(source, destination) for source in sources if source != destination
            }
            if any(node.source.join for node in nodes):
                # How a join names the columns that both sides have is not published.
                raise _NotTracedError(
                    "has a join, so its columns were not traced. Save it as SQLX to have them."
                )
            if not sources:
                raise _NotTracedError("has nodes that feed each other in a circle. Check them.")
            steps = [step for node in reversed(nodes) for step in node.steps or ()]
            trace = Trace.merged([trace, self._trace_steps(sources[0], steps, destination)])
        except _NotTracedError as why:
            trace.gaps.append(
                Diagnostic(Code.SQL_NOT_ANALYZED, f"The data preparation {why}", target=destination)
            )
        trace.writes.setdefault(destination, UNKNOWN)
        return trace

    def _trace_steps(self, source: TableName, steps: list[_Step], destination: TableName) -> Trace:
        schema = self.tables.look_up(source)[1]
        if not schema.complete:
            # Without them, a step that replaces a column cannot be told from one that adds it.
            message = (
                f"The columns of {source} are not known, so the data preparation's columns were not traced. "
                "Make its metadata readable."
            )
            return Trace(
                gaps=[Diagnostic(Code.COLUMNS_UNAVAILABLE, message, target=destination, table=source)]
            )
        columns = {fold(column.name) for column in schema.columns}
        operators = [_operator(step, columns) for step in steps]
        span = _whole(str(source))
        query = s.Query(None, [s.Join(s.Path([span.sql], span=span), span=span)], operators, span=span)
        texts = [(f"step {number}", one.span.sql) for number, one in enumerate(operators, start=1)]
        resolver = Resolver(
            self.tables, self.routines, self.default_project, self.max_sql_bytes, self.formulas
        )
        return trace_statements([query], texts, OwnQuery(span.sql, destination), resolver)


def _operator(step: _Step, columns: set[str]) -> s.QueryOperator:
    """The pipe operator that does the same. Also brings `columns` up to date."""
    match step:
        case _Step(column_step=_Operation(column_name=str(name), expression=_Expression(sql=str(sql)))):
            span = _whole(sql)
            item = s.Item(_expression(sql), name, span=span)
            if fold(name) in columns:
                return s.Star(None, replaced=[item], span=span)
            columns.add(fold(name))
            return s.Extend(s.Select([item], span=span), span=span)
        case _Step(filter_step=_Operation(expression=_Expression(sql=str(sql)))):
            return s.Filter("WHERE", [_expression(sql)], span=_whole(sql))
        case _Step(drop_columns_step=_Operation(columns=[_, *_] as names)):
            columns.difference_update(map(fold, names))
            return s.Star(None, dropped=names, span=_whole(", ".join(names)))
        case _Step(keep_columns_step=_Operation(columns=[_, *_] as names)):
            columns.intersection_update(map(fold, names))
            kept = [s.Path([name], span=_whole(name)) for name in names]
            return s.Select([s.Item(one, one.parts[0], span=one.span) for one in kept], span=kept[0].span)
    raise _NotTracedError(
        "has a step of an unknown kind, so its columns were not traced. Save it as SQLX to have them."
    )


def _expression(sql: str) -> s.Expression:
    try:
        return read_expression(sql)
    except SqlError as error:
        raise _NotTracedError(f"has an expression that was not analyzed: {error.reason}. Check it.") from None


def _whole(text: str) -> Span:
    return Span(text, 0, len(text))
