"""Runs through a script: every branch counts, and variables and temp tables carry their sources along."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from dataform_catalog.diagnostics import Code, Span
from dataform_catalog.lineage.resolving import control_flow
from dataform_catalog.lineage.resolving.constants import Constants
from dataform_catalog.lineage.resolving.merging import aligned, either, retyped
from dataform_catalog.lineage.resolving.resolver import Resolver
from dataform_catalog.lineage.resolving.scope import Scope
from dataform_catalog.lineage.resolving.temp_functions import function_key
from dataform_catalog.lineage.resolving.values import IDENTITY, NULL, Hole, Row, Value
from dataform_catalog.lineage.resolving.variables import Binding, Temp
from dataform_catalog.lineage.result import Trace
from dataform_catalog.lineage.shapes import is_known
from dataform_catalog.names import TableName
from dataform_catalog.sql import commands as c
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.reader import read_script
from dataform_catalog.sql.tokens import TOO_DEEP, SqlError

_MAX_DYNAMIC_DEPTH = 8


class OwnQuery(NamedTuple):
    """The text whose last query is an action's own, and what becomes of that query."""

    sql: str
    target: TableName | None
    appends: bool
    tests: bool
    also_selects: Sequence[str]


class Script:
    def __init__(self, resolver: Resolver, max_sql_bytes: int) -> None:
        self.resolver = resolver
        self.variables = resolver.variables
        self.problems = resolver.problems
        self.constants = Constants(max_sql_bytes)
        self.dynamic_budget = max_sql_bytes
        self.dynamic_depth = 0
        self.declared: list[str] = []
        """The variables of the innermost block, which end with it."""
        self.result: Binding | None = None
        """The last query's, for EXECUTE IMMEDIATE ... INTO."""

    def trace(self, texts: list[tuple[str, str]], own: OwnQuery | None) -> Trace:
        """`texts` are labelled."""
        for label, text in texts:
            self.problems.places.add(text, label)
        statements = read_script([text for _, text in texts])
        last = own and _last_query(statements, own.sql)
        if own and own.target:
            own = own._replace(target=(target := self.resolver.tables.look_up(own.target)[0]))
            if not last:
                self.problems.fault(self.not_analyzed(SqlError("it is empty"), Span(own.sql, 0, 0)))
                self.resolver.writer.add_to(target, [])
        _Run(self, own, last).statements(statements)
        return self.resolver.trace()

    def not_analyzed(self, error: SqlError, statement: Span) -> Hole:
        span, places = error.span or statement, self.problems.places
        remedy = "If BigQuery runs it, simplify it or report it."
        # Which texts dynamic SQL really runs is not certain.
        if error.certain and not places.is_from_literals(span):
            remedy = "Correct it."
            self.problems.syntax_error(error.reason, span)
        message = f"The statement near {places.of(span)} was not analyzed: {error.reason}."
        return Hole.at(span, Code.SQL_NOT_ANALYZED, message, remedy)

    def execute(self, command: c.Statement, scope: Scope) -> None:
        at, resolver, usage = command.span, self.resolver, self.resolver.usage
        match command:
            case c.Unreadable():
                raise command.error
            case s.Query():
                row = resolver.query(command, scope).row
                usage.shown.append(row)
                self.result = Binding(row, resolver.writer.all_rows())
            case c.Change():
                resolver.changing.change(command)
            case c.Create():
                resolver.creating.create(command)
            case c.Declare():
                self._declare(command, scope)
            case c.Assign():
                self._assign(command, scope)
            case c.CreateRoutine(temporary=True, kind="FUNCTION" | "AGGREGATE FUNCTION"):
                body = resolver.functions.define(command)
                self.variables.bind(function_key(command), Binding(body, resolver.writer.all_rows()))
            case c.CreateModel() | c.CreateGraph():
                usage.shown += [resolver.query(query, scope).row for query in command.queries]
            case c.ForEach():
                self.declared.append(command.name.lower())
                relation = resolver.query(command.query, scope)
                binding = Binding(relation.value or relation.row, resolver.writer.all_rows())
                self.variables.bind(command.name.lower(), binding)
            case c.Execute():
                self._execute_immediate(command, scope, at)
            case c.CallProcedure():
                self._call_procedure(command, scope, at)
            case c.Export():
                start, row = len(usage.named), resolver.query(command.query, scope).row
                usage.shown.append(row)
                read = Value([row, *usage.named[start:], *usage.rows])
                resolver.outputs.exports.append((self.problems.places.of(at), read))
            case c.Evaluate():
                usage.shown.append(resolver.value(command.expression, scope))
            case c.Alter():
                resolver.creating.alter(command)
            case c.Empty():
                resolver.creating.empty(command)

    def _binding(self, expression: s.Expression, scope: Scope) -> Binding:
        value = self.resolver.expressions.labelled(expression, scope)
        texts = self.constants.texts(expression, self.variables.bindings)
        return Binding(value, self.resolver.writer.all_rows(), texts)

    def _declare(self, declare: c.Declare, scope: Scope) -> None:
        binding = self._binding(declare.value, scope) if declare.value else Binding(NULL, texts=())
        for name in declare.names:
            self.declared.append(name.lower())
            self.variables.bind(name.lower(), binding._replace(value=retyped(binding.value, declare.type)))

    def _assign(self, assign: c.Assign, scope: Scope) -> None:
        names, expression = assign.names, assign.value
        if len(names) == 1:
            bindings = [self._binding(expression, scope)]
        elif isinstance(expression, s.StructOf) and len(expression.fields) == len(names):
            bindings = [self._binding(item.expression, self.resolver.begin()) for item in expression.fields]
        else:
            bindings = _spread(self._binding(expression, scope), len(names))
        self._set_variables(names, bindings)

    def _set_variables(self, names: list[str], bindings: list[Binding]) -> None:
        for name, binding in zip(names, bindings, strict=True):
            old = self.variables.bindings.get(name.lower())
            value = retyped(binding.value, old.value.type if old and is_known(old.value.type) else None)
            self.variables.bind(name.lower(), binding._replace(value=value))

    def _call_procedure(self, call: c.CallProcedure, scope: Scope, at: Span) -> None:
        self.resolver.usage.shown += self.resolver.expressions.values(call.arguments, scope)
        name = ".".join(call.name.parts)
        if name.upper().startswith("BQ."):
            return  # BigQuery's own procedures move no data.
        message = (
            f"The procedure {name}, called at {self.problems.places.of(at)}, is not analyzed, so what it "
            "reads and writes is unknown."
        )
        hole = Hole.at(
            at, Code.ROUTINE_NOT_ANALYZED, message, "To trace it, write its statements in the action."
        )
        for argument in call.arguments:
            # Any variable could be an OUT argument.
            key = argument.parts[0].lower() if isinstance(argument, s.Path) else ""
            if old := self.variables.bindings.get(key):
                self.variables.bind(key, Binding(either([old.value, hole]), old.rows))
        self.problems.unattributed.append(hole)

    def _execute_immediate(self, execute: c.Execute, scope: Scope, at: Span) -> None:
        texts = self._binding(execute.text, scope).texts
        place = self.problems.places.of(at)
        if not texts:
            message = (
                f"The text of the EXECUTE IMMEDIATE at {place} is not built from constants, so what it reads "
                "and writes is unknown."
            )
            remedy = "Pass changing values with USING, or build the SQL in JavaScript."
            hole = Hole.at(at, Code.UNRESOLVED_PARAMETER, message, remedy)
            self.problems.unattributed.append(hole)
            self.spoil(execute.into, hole)
            return
        self.dynamic_budget -= sum(map(len, texts))
        if self.dynamic_budget < 0 or self.dynamic_depth >= _MAX_DYNAMIC_DEPTH:
            raise SqlError("its dynamic SQL is past limits.maxSqlBytes, or nested too deep", at)
        parameters = {}
        for position, item in enumerate(execute.using):
            binding = parameters[str(position)] = self._binding(item.expression, self.resolver.begin())
            parameters[f"@{(item.name or '').lower()}"] = binding
        runs = [partial(self._dynamic, text, place, parameters, execute.into) for text in texts]
        with self.conditionally(len(runs) > 1):
            control_flow.branches(self.variables, runs)

    def _dynamic(self, text: str, place: str, parameters: dict[str, Binding], into: list[str]) -> None:
        for key, binding in parameters.items():
            self.variables.bind(key, binding)
        self.result, self.dynamic_depth = None, self.dynamic_depth + 1
        faults = len(self.problems.faults)
        self.problems.places.add(text, f"the dynamic SQL at {place}", from_literals=True)
        _Run(self).statements(read_script([text]))
        self.dynamic_depth -= 1
        for key in parameters:
            self.variables.bind(key, None)
        if into:
            failure = Value([*self.problems.faults[faults:], *self.problems.holes], IDENTITY, None)
            self._set_variables(into, _spread(self.result or Binding(failure, failure), len(into)))

    def spoil(self, filled: c.Filled, hole: Hole) -> None:
        """Marks what a statement that could not be traced fills, so that its readers report it too."""
        if isinstance(filled, c.CreateRoutine) and filled.temporary:
            filled = [function_key(filled)]
        if isinstance(filled, list):
            for name in filled:
                self.variables.bind(name.lower(), Binding(hole, hole))
        elif isinstance(filled, c.Create | s.Path):
            table = self.resolver.writer.destination(filled)
            if not isinstance(table, Temp):
                self.resolver.writer.add_to(table, [])
                self.resolver.tables.doubtful.add(table)
            elif isinstance(filled, c.Create):
                self.variables.bind(table.key, Binding(Row.open(hole), hole))
            else:
                self.resolver.writer.add_to(
                    table, [(name, hole) for name in self.resolver.tables.read(table).names]
                )

    @contextmanager
    def conditionally(self, applies: bool = True) -> Iterator[None]:
        before = self.resolver.outputs.conditional
        self.resolver.outputs.conditional = before or applies
        try:
            yield
        finally:
            self.resolver.outputs.conditional = before


