"""Runs through a script: every branch counts, and variables and temp tables carry their sources along."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from dataform_catalog.diagnostics import Code, Diagnostic, Span
from dataform_catalog.lineage.resolving import control_flow
from dataform_catalog.lineage.resolving.constants import Constants
from dataform_catalog.lineage.resolving.merging import aligned, either, retyped
from dataform_catalog.lineage.resolving.scope import Scope
from dataform_catalog.lineage.resolving.session import Binding, Session, Temp
from dataform_catalog.lineage.resolving.values import IDENTITY, NULL, UNTRACED, Hole, Row, Value, known
from dataform_catalog.lineage.resolving.writing import Writer
from dataform_catalog.lineage.result import Trace
from dataform_catalog.names import TableName
from dataform_catalog.sql import commands as c
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.reader import read_script
from dataform_catalog.sql.tokens import TOO_DEEP, SqlError

_MAX_DYNAMIC_DEPTH = 8


class _Fills(NamedTuple):
    """The query that fills an action's own table."""

    statement: c.Statement
    target: TableName
    appends: bool


class Script(Writer):
    def __init__(self, session: Session, max_sql_bytes: int) -> None:
        super().__init__(session)
        self.constants = Constants(max_sql_bytes)
        self.dynamic_budget = max_sql_bytes
        self.dynamic_depth = 0
        self.declared: list[str] = []
        """The variables of the innermost block, which end with it."""
        self.result: Binding | None = None
        """The last query's, for EXECUTE IMMEDIATE ... INTO."""

    def trace(
        self, texts: list[tuple[str, str]], query: str | None, target: TableName | None, appends: bool
    ) -> Trace:
        """`texts` are labelled. `query` is the one whose last query fills the target."""
        for label, text in texts:
            self.session.places.add(text, label)
        statements, fills = read_script([text for _, text in texts]), None
        if target and query is not None:
            target = self.session.look_up(target)[0]
            if filling := _filling(statements, query):
                fills = _Fills(filling, target, appends)
            else:
                self.fault(self.not_analyzed(SqlError("it is empty"), Span(query, 0, 0)))
                self.add_to(target, [])
        _Run(self, fills).statements(statements)
        self.begin()
        trace = self.findings.finish(self.used, self.session.scans)
        trace.unresolved = self.unresolved
        return trace

    def not_analyzed(self, error: SqlError, statement: Span) -> Hole:
        span, places = error.span or statement, self.session.places
        remedy = "If BigQuery runs it, simplify it or report it."
        # Which texts dynamic SQL really runs is not certain.
        if error.certain and not places.is_from_literals(span):
            remedy = "Correct it."
            message = f"Syntax error: {error.reason}."
            self.findings.trace.errors.append(Diagnostic(Code.SYNTAX_ERROR, message, span=span))
        message = f"The statement near {places.of(span)} was not analyzed: {error.reason}. {remedy}"
        return Hole(Code.SQL_NOT_ANALYZED, message)

    def execute(self, command: c.Statement, scope: Scope) -> None:
        at = command.span
        match command:
            case c.Unreadable():
                raise command.error
            case s.Query():
                row = self.query(command, scope).row
                self.used.append(row)
                self.result = Binding(row, self.all_rows())
            case c.Change():
                self.change(command, scope)
            case c.Create():
                self.create(command, scope)
                if isinstance(table := self.destination(command), TableName):
                    self.findings.trace.creates.add(table)
            case c.Declare():
                self._declare(command, scope)
            case c.Assign():
                self._assign(command, scope)
            case c.CreateRoutine(temporary=True, kind="FUNCTION" | "AGGREGATE FUNCTION"):
                self._function(command, scope)
            case c.CreateModel() | c.CreateGraph():
                self.used += [self.query(query, scope).row for query in command.queries]
            case c.ForEach():
                self.declared.append(command.name.lower())
                relation = self.query(command.query, scope)
                self.session.bind(
                    command.name.lower(), Binding(relation.value or relation.row, self.all_rows())
                )
            case c.Execute():
                self._execute_immediate(command, scope, at)
            case c.CallProcedure():
                self._call_procedure(command, scope, at)
            case c.Export():
                start = len(self.used)
                self.used.append(self.query(command.query, scope).row)
                self.findings.exports.append(
                    (self.session.place(at), Value([*self.used[start:], *self.rows]))
                )
            case c.Evaluate():
                self.value(command.expression, scope)
            case c.Alter():
                self.alter(command)
            case c.Empty():
                self.empty(command)

    def _binding(self, expression: s.Expression, scope: Scope) -> Binding:
        value = self.value(expression, scope)
        return Binding(value, self.all_rows(), self.constants.texts(expression, self.session.bindings))

    def _declare(self, declare: c.Declare, scope: Scope) -> None:
        binding = self._binding(declare.value, scope) if declare.value else Binding(NULL, texts=())
        for name in declare.names:
            self.declared.append(name.lower())
            self.session.bind(name.lower(), binding._replace(value=retyped(binding.value, declare.type)))

    def _assign(self, assign: c.Assign, scope: Scope) -> None:
        names, expression = assign.names, assign.value
        if len(names) == 1:
            bindings = [self._binding(expression, scope)]
        elif isinstance(expression, s.StructOf) and len(expression.fields) == len(names):
            bindings = [self._binding(item.expression, self.begin()) for item in expression.fields]
        else:
            bindings = _spread(self._binding(expression, scope), len(names))
        self._set_variables(names, bindings)

    def _set_variables(self, names: list[str], bindings: list[Binding]) -> None:
        for name, binding in zip(names, bindings, strict=True):
            old = self.session.bindings.get(name.lower())
            value = retyped(binding.value, old and known(old.value.type))
            self.session.bind(name.lower(), binding._replace(value=value))

    def _function(self, function: c.CreateRoutine, scope: Scope) -> None:
        """Its arguments feed every call, so the body adds only its shape and the tables that it reads."""
        scope.ranges = {one.name.lower(): Value((), IDENTITY, one.type) for one in function.parameters}
        body = function.body
        value = UNTRACED if isinstance(body, s.Query | c.Block | None) else self.value(body, scope)
        self.session.bind(_function_key(function), Binding(retyped(value, function.returns), self.all_rows()))
        self.session.functions[".".join(function.name.parts).upper()] = function

    def _call_procedure(self, call: c.CallProcedure, scope: Scope, at: Span) -> None:
        self.values(call.arguments, scope)
        name = ".".join(call.name.parts)
        if name.upper().startswith("BQ."):
            return  # BigQuery's own procedures move no data.
        message = (
            f"The procedure {name}, called at {self.session.place(at)}, is not analyzed, so what it "
            "reads and writes is unknown. To trace it, write its statements in the action."
        )
        hole = Hole(Code.ROUTINE_NOT_ANALYZED, message)
        for argument in call.arguments:
            # Any variable could be an OUT argument.
            key = argument.parts[0].lower() if isinstance(argument, s.Path) else ""
            if old := self.session.bindings.get(key):
                self.session.bind(key, Binding(either([old.value, hole]), old.rows))
        self.findings.unattributed.append(hole)

    def _execute_immediate(self, execute: c.Execute, scope: Scope, at: Span) -> None:
        texts = self._binding(execute.text, scope).texts
        place = self.session.place(at)
        if not texts:
            message = (
                f"The text of the EXECUTE IMMEDIATE at {place} is not built from constants, so what it reads "
                "and writes is unknown. Pass changing values with USING, or build the SQL in JavaScript."
            )
            hole = Hole(Code.UNRESOLVED_PARAMETER, message)
            self.findings.unattributed.append(hole)
            self.spoil(execute.into, hole)
            return
        self.dynamic_budget -= sum(map(len, texts))
        if self.dynamic_budget < 0 or self.dynamic_depth >= _MAX_DYNAMIC_DEPTH:
            raise SqlError("its dynamic SQL is past limits.maxSqlBytes, or nested too deep", at)
        parameters = {}
        for position, item in enumerate(execute.using):
            binding = parameters[str(position)] = self._binding(item.expression, self.begin())
            parameters[f"@{(item.name or '').lower()}"] = binding
        runs = [partial(self._dynamic, text, place, parameters, execute.into) for text in texts]
        with self.conditionally(len(runs) > 1):
            control_flow.branches(self.session, runs)

    def _dynamic(self, text: str, place: str, parameters: dict[str, Binding], into: list[str]) -> None:
        session = self.session
        for key, binding in parameters.items():
            session.bind(key, binding)
        self.result, self.dynamic_depth = None, self.dynamic_depth + 1
        faults = len(self.findings.faults)
        session.places.add(text, f"the dynamic SQL at {place}", from_literals=True)
        _Run(self).statements(read_script([text]))
        self.dynamic_depth -= 1
        for key in parameters:
            session.bind(key, None)
        if into:
            failure = Value([*self.findings.faults[faults:], *self.holes], IDENTITY, None)
            self._set_variables(into, _spread(self.result or Binding(failure, failure), len(into)))

    def spoil(self, filled: c.Filled, hole: Hole) -> None:
        """Marks what a statement that could not be traced fills, so that its readers report it too."""
        if isinstance(filled, c.CreateRoutine) and filled.temporary:
            filled = [_function_key(filled)]
        if isinstance(filled, list):
            for name in filled:
                self.session.bind(name.lower(), Binding(hole, hole))
        elif isinstance(filled, c.Create | s.Path):
            table = self.destination(filled)
            if not isinstance(table, Temp):
                self.add_to(table, [])
            elif isinstance(filled, c.Create):
                self.session.bind(table.key, Binding(Row.open(hole), hole))
            else:
                self.add_to(table, [(name, hole) for name in self.read(table).names])

    @contextmanager
    def conditionally(self, applies: bool = True) -> Iterator[None]:
        before = self.conditional
        self.conditional = before or applies
        try:
            yield
        finally:
            self.conditional = before


