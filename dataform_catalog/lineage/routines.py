"""The routines, models and property graphs that a script creates."""

from collections.abc import Iterator
from contextlib import suppress

from dataform_catalog.diagnostics import Span
from dataform_catalog.lineage.resolving.constants import Constants
from dataform_catalog.lineage.resolving.options import texts_of
from dataform_catalog.lineage.result import Definition
from dataform_catalog.names import TableName
from dataform_catalog.sql import commands as c
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.reader import read_script
from dataform_catalog.sql.recursion import headroom
from dataform_catalog.sql.tokens import is_too_long

_MENTIONS = ("procedure", "function", "model", "graph")


def definitions(sql: str, *, default_project: str, max_sql_bytes: int) -> list[Definition]:
    """In the script's order. Those in a procedure's body are left out, since only a call creates them."""
    with headroom:
        return list(_definitions(sql, default_project, max_sql_bytes))


def _definitions(sql: str, default_project: str, max_sql_bytes: int) -> Iterator[Definition]:
    lowered = sql.lower()
    if "create" not in lowered or not any(word in lowered for word in _MENTIONS):
        return
    if is_too_long([sql], max_sql_bytes):
        return
    constants, size = Constants(max_sql_bytes), len(sql.encode(errors="replace"))
    for statement in c.simple_statements(read_script([sql])):
        # Tracing the script reports a name that is none.
        with suppress(ValueError, RecursionError):
            if isinstance(statement, c.Execute):
                for text in texts_of(constants.options(statement.text, {})):
                    # Only a shorter text, since dynamic SQL can run itself forever.
                    yield from _definitions(text, default_project, size - 1)
            elif isinstance(
                created := c.filled_by(statement), c.CreateRoutine | c.CreateModel | c.CreateGraph
            ):
                yield _definition(created, statement.span, default_project)


def _definition(
    created: c.CreateRoutine | c.CreateModel | c.CreateGraph, span: Span, default_project: str
) -> Definition:
    if isinstance(created, c.CreateRoutine):
        type_, is_temporary = created.kind.split()[-1], created.temporary
    else:
        type_, is_temporary = "MODEL" if isinstance(created, c.CreateModel) else "PROPERTY_GRAPH", False
    name = None if is_temporary else TableName.parse(".".join(created.name.parts), default_project)
    option = None if isinstance(created, c.CreateGraph) else created.options.get("description")
    description = option.text if isinstance(option, s.Constant) else None
    return Definition(type_, name, span.sql[span.start : span.end], description or None)
