"""The routines and models that a script creates."""

import re

from dataform_catalog.lineage.resolving.constants import Constants
from dataform_catalog.lineage.result import Definition
from dataform_catalog.names import TableName
from dataform_catalog.sql import commands as c
from dataform_catalog.sql.blocks import Span, spans, split
from dataform_catalog.sql.recursion import headroom
from dataform_catalog.sql.statements import StatementParser
from dataform_catalog.sql.tokens import STRING, SqlError, Tokens, is_too_long

_TYPES = ("PROCEDURE", "FUNCTION", "MODEL")
_MENTION = re.compile(r"\b(?:procedure|function|model)\b")


def definitions(sql: str, *, default_project: str, max_sql_bytes: int) -> list[Definition]:
    """In the script's order. Those in a procedure's body are left out, since only a call creates them."""
    lowered = sql.lower()
    if "create" not in lowered or not _MENTION.search(lowered) or is_too_long([sql], max_sql_bytes):
        return []
    with headroom:
        return _definitions(sql, default_project, max_sql_bytes)


def _definitions(sql: str, default_project: str, max_sql_bytes: int) -> list[Definition]:
    stream = Tokens([("the SQL", sql)])
    try:
        statements = list(spans(split(stream)))
    except SqlError:
        return []
    parser, found = StatementParser(stream), []
    constants, size = Constants(max_sql_bytes), len(sql.encode(errors="replace"))
    for span in statements:
        parser.start(span.start)
        try:
            if parser.peek() == "EXECUTE":
                for text in _dynamic_texts(parser, constants):
                    # Only a shorter text, since dynamic SQL can run itself forever.
                    found += definitions(text, default_project=default_project, max_sql_bytes=size - 1)
            elif definition := _definition(parser, span, sql, default_project):
                found.append(definition)
        except (SqlError, ValueError, RecursionError):
            continue  # Tracing the script reports it.
    return found


def _dynamic_texts(parser: StatementParser, constants: Constants) -> tuple[str, ...]:
    command = parser.statement()
    return (isinstance(command, c.Execute) and constants.texts(command.text, {})) or ()


def _definition(parser: StatementParser, span: Span, sql: str, default_project: str) -> Definition | None:
    if not parser.take("CREATE"):
        return None
    parser.take_all("OR", "REPLACE")
    temporary = parser.take_any(("TEMP", "TEMPORARY"))
    parser.take_any(("TABLE", "AGGREGATE"))
    if not (type_ := parser.take_any(_TYPES)) or parser.peek() in (".", "-"):
        return None
    parser.take_all("IF", "NOT", "EXISTS")
    dotted = ".".join(parser.table_path())
    name = None if temporary else TableName.parse(dotted, default_project)
    statement = sql[parser.tokens[span.start].start : parser.tokens[span.end - 1].end + 1]
    return Definition(type_, name, statement, _description(parser))


def _description(parser: StatementParser) -> str | None:
    parser.skip_to(("OPTIONS", "BEGIN"))
    if not parser.take_all("OPTIONS", "("):
        return None
    while not parser.take_all("DESCRIPTION", "="):
        parser.skip_to((",",))
        if not parser.take(","):
            return None
    start = parser.at
    while parser.take(STRING):
        pass
    return "".join(token.text for token in parser.tokens[start : parser.at]) or None