def _spread(binding: Binding, count: int) -> list[Binding]:
    """A struct's fields, or a row's columns, for as many variables."""
    row = binding.value.row()
    values = aligned(Row([None] * count, [NULL] * count), row) if row else [binding.value] * count
    return [Binding(value, binding.rows) for value in values]


class _Run:
    """The statements of the script, or of a text of dynamic SQL in it."""

    def __init__(self, script: Script, own: OwnQuery | None = None, last: c.Statement | None = None) -> None:
        self.script = script
        self.variables = script.variables
        self.own = own
        self.last = last
        """The statement that is the action's own query."""

    def statements(self, statements: list[c.Statement]) -> None:
        for statement in statements:
            if isinstance(statement, c.Block):
                outer, self.script.declared = self.script.declared, []
                self._block(statement)
                for key in self.script.declared:
                    self.variables.bind(key, None)
                self.script.declared = outer
            else:
                self._attempt(statement)

    def _attempt(self, statement: c.Statement) -> None:
        script, resolver = self.script, self.script.resolver
        own = self.own if statement is self.last else None
        scope = resolver.begin()
        try:
            if own and own.target and isinstance(statement, s.Query):
                return resolver.creating.fill(own.target, statement, own.appends, own.also_selects)
            if own and own.tests and isinstance(statement, s.Query):
                resolver.query(statement, scope)  # Its stars show the failing rows, and test no column.
                return None
            return script.execute(statement, scope)
        except SqlError as error:
            hole = script.not_analyzed(error, statement.span)
        except RecursionError:
            hole = script.not_analyzed(SqlError(TOO_DEEP), statement.span)
        resolver.usage.rows, resolver.problems.holes = [], [hole]
        filled = c.filled_by(statement)
        if own and own.target and not filled:
            resolver.writer.add_to(own.target, [])
        elif not filled and not isinstance(statement, s.Query):
            script.problems.unattributed.append(hole)
        return script.spoil(filled, hole)

    def _block(self, block: c.Block) -> None:
        script, variables = self.script, self.variables
        bodies = [partial(self.statements, body) for body in block.bodies]
        if block.kind == "BEGIN":
            if len(bodies) == 1:
                bodies[0]()
            else:
                with script.problems.doubting():  # The handler may be there for the very error.
                    control_flow.handled(variables, bodies[0], partial(self._handler, block.bodies[1:]))
            return
        for head in block.heads:
            self._attempt(head)
        # A script that has looked at INFORMATION_SCHEMA may have made sure that a column exists.
        with script.conditionally(), script.problems.doubting(script.resolver.tables.has_read_metadata):
            if block.kind in ("IF", "CASE"):
                control_flow.branches(variables, bodies if block.has_else else [*bodies, lambda: None])
            else:
                control_flow.loop(variables, _assigned(block), bodies[0])

    def _handler(self, bodies: list[list[c.Statement]]) -> None:
        with self.script.conditionally():
            for body in bodies:
                self.statements(body)


def _last_query(statements: list[c.Statement], query: str) -> c.Statement | None:
    """The text's last query, or failing that a last statement that is nothing else either."""
    within = [statement for statement in c.simple_statements(statements) if statement.span.sql is query]
    queries = [
        one for one in within if isinstance(one, s.Query) or (isinstance(one, c.Unreadable) and one.is_query)
    ]
    return (queries or within)[-1] if within else None


def _assigned(block: c.Block) -> set[str]:
    """The variables that a loop may change, which are no constants in it."""
    names: list[str] = []
    for statement in c.simple_statements([block]):
        if isinstance(statement, c.CallProcedure):
            names += [one.parts[0] for one in statement.arguments if isinstance(one, s.Path)]
        elif isinstance(filled := c.filled_by(statement), list) and not isinstance(statement, c.Declare):
            names += filled
    return {name.lower() for name in names}
