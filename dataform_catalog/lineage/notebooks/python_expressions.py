"""Works out what is known of Python expressions: their constant value, or the tables they derive from."""

import ast
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from dataform_catalog.lineage.notebooks.jobs import Jobs
from dataform_catalog.lineage.notebooks.libraries import Call, Libraries
from dataform_catalog.lineage.notebooks.python_text import Text
from dataform_catalog.lineage.notebooks.python_values import (
    DICT,
    LIST,
    Constant,
    Imported,
    State,
    Thing,
    Value,
)

_ARITHMETIC = {ast.Add: operator.add, ast.Sub: operator.sub}
_CHARACTERS_PER_STEP = 200
_MAX_DEPTH = 300
"""Of expressions and calls within each other. The interpreter's own limit may be past the stack's."""
_CHANGES_ITS_OWNER = frozenset(
    {"append", "extend", "insert", "add", "update", "setdefault", "pop", "popitem", "remove", "clear"}
    | {"sort", "reverse", "fit", "partial_fit", "fit_transform", "fit_predict", "write"}
)
_LEAVES_ITS_ARGUMENTS = frozenset({"print", "display", "len", "str", "repr", "isinstance", "sorted", "set"})


class TooIntricateError(Exception):
    """Following the code would take more steps than its size warrants, or nests too deeply."""


@dataclass(eq=False)
class Scope:
    parent: "Scope | None" = None
    borrowed: "dict[str, Scope]" = field(default_factory=dict)
    """Names declared `global` or `nonlocal`, and the scope that holds each."""


@dataclass(frozen=True)
class Function:
    definition: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    scope: Scope
    defaults: Mapping[Constant, Value]


