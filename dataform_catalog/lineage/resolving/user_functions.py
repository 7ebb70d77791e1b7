"""Scalar and aggregate functions that users define: a script's temp functions, and stored ones."""

from collections.abc import Callable
from dataclasses import dataclass, field

from dataform_catalog.lineage.resolving.constants import Inlined
from dataform_catalog.lineage.resolving.labels import Labels
from dataform_catalog.lineage.resolving.library import Library, Routine, matched
from dataform_catalog.lineage.resolving.lookup import Lookup
from dataform_catalog.lineage.resolving.merging import either, retyped
from dataform_catalog.lineage.resolving.scope import Scope
from dataform_catalog.lineage.resolving.usage import Usage
from dataform_catalog.lineage.resolving.values import AGGREGATION, IDENTITY, TRANSFORMATION, UNTRACED, Value
from dataform_catalog.lineage.resolving.variables import Binding, Variables, function_key
from dataform_catalog.lineage.shapes import struct_in
from dataform_catalog.names import digest
from dataform_catalog.sql import commands as c
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.tokens import STRING, Tokens

_MAX_TEMPLATE_TEXT = 1_000_000
"""How much of ANY TYPE functions' bodies is resolved again for their calls, which can nest exponentially."""
_BUILT_IN = frozenset(
    {
        "AEAD",
        "AI",
        "BQ",
        "D3A_COUNT",
        "HLL_COUNT",
        "KEYS",
        "KLL_QUANTILES",
        "ML",
        "NET",
        "OBJ",
        "VECTOR_INDEX",
    }
)
"""The namespaces of BigQuery's own functions, which look like datasets."""
_LIKELY_DATASETS = ("ml.", "ai.")
"""Spelled so, a function is the user's if it has a definition."""
KINDS = ("FUNCTION", "AGGREGATE FUNCTION")


@dataclass(slots=True)
class UserFunctions:
    """Arguments feed every call, so a body adds only its shape and what it selects from tables."""

    _value: Callable[[s.Expression, Scope], Value]
    _library: Library
    _lookup: Lookup
    _variables: Variables
    _usage: Usage
    _labels: Labels
    _stored: dict[int, Binding] = field(default_factory=dict)
    """By the id of the definition."""
    _budget: int = _MAX_TEMPLATE_TEXT

    def define(self, function: c.CreateRoutine) -> Value:
        return self._body(function, [Value((), IDENTITY, one.type) for one in function.parameters])

    def call(self, call: s.Call, arguments: list[Value], keys: list[Value]) -> Value | None:
        if "." not in call.name:
            if not (body := self._lookup.variable(function_key(call.name))):
                return None
            routine = self._find(call)
        elif self._library.is_on and not self._is_built_in(call):
            routine = self._find(call)
            body = self._stored_body(call, routine)
        else:
            self._find(call)  # The library notes it as not entered.
            return None
        self._labels.refer(call, body, call.spelled)
        if routine and routine.definition.kind in KINDS:
            body = self._for_arguments(routine, call, arguments) or body
        is_aggregate = routine and routine.definition.kind == "AGGREGATE FUNCTION"
        return either([body], arguments + keys, AGGREGATION if is_aggregate else TRANSFORMATION)

    def inlined(self, call: s.Call) -> Inlined | None:
        """For dynamic SQL whose text a function builds."""
        routine = self._find(call)
        pairs = routine and matched(routine, call.arguments, call.argument_names)
        if not routine or pairs is None:
            return None
        if isinstance(body := routine.definition.body, s.Query | c.Block | None):
            return None
        return body, {parameter.name.lower(): argument for parameter, argument in pairs}

    def _find(self, call: s.Call) -> Routine | None:
        is_temp = function_key(call.name) in self._variables.bindings
        is_stored = "." in call.name and not self._is_built_in(call)
        return self._library.find(call.spelled, call.span) if is_temp or is_stored else None

    def _is_built_in(self, call: s.Call) -> bool:
        if call.spelled.startswith(_LIKELY_DATASETS) and self._library.find(call.spelled, call.span):
            return False
        return call.name.rpartition(".")[0] in _BUILT_IN

    def _stored_body(self, call: s.Call, routine: Routine | None) -> Value:
        if not routine or routine.definition.kind not in KINDS:
            hole = self._library.unknown("function", call.spelled, call.span, routine)
            binding = Binding(UNTRACED, hole)
        elif known := self._stored.get(id(routine.definition)):
            binding = known
        elif refusal := self._library.refusal("function", routine, call.span):
            binding = Binding(UNTRACED, refusal)
        else:
            with self._library.entering(routine), self._usage.apart() as rows:
                binding = Binding(self.define(routine.definition), rows)
            self._stored[id(routine.definition)] = binding
        self._usage.rows.append(binding.rows)
        return binding.value

    def _for_arguments(self, routine: Routine, call: s.Call, arguments: list[Value]) -> Value | None:
        """The body of an ANY TYPE function, whose result may have the fields of a struct that it is given."""
        function, pairs = routine.definition, matched(routine, arguments, call.argument_names) or []
        if function.returns or not any(one.type is None and struct_in(value.type) for one, value in pairs):
            return None
        self._budget -= function.span.end - function.span.start
        if self._budget < 0 or routine in self._library.entered:
            return None
        if function.temporary:
            return self._body(function, [value for _, value in pairs])
        with self._library.entering(routine):
            return self._body(function, [value for _, value in pairs])

    def _body(self, function: c.CreateRoutine, arguments: list[Value]) -> Value:
        labels, body = self._labels, function.body
        if isinstance(body, s.Query | c.Block | None):
            # Code in another language sees its arguments, and no table.
            tokens = Tokens([function.span.sql[function.span.start : function.span.end]])
            code = [text for key, text in zip(tokens.keys, tokens.texts, strict=True) if key == STRING]
            return labels.label(retyped(UNTRACED, function.returns), digest("".join(code)))
        scope = Scope(None)
        for place, (parameter, value) in enumerate(zip(function.parameters, arguments, strict=True)):
            scope.ranges[parameter.name.lower()] = labels.label(retyped(value, parameter.type), place)
        with labels.afresh():
            return labels.expression(retyped(self._value(body, scope), function.returns), body)
