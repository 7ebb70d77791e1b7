"""Follows the statements of a notebook's Python cells, in order, without running any."""

import ast
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from dataform_catalog.diagnostics import Code
from dataform_catalog.lineage.notebooks.libraries import MOVES_DATA, Call
from dataform_catalog.lineage.notebooks.python_expressions import Expressions, Function, Scope
from dataform_catalog.lineage.notebooks.python_values import LIST, Constant, Imported, Thing, Value

_MAX_ITERATIONS = 1000
"""A longer list of constants is treated as unknown."""


@dataclass
class _Frame:
    definition: ast.AST
    returned: list[Value]


class PythonCells(Expressions):
    """Code that may or may not run is taken both ways, and a value is known only if the ways agree."""

    _frames: tuple[_Frame, ...] = ()

    def begin_cell(self) -> None:
        """The last one may have been given up halfway."""
        self.scope, self._frames, self.jobs.is_conditional = self.globals, (), False

    def run(self, cell: ast.Module) -> None:
        self._block(cell.body)

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            self.state.set((self.globals, name), Thing())

    def invoke(self, function: Function, call: Call) -> Value:
        definition = function.definition
        if any(frame.definition is definition for frame in self._frames):
            return self.state.derived(*call.arguments.values())
        outer = self.scope, self._frames, self.jobs.is_conditional
        frame = _Frame(definition, [])
        self.scope, self._frames = Scope(function.scope), (*self._frames, frame)
        try:
            self._bind_parameters(function, call)
            if isinstance(definition, ast.Lambda):
                return self.evaluate(definition.body)
            self._block(definition.body)
            return self.state.join(frame.returned or [None])
        finally:
            self.scope, self._frames, self.jobs.is_conditional = outer

    def _bind_parameters(self, function: Function, call: Call) -> None:
        parameters = function.definition.args
        positional = [parameter.arg for parameter in (*parameters.posonlyargs, *parameters.args)]
        given = {**({} if call.has_unseen_arguments else function.defaults), **call.arguments}
        given |= {name: given[index] for index, name in enumerate(positional) if index in given}
        rest = self.state.derived(call.owner, *call.arguments.values())
        for parameter in ast.iter_child_nodes(parameters):
            if isinstance(parameter, ast.arg):
                self.bind(parameter.arg, given.get(parameter.arg, rest))

    def _block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            self.spend()
            self._statement(statement)
            if isinstance(statement, ast.Return | ast.Raise | ast.Break | ast.Continue):
                break

    def _branch(self, statements: Sequence[ast.stmt]) -> None:
        with self.conditionally():
            self._block(statements)

    def _statement(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Assign(targets, value):
                assigned = self.evaluate(value)
                for target in targets:
                    self.assign(target, assigned)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self.assign(target, self.evaluate(value))
            case ast.AugAssign(target, operator, value):
                held, added = self.evaluate(target), self.evaluate(value)
                if self.state.parts(held, LIST) is not None:  # In place, so its other names change too.
                    self.state.stir(held, added)
                self.assign(target, self.operate(held, operator, added))
            case ast.Import() | ast.ImportFrom():
                self._import(statement)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self.bind(statement.name, self.define(statement))
            case ast.ClassDef():
                self._class(statement)
            case ast.Global(names) | ast.Nonlocal(names):
                owner = self.globals if isinstance(statement, ast.Global) else self.scope.parent
                self.scope.borrowed |= dict.fromkeys(names, owner or self.globals)
            case ast.Return(value) if self._frames:
                self._frames[-1].returned.append(self.evaluate(value) if value else None)
            case ast.Delete(targets):
                for target in targets:
                    self.assign(target, Thing())
            case _:
                self._compound(statement)

    def _compound(self, statement: ast.stmt) -> None:
        returns = len(self._frames[-1].returned) if self._frames else 0
        match statement:
            case ast.If(test, body) if _is_main_guard(test):
                self._block(body)
            case ast.If():
                self._if(statement)
            case ast.Match(subject, cases):
                matched = self.state.derived(self.evaluate(subject))
                self.state.one_of(lambda: None, *(partial(self._case, case, matched) for case in cases))
            case ast.For() | ast.AsyncFor():
                self._for(statement)
            case ast.While(test, body, orelse):
                self._repeat(partial(self._block, [ast.Expr(test), *body]))
                self.state.maybe(partial(self._branch, orelse))
            case ast.Try() | ast.TryStar():
                self._try(statement)
            case ast.With(items, body) | ast.AsyncWith(items, body):
                for item in items:
                    entered = self.evaluate(item.context_expr)
                    if item.optional_vars:
                        self.assign(item.optional_vars, entered)
                self._block(body)
            case _:
                self.evaluate_children(statement)
        # What follows an early return runs only sometimes.
        if self._frames and len(self._frames[-1].returned) > returns:
            self.jobs.is_conditional = True

    def _if(self, statement: ast.If) -> None:
        """Both ways give flows, but one that constants rule out, as in `if not PROJECT`, leaves no values."""
        truth = self._truth(statement.test)
        ways = {True: partial(self._branch, statement.body), False: partial(self._branch, statement.orelse)}
        if truth is None:
            self.state.one_of(*ways.values())
        else:
            self.state.trial(ways[not truth])
            ways[truth]()

    def _truth(self, test: ast.expr) -> bool | None:
        """None unless constants decide it."""
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                truth = self._truth(operand)
                return None if truth is None else not truth
            case ast.BoolOp(sign, [first, *others]):
                truths = {self._truth(first)}
                with self.conditionally():
                    truths.update(map(self._truth, others))
                deciding = isinstance(sign, ast.Or)
                return deciding if deciding in truths else None if None in truths else not deciding
            case ast.Compare(left, [ast.Eq() | ast.NotEq() | ast.Is() | ast.IsNot() as sign], [right]):
                one, other = self.evaluate(left), self.evaluate(right)
                if not isinstance(one, Constant) or not isinstance(other, Constant):
                    return None
                return (one == other) == isinstance(sign, ast.Eq | ast.Is)
        value = self.evaluate(test)
        return bool(value) if isinstance(value, Constant) else None

    def _case(self, case: ast.match_case, matched: Value) -> None:
        for pattern in ast.walk(case.pattern):
            if name := getattr(pattern, "name", None) or getattr(pattern, "rest", None):
                self.bind(name, matched)
        self._branch(case.body)

    def _for(self, loop: ast.For | ast.AsyncFor) -> None:
        iterated = self.evaluate(loop.iter)
        items = self.state.items(iterated)

        def iteration(item: Value) -> None:
            self.assign(loop.target, item)
            self._branch(loop.body)

        if items is None or len(items) > _MAX_ITERATIONS:
            self._repeat(lambda: iteration(self.state.derived(iterated)))
        elif any(isinstance(node, ast.Break | ast.Continue) for node in ast.walk(loop)):
            for item in items:
                self.state.maybe(partial(iteration, item))
        else:
            for item in items:
                iteration(item)
        self.state.maybe(partial(self._branch, loop.orelse))

    def _repeat(self, iteration: Callable[[], object]) -> None:
        """Until another iteration would leave nothing less certain."""
        with self.conditionally():
            self.state.maybe(iteration)
            while self.state.maybe(iteration):
                self.spend()

    def _try(self, statement: ast.Try | ast.TryStar) -> None:
        def handled(handler: ast.ExceptHandler) -> None:
            with self.conditionally():
                self.state.maybe(partial(self._block, statement.body))
            if handler.name:
                self.bind(handler.name, Thing())
            self._branch(handler.body)

        ways = [partial(self._block, [*statement.body, *statement.orelse])]
        for handler in statement.handlers:
            if isinstance(handler.body[-1], ast.Raise):  # No later code sees its values.
                self.state.trial(partial(handled, handler))
            else:
                ways.append(partial(handled, handler))
        self.state.one_of(*ways)
        self._block(statement.finalbody)

    def _import(self, statement: ast.Import | ast.ImportFrom) -> None:
        for alias in statement.names:
            if isinstance(statement, ast.ImportFrom):
                self.bind(alias.asname or alias.name, Imported(f"{statement.module}.{alias.name}"))
            else:
                package = alias.name.partition(".")[0]
                self.bind(alias.asname or package, Imported(alias.name if alias.asname else package))

    def _class(self, definition: ast.ClassDef) -> None:
        self.bind(definition.name, Thing())
        called = (node.func for node in ast.walk(definition) if isinstance(node, ast.Call))
        if any(MOVES_DATA.fullmatch(getattr(f, "attr", None) or getattr(f, "id", "")) for f in called):
            self.jobs.gap(
                Code.NOTEBOOK_NOT_ANALYZED,
                "A class may read or write BigQuery, and classes are not followed. "
                "Move those calls into functions to have them traced.",
            )


def _is_main_guard(test: ast.expr) -> bool:
    match test:
        case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]):
            return True
    return False
