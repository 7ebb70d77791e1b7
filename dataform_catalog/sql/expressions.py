"""Expressions, windows, and telling a subquery from any other bracket."""

from abc import ABC, abstractmethod

from sqlglot.parser import Parser

from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.adapter import Adapter
from dataform_catalog.sql.tokens import MAX_DEPTH, NOT_NAMES, TOO_DEEP, Cursor, Tokens

_ENDS = frozenset({",", ")", ";", "AS", "FROM", "ASC", "DESC"})
_QUERY_GOES_ON = frozenset(
    {")", "|>", "UNION", "INTERSECT", "EXCEPT", "ORDER", "LIMIT", "FULL", "LEFT", "INNER", "OUTER"}
)
_SKIPPED = {"ASC": 1, "DESC": 1, "NULLS": 2, "IGNORE": 2, "RESPECT": 2, "COLLATE": 2}


class ExpressionParser(Cursor, ABC):
    def __init__(self, stream: Tokens) -> None:
        super().__init__(stream)
        self.sqlglot = Parser()
        self.question_marks = 0
        self._closers: dict[int, int] = {}

    @abstractmethod
    def query(self) -> s.Query: ...

    def expression(self, stop: str | None = None) -> s.Expression:
        at = self.at
        if self.keys[at] not in NOT_NAMES and self.keys[at + 1] in _ENDS:
            self.at += 1
            return s.Path([self.tokens[at].text], at)
        return Adapter(self, stop).read()

    def subquery(self) -> s.Query:
        self.expect("(")
        query = self.query()
        self.expect(")")
        return query

    def at_subquery(self) -> bool:
        """Whether this bracket holds a query, and not an expression or a join that starts with one."""
        keys, at = self.keys, self.at
        while keys[at] == "(":
            at += 1
            if at - self.at > MAX_DEPTH:
                self.fail(TOO_DEEP)
        if at == self.at or keys[at] not in ("SELECT", "FROM", "WITH"):
            return False
        if keys[at] == "WITH" and keys[at + 1] == "(":
            return False
        ends = (self._closer(inner) + 1 for inner in range(self.at + 1, at))
        return all(keys[end] in _QUERY_GOES_ON and not self._joins_at(end) for end in ends)

    def _closer(self, at: int) -> int:
        """Remembers every pair on its way, so that nested subqueries are not scanned again."""
        keys, opened, place = self.keys, [], at
        while at not in self._closers:
            if keys[place] == "(":
                opened.append(place)
            elif keys[place] == ")":
                self._closers[opened.pop()] = place
            elif keys[place] == ";":
                self.fail()
            place += 1
        return self._closers[at]

    def at_join(self) -> bool:
        return self._joins_at(self.at)

    def _joins_at(self, at: int) -> bool:
        while self.keys[at] in ("NATURAL", "INNER", "CROSS", "FULL", "LEFT", "RIGHT", "OUTER", "HASH"):
            at += 1
        return self.keys[at] == "JOIN"

    def sort_key(self) -> s.Expression:
        expression = self.expression()
        self.skip_direction()
        return expression

    def skip_direction(self) -> None:
        while self.peek() in _SKIPPED and self.peek(_SKIPPED[self.peek()] - 1) != ";":
            self.at += _SKIPPED[self.peek()]

    def window(self) -> s.Window:
        if not self.take("("):
            return s.Window(self.name(), [])
        self.descend()
        window = s.Window(None if self.peek() in NOT_NAMES else self.name(), [])
        if self.take_all("PARTITION", "BY"):
            window.keys += self.listed(self.expression)
        if self.take_all("ORDER", "BY"):
            window.keys += self.listed(self.sort_key)
        if self.take_any(("ROWS", "RANGE")):
            self.skip_to(())
        self.expect(")")
        self.depth -= 1
        return window
