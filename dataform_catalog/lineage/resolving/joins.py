"""The scope that a FROM clause gives."""

from collections.abc import Callable
from dataclasses import dataclass

from dataform_catalog.diagnostics import Span
from dataform_catalog.lineage.resolving.expressions import Expressions, ResolveQuery
from dataform_catalog.lineage.resolving.labels import Labels
from dataform_catalog.lineage.resolving.lookup import Lookup
from dataform_catalog.lineage.resolving.merging import either
from dataform_catalog.lineage.resolving.problems import Problems
from dataform_catalog.lineage.resolving.reshaping import Reshaping
from dataform_catalog.lineage.resolving.scope import Scope
from dataform_catalog.lineage.resolving.usage import Usage
from dataform_catalog.lineage.resolving.values import AMBIGUOUS, TRANSFORMATION, Key, Relation, Row, Value
from dataform_catalog.lineage.result import Indirect
from dataform_catalog.names import fold
from dataform_catalog.sql import syntax as s

ResolveTable = Callable[[s.Path, Scope], Relation]
ResolveTableCall = Callable[[s.TableCall, Scope, Row | None], Relation]


@dataclass(slots=True)
class Joins:
    _query: ResolveQuery
    _table: ResolveTable
    _table_call: ResolveTableCall
    _expressions: Expressions
    _reshaping: Reshaping
    _lookup: Lookup
    _usage: Usage
    _problems: Problems
    _labels: Labels

    def scope(self, joins: list[s.Join], outer: Scope) -> Scope:
        scope = Scope(outer)
        for join in joins:
            self.join(join, scope, outer)
        return scope

    def join(self, join: s.Join, scope: Scope, outer: Scope) -> None:
        keys: list[Value] = []
        if join.using or join.reshapes or isinstance(join.source, list):
            right = self._alone(join, scope, outer)
            sides = [
                [self._using(name, side, join.span) for side in (scope, right)] for name in join.using or ()
            ]
            scope.add(right.relation())
            scope.ranges.update(right.ranges)
            scope.wildcards += right.wildcards
            if join.using:
                scope.merge(join.using, [_merged(pair, join.side) for pair in sides])
                keys = [value for pair in sides for value in pair]
        else:
            self._add(join, scope, scope, outer)
        if join.moment:
            self._expressions.value(join.moment, outer)
        if keys or join.conditions:
            self._usage.filters[Indirect.JOIN] += keys + self._expressions.values(join.conditions, scope)
        if self._labels.is_on:
            self._add_clause(join, keys)

    def _add_clause(self, join: s.Join, keys: list[Value]) -> None:
        """A subquery or a table has added its own, and the names of columns are no part of it."""
        array = join.source.array if isinstance(join.source, s.Unnest) else None
        meaning = (join.side, array, join.conditions, keys, join.moment, join.sample)
        if any(meaning):
            self._labels.clause(meaning, *_outline(join))

    def _alone(self, join: s.Join, left: Scope, outer: Scope) -> Scope:
        """The right side in a scope of its own."""
        if isinstance(join.source, list):
            # Its UNNESTs may refer to the left side.
            right = Scope(left)
            for inner in join.source:
                self.join(inner, right, outer)
            if join.alias:
                right = Scope.of(outer, right.relation(), join.alias)
        else:
            right = Scope(outer)
            self._add(join, right, left, outer)
        for reshape, alias in join.reshapes:
            right = Scope.of(outer, Relation(self._reshaping.row(reshape, right)), alias)
        return right

    def _add(self, join: s.Join, scope: Scope, left: Scope, outer: Scope) -> None:
        source, alias, start = join.source, join.alias, len(self._usage.rows)
        if isinstance(source, s.Path):
            alias, first = alias or source.table_name, source.parts[0].lower()
            if len(source.parts) > 1 and left.has(first):
                # A column could merely have the name of a dataset.
                is_alias = any(first in level.ranges for level in left.levels())
                with self._problems.doubting(not is_alias), self._lookup.flattening():
                    array = self._lookup.path(source, left)
                self._labels.clause(source, "JOIN ", source.span)
                self._unnest(array, source, join, alias, scope)
            else:
                relation = self._labels.tell_apart(self._table(source, outer), start, left)
                scope.add(relation, alias)
                scope.wildcards += source.parts[-1].endswith("*")
                if not join.alias:
                    # BigQuery also takes the whole quoted path, as in `project.dataset.table`.column.
                    scope.ranges[source.parts[-1].lower()] = relation.value or relation.row
        elif isinstance(source, s.Unnest):
            with self._lookup.flattening():
                array = self._expressions.value(source.array, left)
            self._unnest(array, source.array, join, alias, scope)
        elif isinstance(source, s.Query):
            relation = self._query(source, left if join.lateral else outer)
            scope.add(self._labels.tell_apart(relation, start, left), alias)
        elif isinstance(source, s.TableCall):
            scope.add(self._table_call(source, left if join.lateral else outer, None), alias)

    def _unnest(
        self, array: Value, node: s.Expression, join: s.Join, alias: str | None, scope: Scope
    ) -> None:
        element = array.element()
        if not isinstance(node, s.ArrayOf) and not isinstance(array.origin, Row):
            self._usage.unnested.append(array)
        if self._labels.is_on:
            passes = fold(alias or "-") if isinstance(node, s.Path) else None
            times = sum(other.origin is element.origin for other, _ in scope.elements)
            element = self._labels.label(
                element, ("UNNEST", node, times), "UNNEST(", node.span, ")", passes=passes
            )
        scope.add(Relation.of_value(element), alias)
        scope.elements.append((element, alias))
        if join.offset:
            place = Value([Key([array], Indirect.SORT)])
            place = self._labels.label(place, ("OFFSET", node), "UNNEST(", node.span, ") WITH OFFSET")
            scope.add(Relation(Row([join.offset], [place])))

    def _using(self, name: str, side: Scope, span: Span) -> Value:
        found = side.columns.get(name.lower())
        if found and found is not AMBIGUOUS:
            return found
        if not found and (element := side.ranges.get(name.lower())) and not isinstance(element.bare, Row):
            return element
        return self._lookup.field(side.star(), name, span)


def _merged(sides: list[Value], side: str | None) -> Value:
    """The column that USING makes of two."""
    if side == "FULL":
        return either(sides, (), TRANSFORMATION)
    left, right = sides
    return right if side == "RIGHT" else left


def _outline(join: s.Join) -> list[str | Span]:
    """Its text, without that of a subquery."""
    if not isinstance(join.source, s.Query):
        return [join.span]
    return [
        join.span._replace(end=join.source.span.start),
        "…",
        join.span._replace(start=join.source.span.end),
    ]
