"""CREATE of routines, models, property graphs, indexes and policies. That of tables is in `tables`."""

from dataform_catalog.sql import commands as c
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql import tables
from dataform_catalog.sql.statements import TEMPORARY, StatementParser, reading
from dataform_catalog.sql.tokens import NOT_NAMES
from dataform_catalog.sql.types import Type, read_type

_QUALIFIERS = frozenset(
    {*TEMPORARY, "MATERIALIZED", "EXTERNAL", "SNAPSHOT", "AGGREGATE", "SEARCH", "VECTOR", "UNIQUE"}
)
_WITHOUT_LINEAGE = frozenset({"SCHEMA", "CAPACITY", "RESERVATION", "ASSIGNMENT", "CONNECTION", "DATA_POLICY"})


def create(parser: StatementParser) -> c.Statement:
    """Starts after the word CREATE. For a procedure in SQL, it stops at the body's BEGIN."""
    parser.take_all("OR", "REPLACE")
    qualifiers = set()
    while qualifier := parser.take_any(_QUALIFIERS):
        qualifiers.add(qualifier)
    temporary = not qualifiers.isdisjoint(TEMPORARY)
    if parser.peek(2) not in (".", "-") and parser.take_all("TABLE", "FUNCTION"):
        return _routine(parser, "TABLE FUNCTION", temporary)
    if kind := parser.take_any(("FUNCTION", "PROCEDURE")):
        return _routine(parser, "AGGREGATE FUNCTION" if "AGGREGATE" in qualifiers else kind, temporary)
    if parser.take_any(("TABLE", "VIEW")):
        return tables.create(parser, temporary)
    if parser.take("MODEL"):
        return _model(parser)
    if parser.take_all("PROPERTY", "GRAPH"):
        return _graph(parser)
    if parser.take("INDEX") or parser.take_all("ROW", "ACCESS", "POLICY"):
        return _on_table(parser)
    return parser.other() if parser.peek() in _WITHOUT_LINEAGE else parser.unsupported()


def _name(parser: StatementParser) -> s.Path:
    parser.take_all("IF", "NOT", "EXISTS")
    return parser.table()


def _routine(parser: StatementParser, kind: str, temporary: bool) -> c.CreateRoutine:
    parser.fills = routine = c.CreateRoutine(kind, _name(parser), temporary, span=parser.here())
    if not parser.take_all("(", ")"):
        routine.parameters = parser.bracketed(lambda: _parameter(parser, kind))
    is_sql = True
    while parser.peek() not in (";", "BEGIN"):
        if parser.take("RETURNS"):
            routine.returns = _any_type(parser)
        elif parser.take("OPTIONS"):
            routine.options = parser.options()
        elif parser.take("LANGUAGE"):
            is_sql = parser.word().upper() == "SQL"
        elif parser.take_all("WITH", "CONNECTION") and not parser.take("DEFAULT"):
            parser.table_path()
        elif is_sql and parser.take("AS"):
            routine.body = parser.inner_query() if kind == "TABLE FUNCTION" else _function_body(parser)
        elif parser.peek() != ";":
            parser.skip_one()
    routine.span = parser.span(parser.first)
    return routine


def _function_body(parser: StatementParser) -> s.Expression:
    if parser.peek() != "(":
        parser.unsupported()
    parser.knows_grammar = True
    body = parser.operand()
    parser.knows_grammar = False
    return body


def _parameter(parser: StatementParser, kind: str) -> c.RoutineParameter:
    first, mode = parser.at, None
    if kind == "PROCEDURE" and parser.peek(2) not in (",", ")", "<"):
        mode = parser.take_any(("IN", "OUT", "INOUT"))
    name = parser.name()
    if parser.peek() == "TABLE" or (parser.peek(), parser.peek(1)) == ("ANY", "TABLE"):
        mode = "TABLE"
    type_ = _any_type(parser)
    parser.skip_to((",", "DEFAULT"))
    default = parser.expression() if parser.take("DEFAULT") else None
    parser.skip_to((",",))
    return c.RoutineParameter(name, type_, mode or "IN", default, span=parser.span(first))


