"""FROM clauses: tables, joins, table functions, PIVOT, UNPIVOT and MATCH_RECOGNIZE."""

from abc import ABC

from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.expressions import RESHAPES, ExpressionParser
from dataform_catalog.sql.operators import COMPARISON
from dataform_catalog.sql.tokens import NOT_NAMES

_SYSTEM_TIME = (("SYSTEM_TIME",), ("SYSTEM", "TIME"))
_SUFFIXES = frozenset({*RESHAPES, "WITH", "FOR", "TABLESAMPLE"})


class JoinParser(ExpressionParser, ABC):
    def table(self) -> s.Path:
        first = self.at
        return s.Path(self.table_path(), span=self.span(first))

    def joins(self) -> list[s.Join]:
        joins, depth = [self.from_item()], self.depth
        while True:
            if self.take(","):
                joins.append(self.from_item())
            elif self.at_join():
                joins.append(self.join())
            elif len(joins) > 2 and self.peek() in ("ON", "USING"):
                # `a JOIN b JOIN c ON ... ON ...` closes its joins from the inside out.
                self.descend()
                self._close_outer_join(joins)
            else:
                self.depth = depth
                return joins

    def _close_outer_join(self, joins: list[s.Join]) -> None:
        index = len(joins) - 2
        while index > 1 and (joins[index].conditions or joins[index].using):
            index -= 1
        group = s.Join(joins[index:], side=joins[index].side, span=joins[index].span)
        joins[index:] = [group]
        self._condition(group)
        group.span = group.span._replace(end=self.ends[self.at - 1])

    def join(self) -> s.Join:
        first, side = self.at, None
        while not self.take("JOIN"):
            if self.peek() == "NATURAL":
                self.unsupported()
            if self.peek() in ("LEFT", "RIGHT", "FULL"):
                side = self.peek()
            self.at += 1
        self.skip_hint()
        join = self.from_item()
        join.side = side
        self._condition(join)
        join.span = self.span(first)
        return join

    def _condition(self, join: s.Join) -> None:
        if self.take("ON"):
            join.conditions += (self.expression(),)
        elif self.take("USING"):
            join.using = self.bracketed(self.name)

    def from_item(self) -> s.Join:
        first, lateral = self.at, self.take("LATERAL")
        source = self._source()
        self.skip_hint()
        join = s.Join(source, self.alias(), lateral=lateral, span=self.span(first))
        while self.keys[self.at] in _SUFFIXES and self._suffix(join):
            join.span = self.span(first)
        if join.alias and self.keys[self.at] == "(" and self.keys[self.at - 2] != "AS":
            self.unsupported()  # What was taken for an alias may be an operator like PIVOT.
        return join

    def _source(self) -> s.Path | s.Unnest | s.TableCall | s.Query | list[s.Join]:
        first = self.at
        if self.keys[first] == "(":
            if self.at_subquery():
                return self.subquery()
            self.at += 1
            self.descend()
            joins = self.joins()
            self.expect(")")
            self.depth -= 1
            return joins
        if self.take("UNNEST"):
            return s.Unnest(self.unnested(), span=self.span(first))
        if self.peek() == "/" or (self.peek() == "IF" and self.peek(1) == "("):
            self.unsupported()
        if self.peek() in NOT_NAMES:
            self.fail("a table")
        path = self.table()
        if self.peek() == "(":
            return self.table_call(path, first)
        if self.peek() == "[":
            self.at = first
            return s.Unnest(self.operand(), span=self.span(first))
        return path

    def _suffix(self, join: s.Join) -> bool:
        if self.take_all("WITH", "OFFSET"):
            join.offset = self.alias() or "offset"
        elif any(self.take_all("FOR", *words, "AS", "OF") for words in _SYSTEM_TIME):
            join.moment = self.expression()
            join.alias = self.alias() or join.alias
        elif self.take("TABLESAMPLE"):
            join.sample = self.sample()
        elif self.peek() in RESHAPES:
            join.reshapes += ((self.reshape(), self.alias()),)
        else:
            return False
        return True

    def sample(self) -> s.Expression:
        """Starts after the word TABLESAMPLE."""
        self.name()
        self.expect("(")
        size = self.expression()
        self.skip_to(())
        self.expect(")")
        if self.peek() == "WITH" and self.peek(1) == "WEIGHT":
            self.unsupported()
        if self.take("REPEATABLE"):
            self.skip_brackets()
        return size

    def table_call(self, function: s.Path, first: int) -> s.TableCall:
        name = ".".join(function.parts)
        self.descend()
        if name.upper() == "GRAPH_TABLE":
            self.expect("(")
            arguments = self.graph_query()
            self.expect(")")
        else:
            arguments = [] if self.take_all("(", ")") else self.bracketed(self._table_argument)
        self.depth -= 1
        return s.TableCall(name, arguments, span=self.span(first))

    def graph_query(self) -> list[s.Argument]:
        """After the graph's name comes another language, GQL. Only its subqueries in SQL can read tables."""
        graph, first = self.table(), self.at
        self.skip_to(("|>",))
        arguments, end, self.at = [s.Argument(None, model=graph, span=graph.span)], self.at, first
        while self.at < end:
            if self.peek() == "(" and self.peek(1) in ("SELECT", "WITH") and self.at_subquery():
                arguments.append(s.Argument(None, table=(query := self.subquery()), span=query.span))
            else:
                self.at += 1
        return arguments

    def _table_argument(self) -> s.Argument:
        first, name = self.at, None
        if self.peek(1) == "=>":
            name = self.name().lower()
            self.at += 1
        argument = s.Argument(name, span=self.here())
        key, names_object = self.peek(), self.peek(1) not in NOT_NAMES
        if key == "TABLE" and (names_object or self.peek(1) == "("):
            self.at += 1
            argument.table = self._table_or_query()
        elif key == "MODEL" and names_object:
            self.at += 1
            argument.model = self.table()
        elif key == "CONNECTION" and (names_object or self.peek(1) == "DEFAULT"):
            self.skip_to((",",))
        elif self.peek(1) == "(" and self.take("DESCRIPTOR"):
            argument.columns = self.bracketed(self.name)
        elif key == "INPUT" and self.peek(1) == "TABLE":
            self.unsupported()
        elif isinstance(value := self.argument(), s.Subquery) and value.kind == "SCALAR":
            argument.table = value.query
        else:
            argument.value = value
        argument.span = self.span(first)
        return argument

    def _table_or_query(self) -> s.Path | s.Query:
        first = self.at
        if self.peek() == "(":
            return self.subquery()
        table = self.table()
        if self.peek() == "(":
            call = self.table_call(table, first)
            return s.Query(None, [s.Join(call, span=call.span)], [], span=call.span)
        return table if self.peek() in (",", ")", ";") else self.unsupported()

    def reshape(self) -> s.Reshape:
        first, key = self.at, self.name().upper()
        nulls = self.take_any(("INCLUDE", "EXCLUDE"))
        if nulls:
            self.expect("NULLS")
        self.expect("(")
        self.descend()
        if key == "MATCH_RECOGNIZE":
            reshape: s.Reshape = self._match_recognize()
        else:
            reshape = self._pivot() if key == "PIVOT" else self._unpivot(nulls == "INCLUDE")
        self.expect(")")
        self.depth -= 1
        reshape.span = self.span(first)
        return reshape

    def _pivot(self) -> s.Pivot:
        aggregates = self.listed(self.item)
        self.expect("FOR")
        key = self.expression(COMPARISON)
        self.expect("IN")
        return s.Pivot(aggregates, key, self.bracketed(self.item), span=self.here())

    def _unpivot(self, keeps_nulls: bool) -> s.Unpivot:
        names = self.bracketed(self.name) if self.peek() == "(" else [self.name()]
        self.expect("FOR")
        label = self.name()
        self.expect("IN")
        groups, labels = map(list, zip(*self.bracketed(self._unpivot_group), strict=True))
        if any(len(group) != len(names) for group in groups):
            self.unsupported()
        return s.Unpivot(names, label, groups, labels, keeps_nulls, span=self.here())

    def _unpivot_group(self) -> tuple[list[s.Expression], s.Expression | None]:
        def column() -> s.Expression:
            first = self.at
            return s.Path(self.path(), span=self.span(first))

        group = self.bracketed(column) if self.peek() == "(" else [column()]
        self.take("AS")
        return group, None if self.peek() in (",", ")") else self.operand()

    def _match_recognize(self) -> s.MatchRecognize:
        partition, conditions = [], []
        modifiers: tuple[str, ...] = ()
        if self.take("PARTITION"):
            self.skip_hint()
            self.expect("BY")
            partition = self.listed(self.item)
        if self.take("ORDER"):
            order = self.order(self.at - 1)
            conditions, modifiers = order.keys, order.directions
        self.expect("MEASURES")
        measures = self.listed(self.item)
        pattern = self.at
        self.skip_to(("DEFINE",))
        modifiers += self.words_since(pattern)
        self.expect("DEFINE")
        symbols: list[str] = []
        while not symbols or self.take(","):
            symbols.append(self.name())
            self.expect("AS")
            conditions.append(self.expression())
        options = self.at
        if self.take("OPTIONS"):
            self.skip_brackets()
        modifiers += self.words_since(options)
        return s.MatchRecognize(partition, measures, symbols, conditions, modifiers, span=self.here())
