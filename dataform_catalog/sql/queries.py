"""Queries: CTEs, set operations and pipe operators."""

from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.expressions import RESHAPES
from dataform_catalog.sql.selects import AFTER_LIST, SET_MODES, SET_OPERATORS, SelectParser
from dataform_catalog.sql.tokens import NOT_NAMES, SYMBOLS


class QueryParser(SelectParser):
    def query(self) -> s.Query:
        first = self.at
        self.descend()
        ctes = self._with(is_piped=False) if self.keys[first] == "WITH" else None
        start = self._start()
        operators = [] if self.keys[self.at] in (")", ";") else self._operators(start)
        self.depth -= 1
        if isinstance(start, s.Query) and not ctes and not operators:
            return start
        return s.Query(ctes, start, operators, span=self.span(first))

    def _with(self, is_piped: bool) -> s.With:
        first = self.at
        self.at += 1
        recursive, tables = self.take("RECURSIVE"), []
        while True:
            name = self.name()
            if self.peek() == "(" and self.peek(1) == ")":
                self.unsupported()
            self.expect("AS")
            tables.append((name, self.subquery()))
            if self.peek() == "WITH" and self.peek(1) == "DEPTH":
                self.unsupported()
            if not self.take(",") or (is_piped and self.peek() in NOT_NAMES):
                return s.With(recursive, tables, span=self.span(first))

    def _start(self) -> s.Select | s.Query | list[s.Join]:
        first = self.at
        if self.take("SELECT"):
            return self.select()
        if self.take("FROM"):
            return self.joins()
        if self.take("TABLE"):
            self.knows_grammar = False
            return [self.from_item()]
        if self.take("GRAPH"):
            call = s.TableCall("GRAPH_TABLE", self.graph_query(), span=self.span(first))
            return [s.Join(call, span=call.span)]
        if self.peek() != "(":
            self.fail("a query")
        query = self.subquery()
        if self.peek() == "AS" and self.peek(2) == "|>":
            return [s.Join(query, self.alias(), span=self.span(first))]
        return query

    def _operators(self, start: s.Select | s.Query | list[s.Join]) -> list[s.QueryOperator]:
        operators: list[s.QueryOperator] = []
        while operation := self._set_operation():
            first = self.at
            operand = s.Query(None, self._start(), [], span=self.span(first))
            last = operators[-1] if operators else None
            if isinstance(last, s.SetOperation) and _same_operator(last, operation):
                last.queries.append(operand)
            else:
                operation.queries.append(operand)
                operators.append(operation)
        order = self.order(self.at - 1) if self.take("ORDER") else None
        limit = self.limit(self.at - 1) if self.take("LIMIT") else None
        if isinstance(start, s.Select) and not operators:
            start.order, start.limit = order, limit
        else:
            operators += filter(None, (order, limit))
        if self.peek() == "FOR" and self.peek(1) == "UPDATE":
            self.unsupported()
        while self.take("|>"):
            operators += self._pipe_operators()
        return operators

    def _set_operation(self) -> s.SetOperation | None:
        """Without its operands."""
        first = self.at
        mode = self.take_any(SET_MODES)
        self.take("OUTER")
        if not (operator := self.take_any(SET_OPERATORS)):
            self.at = first
            return None
        self.skip_hint()
        quantifier = self.take_any(("ALL", "DISTINCT")) or self.fail("ALL or DISTINCT")
        strict = self.take("STRICT")
        by_name = columns = None
        if self.take_all("BY", "NAME"):
            by_name = "STRICT"
        elif self.take("CORRESPONDING"):
            by_name = "STRICT" if strict else "INNER"
        if by_name and self.take_any(("ON", "BY")):
            columns = self.bracketed(self.name)
        if by_name and mode:
            by_name = "FULL" if mode == "OUTER" else mode
        return s.SetOperation(operator, quantifier == "DISTINCT", by_name, columns, [], span=self.span(first))

    def _pipe_operators(self) -> list[s.QueryOperator]:
        """What one `|>` stands for: an operator, and for some an alias."""
        if operation := self._set_operation():
            operation.queries.append(self._pipe_operand())
            while self._goes_on():
                operation.queries.append(self._pipe_operand())
            return [operation]
        if self.at_join():
            return [self.join()]
        first, key = self.at, self.peek()
        if key == "WITH":
            return [self._with(is_piped=True)]
        if self.take("STATIC_DESCRIBE"):
            return []
        if key not in (*RESHAPES, "CALL"):
            return [self._pipe_operator(key)]
        operator = self.table_call(self.table(), first + 1) if self.take("CALL") else self.reshape()
        self.skip_hint()
        first, alias = self.at, self.alias()
        return [operator, s.Alias(alias, span=self.span(first))] if alias else [operator]

    def _goes_on(self) -> bool:
        """A pipe operator's list may end in a comma."""
        return self.take(",") and self.peek() not in AFTER_LIST

    def _pipe_operand(self) -> s.Query:
        first = self.at
        if self.take("TABLE"):
            return s.Query(None, [self.from_item()], [], span=self.span(first))
        return self.subquery()

    def _pipe_operator(self, key: str) -> s.QueryOperator:
        first = self.at
        if key in SYMBOLS:
            self.fail("a pipe operator")
        self.at += 1
        match key:
            case "SELECT" | "EXTEND" | "WINDOW":
                select = self.select_list()
                self.named_windows(select)
                return select if key == "SELECT" else s.Extend(select, span=self.span(first))
            case "AGGREGATE":
                return self._aggregate(first)
            case "SET" | "DROP" | "RENAME":
                return self._column_edits(key, first)
            case "AS":
                return s.Alias(self.name(), span=self.span(first))
            case "ORDER":
                return self.order(first, may_end_in_comma=True)
            case "LIMIT":
                return self.limit(first)
            case "WHERE" | "ASSERT":
                expressions = [self.expression()]
                while key == "ASSERT" and self._goes_on():
                    expressions.append(self.expression())
                return s.Filter(key, expressions, span=self.span(first))
            case "DISTINCT" | "TABLESAMPLE":
                return s.Filter(key, [] if key == "DISTINCT" else [self.sample()], span=self.span(first))
        self.at = first
        return self.unsupported()

    def _aggregate(self, first: int) -> s.Aggregate:
        self.skip_privacy()
        aggregates = []
        while self.peek() not in AFTER_LIST:
            aggregates.append(self.select_item())
            self.direction()
            if not self.take(","):
                break
        group = self.grouping(is_piped=True) if self.take("GROUP") else None
        span = self.span(first)
        return s.Aggregate(
            s.Select([*(group.keys if group else ()), *aggregates], span=span), group, span=span
        )

    def _column_edits(self, key: str, first: int) -> s.Star:
        dropped, replaced, renamed = [], [], []
        while True:
            start, name = self.at, self.name()
            if key == "DROP":
                dropped.append(name)
            elif key == "SET":
                self.expect("=")
                replaced.append(s.Item(self.expression(), name, span=self.span(start)))
            else:
                renamed.append((name, self.alias() or self.fail("a name")))
            if not self._goes_on():
                return s.Star(None, dropped, replaced, renamed, span=self.span(first))


def _same_operator(a: s.SetOperation, b: s.SetOperation) -> bool:
    return (a.operator, a.distinct, a.by_name, a.columns) == (b.operator, b.distinct, b.by_name, b.columns)
