"""FROM clauses: tables, joins, table functions, PIVOT, UNPIVOT and MATCH_RECOGNIZE."""

from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.expressions import ExpressionParser
from dataform_catalog.sql.tokens import NOT_NAMES

_RESHAPES = ("PIVOT", "UNPIVOT", "MATCH_RECOGNIZE")
_SUFFIXES = frozenset({*_RESHAPES, "WITH", "FOR", "TABLESAMPLE"})


class JoinParser(ExpressionParser):
    def alias(self) -> str | None:
        key = self.keys[self.at]
        if key == "AS":
            self.at += 1
        elif key in NOT_NAMES or (key in _RESHAPES and self.peek(1) in ("(", "INCLUDE", "EXCLUDE")):
            return None
        return self.name()

    def item(self) -> s.Item:
        expression = self.expression()
        return s.Item(expression, self.alias() or s.implicit_name(expression))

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
        group = s.Join(joins[index:], self.at, side=joins[index].side)
        joins[index:] = [group]
        self._condition(group)

    def join(self) -> s.Join:
        side = None
        while not self.take("JOIN"):
            if self.peek() == "NATURAL":
                self.fail()
            if self.peek() in ("LEFT", "RIGHT", "FULL"):
                side = self.peek()
            self.at += 1
        self.skip_hint()
        join = self.from_item()
        join.side = side
        self._condition(join)
        return join

    def _condition(self, join: s.Join) -> None:
        if self.take("ON"):
            join.conditions += (self.expression(),)
        elif self.take("USING"):
            join.using = self.bracketed(self.name)

    def from_item(self) -> s.Join:
        at, lateral = self.at, self.take("LATERAL")
        join = s.Join(self._source(), at, lateral=lateral)
        self.skip_hint()
        join.alias = self.alias()
        while self.keys[self.at] in _SUFFIXES and self._suffix(join):
            pass
        return join

    def _source(self) -> s.Path | s.Unnest | s.TableCall | s.Query | list[s.Join]:
        at = self.at
        if self.at_subquery():
            return self.subquery()
        if self.take("("):
            self.descend()
            joins = self.joins()
            self.expect(")")
            self.depth -= 1
            return joins
        if self.take_all("UNNEST", "("):
            array = self.expression()
            self.expect(")")
            return s.Unnest(array)
        parts = self.table_path()
        if self.peek() == "(":
            return self.table_call(parts)
        if self.peek() == "[":
            self.at = at
            return s.Unnest(self.expression())
        return s.Path(parts, at)

    def _suffix(self, join: s.Join) -> bool:
        if self.take_all("WITH", "OFFSET"):
            join.offset = self.alias() or "offset"
        elif self.take_all("FOR", "SYSTEM_TIME", "AS", "OF") or self.take_all(
            "FOR", "SYSTEM", "TIME", "AS", "OF"
        ):
            join.moment = self.expression()
            join.alias = self.alias() or join.alias
        elif self.peek() == "TABLESAMPLE":
            self.skip_sample()
        elif self.peek() in _RESHAPES:
            join.reshapes += ((self.reshape(), self.alias()),)
        else:
            return False
        return True

    def skip_sample(self) -> None:
        self.expect("TABLESAMPLE")
        self.name()
        self.skip_brackets()
        if self.take("REPEATABLE"):
            self.skip_brackets()

    def table_call(self, parts: list[str]) -> s.TableCall:
        at = self.at
        self.descend()
        arguments = [] if self.take_all("(", ")") else self.bracketed(self._argument)
        self.depth -= 1
        return s.TableCall(".".join(parts), arguments, at)

    def _argument(self) -> s.Argument:
        name = None
        if self.peek(1) == "=>":
            name = self.name().lower()
            self.at += 1
        if self.peek() in ("TABLE", "MODEL", "CONNECTION") and self.peek(1) not in NOT_NAMES:
            is_table, at = self.name().upper() == "TABLE", self.at
            path = s.Path(self.table_path(), at)
            return s.Argument(name, table=path if is_table else None)
        if self.peek(1) == "(" and self.take("DESCRIPTOR"):
            self.skip_brackets()
            return s.Argument(name)
        if self.peek(1) == "(":
            self.take("TABLE")
        if self.at_subquery():
            return s.Argument(name, table=self.subquery())
        return s.Argument(name, self.expression())

    def reshape(self) -> s.Reshape:
        key = self.name().upper()
        if self.take_any(("INCLUDE", "EXCLUDE")):
            self.expect("NULLS")
        self.expect("(")
        self.descend()
        if key == "MATCH_RECOGNIZE":
            reshape: s.Reshape = self._match_recognize()
        else:
            reshape = self._pivot() if key == "PIVOT" else self._unpivot()
        self.expect(")")
        self.depth -= 1
        return reshape

    def _pivot(self) -> s.Pivot:
        aggregates = self.listed(self.item)
        self.expect("FOR")
        key = self.expression(stop="IN")
        self.expect("IN")
        return s.Pivot(aggregates, key, self.bracketed(self.item))

    def _unpivot(self) -> s.Unpivot:
        names = self.bracketed(self.name) if self.peek() == "(" else [self.name()]
        self.expect("FOR")
        label = self.name()
        self.expect("IN")
        groups = self.bracketed(self._unpivot_group)
        if any(len(group) != len(names) for group in groups):
            self.fail()
        return s.Unpivot(names, label, groups)

    def _unpivot_group(self) -> list[s.Expression]:
        def column() -> s.Expression:
            at = self.at
            return s.Path(self.path(), at)

        group = self.bracketed(column) if self.peek() == "(" else [column()]
        self.skip_to((",",))
        return group

    def _match_recognize(self) -> s.MatchRecognize:
        partition = self.listed(self.item) if self.take_all("PARTITION", "BY") else []
        conditions = self.listed(self.sort_key) if self.take_all("ORDER", "BY") else []
        self.expect("MEASURES")
        measures = self.listed(self.item)
        self.skip_to(("DEFINE",))
        self.expect("DEFINE")
        symbols: list[str] = []
        while not symbols or self.take(","):
            symbols.append(self.name())
            self.expect("AS")
            conditions.append(self.expression())
        if self.take("OPTIONS"):
            self.skip_brackets()
        return s.MatchRecognize(partition, measures, symbols, conditions)
