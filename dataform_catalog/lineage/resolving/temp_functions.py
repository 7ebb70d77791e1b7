"""The functions that a script defines for itself."""

from collections.abc import Callable
from dataclasses import dataclass, field

from dataform_catalog.lineage.resolving.labels import Labels
from dataform_catalog.lineage.resolving.lookup import Lookup
from dataform_catalog.lineage.resolving.merging import either, retyped
from dataform_catalog.lineage.resolving.scope import Scope
from dataform_catalog.lineage.resolving.values import AGGREGATION, IDENTITY, TRANSFORMATION, UNTRACED, Value
from dataform_catalog.lineage.shapes import struct_in
from dataform_catalog.sql import commands as c
from dataform_catalog.sql import syntax as s

_MAX_TEMPLATE_TEXT = 1_000_000
"""How much of ANY TYPE functions' bodies is resolved again for their calls, which can nest exponentially."""


def function_key(function: c.CreateRoutine) -> str:
    """Among a script's variables."""
    return f"{'.'.join(function.name.parts).lower()}()"


@dataclass(slots=True)
class TempFunctions:
    _value: Callable[[s.Expression, Scope], Value]
    _lookup: Lookup
    _labels: Labels
    defined: dict[str, c.CreateRoutine] = field(default_factory=dict)
    """By name in upper case."""
    _budget: int = _MAX_TEMPLATE_TEXT

    def define(self, function: c.CreateRoutine) -> Value:
        """Its arguments feed every call, so the body adds only its shape and the tables that it reads."""
        value = self._body(
            function, [Value((), IDENTITY, parameter.type) for parameter in function.parameters]
        )
        self.defined[".".join(function.name.parts).upper()] = function
        return value

    def call(self, call: s.Call, arguments: list[Value], keys: list[Value]) -> Value | None:
        body = self._lookup.variable(f"{call.name.lower()}()")
        if not body:
            return None
        self._labels.refer(call, body, call.spelled)
        function = self.defined.get(call.name)
        if function and self._is_template(function, arguments):
            self._budget -= function.span.end - function.span.start
            body = self._body(function, arguments)
        is_aggregate = function and function.kind == "AGGREGATE FUNCTION"
        return either([body], arguments + keys, AGGREGATION if is_aggregate else TRANSFORMATION)

    def _is_template(self, function: c.CreateRoutine, arguments: list[Value]) -> bool:
        """The result of an ANY TYPE function may have the fields of a struct that it is given."""
        if len(arguments) != len(function.parameters) or function.returns or self._budget < 0:
            return False
        pairs = zip(function.parameters, arguments, strict=True)
        return any(parameter.type is None and struct_in(value.type) for parameter, value in pairs)

    def _body(self, function: c.CreateRoutine, arguments: list[Value]) -> Value:
        labels, body = self._labels, function.body
        if isinstance(body, s.Query | c.Block | None):
            text = function.span.sql[function.span.start : function.span.end]
            return labels.label(retyped(UNTRACED, function.returns), text.split())
        scope = Scope(None)
        for place, (parameter, value) in enumerate(zip(function.parameters, arguments, strict=True)):
            scope.ranges[parameter.name.lower()] = labels.label(retyped(value, parameter.type), place)
        with labels.afresh():
            return labels.expression(retyped(self._value(body, scope), function.returns), body)
