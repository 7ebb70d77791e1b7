"""Runs through a script: every branch counts, and variables and temp tables carry their sources along."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from dataform_catalog.diagnostics import Code, Span
from dataform_catalog.lineage.resolving import control_flow, user_functions
from dataform_catalog.lineage.resolving.assignments import Assignments, changed_in
from dataform_catalog.lineage.resolving.dynamic_sql import DynamicSql
from dataform_catalog.lineage.resolving.procedures import Procedures
from dataform_catalog.lineage.resolving.resolver import Resolver
from dataform_catalog.lineage.resolving.scope import Scope
from dataform_catalog.lineage.resolving.values import Hole, Value
from dataform_catalog.lineage.resolving.variables import Binding, function_key
from dataform_catalog.lineage.result import Trace
from dataform_catalog.names import TableName
from dataform_catalog.sql import commands as c
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.tokens import TOO_DEEP, SqlError


class OwnQuery(NamedTuple):
    """The text whose last query is an action's own, and what becomes of that query."""

    sql: str
    target: TableName | None
    appends: bool = False
    tests: bool = False
    also_selects: Sequence[str] = ()


class Script:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._variables, self._problems = resolver.variables, resolver.problems
        self._assignments = Assignments(resolver)
        self._dynamic_sql = DynamicSql(resolver, self._assignments, self._run)
        self._procedures = Procedures(resolver, self._assignments, self._run)
        self._exits: dict[str, list[int]] = {}
        """For each labelled block that is open, where it has been left."""
        self._own: OwnQuery | None = None
        self._own_statement: c.Statement | None = None

    def trace(self, statements: list[c.Statement], own: OwnQuery | None) -> Trace:
        queries = _queries(statements, own.sql) if own else []
        self._own, self._own_statement = own, queries[-1] if queries else None
        if own and own.target:
            target, _ = self._resolver.tables.look_up(own.target)
            self._own = own._replace(target=target)
            if not self._own_statement:
                self._problems.fault(self._not_analyzed(SqlError("it is empty"), Span(own.sql, 0, 0)))
                self._resolver.writer.add_to(target, [])
            elif len(queries) > 1:  # Dataform would fill the table from the first.
                self._resolver.outputs.reshaped.add(target)
        self._run(statements)
        return self._resolver.trace()

    def _run(self, statements: list[c.Statement]) -> None:
        assignments = self._assignments
        for statement in statements:
            if isinstance(statement, c.Block):
                outer, assignments.declared = assignments.declared, []
                self._labelled(statement)
                for key in assignments.declared:
                    self._variables.bind(key, None)
                assignments.declared = outer
            else:
                self._attempt(statement)

    def _labelled(self, block: c.Block) -> None:
        if block.kind != "BEGIN" or not block.label:  # A loop counts as ending anywhere.
            self._block(block)
            return
        outer, self._exits = self._exits, self._exits | {block.label: []}
        control_flow.leavable(self._variables, partial(self._block, block), self._exits[block.label])
        self._exits = outer

    def _block(self, block: c.Block) -> None:
        variables, resolver = self._variables, self._resolver
        bodies = [partial(self._run, body) for body in block.bodies]
        if block.kind == "BEGIN":
            if len(bodies) == 1:
                bodies[0]()
            else:
                with self._problems.doubting():  # The handler may be there for the very error.
                    control_flow.handled(variables, bodies[0], partial(self._handler, block.bodies[1:]))
            return
        for head in block.heads:
            self._attempt(head)
        # A script that has looked at INFORMATION_SCHEMA may have made sure that a column exists.
        with resolver.outputs.conditionally(), self._problems.doubting(resolver.tables.has_read_metadata):
            if block.kind in ("IF", "CASE"):
                control_flow.branches(variables, bodies if block.has_else else [*bodies, lambda: None])
            elif not self._assignments.unroll(block, bodies[0]):
                control_flow.loop(variables, changed_in(block, self._procedures.may_change), bodies[0])

    def _handler(self, bodies: list[list[c.Statement]]) -> None:
        with self._resolver.outputs.conditionally():
            for body in bodies:
                self._run(body)

    def _attempt(self, statement: c.Statement) -> None:
        """A statement that cannot be traced costs only what it fills."""
        resolver = self._resolver
        own = self._own if statement is self._own_statement else None
        scope = resolver.begin()
        try:
            if isinstance(statement, c.Unreadable):
                error = statement.error
            elif own and own.target and isinstance(statement, s.Query):
                return resolver.creating.fill(own.target, statement, own.appends, own.also_selects)
            elif own and own.tests and isinstance(statement, s.Query):
                resolver.query(statement, scope)  # Its stars show the failing rows, and test no column.
                return None
            else:
                return self._execute(statement, scope)
        except SqlError as raised:
            error = raised
        except RecursionError:
            error = SqlError(TOO_DEEP)
        hole = self._not_analyzed(error, statement.span)
        resolver.usage.rows, self._problems.holes = [], [hole]
        filled = c.filled_by(statement)
        if own and own.target and not filled:
            resolver.writer.add_to(own.target, [])
        elif not filled and not isinstance(statement, s.Query):
            self._problems.unattributed.append(hole)
        return self._assignments.spoil(filled, hole)

    def _not_analyzed(self, error: SqlError, statement: Span) -> Hole:
        span = error.span or statement
        remedy = "Correct it." if self._report(error) else "If BigQuery runs it, simplify it or report it."
        message = f"The statement near {self._problems.places.of(span)} was not analyzed: {error.reason}."
        return Hole.at(span, Code.SQL_NOT_ANALYZED, message, remedy)

    def _report(self, error: SqlError) -> bool:
        """Whether it is a certain error. Which texts dynamic SQL really runs is not certain."""
        if not error.certain or not error.span or self._problems.places.is_from_literals(error.span):
            return False
        if not self._resolver.library.entered:  # That of a body is reported where it is created.
            self._problems.syntax_error(error.reason, error.span)
        return True

    def _execute(self, statement: c.Statement, scope: Scope) -> None:
        resolver, usage = self._resolver, self._resolver.usage
        match statement:
            case s.Query():
                row = resolver.query(statement, scope).row
                usage.shown.append(row)
                self._dynamic_sql.result = Binding(row, resolver.writer.all_rows())
            case c.Change():
                resolver.changing.change(statement)
                if statement.deletes_all:
                    resolver.creating.empty(c.Empty(statement.table, drop=False, span=statement.span))
            case c.Create():
                resolver.creating.create(statement)
            case c.Alter():
                resolver.creating.alter(statement)
            case c.Empty():
                resolver.creating.empty(statement)
            case c.Declare():
                self._assignments.declare(statement)
            case c.Assign():
                self._assignments.assign(statement)
            case c.ForEach():
                self._assignments.for_each(statement)
            case c.Execute():
                self._dynamic_sql.execute(statement)
            case c.CallProcedure():
                self._procedures.call(statement)
            case c.Return():
                self._procedures.leave()
            case c.Leave(label) if label in self._exits:
                self._exits[label].append(len(self._variables.history))
            case c.CreateRoutine():
                self._create_routine(statement)
            case c.CreateModel() | c.CreateGraph():
                usage.shown += [resolver.query(query, scope).row for query in statement.queries]
            case c.Evaluate():
                usage.shown.append(resolver.value(statement.expression, scope))
            case c.Export():
                start, row = len(usage.named), resolver.query(statement.query, scope).row
                usage.shown.append(row)
                read = Value([row, *usage.named[start:], *usage.rows])
                resolver.outputs.exports.append((self._problems.places.of(statement.span), read))

    def _create_routine(self, routine: c.CreateRoutine) -> None:
        resolver = self._resolver
        if routine.temporary and routine.kind in user_functions.KINDS:
            binding = Binding(resolver.functions.define(routine), resolver.writer.all_rows())
            self._variables.bind(function_key(".".join(routine.name.parts)), binding)
        elif isinstance(routine.body, c.Block):
            for node in s.walk(routine.body):
                if isinstance(node, c.Unreadable):
                    self._report(node.error)
        resolver.library.create(routine)


def _queries(statements: list[c.Statement], query: str) -> Sequence[c.Statement]:
    """The text's queries, or failing that its last statement."""
    within = [statement for statement in c.simple_statements(statements) if statement.span.sql is query]
    queries = [
        one for one in within if isinstance(one, s.Query) or (isinstance(one, c.Unreadable) and one.is_query)
    ]
    return queries or within[-1:]
