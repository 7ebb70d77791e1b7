"""Works out expressions that are built from constants, for dynamic SQL and the loops around it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from math import prod
from typing import NamedTuple

from dataform_catalog.lineage.resolving import constant_functions as functions
from dataform_catalog.lineage.resolving.constant_functions import NotConstantError
from dataform_catalog.lineage.resolving.options import (
    MAX_OPTIONS,
    Constant,
    Option,
    Options,
    Spelled,
    Struct,
    coerced,
    combinations,
    in_branch,
    merged,
    only,
)
from dataform_catalog.lineage.resolving.values import CONSTANT
from dataform_catalog.lineage.resolving.variables import Binding
from dataform_catalog.names import fold
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.types import Type

Inlined = tuple[s.Expression, dict[str, s.Expression]]
"""The body of a user's function, and a call's arguments by their parameters' folded names."""
_Names = Mapping[str, Binding]
_MAX_DEPTH = 8
_MAX_COMBINATIONS = MAX_OPTIONS**2
_COST_OF_A_CALL = 2000
_COST_OF_A_VALUE = 100
"""In characters, like the budget."""


class _Scanned(NamedTuple):
    """One row of a FROM clause."""

    names: _Names
    star: Struct


class Constants:
    def __init__(self, limit: int, inlined: Callable[[s.Call], Inlined | None] = lambda call: None) -> None:
        self._limit = limit
        self._inlined = inlined
        self._depth = 0
        # Each of a script's statements could otherwise build a text as long as the limit.
        self._budget = 16 * limit

    def options(self, expression: s.Expression, names: _Names) -> Options | None:
        """None unless each is a constant within the limit."""
        try:
            return self._of(expression, names)
        except NotConstantError:
            return None

    def rows(self, query: s.Query, names: _Names) -> list[Struct] | None:
        """Of a query that reads no table."""
        try:
            return self._rows(query, names)
        except NotConstantError:
            return None

    def _of(self, node: s.Expression, names: _Names) -> Options:
        def applied(function: Callable[..., Constant], *parts: s.Expression) -> Options:
            return self._applied(function, [self._of(part, names) for part in parts])

        match node:
            case s.Constant():
                return only(_literal(node))
            case s.Path([name]) | s.Parameter(name):
                return _held(names, name)
            case s.Path([name, *path]):
                return self._applied(lambda struct: functions.field(struct, *path), [_held(names, name)])
            case s.Field(base, name):
                return applied(lambda struct: functions.field(struct, name), base)
            case s.Subscript(base, s.Call(keyword, [index])):
                return applied(lambda array, at: functions.element(array, keyword, at), base, index)
            case s.Subscript(base, index):
                return applied(lambda array, at: functions.element(array, "OFFSET", at), base, index)
            case s.ArrayOf(elements):
                return applied(lambda *values: _array(values), *elements)
            case s.StructOf(items):
                labels = tuple(fold(item.name or "") for item in items)
                return applied(lambda *values: Struct(labels, values), *(item.expression for item in items))
            case s.Cast(operand, type_, []):
                return applied(partial(_cast, type_), operand)
            case s.Operation([operator, *more], operands) if not more or operator in ("AND", "OR"):
                return applied(lambda *values: functions.operated(operator, values), *operands)
            case s.Call("IF", [condition, *results]):
                return self._chosen([self.holds(condition, names)], results, names)
            case s.Case([subject, *compared], results, has_subject=True):
                tests = [s.Operation(["="], [subject, one], span=one.span) for one in compared]
                return self._chosen([self.holds(test, names) for test in tests], results, names)
            case s.Case(conditions, results):
                return self._chosen([self.holds(one, names) for one in conditions], results, names)
            case s.Call("COALESCE" | "IFNULL", arguments):
                return self._first_not_null(arguments, names)
            case s.Call(name, arguments) if name in functions.NAMES:
                return applied(lambda *values: functions.called(name, values, self._limit), *arguments)
            case s.Call():
                return self._user_call(node, names)
            case s.Subquery(s.Query(None, s.Select([s.Item(one)]) as inner, []), "SCALAR") if _is_bare(inner):
                return self._of(one, names)
            case s.Subquery(query, "ARRAY" | "SCALAR" as kind):
                return only(self._subquery(query, kind, names))
        raise NotConstantError

    def _applied(self, function: Callable[..., Constant], choices: list[Options]) -> Options:
        count = prod(map(len, choices))
        size = sum(max((_size(constant) for constant, _ in options), default=0) for options in choices)
        if count > _MAX_COMBINATIONS or size > self._limit:
            raise NotConstantError
        self._spend(size * count)
        results = [Option(function(*values), branches) for values, branches in combinations(choices)]
        self._spend(sum(_size(constant) for constant, _ in results))
        return _merged(results)

    def _spend(self, cost: int) -> None:
        self._budget -= cost
        if self._budget < 0:
            raise NotConstantError

    def holds(self, condition: s.Expression, names: _Names) -> bool | None:
        """None when it may go either way."""
        answers = {constant is True for constant, _ in self.options(condition, names) or ()}
        return answers.pop() if len(answers) == 1 else None

    def _chosen(self, answers: list[bool | None], results: list[s.Expression], names: _Names) -> Options:
        possible: list[Options] = []
        for answer, result in zip([*answers, True], results, strict=False):
            if answer is not False:
                possible.append(self._of(result, names))
            if answer:
                break
        fork = object()
        return _merged(
            option
            for way, options in enumerate(possible or [only(None)])
            for option in in_branch(options, (fork, way))
        )

    def _first_not_null(self, arguments: list[s.Expression], names: _Names) -> Options:
        found: list[Option] = []
        for argument in arguments:
            options = self._of(argument, names)
            found += [option for option in options if option.constant is not None]
            if all(constant is not None for constant, _ in options):
                return _merged(found)
        return _merged([*found, Option(None)])

    def _user_call(self, call: s.Call, names: _Names) -> Options:
        if self._depth >= _MAX_DEPTH or not (inlined := self._inlined(call)):
            raise NotConstantError
        body, arguments = inlined
        self._spend(max(body.span.end - body.span.start, _COST_OF_A_CALL))
        given = {name: Binding(CONSTANT, options=self.options(one, names)) for name, one in arguments.items()}
        self._depth += 1
        try:
            return self._of(body, given)
        finally:
            self._depth -= 1

    def _one(self, node: s.Expression, names: _Names) -> Constant:
        options = self._of(node, names)
        if len(options) != 1:
            raise NotConstantError
        self._spend(_COST_OF_A_VALUE + _size(options[0].constant))
        return options[0].constant

    def _subquery(self, query: s.Query, kind: str, names: _Names) -> Constant:
        match query:
            case s.Query(None, s.Select([s.Item(s.Call("STRING_AGG", [value, *more]) as call)]) as inner, []):
                rows = self._sorted(self._scanned(inner, names), call.order, call.modifiers)
                texts = tuple(self._one(value, row.names) for row in rows)
                separator = self._one(more[0], names) if more else ","
                text = functions.called("ARRAY_TO_STRING", [texts, separator], self._limit) if texts else None
                return text if kind == "SCALAR" else (text,)
        is_struct = isinstance(query.start, s.Select) and query.start.packing == "STRUCT"
        values = tuple(row if is_struct else row.values[0] for row in self._rows(query, names) if row.values)
        return values if kind == "ARRAY" else functions.element(values, "OFFSET", 0)

    def _rows(self, query: s.Query, names: _Names) -> list[Struct]:
        match query:
            case s.Query(None, s.Select() as select, []):
                return [self._row(select, *row) for row in self._scanned(select, names)]
            case s.Query(None, start, [s.SetOperation("UNION", False, None, None, others)]):
                first = start if isinstance(start, s.Query) else s.Query(None, start, [], span=query.span)
                rows = [row for part in (first, *others) for row in self._rows(part, names)]
                return [row for row in _array(rows) if isinstance(row, Struct)]
        raise NotConstantError

    def _scanned(self, select: s.Select, names: _Names) -> list[_Scanned]:
        if select.distinct or select.group or select.having or select.qualify or select.limit:
            raise NotConstantError
        match select.source:
            case None:
                rows = [_Scanned(names, Struct((), ()))]
            case [s.Join(s.Unnest(array), alias, offset, sample=None, reshapes=())]:
                elements = functions.elements(self._one(array, names))
                self._spend((_COST_OF_A_VALUE + len(names)) * len(elements))
                rows = [
                    _unnested(one, alias, {offset: at} if offset else {}, names)
                    for at, one in enumerate(elements)
                ]
            case _:
                raise NotConstantError
        rows = [row for row in rows if not select.where or self._one(select.where, row.names)]
        return self._sorted(rows, select.order.keys, select.order.directions) if select.order else rows

    def _sorted(
        self, rows: list[_Scanned], keys: Sequence[s.Expression], words: tuple[str, ...]
    ) -> list[_Scanned]:
        """Only by one column upwards, as by an offset."""
        if not words:
            return rows
        if words != ("ASC",) or not isinstance(keys[0], s.Path):
            raise NotConstantError
        return sorted(rows, key=lambda row: functions.sort_key(self._one(keys[0], row.names)))

    def _row(self, select: s.Select, names: _Names, star: Struct) -> Struct:
        columns: list[tuple[str, Constant]] = []
        for item in select.items:
            if isinstance(item, s.Item):
                columns.append((fold(item.name or ""), self._one(item.expression, names)))
                continue
            whole = self._one(item.base, names) if item.base else star
            if item.dropped or item.replaced or not isinstance(whole, Struct):
                raise NotConstantError
            columns += zip(whole.names, whole.values, strict=True)
        return Struct(tuple(name for name, _ in columns), tuple(value for _, value in columns))


