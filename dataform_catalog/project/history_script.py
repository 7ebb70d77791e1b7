"""Traces the statements that one job ran as one script."""

from collections import defaultdict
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
from dataform_catalog.sql.tokens import Tokens

_DEFAULTS = ("@@dataset_id", "@@dataset_project_id")


class RanScript:
    def __init__(self, script: JobScript, opening: Sequence[str]) -> None:
        self._project = script.project
        self._texts = list(opening)
        self._helpers: set[TableName] = set()
        """Tables that it creates and then drops, as Dataform does for onSchemaChange."""
        created: set[TableName] = set()
        for text in _committed(script.statements):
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
            match statement:
                case c.Create(table=path) | c.Empty(table=path, drop=True):
                    parts = path.parts
                case c.Alter(table=path, new_name=str(new_name)):
                    parts = [*".".join(path.parts).split(".")[:-1], new_name.rpartition(".")[2]]
                case _:
                    continue
            with suppress(ValueError):  # A temp table has no dataset.
                yield TableName.parse(".".join(parts), self._project), isinstance(statement, c.Empty)


class _WithHelpers:
    def __init__(self, tables: Tables, helpers: set[TableName]) -> None:
        self._tables = tables
        self._helpers = helpers

    def look_up(self, name: TableName) -> tuple[TableName, Schema]:
        if _is_bigquerys_own(name):
            return name._replace(dataset=SESSION), UNKNOWN
        if name in self._helpers:
            return TableName(name.project, SESSION, digest(str(name))), UNKNOWN
        return self._tables.look_up(name)


def _is_bigquerys_own(name: TableName) -> bool:
    """A script's temp table, or a query's cached result. Users can name a dataset with `_` too."""
    return name.dataset.startswith("_script") or (
        name.dataset.startswith("_") and name.name.startswith("anon")
    )


def _committed(texts: Sequence[str]) -> Iterator[str]:
    """Without the transactions that were rolled back, as one that is never committed is."""
    pending: list[str] | None = None
    for text in texts:
        match [key for key in Tokens([text]).keys if key != ";"]:
            case ["BEGIN"] | ["BEGIN", "TRANSACTION"]:
                pending = []
            case ["COMMIT", *_]:
                yield from pending or ()
                pending = None
            case ["ROLLBACK", *_]:
                pending = None
            case _ if pending is None:
                yield text
            case _:
                pending.append(text)


def opening_of(action: Action) -> list[str]:
    """Statements for what the action's jobs rely on, and no job shows: its variables and default dataset."""
    variables: set[str] = set()
    defaults: defaultdict[str, set[str]] = defaultdict(set)
    pending = [one for script in action.scripts for one in _read([*script.before, *script.after])]
    for statement in pending:
        match statement:
            case c.Block(heads=heads, bodies=bodies):
                pending += [*heads, *(one for body in bodies for one in body)]
            case c.Declare(names=names):
                variables.update(names)
            case c.ForEach(name=name):
                variables.add(name)
            case c.Assign(names=[name], span=span) if name.lower() in _DEFAULTS:
                defaults[name.lower()].add(span.sql[span.start : span.end])
    return [
        *(f"DECLARE `{name}` DEFAULT NULL" for name in sorted(variables) if "`" not in name),
        # Which of several settings held for a statement cannot be told.
        *(min(texts) if len(texts) == 1 else f"SET {name} = @unknown" for name, texts in defaults.items()),
    ]


def is_call(span: Span | None) -> bool:
    statements = _read([span.sql[span.start : span.end]]) if span else []
    return any(isinstance(statement, c.CallProcedure) for statement in statements)


def _read(texts: list[str]) -> list[c.Statement]:
    with headroom:
        return read_script(texts)
