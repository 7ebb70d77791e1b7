"""Follows a script's control flow: every branch counts, and a loop runs until nothing new arrives."""

from dataclasses import replace
from functools import reduce
from operator import or_

from .analyzer import parse_script, parse_type
from .state import Variable
from .statements import Statements
from .values import Value

_JUMPS = ("BreakStatement", "ContinueStatement", "ReturnStatement", "RaiseStatement")


class Script(Statements):
    def __init__(self, tables):
        super().__init__(tables)
        self.source = b""
        self.history = []
        """The state after each statement: a handler, or the code after a loop, can start from any."""

    def run(self, sql, parameters=None):
        outer, self.source = self.source, sql.encode()
        result = self._statements(parse_script(sql), parameters or {})
        self.source = outer
        return result

    def _text(self, node):
        span = node.parse_location_range
        return self.source[span.start : span.end].decode()

    def _statements(self, statements, parameters=None):
        result = None
        for node in statements.statement_list if statements else []:
            result = self._statement(node, parameters or {})
            self.history.append(self.state.copy())
        return result

    def _statement(self, node, parameters):
        match node.kind:
            case "VariableDeclaration":
                self._declare(node)
            case "SingleAssignment":
                self._assign(node.variable, self._evaluate(node.expression))
            case "AssignmentFromStruct":
                self._unpack(node.variables, self._evaluate(node.struct_expression))
            case "BeginEndBlock":
                self._block(node)
            case "IfStatement":
                others = node.elseif_clauses.elseif_clauses if node.elseif_clauses else []
                self._test(node.condition, *(clause.condition for clause in others))
                self._branches([node.then_list, *(clause.body for clause in others), node.else_list])
            case "CaseStatement":
                clauses = node.when_then_clauses.when_then_clauses
                self._test(node.expression, *(clause.condition for clause in clauses))
                self._branches([*(clause.body for clause in clauses), node.else_list])
            case "WhileStatement":
                self._loop(node.body, node.condition)
            case "RepeatStatement":
                self._loop(node.body, node.until_clause.condition)
            case "ForInStatement":
                self._for(node)
            case "ExecuteImmediateStatement":
                self._execute_immediate(node)
            case "AssertStatement":
                self._test(node.expr)
            case kind if kind not in _JUMPS:
                return self.execute(*self.resolve(self._text(node), parameters))
        return None

    def _evaluate(self, expression):
        return self._scalar(f"SELECT {self._text(expression)}")

    def _scalar(self, sql):
        node, query = self.resolve(sql, {})
        query.visit(node.query)
        column = node.output_column_list[0].column
        constant = self._fold(node.query.expr_list[0].expr) if node.query.expr_list else None
        return Variable(column.type, query.column(column), frozenset(query.reads), constant)

    def _fold(self, node):
        """The text or integer that an expression always gives, or None."""
        if node.kind == "Literal":
            value = node.value.value.proto
            return value.int64_value if value.HasField("int64_value") else value.string_value
        if node.kind == "Constant":
            return self.state.variables[node.constant.name.lower()].constant
        if node.kind != "FunctionCall" or None in (parts := [self._fold(a) for a in node.argument_list]):
            return None
        match node.function.name:
            case "ZetaSQL:concat":
                return "".join(parts)
            case "ZetaSQL:format":
                return parts[0] % tuple(parts[1:])
            case "ZetaSQL:replace":
                return str.replace(*parts)
        return None

    def _declare(self, node):
        variable = self._evaluate(node.default_value) if node.default_value else Variable()
        if node.type:
            variable = replace(variable, type=parse_type(self._text(node.type)))
        for name in node.variable_list.identifier_list:
            self.state.variables[name.id_string.lower()] = variable

    def _assign(self, identifier, variable):
        name = identifier.id_string.lower()
        self.state.variables[name] = replace(variable, type=self.state.variables[name].type)

    def _unpack(self, identifiers, row):
        for index, identifier in enumerate(identifiers.identifier_list):
            self._assign(identifier, Variable(value=row.value.pick(index), reads=row.reads))

    def _test(self, *conditions):
        for condition in filter(None, conditions):
            self.note_condition(self._evaluate(condition).reads)

    def _branches(self, bodies):
        start, ends = self.state, []
        for body in bodies:
            self.state = start.copy()
            self._statements(body)
            ends.append(self.state)
        self.state = reduce(or_, ends)

    def _block(self, node):
        start, mark = self.state.copy(), len(self.history)
        self._statements(node.statement_list_node)
        if node.handler_list:
            end, self.state = self.state, reduce(or_, self.history[mark:], start).copy()
            self._statements(node.handler_list.exception_handler_list[0].statement_list)
            self.state |= end
        self.state.variables = {name: self.state.variables[name] for name in start.variables}

    def _loop(self, body, condition=None):
        before = None
        while self.state != before:
            before, mark = self.state.copy(), len(self.history)
            self._test(condition)
            self._statements(body)
            self.state = reduce(or_, self.history[mark:], before).copy()

    def _for(self, node):
        name = node.variable.id_string.lower()
        row = self._scalar(f"SELECT (SELECT AS STRUCT * FROM ({self._text(node.query)}))")
        self.note_condition(row.reads)
        self.state.variables[name] = row
        self._loop(node.body)
        del self.state.variables[name]

    def _execute_immediate(self, node):
        sql = self._evaluate(node.sql).constant
        if sql is None:
            raise NotImplementedError("EXECUTE IMMEDIATE of text that is not constant")
        parameters = {
            argument.alias.identifier.id_string.lower() if argument.alias else position: self._evaluate(
                argument.expression
            )
            for position, argument in enumerate(node.using_clause.arguments if node.using_clause else [], 1)
        }
        result = self.run(sql, parameters)
        if node.into_clause:
            row = Variable(value=Value(fields=tuple(result.values.values())), reads=result.reads)
            self._unpack(node.into_clause.identifiers, row)