def _literal(node: s.Constant) -> Constant:
    text = node.text
    if text is None or node.kind == "STRING":
        return text
    if node.kind == "BOOL":
        return text == "true"
    is_integer = node.kind == "NUMBER" and text.removeprefix("-").isdecimal() and len(text) < 20
    return int(text) if is_integer else Spelled(text)


def _is_bare(select: s.Select) -> bool:
    return not (select.source or select.packing or select.where)


def _held(names: _Names, name: str) -> Options:
    binding = names.get(name.lower())
    if not binding or not binding.options:
        raise NotConstantError
    return binding.options


def _merged(options: Iterable[Option]) -> Options:
    if not (found := merged(options)):
        raise NotConstantError
    return found


def _cast(type_: Type, constant: Constant) -> Constant:
    if constant is None or type_.name in ("ARRAY", "STRUCT"):
        return coerced(constant, type_)
    if type_.name == "DATE":
        return Spelled(functions.text_of(constant))
    if type_.name != "STRING":
        raise NotConstantError
    return functions.text_of(constant)


def _array(values: Sequence[Constant]) -> tuple[Constant, ...]:
    """The first of several structs names the fields of all."""
    structs = [value for value in values if isinstance(value, Struct)]
    if any(len(one.values) != len(structs[0].names) for one in structs):
        raise NotConstantError
    return tuple(Struct(structs[0].names, one.values) if isinstance(one, Struct) else one for one in values)


def _unnested(element: Constant, alias: str | None, offset: dict[str, int], names: _Names) -> _Scanned:
    row = element if isinstance(element, Struct) else Struct((fold(alias or ""),), (element,))
    star = Struct((*row.names, *map(fold, offset)), (*row.values, *offset.values()))
    inner = [*zip(star.names, star.values, strict=True), (fold(alias or ""), element)]
    return _Scanned({**names, **{name: Binding(CONSTANT, options=only(one)) for name, one in inner}}, star)


def _size(constant: Constant) -> int:
    parts = constant.values if isinstance(constant, Struct) else constant
    if isinstance(parts, tuple):
        return sum(_COST_OF_A_VALUE + _size(part) for part in parts)
    return len(parts) if isinstance(parts, str) else 1
