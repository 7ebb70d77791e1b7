"""The texts that an expression can have when it is built from constants, for dynamic SQL."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from math import prod

from dataform_catalog.lineage.resolving.values import CONSTANT
from dataform_catalog.lineage.resolving.variables import MAX_TEXTS, Binding, any_text
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.types import Type

Texts = tuple[str, ...] | None
Inlined = tuple[s.Expression, dict[str, s.Expression]]
"""The body of a user's function, and a call's arguments by their parameters' folded names."""
_MAX_DEPTH = 8
_COST_OF_A_CALL = 2000
_SPECIFIER = re.compile(r"%(0?\d{0,3})(.?)", re.DOTALL)


class _NotConstantError(Exception):
    pass


class Constants:
    def __init__(self, limit: int, inlined: Callable[[s.Call], Inlined | None] = lambda call: None) -> None:
        self._limit = limit
        self._inlined = inlined
        # Each of a script's statements could otherwise build a text as long as the limit.
        self._budget = 16 * limit

    def texts(self, expression: s.Expression, bindings: Mapping[str, Binding], depth: int = 0) -> Texts:
        """None unless each is a constant within the limit. NULL has no text at all."""

        def of(node: s.Expression) -> Texts:
            match node:
                case s.Constant(text=text, kind=kind):
                    return () if kind == "NULL" else None if text is None else (text,)
                case s.Path(parts=[name]) | s.Parameter(name=name):
                    binding = bindings.get(name.lower())
                    return binding.texts if binding else None
                case s.Cast(operand=operand, type=Type(name="STRING"), format=[]):
                    return of(operand)
                case (
                    s.Case(results=options)
                    | s.Call("IF", [_, *options])
                    | s.Call("COALESCE" | "IFNULL", options)
                ):
                    return any_text(map(of, options))
                case s.Call("ARRAY_TO_STRING", [s.ArrayOf(elements), separator]):
                    return self._applied(_joined, [of(separator), *map(of, elements)])
                case s.Subscript(
                    s.Call("SPLIT", [whole, separator]), s.Call("OFFSET" | "SAFE_OFFSET", [index])
                ):
                    return self._applied(_part, [of(whole), of(separator), of(index)])
                case s.Call(name, arguments) if name in _FUNCTIONS and arguments:
                    return self._applied(_FUNCTIONS[name], [of(argument) for argument in arguments])
                case s.Subquery(s.Query(None, s.Select([s.Item(inner)], source=None), []), "SCALAR"):
                    return of(inner)
                case s.Call() if depth < _MAX_DEPTH and self._budget > 0 and (inlined := self._inlined(node)):
                    body, parameters = inlined
                    self._budget -= max(body.span.end - body.span.start, _COST_OF_A_CALL)
                    given = {name: Binding(CONSTANT, texts=of(one)) for name, one in parameters.items()}
                    return self.texts(body, given, depth + 1)
            return None

        return of(expression)

    def _applied(self, function: Callable[[Sequence[str], int], str], arguments: list[Texts]) -> Texts:
        known = [texts for texts in arguments if texts is not None]
        count = prod(map(len, known))
        if len(known) < len(arguments) or count > MAX_TEXTS or self._budget < 0:
            return None
        size = sum(max(map(len, texts), default=0) for texts in known)
        if size > self._limit:
            return None
        try:
            texts = tuple(dict.fromkeys(function(texts, self._limit) for texts in product(*known)))
        except _NotConstantError:
            texts = None
        self._budget -= max(size * count, sum(map(len, texts or ())))
        return texts


def _part(texts: Sequence[str], limit: int) -> str:
    whole, separator, index = texts
    parts = whole.split(separator) if separator else []
    if not index.isdecimal() or len(index) > 9 or int(index) >= len(parts):
        raise _NotConstantError
    return parts[int(index)]


def _joined(texts: Sequence[str], limit: int) -> str:
    if len(texts[0]) * len(texts) > limit:
        raise _NotConstantError
    return texts[0].join(texts[1:])


def _replaced(texts: Sequence[str], limit: int) -> str:
    if len(texts) != 3 or (texts[1] and texts[0].count(texts[1]) * len(texts[2]) > limit):
        raise _NotConstantError
    return texts[0].replace(texts[1], texts[2]) if texts[1] else texts[0]


def _formatted(texts: Sequence[str], limit: int) -> str:
    arguments = iter(texts[1:])

    def filled(specifier: re.Match[str]) -> str:
        width, letter = specifier.groups()
        if letter == "%":
            return "%"
        text = next(arguments, None)
        if text is None or letter not in ("s", "d", "i", "f", "t", "T"):
            raise _NotConstantError
        # %T writes a literal, and no literal's value bears on lineage.
        return "''" if letter == "T" else text.rjust(int(width or 0), "0" if width[:1] == "0" else " ")

    return _SPECIFIER.sub(filled, texts[0])


def _unary(function: Callable[[str], str]) -> Callable[[Sequence[str], int], str]:
    def applied(texts: Sequence[str], limit: int) -> str:
        if len(texts) != 1:
            raise _NotConstantError
        return function(texts[0])

    return applied


_FUNCTIONS: dict[str, Callable[[Sequence[str], int], str]] = {
    **dict.fromkeys(("||", "CONCAT"), lambda texts, _: "".join(texts)),
    "REPLACE": _replaced,
    "FORMAT": _formatted,
    "LOWER": _unary(str.lower),
    "UPPER": _unary(str.upper),
    "TRIM": _unary(str.strip),
}