def _any_type(parser: StatementParser) -> Type | None:
    """None for ANY TYPE and ANY TABLE."""
    return None if parser.take("ANY") and parser.word() else read_type(parser)


def _model(parser: StatementParser) -> c.CreateModel:
    parser.fills = model = c.CreateModel(_name(parser), span=parser.here())
    while parser.peek() != ";":
        if parser.take("OPTIONS"):
            model.options = parser.options()
        elif not parser.take("AS"):
            parser.skip_one()
        elif parser.peek() == "(" and parser.peek(1) not in NOT_NAMES and parser.peek(2) == "AS":
            model.queries = parser.bracketed(lambda: _named_query(parser))
        else:
            model.queries = [parser.inner_query()]
    model.span = parser.span(parser.first)
    return model


def _named_query(parser: StatementParser) -> s.Query:
    parser.name()
    parser.expect("AS")
    return parser.subquery()


def _graph(parser: StatementParser) -> c.CreateGraph:
    parser.fills = graph = c.CreateGraph(_name(parser), span=parser.here())
    while parser.peek() != ";":
        if parser.take_all("NODE", "TABLES", "(") or parser.take_all("EDGE", "TABLES", "("):
            while not parser.take(")"):
                graph.queries.append(_graph_element(parser))
                parser.take(",")
        else:
            parser.skip_one()
    graph.span = parser.span(parser.first)
    return graph


def _graph_element(parser: StatementParser) -> s.Query:
    table = parser.table()
    keys: list[s.Item | s.Star] = []
    properties: list[s.Item | s.Star] | None = None
    while parser.peek() not in (",", ")", ";"):
        if parser.peek(1) == "(" and parser.take("KEY"):
            keys += parser.bracketed(parser.item)
        elif parser.take_all("NO", "PROPERTIES"):
            properties = properties or []
        elif parser.take("PROPERTIES"):
            properties = [*(properties or ()), *_properties(parser)]
        else:
            parser.skip_one()
    return reading(table, keys + ([s.Star(None, span=table.span)] if properties is None else properties))


def _properties(parser: StatementParser) -> list[s.Item | s.Star]:
    first = parser.at
    if parser.peek() == "(":
        return [item for each in parser.bracketed(lambda: _column_use(parser)) for item in _measured(each)]
    parser.take("ARE")
    parser.expect("ALL")
    parser.expect("COLUMNS")
    dropped = parser.bracketed(parser.name) if parser.take("EXCEPT") else []
    return [s.Star(None, dropped, span=parser.span(first))]


def _measured(item: s.Item) -> list[s.Item]:
    """The columns of a MEASURE, which aggregates them only when the graph is queried."""
    if not isinstance(item.expression, s.Call) or item.expression.name != "MEASURE":
        return [item]
    return [s.Item(node, None, span=node.span) for node in s.walk(item) if isinstance(node, s.Path)]


def _column_use(parser: StatementParser) -> s.Item:
    expression = parser.expression()
    parser.skip_to((",",))
    return s.Item(expression, None, span=expression.span)


def _on_table(parser: StatementParser) -> c.Evaluate:
    """An index or a row access policy, as a query of the columns that it needs."""
    parser.skip_to(("ON",))
    parser.expect("ON")
    table = parser.table()
    columns: list[s.Item | s.Star] = []
    if parser.peek() == "(" and parser.peek(1) != "ALL":
        columns += parser.bracketed(lambda: _column_use(parser))
    condition = None
    while parser.peek() != ";":
        if parser.take("STORING"):
            columns += parser.bracketed(lambda: _column_use(parser))
        elif parser.take("USING"):
            condition = parser.operand()
        else:
            parser.skip_one()
    span = parser.span(parser.first)
    return c.Evaluate(s.Subquery(reading(table, columns, condition), "EXISTS", span=span), span=span)
