"""The value of an expression."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

from dataform_catalog.lineage.resolving import functions
from dataform_catalog.lineage.resolving.lookup import Lookup
from dataform_catalog.lineage.resolving.merging import either, has_parts, retyped
from dataform_catalog.lineage.resolving.scope import Scope
from dataform_catalog.lineage.resolving.values import (
    AGGREGATION,
    CONSTANT,
    NULL,
    TRANSFORMATION,
    UNTRACED,
    Array,
    Relation,
    Row,
    Value,
)
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.commands import Block, CreateRoutine
from dataform_catalog.sql.tokens import SqlError


class ExpressionResolver(Lookup, ABC):
    @abstractmethod
    def query(self, query: s.Query, outer: Scope) -> Relation: ...

    def value(self, expression: s.Expression, scope: Scope) -> Value:
        return _RESOLVERS[type(expression)](self, expression, scope)

    def values(self, expressions: Iterable[s.Expression], scope: Scope) -> list[Value]:
        return [_RESOLVERS[type(expression)](self, expression, scope) for expression in expressions]

    def _constant(self, constant: s.Constant, scope: Scope) -> Value:
        return NULL if constant.kind == "NULL" else CONSTANT

    def _parameter(self, parameter: s.Parameter, scope: Scope) -> Value:
        return self.variable(parameter.name) or UNTRACED

    def _operation(self, operation: s.Operation, scope: Scope) -> Value:
        return Value(self.values(operation.operands, scope))

    def _call(self, call: s.Call, scope: Scope) -> Value:
        name = call.name
        arguments = self._arguments(call, scope)
        keys = self.values(call.keys, scope) if call.keys else []
        if call.window:
            keys += self._window_keys(call.window, scope)
        if call.filters:
            self.values(call.filters, scope)
        own = self.session.functions.get(name)
        is_aggregate = own.kind == "AGGREGATE FUNCTION" if own else name in functions.AGGREGATES
        kind = AGGREGATION if is_aggregate else TRANSFORMATION
        if self.session.bindings and (body := self.variable(f"{name.lower()}()")):
            return either([(own and self._for_arguments(own, arguments)) or body], arguments + keys, kind)
        value = functions.result(name, arguments, keys, kind)
        return functions.ordered(value, self.values(call.order, scope), kind) if call.order else value

    def _for_arguments(self, function: CreateRoutine, arguments: list[Value]) -> Value | None:
        """The body of an ANY TYPE function, whose result may have the fields of a struct that it is given."""
        pairs = list(zip(function.parameters, arguments, strict=False))
        takes_struct = any(parameter.type is None and has_parts(value) for parameter, value in pairs)
        if (
            not takes_struct
            or isinstance(function.body, s.Query | Block | None)
            or function.returns
            or self.session.template_budget < 0
        ):
            return None
        self.session.template_budget -= (function.span.end - function.span.start) // 4
        scope = Scope(None)
        scope.ranges = {one.name.lower(): retyped(value, one.type) for one, value in pairs}
        return self.value(function.body, scope)

    def _arguments(self, call: s.Call, scope: Scope) -> list[Value]:
        arguments = call.arguments
        if len(arguments) > 1 and isinstance(function := arguments[-1], s.Lambda):
            values = self.values(arguments[:-1], scope)
            return [*values, self._lambda(function, scope, values[0].element())]
        return self.values(arguments, scope)

    def _lambda(self, function: s.Lambda, scope: Scope, element: Value = UNTRACED) -> Value:
        inner = Scope(scope)
        inner.ranges = {name.lower(): CONSTANT for name in function.parameters}
        inner.ranges[function.parameters[0].lower()] = element
        return self.value(function.body, inner)

    def _window_keys(self, window: s.Window, scope: Scope) -> list[Value]:
        keys = self.values(window.keys, scope)
        owner: Scope | None = scope
        while window.base and owner and not owner.windows:
            owner = owner.parent
        windows, seen = (owner and owner.windows) or {}, set()
        while window.base:
            name = window.base.lower()
            if name not in windows or name in seen:
                raise SqlError("it uses a window that it does not define")
            seen.add(name)
            window = windows[name]
            keys += self.values(window.keys, scope)
        return keys

    def _let(self, let: s.Let, scope: Scope) -> Value:
        inner = Scope(scope)
        for name, expression in let.bindings:
            inner.ranges[name.lower()] = self.value(expression, inner)
        return self.value(let.body, inner)

    def _field(self, field: s.Field, scope: Scope) -> Value:
        value = self.field(self.value(field.base, scope), field.name, field.span)
        self.used.append(value)
        return value

    def _subscript(self, subscript: s.Subscript, scope: Scope) -> Value:
        base, index = self.value(subscript.base, scope), self.value(subscript.index, scope)
        if isinstance(base, Row):
            return _positional_field(base, subscript.index)
        return either([base.element()], [index], TRANSFORMATION)

    def _array(self, array: s.ArrayOf, scope: Scope) -> Value:
        return Array(either(self.values(array.elements, scope)))

    def _struct(self, struct: s.StructOf, scope: Scope) -> Value:
        values = self.values((item.expression for item in struct.fields), scope)
        return Row([item.name for item in struct.fields], values)

    def _cast(self, cast: s.Cast, scope: Scope) -> Value:
        value = self.value(cast.operand, scope)
        if cast.format:
            value = Value([value, *self.values(cast.format, scope)])
        return retyped(value, cast.type, TRANSFORMATION)

    def _case(self, case: s.Case, scope: Scope) -> Value:
        conditions = self.values(case.conditions, scope)
        return either(self.values(case.results, scope), conditions, TRANSFORMATION)

    def _subquery(self, subquery: s.Subquery, scope: Scope) -> Value:
        relation = self.query(subquery.query, scope)
        if subquery.kind == "EXISTS":
            return CONSTANT
        value = relation.single()
        self.used.append(value)
        return Array(value) if subquery.kind == "ARRAY" else value


def _positional_field(row: Row, index: s.Expression) -> Value:
    """`struct[OFFSET(1)]`, which takes only a literal."""
    first = 0
    if isinstance(index, s.Call) and index.arguments:
        first, index = int("ORDINAL" in index.name), index.arguments[0]
    text = index.text if isinstance(index, s.Constant) and index.kind == "NUMBER" else None
    place = int(text) - first if text and text.isdecimal() and len(text) < 9 else -1
    return row.values[place] if 0 <= place < row.ends()[0] else Value((row,), TRANSFORMATION, None)


_RESOLVERS: dict[type, Callable[[ExpressionResolver, Any, Scope], Value]] = {
    s.Path: ExpressionResolver.path,
    s.Constant: ExpressionResolver._constant,
    s.Parameter: ExpressionResolver._parameter,
    s.Operation: ExpressionResolver._operation,
    s.Call: ExpressionResolver._call,
    s.Lambda: ExpressionResolver._lambda,
    s.Let: ExpressionResolver._let,
    s.Field: ExpressionResolver._field,
    s.Subscript: ExpressionResolver._subscript,
    s.ArrayOf: ExpressionResolver._array,
    s.StructOf: ExpressionResolver._struct,
    s.Cast: ExpressionResolver._cast,
    s.Case: ExpressionResolver._case,
    s.Subquery: ExpressionResolver._subquery,
}
