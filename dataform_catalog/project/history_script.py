"""Traces the statements that one job ran as one script."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from dataform_catalog.bigquery.metadata import JobScript
from dataform_catalog.dataform.snapshot import Action
from dataform_catalog.diagnostics import Span
from dataform_catalog.lineage.result import SESSION, UNKNOWN, Schema, Tables, Trace
from dataform_catalog.names import TableName, digest
from dataform_catalog.project.action_tracer import ActionTracer
from dataform_catalog.project.pipeline import ActionInstance
from dataform_catalog.sql import commands as c
from dataform_catalog.sql.reader import read_script
from dataform_catalog.sql.recursion import headroom


class RanScript:
    def __init__(self, script: JobScript, variables: Sequence[str]) -> None:
        self._project = script.project
        self._texts = [f"DECLARE `{name}` DEFAULT NULL" for name in variables]
        self._helpers: set[TableName] = set()
        """Tables that it creates and then drops, as Dataform does for onSchemaChange."""
        created: set[TableName] = set()
        for text in script.statements:
            statements = list(c.simple_statements(_read([text])))
            # A procedure's statements are jobs of their own, and Dataform's CREATE SCHEMA moves no data.
            if not all(isinstance(one, c.CallProcedure | c.Other) for one in statements):
                self._texts.append(text)
            for table, is_dropped in self._creations_and_drops(statements):
                if not is_dropped:
                    created.add(table)
                    self._helpers.discard(table)
                elif table in created:
                    self._helpers.add(table)

    def trace(self, instance: ActionInstance, tables: Tables, tracer: ActionTracer) -> Trace:
        return tracer.of_texts(instance, self._texts, _WithHelpers(tables, self._helpers), self._project)

    def _creations_and_drops(self, statements: list[c.Statement]) -> Iterator[tuple[TableName, bool]]:
        for statement in statements:
            if isinstance(statement, c.Create) or (isinstance(statement, c.Empty) and statement.drop):
                with suppress(ValueError):  # A temp table has no dataset.
                    table = TableName.parse(".".join(statement.table.parts), self._project)
                    yield table, isinstance(statement, c.Empty)


class _WithHelpers:
    def __init__(self, tables: Tables, helpers: set[TableName]) -> None:
        self._tables = tables
        self._helpers = helpers

    def look_up(self, name: TableName) -> tuple[TableName, Schema]:
        if name.dataset.startswith("_script"):  # Where BigQuery keeps a script's temp tables.
            return name._replace(dataset=SESSION), UNKNOWN
        if name in self._helpers:
            return TableName(name.project, SESSION, digest(str(name))), UNKNOWN
        return self._tables.look_up(name)


def variables_of(action: Action) -> list[str]:
    """A job's text names the script's variables, which must not pass for unknown columns."""
    names: set[str] = set()
    pending = [one for script in action.scripts for one in _read([*script.before, *script.after])]
    for statement in pending:
        if isinstance(statement, c.Block):
            pending += [*statement.heads, *(one for body in statement.bodies for one in body)]
        elif isinstance(statement, c.Declare | c.ForEach):
            names.update(statement.names if isinstance(statement, c.Declare) else [statement.name])
    return sorted(name for name in names if "`" not in name)


def is_call(span: Span | None) -> bool:
    statements = _read([span.sql[span.start : span.end]]) if span else []
    return any(isinstance(statement, c.CallProcedure) for statement in statements)


def _read(texts: list[str]) -> list[c.Statement]:
    with headroom:
        return read_script(texts)
