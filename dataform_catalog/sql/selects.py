"""SELECT and its clauses, which pipe operators reuse."""

from abc import ABC

from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.joins import JoinParser
from dataform_catalog.sql.tokens import NOT_NAMES

SET_OPERATORS = ("UNION", "INTERSECT", "EXCEPT")
SET_MODES = ("INNER", "LEFT", "FULL", "OUTER")
GROUPING_SETS = ("ROLLUP", "CUBE", "GROUPING SETS")
"""The items of GROUP BY that are read as calls of these names."""
AFTER_LIST = frozenset(
    {"FROM", ")", ";", "|>", "WHERE", "GROUP", "HAVING", "QUALIFY", "WINDOW", "ORDER", "LIMIT"}
    | {*SET_OPERATORS}
)


class SelectParser(JoinParser, ABC):
    def select(self) -> s.Select:
        """Starts after the word SELECT."""
        first = self.at - 1
        select = self.select_list()
        if self.take("FROM"):
            select.source = self.joins()
        if self.take("WHERE"):
            select.where = self.expression()
        if self.take("GROUP"):
            select.group = self.grouping(is_piped=False)
        if self.take("HAVING"):
            select.having = self.expression()
        self.named_windows(select)
        if self.take("QUALIFY"):
            select.qualify = self.expression()
            self.named_windows(select)
        select.span = self.span(first)
        return select

    def select_list(self) -> s.Select:
        """Starts after the word that opens it."""
        first = self.at - 1
        select = s.Select([], span=self.span(first))
        if self.keys[self.at] in ("@", "WITH", "ALL", "DISTINCT", "AS"):
            self._select_modifiers(select)
        items, keys = select.items, self.keys
        items.append(self.select_item())
        while keys[self.at] == ",":
            self.at += 1
            if keys[self.at] in AFTER_LIST or (keys[self.at] in SET_MODES and keys[self.at + 1] != "("):
                break
            items.append(self.select_item())
        select.span = self.span(first)
        return select

    def _select_modifiers(self, select: s.Select) -> None:
        self.skip_hint()
        self.skip_privacy()
        select.distinct = self.take_any(("ALL", "DISTINCT")) == "DISTINCT"
        if self.take("AS"):
            if self.peek() != "VALUE" and self.peek() not in NOT_NAMES:
                self.unsupported()  # A protocol buffer.
            select.packing = self.take_any(("STRUCT", "VALUE")) or self.fail("STRUCT or VALUE")

    def skip_privacy(self) -> None:
        """WITH DIFFERENTIAL_PRIVACY or WITH AGGREGATION_THRESHOLD."""
        if self.peek() == "WITH" and self.peek(1) != "(":
            self.at += 1
            self.name()
            if self.peek(1) == "(" and self.take("OPTIONS"):
                self.skip_brackets()

    def select_item(self) -> s.Item | s.Star:
        first = self.at
        if self.keys[first] == "*":
            self.at += 1
            return self._star(None, first)
        expression = self.expression()
        if self.keys[self.at] == "." and self.take_all(".", "*"):
            return self._star(expression, first)
        return self.aliased(expression, first)

    def _star(self, base: s.Expression | None, first: int) -> s.Star:
        dropped = self.bracketed(self.name) if self.peek(1) == "(" and self.take("EXCEPT") else []
        replaced = self.bracketed(self._replacement) if self.take("REPLACE") else []
        return s.Star(base, dropped, replaced, span=self.span(first))

    def _replacement(self) -> s.Item:
        first, expression = self.at, self.expression()
        return s.Item(expression, self.alias() or self.fail("`AS`"), span=self.span(first))

    def named_windows(self, select: s.Select) -> None:
        if self.take("WINDOW"):
            select.windows = dict([self._named_window()])
            while self.take(",") and self.peek() not in AFTER_LIST:
                select.windows.update([self._named_window()])

    def _named_window(self) -> tuple[str, s.Window]:
        name = self.name().lower()
        self.expect("AS")
        return name, self.window()

    def grouping(self, is_piped: bool) -> s.Grouping:
        """Starts after the word GROUP."""
        first = self.at - 1
        self.skip_hint()
        self.take_all("AND", "ORDER")
        self.expect("BY")
        if self.take("ALL"):
            return s.Grouping([], [], all=True, span=self.span(first))
        items, keys = [], []
        while True:
            start = self.at
            item = self.aliased(self._grouping_set(), start)
            items.append(item)
            keys += [item] if item.name else _grouping_keys(item.expression)
            self.direction()
            if not self.take(",") or (is_piped and self.peek() in AFTER_LIST):
                return s.Grouping(items, keys, span=self.span(first))

    def _grouping_set(self) -> s.Expression:
        first = self.at
        if self.take_all("(", ")"):
            return s.StructOf([], span=self.span(first))
        name = "GROUPING SETS" if self.take_all("GROUPING", "SETS") else self.take_any(("ROLLUP", "CUBE"))
        if not name:
            return self.expression()
        self.descend()
        sets = self.bracketed(self._grouping_set)
        self.depth -= 1
        return s.Call(name, sets, span=self.span(first))


def _grouping_keys(expression: s.Expression) -> list[s.Item]:
    """The keys inside brackets, ROLLUP, CUBE and GROUPING SETS, each path once."""
    span = expression.span
    if isinstance(expression, s.StructOf) and span.sql[span.start] == "(":
        inner = [item.expression for item in expression.fields]
    elif isinstance(expression, s.Call) and expression.name in GROUPING_SETS:
        inner = expression.arguments
    else:
        return [s.Item(expression, s.implicit_name(expression), span=span)]
    keys: dict[object, s.Item] = {}
    for item in (item for part in inner for item in _grouping_keys(part)):
        path = item.expression
        keys.setdefault(".".join(path.parts).lower() if isinstance(path, s.Path) else id(path), item)
    return list(keys.values())
