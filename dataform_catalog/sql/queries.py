"""The clauses of a query, in standard and in pipe syntax.

sqlglot rewrites pipes into CTEs with a loss and rejects several operators. Since pipes reuse every clause of
the standard syntax, both are cut into clauses here.
"""

from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.joins import JoinParser
from dataform_catalog.sql.tokens import NOT_NAMES

_SET_OPERATORS = ("UNION", "INTERSECT", "EXCEPT")
_SET_MODES = ("INNER", "LEFT", "FULL", "OUTER")
_AFTER_LIST = frozenset(
    {"FROM", ")", ";", "|>", "WHERE", "GROUP", "HAVING", "QUALIFY", "WINDOW", "ORDER", "LIMIT"}
    | {*_SET_OPERATORS}
)


class QueryParser(JoinParser):
    def query(self) -> s.Query:
        self.descend()
        ctes = self._with() if self.keys[self.at] == "WITH" else None
        query = s.Query(ctes, self._primary(), [])
        if self.keys[self.at] not in (")", ";"):
            self._steps(query)
        self.depth -= 1
        return query

    def _with(self) -> s.With:
        self.expect("WITH")
        ctes = s.With(self.take("RECURSIVE"), [])
        while not ctes.tables or (self.take(",") and self.peek() not in NOT_NAMES):
            name = self.name()
            self.expect("AS")
            ctes.tables.append((name, self.subquery()))
        return ctes

    def _primary(self) -> s.Select | s.Query | list[s.Join]:
        if self.take("SELECT"):
            return self._select()
        if self.take("FROM"):
            return self.joins()
        if self.take("TABLE"):
            return [self.from_item()]
        query = self.subquery()
        if self.peek() == "AS" and self.peek(2) == "|>":
            return [s.Join(query, self.at, self.alias())]
        return query

    def _steps(self, query: s.Query) -> None:
        steps = query.steps
        while step := self._set_operator():
            operand = s.Query(None, self._primary(), [])
            last = steps[-1] if steps else None
            if isinstance(last, s.SetStep) and _same_operator(last, step):
                last.queries.append(operand)
            else:
                step.queries.append(operand)
                steps.append(step)
        if self.take_all("ORDER", "BY"):
            keys = self.listed(self.sort_key)
            if isinstance(query.start, s.Select) and not steps:
                query.start.later += keys
            else:
                steps.append(s.Filter(keys))
        if self.take("LIMIT"):
            self._limit()
        while self.take("|>"):
            steps += self._pipe_operator()

    def _limit(self) -> None:
        self.expression()
        if self.take("OFFSET"):
            self.expression()

    def _set_operator(self) -> s.SetStep | None:
        start = self.at
        mode = self.take_any(_SET_MODES)
        self.take("OUTER")
        if not (operator := self.take_any(_SET_OPERATORS)):
            self.at = start
            return None
        self.skip_hint()
        quantifier = self.take_any(("ALL", "DISTINCT")) or self.fail()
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
        return s.SetStep(operator, quantifier == "DISTINCT", by_name, columns, [])

    def _select(self) -> s.Select:
        select = self._select_list()
        if self.take("FROM"):
            select.source = self.joins()
        if self.take("WHERE"):
            select.where = self.expression()
        if self.take("GROUP"):
            select.later += [item.expression for item in self._group_by()]
        if self.take("HAVING"):
            select.later.append(self.expression())
        self._windows(select)
        if self.take("QUALIFY"):
            select.later.append(self.expression())
            self._windows(select)
        return select

    def _select_list(self) -> s.Select:
        select = s.Select([])
        if self.keys[self.at] in ("@", "WITH", "ALL", "DISTINCT", "AS"):
            self._select_modifiers(select)
        items, keys = select.items, self.keys
        items.append(self._select_item())
        while keys[self.at] == ",":
            self.at += 1
            if keys[self.at] in _AFTER_LIST or (keys[self.at] in _SET_MODES and keys[self.at + 1] != "("):
                break
            items.append(self._select_item())
        return select

    def _select_modifiers(self, select: s.Select) -> None:
        self.skip_hint()
        if self.peek() == "WITH" and self.peek(1) != "(":
            # DIFFERENTIAL_PRIVACY or AGGREGATION_THRESHOLD
            self.at += 1
            self.name()
            if self.take("OPTIONS"):
                self.skip_brackets()
        select.distinct = self.take_any(("ALL", "DISTINCT")) == "DISTINCT"
        if self.take("AS"):
            select.packing = self.take_any(("STRUCT", "VALUE")) or self.fail()

    def _select_item(self) -> s.Item | s.Star:
        if self.keys[self.at] == "*":
            self.at += 1
            return self._star(None)
        expression = self.expression()
        if self.keys[self.at] == "." and self.take_all(".", "*"):
            return self._star(expression)
        return s.Item(expression, self.alias() or s.implicit_name(expression))

    def _star(self, base: s.Expression | None) -> s.Star:
        star = s.Star(base, self.at - 1)
        if self.peek(1) == "(" and self.take("EXCEPT"):
            star.dropped = self.bracketed(self.name)
        if self.take("REPLACE"):
            star.replaced = self.bracketed(self.item)
        return star

    def _windows(self, select: s.Select) -> None:
        if self.take("WINDOW"):
            select.windows = dict(self.listed(self._named_window))

    def _named_window(self) -> tuple[str, s.Window]:
        name = self.name().lower()
        self.expect("AS")
        return name, self.window()

    def _group_by(self) -> list[s.Item]:
        self.skip_hint()
        self.take_all("AND", "ORDER")
        self.expect("BY")
        items: list[s.Item] = []
        if self.take("ALL"):
            return items
        while True:
            sets = self.take_all("GROUPING", "SETS") or self.peek() in ("ROLLUP", "CUBE", "(")
            item = self.item()
            items += _grouping_keys(item.expression) if sets and not item.name else [item]
            self.skip_direction()
            if not self.take(",") or self.peek() in _AFTER_LIST:
                return items

    def _pipe_operator(self) -> list[s.Step]:
        if step := self._set_operator():
            step.queries = self.listed(self._pipe_operand)
            return [step]
        if self.at_join():
            return [self.join()]
        key = self.peek()
        if key == "WITH":
            return [self._with()]
        if key == "TABLESAMPLE":
            self.skip_sample()
            return []
        if key in ("PIVOT", "UNPIVOT", "MATCH_RECOGNIZE"):
            return self._aliased(self.reshape())
        self.word()
        if key == "CALL":
            return self._aliased(self.table_call(self.table_path()))
        return [self._pipe_step(key)]

    def _pipe_operand(self) -> s.Query:
        return s.Query(None, [self.from_item()], []) if self.take("TABLE") else self.subquery()

    def _aliased(self, step: s.Step) -> list[s.Step]:
        alias = self.alias()
        return [step, s.Alias(alias)] if alias else [step]

    def _pipe_step(self, key: str) -> s.Step:
        match key:
            case "SELECT" | "EXTEND" | "WINDOW":
                select = self._select_list()
                self._windows(select)
                return select if key == "SELECT" else s.Extend(select)
            case "AGGREGATE":
                return self._aggregate()
            case "SET" | "DROP" | "RENAME":
                return self._column_edits(key)
            case "AS":
                return s.Alias(self.name())
            case "WHERE" | "ASSERT":
                return s.Filter(self.listed(self.expression))
            case "ORDER":
                self.expect("BY")
                return s.Filter(self.listed(self.sort_key))
            case "LIMIT":
                self._limit()
                return s.Filter([])
            case "DISTINCT" | "STATIC_DESCRIBE":
                return s.Filter([], distinct=key == "DISTINCT")
        return self.fail()

    def _aggregate(self) -> s.Select:
        aggregates = []
        while self.peek() not in _AFTER_LIST:
            aggregates.append(self._select_item())
            self.skip_direction()
            if not self.take(","):
                break
        return s.Select([*(self._group_by() if self.take("GROUP") else ()), *aggregates])

    def _column_edits(self, key: str) -> s.Star:
        star = s.Star(None, self.at)
        while True:
            name = self.name()
            if key == "DROP":
                star.dropped.append(name)
            elif key == "SET":
                self.expect("=")
                star.replaced.append(s.Item(self.expression(), name))
            else:
                star.renamed.append((name, self.alias() or self.fail()))
            if not self.take(",") or self.peek() in _AFTER_LIST:
                return star


def _same_operator(a: s.SetStep, b: s.SetStep) -> bool:
    return (a.operator, a.distinct, a.by_name, a.columns) == (b.operator, b.distinct, b.by_name, b.columns)


def _grouping_keys(expression: s.Expression) -> list[s.Item]:
    """The keys inside ROLLUP, CUBE and GROUPING SETS, each path once."""
    if isinstance(expression, s.StructOf):
        inner = [item.expression for item in expression.fields]
    elif isinstance(expression, s.Call) and expression.name in ("ROLLUP", "CUBE"):
        inner = expression.arguments
    else:
        return [s.Item(expression, s.implicit_name(expression))]
    keys: dict[object, s.Item] = {}
    for item in (item for part in inner for item in _grouping_keys(part)):
        path = item.expression
        keys.setdefault(".".join(path.parts).lower() if isinstance(path, s.Path) else id(path), item)
    return list(keys.values())
