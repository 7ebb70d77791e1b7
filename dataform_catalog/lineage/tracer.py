"""The tracer's entry points."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.lineage.resolving.library import read_routine
from dataform_catalog.lineage.resolving.resolver import Resolver
from dataform_catalog.lineage.resolving.script import OwnQuery, Script
from dataform_catalog.lineage.result import UNKNOWN, Definition, Routines, Schema, Tables, Trace
from dataform_catalog.names import TableName
from dataform_catalog.sql import commands as c
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.reader import read_script
from dataform_catalog.sql.recursion import headroom
from dataform_catalog.sql.tokens import is_too_long
from dataform_catalog.sql.types import Column, parse_type

MAX_SQL_BYTES = 2_000_000

Listing = Mapping[str, Sequence[Mapping[str, Any]]]


def trace(
    sql: str,
    tables: Listing,
    *,
    default_project: str,
    target: str | None = None,
    routines: Mapping[str, str] | None = None,
) -> Trace:
    """The table and column lineage of a BigQuery query or script.

    `tables` maps `project.dataset.table` to its columns, each with a `name` and a GoogleSQL `type`.
    `target` is the table that the last query in `sql` fills. Whatever cannot be traced is in `gaps`.
    With `routines`, which maps `project.dataset.routine` to its CREATE statement, calls are traced through.
    """
    return trace_script(
        (),
        sql,
        (),
        ListedTables(tables),
        default_project=default_project,
        target=TableName.parse(target, default_project) if target else None,
        max_sql_bytes=MAX_SQL_BYTES,
        routines=None if routines is None else _ListedRoutines(routines, default_project),
    )


def trace_script(
    before: Sequence[str],
    query: str | None,
    after: Sequence[str],
    tables: Tables,
    *,
    default_project: str,
    target: TableName | None,
    max_sql_bytes: int,
    appends: bool = False,
    tests: bool = False,
    also_selects: Sequence[str] = (),
    formulas: bool = False,
    routines: Routines | None = None,
) -> Trace:
    """The lineage of one Dataform script: its pre-operations, the query that fills `target`, and the rest.

    With `appends`, the query adds rows to the target, so later statements see the columns it already had.
    With `tests`, it is an assertion's, whose stars read no column. `also_selects` are columns that the target
    is known to have, which a star over unknown columns must then give. Without `routines`, stored
    routines are not entered.
    """
    texts = _numbered("operation" if query is None else "pre-operation", before)
    if query is not None:
        texts.append(("the query" if target else "the SQL", query))
    texts += _numbered("post-operation", after)
    if is_too_long([text for _, text in texts], max_sql_bytes):
        message = (
            f"The SQL is longer than {max_sql_bytes:,} bytes and was not analyzed. "
            "Raise limits.maxSqlBytes, or split the action."
        )
        return Trace(
            gaps=[Diagnostic(Code.SQL_NOT_ANALYZED, message, target=None if before or after else target)]
        )
    return trace_statements(
        read_script([text for _, text in texts]),
        texts,
        None if query is None else OwnQuery(query, target, appends, tests, also_selects),
        Resolver(tables, routines, default_project, max_sql_bytes, formulas),
    )


def trace_statements(
    statements: list[c.Statement], texts: Sequence[tuple[str, str]], own: OwnQuery | None, resolver: Resolver
) -> Trace:
    """For SQL that is a tree already. `texts` are those that it was read from, each with its label."""
    for label, text in texts:
        resolver.problems.places.add(text, label)
    with headroom:
        return Script(resolver).trace(statements, own)


def trace_body(
    definition: Definition,
    tables: Tables,
    *,
    default_project: str,
    max_sql_bytes: int,
    routines: Routines | None = None,
) -> Trace:
    """What a routine's body reads and writes, whatever it is called with."""
    routine = read_routine(definition.statement)
    if not routine or not routine.body:
        return Trace()
    if definition.name and routine.kind != "PROCEDURE":
        default_project = definition.name.project
    body = routine.body
    statements = [_unknown(parameter) for parameter in routine.parameters]
    statements.append(body if isinstance(body, s.Query | c.Block) else c.Evaluate(body, span=body.span))
    texts = [(f"the routine {definition.name}", body.span.sql)]
    resolver = Resolver(tables, routines, default_project, max_sql_bytes, with_formulas=False)
    return trace_statements(statements, texts, None, resolver)


def _unknown(parameter: c.RoutineParameter) -> c.Statement:
    """The statement that gives a parameter its shape and no sources."""
    name, type_, span = parameter.name, parameter.type, parameter.span
    if parameter.mode != "TABLE":
        return c.Declare([name], type_, s.Parameter(f"@{name}", span=span), span=span)
    columns = [Column(one.name or "", one.type) for one in (type_ and type_.fields) or ()]
    return c.Create(s.Path([name], span=span), temporary=True, columns=columns, span=span)


def _numbered(label: str, texts: Sequence[str]) -> list[tuple[str, str]]:
    return [(f"{label} {number}", text) for number, text in enumerate(texts, start=1)]


class _ListedRoutines:
    def __init__(self, statements: Mapping[str, str], default_project: str) -> None:
        self._statements = {TableName.parse(name, default_project): sql for name, sql in statements.items()}

    def look_up(self, name: TableName) -> str | None:
        return self._statements.get(name)


@lru_cache(maxsize=256)
def _schema(*columns: tuple[str, str | None]) -> Schema:
    return Schema(tuple(Column(name, parse_type(type_)) for name, type_ in columns))


class ListedTables:
    def __init__(self, listing: Listing) -> None:
        self._listing = listing

    def look_up(self, name: TableName) -> tuple[TableName, Schema]:
        columns = self._listing.get(str(name))
        if columns is None and (wildcard := self._wildcard(name)):
            name, columns = wildcard, self._listing[str(wildcard)]
        if not columns:
            return name, UNKNOWN
        return name, _schema(*[(column["name"], column.get("type")) for column in columns])

    def _wildcard(self, name: TableName) -> TableName | None:
        """The listed wildcard with the longest prefix that covers it."""
        for length in reversed(range(len(name.name))):
            wildcard = name._replace(name=f"{name.name[:length]}*")
            if not wildcard.covers(name):
                return None
            if str(wildcard) in self._listing:
                return wildcard
        return None
