"""Operators, by their precedence."""

from abc import ABC, abstractmethod

from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.cursor import Cursor
from dataform_catalog.sql.tokens import NOT_NAMES

_NOT, COMPARISON, _SHIFT, _UNARY = 3, 4, 8, 11
_LEVELS = {
    "OR": 1,
    "AND": 2,
    **dict.fromkeys(
        ("=", "!=", "<>", "<", ">", "<=", ">=", "IS", "IN", "LIKE", "BETWEEN", "NOT"), COMPARISON
    ),
    "|": 5,
    "^": 6,
    "&": 7,
    **dict.fromkeys(("+", "-"), 9),
    **dict.fromkeys(("*", "/", "||"), 10),
}
_ENDS = frozenset({",", ")", ";", "AS", "FROM", "ASC", "DESC"})


class OperatorParser(Cursor, ABC):
    @abstractmethod
    def operand(self) -> s.Expression: ...

    @abstractmethod
    def compared_set(self) -> tuple[str, list[s.Expression]]:
        """What follows IN or ANY: the word that it adds to the operator, and its operands."""

    def expression(self, floor: int = 0) -> s.Expression:
        """Stops before an operator that binds no tighter than `floor`."""
        keys, first = self.keys, self.at
        if keys[first + 1] in _ENDS and keys[first] not in NOT_NAMES:
            self.at += 1
            return s.Path([self.texts[first]], span=self.span(first))
        left = self.operand()
        if keys[self.at] not in _LEVELS:
            return left
        depth = self.depth
        while (level := self._level()) > floor:
            left = self._comparison(left, first) if level == COMPARISON else self._chain(left, level, first)
            self.descend()
        self.depth = depth
        return left

    def _level(self) -> int:
        key = self.keys[self.at]
        level = _LEVELS.get(key, 0)
        if level == COMPARISON:
            after = self.keys[self.at + 1]
            if key == after and key in ("<", ">"):
                return _SHIFT  # Two tokens, since `>>` also closes two types.
            if key == "NOT" and after not in ("IN", "LIKE", "BETWEEN"):
                return 0
        return level

    def _chain(self, left: s.Expression, level: int, first: int) -> s.Expression:
        keys = self.keys
        operators, operands = [], [left]
        concatenates = keys[self.at] == "||"
        width = 2 if level == _SHIFT else 1
        while self._level() == level and concatenates == (keys[self.at] == "||"):
            operators.append(keys[self.at] * width)
            self.at += width
            operands.append(self.expression(level))
        if concatenates:
            return s.Call("||", operands, span=self.span(first))
        return s.Operation(operators, operands, span=self.span(first))

    def _comparison(self, left: s.Expression, first: int) -> s.Operation:
        negation = "NOT " if self.take("NOT") else ""
        operator = self.keys[self.at]
        self.at += 1
        if operator == "IS":
            operator, operands = self._test()
        elif operator == "BETWEEN":
            operands = [self.expression(COMPARISON)]
            self.expect("AND")
            operands.append(self.expression(COMPARISON))
        elif operator == "IN" or self.keys[self.at] in ("ANY", "SOME", "ALL"):
            if operator != "IN":
                operator += " ALL" if self.take_any(("ANY", "SOME", "ALL")) == "ALL" else " ANY"
            word, operands = self.compared_set()
            operator += word
        else:
            operands = [self.expression(COMPARISON)]
        operator = negation + ("!=" if operator == "<>" else operator)
        return s.Operation([operator], [left, *operands], span=self.span(first))

    def _test(self) -> tuple[str, list[s.Expression]]:
        operator = "IS NOT" if self.take("NOT") else "IS"
        if self.take_all("DISTINCT", "FROM"):
            return f"{operator} DISTINCT FROM", [self.expression(COMPARISON)]
        if self.peek() in ("SOURCE", "DESTINATION", "LABELED"):
            self.unsupported()
        value = self.take_any(("NULL", "TRUE", "FALSE", "UNKNOWN")) or self.fail("NULL, TRUE or FALSE")
        return f"{operator} {value}", []

    def prefixed(self) -> s.Expression:
        """A run of prefixes is one node, so that it is no nesting."""
        first = self.at
        is_logical = self.keys[first] == "NOT"
        operators = []
        while operator := self.take_any(("NOT",) if is_logical else ("-", "+", "~")):
            operators.append(operator)
        self.descend()
        operand = self.expression(_NOT if is_logical else _UNARY)
        self.depth -= 1
        if operators == ["-"] and isinstance(operand, s.Constant) and operand.kind == "NUMBER":
            text = operand.text or ""
            return s.Constant(text[1:] if text[0] == "-" else f"-{text}", "NUMBER", span=self.span(first))
        return s.Operation(operators, [operand], span=self.span(first))