def _function_key(function: c.CreateRoutine) -> str:
    return f"{'.'.join(function.name.parts).lower()}()"


def _spread(binding: Binding, count: int) -> list[Binding]:
    """A struct's fields, or a row's columns, for as many variables."""
    row = binding.value.row()
    values = aligned(Row([None] * count, [NULL] * count), row) if row else [binding.value] * count
    return [Binding(value, binding.rows) for value in values]


class _Run:
    """The statements of the script, or of a text of dynamic SQL in it."""

    def __init__(self, script: Script, fills: _Fills | None = None) -> None:
        self.script = script
        self.session = script.session
        self.fills = fills

    def statements(self, statements: list[c.Statement]) -> None:
        for statement in statements:
            if isinstance(statement, c.Block):
                outer, self.script.declared = self.script.declared, []
                self._block(statement)
                for key in self.script.declared:
                    self.session.bind(key, None)
                self.script.declared = outer
            else:
                self._attempt(statement)

    def _attempt(self, statement: c.Statement) -> None:
        script = self.script
        fills = self.fills if self.fills and self.fills.statement is statement else None
        scope = script.begin()
        try:
            if fills and isinstance(statement, s.Query):
                return script.replace(fills.target, script.query(statement, scope).row, fills.appends)
            return script.execute(statement, scope)
        except SqlError as error:
            hole = script.not_analyzed(error, statement.span)
        except RecursionError:
            hole = script.not_analyzed(SqlError(TOO_DEEP), statement.span)
        script.rows, script.holes = [], [hole]
        filled = c.filled_by(statement)
        if fills and not filled:
            script.add_to(fills.target, [])
        elif not filled and not isinstance(statement, s.Query):
            script.findings.unattributed.append(hole)
        return script.spoil(filled, hole)

    def _block(self, block: c.Block) -> None:
        script, session = self.script, self.session
        bodies = [partial(self.statements, body) for body in block.bodies]
        if block.kind == "BEGIN":
            if len(bodies) == 1:
                bodies[0]()
            else:
                control_flow.handled(session, bodies[0], partial(self._handler, block.bodies[1:]))
            return
        for head in block.heads:
            self._attempt(head)
        with script.conditionally():
            if block.kind in ("IF", "CASE"):
                control_flow.branches(session, bodies if block.has_else else [*bodies, lambda: None])
            else:
                control_flow.loop(session, _assigned(block), bodies[0])

    def _handler(self, bodies: list[list[c.Statement]]) -> None:
        with self.script.conditionally():
            for body in bodies:
                self.statements(body)


def _filling(statements: list[c.Statement], query: str) -> c.Statement | None:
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
