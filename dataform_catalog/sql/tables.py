"""DDL of tables and views. BigQuery keeps adding clauses, so those that are not known are skipped."""

from dataform_catalog.sql import commands as c
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.statements import TEMPORARY, StatementParser, reading
from dataform_catalog.sql.types import Column, read_type


def create(parser: StatementParser, temporary: bool) -> c.Create:
    """Starts after the word TABLE or VIEW."""
    if_missing = parser.take_all("IF", "NOT", "EXISTS")
    return _definition(parser, c.Create(parser.table(), temporary, if_missing, span=parser.here()))


def load(parser: StatementParser) -> c.Create:
    parser.expect("DATA")
    appends = parser.take_any(("INTO", "OVERWRITE")) != "OVERWRITE"
    temporary = parser.peek(1) == "TABLE" and bool(parser.take_any(TEMPORARY))
    if parser.peek(1) not in (".", "-"):
        parser.take("TABLE")
    return _definition(parser, c.Create(parser.table(), temporary, if_missing=appends, span=parser.here()))


def _definition(parser: StatementParser, table: c.Create) -> c.Create:
    parser.fills = table
    if parser.peek() == "(":
        table.columns = _elements(parser, table)
    while parser.peek() != ";":
        _clause(parser, table)
    table.span = parser.span(parser.first)
    return table


def _clause(parser: StatementParser, table: c.Create) -> None:
    if parser.take("LIKE"):
        table.like = parser.table()
    elif parser.take_any(("CLONE", "COPY")) or parser.take_all("AS", "REPLICA", "OF"):
        source = parser.table()
        table.query = reading(source, [s.Star(None, span=source.span)])
        if parser.take("FOR"):
            parser.skip_to(("OF",))
    elif parser.take_all("WITH", "PARTITION", "COLUMNS"):
        table.path_columns = _elements(parser, table) if parser.peek() == "(" else []
    elif parser.take_all("WITH", "CONNECTION"):
        if not parser.take("DEFAULT"):
            parser.table_path()
    elif parser.take_all("PARTITION", "BY"):
        table.partition = parser.listed(parser.expression)
    elif parser.take_all("CLUSTER", "BY"):
        table.cluster = parser.listed(parser.expression)
    elif parser.take("OPTIONS") or parser.take_all("FROM", "FILES"):
        table.options |= parser.options()
    elif parser.take("AS"):
        table.query = parser.inner_query()
    else:
        parser.skip_one()


def _elements(parser: StatementParser, table: c.Create) -> list[Column]:
    """The columns of a list. Its keys and defaults go to the table."""
    parser.expect("(")
    columns = []
    while not parser.take(")"):
        if _at_constraint(parser):
            table.keys += _key(parser)
        else:
            columns.append(_column(parser))
            _column_attributes(parser, columns[-1].name, table)
        parser.skip_to((",",))
        if parser.peek() != ")":
            parser.expect(",")
    return columns


def _at_constraint(parser: StatementParser) -> bool:
    if parser.peek() == "CONSTRAINT":
        return parser.peek(1) == "IF" or parser.peek(2) in ("PRIMARY", "FOREIGN", "CHECK")
    return parser.peek(1) == "KEY" or (parser.peek() == "CHECK" and parser.peek(1) == "(")


def _key(parser: StatementParser) -> list[c.Key]:
    """Nothing for a constraint that is no key."""
    first = parser.at
    parser.skip_to(("(", ","))
    if parser.keys[parser.at - 1] != "KEY":
        return []
    key = c.Key(parser.bracketed(lambda: _key_column(parser)), span=parser.span(first))
    _references(parser, key)
    return [key]


def _key_column(parser: StatementParser) -> str:
    name = parser.name()
    parser.direction()
    return name


def _references(parser: StatementParser, key: c.Key) -> None:
    if parser.take("REFERENCES"):
        key.references = parser.table()
        key.referenced_columns = parser.bracketed(parser.name)


def _column(parser: StatementParser) -> Column:
    name = parser.name()
    is_untyped = parser.peek() in (",", ")", "OPTIONS", "AS", "GENERATED")
    return Column(name, None if is_untyped else read_type(parser))


def _column_attributes(parser: StatementParser, name: str, table: c.Create) -> None:
    while parser.peek() not in (",", ")", ";"):
        first = parser.at
        is_generated = parser.peek() == "AS" and parser.peek(1) == "("
        has_default = parser.peek() == "DEFAULT" and parser.peek(1) != "AS"
        if is_generated or has_default:
            parser.at += 1
            table.defaults.append(s.Item(parser.expression(), name, span=parser.span(first)))
        elif parser.take_all("PRIMARY", "KEY") or parser.peek() == "REFERENCES":
            table.keys.append(key := c.Key([name], span=parser.here()))
            _references(parser, key)
            key.span = parser.span(first)
        else:
            parser.skip_one()


def alter(parser: StatementParser) -> c.Alter | c.Other:
    parser.take("MATERIALIZED")
    if not parser.take_any(("TABLE", "VIEW")) or _is_function(parser):
        return parser.other()
    parser.take_all("IF", "EXISTS")
    change = c.Alter(parser.table(), span=parser.here())
    parser.listed(lambda: _alteration(parser, change))
    change.span = parser.span(parser.first)
    return change


def _alteration(parser: StatementParser, change: c.Alter) -> None:
    if parser.take_all("ADD", "COLUMN"):
        parser.take_all("IF", "NOT", "EXISTS")
        change.added.append(_column(parser))
    elif parser.take_all("DROP", "COLUMN"):
        change.dropped.append(_altered_column(parser, change))
    elif parser.take_all("RENAME", "COLUMN") or (
        change.renamed and parser.peek(1) == "TO" and parser.peek() != "RENAME"
    ):
        old = _altered_column(parser, change)
        parser.expect("TO")
        change.renamed.append((old, parser.name()))
    elif parser.take_all("ALTER", "COLUMN"):
        name = _altered_column(parser, change)
        if parser.take_all("SET", "DATA", "TYPE"):
            change.retyped.append(Column(name, read_type(parser)))
    elif parser.take_all("RENAME", "TO"):
        change.new_name = parser.table().table_name
    elif parser.take("ADD"):
        for key in _key(parser):
            change.required += [(change.table, name) for name in key.columns]
            change.required += [(key.references, name) for name in key.referenced_columns if key.references]
    parser.skip_to((",",))


def _altered_column(parser: StatementParser, change: c.Alter) -> str:
    is_optional = parser.take_all("IF", "EXISTS")
    name = parser.name()
    if not is_optional:
        change.required.append((change.table, name))
    return name


def drop(parser: StatementParser) -> c.Empty | c.Other:
    parser.take_any(("MATERIALIZED", "EXTERNAL", "SNAPSHOT"))
    if not parser.take_any(("TABLE", "VIEW")) or _is_function(parser):
        return parser.other()
    parser.take_all("IF", "EXISTS")
    table = parser.table()
    return c.Empty(table, drop=True, span=parser.other().span)


def truncate(parser: StatementParser) -> c.Empty | c.Other:
    parser.expect("TABLE")
    table = parser.table()
    if parser.peek() != ";":
        return parser.other()
    return c.Empty(table, drop=False, span=parser.span(parser.first))


def _is_function(parser: StatementParser) -> bool:
    return parser.peek() == "FUNCTION" and parser.peek(1) not in (".", "-")
