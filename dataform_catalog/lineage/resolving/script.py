"""Runs through a script: every branch counts, and variables and temp tables carry their sources along."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from dataform_catalog.diagnostics import Code
from dataform_catalog.lineage.resolving import control_flow
from dataform_catalog.lineage.resolving.constants import Constants
from dataform_catalog.lineage.resolving.merging import aligned, either, retyped
from dataform_catalog.lineage.resolving.scope import Scope
from dataform_catalog.lineage.resolving.session import Binding, Session, Temp
from dataform_catalog.lineage.resolving.values import IDENTITY, NULL, UNTRACED, Hole, Row, Value
from dataform_catalog.lineage.resolving.writing import Writer
from dataform_catalog.lineage.result import Trace
from dataform_catalog.names import TableName
from dataform_catalog.sql import commands as c
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.blocks import Block, Node, Span, spans, split
from dataform_catalog.sql.statements import QUERY_STARTS, StatementParser
from dataform_catalog.sql.tokens import TOO_DEEP, SqlError, Tokens

_MAX_DYNAMIC_DEPTH = 8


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

    def trace(self, stream: Tokens, query: int | None, target: TableName | None, appends: bool) -> Trace:
        """`query` is the index of the text whose last query fills the target."""
        _Run(self, stream).all(query, target and self.session.look_up(target)[0], appends)
        self.begin()
        trace = self.findings.finish(self.used, self.session.scans)
        trace.unresolved = self.unresolved
        return trace

    def execute(self, command: c.Command, scope: Scope, at: int) -> None:
        match command:
            case s.Query():
                row = self.query(command, scope).row
                self.used.append(row)
                self.result = Binding(row, self.all_rows())
            case c.Change():
                self.change(command, scope)
            case c.Create():
                self.create(command, scope)
            case c.Declare():
                self._declare(command, scope)
            case c.Assign():
                self._assign(command, scope)
            case c.Function():
                self._function(command, scope)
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
            value = retyped(binding.value, (old and old.value.type) or None)
            self.session.bind(name.lower(), binding._replace(value=value))

    def _function(self, function: c.Function, scope: Scope) -> None:
        """Its arguments feed every call, so the body adds only its shape and the tables that it reads."""
        scope.ranges = {name.lower(): Value((), IDENTITY, type_) for name, type_ in function.parameters}
        body = self.value(function.body, scope) if function.body else UNTRACED
        self.session.bind(
            f"{function.name.lower()}()", Binding(retyped(body, function.returns), self.all_rows())
        )
        self.session.functions[function.name] = function

    def _call_procedure(self, call: c.CallProcedure, scope: Scope, at: int) -> None:
        self.values(call.arguments, scope)
        if call.name.upper().startswith("BQ."):
            return  # BigQuery's own procedures move no data.
        message = (
            f"The procedure {call.name}, called at {self.session.place(at)}, is not analyzed, so what it "
            "reads and writes is unknown. To trace it, write its statements in the action."
        )
        hole = Hole(Code.ROUTINE_NOT_ANALYZED, message)
        for argument in call.arguments:
            # Any variable could be an OUT argument.
            key = argument.parts[0].lower() if isinstance(argument, s.Path) else ""
            if old := self.session.bindings.get(key):
                self.session.bind(key, Binding(either([old.value, hole]), old.rows))
        self.findings.unattributed.append(hole)

    def _execute_immediate(self, execute: c.Execute, scope: Scope, at: int) -> None:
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
        session, outer_place = self.session, self.session.place
        for key, binding in parameters.items():
            session.bind(key, binding)
        self.result, self.dynamic_depth = None, self.dynamic_depth + 1
        faults = len(self.findings.faults)
        _Run(self, Tokens([(f"the dynamic SQL at {place}", text)])).all(None, None, False)
        session.place, self.dynamic_depth = outer_place, self.dynamic_depth - 1
        for key in parameters:
            session.bind(key, None)
        if into:
            failure = Value([*self.findings.faults[faults:], *self.holes], IDENTITY, None)
            self._set_variables(into, _spread(self.result or Binding(failure, failure), len(into)))

    def spoil(self, filled: c.Create | s.Path | list[str] | None, hole: Hole) -> None:
        """Marks what a statement that could not be traced fills, so that its readers report it too."""
        if isinstance(filled, list):
            for name in filled:
                self.session.bind(name.lower(), Binding(hole, hole))
        elif filled:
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


def _spread(binding: Binding, count: int) -> list[Binding]:
    """A struct's fields, or a row's columns, for as many variables."""
    row = binding.value.row()
    values = aligned(Row([None] * count, [NULL] * count), row) if row else [binding.value] * count
    return [Binding(value, binding.rows) for value in values]


class _Run:
    """One stream of tokens: the script, or a text of dynamic SQL in it."""

    def __init__(self, script: Script, stream: Tokens) -> None:
        self.script = script
        self.session = script.session
        self.stream = stream
        self.parser = StatementParser(stream)
        self.fills: tuple[Span, TableName, bool] | None = None

    def all(self, query: int | None, target: TableName | None, appends: bool) -> None:
        self.session.place = self.stream.place
        try:
            nodes = split(self.stream)
        except SqlError as error:
            self.script.findings.unattributed.append(self._not_analyzed(error, 0))
            return
        if target and query is not None:
            if span := self._filling_span(nodes, query):
                self.fills = span, target, appends
            else:
                self.script.fault(self._not_analyzed(SqlError("it is empty"), self.stream.starts[query]))
                self.script.add_to(target, [])
        self._nodes(nodes)

    def _filling_span(self, nodes: list[Node], query: int) -> Span | None:
        """The text's last query, or failing that a last statement that is nothing else either."""
        keys = self.stream.keys
        first, end = [*self.stream.starts, len(keys)][query : query + 2]
        within = [span for span in spans(nodes) if first <= span.start < end]
        queries = [span for span in within if keys[span.start] in (*QUERY_STARTS, "@")]
        return (queries or within)[-1] if within else None

    def _nodes(self, nodes: list[Node]) -> None:
        for node in nodes:
            if isinstance(node, Span):
                self._attempt(node.start, partial(self._statement, node))
            else:
                outer, self.script.declared = self.script.declared, []
                self._block(node)
                for key in self.script.declared:
                    self.session.bind(key, None)
                self.script.declared = outer

    def _attempt(self, at: int, action: Callable[[Scope], None]) -> None:
        script = self.script
        self.parser.start(at)
        try:
            return action(script.begin())
        except SqlError as error:
            hole = self._not_analyzed(error, at)
        except RecursionError:
            hole = self._not_analyzed(SqlError(TOO_DEEP), at)
        script.rows, script.holes = [], [hole]
        if self.fills and self.fills[0].start == at and not self.parser.filled:
            script.add_to(self.fills[1], [])
        script.spoil(self.parser.filled, hole)
        return None

    def _not_analyzed(self, error: SqlError, at: int) -> Hole:
        message = (
            f"The statement near {self.stream.place(at if error.at is None else error.at)} was not analyzed: "
            f"{error.reason}. If BigQuery runs it, simplify it or report it."
        )
        return Hole(Code.SQL_NOT_ANALYZED, message)

    def _statement(self, span: Span, scope: Scope) -> None:
        command = self.parser.statement()
        if isinstance(command, s.Query) and self.fills and self.fills[0] is span:
            _, target, appends = self.fills
            self.script.replace(target, self.script.query(command, scope).row, keeps_schema=appends)
        elif command:
            self.script.execute(command, scope, span.start)

    def _block(self, block: Block) -> None:
        script, session = self.script, self.session
        bodies = [partial(self._nodes, body) for body in block.bodies]
        if not block.closed:
            error = SqlError(f"its {block.kind} has no matching END")
            script.findings.unattributed.append(self._not_analyzed(error, block.start))
        if block.kind == "BEGIN":
            if len(bodies) == 1:
                bodies[0]()
            else:
                control_flow.handled(session, bodies[0], partial(self._handler, block.bodies[1:]))
            return
        for at in block.conditions:
            self._attempt(at, self._loop_variable if block.kind == "FOR" else self._condition)
        with script.conditionally():
            if block.kind in ("IF", "CASE"):
                control_flow.branches(session, bodies if block.has_else else [*bodies, lambda: None])
            else:
                control_flow.loop(session, self._assigned(block), bodies[0])

    def _handler(self, bodies: list[list[Node]]) -> None:
        with self.script.conditionally():
            for body in bodies:
                self._nodes(body)

    def _condition(self, scope: Scope) -> None:
        self.script.value(self.parser.expression(), scope)

    def _loop_variable(self, scope: Scope) -> None:
        self.parser.filled = [name := self.parser.name()]
        self.script.declared.append(name.lower())
        self.parser.expect("IN")
        relation = self.script.query(self.parser.subquery(), scope)
        self.session.bind(name.lower(), Binding(relation.value or relation.row, self.script.all_rows()))

    def _assigned(self, block: Block) -> set[str]:
        """The variables that a loop may change, which are no constants in it."""
        keys, tokens = self.stream.keys, self.stream.tokens
        names: set[str] = set()
        for span in spans([block]):
            words = keys[span.start : span.end]
            start, end = span.start, span.start
            if words[0] == "SET":
                end += words.index("=") if "=" in words else 0
            elif words[0] == "CALL" or (words[0] == "EXECUTE" and "INTO" in words):
                start, end = start + (words.index("INTO") if "INTO" in words else 0), span.end
            prefix = "@@" if words[1:2] == ["@"] else ""
            names.update(prefix + token.text.lower() for token in tokens[start:end])
        return names
