"""The tracer's entry points."""

from collections.abc import Mapping, Sequence
from typing import Any

from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.lineage.resolving.resolver import Resolver
from dataform_catalog.lineage.resolving.script import OwnQuery, Script
from dataform_catalog.lineage.result import UNKNOWN, Schema, Tables, Trace
from dataform_catalog.names import TableName
from dataform_catalog.sql.recursion import headroom
from dataform_catalog.sql.tokens import is_too_long
from dataform_catalog.sql.types import Column, parse_type

MAX_SQL_BYTES = 2_000_000

Listing = Mapping[str, Sequence[Mapping[str, Any]]]


def trace(sql: str, tables: Listing, *, default_project: str, target: str | None = None) -> Trace:
    """The table and column lineage of a BigQuery query or script.

    `tables` maps `project.dataset.table` to its columns, each with a `name` and a GoogleSQL `type`.
    `target` is the table that the last query in `sql` fills. Whatever cannot be traced is in `gaps`.
    """
    return trace_script(
        (),
        sql,
        (),
        _ListedTables(tables),
        default_project=default_project,
        target=TableName.parse(target, default_project) if target else None,
        max_sql_bytes=MAX_SQL_BYTES,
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
) -> Trace:
    """The lineage of one Dataform script: its pre-operations, the query that fills `target`, and the rest.

    With `appends`, the query adds rows to the target, so later statements see the columns it already had.
    With `tests`, it is an assertion's, whose stars read no column. `also_selects` are columns that the target
    is known to have, which a star over unknown columns must then give.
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
    script = Script(Resolver(tables, default_project, formulas), max_sql_bytes)
    with headroom:
        return script.trace(
            texts, None if query is None else OwnQuery(query, target, appends, tests, also_selects)
        )


def _numbered(label: str, texts: Sequence[str]) -> list[tuple[str, str]]:
    return [(f"{label} {number}", text) for number, text in enumerate(texts, start=1)]


class _ListedTables:
    def __init__(self, listing: Listing) -> None:
        self._listing = listing

    def look_up(self, name: TableName) -> tuple[TableName, Schema]:
        if str(name) not in self._listing:
            name = self._wildcard(name) or name
        columns = self._listing.get(str(name))
        if not columns:
            return name, UNKNOWN
        return name, Schema(
            tuple([Column(column["name"], parse_type(column.get("type"))) for column in columns])
        )

    def _wildcard(self, name: TableName) -> TableName | None:
        """The listed wildcard with the longest prefix that covers it."""
        for length in reversed(range(len(name.name))):
            wildcard = name._replace(name=f"{name.name[:length]}*")
            if not wildcard.covers(name):
                return None
            if str(wildcard) in self._listing:
                return wildcard
        return None
