"""One SELECT: its list, and the clauses that decide its rows."""

from dataclasses import dataclass

from dataform_catalog.lineage.resolving.expressions import Expressions, position
from dataform_catalog.lineage.resolving.grouping import aggregates, check_grouping
from dataform_catalog.lineage.resolving.labels import Labels
from dataform_catalog.lineage.resolving.problems import Problems
from dataform_catalog.lineage.resolving.scope import PSEUDO_COLUMNS, Scope, check_width
from dataform_catalog.lineage.resolving.stars import Stars
from dataform_catalog.lineage.resolving.usage import Usage
from dataform_catalog.lineage.resolving.values import Relation, Row, Value
from dataform_catalog.lineage.resolving.variables import Variables
from dataform_catalog.lineage.result import Indirect
from dataform_catalog.names import fold
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.selects import GROUPING_SETS

_Aliases = list[tuple[str | None, Value]]


@dataclass(slots=True)
class Selects:
    _expressions: Expressions
    _stars: Stars
    _usage: Usage
    _labels: Labels
    _variables: Variables
    _problems: Problems

    def relation(self, select: s.Select, scope: Scope, piped: s.Grouping | None = None) -> Relation:
        """`piped` is the GROUP BY of the pipe operator AGGREGATE."""
        scope.windows = select.windows
        if select.where:
            self._expressions.condition("WHERE", select.where, scope)
        self._usage.aggregating.discard(scope)
        errors = len(self._problems.errors)
        row, aliases, computed = self._list(select, scope)
        if select.group or select.having or select.qualify or select.order:
            self._later_clauses(select, row, computed, _with_aliases(scope, aliases))
        group = select.group or piped
        # A misspelt key leaves its column ungrouped, which is the same mistake.
        if (group or scope in self._usage.aggregating) and errors == len(self._problems.errors):
            check_grouping(select, group, scope, self._variables, self._problems)
        if select.limit:
            self.limit(select.limit, scope)
        if select.distinct:
            self.distinct(row)
        if not select.packing:
            return Relation(row)
        return Relation(row, row) if select.packing == "STRUCT" else Relation.of_value(Relation(row).single())

    def aggregate(self, aggregate: s.Aggregate, scope: Scope) -> Relation:
        relation = self.relation(aggregate.select, scope, aggregate.group)
        if aggregate.group:
            self._group(aggregate.group, relation.row.values[: len(aggregate.group.keys)])
        else:
            self._labels.clause("AGGREGATE", "AGGREGATE")
        return relation

    def _list(self, select: s.Select, scope: Scope) -> tuple[Row, _Aliases, list[Value]]:
        """The row, the names that later clauses see in it, and the values of the items that are no star."""
        names: list[str | None] = []
        values: list[Value] = []
        computed: list[Value] = []
        stars: list[Row] = []
        aliases: _Aliases = []
        for item in select.items:
            if isinstance(item, s.Item):
                value = self._expressions.labelled(item.expression, scope)
                names.append(None if _is_clock(item, scope) else item.name)
                values.append(value)
                computed.append(value)
                aliases.append((item.name, value))
                continue
            row = self._stars.row(item, scope)
            if item.base or item.replaced or item.dropped:
                aliases += zip(row.names, row.values, strict=True)
            if len(select.items) == 1:
                return row, aliases, computed
            stars.append(row)
            names += row.names
            values += row.values
            check_width(values)
        if not stars:
            return Row(names, values), aliases, computed
        rests = tuple(dict.fromkeys(rest for row in stars for rest in row.rests))
        return Row(names, values, rests, Value([row.tables for row in stars])), aliases, computed

    def _later_clauses(self, select: s.Select, row: Row, computed: list[Value], scope: Scope) -> None:
        """These see the select list's aliases."""
        items = [item for item in select.items if isinstance(item, s.Item)]
        if len(row.index) < len(row.names):
            self._check_aliases(select, list(zip(items, computed, strict=True)))
        if select.group and select.group.all:
            others = {
                value for item, value in zip(items, computed, strict=True) if aggregates(item.expression)
            }
            self._group(select.group, [value for value in row.values if value not in others])
        elif select.group:
            self._group(select.group, [self._key(item.expression, row, scope) for item in select.group.keys])
        for clause, condition in (("HAVING", select.having), ("QUALIFY", select.qualify)):
            if condition:
                self._expressions.condition(clause, condition, scope)
        if select.order:
            self.order(select.order, row, scope)

    def _check_aliases(self, select: s.Select, items: list[tuple[s.Item, Value]]) -> None:
        """GROUP BY and ORDER BY cannot name an alias that two different items have."""
        first: dict[str, tuple[s.Item, Value]] = {}
        twice = set()
        for item, value in items:
            other, its_value = first.setdefault(fold(item.name or ""), (item, value))
            if other.expression != item.expression and its_value.bare is not value.bare:
                twice.add(fold(item.name or ""))
        keys = [item.expression for item in select.group.keys] if select.group else []
        for key in keys + (select.order.keys if select.order else []):
            if isinstance(key, s.Path) and len(key.parts) == 1 and fold(key.parts[0]) in twice:
                self._problems.ambiguous(key.parts[0], key.span)

    def _key(self, key: s.Expression, row: Row, scope: Scope) -> Value:
        """Of GROUP BY or ORDER BY, where a number or a bare alias means a column of the result."""
        value = None
        if place := position(key):
            value = row.values[place - 1] if place <= row.ends()[0] else None
        elif isinstance(key, s.Path) and len(key.parts) == 1 and scope.aliases:
            value = scope.aliases.get(key.parts[0].lower())
        if not value:
            return self._expressions.labelled(key, scope)
        self._labels.refer(key, value)
        return value

    def _group(self, group: s.Grouping, keys: list[Value]) -> None:
        self._usage.filters[Indirect.GROUP_BY] += keys
        if self._labels.is_on:
            sets = [
                item
                for item in group.items
                if isinstance(item.expression, s.Call) and item.expression.name in GROUPING_SETS
            ]
            self._labels.clause(("GROUP BY", keys, sets), group.span)

    def order(self, order: s.Order, row: Row, scope: Scope) -> None:
        keys = [self._key(key, row, scope) for key in order.keys]
        self._usage.filters[Indirect.SORT] += keys
        self._labels.clause(("ORDER BY", keys, order.directions), order.span)

    def limit(self, limit: s.Limit, scope: Scope) -> None:
        self._expressions.values(filter(None, (limit.count, limit.offset)), Scope(scope.parent))
        self._labels.clause(limit, limit.span)

    def distinct(self, row: Row) -> None:
        self._usage.filters[Indirect.GROUP_BY].append(row)
        self._labels.clause(("DISTINCT", row.values), "DISTINCT")


def _is_clock(item: s.Item, scope: Scope) -> bool:
    """CURRENT_DATE and its kin look like columns, but are functions, whose results have no name."""
    key = fold(item.name or "")
    if key not in PSEUDO_COLUMNS or not key.startswith("current_"):
        return False
    return item.span.end - item.span.start == len(key) and not scope.has(key)


def _with_aliases(scope: Scope, aliases: _Aliases) -> Scope:
    later = Scope(scope)
    later.aliases = {name.lower(): value for name, value in aliases if name}
    # After `SELECT o.a AS o`, a bare `o` is the alias, and `o.b` is still the table's.
    later.ranges = {key: value for key, value in later.aliases.items() if key not in scope.ranges}
    return later
