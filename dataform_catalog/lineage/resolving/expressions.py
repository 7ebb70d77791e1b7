"""The value of an expression."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

from dataform_catalog.lineage.resolving import functions
from dataform_catalog.lineage.resolving.labels import Labels
from dataform_catalog.lineage.resolving.lookup import Lookup
from dataform_catalog.lineage.resolving.merging import either, retyped
from dataform_catalog.lineage.resolving.scope import Scope
from dataform_catalog.lineage.resolving.usage import Usage
from dataform_catalog.lineage.resolving.values import (
    AGGREGATION,
    CONSTANT,
    NULL,
    TRANSFORMATION,
    UNTRACED,
    Array,
    Key,
    Relation,
    Row,
    Value,
)
from dataform_catalog.lineage.result import Indirect
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.tokens import SqlError
from dataform_catalog.sql.types import parse_type

ResolveQuery = Callable[[s.Query, Scope], Relation]

_UNTYPED = frozenset({"STRING", "BYTES", "NUMBER", "BOOL", "NULL"})
"""The literals that name no type, as `DATE '2030-01-01'` does."""


class ResolveCall(Protocol):
    def __call__(self, call: s.Call, arguments: list[Value], keys: list[Value]) -> Value | None:
        """The result of a function that the user defines, or None. `keys` are those of its window."""


@dataclass(slots=True)
class Expressions:
    _lookup: Lookup
    _usage: Usage
    _labels: Labels
    _query: ResolveQuery
    _user_call: ResolveCall

    def value(self, expression: s.Expression, scope: Scope) -> Value:
        if type(expression) is s.Path:
            return self._lookup.path(expression, scope)
        return _RESOLVERS[type(expression)](self, expression, scope)

    def values(self, expressions: Iterable[s.Expression], scope: Scope) -> list[Value]:
        return [self.value(expression, scope) for expression in expressions]

    def labelled(self, expression: s.Expression, scope: Scope) -> Value:
        """For an expression that a column or variable takes, and that so has a formula."""
        value = self.value(expression, scope)
        return self._labels.expression(value, expression) if self._labels.is_on else value

    def condition(self, clause: str, expression: s.Expression, scope: Scope) -> None:
        """Of a clause that filters rows, such as WHERE."""
        self._usage.filters[Indirect.FILTER].append(self.value(expression, scope))
        self._labels.clause((clause, expression), f"{clause} ", expression.span)

    def _constant(self, constant: s.Constant, scope: Scope) -> Value:
        if constant.kind in _UNTYPED:
            return NULL if constant.text is None else CONSTANT
        return Value((), type_=parse_type(constant.kind))

    def _parameter(self, parameter: s.Parameter, scope: Scope) -> Value:
        value = self._lookup.variable(parameter.name) or UNTRACED
        self._labels.refer(parameter, value, parameter.name)
        return value

    def _operation(self, operation: s.Operation, scope: Scope) -> Value:
        if not operation.operators[-1].endswith("UNNEST"):
            return Value(self.values(operation.operands, scope))
        with self._lookup.flattening():
            return Value(self.values(operation.operands, scope))

    def _call(self, call: s.Call, scope: Scope) -> Value:
        arguments = self._arguments(call, scope)
        keys: list[Value] = [Key(self.values(call.keys, scope), Indirect.SORT)] if call.keys else []
        if call.window:
            keys.append(Key(self._window_keys(call.window, scope), Indirect.WINDOW))
        if call.filters:
            self._usage.filters[Indirect.FILTER] += self.values(call.filters, scope)
        if value := self._user_call(call, arguments, keys):
            return value
        kind = AGGREGATION if call.name in functions.AGGREGATES else TRANSFORMATION
        if kind == AGGREGATION and not call.window:
            self._usage.aggregating.add(scope)
        value = functions.result(call.name, arguments, keys, kind)
        return functions.ordered(value, self.values(call.order, scope), kind) if call.order else value

    def _arguments(self, call: s.Call, scope: Scope) -> list[Value]:
        arguments = call.arguments
        if call.name == "FLATTEN":
            with self._lookup.flattening():
                return self.values(arguments, scope)
        if len(arguments) > 1 and isinstance(function := arguments[-1], s.Lambda):
            values = self.values(arguments[:-1], scope)
            return [*values, self._lambda(function, scope, values[0].element())]
        return self.values(arguments, scope)

    def _lambda(self, function: s.Lambda, scope: Scope, element: Value = UNTRACED) -> Value:
        inner = Scope(scope)
        for place, name in enumerate(function.parameters):
            inner.ranges[name.lower()] = self._labels.label(CONSTANT if place else element, place)
        return self.value(function.body, inner)

    def _window_keys(self, window: s.Window, scope: Scope) -> list[Value]:
        windows = [window]
        if window.base:
            named = next((level.windows for level in scope.levels() if level.windows), {})
            while base := windows[-1].base:
                if base.lower() not in named or len(windows) > len(named):
                    raise SqlError("it uses a window that it does not define", window.span)
                windows.append(named[base.lower()])
        keys = [key for one in windows for key in self.values(one.keys, scope)]
        for user, used in pairwise(windows):
            self._labels.refer(user, self._labels.expression(CONSTANT, used), user.base)
        return keys

    def _let(self, let: s.Let, scope: Scope) -> Value:
        inner = Scope(scope)
        for name, expression in let.bindings:
            inner.ranges[name.lower()] = self.labelled(expression, inner)
        return self.value(let.body, inner)

    def _field(self, field: s.Field, scope: Scope) -> Value:
        value = self._lookup.field(self.value(field.base, scope), field.name, field.span)
        self._usage.named.append(value)
        return value

    def _subscript(self, subscript: s.Subscript, scope: Scope) -> Value:
        base, index = self.value(subscript.base, scope), subscript.index
        key = Key([self.value(index, scope)], Indirect.CONDITIONAL)
        if base.type and base.type.name == "STRUCT":
            return _positional_field(base, index)
        if isinstance(index, s.Constant) and index.kind == "STRING":
            return Value((base,))  # Only JSON takes a name.
        return either([base.element()], [key], TRANSFORMATION)

    def _array(self, array: s.ArrayOf, scope: Scope) -> Value:
        return Array(either(self.values(array.elements, scope)))

    def _struct(self, struct: s.StructOf, scope: Scope) -> Value:
        values = [self.value(item.expression, scope) for item in struct.fields]
        return Row([item.name for item in struct.fields], values)

    def _cast(self, cast: s.Cast, scope: Scope) -> Value:
        value = self.value(cast.operand, scope)
        if cast.format:
            value = Value([value, *self.values(cast.format, scope)])
        return retyped(value, cast.type, TRANSFORMATION)

    def _case(self, case: s.Case, scope: Scope) -> Value:
        conditions = Key(self.values(case.conditions, scope), Indirect.CONDITIONAL)
        return either(self.values(case.results, scope), [conditions], TRANSFORMATION)

    def _subquery(self, subquery: s.Subquery, scope: Scope) -> Value:
        start = len(self._usage.rows)
        relation = self._query(subquery.query, scope)
        self._labels.set_aside(subquery.query, start)
        if subquery.kind == "EXISTS":
            return CONSTANT
        value = relation.single()
        self._usage.named.append(value)
        self._labels.refer(subquery, value)
        match subquery.query.start:
            case s.Select(items=[s.Star(base=None) as star]):
                # No name in `(SELECT * FROM totals)` leads to what it rests on.
                self._labels.refer(
                    star, value, "*" if relation.value else next(iter(relation.row.names), "*")
                )
        return Array(value) if subquery.kind == "ARRAY" else value


def _positional_field(struct: Value, index: s.Expression) -> Value:
    """`struct[OFFSET(1)]`, which takes only a literal."""
    first = 0
    if isinstance(index, s.Call) and index.arguments:
        first, index = int("ORDINAL" in index.name), index.arguments[0]
    row, number = struct.row(), position(index)
    if row and number is not None and 0 <= number - first < row.ends()[0]:
        return row.values[number - first]
    return Value((struct,), TRANSFORMATION, None)


def position(expression: s.Expression) -> int | None:
    """What a small whole number says, as in `GROUP BY 1`."""
    text = expression.text if isinstance(expression, s.Constant) and expression.kind == "NUMBER" else None
    return int(text) if text and text.isdecimal() and len(text) < 9 else None


_RESOLVERS: dict[type, Callable[[Expressions, Any, Scope], Value]] = {
    s.Constant: Expressions._constant,
    s.Parameter: Expressions._parameter,
    s.Operation: Expressions._operation,
    s.Call: Expressions._call,
    s.Lambda: Expressions._lambda,
    s.Let: Expressions._let,
    s.Field: Expressions._field,
    s.Subscript: Expressions._subscript,
    s.ArrayOf: Expressions._array,
    s.StructOf: Expressions._struct,
    s.Cast: Expressions._cast,
    s.Case: Expressions._case,
    s.Subquery: Expressions._subquery,
}