class Expressions(ABC):
    def __init__(self, jobs: Jobs, max_text_length: int) -> None:
        self.jobs = jobs
        self.state = State()
        self.text = Text(self.state, max_text_length)
        self.libraries = Libraries(self.state, jobs)
        self.globals = self.scope = Scope()
        self.steps_left = 0
        self._depth = 0
        self._functions: dict[Value, Function] = {}

    @abstractmethod
    def invoke(self, function: Function, call: Call) -> Value: ...

    def spend(self, steps: int = 1) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise TooIntricateError

    @contextmanager
    def conditionally(self) -> Iterator[None]:
        before, self.jobs.is_conditional = self.jobs.is_conditional, True
        try:
            yield
        finally:
            self.jobs.is_conditional = before

    def look_up(self, name: str) -> Value:
        scope: Scope | None = self.scope
        while scope and (scope, name) not in self.state.values:
            scope = scope.parent
        return self.state.values[scope, name] if scope else Imported(name)

    def bind(self, name: str, value: Value) -> None:
        self.state.set((self.scope.borrowed.get(name, self.scope), name), value)

    def assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name):
                self.bind(name, value)
            case ast.Tuple(targets) | ast.List(targets):
                items = self.state.items(value)
                if items is None or len(items) != len(targets):
                    items = [self.state.derived(value) for _ in targets]
                for element, item in zip(targets, items, strict=True):
                    self.assign(element, item)
            case ast.Starred(inner):
                self.assign(inner, self.state.derived(value))
            # `df.loc[rows] = ...` changes `df`.
            case ast.Subscript(ast.Attribute(frame, "loc" | "iloc" | "at" | "iat"), key):
                self.state.stir(self.evaluate(frame), self.evaluate(key), value)
            case ast.Subscript(container, key):
                self.state.put(self.evaluate(container), self.evaluate(key), value)
            case ast.Attribute(container, name):
                if isinstance(owner := self.evaluate(container), Imported):
                    self.state.set(Imported(f"{owner.path}.{name}"), value)
                else:
                    self.state.put(owner, name, value)

    def define(self, definition: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> Thing:
        parameters = definition.args
        positional = [*parameters.posonlyargs, *parameters.args]
        pairs = [
            *zip(reversed(positional), reversed(parameters.defaults), strict=False),
            *zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True),
        ]
        defaults: dict[Constant, Value] = {
            parameter.arg: self.evaluate(default) for parameter, default in pairs if default
        }
        thing = Thing(kind="function")
        self._functions[thing] = Function(definition, self.scope, defaults)
        return thing

    def evaluate(self, node: ast.expr) -> Value:
        self._depth += 1
        try:
            if self._depth > _MAX_DEPTH:
                raise TooIntricateError
            value = self._evaluate(node)
        finally:
            self._depth -= 1
        self.spend(1 + (len(value) // _CHARACTERS_PER_STEP if isinstance(value, str) else 0))
        return value

    def evaluate_children(self, node: ast.AST) -> Thing:
        children = (child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr))
        return self.state.derived(*map(self.evaluate, children))

    def _evaluate(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(value) if isinstance(value, Constant):
                return value
            case ast.Name(name):
                return self.look_up(name)
            case ast.Call():
                return self._call(node)
            case ast.Attribute(owner, name):
                return self._attribute(self.evaluate(owner), name)
            case ast.Subscript(owner, key):
                return self._item(self.evaluate(owner), self.evaluate(key))
            case ast.BinOp(left, sign, right):
                return self.operate(self.evaluate(left), sign, self.evaluate(right))
            case ast.JoinedStr(values):
                pieces = list(map(self.evaluate, values))
                return self._text_or(self.text.concatenate(pieces), *pieces)
            case ast.FormattedValue(inner, conversion, spec):
                shown = self.evaluate(inner)
                how = chr(conversion) if conversion > 0 else None
                return self._text_or(self.text.field(shown, how, self.evaluate(spec) if spec else ""), shown)
            case ast.List(elements) | ast.Tuple(elements) if not _unpacks(elements):
                return self.state.sequence(map(self.evaluate, elements))
            case ast.Dict(keys, values) if all(keys):
                return self._dict(
                    [self.evaluate(key) for key in keys if key], list(map(self.evaluate, values))
                )
            case ast.IfExp(test, body, orelse):
                self.evaluate(test)
                with self.conditionally():
                    return self.state.join([self.evaluate(body), self.evaluate(orelse)])
            case ast.BoolOp(_, [first, *others]):
                head = self.evaluate(first)
                with self.conditionally():
                    return self.state.join([head, *map(self.evaluate, others)])
            case ast.NamedExpr(target, inner):
                self.assign(target, assigned := self.evaluate(inner))
                return assigned
            case ast.Lambda():
                return self.define(node)
            case (
                ast.ListComp(element, loops) | ast.SetComp(element, loops) | ast.GeneratorExp(element, loops)
            ):
                return self._comprehension(element, loops)
            case ast.DictComp(key, element, loops):
                return self.state.derived(self._comprehension(ast.Tuple([key, element], ast.Load()), loops))
        return self.evaluate_children(node)

    def operate(self, left: Value, sign: ast.operator, right: Value) -> Value:
        if isinstance(left, int) and isinstance(right, int) and type(sign) in _ARITHMETIC:
            return int(_ARITHMETIC[type(sign)](left, right))
        if isinstance(left, str) and isinstance(sign, ast.Mod):
            return self._text_or(self.text.percent(left, right), right)
        text = self.text.concatenate([left, right]) if isinstance(sign, ast.Add) else None
        return self._text_or(text, left, right)

    def _text_or(self, text: str | None, *inputs: Value) -> Value:
        return self.state.derived(*inputs) if text is None else text

    def _attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, Imported):
            path = Imported(f"{owner.path}.{name}")
            return self.state.values.get(path, path)
        latest = self.state.latest(owner)
        if isinstance(latest, Thing) and latest.kind != DICT and latest.parts.get(name) is not None:
            return latest.parts[name]
        return self.state.derived(owner)

    def _item(self, owner: Value, key: Value) -> Value:
        parts = self.state.parts(owner, LIST, DICT) or {}
        return parts[key] if isinstance(key, Constant) and key in parts else self.state.derived(owner, key)

    def _dict(self, keys: list[Value], values: list[Value]) -> Thing:
        known = [key for key in keys if isinstance(key, Constant)]
        if len(known) < len(keys):
            return self.state.derived(*keys, *values)
        return self.state.collection(DICT, dict(zip(known, values, strict=True)))

    def _comprehension(self, element: ast.expr, loops: Sequence[ast.comprehension]) -> Thing:
        results: list[Value] = []
        is_exact = not any(loop.ifs for loop in loops)

        def nest(depth: int) -> None:
            nonlocal is_exact
            if depth == len(loops):
                results.append(self.evaluate(element))
                return
            iterated = self.evaluate(loops[depth].iter)
            items = self.state.items(iterated)
            is_exact &= items is not None
            for item in [self.state.derived(iterated)] if items is None else items:
                self.assign(loops[depth].target, item)
                for condition in loops[depth].ifs:
                    self.evaluate(condition)
                nest(depth + 1)

        outer, self.scope = self.scope, Scope(self.scope)
        with self.conditionally():
            nest(0)
        self.scope = outer
        return self.state.sequence(results) if is_exact else self.state.derived(*results)

    def _call(self, node: ast.Call) -> Value:
        function: Value = None
        owner: Value = None
        if isinstance(node.func, ast.Attribute):
            owner, name = self.evaluate(node.func.value), node.func.attr
            owner_name = getattr(node.func.value, "id", "") or getattr(node.func.value, "attr", "")
        elif isinstance(function := self.evaluate(node.func), Imported):
            module, _, name = function.path.rpartition(".")
            owner, owner_name = Imported(module) if module else None, ""
        else:
            owner, name, owner_name = function, "", ""
        call = Call(name, owner, owner_name, *self._arguments(node))
        if function in self._functions:
            return self.invoke(self._functions[function], call)
        for known in (self.libraries.call, self._built_in):
            if (value := known(call)) is not None:
                return value
        return self._unknown_call(call)

    def _arguments(self, node: ast.Call) -> tuple[dict[Constant, Value], bool]:
        positional: list[Value] = []
        named: dict[Constant, Value] = {}
        unseen: list[Value] = []
        for argument in node.args:
            value = self.evaluate(argument.value if isinstance(argument, ast.Starred) else argument)
            items = self.state.items(value) if isinstance(argument, ast.Starred) else [value]
            if items is None or unseen:
                unseen.append(value)
            else:
                positional += items
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            if keyword.arg:
                named[keyword.arg] = value
            elif (parts := self.state.parts(value, DICT)) is not None:
                named |= parts
            else:
                unseen.append(value)
        if unseen:
            named[None] = self.state.derived(*unseen)
        self.spend(len(positional) + len(named))
        return {**dict(enumerate(positional)), **named}, bool(unseen)

    def _built_in(self, call: Call) -> Value:
        """None when the result is not known."""
        if call.has_unseen_arguments:
            return None
        if isinstance(call.owner, str):
            return self.text.method(call.owner, call.name, call.arguments)
        given = list(call.arguments.values())
        if (parts := self.state.parts(call.owner, DICT)) is not None:
            return self._dict_method(parts, call.name, given)
        lists = [items for value in given if (items := self.state.items(value)) is not None]
        self.spend(sum(map(len, lists)))
        match call.path if len(lists) == len(given) and not isinstance(call.owner, Thing) else None, lists:
            case "list" | "tuple", [items]:
                return self.state.sequence(items)
            case "enumerate", [items]:
                return self.state.sequence(map(self.state.sequence, enumerate(items)))
            case "zip", _:
                return self.state.sequence(map(self.state.sequence, zip(*lists, strict=False)))
        if call.path == "dict" and 0 not in call.arguments:
            return self.state.collection(DICT, call.arguments)
        return self.text.function(Imported(call.path), call.arguments)

    def _dict_method(self, parts: Mapping[Constant, Value], name: str, given: list[Value]) -> Value:
        self.spend(len(parts))
        match name, given:
            case "items", []:
                return self.state.sequence(map(self.state.sequence, parts.items()))
            case "keys", []:
                return self.state.sequence(parts)
            case "values", []:
                return self.state.sequence(parts.values())
            case "get", [key, *default] if isinstance(key, Constant):
                return parts.get(key, *default[:1])
        return None

    def _unknown_call(self, call: Call) -> Thing:
        """Its result derives from all that it is given."""
        given = list(call.arguments.values())
        # A function that is handed over, as to `apply` or a thread pool, is called with unknown values.
        for function in [self._functions[value] for value in given if value in self._functions]:
            self.state.maybe(partial(self._call_back, function, call, given))
        if call.name in _CHANGES_ITS_OWNER or call.arguments.get("inplace") is True:
            self.state.stir(call.owner, *given)
        elif call.owner is None and call.name not in _LEAVES_ITS_ARGUMENTS:
            for value in given:
                if self.state.parts(value, LIST, DICT) is not None:
                    self.state.stir(value)
        return self.state.derived(call.owner, *given)

    def _call_back(self, function: Function, call: Call, given: list[Value]) -> None:
        rows = self.state.derived(call.owner, *given)
        with self.conditionally():
            given.append(self.state.derived(self.invoke(function, Call("", rows, "", {}, True))))


def _unpacks(elements: list[ast.expr]) -> bool:
    return any(isinstance(element, ast.Starred) for element in elements)
