"""INSERT, UPDATE, DELETE and MERGE. Each reader starts after the statement's first word."""

from dataform_catalog.sql import commands as c
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.statements import StatementParser
from dataform_catalog.sql.tokens import NOT_NAMES


def insert(parser: StatementParser) -> c.Change:
    if parser.peek() in ("OR", "IGNORE") or (
        parser.peek() in ("REPLACE", "UPDATE") and parser.peek(1) != "."
    ):
        parser.unsupported()
    parser.take("INTO")
    table = _target(parser)
    if parser.peek() == "AS" or (parser.peek() not in ("VALUES", "TABLE") and parser.peek() not in NOT_NAMES):
        parser.alias()
    inserted = _inserted(parser)
    return _change(parser, table, None, [], [c.Clause("SOURCE", insert=inserted, span=inserted.span)])


def update(parser: StatementParser) -> c.Change:
    table, alias = _target(parser), parser.alias()
    first, sets = parser.at, _sets(parser)
    source = parser.joins() if parser.take("FROM") else []
    clause = c.Clause(condition=_where(parser), sets=sets, span=parser.span(first))
    return _change(parser, table, alias, source, [clause])


def delete(parser: StatementParser) -> c.Change:
    parser.take("FROM")
    table, alias = _target(parser), parser.alias()
    clause = c.Clause(condition=_where(parser), span=parser.span(parser.first))
    return _change(parser, table, alias, [], [clause])


def merge(parser: StatementParser) -> c.Change:
    parser.take("INTO")
    table, alias = _target(parser), parser.alias()
    parser.expect("USING")
    source = parser.from_item()
    first = parser.at
    parser.expect("ON")
    clauses = [c.Clause(condition=parser.expression(), span=parser.span(first))]
    while len(clauses) == 1 or parser.peek() == "WHEN":
        clauses.append(_merge_clause(parser))
    return _change(parser, table, alias, [source], clauses)


def _target(parser: StatementParser) -> s.Path:
    parser.fills = table = parser.table()
    parser.skip_hint()
    if parser.peek() == "[" or (parser.peek() == "WITH" and parser.peek(1) == "OFFSET"):
        parser.unsupported()
    return table


def _change(
    parser: StatementParser, table: s.Path, alias: str | None, source: list[s.Join], clauses: list[c.Clause]
) -> c.Change:
    if (parser.peek(), parser.peek(1)) in (("THEN", "RETURN"), ("ON", "CONFLICT")):
        parser.unsupported()
    return c.Change(table, alias, source, clauses, span=parser.span(parser.first))


def _where(parser: StatementParser) -> s.Expression | None:
    return parser.expression() if parser.take("WHERE") else None


def _inserted(parser: StatementParser) -> c.Insert:
    first = parser.at
    columns = parser.bracketed(parser.name) if parser.peek() == "(" and not parser.at_subquery() else None
    rows: s.Query | list[list[s.Expression]] | None = None
    if parser.take("VALUES"):
        rows = parser.listed(lambda: parser.bracketed(parser.expression))
    elif not parser.take("ROW"):
        rows = parser.query()
    return c.Insert(columns, rows, span=parser.span(first))


def _sets(parser: StatementParser) -> list[tuple[s.Expression, s.Expression]]:
    def assignment() -> tuple[s.Expression, s.Expression]:
        if parser.peek() == "(":
            parser.unsupported()  # A statement nested in this one.
        place = parser.operand()
        parser.expect("=")
        return place, parser.expression()

    parser.expect("SET")
    return parser.listed(assignment)


def _merge_clause(parser: StatementParser) -> c.Clause:
    first = parser.at
    parser.expect("WHEN")
    clause = c.Clause(span=parser.here())
    if parser.take_all("NOT", "MATCHED"):
        parser.take_all("BY", "TARGET")
        clause.sees = "TARGET" if parser.take_all("BY", "SOURCE") else "SOURCE"
    else:
        parser.expect("MATCHED")
    if parser.take("AND"):
        clause.condition = parser.expression()
    parser.expect("THEN")
    if parser.take("UPDATE"):
        clause.sets = _sets(parser)
    elif parser.take("INSERT"):
        clause.insert = _inserted(parser)
    elif not parser.take("DELETE"):
        parser.fail("INSERT, UPDATE or DELETE")
    clause.span = parser.span(first)
    return clause
